"""Running a job on a stored array, a block at a time."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _core
from .._arrays.devices import Device
from .._arrays.stored import Stored
from .._base.layout import Region
from .dask.blocks import Tasks, view_of
from .dask.chunks import Bounds, Chunks, bounds_of, output_bounds
from .host import Array, run_on_host
from .job import Job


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
    bounds = output_bounds(job, chunks, x.block_bytes)
    own_tasks = None if device else job.own_dask_tasks(chunks)
    tasks = own_tasks and own_tasks(job, SimpleNamespace(name="stored", chunks=chunks), bounds, "result")

    def run_block(block: tuple[int, ...]) -> None:
        region = _region_of(bounds, block)
        targets = [view_of(result, region) for result in results]
        if tasks:
            parts = _evaluated(tasks, ("result", *block), x, [bounds_of(sizes) for sizes in chunks])
            for target, part in zip(targets, parts if len(targets) == 2 else [parts], strict=True):
                _core.copy(target, part)
        else:
            sources = [
                job.plan.sources(job.axes.index(axis), span) if axis in job.axes else (span,)
                for axis, span in enumerate(region)
            ]
            array = _joined(x, sources)
            marks = targets[1] if len(targets) == 2 else None
            run_on_host(job.part(region, array.shape), array, device, targets[0], marks)

    blocks = itertools.product(*(range(len(axis) - 1) for axis in bounds))
    with ThreadPoolExecutor(x.readers) as pool:
        list((pool.map if x.readers > 1 else map)(run_block, blocks))
    return tuple(results) if len(results) == 2 else results[0]


def _grouped_chunks(job: Job, x: Stored) -> Chunks:
    """Chunks grow from the last axis on, but not along one of which the result skips most."""
    steps = list(x.chunk_shape)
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


def _region_of(bounds: list[Bounds], block: tuple[int, ...]) -> Region:
    return tuple((axis[chunk], axis[chunk + 1]) for axis, chunk in zip(bounds, block, strict=True))


def _joined(x: Stored, sources: list[Region], chosen: Region = ()) -> Array:
    axis = len(chosen)
    if axis == len(sources):
        return x.read(chosen)
    pieces = [_joined(x, sources, (*chosen, span)) for span in sources[axis]]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)


def _evaluated(tasks: Tasks, key: tuple[Any, ...], x: Stored, source_bounds: list[Bounds]) -> Any:
    if key not in tasks:
        return x.read(_region_of(source_bounds, key[1:]))
    task, *keys = tasks[key]
    return task(*[_evaluated(tasks, each, x, source_bounds) for each in keys])
