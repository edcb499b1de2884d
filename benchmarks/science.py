#!/usr/bin/env python3
"""Time the calls of scientific work beside the libraries that users make them with."""

import argparse
import itertools
import re
from functools import partial

import bottleneck
import cv2
import numpy as np
import rasterio.io
import scipy.ndimage
import skimage.measure
import tensorstore
import tinybrain
import xarray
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


def with_holes(shape, dtype, marker):
    x = noise(shape, dtype) + 1
    x[np.random.default_rng(1).random(shape) < 0.02] = marker
    return x


def gdal_overview(x, marker, side):
    height, width = x.shape
    place = rasterio.Affine.scale(2)
    raster = rasterio.open("", "w+", "MEM", width, height, 1, transform=place, dtype=x.dtype, nodata=marker)
    raster.write(x, 1)
    shape = height // side, width // side
    return partial(raster.read, 1, out_shape=shape, resampling=rasterio.enums.Resampling.average)


def missing_values():
    markers = [("float32", np.nan), ("float32", -9999), ("float64", np.nan), ("int16", -9999), ("uint8", 0)]
    for dtype, marker in markers:
        x = with_holes((4000, 4000), dtype, marker)
        plain = np.nan_to_num(x)
        for side in (2, 3, 4, 8):
            peers = {"plain": mean(plain, side), "GDAL": gdal_overview(x, marker, side)}
            if np.isnan(marker):
                peers["xarray"] = (
                    xarray.DataArray(x, dims=("y", "x")).coarsen(y=side, x=side, boundary="trim").mean
                )
            yield f"{side}x{side} mean of {dtype}, nodata={marker}", mean(x, side, nodata=marker), peers
        others = {
            "2x2 maximum": partial(pyacl.pool2d, kernel=2),
            "5x5 sliding mean": partial(pyacl.pool2d, kernel=5, mode="avg", **SLIDING),
            "area": partial(pyacl.scale, size=1500, method="area"),
            "linear": partial(pyacl.scale, size=3000),
        }
        for name, call in others.items():
            yield (
                f"{name} of {dtype}, nodata={marker}",
                partial(call, x, nodata=marker),
                {"plain": partial(call, plain)},
            )


def sums():
    for dtype in ("uint8", "uint16", "int32", "float32"):
        for shape, side in [((4000, 4000), 2), ((4000, 4000), 4), ((4000, 4000), 100), ((128, 256, 256), 2)]:
            x, rank = noise(shape, dtype), len(shape)
            blocks = x.reshape([n for size in shape for n in (size // side, side)])
            for mode, reduce, options in [("sum", np.sum, {}), ("avg", np.mean, {"dtype": "float32"})]:
                yield (
                    f"{mode} of {side}^{rank} {dtype}",
                    partial(getattr(pyacl, f"pool{rank}d"), x, side, mode=mode, **options),
                    {
                        "NumPy": partial(reduce, blocks, tuple(range(1, 2 * rank, 2)), **options),
                        "scikit-image": partial(
                            skimage.measure.block_reduce, x, side, reduce, func_kwargs=options
                        ),
                    },
                )


def four_levels(halve, x):
    return [x := halve(x) for _ in range(4)]


def pyramids():
    context = tensorstore.Context({"data_copy_concurrency": {"limit": pyacl.get_num_threads()}})

    def downsampled(x, factors, method):
        source = tensorstore.array(x, context=context, copy=False)
        return (
            tensorstore.downsample(source, factors, method)
            .read(order="F" if np.isfortran(x) else "C")
            .result()
        )

    coarse = np.random.default_rng(0).integers(1, 2**40, (52, 52, 13), np.uint64)
    segments = coarse.repeat(10, 0).repeat(10, 1).repeat(10, 2)[3:515, 3:515, 1:129]
    volumes = [noise(segments.shape, "uint8"), noise(segments.shape, "uint16"), segments]
    for volume, order, factors in itertools.product(volumes, "CF", [(2, 2, 2), (2, 2, 1)]):
        x, is_labels = np.array(volume, order=order), volume is segments
        halve = partial(pyacl.pool3d, kernel=factors, mode="majority" if is_labels else "avg", ceil_mode=True)
        theirs = tinybrain.downsample_segmentation if is_labels else tinybrain.downsample_with_averaging
        yield (
            f"pyramid of {x.dtype} by {factors}, {order} order",
            partial(four_levels, halve, x),
            {
                "tinybrain": partial(theirs, x, factors, num_mips=4),
                "tensorstore": partial(
                    four_levels,
                    partial(downsampled, factors=factors, method="mode" if is_labels else "mean"),
                    x,
                ),
            },
        )


def sliding_signals():
    filters = {
        "avg": (scipy.ndimage.uniform_filter1d, bottleneck.move_mean),
        "max": (scipy.ndimage.maximum_filter1d, bottleneck.move_max),
    }
    for dtype, mode, taps in itertools.product(
        ["float64", "float32"], filters, [3, 9, 25, 100, 1000, 100_000]
    ):
        x = np.random.default_rng(0).standard_normal(2_000_000, dtype)
        yield (
            f"sliding {mode} of {taps} {dtype}",
            partial(pyacl.pool1d, x, taps, mode=mode, **SLIDING),
            {
                name: partial(peer, x, taps)
                for name, peer in zip(["SciPy", "bottleneck"], filters[mode], strict=True)
            },
        )


def quantized_by_numpy(x, scales):
    return np.clip(np.rint(x / scales), -128, 127).astype(np.int8)


def weights():
    for shape, axis in [((1, 3, 3, 960), 3), ((960, 1, 3, 3), 0), ((1280, 320), 0), ((1280, 320), 1)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        scales = np.abs(x).max(tuple(set(range(x.ndim)) - {axis}), keepdims=True) / 127
        peers = {"NumPy": partial(quantized_by_numpy, x, scales)}
        quant = pyacl.Quant(scales.ravel(), axis=axis)
        yield f"quantize {shape} by axis {axis}", partial(pyacl.quantize, x, quant, "int8"), peers


FAMILIES = [long_windows, whole_arrays, signals, awkward_inputs]
FAMILIES += [missing_values, sums, pyramids, sliding_signals, weights]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression that a family's name must match")
    parser.add_argument("--calls", default="", help="the same for a call's name")
    options = parser.parse_args()
    keep_freed_memory()
    pyacl.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    for family in FAMILIES:
        for name, ours, peers in family() if re.search(options.only, family.__name__) else ():
            if not re.search(options.calls, name):
                continue
            seconds = best_seconds({"pyacl": ours, **peers}, options.rounds, 0.02)
            ratios = ", ".join(f"{seconds[peer] / seconds['pyacl']:.2f}x {peer}" for peer in peers)
            print(f"{name:44} {seconds['pyacl'] * 1e3:8.2f} ms   {ratios}", flush=True)


if __name__ == "__main__":
    main()
