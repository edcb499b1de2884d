"""Random shapes and options that several operators' cases share."""

import numpy as np

from pyacl import Quant

from .arrays import QUANTIZED, random_array
from .case import between, pick
from reference import is_float

BORDERS = ("exclude", "constant", "replicate", "reflect", "symmetric", "wrap")
ROUNDINGS = ("half_even", "half_away", "half_up")

# Kernels come in families by the number of interleaved channels.
CHANNEL_KINDS = ("planes", "pixels", "channels")


def near_vector_width(rng, dtype):
    """A count at or beside a multiple of 16, 32 or 64 bytes, of the dtype or of the float32 it widens to."""
    lanes = pick(rng, [16, 32, 64]) // pick(rng, [np.dtype(dtype).itemsize, 4])
    return max(1, lanes * pick(rng, [1, 1, 2, 3]) + pick(rng, [-1, 0, 0, 1]))


def row_width(rng, dtype, kind):
    if kind == "channels":
        return between(rng, 1, 14)
    return pick(
        rng, [between(rng, 1, 9), pick(rng, [7, 13, 14, 20, 28]), *[near_vector_width(rng, dtype)] * 2]
    )


def shape_and_layout(rng, dtype, kind, sizes):
    spatial = "DHW"[-len(sizes) :]
    if kind == "planes":
        outer = pick(rng, [(), (between(rng, 2, 9),), (2, 3)])
        return (*outer, *sizes), "NC"[2 - len(outer) :] + spatial
    few, many = pick(rng, [2, 3, 3, 4]), pick(rng, [between(rng, 5, 24), near_vector_width(rng, dtype)])
    outer = pick(rng, [(), (1,), (2,)])
    return (*outer, *sizes, few if kind == "pixels" else many), "N" * len(outer) + spatial + "C"


def random_quant(rng, dtype):
    zero_point = pick(rng, [0, int(random_array(rng, (), dtype))])
    return Quant(pick(rng, [0.25, 0.125, 0.1, 0.3, 0.047]), zero_point)


def quant_options(rng, dtype):
    """Mostly none; else `quant`, with or without another `out_quant`."""
    count = pick(rng, [0, 0, 0, 0, 1, 2]) if dtype in QUANTIZED else 0
    return {name: random_quant(rng, dtype) for name in ("quant", "out_quant")[:count]}


def border_options(rng, dtype, quant=None, borders=BORDERS):
    border = pick(rng, borders)
    if border != "constant" or rng.random() < 0.3:
        return {"border": border}
    value = between(rng, -400, 400) / 4 if is_float(dtype) else random_array(rng, (), dtype).item()
    if dtype == "bfloat16":
        value = float(round(value))
    return {"border": border, "border_value": quant.scale * (value - quant.zero_point) if quant else value}
