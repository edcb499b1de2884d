"""The one form in which any container's array goes through a call. `containers.py` makes these."""

import math
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import BFLOAT16_BITS
from .._base.effect import Effect
from .._base.layout import Region, Shape, slices
from .devices import Device

Array = NDArray[Any]
#: Where the elements are, which decides what runs a job on them. Under "autograd" torch must see the call.
Place = Literal["memory", "file", "dask", "opencl", "cuda", "autograd"]

BLOCK_BYTES = 32 << 20


class Metadata:
    """What a container says of its elements, beyond their shape and dtype."""

    #: The names of the axes.
    dims: tuple[Hashable, ...] = ()
    #: Whether it is an (H, W, C) picture whose last channel is straight alpha.
    has_alpha = False

    def nodata(self) -> tuple[str, float] | None:
        """What declares a value for missing elements, and that value."""
        return None

    def check_use(self, axes: tuple[int, ...], blends: bool) -> None:
        """Refuses a job that would misread the elements."""

    def labeller(self, effect: Effect) -> Callable[[Any], Any]:
        """For a call that names its axes: what gives the result its labels. It may refuse the call."""
        raise NotImplementedError


class Operand:
    """`array` holds the elements, in the form that its place has. `name` is the argument's, for messages."""

    __slots__ = ("array", "dtype", "metadata", "name", "shape")
    place: ClassVar[Place]
    #: Whether what `read` gives is the container's own memory, which that may move or change later.
    is_on_loan: ClassVar[bool] = False

    def __init__(self, array: Any, name: str) -> None:
        self.array, self.name = array, name
        self.shape: Shape = tuple(array.shape)
        self.dtype: np.dtype[Any] = array.dtype
        self.metadata: Metadata | None = None

    @property
    def device(self) -> Device | None:
        return None

    def unrecorded(self) -> "Operand":
        """The operand, as a call that autograd cannot record may read it."""
        return self

    def read(self, region: Region = ()) -> Array:
        """The values on the host: a view where there can be one."""
        raise NotImplementedError

    def wrap(self, result: Array) -> Any:
        """A result on the host, as the caller's kind of array."""
        if result.dtype is BFLOAT16_BITS:
            raise TypeError("a bfloat16 result needs NumPy's bfloat16: pip install ml_dtypes")
        return result

    def new_result(
        self, shape: Shape, dtype: np.dtype[Any], order: tuple[int, ...] | None
    ) -> tuple[Any, Any]:
        """A new array of the caller's kind and its memory, if `wrap` would copy; or else two Nones."""
        return None, None

    def check_writable(self) -> None:
        """Refuses it as an `out`."""
        raise TypeError(f"{self.name} must be a writable array")

    def note_written(self) -> None:
        """Tells the container that it served as an `out`."""


class InMemory(Operand):
    """`array` is a numpy.ndarray."""

    __slots__ = ()
    place: ClassVar[Place] = "memory"

    def read(self, region: Region = ()) -> Array:
        return plain_values(self.array[slices(region)] if region else self.array)

    def check_writable(self) -> None:
        if not self.array.flags.writeable:
            raise ValueError(f"{self.name} is read-only; it must be a writable array")
        refuse_broadcast(self.shape, self.array.strides, self.name)


class Wrapped(InMemory):
    """The same, with a function that makes the caller's kind of array of a result."""

    __slots__ = ("_is_mutable", "_wrap")

    def __init__(
        self, array: Array, name: str, wrap: Callable[[Array], Any], is_mutable: bool = True
    ) -> None:
        super().__init__(array, name)
        self._wrap, self._is_mutable = wrap, is_mutable

    def wrap(self, result: Array) -> Any:
        return self._wrap(super().wrap(result))

    def check_writable(self) -> None:
        if not self._is_mutable:
            raise immutable_error(self.name)
        super().check_writable()


class Stored(Operand):
    """`array` lies in a file, or in some other form from which slicing reads a copy."""

    __slots__ = ("block_bytes", "chunk_shape", "readers")
    place: ClassVar[Place] = "file"

    def __init__(
        self, array: Any, name: str, chunk_shape: Shape | None, block_bytes: int = 0, readers: int = 1
    ) -> None:
        """Without a `chunk_shape`, a part costs no more than its size. `readers` threads may read at once."""
        super().__init__(array, name)
        self.chunk_shape, self.block_bytes, self.readers = chunk_shape, block_bytes or BLOCK_BYTES, readers

    def read(self, region: Region = ()) -> Array:
        return plain_values(np.asarray(self.array[slices(region or [(0, size) for size in self.shape])]))

    def least_read(self) -> Shape:
        """A chunk, or else about a megabyte of whole rows."""
        if self.chunk_shape:
            return self.chunk_shape
        items = min(self.block_bytes, 1 << 20) // self.dtype.itemsize
        steps = [items // math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        return tuple([min(max(step, 1), size) for step, size in zip(steps, self.shape, strict=True)])


class Lazy(Operand):
    """`array` is Dask's."""

    __slots__ = ()
    place: ClassVar[Place] = "dask"

    def read(self, region: Region = ()) -> Array:
        return plain_values(np.asarray(self.array[slices(region)]))


class OnDevice(Operand):
    """`array` is a DeviceArray."""

    __slots__ = ()
    place: ClassVar[Place] = "opencl"

    @property
    def device(self) -> Device:
        device: Device = self.array.device
        return device

    def read(self, region: Region = ()) -> Array:
        values: Array = self.array.numpy()[slices(region)]
        return values

    def check_writable(self) -> None:
        pass


def plain_values(array: Array) -> Array:
    """NumPy takes any byte but 0 for True, and the kernels take bytes as they are."""
    if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        return array.view(np.uint8).astype(bool)
    return array


def refuse_broadcast(shape: Shape, strides: Shape, name: str) -> None:
    if 0 in strides and 0 not in shape and any(n > 1 and not s for n, s in zip(shape, strides, strict=True)):
        raise ValueError(f"{name} has strides {strides}, so its elements share memory; pass a copy")


def immutable_error(name: str) -> TypeError:
    return TypeError(f"{name} is a JAX or MLX array, and those are immutable; leave it out")


def not_on_host(name: str, place: object, remedy: str) -> TypeError:
    return TypeError(f"{name} is on {place}, not in host memory; copy it there first, with {remedy}")
