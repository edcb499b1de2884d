"""Cases for the operators that compute each output from one input: pad, unpool and the elementwise ones."""

from .arrays import DTYPES, FLOATS, NUMBERS, QUANTIZED
from .case import Group, between, pick, random_case
from .choices import (
    BORDERS,
    CHANNEL_KINDS,
    ROUNDINGS,
    border_options,
    near_vector_width,
    quant_options,
    random_quant,
    row_width,
    shape_and_layout,
)


def _shapes(rng, dtype):
    for kind in CHANNEL_KINDS * 8:
        sizes = (between(rng, 1, 4), between(rng, 1, 7), row_width(rng, dtype, kind))[-pick(rng, [2, 2, 3]) :]
        yield sizes, *shape_and_layout(rng, dtype, kind, sizes)
    yield (150, 170), (2, 150, 170, 3), "NHWC"


def pad(rng, dtype):
    for sizes, shape, layout in _shapes(rng, dtype):
        quant = quant_options(rng, dtype).get("quant")
        padding = tuple((pick(rng, [0, 1, 2, 11]), pick(rng, [0, 1, 3, 9])) for _ in sizes)
        options = {"padding": padding, **border_options(rng, dtype, quant, BORDERS[1:]), "layout": layout}
        yield random_case(rng, "pad", shape, dtype, {**options, "quant": quant} if quant else options)


def unpool(rng, dtype):
    """Indices are random, so some are equal."""
    for sizes, shape, layout in _shapes(rng, dtype):
        size = tuple(n * pick(rng, [1, 2, 2]) + between(rng, 0, 1) for n in sizes)
        yield random_case(rng, f"unpool{len(sizes)}d", shape, dtype, {"size": size, "layout": layout})


def _row_shapes(rng, dtype):
    yield from ((1, n) for n in (1, 2, 3, 5, 7))
    yield from ((between(rng, 1, 3), near_vector_width(rng, dtype)) for _ in range(20))
    yield 301, 1003


def floor(rng, dtype):
    for shape in _row_shapes(rng, dtype):
        yield random_case(rng, "floor", shape, dtype, {})


def quantize(rng, real, stored):
    for shape in _row_shapes(rng, stored):
        options = {"quant": random_quant(rng, stored), "dtype": stored, "rounding": pick(rng, ROUNDINGS)}
        yield random_case(rng, "quantize", shape, real, options)


def dequantize(rng, real, stored):
    for shape in _row_shapes(rng, stored):
        yield random_case(
            rng, "dequantize", shape, stored, {"quant": random_quant(rng, stored), "dtype": real}
        )


PAD = [Group(pad, (dtype,)) for dtype in DTYPES]
UNPOOL = [Group(unpool, (dtype,)) for dtype in NUMBERS]
FLOOR = [Group(floor, (dtype,)) for dtype in NUMBERS]
QUANTIZE = [
    Group(generate, (real, stored))
    for generate in (quantize, dequantize)
    for real in FLOATS
    for stored in QUANTIZED
]
ALL = [*PAD, *UNPOOL, *FLOOR, *QUANTIZE]
