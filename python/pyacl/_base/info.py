"""Descriptions of arrays, and the verdict on a configuration."""

import functools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arguments import Sizes, integer, one_or_many
from .dtypes import DType, dtype_name, numpy_dtype, requested_name
from .errors import Naming, show
from .layout import checked_axes, layout_letters
from .public import Public
from .quant import Quant, checked_quant

_MAX_AXES = 64  # as in NumPy


@dataclass(frozen=True, slots=True, init=False, repr=False)
class TensorInfo(metaclass=Public):
    """Describes an array without holding one, for a configured operator.

    `layout`, `quant` and `axes` mean what they do as arguments of the functions.

    >>> pyacl.TensorInfo((8, 56, 56, 64), np.uint8, layout="NHWC")
    TensorInfo((8, 56, 56, 64), 'uint8', layout='NHWC')
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: str | None
    quant: Quant | None
    axes: tuple[int, ...] | None

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DType,
        layout: str | None = None,
        quant: Quant | None = None,
        *,
        axes: Sizes | None = None,
    ) -> None:
        with Naming("TensorInfo"):
            sizes, name = _checked_shape(shape), requested_name(dtype)
            if layout is not None:
                layout_letters(layout, sizes)
            if quant is not None:
                checked_quant("quant", quant, name)
            positions = None if axes is None else tuple(checked_axes(axes, sizes, layout))
        for field, value in zip(
            self.__slots__, (sizes, numpy_dtype(name), layout, quant, positions), strict=True
        ):
            object.__setattr__(self, field, value)

    def __repr__(self) -> str:
        given = [
            f", {name}={value!r}" for name in ("layout", "quant", "axes") if (value := getattr(self, name))
        ]
        return f"TensorInfo({self.shape}, {dtype_name(self.dtype)!r}{''.join(given)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(TensorInfo, axes=self.axes), (
            self.shape,
            dtype_name(self.dtype),
            self.layout,
            self.quant,
        )


def _checked_shape(shape: object) -> tuple[int, ...]:
    entries = one_or_many(shape)
    if len(entries) > _MAX_AXES:
        raise ValueError(f"shape is {show(shape)}; it may have at most {_MAX_AXES} axes")
    sizes = tuple(integer("shape", size, 0, sys.maxsize) for size in entries)
    if math.prod(filter(None, sizes)) > sys.maxsize:
        raise ValueError(f"shape is {sizes}; an array may have at most {sys.maxsize} elements")
    return sizes


@dataclass(frozen=True, slots=True, repr=False)
class Status(metaclass=Public):
    """What `validate` found. It is true if the operator can be configured; if not, `message` says why.

    >>> status = pyacl.Pool2d.validate(pyacl.TensorInfo((4, 4), "uint8"), 0)
    >>> bool(status), status.message
    (False, 'Pool2d: kernel has 0; it must be from 1 to 2147483647')
    """

    message: str = ""

    def __bool__(self) -> bool:
        return not self.message

    def __repr__(self) -> str:
        return f"Status(error: {self.message})" if self.message else "Status(ok)"
