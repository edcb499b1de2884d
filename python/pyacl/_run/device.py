"""Running a job on arrays that are on an OpenCL device."""

from typing import Any

import numpy as np

from .._arrays.device_array import DeviceArray, empty, upload
from .._base.dtypes import INDEX
from .job import Job


def run_on_device(job: Job, x: DeviceArray, out: DeviceArray | None, indices: Any) -> Any:
    """The result, or the pair of values and indices. Does not wait for them."""
    device = x.device
    if isinstance(indices, np.ndarray):
        indices = upload(indices, device)
    writes_indices = job.index_use == "written"
    # Kernels do not run in place: a result that is also an input gets new memory.
    values = out
    if values is None or values is x or values is indices:
        values = empty(job.out_shape, job.out_dtype, device)
    positions = indices
    if writes_indices and (positions is None or positions is x):
        positions = empty(job.out_shape, INDEX, device)
    if 0 not in job.shape:
        _, outer, _, inner = job.tensor
        job.device_operator(device, outer, inner).run(
            x._buffer, values._buffer, positions and positions._buffer
        )
    return (_moved(values, out), _moved(positions, indices)) if writes_indices else _moved(values, out)


def _moved(computed: DeviceArray, given: DeviceArray | None) -> DeviceArray:
    if given is None:
        return computed
    given._buffer = computed._buffer
    return given
