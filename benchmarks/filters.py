#!/usr/bin/env python3
"""Medians, standard deviations, splines and labels beside what people use today, on one thread.

    pip install scipy bottleneck opencv-python-headless torch
    python benchmarks/filters.py [--only REGEX]

A figure is the peer's time over pyacl's. A standard deviation's peer is pyacl's mean, to the same dtype.
"""

import argparse
import math
import re
from functools import partial

import bottleneck
import cv2
import numpy as np
import scipy.ndimage
import timing
import torch
import torch.nn.functional as F

import pyacl

SLIDING = {"stride": 1, "padding": "same", "border": "replicate"}
POOLS = {1: pyacl.pool1d, 2: pyacl.pool2d, 3: pyacl.pool3d}


def scene(shape, dtype):
    """Slow waves under noise."""
    rng = np.random.default_rng(0)
    waves = sum(np.sin(axis / 37 + i) for i, axis in enumerate(np.ogrid[tuple(map(slice, shape))]))
    return (
        (waves / len(shape) * 80 + 128 + rng.normal(0, 8, shape)) * (1 if dtype == "uint8" else 50)
    ).astype(dtype)


def organs(shape, count):
    """Nested blobs, half of which is background."""
    field = scipy.ndimage.zoom(
        np.random.default_rng(0).random((5, 9, 9)), np.divide(shape, (5, 9, 9)), order=1
    )
    return np.clip((field - 0.5) * 3 * count, 0, count - 1).astype(np.uint8)


def by_one_hot(labels, size):
    x = torch.from_numpy(labels)[None, None]
    best, winners = torch.zeros(size), torch.zeros(size, dtype=x.dtype)
    for label in np.unique(labels).tolist():
        weight = F.interpolate((x == label).float(), size, mode="trilinear")[0, 0]
        winners[weight > best], best = label, torch.maximum(best, weight)
    return winners


def block_median(x, side):
    rows, columns = (n // side for n in x.shape)
    return np.median(x[: rows * side, : columns * side].reshape(rows, side, columns, side), (1, 3))


def jobs():
    """A family, the job's name, and what makes pyacl's call and the peer's."""

    def median(shape, dtype, side, peer, **options):
        x = scene(shape, dtype)
        pool = POOLS[len(shape) - (shape[-1] == 3)]
        return partial(pool, x, side, mode="median", **options), partial(peer, x, side)

    def spline(dtype, size):
        x = scene((100, 200, 200), dtype)
        zoom = partial(
            scipy.ndimage.zoom, x, np.divide(size, x.shape), order=3, mode="nearest", grid_mode=True
        )
        return partial(pyacl.scale, x, size, method="spline"), zoom

    def label(size, is_noise):
        x = (
            np.random.default_rng(0).integers(0, 14, (100, 200, 200), "u1")
            if is_noise
            else organs((100, 200, 200), 14)
        )
        return partial(pyacl.scale, x, size, method="label"), partial(by_one_hot, x, size)

    def spread(shape, dtype, axes, options):
        pool = partial(
            POOLS[len(axes)],
            scene(shape, dtype),
            axes=axes,
            dtype="float64" if dtype == "float64" else "float32",
            **options,
        )
        return partial(pool, mode="std"), partial(pool, mode="avg")

    for size in (167, 160, 160), (150, 260, 260), (60, 130, 130):
        for dtype in "float32", "int16", "float64":
            yield "spline, SciPy", f"{dtype} to {size}", partial(spline, dtype, size)
        yield "label, one-hot", f"organs to {size}", partial(label, size, False)
    yield "noisy label, one-hot", "14 labels", partial(label, (167, 160, 160), True)
    for dtype in "uint8", "uint16", "float32", "float64":
        for side in 2, 3, 4, 8, 16, 32, 100:
            yield (
                "block median, NumPy",
                f"{dtype} {side}",
                partial(median, (1600, 2400), dtype, side, block_median),
            )
    for side in 3, 5:
        for shape, dtype in [
            ((1080, 1920, 3), "uint8"),
            *(((1080, 1920), each) for each in ("uint8", "uint16", "float32")),
        ]:
            yield (
                "small median, OpenCV",
                f"{dtype} {shape} {side}",
                partial(median, shape, dtype, side, cv2.medianBlur, **SLIDING),
            )
    by_scipy = partial(scipy.ndimage.median_filter, mode="nearest")
    for dtype in "uint8", "uint16", "float32", "float64":
        for shape, side in [
            ((300, 400), 7),
            ((300, 400), 11),
            ((200, 300), 21),
            ((150, 200), 41),
            ((40, 50, 64), 3),
            ((30, 40, 64), 7),
        ]:
            yield (
                "large median, SciPy",
                f"{dtype} {shape} {side}",
                partial(median, shape, dtype, side, by_scipy, **SLIDING),
            )
    for dtype in "float32", "float64":
        for length in 3, 10, 31, 100, 1001, 10_000, 100_000:
            causal = {"stride": 1, "padding": [(length - 1, 0)]}
            yield (
                "rolling median, bottleneck",
                f"{dtype} {length}",
                partial(median, (1_000_000,), dtype, length, bottleneck.move_median, **causal),
            )
    same = {"stride": 1, "padding": "same"}
    for shape, axes, options in [
        *(((1080, 1920), (0, 1), {"kernel": side, **same}) for side in (3, 5, 9, 15, 31, 101)),
        *(((1080, 1920), (0, 1), {"kernel": side}) for side in (2, 3, 8, 40)),
        ((1080, 1920), (0, 1), {"output_size": 1}),
        *(((720, 1280, 3), (0, 1), {"kernel": 7, **each}) for each in ({}, same)),
        *(
            ((128, 128, 128), (0, 1, 2), each)
            for each in ({"kernel": 2}, {"kernel": 3, **same}, {"kernel": 11, **same})
        ),
        *(
            ((2_000_000,), (0,), each)
            for each in ({"kernel": 20, **same}, {"kernel": 1000, **same}, {"kernel": 1000})
        ),
        *(((8, 56, 56, 64), (1, 2), each) for each in ({"kernel": 3, **same}, {"output_size": 1})),
        *(((8, 64, 56, 56), (2, 3), each) for each in ({"kernel": 3, **same}, {"output_size": 1})),
    ]:
        for dtype in "float32", "uint16", "float64":
            yield (
                "std, avg",
                f"{dtype} {shape} {[*options.values()][:2]}",
                partial(spread, shape, dtype, axes, options),
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="")
    options, families = parser.parse_args(), {}
    timing.keep_freed_memory()
    for library in pyacl.set_num_threads, cv2.setNumThreads, torch.set_num_threads:
        library(1)
    for family, name, make in jobs():
        if re.search(options.only, f"{family} {name}"):
            ours, peer = make()
            rounds = 3 if re.search("OpenCV|avg", family) else 1  # the other peers take seconds
            times = timing.best_seconds({"ours": ours, "peer": peer}, rounds, 0.015)
            families.setdefault(family, []).append(ratio := times["peer"] / times["ours"])
            print(f"{family:28}{name:42}{times['ours'] * 1e3:9.3f} ms{ratio:9.2f}", flush=True)
    for family, ratios in families.items():
        mean = math.prod(ratios) ** (1 / len(ratios))
        print(f"{family:28}geometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
