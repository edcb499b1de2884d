"""The checks of `device` and `out` that every call shares."""

from typing import Any

import numpy as np

from .._arrays.device_array import DeviceArray
from .._arrays.devices import Device, resolve
from .._arrays.foreign import Restore, note_written, to_torch, writable_view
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
    if out.shape != shape:
        raise ValueError(f"{name} has shape {out.shape}; it must have the result's, {shape}")
    if out.dtype is not dtype and dtype_name(out.dtype, name) != dtype_name(dtype):
        raise TypeError(
            f"{name} has dtype {dtype_name(out.dtype)}; it must have the result's, {dtype_name(dtype)}"
        )
    return out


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
