"""Arrays in CUDA memory. torch, CuPy and JAX each allocate, copy and name the stream for their own."""

import functools
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._base.dtypes import INDEX
from .._base.layout import Shape, dense_strides
from .devices import Device, devices
from .foreign import check_tensor, dtype_of_tensor, is_instance, keeping_64_bits, refuse_tracer, torch_dtype

Order = tuple[int, ...]
#: The context, the stream's handle, and what gives the address of so many bytes of scratch.
Stream = tuple[_core.CudaContext, int, Callable[[int], int]]

ALIGNMENT = 16
_BYTE = np.dtype(np.uint8)
_LEGACY_STREAM = 1
_DLPACK_CUDA = 2


class Library(ABC):
    """Its methods take and give the library's own arrays."""

    name: str
    #: Whether calls must wait, as it has no stream to order them on.
    waits = False

    @abstractmethod
    def stream(self, ordinal: int) -> int: ...

    @abstractmethod
    def address(self, array: Any) -> int: ...

    @abstractmethod
    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any: ...

    @abstractmethod
    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        """A new row-major copy, on the device of `like`, of one of its arrays or of NumPy's."""

    def transposed(self, array: Any, order: Order) -> Any:
        return array.transpose(order)

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source


class _Torch(Library):
    name = "torch"

    def stream(self, ordinal: int) -> int:
        handle: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal)  # the public way takes 5 us
        return handle

    def address(self, array: Any) -> int:
        address: int = array.data_ptr()
        return address

    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
        return like.new_empty(shape, dtype=torch_dtype(dtype))

    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        source = (
            sys.modules["torch"].from_numpy(array.astype(dtype)) if isinstance(array, np.ndarray) else array
        )
        return self.empty(array.shape, dtype, like).copy_(source)

    def transposed(self, array: Any, order: Order) -> Any:
        return array.permute(order)


class _CuPy(Library):
    name = "CuPy"

    def stream(self, ordinal: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr)

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)

    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].array(array, dtype, order="C")

    def assign(self, target: Any, source: Any) -> None:
        with target.device:
            target[...] = source


class _Jax(Library):
    """A result is written before anything else has seen it, so it is as immutable as any."""

    name, waits = "JAX", True

    def stream(self, ordinal: int) -> int:
        return _LEGACY_STREAM

    def address(self, array: Any) -> int:
        # Through DLPack, so that the stream waits for whatever computes the array.
        address = _core.row_major_address(array.__dlpack__(stream=_LEGACY_STREAM))
        if not address:
            raise TypeError("a JAX array must have the default layout")
        return address

    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
        with keeping_64_bits():
            return sys.modules["jax"].numpy.empty(shape, dtype, device=like.device)

    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        with keeping_64_bits():
            return sys.modules["jax"].numpy.array(array, dtype, device=like.device)

    def transposed(self, array: Any, order: Order) -> Any:
        with keeping_64_bits():
            return array.transpose(order)


TORCH, _CUPY, _JAX = _Torch(), _CuPy(), _Jax()


@functools.cache
def _context_and_device(ordinal: int) -> tuple[_core.CudaContext, Device]:
    context = _core.cuda_context(ordinal)
    return context, next(device for device in devices() if device._native is context.device)


class CudaArray:
    """`strides` count elements. `device` is the same GPU as OpenCL lists it."""

    __slots__ = ("array", "context", "device", "dtype", "library", "ordinal", "shape", "strides")

    def __init__(
        self, array: Any, library: Library, dtype: np.dtype[Any], strides: Shape, ordinal: int
    ) -> None:
        self.array, self.library, self.dtype, self.strides, self.ordinal = (
            array,
            library,
            dtype,
            strides,
            ordinal,
        )
        self.shape: Shape = tuple(array.shape)
        self.context, self.device = _context_and_device(ordinal)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def lies_in(self, order: Order) -> bool:
        """Whether it is dense, with its axes in that order from the outermost."""
        wanted = dense_strides(self.shape, order)
        steps = zip(self.shape, self.strides, wanted, strict=True)
        return self.strides == wanted or all(size == 1 or own == dense for size, own, dense in steps)

    def is_beside(self, other: object) -> bool:
        return type(other) is CudaArray and (other.library, other.ordinal) == (self.library, self.ordinal)

    def __str__(self) -> str:
        return f"a {self.library.name} array on CUDA device {self.ordinal}"


def of_tensor(x: Any, name: str) -> CudaArray:
    """For one that `check_tensor` gave."""
    return CudaArray(x, TORCH, dtype_of_tensor(x, name), x.stride(), x.get_device())


def in_cuda(x: Any, name: str) -> CudaArray | None:
    """None unless `x` is such an array."""
    if is_instance(x, "torch", "Tensor"):
        if not x.is_cuda or sys.modules["torch"].version.hip:
            return None
        return of_tensor(check_tensor(x, name), name)
    if is_instance(x, "cupy", "ndarray"):
        return CudaArray(x, _CUPY, x.dtype, tuple([step / x.itemsize for step in x.strides]), x.device.id)
    if is_instance(x, "jax", "Array"):
        refuse_tracer(x, name)
        kind, ordinal = x.__dlpack_device__() if len(x.devices()) == 1 else (0, 0)
        if kind == _DLPACK_CUDA:
            return CudaArray(x, _JAX, x.dtype, dense_strides(x.shape, range(x.ndim)), ordinal)
    return None


def as_indices(indices: Any, y: CudaArray) -> CudaArray:
    """A host array of integers, or a CudaArray, as int64 beside `y`."""
    if type(indices) is CudaArray:
        if not y.is_beside(indices):
            raise TypeError(f"indices is {indices}, but y is {y}; both must lie in one place")
        if indices.dtype == INDEX:
            return indices
        indices = indices.array
    strides = dense_strides(y.shape, range(len(y.shape)))
    return CudaArray(y.library.converted(indices, INDEX, y.array), y.library, INDEX, strides, y.ordinal)


class CudaCall:
    """Holds what a call's kernels use until they are on the stream, which orders any reuse of it."""

    __slots__ = ("_handle", "_held", "_library", "_x")

    def __init__(self, x: CudaArray) -> None:
        self._x, self._library, self._handle = x, x.library, x.library.stream(x.ordinal)
        self._held: list[Any] = []

    @property
    def stream(self) -> Stream:
        return self._x.context, self._handle, self._allocate

    def _allocate(self, size: int) -> int:
        return self.address_of(self._library.empty((size,), _BYTE, self._x.array))

    def address_of(self, array: Any) -> int:
        self._held.append(array)
        return self._library.address(array)

    def dense_address(self, x: CudaArray, order: Order, is_dense: bool) -> int:
        """Of `x`, or of a copy, as kernels take it. `is_dense` is whether it lies in that order."""
        address = self._library.address(x.array) if is_dense else 1
        if address % ALIGNMENT == 0:
            return address
        return self.address_of(
            self._library.converted(self._library.transposed(x.array, order), x.dtype, x.array)
        )

    def finish(self) -> None:
        if self._library.waits:
            self._x.context.wait(self._handle)
