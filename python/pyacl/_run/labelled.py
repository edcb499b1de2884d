"""xarray's DataArrays, whose axes have names and coordinates."""

from typing import Any

import numpy as np

from .._arrays.foreign import is_instance
from .._base.arguments import one_or_many
from .._base.errors import show
from .host import Array
from .job import Job


def named_axes(x: Any, axes: object) -> tuple[Any, ...] | None:
    """The positions of `axes`, if `x` is a DataArray and they hold any name."""
    if axes is None or not is_instance(x, "xarray", "DataArray"):
        return None
    entries = one_or_many(axes)
    if len(entries) > x.ndim:
        return None  # for the check of axes to refuse
    names = [entry for entry in entries if isinstance(entry, str)]
    for name in names:
        if name not in x.dims:
            raise ValueError(f"axes has {show(name)}, but the dimensions of the input are {x.dims}")
    return (
        tuple([x.dims.index(entry) if isinstance(entry, str) else entry for entry in entries])
        if names
        else None
    )


def unlabelled(x: Any) -> Any:
    """What holds a DataArray's values, as long as taking it reads nothing."""
    return x.data if x.chunks or x.variable._in_memory else x


def labelled(result: Any, x: Any, job: Job) -> Any:
    """`result`, or each of a pair, as a DataArray like `x`."""
    moved = {x.dims[axis]: index for index, axis in enumerate(job.axes) if job.moves(index)}
    kept = x.drop_vars([name for name, coordinate in x.coords.items() if moved.keys() & set(coordinate.dims)])
    located = {}
    for name, coordinate in x.coords.items():
        if name in kept.coords or coordinate.dtype.kind not in "iuf":
            continue
        values: Array | None = np.asarray(coordinate, np.float64)
        for axis, dimension in enumerate(coordinate.dims):
            if dimension in moved and values is not None:
                values = job.locate(moved[dimension], values, axis)
        if values is not None:
            dtype = coordinate.dtype if coordinate.dtype.kind == "f" else np.float64
            located[name] = (coordinate.dims, values.astype(dtype), dict(coordinate.attrs))

    def label(values: Any) -> Any:
        return type(x)(values, kept.coords, x.dims, x.name, dict(x.attrs)).assign_coords(located)

    return tuple(map(label, result)) if isinstance(result, tuple) else label(result)
