"""What a job does to positions and to values, for containers that label them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Resampling(NamedTuple):
    """Where the outputs of one axis lie. The first four fields are `Positions` of cpp/plan/plan.h."""

    centres: NDArray[np.float64]  # none if the plan cannot tell
    step: float
    tile: int
    taps: int
    #: From the input's coordinates and the place of this axis among theirs, to the results' coordinates.
    locate: Callable[[Any, int], Any]


class Values(NamedTuple):
    """How results are made of the input's elements."""

    statistic: str | None = None  # a pooling's mode
    are_computed: bool = False  # and not picked
    keep_range: bool = True  # of the input's
    nodata: float | None = None


class Effect(Protocol):
    @property
    def axes(self) -> tuple[int, ...]: ...
    @property
    def values(self) -> Values: ...
    def moves(self, axis: int) -> bool: ...
    def resampling(self, axis: int) -> Resampling: ...


def at_positions(values: Any, axis: int, positions: NDArray[Any]) -> Any:
    """Coordinates along straight lines through neighbouring ones. Element `i` lies at position `i`."""
    last = values.shape[axis] - 1
    nearest = np.clip(np.floor(positions), 0, last).astype(np.intp)
    left = np.clip(nearest, 0, max(last - 1, 0))
    slopes = np.take(values, np.minimum(left + 1, last), axis) - np.take(values, left, axis)
    distances = (positions - nearest).reshape(-1, *(1,) * (values.ndim - 1 - axis))
    return np.take(values, nearest, axis) + np.where(distances == 0, 0, distances * slopes)
