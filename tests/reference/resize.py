"""Scale. Positions are exact fractions, so ties and weights of zero are exact too."""

import math
from fractions import Fraction

import numpy as np

from .common import (
    NUMPY_PAD_MODES,
    Expected,
    along,
    append_slice,
    as_result,
    chosen,
    clear_of,
    is_float,
    per_axis,
    present,
    requantized,
    saturated,
    spatial_axes,
    stored_border,
    with_missing,
)

RADIUS = {"linear": 1, "cubic": 2, "lanczos": 3, "spline": 30}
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


def _through_border(taps, size, border):
    """The indices that positions read. Index -1 is the constant border."""
    if border not in NUMPY_PAD_MODES:
        return np.where((taps >= 0) & (taps < size), taps, -1)
    margin = int(np.abs(taps).max()) + 1
    return np.pad(np.arange(size), margin, NUMPY_PAD_MODES[border])[taps + margin]


def _area_taps(start, stop, outputs):
    step = (stop - start) / outputs
    edges, unit = _positions(start, step, outputs + 1)
    taps = edges[:-1, None] // unit + np.arange(math.ceil(step) + 1)
    covered = np.minimum((taps + 1) * unit, edges[1:, None]) - np.maximum(taps * unit, edges[:-1, None])
    return taps.astype(np.int64), np.maximum(covered, 0).astype(np.float64)


def _b_spline(t):
    return (np.maximum(2 - np.abs(t), 0) ** 3 - 4 * np.maximum(1 - np.abs(t), 0) ** 3) / 6


def _filter(method, t, a):
    if method == "spline":  # the sum of B-splines that passes through a unit impulse
        knots = np.arange(-40, 41)
        coefficients = np.linalg.solve(_b_spline(knots[:, None] - knots), knots == 0)
        whole = np.minimum(t.astype(int), 35)
        weights = sum(coefficients[whole + 40 + i] * _b_spline(t - whole - i) for i in range(-1, 3))
        weights = np.where(t == np.rint(t), t == 0, weights)
    elif method == "linear":
        weights = 1 - t
    elif method == "cubic":
        weights = np.where(t < 1, (t - 1) * ((a + 2) * t * t - t - 1), a * (t - 1) * (t - 2) ** 2)
    else:
        weights = np.where((t > 0) & (t == np.rint(t)), 0, np.sinc(t) * np.sinc(t / 3))
    return np.where(t < RADIUS[method], weights, 0)


def _filter_taps(start, stop, outputs, method, antialias, sampling, cubic_a):
    """Positions and weights, a row per output."""
    width = max((stop - start) / outputs, 1) if antialias else Fraction(1)
    reach = math.ceil(RADIUS[method] * width)
    numerators, unit = _positions(*_first_and_step(start, stop, outputs, sampling), outputs)
    taps = numerators[:, None] // unit + np.arange(-reach, reach + 2)
    distances = np.abs(taps * unit - numerators[:, None]).astype(np.float64) / float(width * unit)
    return taps.astype(np.int64), _filter(method, distances, cubic_a)


def _converted(x, dtype):
    if is_float(dtype):
        return Expected(x.astype(np.float64), np.abs(x.astype(np.float64)))
    if is_float(x.dtype):
        x = np.vectorize(int, [object])(np.rint(np.nan_to_num(x.astype(np.float64))))
    return Expected(saturated(x, dtype))


def _converted_with_nodata(x, dtype, nodata):
    expected, is_missing = _converted(x, dtype), ~present(x, nodata)
    if expected.magnitude is not None:
        return as_result(expected.values, expected.magnitude, dtype, is_missing, nodata)
    is_below = nodata is not None and x.astype(np.float64) < nodata
    return Expected(np.where(is_missing, expected.values, clear_of(nodata, expected.values, is_below)))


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
    layout=None,
    axes=None,
    method="linear",
    antialias=False,
    sampling="center",
    box=None,
    cubic_a=-0.5,
    border=None,
    border_value=0,
    quant=None,
    out_quant=None,
    dtype=None,
    nodata=None,
    min_valid=None,
):
    axes = spatial_axes(layout, len(size), axes, x.ndim)
    box = [tuple(map(Fraction, ends)) for ends in box or [(0, x.shape[axis]) for axis in axes]]
    outside = np.array(stored_border(border_value, quant, x.dtype), x.dtype)
    borders = per_axis(border or ("replicate" if method == "spline" else "exclude"), len(axes))
    weighing = {"label": "linear", "majority": "area"}.get(method, method)
    tables = {}
    for axis, ends, outputs, name in zip(axes, box, size, borders, strict=True):
        if method == "nearest":
            taps = _nearest_taps(*ends, outputs, sampling)[:, None]
            weights = np.ones(taps.shape)
        elif weighing == "area":
            taps, weights = _area_taps(*ends, outputs)
        else:
            taps, weights = _filter_taps(*ends, outputs, weighing, antialias, sampling, cubic_a)
        taps = _through_border(taps, x.shape[axis], name)
        tables[axis] = taps, weights * (taps >= 0) if name == "exclude" else weights

    if method == "nearest":
        y = x
        for axis, (taps, _) in tables.items():
            y = append_slice(y, axis, outside).take(taps[:, 0], axis)
        expected = chosen(y, quant, out_quant) if dtype is None else _converted_with_nodata(y, dtype, nodata)
    elif method == weighing:
        values, magnitude, is_missing = _blend(x, tables, outside, nodata, method in ("linear", "area"))
        if method == "spline":  # whose promise is of all the data's range
            largest = max(np.abs(x.astype(np.float64)).max(), abs(float(outside)))
            magnitude = np.full(
                values.shape, largest * (1e4 if np.dtype(dtype or x.dtype) == np.float64 else 1)
            )
        expected = as_result(
            requantized(values, quant, out_quant), magnitude, dtype or x.dtype, is_missing, nodata
        )
    else:
        expected = _vote(x, tables, outside, nodata)
    return (
        with_missing(expected, _has_too_few(x, tables, outside, nodata, min_valid, method), nodata)
        if min_valid
        else expected
    )


def _scaled(values, tables, outside):
    for axis, (taps, weights) in tables.items():
        values, _ = _apply(values, values, axis, taps, weights, outside)
    return values


def _blend(x, tables, outside, nodata, renormalises):
    """The values, their largest taps, and which are missing."""
    shares, outside_share = present(x, nodata).astype(np.float64), float(present(outside, nodata))
    values, outside = np.where(shares, x.astype(np.float64), 0), float(outside) if outside_share else 0
    magnitude = np.abs(values)
    for axis, (taps, weights) in tables.items():
        values, magnitude = _apply(values, magnitude, axis, taps, weights, outside)
    if nodata is None:
        return values, magnitude, False
    if renormalises:
        shares = _scaled(shares, tables, outside_share)
        return values / np.where(shares == 0, 1, shares), magnitude, shares == 0
    touches = {axis: (taps, np.abs(weights) > 1e-12) for axis, (taps, weights) in tables.items()}
    return values, magnitude, _scaled(1 - shares, touches, 1 - outside_share) > 0


def _vote(x, tables, outside, nodata):
    """Weights are fractions of small denominators, so two that are nearly equal are a tie."""
    winners, most = np.array(nodata or 0).astype(x.dtype), 0
    for label in np.unique([*np.unique(x), outside]):
        weight = _scaled((x == label).astype(np.float64), tables, float(outside == label))
        wins = (weight > most + 1e-13) & present(label, nodata)
        winners, most = np.where(wins, label, winners), np.where(wins, weight, most)
    return Expected(winners)


def _has_too_few(x, tables, outside, nodata, min_valid, method):
    counts = present(x, nodata).astype(np.float64)
    if isinstance(min_valid, float):
        gaps = _scaled(1 - counts, tables, 1.0 - present(outside, nodata))
        return (gaps > (1 - min_valid) * (1 + 2**-17)) & (method not in ("cubic", "lanczos", "spline"))
    for axis, (taps, weights) in tables.items():  # an element counts once, however often a border repeats it
        reads = np.zeros((len(taps), x.shape[axis] + 1))
        np.add.at(reads, (np.arange(len(taps))[:, None], taps), weights)
        counts = np.moveaxis(np.tensordot(np.abs(reads[:, :-1]) > 1e-12, counts, (1, axis)), 0, axis)
    return counts < min_valid
