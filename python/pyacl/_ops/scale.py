"""Resizing over one to three axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays.devices import Device
from .._base.arguments import (
    AxesLike,
    BoxLike,
    Limits,
    Sizes,
    as_sequence,
    choice,
    choices,
    finite,
    flag,
    integer,
    per_axis,
    rank_of,
)
from .._base.dtypes import DType, dtype_name
from .._base.errors import show
from .._base.layout import Shape, channel_axis, spatial_axes
from .._base.names import Borders, Library, Method, Sampling
from .._base.quant import Quant, border_element, quant_pair
from .._base.results import checked_clip, checked_min_valid, checked_nodata, result_dtype
from .._jobs.kinds import ScaleJob
from .._jobs.specs import Box, ScaleSpec
from .._run.job import Job
from .function import Function

_METHODS = {name: name for name in _core.METHODS} | {
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}


def method_name(method: object) -> str:
    return _METHODS[choice("method", method, _METHODS)]


def box_intervals(box: object, rank: int, name: str = "box") -> Box:
    entries = as_sequence(box)
    if entries is None:
        raise TypeError(
            f"{name} is {show(box)}; it must be a sequence with (start, stop) for each spatial axis"
        )
    pairs = [as_sequence(entry) or () for entry in entries[: rank + 1]]
    if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            f"{name} is {show(box)}; it must have (start, stop) for each of the {rank} spatial axes"
        )
    return tuple((finite(name, start), finite(name, stop)) for start, stop in pairs)


def prepare_scale(
    shape: Shape,
    input_dtype: np.dtype[Any],
    size: object,
    factor: object,
    method: object,
    antialias: object,
    sampling: object,
    box: object,
    cubic_a: object,
    like: object,
    layout: object,
    border: object,
    border_value: object,
    quant: object,
    out_quant: object,
    dtype: object,
    nodata: object,
    min_valid: object,
    alpha: object,
    clip: object,
    axes: object,
) -> Job:
    name = dtype_name(input_dtype)
    if (size is None) == (factor is None):
        raise ValueError(f"size is {show(size)} and factor is {show(factor)}; give exactly one of them")
    spatial = spatial_axes(layout, axes, shape, rank_of("size", size) or rank_of("factor", factor))
    border = None if border is None else choices("border", border, len(spatial), _core.BORDERS)
    quant, out_quant = quant_pair(quant, out_quant, name)
    result = result_dtype(dtype, name, quant)
    spec = ScaleSpec(
        result,
        None if size is None else per_axis("size", size, len(spatial), integer),
        None if factor is None else per_axis("factor", factor, len(spatial), finite),
        method_name(method),
        None if antialias is None else flag("antialias", antialias),
        None if sampling is None else choice("sampling", sampling, _core.SAMPLINGS),
        None if box is None else box_intervals(box, len(spatial)),
        None if cubic_a is None else finite("cubic_a", cubic_a),
        None if like is None else choice("like", like, _core.LIBRARIES),
        border,
        border_element(border_value, name, quant, border),
        quant,
        out_quant,
        checked_nodata(nodata, name, result, quant=quant),
        None if alpha is None else flag("alpha", alpha),
        clip=checked_clip(clip, result),
        min_valid=checked_min_valid(min_valid),
    )
    if spec.alpha:
        axis = channel_axis(layout, shape, spatial)
        if axis is None or shape[axis] < 2:
            raise ValueError(
                f"alpha=True needs an axis of two or more channels, and the input has shape {shape}"
            )
        if quant is not None:
            raise ValueError("alpha=True cannot be used with quant; dequantize first, or leave it out")
        spec = spec._replace(alpha_axis=axis, alpha_channels=shape[axis])
    return ScaleJob(spec, shape, input_dtype, spatial)


_SCALE = Function("scale", prepare_scale, takes_axes=True)


def scale(
    x: Any,
    size: Sizes | None = None,
    *,
    factor: float | Sequence[float] | None = None,
    method: Method = "linear",
    antialias: bool | None = None,
    sampling: Sampling | None = None,
    box: BoxLike | None = None,
    cubic_a: float | None = None,
    like: Library | None = None,
    layout: str | None = None,
    axes: AxesLike | None = None,
    border: Borders | None = None,
    border_value: float = 0,
    quant: Quant | None = None,
    out_quant: Quant | None = None,
    dtype: DType | None = None,
    nodata: float | None = None,
    min_valid: float | None = None,
    alpha: bool | None = None,
    clip: Limits | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Resizes a signal, an image or a volume.

    Args:
        x: An array of any supported library, dtype and strides. The result is of the same kind.
        size: (w,), (h, w), (d, h, w), or one int for all the layout's spatial axes.
        factor: In place of `size`: picks the size `max(1, floor(n * factor + 0.5))`.
        method: "nearest", "linear", "cubic", "lanczos", "spline" (cubic B-spline) or "area". For labels,
            "label" and "majority" give the one that weighs most under "linear" and "area".
        antialias: Whether to widen linear, cubic, lanczos and label when shrinking. Off by default.
        sampling: Where outputs sample the input: "center" (the default), "top_left" or "align_corners".
        box: The part of the input to resize, as (start, stop) per axis. Fractions are allowed, and it
            may reach into the border.
        cubic_a: The parameter of Keys' cubic, -0.5 by default.
        like: "pillow", "pillow12", "torch", "opencv" or "acl": gives that library's pixels, and its
            defaults for the arguments left at None.
        layout: A letter per axis, such as "NCHW". "W", "HW", "HWC" with up to 4 channels, and "DHW"
            with three sizes need none.
        axes: In place of `layout`: the spatial axes by position, in the order of the other arguments. Names
            of dimensions give an xarray.DataArray back.
        border: What lies outside: "exclude" (the default), "constant", "replicate" (the default of
            "spline"), "reflect", "symmetric" or "wrap". It may be one of those for each axis.
        border_value: The real value of a constant border.
        quant: How the input's integers stand for real values.
        out_quant: The same for the result. It defaults to `quant`.
        dtype: The result's. It is rounded to once, and saturates.
        nodata: A stored value, or NaN, that marks missing elements. The other taps share their weight;
            under cubic, lanczos, spline and `like`, an output that weighs one is missing. None is the fill
            value that a DataArray declares, if any.
        min_valid: With `nodata`, the fewest present taps that give a result: an int, or a float for their
            share of the weight.
        alpha: Whether the last channel is straight alpha, which then weighs the colours. None is False,
            but for an RGBA or LA Pillow image, unless `like` names a library that ignores alpha.
        clip: (low, high) for the result's stored values. One may be None. NaN and `nodata` stay.
        out: An array to fill and return.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where `x` is.

    >>> pyacl.scale(np.array([[0, 80]], np.uint8), (1, 5))
    array([[ 0,  8, 40, 72, 80]], dtype=uint8)
    """
    arguments = (size, factor, method, antialias, sampling, box, cubic_a, like, layout, border, border_value,
                 quant, out_quant, dtype, nodata, min_valid, alpha, clip, axes)  # fmt: skip
    return _core.dispatch(_SCALE, x, out, device, arguments)
