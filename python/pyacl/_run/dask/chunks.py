"""Where the chunks of a result begin and end, and which chunks of the input a range falls in."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..job import Job

Chunks = Sequence[Sequence[int]]
#: On one axis, where each chunk starts, and then where the last one stops.
Bounds = list[int]


_MOST_NEW_CHUNKS = 2**22


class Piece(NamedTuple):
    """A range within one chunk of an axis."""

    chunk: int
    start: int
    stop: int


def bounds_of(sizes: Sequence[int]) -> Bounds:
    return [0, *itertools.accumulate(map(int, sizes))]


def pieces_of(bounds: Bounds, start: int, stop: int) -> Iterator[Piece]:
    """The pieces that make up `start:stop`, in order."""
    while start < stop:
        chunk = bisect.bisect_right(bounds, start) - 1
        end = min(stop, bounds[chunk + 1])
        yield Piece(chunk, start - bounds[chunk], end - bounds[chunk])
        start = end


def output_bounds(job: Job, chunks: Chunks, usual_bytes: int) -> list[Bounds]:
    """Each output goes with the input chunk under its centre, so that a task needs little else.

    Where the result is larger than the input, its chunks are cut to the usual size.
    """
    bounds = [bounds_of(sizes) for sizes in chunks]
    spatial = job.axes
    for planned, axis in enumerate(spatial):
        outputs = job.out_shape[axis]
        firsts = (job.plan.first_output_at(planned, position) for position in bounds[axis][1:-1])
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
