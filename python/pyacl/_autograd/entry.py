"""The public functions' way in, for a tensor that requires grad or is being traced."""

from typing import Any

import torch
from torch import Tensor

from .._arrays.operand import Operand
from .._arrays.tensors import Recorded, of_values, tensor_of
from .._base.dtypes import FLOATS, dtype_name
from .._base.layout import memory_order
from .._jobs.kinds import job_for
from .._run.checks import device_of_call
from .._run.job import Job
from .calls import Call
from .function import start


def record(job: Job, given: Recorded, out: Any, device: Any, indices: Operand | None) -> Any:
    """As `execute` does it."""
    x: Tensor = given.array
    has_gradient = x.requires_grad and torch.is_grad_enabled()
    if out is not None:
        raise ValueError("out cannot be used with a tensor that requires grad or is traced; leave it out")
    if has_gradient:
        _check_differentiable(job)
    spec: Any = job.spec
    limits = getattr(spec, "clip", None) if dtype_name(job.out_dtype) in FLOATS else None
    if limits and spec.nodata is None:  # torch's clamp has the gradient
        job = job_for(spec._replace(clip=None), job.shape, job.dtype, job.axes)
    if device is not None and x.is_cuda and not given.is_traced:
        device_of_call(device, of_values(x, "x"))
    target = None if device is None or x.is_cuda else device_of_call(device)
    call = Call(job, memory_order(job.shape, given.strides), target)
    values, positions = start(call, x, tensor_of(indices).to(x.device, torch.int64) if indices else None)
    if limits and spec.nodata is None:
        values = values.clamp(*limits)
    return (values, positions) if job.index_use == "written" else values


def _check_differentiable(job: Job) -> None:
    if dtype_name(job.out_dtype) not in FLOATS:
        raise TypeError(
            f"x requires grad, but a result of {dtype_name(job.out_dtype)} has none; pass x.detach()"
        )
    if getattr(job.spec, "mode", None) == "median":
        raise ValueError("x requires grad, but mode='median' has no gradient; pass x.detach()")
    for name, is_given in (
        ("nodata", getattr(job.spec, "nodata", None) is not None),
        ("alpha", getattr(job.spec, "alpha", None)),
    ):
        if is_given:
            raise ValueError(
                f"{name} cannot be used with a tensor that requires grad; leave it out, or pass x.detach()"
            )
