"""A job as torch runs it, and its computation on plain tensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._arrays.devices import Device
from .._arrays.tensors import example, of_values
from .._arrays.torch_internals import is_implicit_zero, is_view, native_library
from .._base.arguments import Symbolic
from .._base.layout import Axes
from .._jobs.kinds import job_for
from .._run import cache
from .._run.call import execute
from .._run.job import Job

_core.find_openmp(native_library())


class Call(NamedTuple):
    """In a trace, the job's shape is only an example."""

    job: Job
    order: tuple[int, ...]  # of the results' axes in memory
    device: Device | None  # for tensors on the host

    def batched(
        self, count: int, batch_axes: Sequence[int | None], x: Tensor, indices: Tensor | None
    ) -> tuple["Call", Tensor, Tensor | None]:
        """For `vmap`: the call and its tensors, with the batch as their first axis."""

        def moved(tensor: Tensor, axis: int | None) -> Tensor:
            return tensor.expand(count, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

        x, job = moved(x, batch_axes[0]), self.job
        spec: Any = job.spec
        if getattr(spec, "alpha_axis", None) is not None:
            spec = spec._replace(alpha_axis=spec.alpha_axis + 1)
        larger = job_for(spec, example(x.shape), job.dtype, Axes([axis + 1 for axis in job.axes]))
        call = Call(larger, (0, *[axis + 1 for axis in self.order]), self.device)
        return call, x, None if indices is None else moved(indices, batch_axes[1])

    def pin(self, shape: Sequence[Any]) -> None:
        """Ties a trace to the present sizes, for code that reads them from the job."""
        for size in [*[shape[axis] for axis in self.job.axes], *symbols_in(self.job.spec)]:
            int(size)


def symbols_in(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [symbol for entry in value for symbol in symbols_in(entry)]
    return [value.symbol] if type(value) is Symbolic else []


def compute(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The result, and the indices if the job writes any."""
    job, order, device = call
    if is_implicit_zero(x):
        x = torch.zeros(x.shape, dtype=x.dtype, device=x.device)
    marks = None if indices is None else of_values(indices, "indices")
    _core.borrow_team(torch.get_num_threads())
    try:
        results = execute(job, of_values(x, "x"), None, device, marks, order)
    finally:
        _core.borrow_team(0)
    if job.is_found_by_spec and job.table_bytes != job.kept_bytes:
        cache.keep(job.key, job)
    return results if type(results) is tuple else (results, None)


def new_results(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Autograd would refuse to change a result in place if it were a view."""
    values, positions = compute(call, x, indices)
    return values.detach() if is_view(values) else values, positions
