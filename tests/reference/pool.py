"""Pooling, unpool and pad."""

import math
from functools import partial

import numpy as np

from .common import (
    NUMPY_PAD_MODES,
    Expected,
    along,
    append_slice,
    as_result,
    changes_levels,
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
from .statistics import middles, spread

ABSENT = -1


def _pairs(padding, rank):
    return [per_axis(entry, 2) for entry in per_axis(padding, rank)]


def _padded(x, axes, margins, border, value):
    for axis, sides, name in zip(axes, margins, per_axis(border, len(axes)), strict=True):
        if name == "constant":
            widths = [sides if each == axis else (0, 0) for each in range(x.ndim)]
            x = np.pad(x, widths, constant_values=np.array(value, x.dtype))
        elif name != "exclude":
            x = x.take(np.pad(np.arange(x.shape[axis]), sides, NUMPY_PAD_MODES[name]), axis)
    return x


def pad(x, padding, *, layout=None, axes=None, border="constant", border_value=0, quant=None):
    rank = len(padding)
    value = stored_border(border_value, quant, x.dtype)
    return Expected(
        _padded(x, spatial_axes(layout, rank, axes, x.ndim), _pairs(padding, rank), border, value)
    )


def _same_margins(size, span, stride, padding):
    total = max(0, (math.ceil(size / stride) - 1) * stride + span - size)
    return (total // 2, total - total // 2) if padding == "same" else (total - total // 2, total // 2)


def _sliding_taps(size, kernel, stride, dilation, margins, border, ceil_mode):
    """A row of positions per output: in the padded axis, or under "exclude" in the axis itself."""
    before, after = margins
    steps = (size + before + after - (kernel - 1) * dilation - 1) / stride
    outputs = (math.ceil(steps) if ceil_mode else math.floor(steps)) + 1
    if ceil_mode and (outputs - 1) * stride >= before + size:
        outputs -= 1
    taps = np.arange(max(outputs, 0))[:, None] * stride + np.arange(kernel) * dilation
    if border == "exclude":
        return np.where((taps >= before) & (taps < before + size), taps - before, ABSENT)
    return np.where(taps < before + size + after, taps, ABSENT)


def _adaptive_taps(size, bins):
    starts, stops = np.arange(bins) * size // bins, -(-np.arange(1, bins + 1) * size // bins)
    taps = starts[:, None] + np.arange((stops - starts).max())
    return np.where(taps < stops[:, None], taps, ABSENT)


def windows(sizes, kernel=None, stride=None, padding=0, dilation=1, ceil_mode=False, border="exclude"):
    """Margins and taps per axis. Raises ValueError where pyacl must."""
    rank = len(sizes)
    kernel, dilation = per_axis(kernel, rank), per_axis(dilation, rank)
    stride = kernel if stride is None else per_axis(stride, rank)
    if padding in ("same", "same_lower"):
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
        margins = [_same_margins(*axis, padding) for axis in zip(sizes, spans, stride, strict=True)]
    else:
        margins = _pairs(0 if padding == "valid" else padding, rank)
    settings = zip(sizes, kernel, stride, dilation, margins, per_axis(border, rank), strict=True)
    taps = [_sliding_taps(*axis, ceil_mode) for axis in settings]
    if any(len(rows) == 0 or (rows == ABSENT).all(1).any() for rows in taps):
        raise ValueError("no output, or a window with no tap")
    return margins, taps


def _window_sums(x, taps):
    for axis, rows in taps.items():
        x = append_slice(x, axis, 0).take(rows, axis).sum(axis + 1)
    return x


def _filled(rows):
    """Absent taps repeat their window's first tap, which changes no extreme and no tie."""
    first = rows[np.arange(len(rows)), (rows != ABSENT).argmax(1)]
    return np.where(rows == ABSENT, first[:, None], rows)


def _window_extremes(x, taps, reduce):
    for axis, rows in taps.items():
        x = reduce(x.take(_filled(rows), axis), axis + 1)
    return x


def _extreme_positions(x, taps, choose):
    """NumPy's argmax takes the first NaN, or else the first of a tie; the last axis goes first."""
    positions = np.zeros(x.shape, np.int64)
    for axis in taps:
        positions = positions * x.shape[axis] + along(np.arange(x.shape[axis]), axis, x.ndim)
    for axis, rows in reversed(taps.items()):
        x, positions = x.take(_filled(rows), axis), positions.take(_filled(rows), axis)
        best = choose(x, axis + 1, keepdims=True)
        x, positions = (np.take_along_axis(a, best, axis + 1).squeeze(axis + 1) for a in (x, positions))
    return positions


def _majority(x, taps, counts):
    winners, most = np.zeros((), x.dtype), -1
    for label in np.unique(x):
        votes = _window_sums(((x == label) & counts).astype(np.int32), taps)
        winners, most = np.where(votes > most, label, winners), np.maximum(votes, most)
    return winners


def _rounded_quotient(sums, counts, rounding):
    below = sums // counts
    excess = 2 * (sums - below * counts) - counts
    tie_goes_up = {"half_even": below % 2 == 1, "half_away": below >= 0, "half_up": True}[rounding]
    return below + ((excess > 0) | ((excess == 0) & tie_goes_up))


def _mean(x, taps, mode, quant, out_quant, rounding, dtype, nodata):
    counts = _window_sums(present(x, nodata).astype(np.int64), taps)
    x, divisors = (
        np.where(present(x, nodata), x, np.zeros((), x.dtype)),
        1 if mode == "sum" else np.maximum(counts, 1),
    )
    if mode != "l2" and not is_float(x.dtype) and not changes_levels(quant, out_quant):
        sums = _window_sums(x.astype(object if x.itemsize == 8 else np.int64), taps)
        # With few bits in the sums, a quotient in float64 rounds to a narrower float as the exact one does.
        if not is_float(dtype) or (x.itemsize <= 2 and dtype.name != "bfloat16"):
            exact = (
                sums / divisors
                if is_float(dtype)
                else saturated(_rounded_quotient(sums, divisors, rounding), dtype)
            )
            is_below = nodata is not None and sums < np.asarray(divisors).astype(sums.dtype) * nodata
            return Expected(_or_nodata(clear_of(nodata, exact.astype(dtype), is_below), counts, nodata))
    zero = quant.zero_point if quant else 0
    real = x.astype(np.float64) - zero
    mean = (
        np.sqrt(_window_sums(real * real, taps) / divisors)
        if mode == "l2"
        else _window_sums(real, taps) / divisors
    )
    magnitude = (
        _window_sums(np.abs(real), taps) if mode == "sum" else _window_extremes(np.abs(real), taps, np.max)
    )
    return as_result(requantized(mean + zero, quant, out_quant), magnitude, dtype, counts == 0, nodata)


def _or_nodata(values, counts, nodata):
    return values if nodata is None else np.where(counts == 0, np.array(nodata).astype(values.dtype), values)


def _pool(
    rank,
    x,
    *,
    layout=None,
    axes=None,
    mode="max",
    output_size=None,
    border="exclude",
    border_value=0,
    return_indices=False,
    quant=None,
    out_quant=None,
    rounding="half_even",
    dtype=None,
    nodata=None,
    min_valid=None,
    **geometry,
):
    axes = spatial_axes(layout, rank, axes, x.ndim)
    sizes, is_inside = [x.shape[axis] for axis in axes], np.ones(x.shape, bool)
    if output_size is None:
        margins, rows = windows(sizes, border=border, **geometry)
        x = _padded(x, axes, margins, border, stored_border(border_value, quant, x.dtype))
        is_inside = _padded(is_inside, axes, margins, border, False)
    else:
        rows = [_adaptive_taps(*axis) for axis in zip(sizes, per_axis(output_size, rank), strict=True)]
    taps = dict(zip(axes, rows, strict=True))
    expected = _statistic(x, taps, mode, return_indices, quant, out_quant, rounding, dtype, nodata)
    if isinstance(min_valid, float):
        inside = _window_sums(is_inside.astype(np.int64), taps)
        found = _window_sums((present(x, nodata) & is_inside).astype(np.int64), taps)
        return with_missing(expected, (found / np.maximum(inside, 1) < min_valid), nodata)
    if min_valid:
        return with_missing(
            expected, _window_sums(present(x, nodata).astype(np.int64), taps) < min_valid, nodata
        )
    return expected


def _median(x, taps, quant, out_quant, rounding, dtype, nodata):
    pairs, is_empty = middles(x, taps, present(x, nodata))
    if nodata is not None:
        pairs[is_empty] = nodata
    last = pairs.ndim - 1
    mean = _mean(pairs, {last: np.array([[0, 1]])}, "avg", quant, out_quant, rounding, dtype, nodata)
    if is_float(x.dtype) and dtype == x.dtype and (nodata is None or np.isnan(nodata)):  # which is exact
        mean = Expected(mean.values.astype(dtype))
    return Expected(*(each[..., 0] if isinstance(each, np.ndarray) else each for each in vars(mean).values()))


def _statistic(x, taps, mode, return_indices, quant, out_quant, rounding, dtype, nodata):
    if mode == "median":
        return _median(x, taps, quant, out_quant, rounding, np.dtype(dtype or x.dtype), nodata)
    if mode in ("var", "std"):
        usual = x.dtype if is_float(x.dtype) else np.float64
        return spread(x, taps, present(x, nodata), mode, np.dtype(dtype or usual), nodata)
    if mode in ("sum", "avg", "l2"):
        usual = x[:0].sum().dtype if mode == "sum" else x.dtype
        return _mean(x, taps, mode, quant, out_quant, rounding, np.dtype(dtype or usual), nodata)
    is_present = present(x, nodata)
    counts = None if nodata is None else _window_sums(is_present.astype(np.int64), taps)
    if mode == "majority":
        return chosen(_or_nodata(_majority(x, taps, is_present), counts, nodata), quant, out_quant)
    ordered = x.astype(np.float64) if is_float(x.dtype) else x
    if nodata is not None:
        worst = (-np.inf, np.inf) if is_float(x.dtype) else (x.min(), x.max())
        ordered = np.where(is_present, ordered, worst[mode == "min"])
    extremes = _window_extremes(ordered, taps, np.max if mode == "max" else np.min)
    expected = chosen(_or_nodata(extremes.astype(x.dtype), counts, nodata), quant, out_quant)
    if return_indices:
        if nodata is not None:  # by ranks, so that a missing tap loses even to the worst value
            ranks = np.unique(ordered, return_inverse=True)[1].reshape(x.shape)
            ranks = np.where(ordered != ordered, x.size, ranks if mode == "max" else x.size - 1 - ranks)
            ordered, mode = np.where(is_present, ranks, -1), "max"
        expected.indices = _extreme_positions(ordered, taps, np.argmax if mode == "max" else np.argmin)
    return expected


def _unpool(rank, y, indices, size, *, layout=None, axes=None):
    axes, last = spatial_axes(layout, rank, axes, y.ndim), tuple(range(-rank, 0))
    y, indices = np.moveaxis(y, axes, last), np.moveaxis(indices, axes, last)
    result = np.zeros((*y.shape[:-rank], *per_axis(size, rank)), y.dtype)
    for plane in np.ndindex(y.shape[:-rank]):
        latest = dict(zip(indices[plane].ravel().tolist(), y[plane].ravel(), strict=True))
        result[plane].reshape(-1)[list(latest)] = np.array(list(latest.values()), y.dtype)
    return Expected(np.moveaxis(result, last, axes))


pool1d, pool2d, pool3d = partial(_pool, 1), partial(_pool, 2), partial(_pool, 3)
unpool2d, unpool3d = partial(_unpool, 2), partial(_unpool, 3)
