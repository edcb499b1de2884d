"""The coordinates of results: numbers, longitudes, dates and time spans."""

import datetime
import math
import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..._base.effect import Resampling

#: By the coordinate's dimensions that a job moves.
Along = Mapping[Hashable, Resampling]

_EAST = ("degrees_east", "degree_east", "degrees_E", "degree_E", "degreesE", "degreeE")
_TIME_UNITS = ("s", "ms", "us", "ns")  # xarray's, each a thousandth of the last
_SPACINGS = ("resolution", "step", "spacing")
_OF_EXTENT = ("actual_range", "valid_range", "valid_min", "valid_max", "bounds", "edges", "modulo")


def located(coordinate: Any, along: Along) -> Any:
    """An xarray.Variable that says where the results lie, or None if there can be none."""
    if zone := getattr(coordinate.dtype, "tz", None):
        return _located_in_zone(coordinate, along, zone)
    kind = coordinate.dtype.kind if isinstance(coordinate.dtype, np.dtype) else ""
    is_known = kind in tuple("iufmM") or (kind == "O" and _are_dates(coordinate.values))
    if not is_known or any(not len(each.centres) for each in along.values()):
        return None
    coordinate = coordinate.to_base_variable()
    if all(each.tile for each in along.values()):
        values = _coarsened(coordinate, along)
    elif kind in "iuf":
        values = _numbers(coordinate.data, coordinate.dims, along)
        values = values.astype(coordinate.dtype) if kind == "f" else values
    elif kind == "O":
        origin = coordinate.values.flat[0]
        spans = _times((coordinate.values - origin).astype("m8[us]"), coordinate.dims, along)
        values = origin + spans.astype("m8[us]").astype(object)
    else:
        values = _times(coordinate.values, coordinate.dims, along)
    if kind in "iuf" and _is_longitude(coordinate.attrs):
        values = _across_seam(values, coordinate, along)
    return sys.modules["xarray"].Variable(coordinate.dims, values, _attributes(coordinate.attrs, along))


def _located_in_zone(coordinate: Any, along: Along, zone: Any) -> Any:
    """xarray computes with dates only if they have no time zone."""
    variable, index = sys.modules["xarray"].IndexVariable, sys.modules["pandas"].DatetimeIndex
    universal = index(coordinate.data).tz_convert(None).to_numpy()
    moved = located(variable(coordinate.dims, universal, coordinate.attrs), along)
    if moved is None:
        return None
    return variable(moved.dims, index(moved.data, tz="UTC").tz_convert(zone), moved.attrs)


def _are_dates(values: Any) -> bool:
    """Python's, or cftime's of any calendar."""
    return values.size > 0 and all(
        isinstance(each, datetime.datetime | datetime.timedelta) or hasattr(each, "calendar")
        for each in values.flat
    )


def _is_longitude(attrs: Mapping[Any, Any]) -> bool:
    units = str(attrs.get("units", "degrees"))
    return units in _EAST or (attrs.get("standard_name") == "longitude" and units.startswith("degree"))


def _attributes(attrs: Mapping[Any, Any], along: Along) -> dict[Any, Any]:
    kept = {key: value for key, value in attrs.items() if key not in _OF_EXTENT + _SPACINGS}
    (step, *others) = [each.step for each in along.values()]
    for key in _SPACINGS:
        if step and not others and isinstance(attrs.get(key), int | float | np.number):
            kept[key] = attrs[key] * step
    return kept


def _coarsened(coordinate: Any, along: Along) -> Any:
    """By xarray itself, as results join those of its `coarsen` only on equal bits."""
    is_ragged = {dim: len(each.centres) * each.tile > coordinate.sizes[dim] for dim, each in along.items()}
    boundary = {dim: "pad" if is_ragged[dim] else "trim" for dim in along}
    return coordinate.coarsen({dim: each.tile for dim, each in along.items()}, "mean", boundary, "left").data


def _numbers(values: Any, dims: tuple[Hashable, ...], along: Along, are_longitudes: bool = False) -> Any:
    values = values.astype(np.float64)
    for dim, each in along.items():
        axis = dims.index(dim)
        values = each.locate(_unwrapped(values, axis) if are_longitudes else values, axis)
    return values


def _unwrapped(degrees: Any, axis: int) -> Any:
    """As `numpy.unwrap`, which Dask lacks."""
    steps = np.diff(degrees, axis=axis, prepend=np.take(degrees, [0], axis))
    return degrees - 360 * np.cumsum(np.round(np.nan_to_num(steps) / 360), axis)


def _across_seam(plain: Any, longitudes: Any, along: Along) -> Any:
    """`plain` holds for the results that lie on one side of it."""
    exact = _numbers(longitudes.data, longitudes.dims, along, are_longitudes=True)
    west = np.where(np.any(longitudes.data < 0), -180, 0)
    agrees = abs((plain - exact + 180) % 360 - 180) < 1e-3
    return np.where(agrees, plain, (exact - west) % 360 + west).astype(plain.dtype)


def _times(values: Any, dims: tuple[Hashable, ...], along: Along) -> Any:
    """In the first unit, from their own on, that holds the results."""
    known, unit = values[~np.isnat(values)], np.datetime_data(values.dtype)[0]
    origin = known[0] if known.size else values.flat[0]
    offsets = _numbers((values - origin) / np.ones((), f"m8[{unit}]"), dims, along)
    is_missing, offsets = np.isnan(offsets), np.nan_to_num(offsets)
    span = max(
        float(np.abs(offsets).max(initial=1)), float(np.abs((known - origin).astype(int)).max(initial=1))
    )
    reach = span + abs(int(origin.astype(np.int64)))
    for unit in _TIME_UNITS[_TIME_UNITS.index(unit) :]:  # noqa: B020
        # Digits below the errors of float64 are noise, which would turn noon into 11:59:59.999999996.
        error = span * 2.0**-49
        quantum = 10 ** max(math.ceil(math.log10(2 * error)), 0)
        ticks = np.round(offsets / quantum).astype(np.int64) * quantum
        if unit == "ns" or np.all(np.abs(ticks - offsets) <= error) or 1000 * reach >= 2**63:
            break
        offsets, span, reach = 1000 * offsets, 1000 * span, 1000 * reach
    return np.where(is_missing, np.array("NaT", values.dtype), origin + ticks.astype(f"m8[{unit}]"))
