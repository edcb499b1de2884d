"""Coordinates between and beyond the elements that have them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def at_positions(values: NDArray[Any], positions: NDArray[Any], axis: int) -> NDArray[Any]:
    """Along straight lines through neighbouring values. Element `i` lies at position `i`."""
    last = values.shape[axis] - 1
    nearest = np.clip(np.floor(positions), 0, last).astype(np.intp)
    left = np.clip(nearest, 0, max(last - 1, 0))
    slopes = values.take(np.minimum(left + 1, last), axis) - values.take(left, axis)
    distances = (positions - nearest).reshape(-1, *(1,) * (values.ndim - 1 - axis))
    located: NDArray[Any] = values.take(nearest, axis) + np.where(distances == 0, 0, distances * slopes)
    return located
