"""The way of a call that `_core.dispatch` cannot finish alone: any array, any `out`, any device."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._arrays.cuda import CudaArray, in_cuda
from .._arrays.device_array import DeviceArray, upload
from .._arrays.foreign import (
    Restore,
    dtype_of_tensor,
    is_being_compiled,
    is_dask_array,
    is_differentiated,
    is_instance,
    is_plain_tensor,
    is_traced,
    note_written,
    to_numpy,
    uncompiled,
)
from .._arrays.masks import masked_error
from .._arrays.pillow import STRIP_BYTES, FromPillow, Strips, open_pillow
from .._arrays.stored import Stored, is_stored
from .._base.dtypes import INDEX
from .._base.errors import Naming
from . import cache
from .checks import check_new_result, checked_cuda_out, checked_out, device_of_call, handed_back
from .cuda import run_in_cuda, run_tensor_as_before
from .device import run_on_device
from .host import run_on_host
from .job import Job
from .labelled import labelled, named_axes, unlabelled
from .stored import run_on_stored


class Function:
    """An operator as a function, whose jobs are cached.

    `prepare(shape, dtype, *arguments)` checks the arguments and makes the job. With `takes_axes`, the last
    of them is `axes`. An operator that reads indices checks them with `read_indices(indices, y)`.
    """

    by_name: ClassVar[dict[str, "Function"]] = {}
    #: Gives `_torch.entry`. That builds on the operators, so the package sets this once they exist.
    torch_entry: ClassVar[Callable[[], Any]]

    def __init__(
        self,
        name: str,
        prepare: Callable[..., Job],
        takes_axes: bool = False,
        read_indices: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        self.name, self.naming, self.prepare = name, Naming(name), prepare
        self.takes_axes, self.read_indices = takes_axes, read_indices
        self.by_name[name] = self

    def __call__(self, x: Any, out: Any, device: Any, arguments: tuple[Any, ...], indices: Any = None) -> Any:
        if is_being_compiled():
            return uncompiled(self.__call__, x, out, device, arguments, indices)
        with self.naming:
            if is_instance(x, "torch", "Tensor"):
                if is_torchs_to_run(x):
                    return Function.torch_entry().call_function(self, x, out, device, arguments, indices)
                if (
                    x.is_cuda
                    and out is device is indices is None
                    and (result := self._as_before(x, arguments)) is not None
                ):
                    return result
            axes = named_axes(x, arguments[-1]) if self.takes_axes else None
            if axes:
                arguments = (*arguments[:-1], axes)
            array, restore = operand(unlabelled(x) if axes else x, "y" if self.read_indices else "x")
            indices = self.read_indices and self.read_indices(indices, array)
            key, job = cache.find((self, array.shape, array.dtype, arguments), self.prepare)
            result = execute(job, array, restore, out, device, indices)
            cache.keep(key, job)
            return labelled(result, x, job) if axes and out is None else result

    def _as_before(self, x: Any, arguments: tuple[Any, ...]) -> Any:
        if self.read_indices or not is_plain_tensor(x):
            return None
        job, _ = _core.find_job(self, x.shape, dtype_of_tensor(x, "x"), arguments)
        return job and run_tensor_as_before(job, x, None, None)


def is_torchs_to_run(tensor: Any) -> bool:
    """Whether the call must go through autograd or a trace."""
    return is_differentiated(tensor) or is_traced(tensor)


def operand(x: Any, name: str = "x") -> tuple[Any, Restore | None]:
    """`x` as a numpy.ndarray, DeviceArray, CudaArray, Stored or Dask array, and the way back to its kind."""
    if type(x) is np.ndarray:
        return to_numpy(x, name)
    if isinstance(x, DeviceArray):
        return x, None
    if resident := in_cuda(x, name):
        return resident, None
    if is_stored(x):
        return Stored(x), None
    if is_instance(x, "PIL.Image", "Image"):
        array, restore = open_pillow(x, name)
        is_whole = not isinstance(array, Strips)
        return (array if is_whole else Stored(array, STRIP_BYTES, _core.num_threads())), restore
    if not is_dask_array(x):
        return to_numpy(x, name)
    if any(size != size for size in x.shape):
        raise ValueError(
            f"{name} has shape {x.shape}; its chunk sizes must be known: call compute_chunk_sizes()"
        )
    if is_instance(x._meta, "numpy.ma", "MaskedArray"):
        raise masked_error(name)
    return x, None


def execute(job: Job, x: Any, restore: Restore | None, out: Any, device: Any, indices: Any = None) -> Any:
    """Runs `job` on what `operand` gave."""
    if type(x) is CudaArray:
        return _execute_in_cuda(job, x, out, device, indices)
    home = x.device if isinstance(x, DeviceArray) else None
    target = device_of_call(device, home)
    if isinstance(restore, FromPillow):
        restore.check_use("x", job.axes, job.blends)
        job = job.for_pillows_alpha() if restore.has_alpha else job
    if home is None and out is None:
        check_new_result(job.out_dtype, restore)
    if not isinstance(x, np.ndarray | DeviceArray | Stored):
        if out is not None:
            raise ValueError(
                "out cannot be used with a Dask array, whose result is lazy; use dask.array.store"
            )
        from .dask.graph import lazy_result  # which imports Dask

        return lazy_result(job, x, target)

    writes_indices = job.index_use == "written"
    out, out_indices = _pair(out) if writes_indices else (out, None)
    values = None if out is None else checked_out(out, job.out_shape, job.out_dtype, target, home)
    if out_indices is not None:
        indices = checked_out(out_indices, job.out_shape, INDEX, target, home, "out[1]")
        _check_apart(values, indices)

    if isinstance(x, DeviceArray):
        return run_on_device(job, x, values, indices)
    if target is not None and DeviceArray in (type(values), type(out_indices)):
        return run_on_device(job, upload(x.read() if isinstance(x, Stored) else x, target), values, indices)
    run: Callable[..., Any] = run_on_stored if isinstance(x, Stored) else run_on_host
    result = run(job, x, target, values, indices)
    if not writes_indices:
        return handed_back(result, out, restore)
    return handed_back(result[0], out, restore), handed_back(result[1], out_indices, restore)


def _execute_in_cuda(job: Job, x: CudaArray, out: Any, device: Any, indices: Any) -> Any:
    if device is not None:
        device_of_call(device, x.device)
    if out is None:
        return run_in_cuda(job, x, None, indices)
    out, out_indices = _pair(out) if job.index_use == "written" else (out, None)
    values = None if out is None else checked_cuda_out(out, job.out_shape, job.out_dtype, x)
    if out_indices is not None:
        indices = checked_cuda_out(out_indices, job.out_shape, INDEX, x, "out[1]")
        if values and 0 not in job.shape and x.library.address(out) == x.library.address(out_indices):
            raise _overlap_error()
    result = run_in_cuda(job, x, values, indices)
    note_written(out)
    note_written(out_indices)
    return result


def _pair(out: Any) -> tuple[Any, Any]:
    """What the caller gave for the values and for the indices."""
    if not isinstance(out, tuple | list):
        return out, None
    if len(out) != 2:
        raise ValueError(f"out has {len(out)} entries; it must be one array, or a pair (values, indices)")
    return out[0], out[1]


def _check_apart(values: Any, indices: Any) -> None:
    if values is None:
        return
    if type(values) is not type(indices):
        raise TypeError("out is a pair of a host array and a DeviceArray; both must lie in one place")
    overlap = values is indices if type(values) is DeviceArray else _share_memory(values, indices)
    if overlap:
        raise _overlap_error()


def _overlap_error() -> ValueError:
    return ValueError("out is a pair of arrays that overlap; values and indices each need their own memory")


def _share_memory(first: Any, second: Any) -> bool:
    try:
        return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
