"""Each block of the result from a part of the whole plan, and from just the input that it needs."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from .. import _core, _devices, _launchers
from .._copies import dense_copy
from .._dtypes import dtype_name
from .._foreign import to_numpy
from .._job import Job
from .._layout import ELEMENTWISE
from .._slabs import Array, Box, extents, join, kernel_arrays, part_of, run_kernel, view_of
from .chunks import Bounds, Piece, bounds_of, pieces_of

Tasks = dict[Any, Any]

# A smaller chunk is passed whole: a task that cut its halo out would cost more than it saves.
_CUT_FROM_BYTES = 256 << 10


def block_tasks(job: Job, x: Any, bounds: list[Bounds], name: str, device: _devices.Device | None) -> Tasks:
    spans = [list(itertools.pairwise(axis)) for axis in bounds]
    needs = [
        [_needed_pieces(job, axis, source_bounds, chunk, span) for chunk, span in enumerate(spans[axis])]
        for axis, source_bounds in enumerate(map(bounds_of, x.chunks))
    ]
    tasks: Tasks = {}
    source, chunks, item_size = x.name, x.chunks, x.dtype.itemsize
    for block in itertools.product(*(range(len(axis)) for axis in spans)):
        per_axis = [axis[chunk] for axis, chunk in zip(needs, block, strict=True)]
        keys, cuts = [], []
        for pieces in itertools.product(*per_axis):
            key: tuple[Any, ...] = (source, *[piece.chunk for piece in pieces])
            cut: Box | None = tuple([piece[1:] for piece in pieces])
            size = math.prod([sizes[piece.chunk] for sizes, piece in zip(chunks, pieces, strict=True)])
            if cut and size * item_size >= _CUT_FROM_BYTES and 2 * math.prod(extents(cut)) < size:
                # Only the halo then crosses between workers, and the chunk is freed sooner.
                halo = (f"halo-{name}", len(tasks))
                tasks[halo] = (_Halo(job, cut), key)
                key, cut = halo, None
            keys.append(key)
            cuts.append(cut)
        box = tuple(axis[chunk] for axis, chunk in zip(spans, block, strict=True))
        grid = tuple(tuple(piece[1:] for piece in pieces) for pieces in per_axis)
        tasks[(name, *block)] = (_Block(job, device, box, grid, tuple(cuts)), *keys)
    return tasks


def _needed_pieces(job: Job, axis: int, bounds: Bounds, chunk: int, span: tuple[int, int]) -> list[Piece]:
    if not job.axes.first <= axis < job.axes.stop:
        return [Piece(chunk, 0, span[1] - span[0])]
    box = tuple(span if other == axis else (0, 1) for other in range(len(job.shape)))
    _, sources = part_of(job, job.axes, job.plan(job.tensor), box)
    return [piece for start, stop in sources[axis] for piece in pieces_of(bounds, start, stop)]


def whole_plan(job: Job) -> _core.Plan:
    """The job's plan. A worker unpickles the job anew for each task, so it keeps the first in the cache."""
    key = (type(job.spec), job.shape, job.dtype, (*job.spec, *job.axes))  # type: ignore[misc]
    kept = _core.find_job(*key)
    plan = (kept or job).plan(job.tensor)
    if kept is None:
        _core.keep_job(*key, job, None, job.table_bytes)
    return plan


def cut_out(job: Job, chunk: Any, cut: Box | None) -> Array:
    array, _ = to_numpy(chunk, "a chunk")
    if dtype_name(array.dtype) != job.dtype_name:
        raise TypeError(f"a chunk has dtype {array.dtype}, but its Dask array declares {job.dtype_name}")
    return view_of(array, cut or ())


@dataclass(frozen=True, repr=False)
class _Halo:
    job: Job
    cut: Box

    def __call__(self, chunk: Any) -> Array:
        return dense_copy(cut_out(self.job, chunk, self.cut))


@dataclass(frozen=True, repr=False)
class _Block:
    job: Job
    device: _devices.Device | None
    box: Box
    #: On each axis, the ranges of the pieces to join.
    grid: tuple[Box, ...]
    #: For each piece, what is still to be cut out of it.
    cuts: tuple[Box | None, ...]

    def __call__(self, *chunks: Any) -> Array | tuple[Array, ...]:
        job = self.job
        results = [_core.empty(extents(self.box), dtype) for dtype in job.out_dtypes]
        if results[0].size:
            plan, _ = part_of(job, job.axes, whole_plan(job), self.box)
            pieces = [cut_out(job, chunk, cut) for chunk, cut in zip(chunks, self.cuts, strict=True)]
            is_usable = len(pieces) == 1 and _core.folds(
                pieces[0], *(ELEMENTWISE if self.device else job.axes)
            )
            x = pieces[0] if is_usable else join(pieces, self.grid, job.dtype)
            if self.device is None:
                run_kernel(_core.configure(plan), job.axes, x, results)
            else:
                _launchers.Launcher(plan, self.device, recurring=False).run_host(*kernel_arrays(x, results))
        return tuple(results) if len(results) == 2 else results[0]
