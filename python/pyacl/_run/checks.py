"""The checks of `device` and `out` that every call shares."""

from typing import Any

import numpy as np

from .._arrays.containers import is_store, operand
from .._arrays.cuda import CudaArray
from .._arrays.devices import Device, resolve
from .._arrays.operand import Operand
from .._arrays.stores import Store
from .._base.dtypes import dtype_name
from .._base.errors import show
from .._base.layout import Shape


def device_of_call(device: object, x: Operand | None = None) -> Device | None:
    """The OpenCL device that runs a call on `x`. None is the CPU, or the GPU of a CUDA array."""
    if isinstance(x, CudaArray):
        place: object = f"CUDA device {x.ordinal}"
        if device is None or device == "gpu" or _is_named(resolve(device), x.context.name):
            return None
    else:
        place = home = x.device if x else None
        target = home if device is None else resolve(device)
        if x is None or home is None or target == home:
            return target
    name = x.name.partition("[")[0]
    raise ValueError(
        f"device is {show(device)}, but {name} is on {place}; move {name} there, or leave device out"
    )


def _is_named(device: Device | None, name: bytes) -> bool:
    return device is not None and device._native.name == name


def checked_out(
    out: Any, shape: Shape, dtype: np.dtype[Any], x: Operand, target: Device | None, name: str = "out"
) -> Operand:
    """`out` as an operand that can hold the result of a call on `x`, which runs on `target`."""
    if not (hasattr(out, "__dlpack__") or is_store(out)) or isinstance(out, np.generic):
        raise TypeError(f"{name} is {show(out)}; it must be a writable array")
    given = operand(out, name).unrecorded()
    given.check_writable()
    if isinstance(x, CudaArray):
        if not x.is_beside(given):
            kind = given if isinstance(given, CudaArray) else type(out).__name__
            raise TypeError(f"{name} is {kind}, but the input is {x}; both must lie in one place")
    elif given.place == "opencl":
        if given.device != target:
            raise ValueError(
                f"{name} is on {given.device}, but the call runs on {target or 'the CPU'}; "
                "pass device=out.device"
            )
    elif x.place == "opencl":
        raise TypeError(
            f"{name} is a {type(out).__name__}, but the input is on {x.device}; pass a DeviceArray"
        )
    elif isinstance(given, CudaArray):
        raise given.not_on_host()
    if given.shape != shape:
        raise ValueError(f"{name} has shape {given.shape}; it must have the result's, {shape}")
    if given.dtype is not dtype and dtype_name(given.dtype, name) != dtype_name(dtype):
        raise TypeError(
            f"{name} has dtype {dtype_name(given.dtype)}; it must have the result's, {dtype_name(dtype)}"
        )
    return given


def check_apart(values: Operand, indices: Operand) -> None:
    """Checks that the two arrays of `out` suit each other."""
    if (values.place == "opencl") != (indices.place == "opencl"):
        raise TypeError("out is a pair of a host array and a DeviceArray; both must lie in one place")
    if isinstance(values, CudaArray):
        address = values.library.address
        overlap = 0 not in values.shape and address(values.array) == address(indices.array)
    elif values.place == "opencl":
        overlap = values.array is indices.array
    elif "file" in (values.place, indices.place):
        overlap = isinstance(values, Store) and values.is_same(indices)
    else:
        overlap = _share_memory(values.array, indices.array)
    if overlap:
        raise ValueError(
            "out is a pair of arrays that overlap; values and indices each need their own memory"
        )


def _share_memory(first: Any, second: Any) -> bool:
    try:
        return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
