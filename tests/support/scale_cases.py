"""Cases for scale."""

import itertools

from .arrays import DTYPES, NUMBERS
from .case import Group, between, pick, random_case
from .choices import CHANNEL_KINDS, border_options, quant_options, row_width, shape_and_layout

METHODS = {"nearest": DTYPES, "linear": NUMBERS, "cubic": NUMBERS, "lanczos": NUMBERS, "area": NUMBERS}
FILTERS = ("linear", "cubic", "lanczos")
SAMPLINGS = ("center", "top_left", "align_corners")

# Input and output lengths in lowest terms.
COMMON_RATIOS = [
    (1, 2),
    (1, 2),
    (1, 3),
    (1, 4),
    (1, 8),
    (2, 3),
    (2, 1),
    (3, 1),
    (4, 1),
    (8, 1),
    (3, 2),
    (7, 3),
]


def _repeats(dtype):
    return 3 if dtype in ("float32", "uint8") else 1


def _case(rng, method, dtype, shape, layout, options):
    return random_case(rng, "scale", shape, dtype, {"method": method, **options, "layout": layout})


def common(rng, method, dtype):
    """Doubling, halving and other simple ratios, mostly with the default options."""
    for kind in CHANNEL_KINDS * _repeats(dtype):
        for source, target in COMMON_RATIOS:
            rank = pick(rng, [2, 2, 2, 3]) if source * target <= 3 else 2
            width = max(1, row_width(rng, dtype, kind) // pick(rng, [1, max(source, target)]))
            units = (between(rng, 1, 3), between(rng, 1, max(2, 18 // max(source, target))), width)[-rank:]
            options = {"size": tuple(n * target for n in units)}
            if method in FILTERS and source > target:
                options["antialias"] = bool(rng.integers(2))
            if method != "area" and rng.random() < 0.3:
                options["sampling"] = pick(rng, SAMPLINGS)
            yield _case(
                rng, method, dtype, *shape_and_layout(rng, dtype, kind, [n * source for n in units]), options
            )


def _random_box(rng, size, method):
    start = between(rng, 0, size - 1)
    stop = between(rng, start + 1, size)
    if stop - start < 3 or rng.random() < 0.4:
        return start, stop
    # Nearest promises nothing at the ties of a fractional box, so its boxes are moved off them.
    nudge = 2**-20 if method == "nearest" else 0
    return start + between(rng, 0, 7) / 8 + nudge, stop - between(rng, 1, 7) / 8 + nudge


def irregular(rng, method, dtype):
    """Any sizes, sampling, box, border and quantization."""
    for kind in CHANNEL_KINDS * 12 * _repeats(dtype):
        rank = pick(rng, [2, 2, 2, 3])
        tallest = 24 if rank == 2 else 7
        sizes, size = (
            (between(rng, 1, 5), between(rng, 1, tallest), row_width(rng, dtype, kind))[-rank:]
            for _ in range(2)
        )
        size = tuple(n if rng.random() < 0.15 else m for n, m in zip(sizes, size, strict=True))
        options = {"size": size, **quant_options(rng, dtype)}
        if method != "area":
            options["sampling"] = pick(rng, SAMPLINGS)
        if method in FILTERS:
            options |= {
                "antialias": bool(rng.integers(2)),
                **border_options(rng, dtype, options.get("quant")),
            }
        if method == "cubic":
            options["cubic_a"] = pick(rng, [-0.5, -0.75, -1.0])
        if rng.random() < 0.3:
            options["box"] = tuple(_random_box(rng, n, method) for n in sizes)
        yield _case(rng, method, dtype, *shape_and_layout(rng, dtype, kind, sizes), options)


# Shape, layout, size and whether filters antialias.
LARGE_SCALES = [
    ((375, 500, 3), "HWC", (224, 299), True),
    ((360, 640, 3), "HWC", (213, 379), False),
    ((90, 121, 4), "HWC", (301, 333), False),
    ((540, 961), "HW", (67, 120), True),
    ((2, 24, 40, 40), "NCHW", (80, 80), False),
    ((1, 33, 31, 72), "NHWC", (66, 62), False),
    ((20, 50, 60), "DHW", (31, 70, 45), True),
    ((5, 4000), "HW", (3, 8), True),
    ((4000, 5, 3), "HWC", (8, 3), True),
    ((3, 7), "HW", (5, 4001), False),
    ((3, 100_003), "HW", (2, 70_001), True),
    ((3, 4, 10_007), "HWC", (4, 3), False),
]


def large(rng, method, dtype):
    """Enough work to be threaded and tiled, and extreme ratios."""
    for shape, layout, size, antialias in LARGE_SCALES:
        options = {"size": size, "antialias": antialias} if method in FILTERS else {"size": size}
        yield _case(rng, method, dtype, shape, layout, options)


def halved_and_doubled(rng, method, dtype):
    """Rows of several vectors, by the ratios that have kernels of their own."""
    for (source, target), channels in itertools.product([(2, 1), (3, 1), (4, 1), (1, 2)], (1, 2, 3, 4)):
        units = between(rng, 1, 5), between(rng, 130, 330) // channels
        shape = (*(n * source for n in units), channels)
        yield _case(rng, method, dtype, shape, "HWC", {"size": tuple(n * target for n in units)})


def many_images(rng, method, dtype):
    """Small planes and volumes by the dozen, which kernels take several at a time."""
    for count in (32, 33, 64, 70, 300) * 2:
        rank = pick(rng, [2, 2, 3])
        sizes, size = ([between(rng, 2, 3 if count < 100 else 9) for _ in range(rank - 1)] for _ in range(2))
        options = {"size": (*size, between(rng, 1, 24)), **quant_options(rng, dtype)}
        if method in FILTERS:
            options |= border_options(rng, dtype, options.get("quant"))
        shape = (count, *sizes, between(rng, 1, 24), pick(rng, [1, 1, 1, 2, 3]))
        yield _case(rng, method, dtype, shape, f"N{'DHW'[-rank:]}C", options)


def many_channels(rng, method, dtype):
    """Pixels that are cut into slabs, as those of a large batch in Fortran order are."""
    for rank in (2, 2, 2, 3):
        sizes, size = ([between(rng, 2, 9 - 2 * rank) for _ in range(rank)] for _ in range(2))
        options = {"size": tuple(size), **quant_options(rng, dtype)}
        options |= border_options(rng, dtype, options.get("quant"), ("exclude", "wrap"))
        yield _case(rng, method, dtype, (*sizes, between(rng, 8192, 9000)), f"{'DHW'[-rank:]}C", options)


def narrow_planes(rng, method, dtype):
    """Enough planes of a few pixels to fill the lanes of vectors, and a remainder."""
    for rank in (2, 2, 2, 3):
        channels = pick(rng, [1, 1, 1, 3])
        sizes, size = ([between(rng, 1, 6 if channels > 1 else 12) for _ in range(rank)] for _ in range(2))
        options = {"size": tuple(size), **quant_options(rng, dtype)}
        if method in FILTERS:
            options |= {
                "antialias": bool(rng.integers(2)),
                **border_options(rng, dtype, options.get("quant")),
            }
        shape = (pick(rng, [13, 16, 29, 70]), *sizes, channels)
        yield _case(rng, method, dtype, shape, f"N{'DHW'[-rank:]}C", options)


# Shape, size and options, channels last, of plans whose plain tiles would not fit in scratch or need float64.
STRAINING_SCALES = [
    ((1, 8, 9, 9, 4001), (5, 4, 4), {"method": "lanczos", "antialias": True}),
    ((1, 3, 420, 700, 1), (1, 2, 2), {"method": "area"}),
    ((1, 2, 14_000, 1), (3, 1), {"method": "area"}),
    ((1, 5000, 9, 1), (1, 4), {"method": "area"}),
    ((2, 90, 300, 3), (70, 400), {"method": "cubic", "cubic_a": -9.0, "border": "reflect"}),
    ((1, 200, 500, 1), (20, 30), {"method": "cubic", "cubic_a": -12.0, "antialias": True, "border": "wrap"}),
]


def straining(rng, dtype):
    """Thousands of taps or channels, and weights that all but cancel."""
    for shape, size, options in STRAINING_SCALES:
        layout = f"N{'DHW'[-len(size) :]}C"
        yield _case(rng, options["method"], dtype, shape, layout, {"size": size, **options})


def presets(rng, like):
    """Other libraries' 8-bit arithmetic, which has kernels of its own and no reference here."""
    for method in ("nearest", "linear") if like == "acl" else METHODS:
        for kind in CHANNEL_KINDS * 8:
            sizes, size = ((between(rng, 1, 40), row_width(rng, "uint8", kind)) for _ in range(2))
            options = {"size": size, "like": like}
            if like == "torch" and method in ("linear", "cubic"):
                options["antialias"] = bool(rng.integers(2))
            yield _case(rng, method, "uint8", *shape_and_layout(rng, "uint8", kind, sizes), options)


SMALL = [
    Group(generate, (method, dtype))
    for generate in (common, irregular)
    for method, dtypes in METHODS.items()
    for dtype in dtypes
]
LARGE = [
    Group(large, (method, dtype), weight=10)
    for method, dtypes in {
        "nearest": ("uint8", "float32", "int64"),
        "linear": ("uint8", "float32", "uint16", "float16", "float64"),
        "cubic": ("uint8", "int8", "float32"),
        "lanczos": ("uint8", "int16"),
        "area": ("uint8", "float32", "uint16"),
    }.items()
    for dtype in dtypes
]
LARGE += [
    *(Group(many_images, ("nearest", dtype)) for dtype in ("uint8", "int16", "float32")),
    *(Group(many_images, pair) for pair in [("linear", "uint8"), ("cubic", "int8"), ("area", "uint8")]),
    *(Group(many_channels, pair, weight=10) for pair in [("linear", "int8"), ("cubic", "uint8")]),
]
SMALL += [
    Group(narrow_planes, (method, dtype))
    for method in ("linear", "lanczos")
    for dtype in NUMBERS
    if "int8" not in dtype
]
SMALL += [
    Group(halved_and_doubled, pair)
    for pair in itertools.product(
        ("area", "linear"), ("uint8", "int8", "uint16", "int16", "float16", "float32")
    )
]
LARGE += [Group(straining, (dtype,), weight=10) for dtype in ("float32", "int16", "int32")]
PRESETS = [Group(presets, (like,)) for like in ("pillow", "torch", "opencv", "acl")]
