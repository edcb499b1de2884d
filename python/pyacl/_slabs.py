"""Running the CPU kernels on arrays that they cannot address as a whole.

A kernel needs dense, aligned, native rows, and outer axes with one stride between them. Other
arrays are cut into slabs that either have that, or are small enough to copy within the cache.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._copies import copy, dense_copy
from ._dtypes import native
from ._job import Job
from ._layout import Axes, Shape

Array = NDArray[Any]
#: (start, stop) on each axis of the result.
Box = tuple[tuple[int, int], ...]
#: On each axis, the ranges of the input that a box needs, in order.
Sources = tuple[tuple[tuple[int, int], ...], ...]

_SLAB_BYTES = 1 << 20
# Below these sizes, copying is quicker than one call per item, or than one step per row.
_ITEM_BYTES, _ROW_BYTES = 16 << 10, 128


def run_in_slabs(job: Job, axes: Axes, x: Array, results: Sequence[Array], in_place: bool = False) -> None:
    """Fills `results`, which do not overlap `x` unless an elementwise job runs `in_place`."""
    if axes.rank == 0:
        axes = Axes(0 if in_place else _first_dense_axis(x, results[0]), 0)
    else:
        x = _with_dense_rows(x, axes)
    if in_place or not _run_per_item(job, axes, x, results):
        _Slabs(job, axes, x, results, in_place).run(tuple((0, size) for size in results[0].shape))


def part_of(job: Job, axes: Axes, plan: _core.Plan, box: Box) -> tuple[_core.Plan, Sources]:
    """The part of the job's whole `plan` that computes `box`, and the input that it needs."""
    tensor = axes.tensor(job.dtype_name, extents(box))
    sources: Sources = tuple((span,) for span in box)
    if not isinstance(plan, _core.PoolPlan | _core.ScalePlan | _core.PadPlan):
        return job.spec.plan(tensor), sources
    part, spatial = plan.part(tensor[1], box[axes.first : axes.stop], tensor[3])
    return part, (*sources[: axes.first], *spatial[3 - axes.rank :], *sources[axes.stop :])


def run_kernel(kernel: _core.Kernel, axes: Axes, x: Array, others: Sequence[Array]) -> None:
    kernel.run(axes.first, axes.rank, *kernel_arrays(x, others))


def kernel_arrays(x: Array, others: Sequence[Array]) -> tuple[Array, Array, Array | None]:
    """Input, output and indices, as kernels and launchers take them."""
    return x, others[0], others[1] if len(others) > 1 else None


def view_of(x: Array, box: Box) -> Array:
    index: tuple[Any, ...] = (*itertools.starmap(slice, box), ...)  # the dots keep a 0-d array an array
    view: Array = x[index]
    return view


def extents(box: Box) -> Shape:
    return tuple([stop - start for start, stop in box])


def _with_dense_rows(x: Array, axes: Axes) -> Array:
    """If `x` only repeats a few rows, those rows made dense and repeated again. Otherwise `x`."""
    box = tuple(
        (0, 1 if axis < axes.stop - 1 and not x.strides[axis] else size) for axis, size in enumerate(x.shape)
    )
    distinct = view_of(x, box)
    if distinct.size == x.size or distinct.nbytes > _SLAB_BYTES or _core.folds(distinct, *axes):
        return x
    return np.broadcast_to(dense_copy(distinct), x.shape)


def _first_dense_axis(x: Array, result: Array) -> int:
    """Where the rows of an elementwise job start: at the longest tail of axes that is dense in both."""
    for first in range(1, x.ndim):
        row, result_row = x[(0,) * first], result[(0,) * first]
        if row.flags.c_contiguous and result_row.flags.c_contiguous:
            return first if row.nbytes >= _ROW_BYTES else 0
    return 0


def _run_per_item(job: Job, axes: Axes, x: Array, results: Sequence[Array]) -> bool:
    """Loops over the leading outer axes, if that leaves large items that need no copy."""
    for looped in range(1, axes.first + 1):
        items = [array[(0,) * looped] for array in (x, *results)]
        item_axes = Axes(axes.first - looped, axes.rank)
        if sum(item.nbytes for item in items) < _ITEM_BYTES:
            break
        aligned = all(array.flags.aligned for array in (x, *results))
        if aligned and all(_core.folds(item, *item_axes) for item in items):
            kernel = job.kernel(item_axes.tensor(job.dtype_name, items[0].shape))
            for index in np.ndindex(x.shape[:looped]):
                run_kernel(kernel, item_axes, x[index], [result[index] for result in results])
            return True
    return False


class _Slabs:
    """Halves a box of the result until what must be copied for it is small."""

    def __init__(self, job: Job, axes: Axes, x: Array, results: Sequence[Array], in_place: bool) -> None:
        self.job, self.axes, self.x, self.results, self.in_place = job, axes, x, results, in_place
        self.plan = job.plan(axes.tensor(job.dtype_name, x.shape) if axes.rank else job.tensor)

    def run(self, box: Box, part: tuple[_core.Plan, Sources] | None = None) -> None:
        plan, sources = part or part_of(self.job, self.axes, self.plan, box)
        size = self._bytes(box, sources)
        for axis, (start, stop) in enumerate(box if size > _SLAB_BYTES else ()):
            if stop - start == 1:
                continue
            middle = (start + stop + 1) // 2
            first, second = (
                (*box[:axis], span, *box[axis + 1 :]) for span in ((start, middle), (middle, stop))
            )
            first_part = part_of(self.job, self.axes, self.plan, first)
            # Where windows overlap this much, a cut would only repeat work.
            if self._bytes(first, first_part[1]) <= 0.8 * size:
                self.run(first, first_part)
                self.run(second)
                return
        self._compute(plan, box, sources)

    def _bytes(self, box: Box, sources: Sources) -> int:
        written = math.prod(extents(box)) * sum(result.itemsize for result in self.results)
        return math.prod(joined_shape(sources)) * self.x.itemsize + written

    def _compute(self, plan: _core.Plan, box: Box, sources: Sources) -> None:
        pieces = [view_of(self.x, piece) for piece in itertools.product(*sources)]
        is_usable = len(pieces) == 1 and not self.in_place and _core.folds(pieces[0], *self.axes)
        source = pieces[0] if is_usable else join(pieces, sources, self.job.dtype)
        views = [view_of(result, box) for result in self.results]
        targets = [
            view if _core.folds(view, *self.axes) else _core.empty(view.shape, native(view.dtype))
            for view in views
        ]
        run_kernel(_core.configure(plan), self.axes, source, targets)
        for view, target in zip(views, targets, strict=True):
            if target is not view:
                copy(view, target)


def joined_shape(sources: Sources) -> Shape:
    return tuple(sum(extents(ranges)) for ranges in sources)


def join(pieces: Iterable[Array], sources: Sources, dtype: np.dtype[Any]) -> Array:
    """One dense array from `pieces`, which are the product of the axes' ranges, in row-major order."""
    joined = _core.empty(joined_shape(sources), dtype)
    places = (itertools.pairwise([0, *itertools.accumulate(extents(ranges))]) for ranges in sources)
    for piece, place in zip(pieces, itertools.product(*places), strict=True):
        copy(view_of(joined, place), piece)
    return joined
