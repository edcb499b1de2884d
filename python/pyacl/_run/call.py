"""Running a job on any operand, with any `out`, on any device."""

from collections.abc import Callable
from typing import Any, cast

from .._arrays.containers import is_store
from .._arrays.device_array import upload
from .._arrays.devices import Device
from .._arrays.operand import Operand, Place, Stored
from .._arrays.stores import Store
from .._base.dtypes import INDEX
from .checks import check_apart, checked_out, device_of_call
from .cuda import run_in_cuda
from .device import run_on_device
from .host import run_on_host
from .job import Job
from .stored import run_on_stored

Order = tuple[int, ...] | None


def execute(
    job: Job,
    x: Operand,
    out: Any = None,
    device: Any = None,
    indices: Operand | None = None,
    order: Order = None,
) -> Any:
    """The result as the caller gets it. `indices` are those that the job reads.

    New results have their axes in `order` from the outermost, or else as `x` has them.
    """
    run = _RUNNERS[x.place]
    target = None if device is None and x.place != "opencl" else device_of_call(device, x)
    if out is None:
        return run(job, x, target, None, indices, order)

    writes_indices = job.index_use == "written"
    out, out_indices = _pair(out) if writes_indices else (out, None)
    if x.place == "dask" and not all(map(is_store, (out, out_indices)[: len(job.out_dtypes)])):
        raise ValueError(
            "out cannot be used with a Dask array, whose result is lazy, unless it is a Zarr, h5py or "
            "TensorStore array; use dask.array.store"
        )
    values = None if out is None else checked_out(out, job.out_shape, job.out_dtype, x, target)
    if out_indices is not None:
        indices = checked_out(out_indices, job.out_shape, INDEX, x, target, "out[1]")
        if values:
            check_apart(values, indices)
    outs = [values, indices] if writes_indices else [values]
    if any(each and each.place == "opencl" for each in outs):
        run = _on_device
    if not job.plan.is_elementwise and any(isinstance(each, Store) and each.is_same(x) for each in outs):
        raise ValueError("out is the stored array that is being read; write the result to another one")
    results = run(job, x, target, values, indices, order)
    for each in filter(None, outs):
        each.note_written()
    if not writes_indices:
        return out
    return results[0] if out is None else out, results[1] if out_indices is None else out_indices


def _pair(out: Any) -> tuple[Any, Any]:
    """What the caller gave for the values and for the indices."""
    if not isinstance(out, tuple | list):
        return out, None
    if len(out) != 2:
        raise ValueError(f"out has {len(out)} entries; it must be one array, or a pair (values, indices)")
    return out[0], out[1]


def _target(out: Operand) -> Any:
    return out if isinstance(out, Store) else out.array


def _on_host(
    job: Job, x: Operand, device: Device | None, out: Operand | None, indices: Operand | None, order: Order
) -> Any:
    values, target = (out, _target(out)) if out else x.new_result(job.out_shape, job.out_dtype, order)
    winners, positions = (indices, _target(indices)) if indices else (None, None)
    if not indices and job.index_use == "written":
        winners, positions = x.new_result(job.out_shape, job.out_dtypes[1], order)
    if x.place == "file":
        results = run_on_stored(job, cast(Stored, x), device, target, positions)
    elif isinstance(out, Store) or isinstance(indices, Store):
        results = run_on_stored(job, Stored(x.read(), x.name, None), device, target, positions)
    else:
        results = run_on_host(job, x.read(), device, target, positions, order)
    if job.index_use != "written":
        return x.wrap(results) if values is None else values
    if values is None:
        values = x.wrap(results[0])
    return values, x.wrap(results[1]) if winners is None else winners


def _on_device(
    job: Job, x: Operand, device: Any, out: Operand | None, indices: Operand | None, order: Order
) -> Any:
    array = x.array if x.place == "opencl" else upload(x.read(), device)
    return run_on_device(job, array, out.array if out else None, indices.array if indices else None)


def _lazily(job: Job, x: Operand, device: Device | None, out: Any, indices: Any, order: Order) -> Any:
    from . import lazy  # which imports Dask

    result = lazy.lazy_result(job, x.array, device)
    if out:
        lazy.store(job, result if indices else (result,), [out, indices] if indices else [out])
    return result


#: Each gives the result, or the pair of values and indices. The caller replaces those that it gave.
_RUNNERS: dict[Place, Callable[..., Any]] = {
    "memory": _on_host,
    "file": _on_host,
    "dask": _lazily,
    "opencl": _on_device,
    "cuda": run_in_cuda,
}
