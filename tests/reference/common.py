"""Layouts, borders, quantization and the form of an answer."""

from dataclasses import dataclass, replace

import numpy as np

NUMPY_PAD_MODES = {"replicate": "edge", "reflect": "reflect", "symmetric": "symmetric", "wrap": "wrap"}


@dataclass
class Expected:
    """The result itself, or with `magnitude` its unrounded value in float64."""

    values: np.ndarray
    magnitude: np.ndarray | None = None  # the largest among each output's taps
    indices: np.ndarray | None = None
    nodata: float | None = None  # with `magnitude`: what a rounded result must step away from
    is_missing: np.ndarray | None = None


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def spatial_axes(layout, rank, axes=None, ndim=None):
    if axes is not None:
        return tuple(axis % ndim for axis in axes)
    letters = layout.upper().translate(str.maketrans("ZYX", "DHW"))
    return tuple(axis for axis, letter in enumerate(letters) if letter in "DHW"[-rank:])


def present(x, nodata):
    if nodata is None:
        return np.ones(x.shape, bool)
    return x == x if np.isnan(nodata) else x != np.array(nodata).astype(x.dtype)


def as_result(values, magnitude, dtype, is_missing=False, nodata=None):
    """An unrounded answer of `dtype`. Integers take NaN for 0."""
    if not is_float(dtype):
        values = np.where(np.isnan(values), 0, values)
    if nodata is None:
        return Expected(values, magnitude)
    values, magnitude = np.where(is_missing, nodata, values), np.where(is_missing, 0, magnitude)
    return Expected(values, magnitude, None, nodata, np.broadcast_to(is_missing, values.shape))


def with_missing(expected, is_missing, nodata):
    """With more results that are `nodata`."""
    if expected.magnitude is None:
        values = np.where(is_missing, np.array(nodata).astype(expected.values.dtype), expected.values)
        return replace(expected, values=values)
    is_missing = is_missing | (False if expected.is_missing is None else expected.is_missing)
    return replace(
        as_result(expected.values, expected.magnitude, "float64", is_missing, nodata),
        indices=expected.indices,
    )


def neighbours(nodata, dtype):
    """The finite values below and above it. At an end of them, both are the only one."""
    marker = np.array(nodata).astype(dtype)
    if is_float(dtype):
        with np.errstate(over="ignore"):
            below, above = (np.nextafter(marker, np.array(end, dtype)) for end in (-np.inf, np.inf))
        has_below, has_above = np.isfinite(below), np.isfinite(above)
    else:
        below, above = int(marker) - 1, int(marker) + 1
        has_below, has_above = below >= np.iinfo(dtype).min, above <= np.iinfo(dtype).max
    return np.array(below if has_below else above, dtype), np.array(above if has_above else below, dtype)


def clear_of(nodata, results, goes_down):
    """`results`, of which those that equal `nodata` have moved a step."""
    if nodata is None or np.isnan(nodata):
        return results
    return np.where(
        present(results, nodata), results, np.where(goes_down, *neighbours(nodata, results.dtype))
    )


def saturated(whole, dtype):
    limits = np.iinfo(dtype)
    if whole.dtype != np.int64:
        return np.clip(whole.astype(object), int(limits.min), int(limits.max)).astype(dtype)
    return np.clip(whole, limits.min, min(int(limits.max), 2**63 - 1)).astype(dtype)


def per_axis(value, rank):
    return (value,) * rank if np.isscalar(value) else tuple(value)


def along(vector, axis, ndim):
    """`vector`, shaped to broadcast along `axis`."""
    return np.reshape(vector, [-1 if i == axis else 1 for i in range(ndim)])


def append_slice(x, axis, value):
    """`x` with one more entry on `axis`, which index -1 then reads."""
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return np.concatenate([x, np.full(shape, value, x.dtype)], axis)


def stored_border(value, quant, dtype):
    if quant is None:
        return value
    limits = np.iinfo(dtype)
    level = np.rint(np.float32(value) / np.float32(quant.scale)) + quant.zero_point
    return int(np.clip(level, limits.min, limits.max))


def changes_levels(quant, out_quant):
    return out_quant is not None and out_quant != quant


def requantized(levels, quant, out_quant):
    """Unrounded levels of `quant` as levels of `out_quant`."""
    if not changes_levels(quant, out_quant):
        return levels
    real = (levels.astype(np.float64) - quant.zero_point) * float(quant.scale)
    return real / float(out_quant.scale) + out_quant.zero_point


def chosen(elements, quant, out_quant):
    """The answer of an operator that picks elements: exact unless it is requantized."""
    if not changes_levels(quant, out_quant):
        return Expected(elements)
    levels = requantized(elements, quant, out_quant)
    return Expected(levels, np.abs(levels))
