"""How a device's kernels take an array: see cpp/gpu/storage.h."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._base.layout import Axes, Shape, dense_strides

#: A count of elements, and the step between them.
Run = tuple[int, int]

_MOST_RUNS = 7


class Storage(NamedTuple):
    runs: tuple[Run, ...] = ()
    origin: int = 0
    middle_axis: int = 0


class Folding(NamedTuple):
    #: The axes of the results, from the outermost.
    order: tuple[int, ...]
    #: Whether the kernels need a dense copy of the input, in that order.
    needs_copy: bool
    outer: int
    #: Which of the plan's axes each spatial one is.
    spatial: tuple[int, ...]
    inner: int
    storage: Storage


def joined_runs(axes: Sequence[int], shape: Shape, strides: Shape) -> list[Run]:
    """Those axes, with neighbours that lie like one joined."""
    runs: list[Run] = []
    for axis in axes:
        count, step = shape[axis], strides[axis]
        if count > 1:
            runs.append((runs.pop()[0] * count if runs and runs[-1][1] == count * step else count, step))
    return runs


def _view_storage(
    order: Sequence[int], axes: Axes, shape: Shape, strides: Shape, origin: int
) -> Storage | None:
    """None if the view has more runs than kernels take."""
    groups: list[list[int]] = [[]]
    for axis in order:
        groups.append([]) if axis in axes else groups[-1].append(axis)
    *outer_groups, inner = [joined_runs(group, shape, strides) for group in groups]
    slow, middle_axis = outer_groups[0], 0
    for place, runs in enumerate(outer_groups[1:], 4 - len(axes)):
        if runs and (len(runs) > 1 or len(slow) > 1):
            return None
        if runs:
            slow, middle_axis = [*(slow or [(1, 0)]), *runs], place
    if len(slow) > 2 or len(inner) > 1:
        return None
    spatial = [(shape[axis], strides[axis]) for axis in order if axis in axes]
    one = [(1, 0)]
    return Storage(
        (*slow, *one * (2 - len(slow)), *one * (3 - len(axes)), *spatial, *(inner or one)),
        origin,
        middle_axis,
    )


def folding_of(
    shape: Shape,
    axes: Axes,
    order: tuple[int, ...],
    strides: Shape | None,
    origin: int,
    is_elementwise: bool,
    reads_indices: bool,
) -> Folding:
    """For results in that `order`, if it can be kept. Without `strides`, the input is to be copied anyway."""
    first_inner = max([order.index(axis) + 1 for axis in axes], default=0)
    outer = [axis for axis in order[:first_inner] if axis not in axes]
    spatial = axes if reads_indices else sorted(axes, key=order.index)
    folded = (*outer, *spatial, *order[first_inner:])
    counts = (
        math.prod([shape[axis] for axis in outer]),
        tuple(map(axes.index, spatial)),
        math.prod([shape[axis] for axis in order[first_inner:]]),
    )
    if strides is None:
        return Folding(folded, True, *counts, Storage())
    steps = zip(shape, strides, dense_strides(shape, folded), strict=True)
    if not origin and all(size == 1 or own == dense for size, own, dense in steps):
        return Folding(folded, False, *counts, Storage())
    if is_elementwise:
        runs = joined_runs(order, shape, strides) or [(1, 1)]
        storage = Storage(tuple(runs), origin) if len(runs) <= _MOST_RUNS else None
    else:
        storage = None if reads_indices else _view_storage(order, axes, shape, strides, origin)
    return Folding(order, False, *counts, storage) if storage else Folding(folded, True, *counts, Storage())
