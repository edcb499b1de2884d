"""Arrays that lie against unreadable pages, so that a stray access ends the process."""

import ctypes
import math
import mmap
from functools import lru_cache

import numpy as np

PAGE = mmap.PAGESIZE
PROT_NONE = 0
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def _power_of_two(least):
    return 1 << (least - 1).bit_length()


@lru_cache(maxsize=24)
def _islands(count, pages, slot):
    """`count` rows of `pages` pages of bytes, each between two unreadable pages."""
    pitch = (pages + 1) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, count * pitch + PAGE), np.uint8)
    for offset in range(0, memory.size, pitch):
        if _mprotect(memory.ctypes.data + offset, PAGE, PROT_NONE):
            raise OSError("mprotect failed")
    return memory[:-PAGE].reshape(count, pitch)[:, PAGE:]


def guarded(shape, dtype, *, at_end, split, slot):
    """An empty array in which each dense block `shape[split:]` begins or ends against an unreadable page.

    Arrays of one `slot` may share memory.
    """
    blocks, size = math.prod(shape[:split]), math.prod(shape[split:]) * dtype.itemsize
    islands = _islands(_power_of_two(blocks), _power_of_two(-(-size // PAGE)), slot)[:blocks]
    return (islands[:, -size:] if at_end else islands[:, :size]).view(dtype).reshape(shape, copy=False)


def guarded_copy(x, at_end):
    """A copy of `x` in which each `x[i]` begins or ends against an unreadable page."""
    copy = guarded(x.shape, x.dtype, at_end=at_end, split=1, slot="input")
    copy[...] = x
    return copy
