"""Running a job a block at a time, from a stored array or into one."""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from .. import _core
from .._arrays.devices import Device
from .._arrays.operand import Array, Stored
from .._arrays.stores import Store
from .._base.layout import Region, Shape, extents, slices
from .blocks import gathered_blocks, output_bounds
from .chunks import Block, Bounds, Chunks
from .host import run_on_host
from .job import Job
from .reader import Reader

#: What waits for later blocks may take so many times a block's bytes of memory.
_MOST_HELD_BLOCKS = 3


def run_on_stored(
    job: Job, x: Stored, device: Device | None, out: Array | Store | None, indices: Array | Store | None
) -> Any:
    """As `run_on_host` does it. A Store is filled tile by tile."""
    given = [out, indices][: len(job.out_dtypes)]
    results = [
        _core.empty(job.out_shape, dtype) if each is None else each
        for each, dtype in zip(given, job.out_dtypes, strict=True)
    ]
    stores = [each for each in results if isinstance(each, Store)]
    whole = tuple([(0, size) for size in job.out_shape])
    if job.index_use == "read" or 0 in x.shape:
        buffers = _buffers(job, results, whole)
        run_on_host(job, x.read(), device, buffers[0], buffers[1] if buffers[1:] else cast(Array, indices))
        _write(results, buffers, whole)
        return tuple(results) if len(results) == 2 else results[0]

    block_bytes = x.block_bytes // (2 if stores else 1)  # a tile and its encoding need room too
    chunks = _grouped_chunks(job, x, block_bytes)
    bounds = output_bounds(job, chunks, block_bytes, functools.partial(_first_output_past, job))
    steps = tile_shape(job, stores, bounds, block_bytes) if stores else job.out_shape
    bounds = [sorted({*axis, *range(0, axis[-1], step)}) for axis, step in zip(bounds, steps, strict=True)]
    reducer = None if device else job.reducer(chunks)
    if not reducer and not x.chunk_shape:
        chunks = [[size] for size in x.shape]  # each block reads its own taps, which then need no joining
    blocks = list(reducer(job, chunks, bounds) if reducer else gathered_blocks(job, chunks, bounds, device))

    def tile_of(block: Block) -> Region:
        starts = [start // step * step for (start, _), step in zip(block.region, steps, strict=True)]
        return tuple(
            [(at, min(at + step, n)) for at, step, n in zip(starts, steps, job.out_shape, strict=True)]
        )

    # What waits spans all the axes but the outermost spatial one, which had best be the longest.
    order = sorted(range(len(x.shape)), key=lambda axis: (axis in job.axes, -x.shape[axis]))
    blocks.sort(key=lambda block: [each[axis] for each in (tile_of(block), block.region) for axis in order])
    reader = Reader(x, chunks, blocks if x.chunk_shape else (), _MOST_HELD_BLOCKS * block_bytes)

    def run_block(tile: Region, buffers: Sequence[Array], block: Block) -> None:
        place = [(start - at, stop - at) for (start, stop), (at, _) in zip(block.region, tile, strict=True)]
        block.finish([reader.take(source) for source in block.sources], [y[slices(place)] for y in buffers])

    with reader, ThreadPoolExecutor(x.readers) as pool:
        for tile, members in itertools.groupby(blocks, tile_of):
            buffers = _buffers(job, results, tile)
            run = functools.partial(run_block, tile, buffers)
            list((pool.map if x.readers > 1 and not x.chunk_shape else map)(run, members))
            _write(results, buffers, tile)
    return tuple(results) if len(results) == 2 else results[0]


def tile_shape(job: Job, stores: Sequence[Store], bounds: list[Bounds], most_bytes: int) -> Shape:
    """Whole chunks or shards of every store, and about as many as a block of the result covers."""
    units = [math.lcm(*steps) for steps in zip(*(store.write_shape for store in stores), strict=True)]
    steps = [min(unit, max(size, 1)) for unit, size in zip(units, job.out_shape, strict=True)]
    most = most_bytes // sum(dtype.itemsize for dtype in job.out_dtypes)
    for axis in reversed(range(len(steps))):
        if axis == job.channel_axis:
            steps[axis] = max(job.out_shape[axis], 1)
        else:
            longest = max(extents(list(itertools.pairwise(bounds[axis]))))
            steps[axis] *= max(min(longest // steps[axis], most // math.prod(steps)), 1)
    return tuple(steps)


def _buffers(job: Job, results: Sequence[Array | Store], tile: Region) -> list[Array]:
    return [
        _core.empty(extents(tile), dtype) if isinstance(result, Store) else result[slices(tile)]
        for result, dtype in zip(results, job.out_dtypes, strict=True)
    ]


def _write(results: Sequence[Array | Store], buffers: Sequence[Array], tile: Region) -> None:
    for result, buffer in zip(results, buffers, strict=True):
        if isinstance(result, Store):
            result.write(buffer, tile)


def _first_output_past(job: Job, planned: int, position: int) -> int:
    """Each output goes with the chunk under its last tap, so that only halos wait for later blocks."""
    outputs = job.out_shape[job.axes[planned]]

    def end_of(output: int) -> int:
        ends = [stop for _, stop in job.plan.sources(planned, (output, output + 1))]
        return min(ends) if 2 * output < outputs else max(ends)  # there are two where a border wraps

    return bisect.bisect_right(range(outputs), position, key=end_of)


def _grouped_chunks(job: Job, x: Stored, block_bytes: int) -> Chunks:
    """Chunks grow from the last axis on, but not along one of which the result skips most."""
    steps = list(x.least_read())
    if job.channel_axis is not None:
        steps[job.channel_axis] = x.shape[job.channel_axis]
    for axis in reversed(range(len(steps))):
        if axis not in job.axes or not _skips_most(job, axis):
            room = block_bytes // (math.prod(steps) * x.dtype.itemsize)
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
