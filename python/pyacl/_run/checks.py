"""The checks of `device` and `out` that every call shares."""

from typing import Any

import numpy as np

from .._arrays.cuda import CudaArray, in_cuda
from .._arrays.device_array import DeviceArray
from .._arrays.devices import Device, resolve
from .._arrays.foreign import (
    Restore,
    note_written,
    refuse_broadcast,
    refuse_unwritable,
    to_torch,
    writable_view,
)
from .._base.dtypes import BFLOAT16_BITS, dtype_name
from .._base.errors import show
from .._base.layout import Shape


def device_of_call(device: object, home: Device | None, name: str = "x") -> Device | None:
    """Where a call runs whose input lies on `home`. None is the host, and the CPU."""
    target = home if device is None else resolve(device)
    if home is not None and target != home:
        raise ValueError(
            f"device is {show(device)}, but {name} is on {home}; move {name} there, or leave device out"
        )
    return target


def checked_out(
    out: Any,
    shape: Shape,
    dtype: np.dtype[Any],
    target: Device | None,
    home: Device | None,
    name: str = "out",
) -> Any:
    """`out` as a numpy.ndarray or a DeviceArray that can hold the result of a call on `target`."""
    if not isinstance(out, DeviceArray):
        if home is not None:
            raise TypeError(
                f"{name} is a {type(out).__name__}, but the input is on {home}; pass a DeviceArray"
            )
        out = writable_view(out, name)
    elif out.device != target:
        raise ValueError(
            f"{name} is on {out.device}, but the call runs on {target or 'the CPU'}; pass device=out.device"
        )
    _check_fit(out, shape, dtype, name)
    return out


def checked_cuda_out(
    out: Any, shape: Shape, dtype: np.dtype[Any], x: CudaArray, name: str = "out"
) -> CudaArray:
    refuse_unwritable(out, name)
    array = in_cuda(out, name)
    if array is None or not x.is_beside(array):
        raise TypeError(
            f"{name} is {array or type(out).__name__}, but the input is {x}; both must lie in one place"
        )
    refuse_broadcast(array, name)
    _check_fit(array, shape, dtype, name)
    return array


def _check_fit(out: Any, shape: Shape, dtype: np.dtype[Any], name: str) -> None:
    if out.shape != shape:
        raise ValueError(f"{name} has shape {out.shape}; it must have the result's, {shape}")
    if out.dtype is not dtype and dtype_name(out.dtype, name) != dtype_name(dtype):
        raise TypeError(
            f"{name} has dtype {dtype_name(out.dtype)}; it must have the result's, {dtype_name(dtype)}"
        )


def check_new_result(dtype: np.dtype[Any], restore: Restore | None) -> None:
    """Refuses a new host array of a dtype that its library lacks."""
    if dtype is BFLOAT16_BITS and restore is not to_torch:
        raise TypeError("a bfloat16 result needs NumPy's bfloat16: pip install ml_dtypes")


def handed_back(result: Any, out: Any, restore: Restore | None) -> Any:
    """What the caller gets: `out` as it was given, or else the result as the input's kind of array."""
    if out is None:
        return result if restore is None else restore(result)
    note_written(out)
    return out
