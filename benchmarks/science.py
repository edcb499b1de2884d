#!/usr/bin/env python3
"""Time the calls of scientific work beside the libraries that users make them with."""

import argparse
import re
from functools import partial

import cv2
import numpy as np
import scipy.ndimage
from timing import best_seconds, keep_freed_memory

import pyacl

SLIDING = {"stride": 1, "padding": "same"}


def noise(shape, dtype, order="C"):
    return np.random.default_rng(0).integers(0, 120, shape, np.int8).astype(dtype, order=order)


def mean(x, kernel=None, **options):
    pool = pyacl.pool3d if "D" in options.get("layout", "") else pyacl.pool2d
    return partial(pool, x, kernel, mode="avg", **options)


def long_windows():
    for taps in (871, 872, 10_001):
        x = noise((1, 2_000_000), "float64")
        yield (
            f"sliding mean of {taps} samples",
            mean(x, (1, taps), **SLIDING, border="symmetric"),
            {"SciPy": partial(scipy.ndimage.uniform_filter1d, x, taps)},
        )
    for side in (15, 17):
        x = noise((32, 128, 512), "float32")
        yield (
            f"{side}x{side} mean of 512 channels",
            mean(x, side, **SLIDING, layout="HWC"),
            {"SciPy": partial(scipy.ndimage.uniform_filter, x, (side, side, 1))},
        )
    for side in (31, 201):
        x = noise((2000, 3000), "uint16")
        yield (
            f"{side}x{side} mean of uint16",
            mean(x, side, **SLIDING, border="reflect"),
            {"OpenCV": partial(cv2.blur, x, (side, side))},
        )
    x = noise((160, 160, 160), "float32")
    yield (
        "31x31x31 mean",
        mean(x, 31, **SLIDING, border="symmetric", layout="DHW"),
        {"SciPy": partial(scipy.ndimage.uniform_filter, x, 31)},
    )


def whole_arrays():
    x = noise((3000, 4000, 3), "uint8")
    yield "global mean of a photograph", mean(x, output_size=1), {"OpenCV": partial(cv2.mean, x)}
    x = noise((128, 256, 2048), "float32")
    yield (
        "global mean of 2048 channels",
        mean(x, output_size=1, layout="HWC"),
        {"NumPy": partial(x.mean, (0, 1))},
    )


def signals():
    x = noise((1, 4_800_000), "float64")
    known, wanted = np.arange(x.size, dtype=float), np.linspace(0, x.size - 1, 4_410_000)
    yield (
        "linear resampling of a signal",
        partial(pyacl.scale, x, (1, wanted.size), sampling="align_corners"),
        {"NumPy": partial(np.interp, wanted, known, x[0])},
    )
    yield "means of 1000 samples", mean(x, (1, 1000)), {"NumPy": partial(x.reshape(-1, 1000).mean, 1)}


def awkward_inputs():
    """Each beside pyacl itself on a plain input."""
    x = noise((512, 512, 120), "int16", "F")
    yield "Fortran order", mean(x, 2, layout="DHW"), {"C order": mean(x.T, 2, layout="DHW")}
    x = noise((64, 614, 224), "int32")
    window = {"kernel": 3, **SLIDING, "layout": "HWC"}
    yield "a wrapped border", mean(x, **window, border="wrap"), {"exclude": mean(x, **window)}
    for mode, dtype, value in [("l2", "float64", 1e-200), ("avg", "int64", 2**40)]:
        plain = noise((1000, 1000), dtype)
        odd = plain.copy()
        odd[500, 500] = value
        pool = partial(pyacl.pool2d, kernel=3, mode=mode, **SLIDING)
        yield f"{mode} with one {value:.0e}", partial(pool, odd), {"without": partial(pool, plain)}
    rgba = noise((2000, 3000, 4), "uint8")
    rgb, words = rgba[..., :3].copy(), noise((2000, 3000), ">u2")
    for name, view in [
        ("mirrored", rgb[:, ::-1]),
        ("every second pixel", rgb[:, ::2]),
        ("rgba[..., :3]", rgba[..., :3]),
        ("big-endian", words),
    ]:
        dense = np.ascontiguousarray(view, view.dtype.newbyteorder("="))
        yield name, partial(pyacl.pool2d, view, 2), {"dense": partial(pyacl.pool2d, dense, 2)}


FAMILIES = [long_windows, whole_arrays, signals, awkward_inputs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression that a family's name must match")
    options = parser.parse_args()
    keep_freed_memory()
    pyacl.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    for family in FAMILIES:
        for name, ours, peers in family() if re.search(options.only, family.__name__) else ():
            seconds = best_seconds({"pyacl": ours, **peers}, options.rounds, 0.02)
            ratios = ", ".join(f"{seconds[peer] / seconds['pyacl']:.2f}x {peer}" for peer in peers)
            print(f"{name:44} {seconds['pyacl'] * 1e3:8.2f} ms   {ratios}", flush=True)


if __name__ == "__main__":
    main()
