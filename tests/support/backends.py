"""The instruction sets and devices that tests run on."""

import math
import os
import zlib
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import pyacl
from pyacl import _core


def instruction_sets():
    """Each one forced, and "unforced" where that differs: with AVX-512, pyacl chooses plan by plan."""
    if os.environ.get("PYACL_ISA"):
        return [pyacl.cpu_isa()]
    supported = _core.supported_isas()
    return [*supported, "unforced"] if "avx512" in supported else supported


@contextmanager
def instruction_set(name):
    previous = pyacl.cpu_isa() if _core.isa_is_forced() else ""
    _core.force_isa("" if name == "unforced" else name)
    try:
        yield
    finally:
        _core.force_isa(previous)


@contextmanager
def threads(count):
    previous = pyacl.get_num_threads()
    pyacl.set_num_threads(count)
    try:
        yield
    finally:
        pyacl.set_num_threads(previous)


def by_every_kernel(run):
    """The results of `run()`: as usual, and then with one more of the special kernels that it took turned off
    each time, until it takes none."""
    roles, disabled, results = _core.kernel_roles(), [], []
    try:
        while True:
            _core.disable_kernels(disabled)  # which also empties the cache, so that kernels are chosen again
            _core.take_chosen_kernels()
            results.append(run())
            special = [name for name in _core.take_chosen_kernels() if roles.get(name) == "special"]
            if not special:
                return results
            disabled.append(special[0])
            print("without", *disabled, flush=True)
    finally:
        _core.disable_kernels([])


def sample_seed(request):
    return zlib.crc32(request.node.name.encode()), request.config.getoption("--case-seed")


@dataclass(frozen=True)
class Backend:
    name: str  # an instruction set, "unforced" or "opencl"
    device: str  # for `device=`
    case_limit: int  # 0 for none
    seed: tuple  # of its samples

    @property
    def kernel_prefixes(self):
        """How the names of this back end's own kernels begin."""
        return ("avx2", "avx512") if self.name == "unforced" else (self.name,)

    def sample(self, cases, weight=1):
        """As many of `cases` as this back end runs in one test, each counting `weight` times."""
        cases, limit = list(cases), math.ceil(self.case_limit / weight)
        if not 0 < limit < len(cases):
            return cases
        rng = np.random.default_rng(self.seed)
        return [cases[i] for i in sorted(rng.permutation(len(cases))[:limit])]
