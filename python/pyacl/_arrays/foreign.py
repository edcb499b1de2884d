"""Other libraries' arrays as NumPy arrays, and back, without copies.

No library is imported here: if an array is one of theirs, it is loaded already.
"""

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.dtypes import BFLOAT16_BITS, NAMES, dtype_name, numpy_dtype
from .._base.errors import show
from .masks import refuse_mask
from .pillow import from_pillow

#: Turns a NumPy result into the input's kind of array.
Restore = Callable[[NDArray[Any]], Any]

# DLPack's codes for memory that the CPU reads: its own, and CUDA's and ROCm's pinned memory.
_HOST_MEMORY = (1, 3, 11)


def is_instance(x: object, module: str, name: str) -> bool:
    """Whether `x` is an instance of `module.name`, without importing that module."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(x, kind)


def is_dask_array(x: object) -> bool:
    return is_instance(x, "dask.array", "Array") or is_instance(x, "dask.array.core", "Array")


def to_numpy(x: Any, name: str = "x") -> tuple[NDArray[Any], Restore | None]:
    """`x` as a numpy.ndarray, and the way back if results are not to stay NumPy arrays."""
    array, restore = (x, None) if type(x) is np.ndarray else _view(x, name)
    # NumPy takes any byte but 0 for True, and the kernels take bytes as they are.
    if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        array = array.view(np.uint8).astype(bool)
    return array, restore


def _view(x: Any, name: str) -> tuple[NDArray[Any], Restore | None]:
    if is_instance(x, "torch", "Tensor"):
        return view_of_tensor(check_tensor(x, name), name), to_torch
    if is_instance(x, "torch.fx", "Proxy"):
        raise _being_traced(name)
    refuse_mask(x, name)
    if isinstance(x, np.ndarray):
        return np.asarray(x), None
    if isinstance(x, np.generic | int | float):
        return np.asarray(x), lambda result: result[()]
    if is_instance(x, "jax", "Array"):
        return _from_jax(x, name), lambda result: _to_jax(result, x)
    if is_instance(x, "PIL.Image", "Image"):
        return from_pillow(x, name)
    if is_instance(x, "mlx.core", "array"):  # its memory is the host's, whatever device it reports
        return _from_mlx(x), _to_mlx
    if hasattr(x, "__cuda_array_interface__"):
        raise _not_on_host(name, "a CUDA device", f"{name}.get() or its library's equivalent")
    if hasattr(x, "__dlpack__"):
        array = _from_dlpack(x, name)
        return array, (lambda result: _to_namespace(result, x)) if hasattr(x, "__array_namespace__") else None
    return _from_anything(x, name), None


def refuse_unwritable(out: Any, name: str) -> None:
    if is_instance(out, "jax", "Array") or is_instance(out, "mlx.core", "array"):
        raise TypeError(f"{name} is a JAX or MLX array, and those are immutable; leave it out")
    if is_instance(out, "torch", "Tensor") and out.is_neg():
        raise ValueError(f"{name} is a negated view; pass {name}.resolve_neg()")


def writable_view(out: Any, name: str = "out") -> NDArray[Any]:
    """A numpy.ndarray whose memory is that of `out`."""
    if not (isinstance(out, np.ndarray) or hasattr(out, "__dlpack__")) or isinstance(out, np.generic):
        raise TypeError(f"{name} is {show(out)}; it must be a writable array")
    refuse_unwritable(out, name)
    array, _ = _view(out, name)
    if not array.flags.writeable:
        raise ValueError(f"{name} is read-only; it must be a writable array")
    refuse_broadcast(array, name)
    return array


def refuse_broadcast(out: Any, name: str) -> None:
    if (
        0 in out.strides
        and 0 not in out.shape
        and any(n > 1 and not step for n, step in zip(out.shape, out.strides, strict=True))
    ):
        raise ValueError(f"{name} has strides {out.strides}, so its elements share memory; pass a copy")


def note_written(out: Any) -> None:
    """Autograd must learn that a tensor has changed, as it may have saved it for a backward pass."""
    if is_instance(out, "torch", "Tensor") and not out.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(out)


def _being_traced(name: str) -> TypeError:
    return TypeError(
        f"torch is tracing {name}, and the trace would hold this one result as a constant; "
        "call pyacl outside the traced function"
    )


def _not_on_host(name: str, place: object, remedy: str) -> TypeError:
    return TypeError(f"{name} is on {place}, not in host memory; copy it there first, with {remedy}")


def is_being_compiled() -> bool:
    """Whether torch.compile is following pyacl's own code, which it would only break up and slow down."""
    torch = sys.modules.get("torch")
    return torch is not None and hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling()


def uncompiled(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return sys.modules["torch"].compiler.disable(function)(*arguments, **keywords)


def is_traced(x: Any) -> bool:
    """Whether a tensor has no values of its own to read, or torch records what is done to it."""
    native = sys.modules["torch"]._C
    if x._python_dispatch or x.is_meta:
        return True
    has_modes = native._len_torch_dispatch_stack() or native._is_torch_function_mode_enabled()
    proxies = has_modes and sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(proxies and proxies.get_proxy_mode())


def is_differentiated(x: Any) -> bool:
    torch = sys.modules["torch"]
    if (x.requires_grad and torch.is_grad_enabled()) or torch._C._are_functorch_transforms_active():
        return True
    forward = torch.autograd.forward_ad
    return bool(forward._current_level >= 0 and forward.unpack_dual(x).tangent is not None)


def is_plain_tensor(x: Any) -> bool:
    torch = sys.modules["torch"]
    return x.layout is torch.strided and not x.is_nested and not torch._C._is_tracing()


def check_tensor(x: Any, name: str) -> Any:
    """A tensor whose memory holds the values of `x`."""
    torch = sys.modules["torch"]
    if torch._C._is_tracing() or (is_traced(x) and not x.is_meta):
        raise _being_traced(name)
    if x.requires_grad and torch.is_grad_enabled():
        raise TypeError(f"{name} requires grad, and no gradient would be recorded; pass {name}.detach()")
    if x.layout is not torch.strided or x.is_nested:
        raise TypeError(f"{name} is a sparse or nested tensor; pass a dense one, such as {name}.to_dense()")
    return x.resolve_neg() if x.is_neg() else x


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


def view_of_tensor(x: Any, name: str) -> NDArray[Any]:
    """For one that `check_tensor` gave."""
    if not x.is_cpu:
        raise _not_on_host(name, f"device '{x.device}'", f"{name}.cpu()")
    is_bfloat16 = dtype_of_tensor(x, name) is BFLOAT16_BITS
    try:
        array: NDArray[Any] = (x.view(sys.modules["torch"].int16) if is_bfloat16 else x).numpy()
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{name} must be a plain tensor: {error}") from None
    return array.view(BFLOAT16_BITS) if is_bfloat16 else array


def to_torch(result: NDArray[Any]) -> Any:
    torch = sys.modules["torch"]
    if dtype_name(result.dtype) == "bfloat16":
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)


def refuse_tracer(x: Any, name: str) -> None:
    if is_instance(x, "jax.core", "Tracer"):
        raise TypeError(
            f"{name} is being traced by JAX; call pyacl outside jit, or through jax.pure_callback"
        )


def keeping_64_bits() -> Any:
    """JAX would otherwise narrow int64 indices to int32 without a word."""
    jax = sys.modules["jax"]
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def _from_jax(x: Any, name: str) -> NDArray[Any]:
    refuse_tracer(x, name)
    for device in x.devices():
        if device.platform != "cpu":
            raise _not_on_host(name, f"device '{device}'", f"jax.device_get({name})")
    return np.asarray(x)


def _to_jax(result: NDArray[Any], x: Any) -> Any:
    jax = sys.modules["jax"]
    device = min(x.devices(), key=lambda device: device.id)
    if result.itemsize < 8:
        return jax.device_put(result, device)
    with keeping_64_bits():
        return jax.device_put(result, device)


def _from_mlx(x: Any) -> NDArray[Any]:
    mlx = sys.modules["mlx.core"]
    if x.dtype == mlx.bfloat16:
        return np.asarray(x.view(mlx.uint16)).view(numpy_dtype("bfloat16"))
    return np.asarray(x)


def _to_mlx(result: NDArray[Any]) -> Any:
    mlx, name = sys.modules["mlx.core"], dtype_name(result.dtype)
    if name == "bfloat16":
        return mlx.array(result.view(np.uint16)).view(mlx.bfloat16)
    return mlx.array(result, mlx.float64 if name == "float64" else None)  # it would narrow that


def _from_dlpack(x: Any, name: str) -> NDArray[Any]:
    kind = x.__dlpack_device__()[0] if hasattr(x, "__dlpack_device__") else _HOST_MEMORY[0]
    # array-api-strict's extra devices are make-believe, whatever codes they report.
    if kind not in _HOST_MEMORY and not type(x).__module__.startswith("array_api_strict"):
        raise _not_on_host(
            name, f"a CUDA or other device (DLPack type {int(kind)})", "its library's transfer"
        )
    producer = _Producer(x)
    try:
        array = np.from_dlpack(producer)  # type: ignore[arg-type,unused-ignore]
    except (BufferError, RuntimeError, ValueError) as error:
        raise TypeError(f"{name} cannot be read through DLPack ({error}); pass a NumPy array") from None
    if not array.flags.writeable and producer.is_writable:  # NumPy 2.1 imports everything read-only
        interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
        array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    return array.view(numpy_dtype("bfloat16")) if producer.is_bfloat16 else array


class _Producer:
    """Passes an array's capsule on in a form that NumPy accepts, and notes what NumPy would lose."""

    def __init__(self, array: Any) -> None:
        self._array, self.is_bfloat16, self.is_writable = array, False, False

    def __dlpack__(self, /, **keywords: object) -> object:
        try:
            capsule = self._array.__dlpack__(**keywords)
        except ValueError:  # how some older namespaces refuse DLPack 1's keywords
            capsule = self._array.__dlpack__()
        self.is_bfloat16, self.is_writable = _core.prepare_capsule(capsule)
        return capsule


def _to_namespace(result: NDArray[Any], x: Any) -> Any:
    return x.__array_namespace__().asarray(result, **({"device": x.device} if hasattr(x, "device") else {}))


def _from_anything(x: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asanyarray(x)
    except ValueError as error:
        raise ValueError(f"{name} is {show(x)}, which is not a regular array: {error}") from None
    if is_instance(x, "pyacl", "YUV"):
        raise TypeError(f"{name} is a YUV frame, which only preprocess takes")
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise TypeError(f"{name} is {show(x)}; it must be an array, a nested list of numbers or a PIL image")
    refuse_mask(array, name, only_if_used=True)
    return np.asarray(array)
