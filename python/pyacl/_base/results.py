"""The checks of a result's dtype, and of the value that marks missing elements."""

import math

from .. import _core
from .arguments import as_sequence, integer, plain_number, real
from .dtypes import FLOATS, integer_range, requested_name
from .errors import show

# A float32 fill value such as 1e20 means the nearest one. Up to here, a whole number means itself.
_GREATEST_EXACT = 2**32


def result_dtype(dtype: object, usual: str, quant: object) -> str:
    if dtype is None:
        return usual
    name = requested_name(dtype)
    if quant is not None:
        raise ValueError(
            f"dtype is {name}, but it cannot be used with quant; dequantize first, or leave it out"
        )
    if name == "bool" != usual:
        raise TypeError("dtype is bool; it must be an integer or a float type")
    return name


def checked_nodata(nodata: object, input_dtype: str, output_dtype: str, **excluded: object) -> float | None:
    """An int where a dtype is an integer. None of the `excluded` arguments may be given with it."""
    if nodata is None:
        return None
    for name, value in excluded.items():
        if value is not None and value is not False:
            raise ValueError(f"nodata is {show(nodata)}, but it cannot be used with {name}; leave one out")
    number = plain_number(nodata)
    number = int(number) if isinstance(number, int) else real("nodata", number)
    for dtype in (input_dtype, output_dtype):
        if not holds(dtype, number):
            raise ValueError(f"nodata is {show(nodata)}, which {dtype} cannot hold")
    return float(number) if input_dtype in FLOATS and output_dtype in FLOATS else int(number)


def checked_min_valid(min_valid: object) -> float | None:
    """An int for a number of taps, and a float for their share."""
    if min_valid is None:
        return None
    number = plain_number(min_valid)
    if isinstance(number, int):
        return integer("min_valid", number, 0) or None
    return real("min_valid", number) or None


def checked_clip(clip: object, dtype: str) -> tuple[float, float] | None:
    """The limits as values of `dtype`: the whole numbers within them, or the nearest floats."""
    if clip is None:
        return None
    ends = as_sequence(clip)
    if ends is None or len(ends) != 2:
        raise (TypeError if ends is None else ValueError)(f"clip is {show(clip)}; it must be (low, high)")
    if all(end is None for end in ends):
        raise ValueError(f"clip is {show(clip)}; give a limit, or pass clip=None")
    low, high = (
        default if end is None else end if isinstance(end, int) and dtype not in FLOATS else real("clip", end)
        for end, default in zip(map(plain_number, ends), (-math.inf, math.inf), strict=True)
    )
    if not low <= high:
        raise ValueError(f"clip is {show(clip)}; it must have low <= high")
    if dtype in FLOATS:
        return _core.rounded(low, dtype), _core.rounded(high, dtype)
    least, greatest = integer_range(dtype)
    if low > greatest or high < least or math.ceil(max(low, least)) > high:
        raise ValueError(f"clip is {show(clip)}, which holds no value of {dtype}")
    return math.ceil(max(low, least)), math.floor(min(high, greatest))


def holds(dtype: str, number: float) -> bool:
    if dtype not in FLOATS:
        least, greatest = integer_range(dtype)
        return least <= number <= greatest and number == int(number)
    number = real("nodata", number)
    stored = _core.rounded(number, dtype)
    if not math.isfinite(number) or stored == number:
        return True
    return 0 < abs(stored) < math.inf and not (number.is_integer() and abs(number) <= _GREATEST_EXACT)
