"""Cases for the scale of signals: one long axis, and few channels unless they are bytes."""

from .case import Group, between, pick, random_case
from .choices import BORDERS, border_options, quant_options
from .scale_cases import FILTERS, METHODS, SAMPLINGS

# Outputs for each input, on either side of every limit between the kernel's ways of working.
RATIOS = [2, 1 / 2, 160 / 147, 1 / 3, 1 / 40, 2.71, 0.93, 0.4999, 0.31, 0.043, 0.0031]
SHORTEST = 2**14


def signal_shapes(rng, length, outputs, channels):
    """The shape, layout and size of a signal whose long axis is any of the three."""
    return pick(
        rng,
        [
            ((1, length, channels), "HWC", (1, outputs)),
            ((1, length, channels), "HWC", (1, outputs)),
            ((channels, 1, length), "CHW", (1, outputs)),
            ((length, channels), "HW", (outputs, channels)),
            ((length, 1, channels), "DHW", (outputs, 1, channels)),
        ],
    )


def signals(rng, dtype):
    for index, ratio in enumerate(RATIOS * (2 if dtype in ("uint8", "float32") else 1)):
        method = list(METHODS)[(index + len(dtype)) % len(METHODS)]
        length = int(SHORTEST / max(ratio, 1)) + between(rng, 2, 999)
        if index % len(RATIOS) < 5:  # with a short period
            length += -length % 5880
        has_many = dtype in ("uint8", "int8") and rng.random() < 0.4
        channels = pick(rng, [5, 9, 19, 33, 63]) if has_many else between(rng, 1, 4)
        shape, layout, size = signal_shapes(rng, length, round(length * ratio), channels)
        options = {"size": size, "method": method, "layout": layout}
        if method != "area":
            options["sampling"] = pick(rng, SAMPLINGS)
        if method in FILTERS:
            options |= {"antialias": bool(rng.integers(3)), **border_options(rng, dtype)}
        yield random_case(rng, "scale", shape, dtype, options)


def _box(rng, length, method):
    """Inside the signal or past its ends, on whole elements or between them."""
    start = pick(rng, [0, 7, length // 5, -5, -length // 9])
    stop = length + pick(rng, [0, -9, -length // 4, 6, length // 7])
    if rng.random() < 0.5:
        return start, stop
    nudge = 2**-18 if method == "nearest" else 0  # off the ties, where nearest promises nothing
    return start + between(rng, 0, 7) / 8 + nudge, stop - between(rng, 1, 7) / 8 + nudge


def boxed_signals(rng, dtype):
    for index, ratio in enumerate(RATIOS):
        method = list(METHODS)[(index + len(dtype)) % len(METHODS)]
        length = int(2 * SHORTEST / max(ratio, 1)) + between(rng, 2, 999)
        options = {"size": (round(length * ratio),), "method": method, "layout": "WC"}
        options["box"] = (_box(rng, length, method),)
        options |= quant_options(rng, dtype)
        options |= border_options(rng, dtype, options.get("quant"), BORDERS[1:])
        if method in FILTERS:
            options["antialias"] = bool(rng.integers(3))
        yield random_case(rng, "scale", (length, between(rng, 1, 4)), dtype, options)


def shrunk_signals(rng, dtype):
    """To a few outputs, whose table is too large to be made at once."""
    for method, length in [("lanczos", 400_003)]:
        options = {"size": (between(rng, 3, 12),), "method": method, "antialias": True, "layout": "WC"}
        yield random_case(rng, "scale", (length, 1), dtype, options | border_options(rng, dtype))


ALL = [
    *(Group(signals, (dtype,), weight=2) for dtype in METHODS["linear"]),
    *(Group(boxed_signals, (dtype,), weight=2) for dtype in ("uint8", "int8", "int16", "float32", "float64")),
    *(Group(shrunk_signals, (dtype,), weight=10) for dtype in ("uint8", "float32")),
]
