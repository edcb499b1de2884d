"""Copies of host arrays of any strides and byte order."""

from typing import Any

from numpy.typing import NDArray

from .. import _core
from .._base.dtypes import native


def dense_copy(x: NDArray[Any]) -> NDArray[Any]:
    """Native, and in row-major order."""
    dense = _core.empty(x.shape, native(x.dtype))
    _core.copy(dense, x)
    return dense
