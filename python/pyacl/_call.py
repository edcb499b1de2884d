"""The way of a call that `_core.dispatch` cannot finish alone: any array, any `out`, any device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _device_array, _devices
from ._device_array import DeviceArray
from ._devices import Device
from ._dtypes import BFLOAT16_BITS, dtype_name
from ._errors import REFUSALS, named, show
from ._foreign import Restore, is_instance, to_numpy, to_torch, writable_view
from ._host import run_on_host
from ._job import Job


class Function:
    """An operator as a function, whose jobs are cached.

    `prepare(shape, dtype, *arguments)` checks the arguments and makes the job.
    """

    def __init__(self, name: str, prepare: Callable[..., Job]) -> None:
        self.name, self.prepare = name, prepare

    def __call__(self, x: Any, out: Any, device: Any, arguments: tuple[Any, ...]) -> Any:
        try:
            array, restore = operand(x)
            return self.run(array, restore, out, device, arguments)
        except REFUSALS as error:
            raise named(self.name, error) from None

    def run(
        self,
        x: Any,
        restore: Restore | None,
        out: Any,
        device: Any,
        arguments: tuple[Any, ...],
        indices: Any = None,
    ) -> Any:
        shape, dtype = x.shape, x.dtype
        job = _core.find_job(self, shape, dtype, arguments) or self.prepare(shape, dtype, *arguments)
        result = execute(job, x, restore, out, device, indices)
        if job.changed:
            job.changed = False
            _core.keep_job(self, shape, dtype, arguments, job, job.direct, job.table_bytes)
        return result


def operand(x: Any, name: str = "x") -> tuple[Any, Restore | None]:
    """`x` as a numpy.ndarray, a DeviceArray or a Dask array, and the way back to its own kind."""
    if type(x) is np.ndarray or isinstance(x, DeviceArray):
        return x, None
    if not is_instance(x, "dask.array", "Array"):
        return to_numpy(x, name)
    if any(size != size for size in x.shape):
        raise ValueError(
            f"{name} has shape {x.shape}; its chunk sizes must be known: call compute_chunk_sizes()"
        )
    if is_instance(x._meta, "numpy.ma", "MaskedArray"):
        raise TypeError(
            f"{name} is a masked array, whose mask would be lost; pass dask.array.ma.filled({name})"
        )
    return x, None


def execute(job: Job, x: Any, restore: Restore | None, out: Any, device: Any, indices: Any = None) -> Any:
    """Runs `job` on what `operand` gave."""
    target = None if device is None else _devices.resolve(device)
    if isinstance(x, DeviceArray):
        if device is not None and target != x.device:
            raise ValueError(
                f"device is {show(device)}, but x is on {x.device}; move x there, or leave device out"
            )
        return _execute_on_device(job, x, out, indices)
    if job.out_dtype is BFLOAT16_BITS and restore is not to_torch and out is None:
        raise TypeError("a bfloat16 result needs NumPy's bfloat16: pip install ml_dtypes")
    if type(x) is not np.ndarray:
        if out is not None:
            raise ValueError(
                "out cannot be used with a Dask array, whose result is lazy; use dask.array.store"
            )
        from ._dask import lazy_result

        return lazy_result(job, x, target)

    if out is None and target is None and job.direct is not None:
        result = job.direct.run(x, None)
        if result is not None:
            return result if restore is None else _packed(job, [*map(restore, _unpacked(job, result))])
    outs = _outs(job, out)
    if target is not None and any(isinstance(given, DeviceArray) for given in outs):
        return _execute_on_device(job, _device_array.upload(x, target), out, indices)
    results = run_on_host(job, x, _host_views(job, outs), target, indices)
    for position, given in enumerate(outs):
        if given is None:
            outs[position] = results[position] if restore is None else restore(results[position])
    return _packed(job, outs)


def _packed(job: Job, results: list[Any]) -> Any:
    return tuple(results) if job.indices == "written" else results[0]


def _unpacked(job: Job, result: Any) -> Any:
    return result if job.indices == "written" else (result,)


def _outs(job: Job, out: Any) -> list[Any]:
    """What the caller gave for each result, or None."""
    if job.indices != "written":
        return [out]
    if not isinstance(out, tuple | list):
        return [out, None]
    if len(out) != 2:
        raise ValueError(f"out has {len(out)} entries; it must be one array, or a pair (values, indices)")
    return list(out)


def _check_out(job: Job, position: int, out: Any) -> None:
    name, dtype = "out[1]" if position else "out", dtype_name(job.out_dtypes[position])
    if out.shape != job.out_shape:
        raise ValueError(f"{name} has shape {out.shape}; it must have the result's, {job.out_shape}")
    if dtype_name(out.dtype, name) != dtype:
        raise TypeError(f"{name} has dtype {dtype_name(out.dtype)}; it must have the result's, {dtype}")


def _host_views(job: Job, outs: list[Any]) -> list[Any]:
    views = []
    for position, out in enumerate(outs):
        if isinstance(out, DeviceArray):
            raise ValueError(f"out is on {out.device}, but the call runs on the CPU; pass device=out.device")
        views.append(None if out is None else writable_view(out))
        if out is not None:
            _check_out(job, position, views[-1])
    if len(views) == 2 and all(view is not None for view in views) and _share_memory(*views):
        raise ValueError(
            "out is a pair of arrays that overlap; values and indices each need their own memory"
        )
    return views


def _share_memory(first: Any, second: Any) -> bool:
    try:
        return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _execute_on_device(job: Job, x: DeviceArray, out: Any, indices: Any) -> Any:
    device: Device = x.device
    results = _outs(job, out)
    for position, given in enumerate(results):
        if given is None:
            results[position] = _device_array.empty(job.out_shape, job.out_dtypes[position], device)
        elif not isinstance(given, DeviceArray):
            raise TypeError(f"out is a {type(given).__name__}, but x is on {device}; pass a DeviceArray")
        elif given.device != device:
            raise ValueError(f"out is on {given.device}; it must be on the call's device, {device}")
        else:
            _check_out(job, position, given)
    if len(results) == 2:
        if results[0] is results[1]:
            raise ValueError("out holds one array twice; values and indices each need their own")
        indices = results[1]
    elif isinstance(indices, np.ndarray):
        indices = _device_array.upload(indices, device)
    if not job.is_empty:
        job.launcher(device, job.tensor).run(x, results[0], indices)
    return _packed(job, results)
