"""Running a job on NumPy arrays of any strides."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core, _devices
from ._copies import copy, dense_copy
from ._dtypes import native
from ._job import Job
from ._layout import ELEMENTWISE, Axes, Shape
from ._slabs import Array, kernel_arrays, run_in_slabs, run_kernel

#: A transposition. The empty one leaves the axes as they are.
Order = tuple[int, ...]


def run_on_host(
    job: Job, x: Array, outs: Sequence[Array | None], device: _devices.Device | None, indices: Array | None
) -> list[Array]:
    """The job's results: those of `outs` that are given, else new arrays in the memory order of `x`."""
    order, axes = ((), job.axes) if x.flags.c_contiguous else _memory_order(x, job.axes)
    results = [
        allocate(job.out_shape, dtype, order) if out is None else out
        for out, dtype in zip(outs, job.out_dtypes, strict=True)
    ]
    if job.is_empty:
        return results
    inputs, outputs = [x] if indices is None else [x, indices], results
    if order:
        inputs, outputs = ([array.transpose(order) for array in arrays] for arrays in (inputs, outputs))
    if device is None and indices is None:
        targets = _run_on_cpu(job, order, axes, inputs[0], outputs)
    else:
        targets = _run_at_once(job, axes, inputs, outputs, device)
    for output, target in zip(outputs, targets, strict=True):
        if target is not output:
            copy(output, target)
    return results


def allocate(shape: Shape, dtype: np.dtype[Any], order: Order = ()) -> Array:
    try:
        return _core.empty(shape, dtype, order)
    except MemoryError as error:
        raise MemoryError(f"no memory for the result: {error}") from None


def _memory_order(x: Array, axes: Axes) -> tuple[Order, Axes]:
    """The transposition that sorts the carried axes by stride, and where the spatial ones then are."""
    steps = {axis: abs(step) for axis, step in enumerate(x.strides) if step and x.shape[axis] > 1}
    spatial = range(axes.first, axes.stop)
    spatial_steps = [steps[axis] for axis in spatial if axis in steps]
    if spatial_steps != sorted(spatial_steps, reverse=True):
        return (), axes

    def is_outer(axis: int) -> bool:
        return steps[axis] > spatial_steps[-1] if spatial_steps and axis in steps else axis < axes.first

    # Broadcast axes and those of one element have no order of their own, and keep their places.
    carried = [axis for axis in range(x.ndim) if axis not in spatial]
    by_stride = iter(sorted((axis for axis in carried if axis in steps), key=lambda axis: -steps[axis]))
    carried = [next(by_stride) if axis in steps else axis for axis in carried]
    outer = [axis for axis in carried if is_outer(axis)]
    return (*outer, *spatial, *(axis for axis in carried if axis not in outer)), Axes(len(outer), axes.rank)


def _run_on_cpu(job: Job, order: Order, axes: Axes, x: Array, outputs: list[Array]) -> list[Array]:
    """Gives the arrays that it filled: stand-ins for outputs that overlap `x`."""
    if axes.rank == 0 and _is_same_view(x, outputs[0]):
        run_in_slabs(job, axes, x, outputs, in_place=True)
        return outputs
    targets = [_stand_in(output) if np.may_share_memory(x, output) else output for output in outputs]
    if all(_core.folds(array, *axes) for array in (x, *targets)):
        kernel = job.kernel(axes.tensor(job.dtype_name, x.shape))
        run_kernel(kernel, axes, x, targets)
        job.go_direct(kernel, order, axes)
    else:
        run_in_slabs(job, axes, x, targets)
    return targets


def _run_at_once(
    job: Job, axes: Axes, inputs: list[Array], outputs: list[Array], device: _devices.Device | None
) -> list[Array]:
    """For a device, which takes dense arrays, and for unpool, which checks all indices before it writes."""
    needed = axes if device is None else ELEMENTWISE
    x, *indices = inputs = [array if _core.folds(array, *needed) else dense_copy(array) for array in inputs]

    def is_usable(output: Array) -> bool:
        return _core.folds(output, *needed) and not any(
            np.may_share_memory(array, output) for array in inputs
        )

    targets = [output if is_usable(output) else _stand_in(output) for output in outputs]
    tensor = axes.tensor(job.dtype_name, x.shape)
    if device is None:
        run_kernel(job.kernel(tensor), axes, x, targets + indices)
    else:
        job.launcher(device, tensor).run_host(*kernel_arrays(x, targets + indices))
    return targets


def _stand_in(output: Array) -> Array:
    return allocate(output.shape, native(output.dtype))


def _is_same_view(x: Array, y: Array) -> bool:
    return (
        (x.strides, x.itemsize) == (y.strides, y.itemsize)
        and np.may_share_memory(x, y)
        and x.ctypes.data == y.ctypes.data
    )
