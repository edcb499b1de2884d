"""Any job on tensors: as an autograd function, or in a trace as an operator, which costs more."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._arrays.tensors import is_differentiated
from .._arrays.torch_internals import is_forward_mode, is_traced, is_transformed, transforms
from .calls import Call, compute, new_results
from .gradients import Backward, Run, marking_winners, needed_later


def start(call: Call, x: Tensor, indices: Tensor | None = None) -> tuple[Tensor, Any]:
    """As `run`, but an extreme also writes what its gradient needs."""
    if x.requires_grad and torch.is_grad_enabled():
        call = Call(marking_winners(call.job, x), call.order, call.device)
    return run(call, x, indices)


def run(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Any]:
    """The result, and the indices if the job writes any."""
    if is_transformed() and "Functionalize" not in transforms():
        if is_traced(x):
            call.pin(x.shape)
        return _apply_transformed(x, indices, _Opaque(call))
    if is_traced(x):
        if {"Grad", "Jvp"} & {*transforms()}:
            raise TypeError(
                "torch cannot differentiate a custom function under functionalize; leave that out"
            )
        return operator()(call, x, indices)
    return _apply(x, indices, _Opaque(call)) if is_differentiated(x) else compute(call, x, indices)


@functools.cache
def operator() -> Run:
    """Defined on first need, as it takes a newer torch than a gradient does."""
    from .operator import define

    return define(run)


class _Opaque:
    """torch.func would take a tuple apart."""

    def __init__(self, call: Call) -> None:
        self.call = call


def _remember(
    context: Any, call: Call, x: Tensor, indices: Tensor | None, results: tuple[Tensor, Any]
) -> None:
    context.backward_pass, kept = Backward(call, run), needed_later(call.job, x, indices, results)
    context.save_for_backward(*kept)
    context.set_materialize_grads(False)
    if is_forward_mode():
        context.save_for_forward(*kept)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, indices: Tensor | None, opaque: _Opaque) -> Any:
        results = new_results(opaque.call, x, indices)
        _remember(ctx, opaque.call, x, indices, results)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        gradient = gradients[0]
        return None if gradient is None else ctx.backward_pass(gradient, ctx.saved_tensors), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return ctx.backward_pass.transposed(tangents[0], ctx.saved_tensors), None


class _Transformed(_Recorded):
    """The same, in the form that torch.func needs, which costs 40 us more."""

    @staticmethod
    def forward(x: Tensor, indices: Tensor | None, opaque: _Opaque) -> Any:  # type: ignore[override]
        return (operator() if is_traced(x) else new_results)(opaque.call, x, indices)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, inputs[2].call, inputs[0], inputs[1], output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *inputs: Any) -> Any:
        results = run(*inputs[2].call.batched(info.batch_size, in_dims, *inputs[:2]))
        return results, (0, None if results[1] is None else 0)


_apply: Callable[..., tuple[Tensor, Any]] = _Recorded.apply
_apply_transformed: Callable[..., tuple[Tensor, Any]] = _Transformed.apply
