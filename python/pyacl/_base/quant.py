"""Quantization parameters, and how real values become stored ones."""

import math
import struct
from dataclasses import dataclass

from .. import _core
from .arguments import integer, plain_number, real
from .dtypes import FLOATS, QUANTIZED, integer_range
from .errors import Naming, show

# The least magnitudes that round to infinity.
_OVERFLOWS = {"float16": 65520.0, "bfloat16": 2.0**128 - 2.0**119, "float32": 2.0**128 - 2.0**103}


@dataclass(frozen=True, slots=True, init=False)
class Quant:
    """Says that a stored 8- or 16-bit integer `q` means `scale * (q - zero_point)`.

    `scale` is positive and is kept as float32.

    >>> pyacl.dequantize(np.array([3, 7], np.uint8), pyacl.Quant(0.5, 3))
    array([0., 2.], dtype=float32)
    """

    scale: float
    zero_point: int

    def __init__(self, scale: float, zero_point: int = 0) -> None:
        with Naming("Quant"):
            single = _core.float32_quotient(real("scale", scale), 1)
            if not 0 < single < math.inf:
                raise ValueError(f"scale is {show(scale)}; it must be positive and finite as a float32")
            object.__setattr__(self, "scale", single)
            object.__setattr__(self, "zero_point", integer("zero_point", zero_point, -(2**15), 2**16 - 1))

    @classmethod
    def fixed_point(cls, fraction_bits: int) -> "Quant":
        """Fixed-point numbers with that many bits after the point.

        >>> pyacl.Quant.fixed_point(3)
        Quant(scale=0.125, zero_point=0)
        """
        with Naming("Quant.fixed_point"):
            return cls(2.0 ** -integer("fraction_bits", fraction_bits, -127, 149))


_core.set_quant_type(Quant)


def checked_quant(name: str, quant: object, dtype: str) -> Quant:
    """`quant`, once it is known to describe data of `dtype`."""
    if not isinstance(quant, Quant):
        raise TypeError(f"{name} is {show(quant)}; it must be a pyacl.Quant(scale, zero_point)")
    if dtype not in QUANTIZED:
        raise TypeError(f"{name} is {quant}, but the dtype is {dtype}; it is for {', '.join(QUANTIZED)}")
    least, greatest = integer_range(dtype)
    if not least <= quant.zero_point <= greatest:
        raise ValueError(f"{name} is {quant}; for {dtype} its zero_point must be from {least} to {greatest}")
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
    value: object, dtype: str, quant: Quant | None = None, border: str | None = "constant"
) -> float:
    """`border_value` as it is stored: an int for integer dtypes."""
    number = plain_number(value)
    number = int(number) if isinstance(number, int) else real("border_value", number)
    if border != "constant":
        if number != 0:
            raise ValueError(f"border_value is {show(value)}, but it needs border='constant', not {border!r}")
        return 0
    if dtype in FLOATS:
        number = real("border_value", number)
        if math.isfinite(number) and abs(number) >= _OVERFLOWS.get(dtype, math.inf):
            raise ValueError(f"border_value is {show(value)}; it must be within the range of {dtype}")
        return float(struct.unpack("e", struct.pack("e", number))[0]) if dtype == "float16" else number

    least, greatest = integer_range(dtype)
    if quant is None:
        if least <= number <= greatest and number == int(number):
            return int(number)
        raise ValueError(
            f"border_value is {show(value)}; for {dtype} it must be a whole number from {least} to {greatest}"
        )
    steps = _core.float32_quotient(real("border_value", number), quant.scale)
    if math.isfinite(steps) and least <= round(steps) + quant.zero_point <= greatest:
        return round(steps) + quant.zero_point
    low, high = (quant.scale * (level - quant.zero_point) for level in (least, greatest))
    raise ValueError(
        f"border_value is {show(value)}; for {dtype} with {quant} it must be from {low:g} to {high:g}"
    )
