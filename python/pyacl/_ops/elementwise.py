"""Floor, quantize and dequantize."""

from typing import Any

import numpy as np

from .. import _core
from .._arrays.devices import Device
from .._base.arguments import choice
from .._base.dtypes import FLOATS, QUANTIZED, DType, dtype_name, requested_name
from .._base.layout import ELEMENTWISE, Axes, Shape
from .._base.names import Rounding
from .._base.quant import Quant, checked_quant
from .._jobs.specs import ElementwiseSpec
from .._run.job import Job
from .function import Function


def prepare_floor(shape: Shape, dtype: np.dtype[Any]) -> Job:
    return Job(ElementwiseSpec("floor", dtype_name(dtype)), shape, dtype, ELEMENTWISE)


def _prepare_quantize(
    shape: Shape, dtype: np.dtype[Any], quant: object, stored: object, rounding: object
) -> Job:
    name = _result_name(stored, QUANTIZED)
    checked = checked_quant("quant", quant, name, may_have_axis=True)
    spec = ElementwiseSpec("quantize", name, checked, choice("rounding", rounding, _core.ROUNDINGS))
    return Job(spec, shape, dtype, _channel_axes(checked, shape))


def _prepare_dequantize(shape: Shape, dtype: np.dtype[Any], quant: object, real: object) -> Job:
    name = _result_name(real, FLOATS)
    checked = checked_quant("quant", quant, dtype_name(dtype), may_have_axis=True)
    return Job(ElementwiseSpec("dequantize", name, checked), shape, dtype, _channel_axes(checked, shape))


def _channel_axes(quant: Quant, shape: Shape) -> Axes:
    if quant.axis is None:
        return ELEMENTWISE
    if not -len(shape) <= quant.axis < len(shape) or shape[quant.axis] != len(quant.scale):
        raise ValueError(
            f"quant has {len(quant.scale)} scales for axis {quant.axis}, but x has shape {shape}"
        )
    return Axes((quant.axis % len(shape),))


def _result_name(dtype: object, allowed: tuple[str, ...]) -> str:
    name = requested_name(dtype)
    if name not in allowed:
        raise TypeError(f"dtype is {name}; it must be one of {', '.join(allowed)}")
    return name


_FLOOR = Function("floor", prepare_floor)
_QUANTIZE = Function("quantize", _prepare_quantize)
_DEQUANTIZE = Function("dequantize", _prepare_dequantize)


def floor(x: Any, /, *, out: Any = None, device: str | Device | None = None) -> Any:
    """Rounds each element down, exactly. Integers come back unchanged, in a new array.

    Args:
        x: An array of any supported library, shape and strides, and of any dtype but bool.
        out: An array to fill and return. It may be `x`.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where `x` is.

    >>> pyacl.floor(np.array([-0.5, -0.0, 2.7, np.inf], np.float32))
    array([-1., -0.,  2., inf], dtype=float32)
    """
    return _core.dispatch(_FLOOR, x, out, device, ())


def quantize(
    x: Any,
    quant: Quant,
    dtype: DType,
    *,
    rounding: Rounding = "half_even",
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Stores real values as integers: `round(x / scale) + zero_point`, saturated.

    The division is in float32, and NaN becomes the zero point.

    Args:
        x: An array of real values.
        quant: The scale and the zero point, or a pair for each channel.
        dtype: uint8, int8, uint16 or int16.
        rounding: Where ties go: "half_even", "half_away" (from zero) or "half_up".
        out: An array to fill and return.
        device: As for `floor`.

    >>> pyacl.quantize([-1.0, 0.25, 99.0], pyacl.Quant(0.25, 10), "uint8")
    array([  6,  11, 255], dtype=uint8)
    """
    return _core.dispatch(_QUANTIZE, x, out, device, (quant, dtype, rounding))


def dequantize(
    x: Any, quant: Quant, dtype: DType = "float32", *, out: Any = None, device: str | Device | None = None
) -> Any:
    """The real values that stored integers stand for: `scale * (x - zero_point)`.

    Args:
        x: An array of uint8, int8, uint16 or int16.
        quant: The scale and the zero point, or a pair for each channel.
        dtype: float16, bfloat16, float32 or float64.
        out: An array to fill and return.
        device: As for `floor`.

    >>> pyacl.dequantize(np.array([-3, 12], np.int8), pyacl.Quant.fixed_point(2))
    array([-0.75,  3.  ], dtype=float32)
    """
    return _core.dispatch(_DEQUANTIZE, x, out, device, (quant, dtype))
