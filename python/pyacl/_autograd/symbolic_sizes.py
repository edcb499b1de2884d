"""The sizes of a job's result as torch's expressions. The plans have the same rules for numbers."""

from collections.abc import Sequence
from typing import Any

import torch

from .._base.arguments import Symbolic
from .._jobs.specs import AdjointSpec, PadSpec, PoolSpec, ScaleSpec, UnpoolSpec
from .._run.job import Spec


def result_sizes(spec: Spec, sizes: Sequence[Any]) -> tuple[Any, ...]:
    """From those of the input's spatial axes."""
    if type(spec) is PadSpec:
        return tuple([size + sum(_symbols(sides)) for size, sides in zip(sizes, spec.padding, strict=True)])
    if type(spec) is PoolSpec:
        return _symbols(spec.bins) or tuple([_windows(spec, *each) for each in enumerate(sizes)])
    if type(spec) is ScaleSpec and spec.factor:
        return tuple([_scaled(spec.like, *each) for each in zip(sizes, spec.factor, strict=True)])
    return _symbols(spec.size or ()) if isinstance(spec, ScaleSpec | UnpoolSpec | AdjointSpec) else ()


def _symbols(numbers: Sequence[int]) -> tuple[Any, ...]:
    return tuple([number.symbol if type(number) is Symbolic else number for number in numbers])


def _windows(spec: PoolSpec, index: int, size: Any) -> Any:
    kernel, stride, dilation = _symbols((spec.kernel[index], spec.stride[index], spec.dilation[index]))
    if spec.padding in ("same", "same_lower"):
        return (size - 1) // stride + 1
    before, after = (0, 0) if isinstance(spec.padding, str) else _symbols(spec.padding[index])
    travel = size + before + after - (kernel - 1) * dilation - 1
    if not spec.ceil_mode:
        return travel // stride + 1
    last = (travel + stride - 1) // stride
    # A last window that would start past the input is dropped.
    return (
        last + 1 if (kernel - 1) * dilation + 1 - after >= stride else _dropping(last, size + before, stride)
    )


def _dropping(last: Any, end: Any, stride: Any) -> Any:
    return torch.sym_max(torch.sym_min(last + 1, (end - 1) // stride + 1), last)  # type: ignore[no-untyped-call]


def _scaled(like: str | None, size: Any, factor: float) -> Any:
    if factor.is_integer():
        return size * int(factor)
    if like == "opencv":
        return round(size * factor)
    if like == "torch":
        return torch.sym_int(size * factor)  # type: ignore[no-untyped-call]
    return torch.sym_max(torch.sym_int(size * factor + 0.5), 1)  # type: ignore[no-untyped-call]
