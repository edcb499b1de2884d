"""A job as torch runs it, and its computation on plain tensors."""

from typing import NamedTuple

from torch import Tensor

from .._arrays.devices import Device
from .._arrays.tensors import of_values
from .._run import cache
from .._run.call import execute
from .._run.job import Job


class Call(NamedTuple):
    """In a trace, the job's shape is only an example on the axes that are not spatial."""

    job: Job
    order: tuple[int, ...]  # of the results' axes in memory
    device: Device | None  # for tensors on the host


def compute(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The result, and the indices if the job writes any."""
    job, order, device = call
    marks = None if indices is None else of_values(indices, "indices")
    results = execute(job, of_values(x, "x"), None, device, marks, order)
    if job.is_found_by_spec and job.table_bytes != job.kept_bytes:
        cache.keep(job.key, job)
    return results if type(results) is tuple else (results, None)
