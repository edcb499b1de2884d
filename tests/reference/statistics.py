"""The statistics that need each tap of a window at once."""

import numpy as np

from .common import as_result, is_float


def window_taps(x, taps):
    """`x` with a window in place of each output's element, flat along a new last axis."""
    windows = x[..., None]
    for axis, rows in taps.items():
        windows = np.moveaxis(windows.take(rows, axis), axis + 1, -1)
        windows = windows.reshape(*windows.shape[:-2], -1)
    return windows


def _counted(is_present, taps):
    """Index -1 is a tap that is not there."""
    for axis in taps:
        is_present = np.pad(is_present, [(0, int(each == axis)) for each in range(is_present.ndim)])
    return window_taps(is_present, taps)


def middles(x, taps, is_present):
    """The two middle taps of each window along a new last axis, and whether it has none."""
    windows, counts = window_taps(x, taps), _counted(is_present, taps)
    keys = windows.astype(np.float64) if is_float(x.dtype) else windows
    ordered = np.take_along_axis(windows, np.lexsort((keys, ~counts)), -1)
    number = counts.sum(-1, keepdims=True)
    found = np.take_along_axis(ordered, np.concatenate([np.maximum(number - 1, 0) // 2, number // 2], -1), -1)
    if is_float(x.dtype):
        found[(np.isnan(keys) & counts).any(-1)] = np.nan
    return found, number[..., 0] == 0


def spread(x, taps, is_present, mode, dtype, nodata):
    """Its accuracy is measured by the range of each window's taps."""
    windows, counts = window_taps(x, taps).astype(np.float64), _counted(is_present, taps)
    number = np.maximum(counts.sum(-1, keepdims=True), 1)
    first = np.take_along_axis(windows, counts.argmax(-1, keepdims=True), -1)
    shifted = np.where(counts, windows - first, 0).astype(np.longdouble)
    distances = np.where(counts, shifted - shifted.sum(-1, keepdims=True) / number, 0)
    variance, reach = (
        ((distances**2).sum(-1) / number[..., 0]).astype(np.float64),
        np.ptp(shifted, -1).astype(np.float64),
    )
    values, magnitude = (np.sqrt(variance), reach) if mode == "std" else (variance, reach**2)
    return as_result(values, magnitude, dtype, ~counts.any(-1), nodata)
