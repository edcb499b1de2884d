"""Running a job on NumPy arrays of any strides, on the CPU or through a device."""

from typing import Any

from .. import _core
from .._arrays.device_array import download, empty, upload
from .._arrays.devices import Device
from .._arrays.operand import Array
from .._base.layout import inverse_of
from .job import Job


def run_on_host(
    job: Job,
    x: Array,
    device: Device | None = None,
    out: Array | None = None,
    indices: Array | None = None,
    order: tuple[int, ...] | None = None,
) -> Any:
    """The result, or the pair of values and indices. Those not given are new, in `order` or that of `x`."""
    if device is None or 0 in x.shape:
        return job.host.run(x, out, indices, order)
    order = order or _core.memory_order(x)
    shape = tuple([job.out_shape[axis] for axis in order])
    results = [
        _core.empty(shape, dtype).transpose(inverse_of(order)) if given is None else given
        for given, dtype in zip((out, indices), job.out_dtypes, strict=False)
    ]
    folding = job.folding(order)
    order = folding.order
    targets = [result.transpose(order) for result in results]
    computed = [
        empty(target.shape, dtype, device) for target, dtype in zip(targets, job.out_dtypes, strict=True)
    ]
    positions = computed[1] if job.index_use == "written" else None
    if job.index_use == "read" and indices is not None:
        positions = upload(indices.transpose(order), device)
    operator = job.device_operator(device._native, folding)
    operator.run(
        upload(x.transpose(order), device)._buffer, computed[0]._buffer, positions and positions._buffer, None
    )
    for array, target in zip(computed, targets, strict=True):
        download(array, target)
    return tuple(results) if len(results) == 2 else results[0]
