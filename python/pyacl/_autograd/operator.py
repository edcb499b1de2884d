"""Any job as the operator `torch.ops.pyacl.run` for traces, and as an autograd function, which costs less."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays.devices import resolve
from .._arrays.tensors import (
    dtype_of_tensor,
    example,
    is_differentiated,
    is_traced,
    is_transformed,
    torch_dtype,
)
from .._base.layout import Axes
from .._jobs.kinds import job_for
from .calls import Call, compute
from .gradients import Backward, needed_later
from .stored_specs import spec_from_text, spec_to_text

_LONGEST_KEPT_TEXT = 4096  # a per-channel Quant may take megabytes
_kept_spec_of = functools.lru_cache(1024)(spec_from_text)


def run(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Any]:
    """The result, and the indices if the job writes any."""
    if is_traced(x):
        job, order, device = call
        results = torch.ops.pyacl.run(
            x, indices, spec_to_text(job.spec), job.axes, order, device and str(device)
        )
        return results[0], results[1]
    return (differentiate if is_differentiated(x) else compute)(call, x, indices)


def differentiate(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Any]:
    recorded: Any = _Transformed if is_transformed() else _Recorded
    return recorded.apply(x, indices, _Opaque(call))  # type: ignore[no-any-return]


def _new_results(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Autograd would refuse to change a result in place if it were a view."""
    values, positions = compute(call, x, indices)
    return values.detach() if values._is_view() else values, positions


def _remember(
    context: Any, call: Call, x: Tensor, indices: Tensor | None, results: tuple[Tensor, Any]
) -> None:
    context.backward_pass = Backward(call, run)
    context.save_for_backward(*needed_later(call.job, x, indices, results))
    context.set_materialize_grads(False)


def _gradient(context: Any, gradient: Tensor | None) -> Tensor | None:
    return None if gradient is None else context.backward_pass(gradient, context.saved_tensors)


class _Opaque:
    """torch.func would take a tuple apart."""

    def __init__(self, call: Call) -> None:
        self.call = call


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, indices: Tensor | None, opaque: _Opaque) -> Any:
        results = _new_results(opaque.call, x, indices)
        _remember(ctx, opaque.call, x, indices, results)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return _gradient(ctx, gradients[0]), None, None


class _Transformed(_Recorded):
    """The same, in the form that torch.func needs, which costs 40 us more."""

    @staticmethod
    def forward(x: Tensor, indices: Tensor | None, opaque: _Opaque) -> Any:  # type: ignore[override]
        return _new_results(opaque.call, x, indices)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, inputs[2].call, inputs[0], inputs[1], output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *inputs: Any) -> Any:
        def batched(x: Tensor, axis: int | None) -> Tensor:
            return x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)

        x, indices, (job, order, device) = batched(inputs[0], in_dims[0]), inputs[1], inputs[2].call
        spec: Any = job.spec
        if getattr(spec, "alpha_axis", None) is not None:
            spec = spec._replace(alpha_axis=spec.alpha_axis + 1)
        larger = job_for(spec, tuple(x.shape), job.dtype, Axes([axis + 1 for axis in job.axes]))
        call = Call(larger, (0, *[axis + 1 for axis in order]), device)
        results = run(call, x, None if indices is None else batched(indices, in_dims[1]))
        return results, (0, None if results[1] is None else 0)


def _call_of(x: Tensor, spec: str, axes: Sequence[int], order: Sequence[int], device: str | None) -> Call:
    # `int` ties a trace to the spatial sizes.
    shape = example([int(size) if axis in axes else size for axis, size in enumerate(x.shape)])
    job = job_for(
        (_kept_spec_of if len(spec) <= _LONGEST_KEPT_TEXT else spec_from_text)(spec),
        shape,
        dtype_of_tensor(x, "x"),
        Axes(axes),
    )
    return Call(job, tuple(order), resolve(device or "cpu"))


def _real(x: Tensor, indices: Tensor | None, *arguments: Any) -> tuple[Tensor, Tensor]:
    values, positions = _new_results(_call_of(x, *arguments), x.detach(), indices)
    return values, x.new_empty(0, dtype=torch.uint8) if positions is None else positions


def _fake(x: Tensor, indices: Tensor | None, *arguments: Any) -> tuple[Tensor, Tensor]:
    job, order, _ = _call_of(x, *arguments)
    shape = [job.out_shape[axis] if axis in job.axes else size for axis, size in enumerate(x.shape)]
    results = [
        torch.empty_permuted(shape, order, dtype=torch_dtype(each), device=x.device)
        for each in job.out_dtypes
    ]
    return results[0], results[1] if len(results) == 2 else x.new_empty(0, dtype=torch.uint8)


torch.library.define(
    "pyacl::run",
    "(Tensor x, Tensor? indices, str spec, int[] axes, int[] order, str? device) -> (Tensor, Tensor)",
    tags=torch.Tag.pt2_compliant_tag,
)
torch.library.impl("pyacl::run", ("cpu", "cuda"), _real)
torch.library.register_fake("pyacl::run", _fake)
torch.library.register_autograd(
    "pyacl::run",
    lambda ctx, gradient, _: (_gradient(ctx, gradient), None, None, None, None, None),
    setup_context=lambda ctx, inputs, output: _remember(
        ctx, _call_of(inputs[0], *inputs[2:]), inputs[0], inputs[1], output
    ),
)
