"""Cases for pooling whose windows, rows or channels outgrow a tile."""

import dataclasses

import numpy as np

from .case import Group, between, pick, random_case
from .choices import border_options

SAME = {"stride": 1, "padding": "same"}
WINDOWS = [
    # Windows that share their work, on each axis.
    ((70, 45), "HW", {"kernel": (41, 37), **SAME}),
    ((40, 30, 3), "HWC", {"kernel": (21, 5), "stride": (2, 1), "dilation": (3, 2), "padding": "same"}),
    ((24, 20, 18), "DHW", {"kernel": (19, 9, 8), **SAME}),
    ((2, 24, 160), "HWC", {"kernel": (2, 13), **SAME}),
    ((1, 3300), "HW", {"kernel": (1, 3200), "stride": 1, "padding": (0, 20)}),
    # Tiles of columns and of channels.
    ((3, 9000), "HW", {"kernel": (3, 7), **SAME}),
    ((9, 12, 700), "HWC", {"kernel": (3, 12), "stride": (3, 2), "padding": "same"}),
    # Windows in pieces, and in shares for the threads.
    ((1, 120_001), "HW", {"kernel": (1, 50_000), "stride": 40_000, "padding": (0, 9000), "ceil_mode": True}),
    ((390, 401, 3), "HWC", {"output_size": (1, 2)}),
    ((70, 60, 61), "DHW", {"output_size": 1}),
    ((2, 9001), "HW", {"kernel": (1, 1000), "ceil_mode": True}),
    ((3, 4100), "HW", {"kernel": (1, 99), "stride": (1, 101)}),
    # Narrow planes, too few to interleave and enough.
    ((3, 30, 3), "CHW", {"kernel": (19, 3), **SAME}),
    ((70, 6, 5), "CHW", {"kernel": 4, **SAME}),
    ((67, 3, 4, 5), "CDHW", {"output_size": (2, 3, 2)}),
]


# Exact sums roll from one window to the next, in tiles that are cut in each of these ways.
ROLLING = [
    ((2, 23, 37, 3), "NHWC", {"kernel": (7, 6), **SAME}),
    ((9, 40, 7), "HWC", {"kernel": (8, 31), "stride": 1}),
    ((30, 9, 19), "HWC", {"kernel": (13, 9), "stride": 1, "padding": ((12, 3), (0, 8))}),
    ((3, 5, 21, 90), "NDHW", {"kernel": (1, 17, 17), **SAME}),
    ((400, 70), "HW", {"kernel": (30, 9), **SAME}),
    ((4, 6000, 2), "HWC", {"kernel": (3, 90), **SAME}),
    ((4, 900, 17), "HWC", {"kernel": (3, 20), **SAME}),
    ((3, 60, 530), "HWC", {"kernel": (3, 40), **SAME}),
    ((60, 20, 17, 2), "DHWC", {"kernel": (11, 6, 7), **SAME}),
    ((3, 300, 500), "DHW", {"kernel": (3, 7, 6), **SAME}),
    ((4, 20, 30, 290), "DHWC", {"kernel": (2, 9, 8), **SAME}),
]


def sliding_squares(rng, mode, dtype):
    """Squares of 3 and 5, whose rows are long enough to slide along, in one slab or in several."""
    windows = []
    for width in (between(rng, 60, 700), between(rng, 500, 1500), between(rng, 3000, 9000)):
        side, height = pick(rng, [3, 5]), between(rng, 10, 16 if width > 2000 else 90)
        padding = pick(rng, ["same", "same", 0, ((0, side - 1), (side - 1, 0))])
        geometry = {"kernel": side, "stride": 1, "padding": padding}
        windows.append(((between(rng, 1, 2), height, width, pick(rng, [1, 1, 3, 4])), "NHWC", geometry))
    return long_windows(rng, mode, dtype, windows)


def rolling_windows(rng, mode, dtype):
    for case in long_windows(rng, mode, dtype, ROLLING):
        is_wide = np.dtype(dtype).itemsize > 2 and "border_value" not in case.arguments
        yield dataclasses.replace(case, data="small") if is_wide and rng.random() < 0.7 else case


def long_windows(rng, mode, dtype, windows=WINDOWS):
    for shape, layout, geometry in windows:
        options = {"mode": mode, "layout": layout, **geometry}
        if "padding" in geometry and pick(rng, [False, True, True]):
            options |= border_options(rng, dtype, None)
        yield random_case(rng, "pool3d" if "D" in layout else "pool2d", shape, dtype, options)


ALL = [
    Group(long_windows, (mode, dtype))
    for mode, dtypes in {
        "max": ("float32", "uint8"),
        "min": ("int64",),
        "avg": ("float32", "float64", "int8", "uint16", "int32", "int64"),
        "l2": ("float64", "uint8", "int16", "uint64"),
    }.items()
    for dtype in dtypes
]
ALL += [
    Group(rolling_windows, (mode, dtype), weight=2)
    for mode, dtypes in {
        "avg": ("uint8", "int16", "int32", "int64"),
        "sum": ("int8", "uint16"),
        "l2": ("int8", "uint16", "int32"),
    }.items()
    for dtype in dtypes
]
ALL += [
    Group(sliding_squares, (mode, dtype))
    for mode, dtypes in {
        "max": ("float32", "uint8", "int16"),
        "min": ("float64",),
        "avg": ("float32", "uint8", "int8", "uint16", "int16"),
        "l2": ("float32",),
    }.items()
    for dtype in dtypes
]
