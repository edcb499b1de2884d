"""The graph of a job's lazy result."""

import itertools
import operator
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.utils import parse_bytes

from ..._arrays.devices import Device
from ..job import Job
from .blocks import Tasks, block_tasks
from .chunks import Chunks, output_bounds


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
    bounds = output_bounds(job, x.chunks, parse_bytes(dask.config.get("array.chunk-size")))
    operation = type(job.spec).__name__.removesuffix("Spec").lower()
    name = f"{operation}-{tokenize(x.name, repr((job.spec, job.axes, device, bounds)))}"
    own_tasks = None if device else job.own_dask_tasks(x.chunks)
    tasks = own_tasks(job, x, bounds, name) if own_tasks else block_tasks(job, x, bounds, name, device)

    chunks = tuple(tuple(stop - start for start, stop in itertools.pairwise(axis)) for axis in bounds)
    metas = [np.empty((0,) * x.ndim, dtype) for dtype in job.out_dtypes]
    result = (_expression if is_expression else _array)(x, tasks, name, chunks, metas[0])
    if job.index_use != "written":
        return result
    # Each block is a pair. Dask would take operator.getitem for a slice, and fuse it with the next one.
    return tuple(result.map_blocks(operator.itemgetter(i), meta=meta) for i, meta in enumerate(metas))
