"""Arrays that carry a mask, which a plain view of their values would lose."""

import inspect
import sys
from typing import Any

import numpy as np


def masked_error(name: str) -> TypeError:
    return TypeError(
        f"{name} is a masked array, whose mask would be lost; fill it with a value that it does not hold, "
        "such as NaN, and pass that value as nodata= (a plain fill would count in means)"
    )


def refuse_mask(x: Any, name: str, only_if_used: bool = False) -> None:
    """Refuses what hides any element, and unless `only_if_used` any of numpy.ma's arrays."""
    if isinstance(x, list | tuple):
        if x and not isinstance(x[0], int | float):
            for index, entry in enumerate(x):
                refuse_mask(entry, f"{name}[{index}]", only_if_used=True)
        return
    masked_arrays = sys.modules.get("numpy.ma")
    if not only_if_used and masked_arrays and isinstance(x, masked_arrays.MaskedArray):
        raise masked_error(name)
    # Not xarray's coordinate of that name, nor pandas's method, nor netCDF4's switch.
    if hasattr(x, "mask") and inspect.getattr_static(x, "mask", None) is not None:
        mask = x.mask
        if np.ndim(mask) >= getattr(x, "ndim", 1) and not callable(mask) and np.any(mask):
            raise masked_error(name)
