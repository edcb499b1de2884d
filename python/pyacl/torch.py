"""The pooling, `interpolate` and `pad` of `torch.nn.functional`, with the same bits in every gradient.

Importing this also lets `torch.compile` trace pyacl's own functions.

>>> import torch, pyacl.torch
>>> model = torch.nn.Sequential(torch.nn.MaxPool2d(2), torch.nn.Upsample(scale_factor=3, mode="bicubic"))
>>> with pyacl.torch.enabled():
...     model(torch.ones(1, 1, 4, 4)).shape
torch.Size([1, 1, 6, 6])
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, SupportsIndex, TypeVar

import torch
from torch import Tensor

from ._base.arguments import Sizes
from ._torch import compiler  # noqa: F401  (lets torch.compile trace pyacl's own functions)
from ._torch.functional import run_or_refuse
from ._torch.switch import Switch

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "enabled",
    "interpolate",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "pad",
]

_Bins = SupportsIndex | Sequence[SupportsIndex | None]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _public(function: _Function) -> _Function:
    function.__doc__ = (
        f"As `torch.nn.functional.{function.__name__}`. What pyacl cannot do is a NotImplementedError."
    )
    torch.compiler.allow_in_graph(function)  # type: ignore[no-untyped-call]
    return function


def enabled(*, strict: bool = False) -> AbstractContextManager[object]:
    """Within it, this thread's calls of those functions of torch's run on pyacl, and so do their gradients.

    Args:
        strict: Whether a call that pyacl cannot do is a NotImplementedError. Otherwise it is left to torch,
            and so is one that torch does sooner, unless algorithms are to be deterministic.
    """
    return Switch("strict" if strict else "lenient")


@_public
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    return run_or_refuse(
        "interpolate", input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    )


@_public
def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return run_or_refuse(
        "max_pool1d", input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


@_public
def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return run_or_refuse(
        "max_pool2d", input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


@_public
def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return run_or_refuse(
        "max_pool3d", input, kernel_size, stride, padding, dilation, ceil_mode, return_indices
    )


@_public
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    return run_or_refuse("avg_pool1d", input, kernel_size, stride, padding, ceil_mode, count_include_pad)


@_public
def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    return run_or_refuse(
        "avg_pool2d", input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@_public
def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    return run_or_refuse(
        "avg_pool3d", input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@_public
def adaptive_avg_pool1d(input: Tensor, output_size: _Bins) -> Any:
    return run_or_refuse("adaptive_avg_pool1d", input, output_size)


@_public
def adaptive_avg_pool2d(input: Tensor, output_size: _Bins) -> Any:
    return run_or_refuse("adaptive_avg_pool2d", input, output_size)


@_public
def adaptive_avg_pool3d(input: Tensor, output_size: _Bins) -> Any:
    return run_or_refuse("adaptive_avg_pool3d", input, output_size)


@_public
def adaptive_max_pool1d(input: Tensor, output_size: _Bins, return_indices: bool = False) -> Any:
    return run_or_refuse("adaptive_max_pool1d", input, output_size, return_indices)


@_public
def adaptive_max_pool2d(input: Tensor, output_size: _Bins, return_indices: bool = False) -> Any:
    return run_or_refuse("adaptive_max_pool2d", input, output_size, return_indices)


@_public
def adaptive_max_pool3d(input: Tensor, output_size: _Bins, return_indices: bool = False) -> Any:
    return run_or_refuse("adaptive_max_pool3d", input, output_size, return_indices)


@_public
def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Any:
    return run_or_refuse("lp_pool1d", input, norm_type, kernel_size, stride, ceil_mode)


@_public
def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Any:
    return run_or_refuse("lp_pool2d", input, norm_type, kernel_size, stride, ceil_mode)


@_public
def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
) -> Any:
    return run_or_refuse("lp_pool3d", input, norm_type, kernel_size, stride, ceil_mode)


@_public
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Any:
    return run_or_refuse("max_unpool1d", input, indices, kernel_size, stride, padding, output_size)


@_public
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Any:
    return run_or_refuse("max_unpool2d", input, indices, kernel_size, stride, padding, output_size)


@_public
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Any:
    return run_or_refuse("max_unpool3d", input, indices, kernel_size, stride, padding, output_size)


@_public
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Any:
    return run_or_refuse("pad", input, pad, mode, value)
