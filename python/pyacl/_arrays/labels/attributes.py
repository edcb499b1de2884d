"""The attributes that describe a DataArray's values, by the CF conventions and GDAL's."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..._base.dtypes import dtype_name
from ..._base.effect import Effect
from ..._base.results import holds

Attributes = dict[Any, Any]

_NODATA = ("_FillValue", "missing_value", "nodata")
#: The extremes and moments of the very elements; what values may be; what each value stands for.
_OF_ELEMENTS = ("actual_range", "actual_min", "actual_max", "data_min", "data_max")
_OF_RANGE = ("valid_range", "valid_min", "valid_max")
_OF_CODES = ("flag_values", "flag_masks", "flag_meanings")
_CELL_METHODS = {
    "max": "maximum",
    "min": "minimum",
    "avg": "mean",
    "sum": "sum",
    "l2": "root_mean_square",
    "majority": "mode",
    "median": "median",
    "var": "variance",
    "std": "standard_deviation",
}


def declared_nodata(attrs: Mapping[Any, Any], dtype: np.dtype[Any], name: str) -> tuple[str, float] | None:
    """The attribute's name and its value. One that the dtype cannot hold marks no element."""
    found: dict[object, tuple[str, float]] = {}
    for key in _NODATA:
        for given in np.ravel(attrs[key]) if attrs.get(key) is not None else ():
            value = _number(given, f"the {key} of {name}")
            if holds(dtype_name(dtype), value):
                stored = np.array(value).astype(dtype).item()
                found.setdefault(stored if stored == stored else None, (key, value))
    if len(found) > 1:
        listed = ", ".join(f"{key} {value}" for key, value in found.values())
        raise ValueError(
            f"{name} declares several missing values: {listed}; make them one, and pass it as nodata"
        )
    return next(iter(found.values()), None)


def _number(given: Any, what: str) -> float:
    """GDAL's tags are text."""
    value = given.item() if isinstance(given, np.generic) else given
    try:
        return int(value) if isinstance(value, int) else float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{what} is {value!r}, which is no number; pass nodata") from None


def of_result(attrs: Mapping[Any, Any], effect: Effect, dims: tuple[Hashable, ...], name: str) -> Attributes:
    """The attributes that still hold. Refuses a result that no attributes could describe."""
    values = effect.values
    untrue = _OF_ELEMENTS + _OF_RANGE * (not values.keep_range) + _OF_CODES * values.are_computed
    kept = {key: value for key, value in attrs.items() if key not in untrue and not is_statistic(key)}
    if values.statistic and "cell_methods" in kept:
        names = "".join(f"{dims[axis]}: " for axis in effect.axes)
        kept["cell_methods"] = f"{kept['cell_methods']} {names}{_CELL_METHODS[values.statistic]}"
    offset = kept.get("add_offset", 0)
    if values.statistic in ("sum", "l2") and np.any(offset != 0):
        is_even = values.statistic == "sum" and values.nodata is None
        taps = math.prod([effect.resampling(axis).taps for axis in effect.axes]) if is_even else 0
        if not taps:
            reason = "the number of taps in a sum varies" if values.statistic == "sum" else "l2 squares them"
            raise ValueError(
                f"{name} holds packed values with add_offset {offset}, and {reason}; "
                "decode it first, with xarray.decode_cf"
            )
        kept["add_offset"] = offset * taps
    if values.statistic in ("var", "std"):
        kept.pop("add_offset", None)
    if values.statistic in ("l2", "std") and "scale_factor" in kept:
        kept["scale_factor"] = abs(kept["scale_factor"])
    if values.statistic == "var" and "scale_factor" in kept:
        kept["scale_factor"] = kept["scale_factor"] ** 2
    if values.statistic == "var" and "units" in kept:
        kept["units"] = f"({kept['units']})^2"
    return kept


def is_statistic(key: object) -> bool:
    return isinstance(key, str) and key.startswith("STATISTICS_")


def with_nodata(attrs: Attributes, nodata: float | None, dtype: np.dtype[Any]) -> Attributes:
    """Where they declare a missing value, it is the result's, in its dtype."""
    if nodata is None:
        return dict(attrs)
    return attrs | {key: np.array(nodata).astype(dtype)[()] for key in _NODATA if attrs.get(key) is not None}


def encoding_of_result(encoding: Mapping[Any, Any], dtype: np.dtype[Any]) -> Attributes:
    """Chunks and packing suit the input alone. Where a file marked gaps, the result's are NaN."""
    kept = {key: encoding[key] for key in ("grid_mapping",) if key in encoding}
    if dtype.kind == "f" and encoding.get("_FillValue") is not None:
        kept["_FillValue"] = dtype.type(np.nan)
    return kept
