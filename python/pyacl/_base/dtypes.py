"""The supported dtypes, known by their NumPy names."""

from typing import Any, Protocol

import numpy as np

from .errors import show

FLOATS = ("float16", "bfloat16", "float32", "float64")
QUANTIZED = ("uint8", "int8", "uint16", "int16")
NAMES = (*FLOATS, *QUANTIZED, "uint32", "int32", "uint64", "int64", "bool")

#: Carries bfloat16, which NumPy lacks, between torch and the kernels without ml_dtypes.
BFLOAT16_BITS = np.dtype([("bfloat16", np.uint16)])
INDEX = np.dtype(np.int64)

_names: dict[np.dtype[Any], str] = {np.dtype(name): name for name in NAMES if name != "bfloat16"}
_names[BFLOAT16_BITS] = "bfloat16"


class _ForeignDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...


#: A name, NumPy's dtype or scalar type, or torch's dtype.
DType = str | type | np.dtype[Any] | _ForeignDType


def any_dtype_name(dtype: np.dtype[Any]) -> str:
    return _names.get(dtype) or dtype.name  # NumPy takes microseconds to work a name out


def dtype_name(dtype: np.dtype[Any], argument: str = "x") -> str:
    """The name of an array's dtype, in either byte order. An unsupported one is a TypeError."""
    name = any_dtype_name(dtype)
    if name in NAMES:
        return name
    if dtype.kind == "c":
        advice = "pass the real and imaginary parts separately, each as"
    else:
        advice = "convert it with astype() to"
    raise TypeError(f"{argument} has dtype {dtype}; {advice} one of {', '.join(NAMES)}")


def requested_name(dtype: object, argument: str = "dtype") -> str:
    """The name of what a caller gave as a dtype: a name, or NumPy's, torch's or another library's object."""
    if isinstance(dtype, str) and dtype in NAMES:
        return dtype
    try:
        if dtype is not None and not isinstance(dtype, np.generic):  # NumPy would take these too
            return dtype_name(np.dtype(dtype))  # type: ignore[call-overload]
    except (TypeError, ValueError, SyntaxError):
        # Libraries with dtype classes of their own print them as "torch.uint8".
        name = "" if isinstance(dtype, str | int) else str(dtype).rpartition(".")[2]
        if name in NAMES:
            return name
    raise TypeError(f"{argument} is {show(dtype)}; it must be one of {', '.join(NAMES)}")


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The native dtype of that name. For bfloat16 it is ml_dtypes', or failing that `BFLOAT16_BITS`."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes  # noqa: F401  (registers the name with NumPy)
    except ImportError:
        return BFLOAT16_BITS
    return np.dtype("bfloat16")


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """In this machine's byte order, and without metadata, which a cached job would hand to later calls."""
    return dtype if dtype.isnative and dtype.metadata is None else np.dtype(dtype.type)


def integer_range(name: str) -> tuple[int, int]:
    """The least and the greatest value of an integer dtype or of bool."""
    if name == "bool":
        return 0, 1
    bits = int(name.rpartition("t")[2])
    return (0, 2**bits - 1) if name[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
