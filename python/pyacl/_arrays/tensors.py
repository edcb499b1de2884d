"""torch's tensors as operands. Nothing here runs before the caller has imported torch."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base.arguments import Symbolic
from .._base.dtypes import BFLOAT16_BITS, NAMES, dtype_name
from .._base.layout import Shape, dense_strides
from .copies import dense_copy
from .cuda import CudaArray, Library, Order
from .operand import Array, InMemory, Operand, Place, not_on_host
from .torch_internals import (
    current_stream,
    hint_of,
    is_forward_mode,
    is_jit_tracing,
    is_traced,
    is_transformed,
)


def of_tensor(x: Any, name: str) -> Operand:
    torch = sys.modules["torch"]
    if is_jit_tracing():
        raise _being_traced(name)
    if x.layout is not torch.strided or x.is_nested:
        raise TypeError(f"{name} is a sparse or nested tensor; pass a dense one, such as {name}.to_dense()")
    traced = is_traced(x)
    return Recorded(x, name, traced) if traced or is_differentiated(x) else of_values(x, name)


def of_values(x: Any, name: str) -> Operand:
    """The values of a dense tensor, whatever autograd makes of it."""
    if x.is_cpu:
        return HostTensor(x, name)
    if not x.is_cuda or sys.modules["torch"].version.hip:
        raise not_on_host(name, f"device '{x.device}'", f"{name}.cpu()")
    values = x.resolve_neg() if x.is_neg() else x
    return CudaArray(values, name, TORCH, dtype_of_tensor(x, name), values.stride(), x.get_device(), x)


def tensor_of(given: Operand) -> Any:
    """The tensor that it was made of, or else a copy of its values."""
    if isinstance(given, HostTensor):
        return given.tensor
    is_tensor = isinstance(given.array, sys.modules["torch"].Tensor)
    return given.array if is_tensor else _view_of(dense_copy(given.read())).clone()


def of_proxy(x: Any, name: str) -> Operand:
    raise _being_traced(name)


class HostTensor(InMemory):
    """`Tensor.numpy` and `from_numpy` would lock a storage's size for good, so neither is used."""

    __slots__ = ("tensor",)
    is_on_loan = True

    def __init__(self, x: Any, name: str) -> None:
        try:
            values, dtype = x.resolve_neg() if x.is_neg() else x, dtype_of_tensor(x, name)
            array = _core.borrowed(values, values.data_ptr(), values.shape, values.stride(), dtype, False)
        except RuntimeError as error:
            raise TypeError(f"{name} must be a plain tensor: {error}") from None
        self.array, self.name, self.shape, self.dtype = array, name, array.shape, dtype
        self.metadata, self.tensor = None, x

    def wrap(self, result: Array) -> Any:
        return _view_of(result).clone()

    def new_result(self, shape: Shape, dtype: np.dtype[Any], order: Order | None) -> tuple[Any, Any]:
        strides, allocate = _allocation(shape, dtype, order or _core.memory_order(self.array))
        tensor = allocate()
        return tensor, _core.borrowed(tensor, tensor.data_ptr(), shape, strides, dtype, True)

    def check_writable(self) -> None:
        TORCH.check_writable(self.tensor, self.name)
        super().check_writable()

    def note_written(self) -> None:
        TORCH.note_written(self.tensor)


class Recorded(Operand):
    """`array` is a tensor whose calls autograd or a trace must see."""

    __slots__ = ("is_traced", "strides")
    place: ClassVar[Place] = "autograd"

    def __init__(self, x: Any, name: str, traced: bool) -> None:
        self.array, self.name, self.dtype = x, name, dtype_of_tensor(x, name)
        self.shape = example(x.shape) if traced else tuple(x.shape)
        self.strides: Shape = example(x.stride()) if traced else x.stride()
        self.metadata, self.is_traced = None, traced

    def unrecorded(self) -> Operand:
        """The operand for a call that torch cannot record. Refuses a call that torch would miss."""
        x, name = self.array, self.name
        if self.is_traced and not x.is_meta:
            raise _being_traced(name)
        if x.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise TypeError(f"{name} requires grad, and no gradient would be recorded; pass {name}.detach()")
        return of_values(x, name)


class _Torch(Library):
    name, to_host, allocates_in_any_order = "torch", "{}.cpu()", True

    def stream(self, ordinal: int) -> int:
        return current_stream(ordinal)

    def address(self, array: Any) -> int:
        address: int = array.data_ptr()
        return address

    def strides(self, array: Any) -> Shape:
        strides: Shape = array.stride()
        return strides

    def empty(self, shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
        return like.new_empty(shape, dtype=torch_dtype(dtype))

    def allocator(self, shape: Shape, order: Order, dtype: np.dtype[Any], like: Any) -> Callable[[Any], Any]:
        allocate = _allocation(shape, dtype, order, like.device)[1]
        return lambda _: allocate()

    def converted(self, array: Any, dtype: np.dtype[Any], like: Any) -> Any:
        source = _view_of(np.require(array, dtype, ["C", "W"])) if isinstance(array, np.ndarray) else array
        return self.empty(array.shape, dtype, like).copy_(source)

    def on_host(self, array: Any) -> Array:
        return np.asarray(array.cpu().double())  # NumPy lacks some of torch's floats

    def transposed(self, array: Any, order: Order) -> Any:
        return array.permute(order)

    def check_writable(self, array: Any, name: str) -> None:
        if array.is_neg():
            raise ValueError(f"{name} is a negated view; pass {name}.resolve_neg()")

    def note_written(self, array: Any) -> None:
        """Autograd may have saved it for a backward pass."""
        if not array.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(array)


TORCH = _Torch()


@functools.lru_cache(1024)
def _allocation(
    shape: Shape, dtype: np.dtype[Any], order: Order, device: Any = "cpu"
) -> tuple[Shape, Callable[[], Any]]:
    """The strides of such a tensor, and what makes one."""
    torch, strides = sys.modules["torch"], dense_strides(shape, order)
    options = {"dtype": torch_dtype(dtype), "device": torch.device(device)}
    return strides, functools.partial(torch.empty_strided, shape, strides, **options)


def _view_of(array: Array) -> Any:
    torch = sys.modules["torch"]
    if dtype_name(array.dtype) == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _being_traced(name: str) -> TypeError:
    return TypeError(
        f"torch is tracing {name}, and the trace would hold this one result as a constant; "
        "call pyacl outside the traced function"
    )


def example(sizes: Any) -> Shape:
    """Symbolic sizes as they are in this run. That ties the trace to none of them."""
    return tuple([size if type(size) is int else hint_of(size) for size in sizes])


def symbolic(value: Any) -> Any:
    """Arguments of a trace, as checks and plans take them. Symbolic floats tie it to their present values."""
    torch = sys.modules["torch"]
    if isinstance(value, tuple | list):
        return tuple([symbolic(entry) for entry in value])
    if isinstance(value, torch.SymInt):
        size = Symbolic(hint_of(value))
        size.symbol = value
        return size
    return float(value) if isinstance(value, torch.SymFloat) else value


def is_being_compiled() -> bool:
    """Whether torch.compile is following pyacl's own code, which it would only break up and slow down."""
    torch = sys.modules.get("torch")
    return torch is not None and hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling()


def uncompiled(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return sys.modules["torch"].compiler.disable(function)(*arguments, **keywords)


def is_differentiated(x: Any) -> bool:
    torch = sys.modules["torch"]
    if (x.requires_grad and torch.is_grad_enabled()) or is_transformed():
        return True
    return is_forward_mode() and torch.autograd.forward_ad.unpack_dual(x).tangent is not None


@functools.cache
def _numpy_dtype(torch_dtype: object) -> np.dtype[Any] | None:
    name = str(torch_dtype).removeprefix("torch.")
    return BFLOAT16_BITS if name == "bfloat16" else np.dtype(name) if name in NAMES else None


@functools.cache
def torch_dtype(dtype: np.dtype[Any]) -> Any:
    return getattr(sys.modules["torch"], dtype_name(dtype))


def dtype_of_tensor(x: Any, name: str) -> np.dtype[Any]:
    dtype = _numpy_dtype(x.dtype)
    if dtype is not None:
        return dtype
    if x.is_complex():
        raise TypeError(f"{name} has dtype {x.dtype}; pass the real and imaginary parts separately")
    if x.is_quantized:
        raise TypeError(f"{name} has dtype {x.dtype}; pass {name}.int_repr() with quant=pyacl.Quant(...)")
    raise TypeError(f"{name} has dtype {x.dtype}; it must be a plain tensor of one of {', '.join(NAMES)}")
