"""Checks of arguments' types and spelling. The plans check geometry."""

import math
import numbers
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from .errors import show

T = TypeVar("T")

MAX_EXTENT = 2**31 - 1

#: One int for all spatial axes, or one for each.
Sizes = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]
#: One int for all sides, or for each spatial axis an int or (before, after).
Padding = Sizes | Sequence[Sizes]
#: Positions, or the dimensions of an xarray.DataArray.
AxesLike = SupportsIndex | str | Sequence[SupportsIndex | str] | NDArray[np.integer[Any]]
#: (start, stop) for each spatial axis.
BoxLike = Sequence[Sequence[float] | NDArray[Any]] | NDArray[Any]
Limits = Sequence[float | None]
Margins = tuple[tuple[int, int], ...]


class Symbolic(int):
    """A size in one of torch's traces: its value in this run, and the `symbol` for it in every run."""

    symbol: Any


def integer(name: str, value: Any, minimum: int = 1, maximum: int = MAX_EXTENT) -> int:
    try:
        if isinstance(value, (bool, np.bool_)):
            raise TypeError
        number = value if type(value) is Symbolic else operator.index(value)
    except TypeError:
        raise TypeError(f"{name} has {show(value)} where it needs an integer") from None
    if not minimum <= number <= maximum:
        raise ValueError(f"{name} has {show(number)}; it must be from {minimum} to {maximum}")
    return number


def real(name: str, value: Any) -> float:
    """`value` as a float, which may be NaN or infinite."""
    if type(value) is float or type(value) is Symbolic:
        return value
    number = plain_number(value)
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name} has {show(value)} where it needs a real number")
    try:
        return float(number)
    except OverflowError:
        raise ValueError(f"{name} has {show(value)}, which is too large for a float") from None


def finite(name: str, value: Any) -> float:
    number = real(name, value)
    if not math.isfinite(number):
        raise ValueError(f"{name} has {number}; it must be finite")
    return number


def plain_number(value: Any) -> Any:
    """The Python number within a scalar or a 0-d array. Anything else is returned as it is."""
    return value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer):
        raise TypeError(f"{name} is {show(value)}; it must be True or False")
    if value not in (0, 1):
        raise ValueError(f"{name} is {show(value)}; it must be True or False")
    return bool(value)


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return str.__str__(value)
    kind = ValueError if isinstance(value, str) else TypeError
    raise kind(f"{name} is {show(value)}; it must be one of {', '.join(map(repr, allowed))}")


def choices(name: str, value: object, rank: int, allowed: Collection[str]) -> str | tuple[str, ...]:
    """One for all spatial axes, or if they differ, one for each."""
    each = per_axis(name, value, rank, lambda _, entry: choice(name, entry, allowed))
    return each[0] if len(set(each)) == 1 else each


def as_sequence(value: Any) -> Sequence[Any] | None:
    """The entries of a tuple, a list, a range or any library's array. None for anything else."""
    if isinstance(value, tuple | list | range):
        return value
    if not len(getattr(value, "shape", ())):
        return None
    entries: list[Any] = (value if hasattr(value, "tolist") else np.asarray(value)).tolist()
    return entries


def per_axis(name: str, value: object, rank: int, convert: Callable[[str, Any], T]) -> tuple[T, ...]:
    """One converted entry per spatial axis, from as many entries or from a single one for all."""
    entries = as_sequence(value)
    if entries is None:
        return (convert(name, value),) * rank
    if len(entries) != rank:
        raise ValueError(
            f"{name} is {show(value)}; it must have one entry for each of the {rank} spatial axes"
        )
    return tuple([convert(name, entry) for entry in entries])


def margins(padding: object, rank: int) -> Margins:
    """(before, after) per spatial axis."""
    return per_axis("padding", padding, rank, _margin)


def _margin(name: str, entry: object) -> tuple[int, int]:
    sides = as_sequence(entry)
    if sides is None:
        sides = (entry, entry)
    elif len(sides) != 2:
        raise ValueError(f"{name} has {show(entry)} where it needs an integer or (before, after)")
    return integer(name, sides[0], 0), integer(name, sides[1], 0)


def rank_of(name: str, value: object) -> int | None:
    """How many spatial axes `value` names, or None if it is one number for all."""
    entries = as_sequence(value)
    if entries is not None and len(entries) not in (1, 2, 3):
        raise ValueError(f"{name} is {show(value)}; it must be one number, or have 1 to 3 entries")
    return None if entries is None else len(entries)


def one_or_many(value: object) -> Sequence[Any]:
    entries = as_sequence(value)
    return (value,) if entries is None else entries
