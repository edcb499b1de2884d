"""The CPU back end's settings."""

from .. import _core
from .._base.arguments import integer
from .._base.errors import Naming

_MOST_THREADS = 1024


def set_num_threads(n: int) -> None:
    """Sets how many threads a call on the CPU may use. Results do not depend on it.

    >>> before = pyacl.get_num_threads()
    >>> pyacl.set_num_threads(1)
    >>> pyacl.get_num_threads()
    1
    >>> pyacl.set_num_threads(before)
    """
    with Naming("set_num_threads"):
        _core.set_num_threads(integer("n", n, maximum=_MOST_THREADS))


def get_num_threads() -> int:
    """How many threads a call on the CPU may use.

    That is what `set_num_threads` last set. Failing that it is PYACL_NUM_THREADS, OMP_NUM_THREADS,
    1 in a forked child or a worker of torch's data loader, or the number of cores that this process may use.

    >>> pyacl.get_num_threads() >= 1
    True
    """
    return _core.num_threads()


def cpu_isa() -> str:
    """The instruction set that the CPU kernels use. The variable PYACL_ISA forces one.

    >>> pyacl.cpu_isa() in ("scalar", "neon", "avx2", "avx512")
    True
    """
    return _core.active_isa()
