"""Scale. Positions are exact fractions, so ties and weights of zero are exact too."""

import math
from fractions import Fraction

import numpy as np

from .common import (
    NUMPY_PAD_MODES,
    Expected,
    along,
    append_slice,
    chosen,
    requantized,
    spatial_axes,
    stored_border,
)

RADIUS = {"linear": 1, "cubic": 2, "lanczos": 3}
HALF = Fraction(1, 2)


def _positions(first, step, count):
    """`first + i * step`, as numerators over one denominator."""
    denominator = math.lcm(first.denominator, step.denominator)
    steps = np.arange(count, dtype=np.int64 if denominator < 2**40 else object)
    return int(first * denominator) + steps * int(step * denominator), denominator


def _first_and_step(start, stop, outputs, sampling):
    step = (stop - start) / outputs
    if sampling == "align_corners":
        return start, (stop - start - 1) / (outputs - 1) if outputs > 1 else Fraction(0)
    return (start + step / 2 - HALF if sampling == "center" else start), step


def _nearest_taps(start, stop, outputs, sampling):
    first, step = _first_and_step(start, stop, outputs, sampling)
    numerators, denominator = _positions(first + (0 if sampling == "top_left" else HALF), step, outputs)
    return (numerators // denominator).astype(np.int64)


def _area_taps(size, start, stop, outputs):
    step = (stop - start) / outputs
    edges, unit = _positions(start, step, outputs + 1)
    taps = edges[:-1, None] // unit + np.arange(math.ceil(step) + 1)
    covered = np.minimum((taps + 1) * unit, edges[1:, None]) - np.maximum(taps * unit, edges[:-1, None])
    return np.minimum(taps, size - 1).astype(np.int64), np.maximum(covered, 0).astype(np.float64)


def _filter(method, t, a):
    if method == "linear":
        weights = 1 - t
    elif method == "cubic":
        weights = np.where(t < 1, (t - 1) * ((a + 2) * t * t - t - 1), a * (t - 1) * (t - 2) ** 2)
    else:
        weights = np.where((t > 0) & (t == np.rint(t)), 0, np.sinc(t) * np.sinc(t / 3))
    return np.where(t < RADIUS[method], weights, 0)


def _filter_taps(size, start, stop, outputs, method, antialias, sampling, cubic_a, border):
    """Indices and weights, a row per output. Index -1 is the constant border."""
    width = max((stop - start) / outputs, 1) if antialias else Fraction(1)
    reach = math.ceil(RADIUS[method] * width)
    numerators, unit = _positions(*_first_and_step(start, stop, outputs, sampling), outputs)
    taps = numerators[:, None] // unit + np.arange(-reach, reach + 2)
    distances = np.abs(taps * unit - numerators[:, None]).astype(np.float64) / float(width * unit)
    taps, weights = taps.astype(np.int64), _filter(method, distances, cubic_a)
    if border in NUMPY_PAD_MODES:
        margin = reach + 3
        return np.pad(np.arange(size), margin, NUMPY_PAD_MODES[border])[taps + margin], weights
    inside = (taps >= 0) & (taps < size)
    return np.where(inside, taps, -1), weights * inside if border == "exclude" else weights


def _apply(values, magnitude, axis, taps, weights, border_value):
    values, magnitude = (
        append_slice(values, axis, border_value),
        append_slice(magnitude, axis, abs(border_value)),
    )
    weights = weights / weights.sum(1, keepdims=True)
    total = largest = 0
    for column, weight in zip(taps.T, weights.T, strict=True):
        weight = along(weight, axis, values.ndim)
        total = total + np.where(weight != 0, values.take(column, axis), 0) * weight
        largest = np.maximum(largest, np.where(weight != 0, magnitude.take(column, axis), 0))
    return total, largest


def scale(
    x,
    size,
    *,
    layout,
    method="linear",
    antialias=False,
    sampling="center",
    box=None,
    cubic_a=-0.5,
    border="exclude",
    border_value=0,
    quant=None,
    out_quant=None,
):
    axes = spatial_axes(layout, len(size))
    box = [tuple(map(Fraction, ends)) for ends in box or [(0, x.shape[axis]) for axis in axes]]
    if method == "nearest":
        for axis, ends, outputs in zip(axes, box, size, strict=True):
            x = x.take(_nearest_taps(*ends, outputs, sampling), axis)
        return chosen(x, quant, out_quant)

    outside = float(np.array(stored_border(border_value, quant, x.dtype), x.dtype))
    values = x.astype(np.float64)
    magnitude = np.abs(values)
    for axis, ends, outputs in zip(axes, box, size, strict=True):
        if method == "area":
            taps = _area_taps(x.shape[axis], *ends, outputs)
        else:
            taps = _filter_taps(x.shape[axis], *ends, outputs, method, antialias, sampling, cubic_a, border)
        values, magnitude = _apply(values, magnitude, axis, *taps, outside)
    return Expected(requantized(values, quant, out_quant), magnitude)
