"""Running a job on NumPy arrays of any strides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _devices
from ._dtypes import native
from ._job import Job
from ._layout import Axes, Shape
from ._slabs import dense_copy, run_in_slabs

Array = NDArray[Any]


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
    try:
        return _core.empty(shape, dtype)
    except MemoryError as error:
        raise MemoryError(f"no memory for the result: {error}") from None


def run_on_host(
    job: Job, x: Array, outs: Sequence[Array | None], device: _devices.Device | None, indices: Array | None
) -> list[Array]:
    """The job's results: those of `outs` that are given, else new arrays in the memory order of `x`."""
    order, axes = (None, job.axes) if x.flags.c_contiguous else _memory_order(x, job.axes)
    inputs = [x] if indices is None else [x, indices]
    shape = job.out_shape
    if order is not None:
        inputs = [array.transpose(order) for array in inputs]
        outs = [out if out is None else out.transpose(order) for out in outs]
        shape = tuple([shape[axis] for axis in order])
    results = [
        allocate(shape, dtype) if out is None else out
        for out, dtype in zip(outs, job.out_dtypes, strict=True)
    ]
    if not job.is_empty:
        _fill(job, axes, inputs, results, device)
    if order is None:
        return results
    back = sorted(range(x.ndim), key=order.__getitem__)
    return [result.transpose(back) for result in results]


def _memory_order(x: Array, axes: Axes) -> tuple[list[int] | None, Axes]:
    """The transposition that sorts the carried axes by stride, and where the spatial ones then are."""
    steps = {axis: abs(x.strides[axis]) for axis in range(x.ndim) if x.shape[axis] > 1 and x.strides[axis]}
    spatial = range(axes.first, axes.stop)
    spatial_steps = [steps[axis] for axis in spatial if axis in steps]
    if spatial_steps != sorted(spatial_steps, reverse=True):
        return None, axes

    def is_outer(axis: int) -> bool:
        return steps[axis] > spatial_steps[-1] if spatial_steps and axis in steps else axis < axes.first

    carried = [axis for axis in range(x.ndim) if axis not in spatial]
    carried.sort(key=lambda axis: -steps.get(axis, np.inf))
    outer = [axis for axis in carried if is_outer(axis)]
    order = [*outer, *spatial, *(axis for axis in carried if axis not in outer)]
    return order, Axes(len(outer), axes.rank)


def _fill(
    job: Job, axes: Axes, inputs: list[Array], results: list[Array], device: _devices.Device | None
) -> None:
    x = inputs[0]
    if device is not None:
        launcher = job.launcher(device, axes.tensor(job.dtype_name, x.shape))
        inputs, targets = _usable(inputs, results, Axes(0, 0))
        arrays = [inputs[0], *targets, *inputs[1:], None]
        launcher.run_host(*arrays[:3])
    elif job.indices == "read":
        # One run, so that every index is checked before anything is written.
        inputs, targets = _usable(inputs, results, axes)
        job.kernel(axes.tensor(job.dtype_name, x.shape)).run(*axes, inputs[0], targets[0], inputs[1])
    elif axes.rank == 0 and _is_same_view(x, results[0]):
        targets = results
        run_in_slabs(job, axes, x, results, in_place=True)
    else:
        targets = [_unless(np.may_share_memory(x, result), result) for result in results]
        run_in_slabs(job, axes, x, targets)
    for result, target in zip(results, targets, strict=True):
        if target is not result:
            np.copyto(result, target)


def _usable(inputs: list[Array], results: list[Array], axes: Axes) -> tuple[list[Array], list[Array]]:
    """The arrays, with dense stand-ins for those that do not fold and for results that overlap an input."""
    inputs = [array if _core.folds(array, *axes) else dense_copy(array) for array in inputs]
    return inputs, [
        _unless(not _core.folds(result, *axes) or any(np.may_share_memory(x, result) for x in inputs), result)
        for result in results
    ]


def _unless(unusable: bool, result: Array) -> Array:
    return allocate(result.shape, native(result.dtype)) if unusable else result


def _is_same_view(x: Array, y: Array) -> bool:
    return (
        (x.strides, x.itemsize) == (y.strides, y.itemsize)
        and np.may_share_memory(x, y)
        and x.ctypes.data == y.ctypes.data
    )
