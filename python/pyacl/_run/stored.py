"""Running a job on a stored array, a block at a time."""

import bisect
import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import _core
from .._arrays.copies import dense_copy
from .._arrays.devices import Device
from .._arrays.operand import Array, Stored
from .._base.layout import Region, extents, slices
from .blocks import gathered_blocks, output_bounds
from .chunks import Block, Chunks, Source, bounds_of
from .host import run_on_host
from .job import Job

#: What waits for later blocks may take so many times a block's bytes. Past that, it is read again.
_MOST_HELD_BLOCKS = 4


def run_on_stored(
    job: Job, x: Stored, device: Device | None, out: Array | None, indices: Array | None
) -> Any:
    """As `run_on_host` does it."""
    if job.index_use == "read" or 0 in x.shape:
        return run_on_host(job, x.read(), device, out, indices)
    results = [
        _core.empty(job.out_shape, dtype) if given is None else given
        for given, dtype in zip((out, indices), job.out_dtypes, strict=False)
    ]
    chunks = _grouped_chunks(job, x)
    bounds = output_bounds(job, chunks, x.block_bytes, functools.partial(_first_output_past, job))
    reducer = None if device else job.reducer(chunks)
    if not reducer and not x.chunk_shape:
        chunks = [[size] for size in x.shape]  # each block reads its own taps, which then need no joining
    blocks = list(reducer(job, chunks, bounds) if reducer else gathered_blocks(job, chunks, bounds, device))
    # What waits spans all the axes but the outermost spatial one, which had best be the longest.
    order = sorted(range(len(x.shape)), key=lambda axis: (axis in job.axes, -x.shape[axis]))
    blocks.sort(key=lambda block: [block.place[axis] for axis in order])
    reader = _Reader(x, chunks, blocks if x.chunk_shape else ())

    def run_block(block: Block) -> None:
        block.finish(
            [reader.take(source) for source in block.sources], [y[slices(block.region)] for y in results]
        )

    with ThreadPoolExecutor(x.readers) as pool:
        list((pool.map if x.readers > 1 and not x.chunk_shape else map)(run_block, blocks))
    return tuple(results) if len(results) == 2 else results[0]


class _Reader:
    """Reads each chunk once, and holds what later blocks need of it until they come."""

    def __init__(self, x: Stored, chunks: Chunks, blocks: Sequence[Block]) -> None:
        self._x, self._bounds = x, [bounds_of(sizes) for sizes in chunks]
        self._room = _MOST_HELD_BLOCKS * x.block_bytes
        #: By a source's identity: its elements or their summary, and the room that it takes.
        self._held: dict[int, tuple[Any, int]] = {}
        self._unread: dict[tuple[int, ...], list[Source]] = defaultdict(list)
        for block in blocks:
            for source in block.sources:
                self._unread[source.chunk].append(source)

    def take(self, source: Source) -> Any:
        if id(source) in self._held:
            value, size = self._held.pop(id(source))
            self._room += size
            return value
        served, left = [], []
        for other in self._unread.pop(source.chunk, ()):
            size = 0 if other.reduce else math.prod(extents(other.cut)) * self._x.dtype.itemsize
            if other is not source and size <= self._room:
                served.append((other, size))
                self._room -= size
            elif other is not source:
                left.append(other)
        if left:
            self._unread[source.chunk] = left

        cuts = zip(source.cut, *(other.cut for other, _ in served), strict=True)
        hull = [(min(start for start, _ in spans), max(stop for _, stop in spans)) for spans in cuts]
        origins = [bounds[i] for bounds, i in zip(self._bounds, source.chunk, strict=True)]
        array = self._x.read(_shifted(hull, origins))
        back = [-start for start, _ in hull]
        for other, size in served:
            self._held[id(other)] = (
                (other.reduce or dense_copy)(array[slices(_shifted(other.cut, back))]),
                size,
            )
        piece = array[slices(_shifted(source.cut, back))]
        return source.reduce(piece) if source.reduce else piece


def _shifted(region: Sequence[tuple[int, int]], offsets: Sequence[int]) -> Region:
    return tuple([(start + by, stop + by) for (start, stop), by in zip(region, offsets, strict=True)])


def _first_output_past(job: Job, planned: int, position: int) -> int:
    """Each output goes with the chunk under its last tap, so that only halos wait for later blocks."""
    outputs = job.out_shape[job.axes[planned]]

    def end_of(output: int) -> int:
        ends = [stop for _, stop in job.plan.sources(planned, (output, output + 1))]
        return min(ends) if 2 * output < outputs else max(ends)  # there are two where a border wraps

    return bisect.bisect_right(range(outputs), position, key=end_of)


def _grouped_chunks(job: Job, x: Stored) -> Chunks:
    """Chunks grow from the last axis on, but not along one of which the result skips most."""
    steps = list(x.least_read())
    if job.channel_axis is not None:
        steps[job.channel_axis] = x.shape[job.channel_axis]
    for axis in reversed(range(len(steps))):
        if axis not in job.axes or not _skips_most(job, axis):
            room = x.block_bytes // (math.prod(steps) * x.dtype.itemsize)
            steps[axis] = min(steps[axis] * max(room, 1), x.shape[axis])
    return [
        [min(step, size - start) for start in range(0, size, step)]
        for size, step in zip(x.shape, steps, strict=True)
    ]


def _skips_most(job: Job, axis: int) -> bool:
    def reads(span: tuple[int, int]) -> int:
        return sum(stop - start for start, stop in job.plan.sources(job.axes.index(axis), span))

    outputs = job.out_shape[axis]
    return 2 * outputs * reads((outputs // 2, outputs // 2 + 1)) < reads((0, outputs))
