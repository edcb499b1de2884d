"""Any job as `torch.ops.pyacl.run`, for traces. It is planned when it runs, so sizes may be dynamic."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._arrays.devices import resolve
from .._arrays.tensors import dtype_of_tensor, example, symbolic, torch_dtype
from .._arrays.torch_internals import is_traced
from .._base.layout import Axes
from .._jobs.kinds import job_for
from .calls import Call, new_results
from .gradients import Backward, Run, needed_later
from .stored_specs import spec_from_text, spec_to_text
from .symbolic_sizes import result_sizes

_LONGEST_KEPT_TEXT = 4096  # a per-channel Quant may take megabytes
_kept_spec_of = functools.lru_cache(1024)(spec_from_text)
_SETTINGS = "str spec, int[] axes, int[] order, str? device, SymInt[] sizes=[]"


class _Settings(NamedTuple):
    """A call, as the operators take it. `sizes` are the symbolic numbers that the spec refers to."""

    spec: str
    axes: Sequence[int]
    order: Sequence[int]
    device: str | None
    sizes: Sequence[Any] = ()

    @classmethod
    def of(cls, call: Call) -> "_Settings":
        text, sizes = spec_to_text(call.job.spec)
        return cls(text, call.job.axes, call.order, call.device and str(call.device), sizes)

    def call(self, shape: Sequence[Any], dtype: Any) -> Call:
        is_kept = len(self.spec) <= _LONGEST_KEPT_TEXT and all(type(size) is int for size in self.sizes)
        spec = (_kept_spec_of if is_kept else spec_from_text)(self.spec, symbolic(self.sizes))
        job = job_for(spec, example(shape), dtype, Axes(self.axes))
        return Call(job, tuple(self.order), resolve(self.device or "cpu"))


def _call_on(x: Tensor, settings: Sequence[Any]) -> Call:
    return _Settings(*settings).call(x.shape, dtype_of_tensor(x, "x"))


def _paired(values: Tensor, positions: Tensor | None = None) -> tuple[Tensor, Tensor]:
    return values, values.new_empty(0, dtype=torch.uint8) if positions is None else positions


def _real(x: Tensor, indices: Tensor | None, *settings: Any) -> tuple[Tensor, Tensor]:
    return _paired(*new_results(_call_on(x, settings), x.detach(), indices))


def _fake(x: Tensor, indices: Tensor | None, *settings: Any) -> tuple[Tensor, Tensor]:
    job, order, _ = _call_on(x, settings)
    shape = job.axes.resized(x.shape, result_sizes(job.spec, job.axes.sizes(x.shape)))
    values, *positions = [
        torch.empty_permuted(shape, order, dtype=torch_dtype(each), device=x.device)
        for each in job.out_dtypes
    ]
    return _paired(values, *positions)


def _run_operator(call: Call, x: Tensor, indices: Tensor | None) -> tuple[Tensor, Any]:
    values, positions = torch.ops.pyacl.run(x, indices, *_Settings.of(call))
    return values, positions if call.job.index_use == "written" else None


def _batched(info: Any, in_dims: Any, x: Tensor, indices: Tensor | None, *settings: Any) -> Any:
    call = _call_on(x if in_dims[0] is None else x.select(in_dims[0], 0), settings)
    values, positions = _run_operator(*call.batched(info.batch_size, in_dims, x, indices))
    return _paired(values, positions), (0, None if positions is None else 0)


def _fake_gradient(gradient: Tensor, kept: Any, shape: Any, dtype: Any, *settings: Any) -> Tensor:
    return torch.empty_permuted(shape, [*_Settings(*settings).order], dtype=dtype, device=gradient.device)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, indices, *ctx.settings = inputs
    ctx.shape, ctx.dtype, ctx.call = x.shape, x.dtype, _call_on(x, ctx.settings)
    ctx.save_for_backward(*needed_later(ctx.call.job, x, indices, output))
    ctx.set_materialize_grads(False)


def define(run: Run) -> Run:
    """Registers the operators, whose backward passes start their own jobs with `run`."""

    def real_gradient(gradient: Tensor, kept: Any, shape: Any, dtype: Any, *settings: Any) -> Tensor:
        """Its way depends on the sizes, so a trace must not look inside."""
        call = _Settings(*settings).call(shape, dtype_of_tensor(gradient.new_empty(0, dtype=dtype), "x"))
        with torch.no_grad():
            result = Backward(call, run)(gradient, kept)
        wanted = _fake_gradient(gradient, kept, shape, dtype, *settings)
        is_as_promised = result.stride() == wanted.stride() and result.storage_offset() == 0
        is_new = result.untyped_storage().data_ptr() != gradient.untyped_storage().data_ptr()
        return result if is_as_promised and is_new else wanted.copy_(result)

    def backward(ctx: Any, gradient: Tensor | None, _: Any) -> tuple[Any, ...]:
        kept = ctx.saved_tensors
        if gradient is None:
            result = None
        elif is_traced(gradient) and not torch.is_grad_enabled():
            result = torch.ops.pyacl.gradient(gradient, kept, ctx.shape, ctx.dtype, *ctx.settings)
        else:
            ctx.call.pin(ctx.shape)
            result = Backward(ctx.call, run)(gradient, kept)
        return result, *[None] * (len(ctx.needs_input_grad) - 1)

    for name, schema, real, fake in (
        ("run", f"(Tensor x, Tensor? indices, {_SETTINGS}) -> (Tensor, Tensor)", _real, _fake),
        (
            "gradient",
            f"(Tensor gradient, Tensor[] kept, SymInt[] shape, ScalarType dtype, {_SETTINGS}) -> Tensor",
            real_gradient,
            _fake_gradient,
        ),
    ):
        torch.library.define(f"pyacl::{name}", schema, tags=torch.Tag.pt2_compliant_tag)
        torch.library.impl(f"pyacl::{name}", ("cpu", "cuda"), real)
        torch.library.register_fake(f"pyacl::{name}", fake)
    torch.library.register_autograd("pyacl::run", backward, setup_context=_remember)
    torch.library.register_vmap("pyacl::run", _batched)
    return _run_operator
