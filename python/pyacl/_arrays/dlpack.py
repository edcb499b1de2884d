"""Arrays in host memory that offer DLPack, those of the array API standard among them."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _core
from .._base.dtypes import numpy_dtype
from .operand import Array, InMemory, Operand, Wrapped, not_on_host

# DLPack's codes for memory that the CPU reads: its own, and CUDA's and ROCm's pinned memory.
_HOST_MEMORY = (1, 3, 11)


def of_producer(x: Any, name: str) -> Operand:
    array = _view(x, name)
    if not hasattr(x, "__array_namespace__"):
        return InMemory(array, name)
    place = {"device": x.device} if hasattr(x, "device") else {}
    return Wrapped(array, name, lambda result: x.__array_namespace__().asarray(result, **place))


def _view(x: Any, name: str) -> Array:
    kind = x.__dlpack_device__()[0] if hasattr(x, "__dlpack_device__") else _HOST_MEMORY[0]
    # array-api-strict's extra devices are make-believe, whatever codes they report.
    if kind not in _HOST_MEMORY and not type(x).__module__.startswith("array_api_strict"):
        raise not_on_host(name, f"a CUDA or other device (DLPack type {int(kind)})", "its library's transfer")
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
