"""Copies between host arrays of any strides and byte order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._dtypes import native


def copy(target: NDArray[Any], source: NDArray[Any]) -> None:
    if target.dtype.isnative == source.dtype.isnative:
        _core.copy(target, source)
    else:
        np.copyto(target, source)


def dense_copy(x: NDArray[Any]) -> NDArray[Any]:
    dense = _core.empty(x.shape, native(x.dtype))
    copy(dense, x)
    return dense
