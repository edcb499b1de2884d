"""Seeded data of every dtype, and the same data under awkward strides."""

import numpy as np

from reference import is_float

FLOATS = ("float32", "float16", "bfloat16", "float64")
QUANTIZED = ("uint8", "int8", "uint16", "int16")
INTEGERS = (*QUANTIZED, "int32", "uint32", "int64", "uint64")
NUMBERS = (*FLOATS, *INTEGERS)
DTYPES = (*NUMBERS, "bool")

# Kinds of data for `random_array`, repeated as often as they should be drawn.
FLOAT_DATA = ("noise", "noise", "negative", "ties", "wide", "special", "one_nan")
INTEGER_DATA = ("noise", "noise", "ties", "extremes")


def _floats(rng, shape, data):
    if data == "ties":
        return rng.integers(-2, 3, shape).astype(np.float64)
    values = rng.uniform(-100, -1 if data == "negative" else 100, shape)
    if data == "wide":
        values *= 10.0 ** rng.choice([-5, -5, -5, -2, 2], shape)
    elif data == "special":
        specials = rng.choice([np.nan, -np.nan, np.inf, -np.inf, -np.inf, -0.0], shape)
        values = np.where(rng.random(shape) < rng.choice([0.01, 0.1, 0.9]), specials, values)
    elif data == "one_nan":
        values.flat[rng.integers(values.size)] = np.nan
    return values


def random_array(rng, shape, dtype, data="noise"):
    if dtype == "bool":
        return rng.random(shape) < rng.choice([0.05, 0.5, 0.95])
    if is_float(dtype):
        return _floats(rng, shape, data).astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if data == "ties":
        return rng.integers(max(low, -2), 3, shape, dtype)
    if data == "small":
        return rng.integers(max(low, -30_000), 30_000, shape, dtype)
    if data == "extremes":
        return rng.choice(np.array([low, high - 1, high], dtype), shape, p=rng.permutation([0.02, 0.18, 0.8]))
    if data == "patches":  # of labels, a few elements to a side
        coarse = random_array(rng, [-(-n // 5) for n in shape], dtype, "labels")
        return coarse[np.ix_(*[np.arange(n) // 5 for n in shape])]
    if data == "labels":
        return rng.choice(rng.integers(low, high, rng.choice([2, 5, 12]), dtype, endpoint=True), shape)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def _canvas(shape, dtype):
    """All ones in binary: NaN in every float, so that reading it shows."""
    return np.full((*shape, np.dtype(dtype).itemsize), 0xFF, np.uint8).view(dtype)[..., 0]


def _cropped(shape, dtype, axes):
    canvas = _canvas([n + 3 * (axis in axes) for axis, n in enumerate(shape)], dtype)
    return canvas[tuple(slice(1, -2) if axis in axes else slice(None) for axis in range(len(shape)))]


def _unaligned(shape, dtype):
    return np.empty(np.prod(shape) * dtype.itemsize + 1, np.uint8)[1:].view(dtype).reshape(shape)


# Each makes an empty array from a shape, a dtype and the spatial axes.
STRIDE_PATTERNS = {
    "dense": lambda shape, dtype, axes: _canvas(shape, dtype),
    "crop": _cropped,
    "crop_all": lambda shape, dtype, axes: _cropped(shape, dtype, range(len(shape))),
    "upside_down": lambda shape, dtype, axes: np.flip(_canvas(shape, dtype), axes[0]),
    "reversed": lambda shape, dtype, axes: np.flip(_canvas(shape, dtype)),
    "stepped": lambda shape, dtype, axes: _canvas((*shape, 2), dtype)[..., 0],
    "transposed": lambda shape, dtype, axes: _canvas(shape[::-1], dtype).T,
    "channels_last": lambda shape, dtype, axes: np.moveaxis(
        _canvas((shape[0], *shape[2:], shape[1]), dtype), -1, 1
    ),
    "unaligned": lambda shape, dtype, axes: _unaligned(shape, dtype),
    "big_endian": lambda shape, dtype, axes: np.empty(
        shape, dtype if dtype.name == "bfloat16" else dtype.newbyteorder(">")
    ),
}


def restrided(x, pattern, axes):
    """A copy of `x` that lies in memory as `pattern` says."""
    copy = STRIDE_PATTERNS[pattern](x.shape, x.dtype, axes)
    copy[...] = x
    return copy
