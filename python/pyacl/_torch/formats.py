"""How torch lays out its operators' results. Callers take views of them, so pyacl does the same."""

import functools

import torch
from torch import Tensor

from .._base.layout import Shape

#: The beginnings of the names of those that keep channels last.
_KEEPING = ("max_pool", "upsample", "_upsample", *[
    f"{stem}_pool{rank}d" for stem in ("avg", "adaptive_avg", "adaptive_max") for rank in (1, 2)
])  # fmt: skip
_KEEPING_ON_CPU = (*_KEEPING, "reflection_pad", "replication_pad", "max_unpool2d")


def order_of_result(name: str, x: Tensor, shape: Shape, strides: Shape, size: Shape) -> tuple[int, ...]:
    """The axes from the outermost, for torch's operator of that name. `size` is that of the spatial ones."""
    keeps = name.startswith(_KEEPING if x.is_cuda else _KEEPING_ON_CPU)
    if name == "max_pool1d":
        keeps = x.is_cuda or (x.requires_grad and torch.is_grad_enabled())
    elif name == "adaptive_avg_pool3d":
        keeps = size == (1, 1, 1)
    elif name.startswith("max_pool3d") and len(shape) == 4 and not x.is_contiguous():
        return (1, 2, 3, 0) if x.permute(1, 2, 3, 0).is_contiguous() else (0, 1, 2, 3)
    return _order(keeps, len(size), "pool" in name, shape, strides)


@functools.lru_cache(1024)
def _order(keeps: bool, rank: int, is_pool: bool, shape: Shape, strides: Shape) -> tuple[int, ...]:
    count = len(shape)
    if rank == 1 and is_pool and count == 3:  # torch pools it as one row of an image
        shape, strides = (*shape[:2], 1, shape[2]), (*strides[:2], shape[2] * strides[2], strides[2])
    is_last = (
        keeps
        and (count == rank + 2 or not is_pool)
        and len(shape) > 3
        and _suggests_channels_last(shape, strides)
    )
    return (0, *range(2, count), 1) if is_last else tuple(range(count))


def _suggests_channels_last(shape: Shape, strides: Shape) -> bool:
    """Whether strides grow from the channels, through the last axis, to the batch. A tie is row-major."""
    least = 0
    for axis in (1, *range(len(shape) - 1, 1, -1), 0):
        if shape[axis] == 0 or strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * shape[axis]
    return strides[1] != 0
