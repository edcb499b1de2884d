"""Arrays in the memory of an OpenCL device."""

import math
from typing import Any, final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _core
from .._base.dtypes import BFLOAT16_BITS, dtype_name, native, numpy_dtype
from .._base.errors import Naming
from .._base.layout import Shape
from .._base.public import Public
from .._core import DeviceError
from .containers import operand
from .copies import dense_copy
from .devices import Device, resolve

_DLPACK_CPU = (1, 0)


@final
class DeviceArray(metaclass=Public):
    """A dense array on an OpenCL device. `asarray` makes one, and operators on one return another at once.

    Reading it, with `numpy()`, `numpy.asarray` or DLPack, waits for the device and copies it to the host.

    >>> x = pyacl.asarray(np.arange(16, dtype=np.float32).reshape(4, 4), device="opencl")
    >>> y = pyacl.floor(pyacl.pool2d(x, 2, mode="avg"))
    >>> y.shape, y.dtype
    ((2, 2), dtype('float32'))
    >>> y.numpy()
    array([[ 2.,  4.],
           [10., 12.]], dtype=float32)
    """

    __slots__ = ("__weakref__", "_buffer", "_device", "_dtype", "_shape")
    _buffer: _core.Buffer
    _device: Device
    _dtype: np.dtype[Any]
    _shape: Shape

    def __init__(self, *arguments: object, **keywords: object) -> None:
        raise TypeError("DeviceArray cannot be made directly; use pyacl.asarray(x, device=...)")

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def device(self) -> Device:
        return self._device

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    def numpy(self) -> NDArray[Any]:
        """A new NumPy array with the same values."""
        result = _core.empty(self._shape, self._dtype)
        download(self, result)
        return result

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"an array on {self._device} cannot reach NumPy without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy in host memory."""
        if copy is False:
            raise BufferError(f"an array on {self._device} can be exported only as a copy")
        is_bfloat16 = dtype_name(self._dtype) == "bfloat16"
        array = self.numpy().view(np.uint16) if is_bfloat16 else self.numpy()
        capsule = array.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)
        _core.mark_exported(capsule, is_bfloat16)
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        """Where the exported copy lies."""
        return _DLPACK_CPU

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (self.numpy(), self._device)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={dtype_name(self._dtype)}, device='{self._device}')"


def asarray(x: Any, device: str | Device | None = None) -> Any:
    """Copies `x` to an OpenCL device, unless it is there already.

    Args:
        x: Any array that the operators take.
        device: "gpu", "opencl", "opencl:N" or an entry of `devices()`. None leaves a DeviceArray where it
            is, and means "opencl" for any other array. "cpu" gives a NumPy array.

    >>> x = pyacl.asarray(np.zeros((480, 640, 3), np.uint8), device="opencl")
    >>> x.shape, pyacl.asarray(x) is x
    ((480, 640, 3), True)
    """
    with Naming("asarray"):
        if isinstance(x, DeviceArray) and (device is None or resolve(device) is x.device):
            return x
        target = resolve("opencl" if device is None else device)
        given = operand(x).unrecorded()
        array = given.read()
        name = dtype_name(array.dtype)
        if array.dtype is BFLOAT16_BITS:
            array = array.view(numpy_dtype(name))
        if name == "float64" and target and not target.has_float64:
            raise DeviceError(f"x has dtype float64, which {target.name} lacks; convert it to float32")
        if target is None and given.is_on_loan:
            return dense_copy(array)
        return array if target is None else upload(array, target)


def empty(shape: Shape, dtype: np.dtype[Any], device: Device) -> DeviceArray:
    array = object.__new__(DeviceArray)
    array._shape, array._dtype, array._device = shape, dtype, device
    array._buffer = device._native.allocate(math.prod(shape) * dtype.itemsize)
    return array


def upload(x: NDArray[Any], device: Device) -> DeviceArray:
    array = empty(x.shape, native(x.dtype), device)
    device._native.upload(x if x.flags.c_contiguous and x.dtype.isnative else dense_copy(x), array._buffer)
    return array


def download(array: DeviceArray, target: NDArray[Any]) -> None:
    is_dense = target.flags.c_contiguous and target.dtype.isnative
    dense = target if is_dense else _core.empty(array.shape, array.dtype)
    array._device._native.download(array._buffer, dense)
    if not is_dense:
        _core.copy(target, dense)
