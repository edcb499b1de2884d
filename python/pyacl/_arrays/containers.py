"""From any container to an Operand. A new container is an adapter, and its row in the table at the end.

No library is imported here: if an array is one of theirs, it is loaded already.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.dtypes import dtype_name, numpy_dtype
from .._base.errors import show
from . import cuda, dlpack, pillow, stores, tensors
from .labels.data_array import Labels, is_in_file, preferred_chunks
from .masks import masked_error, refuse_mask
from .operand import Array, InMemory, Lazy, OnDevice, Operand, Stored, Wrapped, not_on_host

#: Takes the container, and the argument's name for messages. It reads no elements that it need not.
Adapter = Callable[[Any, str], Operand]

_MOST_TYPES = 256
_by_type: dict[type, Adapter] = {}


def operand(x: Any, name: str = "x") -> Operand:
    adapter = _by_type.get(type(x))
    if adapter is None:
        if len(_by_type) >= _MOST_TYPES:
            _by_type.clear()
        adapters = (adapter for module, kind, adapter in _ADAPTERS if is_instance(x, module, kind))
        adapter = _by_type[type(x)] = next(adapters, _anything)
    return adapter(x, name)


def is_instance(x: object, module: str, name: str) -> bool:
    """Whether `x` is an instance of `module.name`, without importing that module."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(x, kind)


def is_store(x: object) -> bool:
    return any(is_instance(x, module, kind) for module, kind, _ in _STORES)


def _numpy(x: Any, name: str) -> Operand:
    if type(x) is not np.ndarray:
        refuse_mask(x, name)
        x = np.asarray(x)
    return InMemory(x, name)


def _scalar(x: Any, name: str) -> Operand:
    return Wrapped(np.asarray(x), name, lambda result: result[()])


def _jax(x: Any, name: str) -> Operand:
    if resident := cuda.of_jax(x, name):
        return resident
    for device in x.devices():
        if device.platform != "cpu":
            raise not_on_host(name, f"device '{device}'", f"jax.device_get({name})")

    def wrap(result: Array) -> Any:
        jax, device = sys.modules["jax"], min(x.devices(), key=lambda device: device.id)
        if result.itemsize < 8:
            return jax.device_put(result, device)
        with cuda.keeping_64_bits():
            return jax.device_put(result, device)

    return Wrapped(np.asarray(x), name, wrap, is_mutable=False)


def _jax_tracer(x: Any, name: str) -> Operand:
    raise TypeError(f"{name} is being traced by JAX; call pyacl outside jit, or through jax.pure_callback")


def _mlx(x: Any, name: str) -> Operand:
    """Whether its memory is the host's, whatever device it reports."""
    mlx = sys.modules["mlx.core"]

    def wrap(result: Array) -> Any:
        if dtype_name(result.dtype) == "bfloat16":
            return mlx.array(result.view(np.uint16)).view(mlx.bfloat16)
        return mlx.array(result, mlx.float64 if result.dtype == np.float64 else None)  # it would narrow that

    is_bfloat16 = x.dtype == mlx.bfloat16
    array = np.asarray(x.view(mlx.uint16)).view(numpy_dtype("bfloat16")) if is_bfloat16 else np.asarray(x)
    return Wrapped(array, name, wrap, is_mutable=False)


def _dask(x: Any, name: str) -> Operand:
    if any(size != size for size in x.shape):
        raise ValueError(
            f"{name} has shape {x.shape}; its chunk sizes must be known: call compute_chunk_sizes()"
        )
    if is_instance(x._meta, "numpy.ma", "MaskedArray"):
        raise masked_error(name)
    return Lazy(x, name)


def _data_array(x: Any, name: str) -> Operand:
    held = Stored(x.variable, name, preferred_chunks(x)) if is_in_file(x) else operand(x.data, name)
    held.metadata = Labels(x, name, held.dtype)
    return held


def _variable(x: Any, name: str) -> Operand:
    return _data_array(sys.modules["xarray"].DataArray(x), name)


def _yuv(x: Any, name: str) -> Operand:
    raise TypeError(f"{name} is a YUV frame, which only preprocess takes")


def _anything(x: Any, name: str) -> Operand:
    refuse_mask(x, name)
    if hasattr(x, "__cuda_array_interface__"):
        raise not_on_host(name, "a CUDA device", f"{name}.get() or its library's equivalent")
    if hasattr(x, "__dlpack__"):
        return dlpack.of_producer(x, name)
    try:
        array = np.asanyarray(x)
    except ValueError as error:
        raise ValueError(f"{name} is {show(x)}, which is not a regular array: {error}") from None
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise TypeError(f"{name} is {show(x)}; it must be an array, a nested list of numbers or a PIL image")
    refuse_mask(array, name, only_if_used=True)
    return InMemory(np.asarray(array), name)


_STORES: list[tuple[str, str, Adapter]] = [
    ("zarr", "Array", stores.of_zarr),
    ("h5py", "Dataset", stores.of_h5py),
    ("tensorstore", "TensorStore", stores.of_tensorstore),
]
#: A module, a class of it, and the adapter of that class's instances. The first row that fits counts.
_ADAPTERS: list[tuple[str, str, Adapter]] = [
    ("numpy", "ndarray", _numpy),
    ("numpy", "generic", _scalar),
    ("builtins", "int", _scalar),
    ("builtins", "float", _scalar),
    ("pyacl", "DeviceArray", OnDevice),
    ("pyacl", "YUV", _yuv),
    ("torch", "Tensor", tensors.of_tensor),
    ("torch.fx", "Proxy", tensors.of_proxy),
    ("cupy", "ndarray", cuda.of_cupy),
    ("jax.core", "Tracer", _jax_tracer),
    ("jax", "Array", _jax),
    ("mlx.core", "array", _mlx),
    ("PIL.Image", "Image", pillow.of_image),
    ("dask.array", "Array", _dask),
    ("dask.array.core", "Array", _dask),
    *_STORES,
    ("xarray", "DataArray", _data_array),
    ("xarray", "Variable", _variable),
]
