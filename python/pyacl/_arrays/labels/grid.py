"""The attributes that place a raster's pixels on a map, as GDAL, rasterio and stackstac write them."""

import math
from collections.abc import Callable, Hashable, Mapping, Set
from typing import Any

import numpy as np

from ..._base.effect import Resampling

#: Where a, b, c, d, e and f are in each form of an affine transform, with x = a * column + b * row + c.
_TRANSFORMS = {"GeoTransform": (1, 2, 0, 4, 5, 3), "transform": (0, 1, 2, 3, 4, 5)}
_RESOLUTIONS = ("res", "resolution")
#: These describe the grid too, in forms that vary.
_OTHERS = ("spec", "bounds", "geospatial_lat_resolution", "geospatial_lon_resolution", "spatial_resolution")
_NAMES = {
    "X": ("x", "lon", "longitude", "projection_x_coordinate"),
    "Y": ("y", "lat", "latitude", "projection_y_coordinate"),
}


def describes_grid(attrs: Mapping[Any, Any]) -> bool:
    return not attrs.keys().isdisjoint((*_TRANSFORMS, *_RESOLUTIONS, *_OTHERS))


def regridded(
    attrs: Mapping[Any, Any], x: Any, moved: Set[Hashable], resampling: Callable[[Hashable], Resampling]
) -> dict[Any, Any]:
    """The georeferencing of the result of `x`, less what unevenly spaced results cannot have."""
    dims = _grid_dims(x)
    if moved.isdisjoint(dims):
        return dict(attrs)
    # Where the result's first pixel starts, and its size, in the input's pixels.
    starts, steps = [0.0, 0.0], [1.0, 1.0]
    for i, dim in enumerate(dims):
        if dim in moved:
            centres, steps[i] = resampling(dim)[:2]
            starts[i] = centres[0] + 0.5 - steps[i] / 2 if steps[i] else math.nan
    kept = {key: value for key, value in attrs.items() if not describes_grid({key: value})}
    for key in attrs.keys() - kept.keys() - set(_OTHERS) if all(steps) else ():
        numbers = _numbers(attrs[key])
        if key in _TRANSFORMS and len(numbers) in (6, 9):
            places = list(_TRANSFORMS[key])
            matrix = _as_sliced(numbers[places].reshape(2, 3), x, dims)
            numbers[places] = (
                matrix @ [[steps[0], 0, starts[0]], [0, steps[1], starts[1]], [0, 0, 1]]
            ).ravel()
        elif key in _RESOLUTIONS and (len(numbers) == 2 or (len(numbers) == 1 and steps[0] == steps[1])):
            numbers *= steps[: len(numbers)]
        else:
            continue
        kept[key] = _in_form_of(attrs[key], numbers.tolist())
    return kept


def _grid_dims(x: Any) -> tuple[Hashable | None, Hashable | None]:
    """The dimensions of the columns and of the rows. Without a sign of either, they are the last two."""

    def find(axis: str) -> Hashable | None:
        for dim in x.dims:
            attrs = x.coords[dim].attrs if dim in x.coords else {}
            if attrs.get("axis") == axis or {str(dim).lower(), attrs.get("standard_name")} & set(
                _NAMES[axis]
            ):
                return dim  # type: ignore[no-any-return]
        return None

    found = find("X"), find("Y")
    return (x.dims[-1], x.dims[-2]) if found == (None, None) and x.ndim > 1 else found


def _as_sliced(matrix: Any, x: Any, dims: tuple[Hashable | None, ...]) -> Any:
    """Slicing a raster leaves its transform stale. Then the coordinates tell where its pixels are."""
    for i, dim in enumerate(dims if matrix[0, 1] == matrix[1, 0] == 0 else ()):
        if dim not in x.coords or x.coords[dim].dtype.kind not in "iuf" or not matrix[i, i]:
            continue
        pixels = (x.coords[dim].values.astype(np.float64) - matrix[i, 2]) / matrix[i, i] - 0.5
        first, step = round(pixels[0]), round(pixels[1] - pixels[0]) if len(pixels) > 1 else 1
        if np.allclose(pixels, first + step * np.arange(len(pixels)), rtol=0, atol=0.01):
            matrix[i, 2] += (first + 0.5 - step / 2) * matrix[i, i]
            matrix[i, i] *= step
    return matrix


def _numbers(value: Any) -> Any:
    """None of them if it is something else, such as "30 m"."""
    try:
        return np.array(value.split() if isinstance(value, str) else value, np.float64).ravel()
    except (TypeError, ValueError):
        return np.empty(0)


def _in_form_of(given: Any, numbers: list[float]) -> Any:
    if isinstance(given, str):
        return " ".join(map(repr, numbers))
    if hasattr(given, "to_gdal"):  # an affine.Affine
        return type(given)(*numbers[:6])
    if isinstance(given, tuple | list):
        return tuple(numbers) if isinstance(given, tuple) else numbers
    return np.reshape(numbers, np.shape(given))[()]
