"""The public functions' way in, for a tensor that requires grad or is being traced."""

from typing import Any

import torch
from torch import Tensor

from .._arrays.cuda import in_cuda
from .._arrays.foreign import dtype_of_tensor, is_traced, to_numpy
from .._base.dtypes import FLOATS, dtype_name
from .._base.layout import memory_order
from .._run import cache
from .._run.call import Function
from .._run.checks import device_of_call
from .._run.job import Job
from .calls import Call, example
from .gradients import marking_winners
from .operator import run


def concrete(value: Any) -> Any:
    """With the present values of symbolic numbers, to which that ties a trace."""
    if isinstance(value, tuple | list):
        return tuple([concrete(entry) for entry in value])
    if isinstance(value, torch.SymInt | torch.SymFloat):
        return int(value) if isinstance(value, torch.SymInt) else float(value)
    return value


def call_function(
    function: Function, x: Tensor, out: Any, device: Any, arguments: tuple[Any, ...], indices: Any
) -> Any:
    if x.layout is not torch.strided or x.is_nested:
        raise TypeError("x is a sparse or nested tensor; pass a dense one, such as x.to_dense()")
    arguments = concrete(arguments) if is_traced(x) else arguments
    key, job = cache.find((function, example(x.shape), dtype_of_tensor(x, "x"), arguments), function.prepare)
    cache.keep(key, job)
    return call_job(job, x, out, device, _checked_indices(indices, x) if function.read_indices else None)


def call_job(job: Job, x: Tensor, out: Any, device: Any, indices: Tensor | None = None) -> Any:
    has_gradient = x.requires_grad and torch.is_grad_enabled()
    if out is not None:
        raise ValueError("out cannot be used with a tensor that requires grad or is traced; leave it out")
    if torch._C._is_tracing() or (x.is_cuda and torch.version.hip):
        to_numpy(x)  # which says why not
    if has_gradient:
        _check_differentiable(job)
    if x.is_cuda and device is not None:
        device_of_call(device, None if is_traced(x) else in_cuda(x.detach(), "x").device)  # type: ignore[union-attr]
    target = None if x.is_cuda else device_of_call(device, None)
    call = Call(
        marking_winners(job) if has_gradient else job, memory_order(job.shape, example(x.stride())), target
    )
    values, positions = run(call, x, indices)
    return (values, positions) if job.index_use == "written" else values


def _check_differentiable(job: Job) -> None:
    if dtype_name(job.out_dtype) not in FLOATS:
        raise TypeError(
            f"x requires grad, but a result of {dtype_name(job.out_dtype)} has none; pass x.detach()"
        )
    for name, is_given in (
        ("nodata", getattr(job.spec, "nodata", None) is not None),
        ("alpha", getattr(job.spec, "alpha", None)),
    ):
        if is_given:
            raise ValueError(
                f"{name} cannot be used with a tensor that requires grad; leave it out, or pass x.detach()"
            )


def _checked_indices(indices: Any, y: Tensor) -> Tensor:
    if not isinstance(indices, Tensor):
        indices = torch.from_numpy(to_numpy(indices, "indices")[0].copy())
    if dtype_of_tensor(indices, "indices").kind not in "iu":
        raise TypeError(f"indices has dtype {indices.dtype}; it must be int64 or another integer type")
    if indices.shape != y.shape:
        raise ValueError(
            f"indices has shape {tuple(indices.shape)}; it must have that of y, {tuple(y.shape)}"
        )
    positions: Tensor = indices.to(y.device, torch.int64)
    return positions
