"""Small and awkward calls that between them reach every family of GPU kernels."""

from pyacl import Quant

from .case import Case


def pool(shape, dtype, layout, **arguments):
    op = "pool3d" if "D" in layout else "pool2d"
    return Case(op, shape, dtype, {"layout": layout, **arguments})


def scale(shape, dtype, layout, size, **arguments):
    return Case("scale", shape, dtype, {"size": size, "layout": layout, **arguments})


STEM = {"kernel": 3, "stride": 2, "padding": 1}
BLUR = {"kernel": 3, "stride": 1, "padding": 1, "mode": "avg"}
SLIDING = {"stride": 1, "padding": "same"}
REQUANTIZED = {"quant": Quant(0.5, 3), "out_quant": Quant(0.7, 11)}

# A family of kernels, and a case that it accepts. The name of a scale in tiles ends with "in" and their size.
FAMILIES = [
    ("tiles", pool((2, 11, 9, 8), "float16", "NHWC", **STEM)),
    ("tiles", pool((2, 9, 7, 8), "float32", "NHWC", **STEM, return_indices=True)),
    ("tiles", pool((3, 6, 5, 8), "int8", "DHWC", **BLUR, border="reflect")),
    ("tiles", pool((11, 13, 4), "float32", "HWC", mode="l2", output_size=(4, 5))),
    ("rows", pool((3, 13, 48), "uint8", "CHW", **STEM)),
    ("rows", pool((3, 10, 24), "float32", "CHW", kernel=2, mode="min", return_indices=True)),
    ("rows", pool((9, 32, 3), "uint8", "HWC", **BLUR, border="constant", border_value=2, **REQUANTIZED)),
    ("staged", pool((70, 13, 11), "float16", "CHW", **BLUR)),
    ("staged", pool((2, 61, 45, 3), "uint8", "NHWC", kernel=3, stride=2, ceil_mode=True)),
    ("staged", pool((700, 7, 7), "bfloat16", "CHW", mode="avg", output_size=1)),
    ("teams", pool((2, 150, 140), "float32", "CHW", mode="avg", output_size=1)),
    ("teams", pool((40, 41, 5), "int16", "HWC", kernel=(30, 20), padding=3, return_indices=True)),
    ("passes", pool((2, 40, 70), "uint8", "CHW", kernel=15, **SLIDING, mode="avg")),
    ("passes", pool((12, 13, 14, 8), "float32", "DHWC", kernel=7, **SLIDING, mode="l2", border="reflect")),
    ("passes", pool((9, 300), "int16", "HW", kernel=(3, 140), **SLIDING, return_indices=True)),
    ("passes", pool((20, 21, 3), "float16", "HWC", kernel=9, **SLIDING, mode="avg", nodata=3)),
    ("network", pool((6, 8, 10), "uint16", "DHW", kernel=2, mode="majority")),
    ("sorted", pool((2, 20, 30), "uint8", "CHW", mode="majority", output_size=(1, 2))),
    ("network", pool((9, 21), "float32", "HW", kernel=3, **SLIDING, mode="median")),
    (
        "network",
        pool(
            (3, 7, 6),
            "int8",
            "DHW",
            kernel=(2, 3, 2),
            **SLIDING,
            mode="median",
            border=("constant", "reflect", "exclude"),
        ),
    ),
    ("bisected", pool((9, 21), "int16", "HW", kernel=9, **SLIDING, mode="median", border="wrap")),
    ("network", pool((2, 9, 21), "float32", "CHW", kernel=2, mode="median", nodata=3, min_valid=4)),
    ("bisected_by_teams", pool((2, 51, 61), "float16", "CHW", mode="median", output_size=1)),
    ("passes", pool((2, 9, 7, 8), "float32", "NHWC", **STEM, mode="std", border=("exclude", "wrap"))),
    ("passes", pool((2, 20, 30), "float32", "CHW", kernel=9, **SLIDING, mode="var")),
    ("teams", pool((2, 70, 60), "float32", "CHW", mode="std", output_size=1)),
    ("votes", scale((5, 9, 11), "uint8", "DHW", (7, 6, 16), method="label")),
    ("in", scale((2, 61, 80, 3), "uint8", "NHWC", (13, 17), antialias=True)),
    ("in", scale((2, 23, 41, 3), "int8", "NHWC", (10, 13), method="cubic", antialias=True)),
    ("in", scale((2, 25, 40), "int8", "CHW", (11, 17), method="lanczos", antialias=True)),
    ("in", scale((3, 50, 301), "float32", "CHW", (11, 70), method="area")),
    ("in", scale((5, 9, 16), "float16", "CHW", (18, 32))),
    ("in", scale((30, 41, 3), "uint8", "HWC", (47, 53), method="lanczos")),
    ("in", scale((4, 5, 6, 8), "float32", "DHWC", (7, 11, 9), border="constant", border_value=2)),
    ("direct", scale((7, 9, 16), "uint16", "HWC", (12, 5), method="cubic", border="wrap")),
    ("steps", scale((2, 9, 14, 8), "float64", "CDHW", (5, 6, 11), antialias=True, border="wrap")),
    ("in", scale((3, 30, 41), "float32", "CHW", (11, 17), method="area", nodata=3)),
    ("teams", scale((2, 1301), "float32", "CW", (4,), method="cubic", antialias=True, border="wrap")),
    ("teams", scale((1201, 2, 3), "int8", "HWC", (2, 2), method="area")),
    ("nearest", scale((2, 7, 9, 3), "uint8", "NHWC", (15, 19), method="nearest")),
    ("nearest", scale((3, 7, 8), "float32", "CHW", (14, 16), method="nearest")),
    (
        "pad",
        Case("pad", (2, 5, 7), "int16", {"padding": ((2, 1), (3, 0)), "layout": "CHW", "border_value": -3}),
    ),
    ("unpool", Case("unpool2d", (2, 4, 5), "float32", {"size": (3, 4), "layout": "CHW"})),
    ("unpool", Case("unpool2d", (4, 5, 3), "uint8", {"size": (7, 9), "layout": "HWC"})),
    ("floor", Case("floor", (3, 7), "float16", {})),
    ("quantize", Case("quantize", (3, 7), "float32", {"quant": Quant(0.3, 5), "dtype": "int8"})),
    # Positions pass 2^31, so offsets take 64 bits.
    ("tiles", pool((5, 6, 4), "float32", "HWC", kernel=2, stride=(2**31 - 1, 1), padding=1)),
]
