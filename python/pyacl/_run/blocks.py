"""Each block of the result from a part of the whole job, and from just the input that it needs.

Dask makes tasks of the blocks, and an array in a file runs through them in order.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._arrays.devices import Device
from .._arrays.operand import Array
from .._base.layout import Region, Shape, extents, slices
from . import cache
from .chunks import Block, Bounds, Chunks, Piece, Source, bounds_of, pieces_of
from .host import run_on_host
from .job import Job

_MOST_NEW_CHUNKS = 2**22


def output_bounds(
    job: Job, chunks: Chunks, usual_bytes: int, first_at: Callable[[int, int], int]
) -> list[Bounds]:
    """`first_at(spatial axis, position)` is the first output that goes with the chunk that starts there.

    Where the result is larger than the input, its chunks are cut to the usual size.
    """
    bounds = [bounds_of(sizes) for sizes in chunks]
    spatial = job.axes
    for planned, axis in enumerate(spatial):
        outputs = job.out_shape[axis]
        firsts = (first_at(planned, position) for position in bounds[axis][1:-1])
        bounds[axis] = sorted({0, outputs, *(first for first in firsts if 0 < first < outputs)})

    longest = [max(stop - start for start, stop in itertools.pairwise(axis)) for axis in bounds]
    usual = usual_bytes // sum(dtype.itemsize for dtype in job.out_dtypes)
    limit = max(usual, math.prod(map(max, chunks)))
    while math.prod(longest) > limit:
        axis = max(spatial, key=longest.__getitem__)
        longest[axis] = -(-longest[axis] // 2)
    fewest = math.prod(-(-size // max(step, 1)) for size, step in zip(job.out_shape, longest, strict=True))
    if fewest > _MOST_NEW_CHUNKS + math.prod(map(len, chunks)):
        raise MemoryError(f"a result of shape {job.out_shape} needs {fewest} chunks, which no graph can hold")
    for axis in spatial:
        cuts = (range(start, stop, longest[axis]) for start, stop in itertools.pairwise(bounds[axis]))
        bounds[axis] = [*itertools.chain.from_iterable(cuts), job.out_shape[axis]]
    return bounds


def gathered_blocks(job: Job, chunks: Chunks, bounds: list[Bounds], device: Device | None) -> Iterator[Block]:
    """The blocks that join their sources, and run the kernels on that."""
    spans = [list(itertools.pairwise(axis)) for axis in bounds]
    needs = [
        [_needed_pieces(job, axis, source_bounds, span) for span in spans[axis]]
        for axis, source_bounds in enumerate(map(bounds_of, chunks))
    ]
    alike = [Counter(extents(axis)) for axis in spans]
    for index in itertools.product(*(range(len(axis)) for axis in spans)):
        per_axis = [axis[chunk] for axis, chunk in zip(needs, index, strict=True)]
        region = tuple(axis[chunk] for axis, chunk in zip(spans, index, strict=True))
        grid = tuple(extents([piece[1:] for piece in pieces]) for pieces in per_axis)
        twins = math.prod([counts[size] for counts, size in zip(alike, extents(region), strict=True)])
        finish = _Part(job, device, max(job.expected_calls, twins), region, grid)
        yield Block(index, region, [Source.of(pieces) for pieces in itertools.product(*per_axis)], finish)


def _needed_pieces(job: Job, axis: int, bounds: Bounds, span: tuple[int, int]) -> list[Piece]:
    sources = job.plan.sources(job.axes.index(axis), span) if axis in job.axes else [span]
    pieces = [piece for start, stop in sources for piece in pieces_of(bounds, start, stop)]
    return pieces or [Piece(0, 0, 0)]  # an empty chunk of a carried axis


@dataclass(frozen=True, repr=False)
class _Part:
    job: Job
    device: Device | None
    #: How many blocks of this shape there are. A device builds one program for them all.
    expected_calls: int
    region: Region
    #: On each axis, the sizes of the pieces to join.
    grid: tuple[Shape, ...]

    def __call__(self, pieces: Sequence[Array], targets: Sequence[Array]) -> Any:
        # A worker unpickles the job anew for each task, so it keeps the first, with its tables.
        key, whole = cache.find_equal(self.job)
        part = whole.part(self.region, tuple(map(sum, self.grid)))
        cache.keep(key, whole)
        part.expected_calls = self.expected_calls
        x = pieces[0] if len(pieces) == 1 else self._joined(part, pieces)
        out, indices = (*targets, None, None)[:2]
        return run_on_host(part, x, self.device, out, indices)

    def _joined(self, part: Job, pieces: Sequence[Array]) -> Array:
        joined = _core.empty(part.shape, part.dtype, max(pieces, key=lambda piece: piece.size))
        places = itertools.product(*(itertools.pairwise(bounds_of(sizes)) for sizes in self.grid))
        for piece, place in zip(pieces, places, strict=True):
            _core.copy(joined[slices(place)], piece)
        return joined
