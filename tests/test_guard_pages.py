"""No kernel touches a byte outside the rows of its arrays. A failure here is a crash: rerun with `-s`."""

import itertools
import math
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from pyacl import _core
from pyacl._ops import function

from support import (
    copy_cases,
    pool_cases,
    scale_cases,
    science_cases,
    signal_cases,
    statistic_cases,
    window_cases,
)
from support.backends import by_every_kernel
from support.guard import guarded

GROUPS = [
    *copy_cases.ALL,
    *pool_cases.LARGE,
    *scale_cases.LARGE,
    *signal_cases.ALL,
    *scale_cases.PRESETS,
    *scale_cases.SMALL,
    *pool_cases.SMALL,
    *window_cases.ALL,
    *science_cases.CONVERTED,
    *science_cases.MISSING,
    *science_cases.BOXES,
    *science_cases.PER_CHANNEL,
    *science_cases.LARGE,
    *statistic_cases.ALL,
]

# Each guarded row takes two of the process's memory mappings.
MOST_ROWS = 256


def run_guarded(case, unguarded_results, **placement):
    arrays = [*case.inputs, *unguarded_results]
    placed = [guarded(a.shape, a.dtype, slot=i, **placement) for i, a in enumerate(arrays)]
    inputs, out = placed[: len(case.inputs)], placed[len(case.inputs) :]
    for target, x in zip(inputs, case.inputs, strict=True):
        target[...] = x
    results = case.run(inputs=inputs, out=out)
    # Strides may change the order in which floats are summed.
    if any(got.tobytes() != want.tobytes() for got, want in zip(results, unguarded_results, strict=True)):
        case.check(results)


def run_between_guards(case):
    results = case.run(inputs=case.inputs)
    width_axis = case.axes[-1]
    rows = max(math.prod(a.shape[:width_axis]) for a in (*case.inputs, *results))
    for split in {0, width_axis if rows <= MOST_ROWS else 0}:
        for at_end in (False, True):
            run_guarded(case, results, at_end=at_end, split=split)


@pytest.mark.parametrize("group", GROUPS, ids=str)
@pytest.mark.cpu
def test_arrays_against_unreadable_pages(cases, backend):
    for case in cases:
        with case.named():
            by_every_kernel(partial(run_between_guards, case))


def kernels_for(case, monkeypatch):
    """The rows of the table that a dense input takes, found without running them."""

    class ChosenError(Exception):
        pass

    def configure(job, *_):
        raise ChosenError(job.host.configure_dense())

    indices = [np.zeros(case.shape, np.int64)] if case.op.startswith("unpool") else []
    with monkeypatch.context() as patch, pytest.raises(ChosenError) as chosen:
        patch.setattr(function, "execute", configure)
        case.run(inputs=[np.empty(case.shape, case.dtype), *indices])
    isa, _, rows = str(chosen.value).split("_", 2)
    return isa, set(rows.split("+"))


def interleaved(groups):
    """One group of each kind after another, so that a search meets the rare kernels early."""
    kinds = [list(kind) for _, kind in itertools.groupby(groups, lambda group: group.generate)]
    return [group for turn in itertools.zip_longest(*kinds) for group in turn if group]


@pytest.mark.cpu
def test_every_kernel_runs_whatever_the_sample(request, backend, monkeypatch):
    # test_preprocess.py, test_alpha.py, test_clip.py and test_gradients.py reach their own kernels.
    guarded_elsewhere = (
        "preprocess",
        "scale_rgba",
        "scale_clipped",
        "max_pool_backward",
        "scale_signal_adjoint",
    )
    unreached = {name for name in _core.kernel_roles() if not name.startswith(guarded_elsewhere)}
    seed = request.config.getoption("--case-seed")
    groups = [group for group in GROUPS if group not in scale_cases.PRESETS]  # the reference has no presets
    for case in (case for group in interleaved(groups) for case in group.cases(seed)):
        _core.clear_cache()
        isa, rows = kernels_for(case, monkeypatch)
        if isa in backend.kernel_prefixes and rows & unreached:
            unreached -= rows
            case.verify()
            run_between_guards(case)
        if not unreached:
            break
    assert not unreached


@pytest.mark.uninstrumented
@pytest.mark.parametrize(("at_end", "offset"), [(False, -1), (True, 5)])
def test_the_guard_stops_a_stray_read(at_end, offset):
    script = f"""
import ctypes, resource, numpy
from support.guard import guarded
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
row = guarded((3, 5), numpy.dtype("uint8"), at_end={at_end}, split=1, slot=0)[1]
print(len(ctypes.string_at(row.ctypes.data, 5)), flush=True)
ctypes.string_at(row.ctypes.data + {offset}, 1)[0]
"""
    child = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True)
    assert child.stdout.strip() == b"5"
    assert child.returncode != 0
