"""The graph of a job's lazy result. This alone imports Dask, once one of its arrays is met."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.utils import parse_bytes

from .._arrays.containers import operand
from .._arrays.copies import dense_copy
from .._arrays.devices import Device
from .._arrays.stores import Store
from .._base.dtypes import dtype_name
from .._base.layout import Region, extents
from .blocks import gathered_blocks, output_bounds
from .chunks import Block, Chunks, bounds_of
from .job import Job
from .stored import tile_shape

Tasks = dict[Any, Any]

# A smaller chunk is passed whole: a task that cut its halo out would cost more than it saves.
_CUT_FROM_BYTES = 256 << 10


def _cut_out(chunk: Any, dtype: str, cut: Region) -> Any:
    given = operand(chunk, "a chunk").unrecorded()
    if dtype_name(given.dtype) != dtype:
        raise TypeError(f"a chunk has dtype {given.dtype}, but its Dask array declares {dtype}")
    return given.read(cut)


@dataclass(frozen=True, repr=False)
class _Extract:
    """The task that takes what a block needs from a chunk, where that chunk is."""

    dtype: str
    cut: Region
    reduce: Callable[[Any], Any]

    def __call__(self, chunk: Any) -> Any:
        return self.reduce(_cut_out(chunk, self.dtype, self.cut))


@dataclass(frozen=True, repr=False)
class _Finish:
    dtype: str
    #: For each source, what is still to be cut out of it.
    cuts: tuple[Region | None, ...]
    finish: Callable[[Sequence[Any], Sequence[Any]], Any]

    def __call__(self, *given: Any) -> Any:
        pairs = zip(given, self.cuts, strict=True)
        return self.finish(
            [each if cut is None else _cut_out(each, self.dtype, cut) for each, cut in pairs], ()
        )


def _tasks(blocks: Iterable[Block], x: Any, name: str) -> Tasks:
    tasks: Tasks = {}
    source_name, chunks, dtype, item_size = x.name, x.chunks, dtype_name(x.dtype), x.dtype.itemsize
    for block in blocks:
        keys: list[tuple[Any, ...]] = []
        cuts: list[Region | None] = []
        for chunk, cut, reduce in block.sources:
            size = math.prod([sizes[i] for sizes, i in zip(chunks, chunk, strict=True)])
            is_halo = size * item_size >= _CUT_FROM_BYTES and 2 * math.prod(extents(cut)) < size
            if reduce or is_halo:
                # Only a share or a halo then crosses between workers, and the chunk is freed sooner.
                keys.append((f"{'share' if reduce else 'halo'}-{name}", len(tasks)))
                tasks[keys[-1]] = (_Extract(dtype, cut, reduce or dense_copy), (source_name, *chunk))
            else:
                keys.append((source_name, *chunk))
            cuts.append(None if reduce or is_halo else cut)
        tasks[(name, *block.place)] = (_Finish(dtype, tuple(cuts), block.finish), *keys)
    return tasks


def _array(x: Any, tasks: Tasks, name: str, chunks: Chunks, meta: Any) -> Any:
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[x])
    return dask.array.Array(graph, name, chunks, meta=meta)  # type: ignore[no-untyped-call]


def _expression(x: Any, tasks: Tasks, name: str, chunks: Chunks, meta: Any) -> Any:
    from dask.array._array_expr._collection import from_graph  # Dask has no public way yet

    keys = [key for key in tasks if key[0] == name]
    return from_graph({**x.__dask_graph__(), **tasks}, meta, chunks, keys, name)  # type: ignore[no-untyped-call]


def lazy_result(job: Job, x: Any, device: Device | None) -> Any:
    """A Dask array, or a pair of them for values and indices."""
    if job.channel_axis is not None:
        x = x.rechunk({job.channel_axis: -1})
    is_expression = hasattr(x, "expr")  # under array.query-planning
    if is_expression:
        x = x.optimize()  # which settles its name and its chunks
    # Each output goes with the chunk under its centre, so that a task needs little else.
    usual_bytes = parse_bytes(dask.config.get("array.chunk-size"))
    bounds = output_bounds(job, x.chunks, usual_bytes, job.plan.first_output_at)
    operation = type(job.spec).__name__.removesuffix("Spec").lower()
    name = f"{operation}-{tokenize(x.name, repr((job.spec, job.axes, device, bounds)))}"
    reducer = None if device else job.reducer(x.chunks)
    blocks = reducer(job, x.chunks, bounds) if reducer else gathered_blocks(job, x.chunks, bounds, device)
    tasks = _tasks(blocks, x, name)

    chunks = tuple(tuple(stop - start for start, stop in itertools.pairwise(axis)) for axis in bounds)
    metas = [np.empty((0,) * x.ndim, dtype) for dtype in job.out_dtypes]
    result = (_expression if is_expression else _array)(x, tasks, name, chunks, metas[0])
    if job.index_use != "written":
        return result
    # Each block is a pair. Dask would take operator.getitem for a slice, and fuse it with the next one.
    return tuple(result.map_blocks(operator.itemgetter(i), meta=meta) for i, meta in enumerate(metas))


def store(job: Job, results: Sequence[Any], stores: Sequence[Store]) -> None:
    """Each task writes whole chunks or shards, so none needs a lock."""
    bounds = [bounds_of(sizes) for sizes in results[0].chunks]
    tile = tile_shape(job, stores, bounds, stores[0].block_bytes)
    dask.array.store([each.rechunk(tile) for each in results], [each.array for each in stores], lock=False)
