"""Which axes of an array are spatial."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from .arguments import MAX_EXTENT, integer, one_or_many
from .errors import show

Shape = tuple[int, ...]
#: (start, stop) on each axis.
Region = tuple[tuple[int, int], ...]
#: An array as a plan sees it: dtype, outer count, spatial sizes, inner count.
Tensor = tuple[str, int, Shape, int]

_ALIASES = str.maketrans("ZYX", "DHW")
_LIKELY = {
    (2, 1): "'CW' or 'WC'",
    (3, 1): "'NCW' or 'NWC'",
    (3, 2): "'CHW', 'HWC' or 'NHW'",
    (4, 2): "'NCHW' or 'NHWC'",
    (4, 3): "'CDHW', 'DHWC' or 'NDHW'",
    (4, None): "'NCHW' or 'NHWC' for images, or 'CDHW' or 'DHWC' for a volume",
    (3, None): "'CHW', 'HWC' or 'NHW' for images, or 'DHW' for a volume",
}


class Axes(tuple[int, ...]):
    """The array's axis for each spatial one. Those after them all are inner, and the rest outer."""

    __slots__ = ()

    def sizes(self, shape: Shape) -> Shape:
        return tuple([shape[axis] for axis in self])

    def resized(self, shape: Shape, sizes: Shape) -> Shape:
        return tuple([sizes[self.index(axis)] if axis in self else size for axis, size in enumerate(shape)])

    def tensor(self, dtype: str, shape: Shape) -> Tensor:
        stop = max(self) + 1 if self else 0
        outer = math.prod([shape[axis] for axis in range(stop) if axis not in self])
        return dtype, outer, self.sizes(shape), math.prod(shape[stop:])


#: Floor, quantize and dequantize have no spatial axes.
ELEMENTWISE = Axes()


def parse_layout(layout: object, name: str = "layout") -> str:
    """`layout` in capitals, with D, H and W for Z, Y and X."""
    if not isinstance(layout, str):
        raise TypeError(f"{name} is {show(layout)}; it must be a string such as 'NHWC'")
    if layout and not (layout.isascii() and layout.isalpha()):
        raise ValueError(f"{name} is {show(layout)}; it must have one letter for each axis")
    letters = layout.upper().translate(_ALIASES)
    if len(set(letters)) != len(letters):
        raise ValueError(f"{name} is {layout!r}; it must name no axis twice (Z, Y and X are D, H and W)")
    return letters


def layout_letters(layout: object, shape: Shape) -> str:
    """The same, once it is known to fit `shape`."""
    if isinstance(layout, str) and len(layout) != len(shape):
        raise ValueError(f"layout is {show(layout)}; it must have one letter for each axis of shape {shape}")
    return parse_layout(layout)


def checked_axes(axes: object, shape: Shape, layout: object) -> Axes:
    """`axes` as positions from 0 on."""
    if layout is not None:
        raise ValueError(f"axes is {show(axes)} and layout is {show(layout)}; give one or the other")
    entries = one_or_many(axes)
    if not 1 <= len(entries) <= min(len(shape), 3):
        raise ValueError(f"axes is {show(axes)}; it must name one to three of the axes of shape {shape}")
    if any(isinstance(entry, str) for entry in entries):
        raise TypeError(
            f"axes is {show(axes)}; it must hold ints, as only an xarray.DataArray has names for them"
        )
    ndim = len(shape)
    positions = Axes([integer("axes", entry, -ndim, ndim - 1) % ndim for entry in entries])
    if len(set(positions)) != len(positions):
        raise ValueError(f"axes is {show(axes)}; it must name no axis twice")
    return positions


def spatial_axes(layout: object, axes: object, shape: Shape, rank: int | None) -> Axes:
    """Finds `rank` spatial axes, or with None all that `axes` or the layout has."""
    found = _axes_of_layout(layout, shape, rank) if axes is None else checked_axes(axes, shape, layout)
    if rank not in (None, len(found)):
        raise ValueError(f"axes is {show(axes)}, but the other arguments or the operator take {rank} of them")
    if 0 in found.sizes(shape):
        raise ValueError(
            f"the input has shape {shape} with spatial axes {tuple(found)}; no spatial axis may be empty"
        )
    if max(shape) > MAX_EXTENT:
        raise ValueError(f"the input has shape {shape}; no axis may be longer than {MAX_EXTENT}")
    return found


def channel_axis(layout: object, shape: Shape, spatial: Axes) -> int | None:
    """The layout's C, or without a layout the last axis that is not spatial."""
    if layout is not None:
        letters = layout_letters(layout, shape)
        return letters.index("C") if "C" in letters else None
    return max(set(range(len(shape))) - set(spatial), default=None)


def _axes_of_layout(layout: object, shape: Shape, rank: int | None) -> Axes:
    letters = _default_layout(shape, rank) if layout is None else layout_letters(layout, shape)
    wanted = "DHW"[-(rank or (3 if "D" in letters else 1 if "W" in letters and "H" not in letters else 2)) :]
    if not set(wanted) <= set(letters):
        raise ValueError(
            f"layout is {layout!r}; for {len(wanted)} spatial {'axes' if len(wanted) > 1 else 'axis'} "
            f"it must have {wanted} (or {'ZYX'[-len(wanted) :]})"
        )
    return Axes(sorted(map(letters.index, wanted)))


def _default_layout(shape: Shape, rank: int | None) -> str:
    ndim = len(shape)
    if ndim < (rank or 1):
        needed = "DHW"[-(rank or 1) :]
        count = f"{len(needed)} axes" if len(needed) > 1 else "1 axis"
        raise ValueError(f"the input has shape {shape}; it needs at least {count}, as in layout {needed!r}")
    if ndim == (rank or min(ndim, 2)):
        return "DHW"[-ndim:]
    if ndim == 3 and shape[2] <= 4 and rank != 1:
        return "HWC"
    likely = _LIKELY.get(
        (ndim, rank), "'NCDHW' or 'NDHWC'" if ndim == 5 else "'ABCDHW', with a letter per axis"
    )
    of_one = " (the arguments are for one spatial axis)" if rank == 1 else ""
    raise ValueError(
        f"the axes of shape {shape} are ambiguous{of_one}; pass axes= or layout=, such as {likely}"
    )


@functools.lru_cache(1024)
def dense_strides(shape: Shape, order: Sequence[int]) -> Shape:
    """In elements, for axes that lie in that order from the outermost."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * shape[axis]
    return tuple(strides)


@functools.lru_cache(1024)
def memory_order(shape: Shape, strides: Shape) -> tuple[int, ...]:
    """The axes from the outermost. Row-major where that fits, and for a broadcast array."""
    steps = [abs(stride) for size, stride in zip(shape, strides, strict=True) if size > 1]
    if 0 in steps or steps == sorted(steps, reverse=True):
        return tuple(range(len(shape)))
    return tuple(sorted(range(len(shape)), key=lambda axis: (-abs(strides[axis]), shape[axis] == 1)))


def extents(region: Sequence[tuple[int, int]]) -> Shape:
    return tuple([stop - start for start, stop in region])


def slices(region: Sequence[tuple[int, int]]) -> tuple[Any, ...]:
    """An index for that region. The dots keep a 0-d array an array."""
    return (*itertools.starmap(slice, region), ...)


def inverse_of(order: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(order.index, range(len(order))))
