"""Each block of the result from a part of the whole job, and from just the input that it needs."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ... import _core
from ..._arrays.copies import dense_copy
from ..._arrays.devices import Device
from ..._arrays.foreign import to_numpy
from ..._base.dtypes import dtype_name
from ..._base.layout import Region, Shape
from .. import cache
from ..host import Array, run_on_host
from ..job import Job
from .chunks import Bounds, Piece, bounds_of, pieces_of

Tasks = dict[Any, Any]

# A smaller chunk is passed whole: a task that cut its halo out would cost more than it saves.
_CUT_FROM_BYTES = 256 << 10


def block_tasks(job: Job, x: Any, bounds: list[Bounds], name: str, device: Device | None) -> Tasks:
    spans = [list(itertools.pairwise(axis)) for axis in bounds]
    needs = [
        [_needed_pieces(job, axis, source_bounds, chunk, span) for chunk, span in enumerate(spans[axis])]
        for axis, source_bounds in enumerate(map(bounds_of, x.chunks))
    ]
    alike = [Counter(extents(axis)) for axis in spans]
    tasks: Tasks = {}
    source, chunks, item_size = x.name, x.chunks, x.dtype.itemsize
    for block in itertools.product(*(range(len(axis)) for axis in spans)):
        per_axis = [axis[chunk] for axis, chunk in zip(needs, block, strict=True)]
        keys, cuts = [], []
        for pieces in itertools.product(*per_axis):
            key: tuple[Any, ...] = (source, *[piece.chunk for piece in pieces])
            cut: Region | None = tuple([piece[1:] for piece in pieces])
            size = math.prod([sizes[piece.chunk] for sizes, piece in zip(chunks, pieces, strict=True)])
            if cut and size * item_size >= _CUT_FROM_BYTES and 2 * math.prod(extents(cut)) < size:
                # Only the halo then crosses between workers, and the chunk is freed sooner.
                halo = (f"halo-{name}", len(tasks))
                tasks[halo] = (_Halo(job, cut), key)
                key, cut = halo, None
            keys.append(key)
            cuts.append(cut)
        region = tuple(axis[chunk] for axis, chunk in zip(spans, block, strict=True))
        grid = tuple(extents([piece[1:] for piece in pieces]) for pieces in per_axis)
        twins = math.prod([counts[size] for counts, size in zip(alike, extents(region), strict=True)])
        calls = max(job.expected_calls, twins)
        tasks[(name, *block)] = (_Block(job, device, calls, region, grid, tuple(cuts)), *keys)
    return tasks


def _needed_pieces(job: Job, axis: int, bounds: Bounds, chunk: int, span: tuple[int, int]) -> list[Piece]:
    if axis not in job.axes:
        return [Piece(chunk, 0, span[1] - span[0])]
    sources = job.plan.sources(job.axes.index(axis), span)
    return [piece for start, stop in sources for piece in pieces_of(bounds, start, stop)]


def extents(region: Sequence[tuple[int, int]]) -> Shape:
    return tuple([stop - start for start, stop in region])


def view_of(x: Array, region: Region) -> Array:
    index: tuple[Any, ...] = (*itertools.starmap(slice, region), ...)  # the dots keep a 0-d array an array
    view: Array = x[index]
    return view


def cut_out(job: Job, chunk: Any, cut: Region | None) -> Array:
    array, _ = to_numpy(chunk, "a chunk")
    if dtype_name(array.dtype) != job.dtype_name:
        raise TypeError(f"a chunk has dtype {array.dtype}, but its Dask array declares {job.dtype_name}")
    return view_of(array, cut or ())


@dataclass(frozen=True, repr=False)
class _Halo:
    job: Job
    cut: Region

    def __call__(self, chunk: Any) -> Array:
        return dense_copy(cut_out(self.job, chunk, self.cut))


@dataclass(frozen=True, repr=False)
class _Block:
    job: Job
    device: Device | None
    #: How many blocks of this shape there are. A device builds one program for them all.
    expected_calls: int
    region: Region
    #: On each axis, the sizes of the pieces to join.
    grid: tuple[Shape, ...]
    #: For each piece, what is still to be cut out of it.
    cuts: tuple[Region | None, ...]

    def __call__(self, *chunks: Any) -> Any:
        # A worker unpickles the job anew for each task, so it keeps the first, with its tables.
        key, whole = cache.find_equal(self.job)
        part = whole.part(self.region, tuple(map(sum, self.grid)))
        cache.keep(key, whole)
        part.expected_calls = self.expected_calls
        pieces = [cut_out(part, chunk, cut) for chunk, cut in zip(chunks, self.cuts, strict=True)]
        return run_on_host(part, pieces[0] if len(pieces) == 1 else self._joined(part, pieces), self.device)

    def _joined(self, part: Job, pieces: list[Array]) -> Array:
        joined = _core.empty(part.shape, part.dtype, max(pieces, key=lambda piece: piece.size))
        places = itertools.product(*(itertools.pairwise(bounds_of(sizes)) for sizes in self.grid))
        for piece, place in zip(pieces, places, strict=True):
            _core.copy(view_of(joined, place), piece)
        return joined
