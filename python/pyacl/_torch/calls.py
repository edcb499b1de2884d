"""A job as torch runs it, and its computation on plain tensors."""

import json
from typing import Any, NamedTuple, cast

import numpy as np
from torch import Tensor

from .._arrays.cuda import of_tensor
from .._arrays.devices import Device
from .._arrays.foreign import to_torch, view_of_tensor
from .._base.layout import Axes, Shape
from .._base.quant import Quant
from .._ops.elementwise import ElementwiseSpec
from .._ops.pad import PadJob, PadSpec
from .._ops.pool.spec import PoolSpec
from .._ops.scale import ScaleJob, ScaleSpec
from .._ops.unpool import UnpoolSpec
from .._run import cache
from .._run.cuda import run_in_cuda, run_tensor_as_before
from .._run.host import run_on_host
from .._run.job import Job, Spec


class AdjointSpec(NamedTuple):
    """The way back through `forward`, whose input has those spatial sizes and that dtype."""

    forward: Any
    size: Shape
    dtype: str


class AdjointJob(Job):
    @property
    def settings(self) -> Spec:
        forward = cast(AdjointSpec, self.spec).forward
        unsized = dict.fromkeys(("padding",) if type(forward) is PadSpec else ("size", "factor", "box"))
        return ("adjoint", forward if type(forward) is PoolSpec else forward._replace(**unsized))


_JOBS: dict[type, type[Job]] = {AdjointSpec: AdjointJob, PadSpec: PadJob, ScaleSpec: ScaleJob}
_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (*_JOBS, ElementwiseSpec, PoolSpec, UnpoolSpec, Quant)
}


class Call(NamedTuple):
    """In a trace, the job's shape is only an example on the axes that are not spatial."""

    job: Job
    order: tuple[int, ...]  # of the results' axes in memory
    device: Device | None  # for tensors on the host


def _prepare(shape: Shape, dtype: np.dtype[Any], spec: Spec, axes: Axes) -> Job:
    return _JOBS.get(type(spec), Job)(spec, shape, dtype, axes)


def job_for(spec: Spec, shape: Shape, dtype: np.dtype[Any], axes: Axes) -> Job:
    return cache.find((type(spec), shape, dtype, (spec, axes)), _prepare)[1]


def example(sizes: Any) -> Shape:
    """Symbolic sizes as they are in this run. That ties the trace to none of them."""
    return tuple([size if type(size) is int else size.node.hint or 1 for size in sizes])


def compute(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The result, and the indices if the job writes any."""
    job, order, device = call
    if x.is_cuda and (results := run_tensor_as_before(job, x, indices, order)) is not None:
        return results if type(results) is tuple else (results, None)
    x = x.resolve_neg()
    if x.is_cuda:
        marks = None if indices is None else of_tensor(indices, "indices")
        results = run_in_cuda(job, of_tensor(x, "x"), None, marks, order)
        pair = results if type(results) is tuple else (results, None)
    else:
        positions = None if indices is None else view_of_tensor(indices, "indices")
        results = run_on_host(job, view_of_tensor(x, "x"), device, None, positions, order)
        pair = tuple(map(to_torch, results)) if type(results) is tuple else (to_torch(results), None)
    cache.keep(job.key, job)
    return pair[0], pair[1]


def spec_to_text(spec: Spec) -> str:
    """JSON, with fields by name, as exported programs keep it."""

    def plain(value: Any) -> Any:
        if type(value) is Quant:
            return {"kind": "Quant", "scale": value.scale, "zero_point": value.zero_point, "axis": value.axis}
        if not hasattr(value, "_asdict"):
            return value
        return {"kind": type(value).__name__} | {
            name: plain(field) for name, field in value._asdict().items()
        }

    return json.dumps(plain(spec))


def spec_from_text(text: str) -> Spec:
    def restored(value: Any) -> Any:
        if type(value) is dict:
            return _KINDS[value.pop("kind")](**{name: restored(field) for name, field in value.items()})
        return tuple(map(restored, value)) if type(value) is list else value

    return cast(Spec, restored(json.loads(text)))
