"""The calls of torch's operators as jobs. One that either library refuses is a ValueError or a TypeError."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._arrays.tensors import dtype_of_tensor, example, symbolic
from .._arrays.torch_internals import has_autocast_rule, is_traced, is_wrapper_subclass
from .._autograd.calls import Call
from .._autograd.function import start
from .._base.arguments import as_sequence, finite, integer, per_axis
from .._base.dtypes import dtype_name
from .._base.layout import Axes, Shape, inverse_of
from .._jobs.kinds import PadJob, PoolJob, ScaleJob
from .._jobs.specs import PadSpec, PoolSpec, ScaleSpec, UnpoolSpec
from .._run import cache
from .._run.job import Job
from .formats import order_of_result

#: The method of each mode of `interpolate`.
METHODS = {
    "nearest": "nearest",
    "nearest-exact": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
    "lanczos": "lanczos",
}
BORDERS = {"reflect": "reflect", "replicate": "replicate", "circular": "wrap"}
_FLOAT_HALVES = (torch.float16, torch.bfloat16)


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"it needs {what}")


def operand(x: Tensor, rank: int, name: str) -> Tensor:
    """`name` is that of torch's own operator, which autocast may run in float32."""
    require(isinstance(x, Tensor), "a tensor")
    require(x.layout is torch.strided and not (x.is_nested or is_wrapper_subclass(x)), "a plain dense tensor")
    require(x.is_cpu or x.is_meta or (x.is_cuda and not torch.version.hip), "a tensor on the CPU or on CUDA")
    require(0 < x.ndim - rank < 3 and x.shape[-rank - 1] != 0, "channels, perhaps a batch, and no other axes")
    if x.dtype in _FLOAT_HALVES and not x.is_meta and torch.is_autocast_enabled(x.device.type):
        return x.float() if has_autocast_rule(name, x.device.type) else x
    return x


def _run(
    name: str, prepare: Callable[..., Job], x: Tensor, *arguments: Any, indices: Tensor | None = None
) -> tuple[Tensor, Any]:
    """`prepare` takes the shape, the dtype and `arguments`."""
    shape, strides = tuple(x.shape), x.stride()
    if is_traced(x):
        shape, strides, arguments = example(shape), example(strides), symbolic(arguments)
    key, job = cache.find((prepare, shape, dtype_of_tensor(x, "input"), arguments), prepare)
    order = order_of_result(name, x, shape, strides, job.out_shape[job.axes[0] :])
    results = start(Call(job, order, None), x, indices)
    cache.keep(key, job)
    return results


def _last_axes(shape: Shape, rank: int) -> Axes:
    return Axes(range(len(shape) - rank, len(shape)))


def each_axis(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    """As torch reads a window's argument: a list of one entry stands for all axes."""
    entries = as_sequence(value)
    single = entries[0] if entries is not None and len(entries) == 1 else value
    return per_axis(name, single, rank, lambda _, entry: entry)


def _integers(name: str, value: Any, rank: int, minimum: int = 1) -> Shape:
    return tuple([integer(name, entry, minimum) for entry in each_axis(name, value, rank)])


def _windows(
    shape: Shape,
    dtype: np.dtype[Any],
    rank: int,
    mode: str,
    border: str,
    with_indices: bool,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
) -> Job:
    kernel, sides = _integers("kernel_size", kernel_size, rank), _integers("padding", padding, rank, 0)
    require(
        all(2 * side <= n for side, n in zip(sides, kernel, strict=True)),
        "padding of at most half the kernel",
    )
    if mode != "max" and rank == 3:
        require(
            all(n >= k for n, k in zip(shape[-3:], kernel, strict=True)), "an input as large as the kernel"
        )
    name = dtype_name(dtype)
    spec = PoolSpec.plain(
        mode,
        "float32" if mode == "sum" and dtype.itemsize == 2 else name,
        kernel=kernel,
        stride=kernel
        if stride is None or as_sequence(stride) in ((), [])
        else _integers("stride", stride, rank),
        dilation=_integers("dilation", dilation, rank),
        padding=tuple([(side, side) for side in sides]),
        ceil_mode=bool(ceil_mode),
        border=border,
        with_indices=bool(with_indices),
    )
    return PoolJob(spec, shape, dtype, _last_axes(shape, rank))


def max_pool(
    rank: int,
    return_indices: bool,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    name = f"max_pool{rank}d{'_with_indices' if return_indices else ''}"
    x = operand(input, rank, name)
    require(x.dtype is not torch.bool, "numbers")
    windows = kernel_size, stride, padding, dilation, ceil_mode
    results = _run(name, _windows, x, rank, "max", "exclude", return_indices, *windows)
    return results if return_indices else results[0]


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
    name = f"avg_pool{rank}d"
    x, windows = operand(input, rank, name), (False, kernel_size, stride, padding, 1, ceil_mode)
    require(x.is_floating_point(), "floats")
    if divisor_override is None:
        return _run(name, _windows, x, rank, "avg", "constant" if count_include_pad else "exclude", *windows)[
            0
        ]
    require(divisor_override != 0, "a divisor that is not 0")
    return (_run(name, _windows, x, rank, "sum", "exclude", *windows)[0] / divisor_override).to(x.dtype)


def _bins(shape: Shape, dtype: np.dtype[Any], rank: int, mode: str, with_indices: bool, size: Any) -> Job:
    bins = per_axis("output_size", size, rank, integer)
    spec = PoolSpec.plain(mode, dtype_name(dtype), bins=bins, with_indices=bool(with_indices))
    return PoolJob(spec, shape, dtype, _last_axes(shape, rank))


def adaptive_pool(mode: str, rank: int, return_indices: bool, input: Tensor, output_size: Any) -> Any:
    name = f"adaptive_{mode}_pool{rank}d"
    x = operand(input, rank, name)
    require(x.is_floating_point(), "floats")
    results = _run(name, _bins, x, rank, mode, return_indices, output_size)
    return results if return_indices else results[0]


def _samples(
    shape: Shape, dtype: np.dtype[Any], mode: str, antialias: bool, size: Any, corners: bool, factor: Any
) -> Job:
    rank = len(shape) - 2
    require((size is None) != (factor is None), "either size or scale_factor")
    spec = ScaleSpec(
        dtype_name(dtype),
        None if size is None else per_axis("size", size, rank, integer),
        None
        if factor is None
        else per_axis("scale_factor", factor, rank, lambda *given: float(finite(*given))),
        METHODS[mode],
        bool(antialias),
        "align_corners" if corners else "top_left" if mode == "nearest" else "center",
        like="torch",
    )
    return ScaleJob(spec, shape, dtype, _last_axes(shape, rank))


def upsample_name(mode: str, rank: int, antialias: bool) -> str:
    is_private = antialias or mode == "nearest-exact"
    return f"{'_' * is_private}upsample_{mode.replace('-', '_')}{rank}d{'_aa' * antialias}"


def upsample(
    mode: str, rank: int, antialias: bool, input: Tensor, size: Any, corners: bool, factor: Any
) -> Any:
    name = upsample_name(mode, rank, antialias)
    x = operand(input, rank, name)
    require(x.ndim == rank + 2, f"a tensor of {rank + 2} axes")
    has_bytes = x.dtype is torch.uint8 and (METHODS[mode] == "nearest" or (rank == 2 and x.is_cpu))
    require(x.is_floating_point() or has_bytes, "floats")
    return _run(name, _samples, x, mode, antialias, size, corners, factor)[0]


def _margins(shape: Shape, dtype: np.dtype[Any], mode: str, pad: Any) -> Job:
    axes, sides = _last_axes(shape, len(pad) // 2), [integer("pad", side, 0) for side in pad]
    margins = tuple(zip(sides[-2::-2], sides[::-2], strict=True))
    for size, both in zip(axes.sizes(shape), margins, strict=True):
        require(
            mode == "replicate" or max(both) < size + (mode == "circular"), "padding within the input's size"
        )
    return PadJob(PadSpec(margins, BORDERS[mode], 0), shape, dtype, axes)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Any:
    if mode == "constant":  # its gradient is a view, so there is nothing to gain
        return torch.nn.functional.pad(input, pad, mode, value)
    require(mode in BORDERS and not value, "a mode that repeats the input, and no value")
    require(len(pad) in (2, 4, 6), "two sides for each of 1 to 3 axes")
    rank = len(pad) // 2
    name = {"reflect": "reflection", "replicate": "replication"}.get(mode, mode) + f"_pad{rank}d"
    x = operand(input, rank, name)
    require(mode == "circular" or x.dtype is not torch.bool, "numbers")
    if all(side >= 0 for side in pad):
        return _run(name, _margins, x, mode, pad)[0]
    growths = [max(side, 0) for side in pad]
    if mode == "circular":  # which wraps what is left
        return _run(name, _margins, _cropped(x, pad), mode, growths)[0]
    y = _cropped(_run(name, _margins, x, mode, growths)[0], pad)
    order = order_of_result(name, x, example(x.shape), example(x.stride()), y.shape[-rank:])
    return y.permute(order).clone(memory_format=torch.contiguous_format).permute(inverse_of(order))


def _cropped(x: Tensor, pad: Any) -> Tensor:
    for index in range(len(pad) // 2):
        before, after = max(-pad[2 * index], 0), max(-pad[2 * index + 1], 0)
        require(before + after < x.shape[-1 - index], "a result that keeps some of the input")
        x = x.narrow(-1 - index, before, x.shape[-1 - index] - before - after)
    return x


def _positions(shape: Shape, dtype: np.dtype[Any], rank: int, size: Any) -> Job:
    spec = UnpoolSpec(per_axis("output_size", size, rank, integer), feeds_all=True)
    return Job(spec, shape, dtype, _last_axes(shape, rank))


def max_unpool(rank: int, input: Tensor, indices: Tensor, output_size: Any, *steps: Any) -> Any:
    """`steps` are the stride and the padding, which torch takes in 3-D only to check them."""
    name = f"max_unpool{rank}d"
    x = operand(input, rank, name)
    require(x.is_floating_point(), "floats")
    require(
        not steps or (len(steps[0]) == len(steps[1]) == 3 and min(steps[0]) > 0), "three positive strides"
    )
    fits = indices.dtype is torch.int64 and indices.shape == x.shape and indices.device == x.device
    require(fits, "int64 indices of the input's shape, on its device")
    return _run(name, _positions, x, rank, output_size, indices=indices)[0]
