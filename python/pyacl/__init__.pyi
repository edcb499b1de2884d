"""What a type checker knows: which kind of array each call gives back.

A NumPy array gives one, torch, array-API, Dask and device arrays give their own kind, and anything else
gives a NumPy array. An `out` of another kind is returned as it is. The functions' own modules document them.
"""

# Overloads go from particular arrays to any object, so they overlap by design.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Sequence
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypedDict, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar, Unpack

from ._arrays.device_array import DeviceArray as DeviceArray
from ._arrays.devices import Device as Device
from ._arrays.devices import devices as devices
from ._arrays.devices import synchronize as synchronize
from ._base.arguments import AxesLike, BoxLike, Limits, Padding, Sizes
from ._base.dtypes import DType
from ._base.info import Status as Status
from ._base.info import TensorInfo as TensorInfo
from ._base.names import (
    Border,
    Borders,
    Fit,
    FitLibrary,
    Library,
    Method,
    Mode,
    NamedPadding,
    Rounding,
    Sampling,
)
from ._base.quant import Quant as Quant
from ._core import DeviceError as DeviceError
from ._ops import configured
from ._ops.preprocess.placement import Placement as Placement
from ._ops.preprocess.placement import placement as placement
from ._ops.preprocess.yuv import YUV as YUV
from ._run.settings import cpu_isa as cpu_isa
from ._run.settings import get_num_threads as get_num_threads
from ._run.settings import set_num_threads as set_num_threads

__version__: str
__all__ = [
    "YUV",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Floor",
    "Placement",
    "Pool1d",
    "Pool2d",
    "Pool3d",
    "Quant",
    "Scale",
    "Status",
    "TensorInfo",
    "asarray",
    "cpu_isa",
    "dequantize",
    "devices",
    "floor",
    "get_num_threads",
    "pad",
    "placement",
    "pool1d",
    "pool2d",
    "pool3d",
    "preprocess",
    "quantize",
    "scale",
    "set_num_threads",
    "synchronize",
    "unpool2d",
    "unpool3d",
]

class _ArrayApi(Protocol):
    def __array_namespace__(self) -> Any: ...

class _Torch(Protocol):
    def requires_grad_(self) -> Any: ...

class _Dask(Protocol):
    @property
    def numblocks(self) -> Any: ...

class _Labelled(Protocol):
    @property
    def coords(self) -> Any: ...

_Item = TypeVar("_Item", bound=np.generic)
_Own = TypeVar("_Own", bound=_ArrayApi | _Torch | _Dask | DeviceArray)
_Out = TypeVar("_Out")
_Indexed = TypeVar("_Indexed", bound=bool, default=bool, covariant=True)
_Array: TypeAlias = NDArray[Any]
_Indices: TypeAlias = NDArray[np.int64]
_Reals: TypeAlias = float | Sequence[float] | _Array
_ArrayOut: TypeAlias = _Array | tuple[_Array | None, _Array | None] | None

class _Where(TypedDict, total=False):
    device: str | Device | None

class _Layout(_Where, total=False):
    layout: str | None
    axes: AxesLike | None

class _Input(_Layout, total=False):
    quant: Quant | None

class _Windows(_Where, total=False):
    stride: Sizes | None
    padding: Padding | NamedPadding
    dilation: Sizes
    ceil_mode: bool
    output_size: Sizes | None
    border: Borders
    border_value: float
    out_quant: Quant | None
    rounding: Rounding
    nodata: float | None
    min_valid: float | None

class _PoolInOwnDType(_Windows, _Input, total=False):
    mode: Literal["max", "min", "avg", "l2", "majority", "median"]

class _ConfiguredPool(_Windows, total=False):
    mode: Mode
    dtype: DType | None

class _Pool(_ConfiguredPool, _Input, total=False): ...

class _ScaleInOwnDType(_Input, total=False):
    factor: _Reals | None
    method: Method
    antialias: bool | None
    sampling: Sampling | None
    box: BoxLike | None
    cubic_a: float | None
    like: Library | None
    border: Borders | None
    border_value: float
    min_valid: float | None
    out_quant: Quant | None
    nodata: float | None
    alpha: bool | None
    clip: Limits | None

class _Scale(_ScaleInOwnDType, total=False):
    dtype: DType | None

class _Pad(_Input, total=False):
    border: Border
    border_value: float

class _Quantize(_Where, total=False):
    rounding: Rounding

class _Preprocess(_Where, total=False):
    fit: Fit
    resize: int | None
    box: BoxLike | Sequence[BoxLike] | None
    method: Method
    antialias: bool | None
    like: Library | None
    border_value: _Reals
    rescale: float | None
    mean: _Reals
    std: _Reals
    swap_rb: bool
    dtype: DType
    out_quant: Quant | None
    layout: str | None
    out_layout: str
    channels: Sequence[int] | None
    orientation: int | Sequence[int] | Literal["exif"] | None
    fit_like: FitLibrary | None

@overload
def pool2d(
    x: NDArray[_Item],
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[False] = False,
    out: _Array | None = None,
    **options: Unpack[_PoolInOwnDType],
) -> NDArray[_Item]: ...
@overload
def pool2d(
    x: _Array,
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[False] = False,
    out: _Array | None = None,
    **options: Unpack[_Pool],
) -> _Array: ...
@overload
def pool2d(
    x: _Labelled,
    kernel: Sizes | None = None,
    *,
    return_indices: bool = False,
    out: object = None,
    **options: Unpack[_Pool],
) -> Any: ...
@overload
def pool2d(
    x: NDArray[_Item],
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[True],
    out: _ArrayOut = None,
    **options: Unpack[_Pool],
) -> tuple[NDArray[_Item], _Indices]: ...
@overload
def pool2d(
    x: _Own,
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[False] = False,
    out: None = None,
    **options: Unpack[_Pool],
) -> _Own: ...
@overload
def pool2d(
    x: _Own,
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[True],
    out: None = None,
    **options: Unpack[_Pool],
) -> tuple[_Own, _Own]: ...
@overload
def pool2d(
    x: object,
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[False] = False,
    out: None = None,
    **options: Unpack[_Pool],
) -> _Array: ...
@overload
def pool2d(
    x: object,
    kernel: Sizes | None = None,
    *,
    return_indices: Literal[True],
    out: None = None,
    **options: Unpack[_Pool],
) -> tuple[_Array, _Indices]: ...
@overload
def pool2d(
    x: object,
    kernel: Sizes | None = None,
    *,
    return_indices: bool = False,
    out: object = None,
    **options: Unpack[_Pool],
) -> Any: ...

pool1d = pool2d
pool3d = pool2d

@overload
def scale(
    x: NDArray[_Item],
    size: Sizes | None = None,
    *,
    out: _Array | None = None,
    **options: Unpack[_ScaleInOwnDType],
) -> NDArray[_Item]: ...
@overload
def scale(
    x: _Array, size: Sizes | None = None, *, out: _Array | None = None, **options: Unpack[_Scale]
) -> _Array: ...
@overload
def scale(x: _Labelled, size: Sizes | None = None, *, out: None = None, **options: Unpack[_Scale]) -> Any: ...
@overload
def scale(x: _Own, size: Sizes | None = None, *, out: None = None, **options: Unpack[_Scale]) -> _Own: ...
@overload
def scale(x: object, size: Sizes | None = None, *, out: None = None, **options: Unpack[_Scale]) -> _Array: ...
@overload
def scale(x: object, size: Sizes | None = None, *, out: _Out, **options: Unpack[_Scale]) -> _Out: ...
@overload
def floor(
    x: NDArray[_Item], /, *, out: _Array | None = None, **options: Unpack[_Where]
) -> NDArray[_Item]: ...
@overload
def floor(x: _Own, /, *, out: None = None, **options: Unpack[_Where]) -> _Own: ...
@overload
def floor(x: object, /, *, out: None = None, **options: Unpack[_Where]) -> _Array: ...
@overload
def floor(x: object, /, *, out: _Out, **options: Unpack[_Where]) -> _Out: ...
@overload
def pad(
    x: NDArray[_Item], padding: Padding, *, out: _Array | None = None, **options: Unpack[_Pad]
) -> NDArray[_Item]: ...
@overload
def pad(x: _Labelled, padding: Padding, *, out: None = None, **options: Unpack[_Pad]) -> Any: ...
@overload
def pad(x: _Own, padding: Padding, *, out: None = None, **options: Unpack[_Pad]) -> _Own: ...
@overload
def pad(x: object, padding: Padding, *, out: None = None, **options: Unpack[_Pad]) -> _Array: ...
@overload
def pad(x: object, padding: Padding, *, out: _Out, **options: Unpack[_Pad]) -> _Out: ...
@overload
def unpool2d(
    y: NDArray[_Item], indices: object, size: Sizes, *, out: _Array | None = None, **options: Unpack[_Layout]
) -> NDArray[_Item]: ...
@overload
def unpool2d(
    y: _Labelled, indices: object, size: Sizes, *, out: None = None, **options: Unpack[_Layout]
) -> Any: ...
@overload
def unpool2d(
    y: _Own, indices: object, size: Sizes, *, out: None = None, **options: Unpack[_Layout]
) -> _Own: ...
@overload
def unpool2d(
    y: object, indices: object, size: Sizes, *, out: None = None, **options: Unpack[_Layout]
) -> _Array: ...
@overload
def unpool2d(y: object, indices: object, size: Sizes, *, out: _Out, **options: Unpack[_Layout]) -> _Out: ...

unpool3d = unpool2d

@overload
def quantize(
    x: _Array, quant: Quant, dtype: DType, *, out: _Array | None = None, **options: Unpack[_Quantize]
) -> _Array: ...
@overload
def quantize(
    x: _Own, quant: Quant, dtype: DType, *, out: None = None, **options: Unpack[_Quantize]
) -> _Own: ...
@overload
def quantize(
    x: object, quant: Quant, dtype: DType, *, out: None = None, **options: Unpack[_Quantize]
) -> _Array: ...
@overload
def quantize(x: object, quant: Quant, dtype: DType, *, out: _Out, **options: Unpack[_Quantize]) -> _Out: ...
@overload
def dequantize(
    x: _Array, quant: Quant, dtype: DType = "float32", *, out: _Array | None = None, **options: Unpack[_Where]
) -> _Array: ...
@overload
def dequantize(
    x: _Own, quant: Quant, dtype: DType = "float32", *, out: None = None, **options: Unpack[_Where]
) -> _Own: ...
@overload
def dequantize(
    x: object, quant: Quant, dtype: DType = "float32", *, out: None = None, **options: Unpack[_Where]
) -> _Array: ...
@overload
def dequantize(
    x: object, quant: Quant, dtype: DType = "float32", *, out: _Out, **options: Unpack[_Where]
) -> _Out: ...
@overload
def preprocess(
    images: _Array | Sequence[_Array],
    size: Sizes,
    *,
    out: _Array | None = None,
    **options: Unpack[_Preprocess],
) -> _Array: ...
@overload
def preprocess(
    images: _Own | Sequence[_Own], size: Sizes, *, out: None = None, **options: Unpack[_Preprocess]
) -> _Own: ...
@overload
def preprocess(
    images: object, size: Sizes, *, out: None = None, **options: Unpack[_Preprocess]
) -> _Array: ...
@overload
def preprocess(images: object, size: Sizes, *, out: _Out, **options: Unpack[_Preprocess]) -> _Out: ...
@overload
def asarray(x: object, device: Literal["cpu"]) -> _Array: ...
@overload
def asarray(x: object, device: str | Device | None = None) -> DeviceArray: ...

class _KeepsKind:
    @overload
    def __call__(self, x: NDArray[_Item], out: _Array | None = None) -> NDArray[_Item]: ...
    @overload
    def __call__(self, x: _Own, out: None = None) -> _Own: ...
    @overload
    def __call__(self, x: object, out: None = None) -> _Array: ...
    @overload
    def __call__(self, x: object, out: _Out) -> _Out: ...

class _MayIndex(Generic[_Indexed]):
    @overload
    def __call__(
        self: _MayIndex[Literal[False]], x: NDArray[_Item], out: _Array | None = None
    ) -> NDArray[_Item]: ...
    @overload
    def __call__(
        self: _MayIndex[Literal[True]], x: NDArray[_Item], out: _ArrayOut = None
    ) -> tuple[NDArray[_Item], _Indices]: ...
    @overload
    def __call__(self: _MayIndex[Literal[False]], x: _Own, out: None = None) -> _Own: ...
    @overload
    def __call__(self: _MayIndex[Literal[True]], x: _Own, out: None = None) -> tuple[_Own, _Own]: ...
    @overload
    def __call__(self, x: object, out: object = None) -> Any: ...

class Scale(_KeepsKind, configured.Scale): ...
class Floor(_KeepsKind, configured.Floor): ...

class Pool2d(_MayIndex[_Indexed], configured.Pool2d):
    @overload
    def __init__(
        self: Pool2d[Literal[False]],
        info: TensorInfo,
        kernel: Sizes | None = None,
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
    @overload
    def __init__(
        self: Pool2d[Literal[True]],
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
    @overload
    def __init__(
        self,
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        return_indices: bool,
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...

class Pool3d(_MayIndex[_Indexed], configured.Pool3d):
    @overload
    def __init__(
        self: Pool3d[Literal[False]],
        info: TensorInfo,
        kernel: Sizes | None = None,
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
    @overload
    def __init__(
        self: Pool3d[Literal[True]],
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
    @overload
    def __init__(
        self,
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        return_indices: bool,
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...

class Pool1d(_MayIndex[_Indexed], configured.Pool1d):
    @overload
    def __init__(
        self: Pool1d[Literal[False]],
        info: TensorInfo,
        kernel: Sizes | None = None,
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
    @overload
    def __init__(
        self: Pool1d[Literal[True]],
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
    @overload
    def __init__(
        self,
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        return_indices: bool,
        **options: Unpack[_ConfiguredPool],
    ) -> None: ...
