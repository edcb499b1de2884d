"""Arrays in CUDA memory. torch, CuPy and JAX each allocate, copy and name the stream for their own."""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base.layout import Region, Shape, dense_strides
from .nvrtc import nvrtc_paths
from .operand import Array, Operand, Place, immutable_error, not_on_host, refuse_broadcast

Order = tuple[int, ...]
#: The stream's handle, and what gives the address of so many bytes of scratch.
Stream = tuple[int, Callable[[int], int]]

ALIGNMENT = 16
_BYTE = np.dtype(np.uint8)
_LEGACY_STREAM = 1
_DLPACK_CUDA = 2


class Library(ABC):
    """An array library with CUDA memory. Methods take and give its own arrays."""

    name: str
    #: How users copy the array `{}` to the host.
    to_host: str
    #: Whether calls must wait, as it has no stream to order them on.
    waits = False
    #: If false, what its `allocator` gives has its axes in the order of memory, and must be transposed.
    allocates_in_any_order = False

    @abstractmethod
    def stream(self, ordinal: int) -> int: ...

    @abstractmethod
    def address(self, array: Any) -> int: ...

    @abstractmethod
    def strides(self, array: Any) -> Shape:
        """In elements."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any: ...

    @abstractmethod
    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        """A new row-major copy, on the device of `like`, of one of its arrays or of NumPy's."""

    @abstractmethod
    def on_host(self, array: Any) -> Array: ...

    def allocator(self, shape: Shape, order: Order, dtype: np.dtype[Any], like: Any) -> Callable[[Any], Any]:
        """From an array on the device of `like`, to a new one whose axes lie in that order in memory."""
        return functools.partial(self.empty, tuple([shape[axis] for axis in order]), dtype)

    def transposed(self, array: Any, order: Order) -> Any:
        return array.transpose(order)

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def check_writable(self, array: Any, name: str) -> None:  # noqa: B027
        pass

    def note_written(self, array: Any) -> None:  # noqa: B027
        pass


class _CuPy(Library):
    name, to_host = "CuPy", "{}.get()"

    def stream(self, ordinal: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr)

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def strides(self, array: Any) -> Shape:
        return tuple([step / array.itemsize for step in array.strides])

    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)

    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].array(array, dtype, order="C")

    def on_host(self, array: Any) -> Array:
        return np.asarray(array.get())

    def assign(self, target: Any, source: Any) -> None:
        with target.device:
            target[...] = source


class _Jax(Library):
    """A result is written before anything else has seen it, so it is as immutable as any."""

    name, to_host, waits = "JAX", "jax.device_get({})", True

    def stream(self, ordinal: int) -> int:
        return _LEGACY_STREAM

    def address(self, array: Any) -> int:
        # Through DLPack, so that the stream waits for whatever computes the array.
        address = _core.row_major_address(array.__dlpack__(stream=_LEGACY_STREAM))
        if not address:
            raise TypeError("a JAX array must have the default layout")
        return address

    def strides(self, array: Any) -> Shape:
        return dense_strides(array.shape, range(array.ndim))

    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
        with keeping_64_bits():
            return sys.modules["jax"].numpy.empty(shape, dtype, device=like.device)

    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        with keeping_64_bits():
            return sys.modules["jax"].numpy.array(array, dtype, device=like.device)

    def on_host(self, array: Any) -> Array:
        return np.asarray(array)

    def transposed(self, array: Any, order: Order) -> Any:
        with keeping_64_bits():
            return array.transpose(order)

    def check_writable(self, array: Any, name: str) -> None:
        raise immutable_error(name)


_CUPY, _JAX = _CuPy(), _Jax()


@functools.cache
def _context(ordinal: int) -> _core.CudaContext:
    return _core.cuda_context(ordinal, nvrtc_paths())


class CudaArray(Operand):
    """`strides` count elements."""

    __slots__ = ("_given", "library", "ordinal", "strides")
    place: ClassVar[Place] = "cuda"

    def __init__(
        self,
        array: Any,
        name: str,
        library: Library,
        dtype: np.dtype[Any],
        strides: Shape,
        ordinal: int,
        given: Any = None,
    ) -> None:
        """`given` is the caller's array, if that may be another."""
        self.array, self.name, self.shape, self.dtype = array, name, tuple(array.shape), dtype
        self.library, self.strides, self.ordinal = library, strides, ordinal
        self.metadata, self._given = None, given

    @property
    def context(self) -> _core.CudaContext:
        return _context(self.ordinal)

    def read(self, region: Region = ()) -> Array:
        raise self.not_on_host()

    def alike(self, array: Any) -> "CudaArray":
        """Another array of this library, device and dtype."""
        return CudaArray(
            array, self.name, self.library, self.dtype, self.library.strides(array), self.ordinal
        )

    def beside(self, values: Any, name: str, dtype: np.dtype[Any]) -> "CudaArray":
        """A copy here of an array of this shape, which is NumPy's or this library's."""
        array = self.library.converted(values, dtype, self.array)
        strides = dense_strides(self.shape, range(len(self.shape)))
        return CudaArray(array, name, self.library, dtype, strides, self.ordinal)

    def not_on_host(self) -> TypeError:
        return not_on_host(self.name, f"CUDA device {self.ordinal}", self.library.to_host.format(self.name))

    def check_writable(self) -> None:
        self.library.check_writable(self._given, self.name)
        refuse_broadcast(self.shape, self.strides, self.name)

    def note_written(self) -> None:
        self.library.note_written(self.array)

    def span(self) -> tuple[int, int]:
        """The addresses between which its elements lie."""
        start, item = self.library.address(self.array), self.dtype.itemsize
        reaches = [int((size - 1) * step * item) for size, step in zip(self.shape, self.strides, strict=True)]
        return start + sum(min(reach, 0) for reach in reaches), start + sum(
            max(reach, 0) for reach in reaches
        ) + item

    def whole_strides(self) -> Shape | None:
        """None if its elements are not a whole number of them apart, as in a field of a record."""
        return None if any(step % 1 for step in self.strides) else tuple(map(int, self.strides))

    def lies_in(self, order: Order) -> bool:
        """Whether it is dense, with its axes in that order from the outermost."""
        wanted = dense_strides(self.shape, order)
        steps = zip(self.shape, self.strides, wanted, strict=True)
        return self.strides == wanted or all(size == 1 or own == dense for size, own, dense in steps)

    def is_beside(self, other: object) -> bool:
        return type(other) is CudaArray and (other.library, other.ordinal) == (self.library, self.ordinal)

    def __str__(self) -> str:
        return f"a {self.library.name} array on CUDA device {self.ordinal}"


def of_cupy(x: Any, name: str) -> CudaArray:
    return CudaArray(x, name, _CUPY, x.dtype, _CUPY.strides(x), x.device.id)


def of_jax(x: Any, name: str) -> CudaArray | None:
    """None unless it lies on one CUDA device."""
    kind, ordinal = x.__dlpack_device__() if len(x.devices()) == 1 else (0, 0)
    if kind != _DLPACK_CUDA:
        return None
    return CudaArray(x, name, _JAX, x.dtype, _JAX.strides(x), ordinal)


def keeping_64_bits() -> Any:
    """JAX would otherwise narrow int64 indices to int32 without a word."""
    jax = sys.modules["jax"]
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


class CudaCall:
    """Holds what a call's kernels use until they are on the stream, which orders any reuse of it."""

    __slots__ = ("_held", "_library", "_x")

    def __init__(self, x: CudaArray) -> None:
        self._x, self._library = x, x.library
        self._held: list[Any] = []

    def run(self, launch: Callable[..., Any], *arguments: Any) -> None:
        """`launch` takes a Stream after those."""
        handle = self._library.stream(self._x.ordinal)
        launch(*arguments, (handle, self._allocate))
        if self._library.waits:
            self._x.context.wait(handle)

    def _allocate(self, size: int) -> int:
        return self.address_of(self._library.empty((size,), _BYTE, self._x.array))

    def address_of(self, array: Any) -> int:
        self._held.append(array)
        return self._library.address(array)

    def copy_of(self, x: CudaArray, order: Order) -> int:
        """The address of a dense copy, with its axes in that order."""
        return self.address_of(
            self._library.converted(self._library.transposed(x.array, order), x.dtype, x.array)
        )
