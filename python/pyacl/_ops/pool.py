"""`pool1d`, `pool2d` and `pool3d`, and the checks of their arguments."""

import functools
from typing import Any

import numpy as np

from .. import _core
from .._arrays.devices import Device
from .._base.arguments import (
    AxesLike,
    Margins,
    Padding,
    Sizes,
    choice,
    choices,
    flag,
    integer,
    margins,
    per_axis,
)
from .._base.dtypes import FLOATS, DType, dtype_name
from .._base.errors import show
from .._base.layout import Shape, spatial_axes
from .._base.names import Borders, Mode, NamedPadding, Rounding
from .._base.quant import Quant, border_element, quant_pair
from .._base.results import checked_min_valid, checked_nodata, result_dtype
from .._jobs.kinds import PoolJob
from .._jobs.specs import PoolSpec
from .._run.job import Job
from .function import Function


def prepare_pool(
    rank: int,
    shape: Shape,
    input_dtype: np.dtype[Any],
    kernel: object,
    mode: object,
    stride: object,
    padding: object,
    dilation: object,
    ceil_mode: object,
    output_size: object,
    layout: object,
    border: object,
    border_value: object,
    return_indices: object,
    quant: object,
    out_quant: object,
    rounding: object,
    dtype: object,
    nodata: object,
    min_valid: object,
    axes: object,
) -> Job:
    name = dtype_name(input_dtype)
    spatial = spatial_axes(layout, axes, shape, rank)
    mode = choice("mode", mode, _core.MODES)
    result = _result_dtype(mode, name, dtype, quant)
    with_indices = flag("return_indices", return_indices)
    border = choices("border", border, rank, _core.BORDERS)
    rounding = choice("rounding", rounding, _core.ROUNDINGS)
    if rounding != "half_even" and result in FLOATS:
        raise ValueError(
            f"rounding is {rounding!r}, but it is for integer results, not {result}; leave it out"
        )
    if border != "exclude" and output_size is not None:
        raise ValueError(f"border is {border!r}, but the bins of output_size never leave x; leave it out")
    quant, out_quant = quant_pair(quant, out_quant, name)
    spec = PoolSpec(
        mode,
        *_windows(rank, kernel, stride, padding, dilation, ceil_mode, output_size),
        border,
        border_element(border_value, name, quant, border),
        with_indices,
        quant,
        out_quant,
        rounding,
        result,
        checked_nodata(nodata, name, result, quant=quant),
        min_valid=checked_min_valid(min_valid),
    )
    return PoolJob(spec, shape, input_dtype, spatial)


def _result_dtype(mode: str, name: str, dtype: object, quant: object) -> str:
    if dtype is not None and mode in ("max", "min", "majority"):
        raise ValueError(
            f"dtype is {show(dtype)}, but mode={mode!r} picks an element as it is; leave dtype out"
        )
    if mode in ("sum", "var", "std") and quant is not None:
        raise ValueError(
            f"mode is {mode!r}, which cannot be used with quant; dequantize first, or leave it out"
        )
    if mode in ("var", "std") and name not in FLOATS:
        name = "float64"
    if mode == "sum" and name not in FLOATS:
        name = "uint64" if name.startswith("u") else "int64"
    return result_dtype(dtype, name, quant)


def _windows(
    rank: int,
    kernel: object,
    stride: object,
    padding: object,
    dilation: object,
    ceil_mode: object,
    output_size: object,
) -> tuple[Shape, Shape, Shape, str | Margins, bool, Shape]:
    dilations = per_axis("dilation", dilation, rank, integer)
    sides = choice("padding", padding, _core.PADDINGS) if isinstance(padding, str) else margins(padding, rank)
    rounds_up = flag("ceil_mode", ceil_mode)
    if output_size is None:
        if kernel is None:
            raise ValueError("kernel and output_size are both None; give one of them")
        kernels = per_axis("kernel", kernel, rank, integer)
        strides = kernels if stride is None else per_axis("stride", stride, rank, integer)
        return kernels, strides, dilations, sides, rounds_up, ()

    for name, value, is_given in (
        ("kernel", kernel, kernel is not None),
        ("stride", stride, stride is not None),
        ("padding", padding, sides != ((0, 0),) * rank),
        ("dilation", dilation, max(dilations) > 1),
        ("ceil_mode", ceil_mode, rounds_up),
    ):
        if is_given:
            raise ValueError(
                f"{name} is {show(value)}, but output_size sets the windows; give one or the other"
            )
    return (), (), (), (), False, per_axis("output_size", output_size, rank, integer)


_POOL1D = Function("pool1d", functools.partial(prepare_pool, 1), takes_axes=True)
_POOL2D = Function("pool2d", functools.partial(prepare_pool, 2), takes_axes=True)
_POOL3D = Function("pool3d", functools.partial(prepare_pool, 3), takes_axes=True)


def pool2d(
    x: Any,
    kernel: Sizes | None = None,
    *,
    mode: Mode = "max",
    stride: Sizes | None = None,
    padding: Padding | NamedPadding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    output_size: Sizes | None = None,
    layout: str | None = None,
    axes: AxesLike | None = None,
    border: Borders = "exclude",
    border_value: float = 0,
    return_indices: bool = False,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_even",
    dtype: DType | None = None,
    nodata: float | None = None,
    min_valid: float | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Reduces each window of an image's height and width to one value.

    Args:
        x: An array of any supported library, dtype and strides. The result is of the same kind.
        kernel: The window's size: one int, or (h, w).
        mode: "max", "min", "sum", "avg", "l2" (root mean square), "median", "var", "std" or "majority"
            (ties to the smallest).
        stride: The step between windows. It defaults to `kernel`.
        padding: An int, one int or (before, after) per axis, "valid", "same" or "same_lower".
        dilation: The step between a window's taps.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        output_size: In place of `kernel`: pools adaptively to this size. 1 is global pooling.
        layout: A letter per axis, such as "NHWC". "HW" and "HWC" with up to 4 channels need none.
        axes: In place of `layout`: the spatial axes by position, in the order of the other arguments. Names
            of dimensions give an xarray.DataArray back.
        border: What the padding holds: "exclude" (nothing), "constant", "replicate", "reflect",
            "symmetric" or "wrap". It may be one of those for each axis.
        border_value: The real value of a constant border.
        return_indices: Whether to return (values, indices), with the int64 position `h * W + w`
            of each maximum or minimum.
        quant: How the input's integers stand for real values.
        out_quant: The same for the result. It defaults to `quant`.
        rounding: Where an integer result's ties go: "half_even", "half_away" or "half_up".
        dtype: The result's, for the modes that compute it. It is rounded to once, and saturates. Otherwise
            a sum of integers has 64 bits, and their "var" and "std" are float64.
        nodata: A stored value, or NaN, that marks missing elements. They do not count, and only a window of
            none but those gives it back. None is the fill value that a DataArray declares, if any.
        min_valid: With `nodata`, the fewest present taps that give a result: an int, or a float for their
            share of the taps inside the array.
        out: An array to fill and return. With `return_indices` it may be a pair.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where `x` is.

    >>> x = np.arange(16, dtype=np.float32).reshape(4, 4)
    >>> pyacl.pool2d(x, 2, mode="avg")
    array([[ 2.5,  4.5],
           [10.5, 12.5]], dtype=float32)
    """
    arguments = (kernel, mode, stride, padding, dilation, ceil_mode, output_size, layout, border,
                 border_value, return_indices, quant, out_quant, rounding, dtype, nodata, min_valid,
                 axes)  # fmt: skip
    return _core.dispatch(_POOL2D, x, out, device, arguments)


def pool3d(
    x: Any,
    kernel: Sizes | None = None,
    *,
    mode: Mode = "max",
    stride: Sizes | None = None,
    padding: Padding | NamedPadding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    output_size: Sizes | None = None,
    layout: str | None = None,
    axes: AxesLike | None = None,
    border: Borders = "exclude",
    border_value: float = 0,
    return_indices: bool = False,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_even",
    dtype: DType | None = None,
    nodata: float | None = None,
    min_valid: float | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Reduces each window of a volume's depth, height and width to one value.

    The arguments are those of `pool2d`, with sizes as (d, h, w). A 3-D array needs no `layout`.
    Indices are `(d * H + h) * W + w`.

    >>> labels = np.array([[[7, 7], [7, 2]], [[2, 9], [9, 7]]], np.uint32)
    >>> pyacl.pool3d(labels, 2, mode="majority")
    array([[[7]]], dtype=uint32)
    """
    arguments = (kernel, mode, stride, padding, dilation, ceil_mode, output_size, layout, border,
                 border_value, return_indices, quant, out_quant, rounding, dtype, nodata, min_valid,
                 axes)  # fmt: skip
    return _core.dispatch(_POOL3D, x, out, device, arguments)


def pool1d(
    x: Any,
    kernel: Sizes | None = None,
    *,
    mode: Mode = "max",
    stride: Sizes | None = None,
    padding: Padding | NamedPadding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    output_size: Sizes | None = None,
    layout: str | None = None,
    axes: AxesLike | None = None,
    border: Borders = "exclude",
    border_value: float = 0,
    return_indices: bool = False,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    rounding: Rounding = "half_even",
    dtype: DType | None = None,
    nodata: float | None = None,
    min_valid: float | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Reduces each window along one axis to one value.

    The arguments are those of `pool2d`. The layout's axis is W, as in "NCW". A 1-D array needs none.

    >>> pyacl.pool1d([1.0, 2.0, np.nan, 6.0], 3, stride=1, mode="avg", nodata=np.nan)
    array([1.5, 4. ])
    """
    arguments = (kernel, mode, stride, padding, dilation, ceil_mode, output_size, layout, border,
                 border_value, return_indices, quant, out_quant, rounding, dtype, nodata, min_valid,
                 axes)  # fmt: skip
    return _core.dispatch(_POOL1D, x, out, device, arguments)
