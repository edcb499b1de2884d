"""Floor, quantize and dequantize."""

import numpy as np

from .common import Expected, along, is_float


def floor(x):
    if not is_float(x.dtype):
        return Expected(x.copy())
    return Expected(np.floor(x.astype(np.float64)).astype(x.dtype))


def _pair(quant, x):
    pair = np.float32(quant.scale), np.int64(quant.zero_point)
    return pair if quant.axis is None else [along(each, quant.axis % x.ndim, x.ndim) for each in pair]


def quantize(x, quant, dtype, rounding="half_even"):
    scale, zero_point = _pair(quant, x)
    ratio = (x.astype(np.float32) / scale).astype(np.float64)
    rounded = {
        "half_even": np.rint(ratio),
        "half_away": np.copysign(np.floor(np.abs(ratio) + 0.5), ratio),
        "half_up": np.floor(ratio + 0.5),
    }[rounding]
    limits = np.iinfo(dtype)
    levels = np.where(np.isnan(ratio), 0, rounded) + zero_point
    return Expected(np.clip(levels, limits.min, limits.max).astype(dtype))


def dequantize(x, quant, dtype="float32"):
    scale, zero_point = _pair(quant, x)
    real = (x.astype(np.float64) - zero_point) * scale
    return Expected(real if np.dtype(dtype) == np.float64 else real.astype(np.float32).astype(dtype))
