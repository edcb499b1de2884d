"""Cases for pooling whose windows, rows or channels outgrow a tile."""

from .case import Group, pick, random_case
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


def long_windows(rng, mode, dtype):
    for shape, layout, geometry in WINDOWS:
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
