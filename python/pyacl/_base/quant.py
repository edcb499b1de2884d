"""Quantization parameters, and how real values become stored ones."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arguments import integer, one_or_many, plain_number, real
from .dtypes import FLOATS, QUANTIZED, integer_range
from .errors import Naming, show
from .public import Public

_MOST_CHANNELS = 2**24


@dataclass(frozen=True, init=False, repr=False)
class Quant(metaclass=Public):
    """Says that a stored 8- or 16-bit integer `q` means `scale * (q - zero_point)`.

    `scale` is positive and is kept as float32. With `axis`, there is a pair for each index of that axis,
    kept as tuples. Only `quantize` and `dequantize` take those.

    >>> pyacl.dequantize(np.array([3, 7], np.uint8), pyacl.Quant(0.5, 3))
    array([0., 2.], dtype=float32)
    >>> pyacl.dequantize(np.array([[3, 7]], np.uint8), pyacl.Quant([0.5, 2], 3, axis=1))
    array([[0., 8.]], dtype=float32)
    """

    # The cache of calls compares `_identity`, in a time that does not grow with the channels.
    __slots__ = ("_identity", "axis", "scale", "zero_point")

    scale: Any
    zero_point: Any
    axis: int | None

    def __init__(
        self,
        scale: float | Sequence[float] | NDArray[Any],
        zero_point: int | Sequence[int] | NDArray[Any] = 0,
        *,
        axis: int | None = None,
    ) -> None:
        with Naming("Quant"):
            scales = tuple([_single(entry) for entry in _entries("scale", scale)])
            zeros = tuple(
                [
                    integer("zero_point", entry, -(2**15), 2**16 - 1)
                    for entry in _entries("zero_point", zero_point)
                ]
            )
            count = max(len(scales), len(zeros))
            if not count or {len(scales), len(zeros)} - {1, count}:
                raise ValueError(
                    f"scale has {len(scales)} entries and zero_point has {len(zeros)}; "
                    "each must have one, or one for each channel"
                )
            if axis is not None:
                axis = integer("axis", axis, -64, 63)
            elif count > 1:
                raise ValueError(
                    f"there are {count} pairs of scale and zero_point; pass axis= to say what they are for"
                )
        fields: tuple[Any, ...] = (scales[0], zeros[0], None, (scales[0], zeros[0]))
        if count > 1:
            scales, zeros = scales * (count // len(scales)), zeros * (count // len(zeros))
            fields = (scales, zeros, axis, (hashlib.sha256(np.array([scales, zeros]).data).hexdigest(), axis))
        for name, value in zip(("scale", "zero_point", "axis", "_identity"), fields, strict=True):
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        axis = "" if self.axis is None else f", axis={self.axis}"
        return f"Quant(scale={self.scale!r}, zero_point={self.zero_point!r}{axis})"

    def __getstate__(self) -> list[Any]:
        return [self.scale, self.zero_point] + ([] if self.axis is None else [self.axis])

    def __setstate__(self, state: list[Any]) -> None:
        Quant.__init__(self, state[0], state[1], axis=state[2] if len(state) > 2 else None)

    @classmethod
    def fixed_point(cls, fraction_bits: int) -> "Quant":
        """Fixed-point numbers with that many bits after the point.

        >>> pyacl.Quant.fixed_point(3)
        Quant(scale=0.125, zero_point=0)
        """
        with Naming("Quant.fixed_point"):
            return cls(2.0 ** -integer("fraction_bits", fraction_bits, -127, 149))


_core.set_quant_type(Quant)


def _entries(name: str, value: Any) -> Sequence[Any]:
    shape = getattr(value, "shape", ())
    if shape and math.prod(shape) == 1 and hasattr(value, "item"):
        return [value.item()]
    entries = one_or_many(value)
    if entries[_MOST_CHANNELS:]:
        raise ValueError(f"{name} is {show(value)}; it must have at most {_MOST_CHANNELS} entries")
    return entries


def _single(scale: object) -> float:
    single = _core.rounded(real("scale", scale), "float32")
    if not 0 < single < math.inf:
        raise ValueError(f"scale is {show(scale)}; it must be positive and finite as a float32")
    return single


def checked_quant(name: str, quant: object, dtype: str, may_have_axis: bool = False) -> Quant:
    """`quant`, once it is known to describe data of `dtype`."""
    if not isinstance(quant, Quant):
        raise TypeError(f"{name} is {show(quant)}; it must be a pyacl.Quant(scale, zero_point)")
    if quant.axis is not None and not may_have_axis:
        raise ValueError(
            f"{name} is per channel (axis={quant.axis}), which only quantize and dequantize take"
        )
    if dtype not in QUANTIZED:
        raise TypeError(
            f"{name} is {show(quant)}, but the dtype is {dtype}; it is for {', '.join(QUANTIZED)}"
        )
    least, greatest = integer_range(dtype)
    zeros = one_or_many(quant.zero_point)
    if not least <= min(zeros) <= max(zeros) <= greatest:
        raise ValueError(
            f"{name} is {show(quant)}; for {dtype} its zero_point must be from {least} to {greatest}"
        )
    return quant


def quant_pair(quant: object, out_quant: object, dtype: str) -> tuple[Quant | None, Quant | None]:
    """The input's and the result's quantization."""
    if quant is None:
        if out_quant is not None:
            raise ValueError(f"out_quant is {show(out_quant)}, but it needs quant, the input's quantization")
        return None, None
    given = checked_quant("quant", quant, dtype)
    return given, given if out_quant is None else checked_quant("out_quant", out_quant, dtype)


def border_element(
    value: object, dtype: str, quant: Quant | None = None, border: str | tuple[str, ...] | None = "constant"
) -> float:
    """`border_value` as it is stored: an int for integer dtypes."""
    number = plain_number(value)
    number = int(number) if isinstance(number, int) else real("border_value", number)
    if "constant" not in (border if isinstance(border, tuple) else (border,)):
        if number != 0:
            raise ValueError(f"border_value is {show(value)}, but it needs border='constant', not {border!r}")
        return 0
    if dtype in FLOATS:
        number = real("border_value", number)
        stored = _core.rounded(number, dtype)
        if math.isfinite(number) and math.isinf(stored):
            raise ValueError(f"border_value is {show(value)}; it must be within the range of {dtype}")
        return stored

    least, greatest = integer_range(dtype)
    if quant is None:
        if least <= number <= greatest and number == int(number):
            return int(number)
        raise ValueError(
            f"border_value is {show(value)}; for {dtype} it must be a whole number from {least} to {greatest}"
        )
    steps = _core.float32_quotient(real("border_value", number), quant.scale)
    if math.isfinite(steps) and least <= round(steps) + quant.zero_point <= greatest:
        return int(round(steps) + quant.zero_point)
    low, high = (quant.scale * (level - quant.zero_point) for level in (least, greatest))
    raise ValueError(
        f"border_value is {show(value)}; for {dtype} with {quant} it must be from {low:g} to {high:g}"
    )
