"""The calls of `torch.nn.functional` as calls of pyacl. Others are a ValueError or a TypeError."""

import math
from typing import Any

import torch
from torch import Tensor

from .._arrays.tensors import concrete
from .._base.arguments import as_sequence, finite, integer, per_axis
from .._ops.pool import pool1d, pool2d, pool3d
from .._ops.scale import scale

_POOLS: dict[int, Any] = {1: pool1d, 2: pool2d, 3: pool3d}
#: The method, and the number of spatial axes if it takes only one.
_MODES: dict[str, tuple[Any, int | None]] = {
    "nearest": ("nearest", None),
    "nearest-exact": ("nearest", None),
    "area": ("area", None),
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
    "lanczos": ("lanczos", 2),
}
_FLOAT_HALVES = (torch.float16, torch.bfloat16)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"it needs {what}")


def _operand(x: Tensor, rank: int, name: str) -> Tensor:
    """`name` is that of torch's own operator, which autocast may run in float32."""
    _require(isinstance(x, Tensor) and x.ndim - rank in (1, 2), f"a tensor of {rank + 1} or {rank + 2} axes")
    kind = x.device.type
    _require(
        kind in ("cpu", "meta") or (kind == "cuda" and not torch.version.hip),
        "a tensor on the CPU or on CUDA",
    )
    _require(not x.is_nested and x.shape[-rank - 1] != 0, "a dense tensor with channels")
    if x.dtype in _FLOAT_HALVES and kind != "meta" and torch.is_autocast_enabled(kind):
        has_rule = hasattr(torch.ops.aten, name) and torch._C._dispatch_has_kernel_for_dispatch_key(
            f"aten::{name}", f"Autocast{kind.upper()}"
        )
        return x.float() if has_rule else x
    return x


def _as_torch_lays_it(result: Tensor, x: Tensor, rank: int) -> Tensor:
    """Callers take views of it."""
    if rank > 1 and x.ndim == rank + 2 and x.stride(1) == 1 and not x.is_contiguous():
        return result.contiguous(memory_format=torch.channels_last if rank == 2 else torch.channels_last_3d)
    return result.contiguous()


def _pool(rank: int, x: Tensor, **options: Any) -> Any:
    result = _POOLS[rank](x, axes=tuple(range(-rank, 0)), **options)
    if isinstance(result, tuple):
        return _as_torch_lays_it(result[0], x, rank), _as_torch_lays_it(result[1], x, rank)
    return _as_torch_lays_it(result, x, rank)


def _each(name: str, value: Any, rank: int, minimum: int = 1) -> tuple[int, ...]:
    entries = as_sequence(value)
    single = entries[0] if entries is not None and len(entries) == 1 else value
    return per_axis(name, single, rank, lambda _, entry: integer(name, entry, minimum))


def _windows(rank: int, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool) -> dict[str, Any]:
    kernel, sides = _each("kernel_size", kernel_size, rank), _each("padding", padding, rank, 0)
    _require(
        all(2 * side <= size for side, size in zip(sides, kernel, strict=True)),
        "padding of at most half the kernel",
    )
    steps = kernel if stride is None or as_sequence(stride) in ((), []) else _each("stride", stride, rank)
    return {"kernel": kernel, "stride": steps, "padding": sides, "ceil_mode": ceil_mode}


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    x = _operand(input, rank, f"max_pool{rank}d{'_with_indices' * return_indices}")
    windows = _windows(rank, kernel_size, stride, padding, ceil_mode)
    return _pool(
        rank, x, dilation=_each("dilation", dilation, rank), return_indices=return_indices, **windows
    )


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    x = _operand(input, rank, f"avg_pool{rank}d")
    windows = _windows(rank, kernel_size, stride, padding, ceil_mode)
    _require(x.is_floating_point(), "floats")
    if divisor_override is None:
        return _pool(rank, x, mode="avg", border="constant" if count_include_pad else "exclude", **windows)
    _require(divisor_override != 0, "a divisor that is not 0")
    sums = _pool(rank, x, mode="sum", dtype="float32" if x.dtype in _FLOAT_HALVES else None, **windows)
    return (sums / divisor_override).to(x.dtype)


def _bins(rank: int, x: Tensor, output_size: Any) -> tuple[int, ...]:
    sizes = per_axis("output_size", output_size, rank, lambda _, entry: entry)
    return tuple([int(x.shape[axis - rank]) if size is None else size for axis, size in enumerate(sizes)])


def adaptive_avg_pool(rank: int, input: Tensor, output_size: Any) -> Any:
    x = _operand(input, rank, f"adaptive_avg_pool{rank}d")
    _require(x.is_floating_point(), "floats")
    return _pool(rank, x, mode="avg", output_size=_bins(rank, x, output_size))


def adaptive_max_pool(rank: int, input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    x = _operand(input, rank, f"adaptive_max_pool{rank}d")
    return _pool(rank, x, output_size=_bins(rank, x, output_size), return_indices=return_indices)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    _require(
        isinstance(input, Tensor) and 3 <= input.ndim <= 5 and mode in _MODES, "3 to 5 axes, and a known mode"
    )
    rank, (method, only_rank) = input.ndim - 2, _MODES[mode]
    _require(only_rank in (None, rank), f"a tensor of {(only_rank or 0) + 2} axes")
    _require(only_rank or align_corners is None, "no align_corners")
    _require(antialias if method == "lanczos" else only_rank == 2 or not antialias, "another antialias")
    _require((size is None) != (scale_factor is None), "either size or scale_factor")
    _require(size is None or not recompute_scale_factor, "no recompute_scale_factor with a size")
    factor = None if size is not None else per_axis("scale_factor", concrete(scale_factor), rank, finite)
    if factor and (recompute_scale_factor or method == "area"):
        size, factor = (
            [math.floor(int(n) * each) for n, each in zip(input.shape[2:], factor, strict=True)],
            None,
        )
    if method == "area":
        return adaptive_avg_pool(rank, input, size)

    stem = "nearest_exact" if mode == "nearest-exact" else mode
    x = _operand(
        input,
        rank,
        f"{'_' * (antialias or mode == 'nearest-exact')}upsample_{stem}{rank}d{'_aa' * antialias}",
    )
    sampling: Any = "align_corners" if align_corners else "top_left" if mode == "nearest" else "center"
    result = scale(
        x,
        size,
        factor=factor,
        method=method,
        antialias=antialias,
        sampling=sampling,
        like="torch",
        axes=tuple(range(2, rank + 2)),
    )
    return _as_torch_lays_it(result, x, rank)
