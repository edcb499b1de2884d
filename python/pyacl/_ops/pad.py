"""Padding as an operator of its own."""

from typing import Any

import numpy as np

from .. import _core
from .._arrays.devices import Device
from .._base.arguments import AxesLike, Padding, choice, margins, rank_of
from .._base.dtypes import dtype_name
from .._base.errors import show
from .._base.layout import Shape, spatial_axes
from .._base.names import Border
from .._base.quant import Quant, border_element, quant_pair
from .._jobs.kinds import PadJob
from .._jobs.specs import PadSpec
from .._run.job import Job
from .function import Function


def _prepare_pad(
    shape: Shape,
    dtype: np.dtype[Any],
    padding: object,
    layout: object,
    border: object,
    border_value: object,
    quant: object,
    axes: object,
) -> Job:
    name = dtype_name(dtype)
    if isinstance(padding, str):
        raise ValueError(
            f"padding is {show(padding)}; with no window it must be an int, or one entry per axis"
        )
    spatial = spatial_axes(layout, axes, shape, rank_of("padding", padding))
    border = choice("border", border, [name for name in _core.BORDERS if name != "exclude"])
    element = border_element(border_value, name, quant_pair(quant, None, name)[0], border)
    return PadJob(PadSpec(margins(padding, len(spatial)), border, element), shape, dtype, spatial)


_PAD = Function("pad", _prepare_pad, takes_axes=True)


def pad(
    x: Any,
    padding: Padding,
    *,
    layout: str | None = None,
    axes: AxesLike | None = None,
    border: Border = "constant",
    border_value: float = 0,
    quant: Quant | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Surrounds the spatial axes with a border.

    Args:
        x: An array of any supported library, dtype and strides. The result is of the same kind.
        padding: One int for all the layout's spatial axes, or for each of one to three axes an int
            or (before, after).
        layout: A letter per axis, as for `scale`.
        axes: In place of `layout`: the spatial axes by position, in the order of the other arguments. Names
            of dimensions give an xarray.DataArray back.
        border: "constant", "replicate", "reflect", "symmetric" or "wrap".
        border_value: The real value of a constant border.
        quant: How the input's integers stand for real values. With it, 0 pads with the zero point.
        out: An array to fill and return.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where `x` is.

    >>> pyacl.pad([[1, 2, 3]], (0, 2), border="reflect")
    array([[3, 2, 1, 2, 3, 2, 1]])
    """
    return _core.dispatch(_PAD, x, out, device, (padding, layout, border, border_value, quant, axes))
