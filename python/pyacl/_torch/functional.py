"""What `torch.nn.functional` does to its arguments before it calls an operator."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function_unary

from .._base.arguments import per_axis
from . import layers
from .layers import each_axis, require

#: The modes that take only one number of spatial axes.
RANKS = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2, "lanczos": 2}


def run_or_refuse(name: str, x: Any, *arguments: Any) -> Any:
    """pyacl's result of the function of that name, or else torch's error or a NotImplementedError."""
    if (
        isinstance(x, Tensor) and has_torch_function_unary(x) and type(x) is not Tensor
    ):  # a subclass makes the result one of its own
        with_name = functools.wraps(getattr(F, name))(functools.partial(_run_or_refuse, name))
        return handle_torch_function(with_name, (x,), x, *arguments)
    return _run_or_refuse(name, x, *arguments)


def _run_or_refuse(name: str, x: Any, *arguments: Any) -> Any:
    ours = _FUNCTIONS[name[:-2] if name[-2].isdigit() else name]
    try:
        return ours(int(name[-2]), x, *arguments) if name[-2].isdigit() else ours(x, *arguments)
    except (ValueError, TypeError) as error:
        raise refusal(name, getattr(F, name), (x, *arguments), error) from None


def refusal(name: str, theirs: Callable[..., Any], arguments: Sequence[Any], reason: Exception) -> Exception:
    """Raises torch's own error, if it has one for the call."""
    theirs(*arguments)
    return NotImplementedError(f"pyacl cannot do this {name}, which torch can: {reason}")


def _max_pool(rank: int, input: Tensor, *arguments: Any) -> Any:
    return layers.max_pool(rank, arguments[-1], input, *arguments[:-1])


def _adaptive_pool(
    mode: str, rank: int, input: Tensor, output_size: Any, return_indices: bool = False
) -> Any:
    require(isinstance(input, Tensor) and input.ndim > rank, "a tensor with channels")
    sizes = per_axis("output_size", output_size, rank, lambda _, entry: entry)
    bins = [input.shape[axis - rank] if size is None else size for axis, size in enumerate(sizes)]
    return layers.adaptive_pool(mode, rank, return_indices, input, bins)


def _lp_pool(rank: int, input: Tensor, norm_type: Any, kernel_size: Any, stride: Any, ceil_mode: bool) -> Any:
    require(isinstance(input, Tensor) and norm_type != 0, "a tensor, and a norm that is not 0")
    if norm_type in (math.inf, -math.inf):
        sign = math.copysign(1, norm_type)
        return sign * layers.max_pool(rank, False, sign * input.abs(), kernel_size, stride, 0, 1, ceil_mode)
    means = layers.avg_pool(rank, input.pow(norm_type), kernel_size, stride, 0, ceil_mode)
    # The root's slope is infinite at 0, where relu stops the gradient.
    sums = means.sign() * means.abs().relu() * math.prod(each_axis("kernel_size", kernel_size, rank))
    return sums.pow(1 / norm_type)


def _max_unpool(
    rank: int, input: Tensor, indices: Tensor, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Any:
    require(all(isinstance(x, Tensor) and x.ndim > rank for x in (input, indices)), "tensors with channels")
    kernel = each_axis("kernel_size", kernel_size, rank)
    steps = kernel if stride is None else each_axis("stride", stride, rank)
    windows = zip(input.shape[-rank:], steps, kernel, each_axis("padding", padding, rank), strict=True)
    size = usual = [(count - 1) * step + taps - 2 * side for count, step, taps, side in windows]
    if output_size is not None:
        size = output_size[2:] if len(output_size) == rank + 2 else output_size
        is_near = all(abs(n - m) < step for n, m, step in zip(size, usual, steps, strict=True))
        require(is_near, "an output_size within a stride of the usual one")
    if rank == 1:
        return layers.max_unpool(2, input[..., None], indices[..., None], [*size, 1]).squeeze(-1)
    return layers.max_unpool(rank, input, indices, size)


def _interpolate(
    input: Tensor,
    size: Any,
    factor: Any,
    mode: str,
    corners: bool | None,
    recomputes: bool | None,
    antialias: bool,
) -> Any:
    require(isinstance(input, Tensor) and 3 <= input.ndim <= 5, "3 to 5 axes")
    require(mode == "area" or mode in layers.METHODS, "a known mode")
    rank = RANKS.get(mode, input.ndim - 2)
    require(mode in RANKS or corners is None, "no align_corners")
    require(antialias if mode == "lanczos" else RANKS.get(mode) == 2 or not antialias, "another antialias")
    require(mode != "lanczos" or not corners, "no align_corners")
    require((size is None) != (factor is None), "either size or scale_factor")
    require(size is None or not recomputes, "no recompute_scale_factor with a size")
    if factor is not None and (recomputes or mode == "area"):
        factors = per_axis("scale_factor", factor, input.ndim - 2, lambda _, entry: entry)
        size = [torch.sym_int(n * each) for n, each in zip(input.shape[2:], factors, strict=True)]  # type: ignore[no-untyped-call]
        factor = None
    if mode == "area":
        return layers.adaptive_pool("avg", rank, False, input, size)
    return layers.upsample(mode, rank, bool(antialias), input, size, bool(corners), factor)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "adaptive_avg_pool": lambda *arguments: _adaptive_pool("avg", *arguments),
    "adaptive_max_pool": lambda *arguments: _adaptive_pool("max", *arguments),
    "avg_pool": layers.avg_pool,
    "interpolate": _interpolate,
    "lp_pool": _lp_pool,
    "max_pool": _max_pool,
    "max_unpool": _max_unpool,
    "pad": layers.pad,
}
