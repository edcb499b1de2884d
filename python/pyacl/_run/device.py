"""Running a job on arrays that are on an OpenCL device."""

import functools
import math
from typing import Any

import numpy as np

from .. import _core
from .._arrays.device_array import DeviceArray, empty, upload
from .._arrays.devices import Device
from .._base.layout import Shape, dense_strides, inverse_of
from .folding import Storage, joined_runs
from .job import Job


def run_on_device(job: Job, x: DeviceArray, out: DeviceArray | None, indices: Any) -> Any:
    """The result, or the pair of values and indices. Does not wait for them."""
    device = x.device
    if isinstance(indices, np.ndarray):
        indices = upload(indices, device)
    given = (out, indices)[: len(job.out_dtypes)]
    # Kernels do not run in place: a result that is also an input gets new memory.
    results = [
        empty(job.out_shape, dtype, device)
        if array is None or array is x or (array is indices and job.index_use == "read")
        else array
        for array, dtype in zip(given, job.out_dtypes, strict=True)
    ]
    if 0 not in job.shape:
        _run(job, x, results, indices if job.index_use == "read" else None)
    for array, result in zip(given, results, strict=True):
        if array is not None:
            array._buffer = result._buffer
    returned = [result if array is None else array for array, result in zip(given, results, strict=True)]
    return tuple(returned) if len(returned) == 2 else returned[0]


def _run(job: Job, x: DeviceArray, results: list[DeviceArray], indices: DeviceArray | None) -> None:
    folding = job.dense_folding
    operator, order = job.device_operator(x.device._native, folding, is_resident=True), folding.order
    computed, reorders = results, job.reorders(folding, tuple(range(x.ndim)))
    if folding.needs_copy:
        x, indices = _transposed(x, order), indices and _transposed(indices, order)
    if reorders:
        computed = [
            empty(tuple([job.out_shape[axis] for axis in order]), each.dtype, x.device) for each in results
        ]
    positions = computed[1] if len(computed) == 2 else indices
    operator.run(x._buffer, computed[0]._buffer, positions and positions._buffer, None)
    if reorders:
        for array, result in zip(computed, results, strict=True):
            _transposed(array, inverse_of(order), result)


def _transposed(x: DeviceArray, order: tuple[int, ...], out: DeviceArray | None = None) -> DeviceArray:
    result = out or empty(tuple([x.shape[axis] for axis in order]), x.dtype, x.device)
    _permutation(x.device, x.dtype.itemsize, x.shape, order).run(x._buffer, result._buffer, None, None)
    return result


@functools.lru_cache(64)
def _permutation(
    device: Device, item_size: int, shape: Shape, order: tuple[int, ...]
) -> _core.DeviceOperator:
    runs = joined_runs(order, shape, dense_strides(shape, range(len(shape))))
    return _core.copy_on(device._native, f"uint{8 * item_size}", math.prod(shape), Storage(tuple(runs)))
