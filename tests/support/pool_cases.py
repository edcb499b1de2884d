"""Cases for pooling."""

from .arrays import DTYPES, FLOATS, NUMBERS, QUANTIZED
from .case import Group, between, pick, random_case
from .choices import CHANNEL_KINDS, ROUNDINGS, border_options, quant_options, row_width, shape_and_layout
from reference import is_float
from reference.pool import windows

# "argmax" and "argmin" stand for max and min with indices.
MODES = {
    "max": DTYPES,
    "min": DTYPES,
    "argmax": DTYPES,
    "argmin": NUMBERS,
    "avg": NUMBERS,
    "l2": NUMBERS,
    "majority": tuple(dtype for dtype in DTYPES if not is_float(dtype)),
}

# Kernel, stride and padding.
NETWORK_WINDOWS = [
    (2, 2, 0),
    (2, 2, 0),
    (2, 1, "same"),
    (3, 2, 1),
    (3, 2, 0),
    (3, 2, "same"),
    (3, 1, 1),
    (3, 1, 0),
    (3, 3, 0),
    (4, 4, 0),
    (5, 1, 2),
    (5, 3, 0),
    (7, 1, 3),
    (8, 8, 0),
    (9, 1, 4),
    (13, 1, 6),
    (15, 1, "same"),
]
VOLUME_WINDOWS = [
    (2, 2, 0),
    (2, 2, 0),
    (3, 2, 1),
    (3, 1, 1),
    ((1, 2, 2), None, 0),
    ((1, 3, 3), (1, 2, 2), "same"),
]


def _case(rng, mode, dtype, shape, layout, geometry, *, any_border=False):
    """A case with these windows and some other options, or nothing if the windows do not fit."""
    options = {"mode": mode.removeprefix("arg"), **geometry, **quant_options(rng, dtype)}
    sizes = [n for n, letter in zip(shape, layout, strict=True) if letter in "DHW"]
    if mode.startswith("arg"):
        options["return_indices"] = True
    elif geometry.get("padding", 0) not in (0, "valid") and (any_border or rng.random() < 0.4):
        options |= border_options(rng, dtype, options.get("quant"))
    if "out_quant" in options or (mode in ("avg", "l2") and not is_float(dtype)):
        options["rounding"] = pick(rng, ROUNDINGS)
    if "kernel" in geometry:
        try:
            windows(sizes, **geometry, border=options.get("border", "exclude"))
        except ValueError:
            return
    yield random_case(rng, f"pool{len(sizes)}d", shape, dtype, {**options, "layout": layout})


def _repeats(mode, dtype):
    """Vectorised kernels have more paths than the others."""
    return (
        2
        if dtype in ("float32", "uint8") or (dtype in (*QUANTIZED, *FLOATS) and mode in ("max", "avg"))
        else 1
    )


def network(rng, mode, dtype):
    """The windows of well-known networks, over rows and channels around the vector widths."""
    for kind in CHANNEL_KINDS * _repeats(mode, dtype):
        for rank, family in ((2, NETWORK_WINDOWS), (3, VOLUME_WINDOWS)):
            for kernel, stride, padding in family:
                step = stride if isinstance(stride, int) and kind != "channels" else 2
                width = row_width(rng, dtype, kind) * min(step, 4) + pick(rng, [0, 0, 1])
                sizes = (between(rng, 2, 5), between(rng, 2, 16 if rank == 2 else 6), width)[-rank:]
                geometry = {"kernel": kernel, "stride": stride, "padding": padding}
                if not isinstance(padding, str) and rng.random() < 0.2:
                    geometry["ceil_mode"] = True
                yield from _case(rng, mode, dtype, *shape_and_layout(rng, dtype, kind, sizes), geometry)


def _random_geometry(rng, rank):
    kernel = tuple(pick(rng, [1, 2, 3, 3, 4, 5, 6, 11][: 8 if rank == 2 else 5]) for _ in range(rank))
    dilation = tuple(pick(rng, [1, 1, 1, 2, 3]) for _ in range(rank))
    geometry = {
        "kernel": kernel,
        "stride": tuple(between(rng, 1, 4) for _ in range(rank)),
        "dilation": dilation,
    }
    if rng.random() < 0.25:
        return {**geometry, "padding": pick(rng, ["valid", "same", "same_lower"])}
    reaches = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
    padding = tuple(
        (between(rng, 0, reach + pick(rng, [0, 0, 0, 3])), between(rng, 0, reach)) for reach in reaches
    )
    return {**geometry, "padding": padding, "ceil_mode": bool(rng.integers(2))}


def irregular(rng, mode, dtype):
    """Any kernel, stride, dilation, padding and border, also wider than the array."""
    for kind in CHANNEL_KINDS * 12 * _repeats(mode, dtype):
        rank = pick(rng, [2, 2, 2, 3])
        sizes = (between(rng, 1, 5), between(rng, 1, 10), row_width(rng, dtype, kind))[-rank:]
        shape, layout = shape_and_layout(rng, dtype, kind, sizes)
        yield from _case(rng, mode, dtype, shape, layout, _random_geometry(rng, rank), any_border=True)


def adaptive(rng, mode, dtype):
    """Global pooling, and bins that are even, uneven or more than the elements."""
    for kind in CHANNEL_KINDS * 4 * _repeats(mode, dtype):
        rank = pick(rng, [2, 2, 2, 3])
        width = row_width(rng, dtype, kind)
        sizes = (between(rng, 1, 4), pick(rng, [min(width, 28), between(rng, 1, 12)]), width)[-rank:]
        for bins in (1, tuple(pick(rng, [1, 2, 3, 7, n, n + 2]) for n in sizes)):
            yield from _case(
                rng, mode, dtype, *shape_and_layout(rng, dtype, kind, sizes), {"output_size": bins}
            )


def long_rows(rng, mode, dtype):
    """Rows that outgrow a kernel's strips and tiles, also under strides that skip most of them."""
    for kind in ("planes", "planes", "pixels") * 8:
        kernel, stride = pick(rng, [1, 2, 3, 3, 5]), pick(rng, [1, 2, 2, 3, 4, 7, 12])
        geometry = {"kernel": kernel, "stride": stride, "padding": pick(rng, [0, kernel // 2, "same"])}
        sizes = (between(rng, 1, 3) * min(stride, 4) + kernel, between(rng, 250, 2100))
        shape, layout = (sizes, "HW") if kind == "planes" else ((*sizes, between(rng, 2, 4)), "HWC")
        yield from _case(rng, mode, dtype, shape, layout, geometry)


def overlapping(rng, mode, dtype):
    """Windows that read each element dozens of times, on some axes or all, also wider than the array."""
    for kind in CHANNEL_KINDS * 6:
        rank = pick(rng, [1, 2, 2, 3])
        longest = {1: 300, 2: 30, 3: 12}[rank]
        kernel = tuple(pick(rng, [1, *[between(rng, longest // 2, longest)] * 5]) for _ in range(rank))
        dilation = tuple(pick(rng, [1, 1, 1, 2, 3]) for _ in range(rank))
        reaches = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
        geometry = {
            "kernel": kernel,
            "stride": tuple(pick(rng, [1, 1, 1, 2, 3]) for _ in range(rank)),
            "dilation": dilation,
            "padding": tuple((between(rng, n // 2, n), between(rng, 0, n)) for n in reaches),
            "ceil_mode": bool(rng.integers(2)),
        }
        sizes = tuple(between(rng, longest // 2, longest + 6) for _ in range(rank))
        channels = {"planes": 1, "pixels": between(rng, 2, 5)}.get(kind, between(rng, 6, 35))
        shape, layout = (between(rng, 1, 2), *sizes, channels), f"N{'DHW'[-rank:]}C"
        yield from _case(rng, mode, dtype, shape, layout, geometry)


LARGE_POOLS = [
    ((2, 24, 112, 112), "NCHW", {"kernel": 3, "stride": 2, "padding": 1}),
    ((2, 57, 59, 72), "NHWC", {"kernel": 3, "stride": 2, "padding": 1}),
    ((1, 35, 35, 200), "NHWC", {"kernel": 3, "stride": 1, "padding": 1}),
    ((2, 90, 20, 20), "NCHW", {"kernel": 5, "stride": 1, "padding": 2}),
    ((360, 500, 3), "HWC", {"kernel": 2}),
    ((151, 203), "HW", {"kernel": 15, "stride": 1, "padding": "same"}),
    ((50, 90), "HW", {"kernel": (33, 47), "stride": 1, "padding": "same"}),
    ((600, 700), "HW", {"kernel": (290, 300), "stride": 130}),
    ((3, 150_001), "HW", {"kernel": 3, "stride": 1, "padding": 1}),
    ((4, 5, 20_011), "HWC", {"kernel": 3, "stride": 2, "padding": 1}),
    ((4, 2000, 7, 7), "NCHW", {"output_size": 1}),
    ((4, 7, 7, 2000), "NHWC", {"output_size": 1}),
    ((2, 56, 56, 100), "NHWC", {"output_size": 1}),
    ((20, 30, 28, 9), "NHWC", {"output_size": 1}),
    ((400, 410, 3), "HWC", {"output_size": 1}),
    ((450, 460), "HW", {"output_size": 1}),
    ((3, 20_000), "HW", {"kernel": (2, 1), "stride": (1, 7000)}),
    ((2, 9, 3000), "HWC", {"kernel": (1, 2), "stride": (1, 4), "dilation": 2}),
    ((700, 701), "HW", {"output_size": (6, 5)}),
    ((2, 24, 90, 100), "CDHW", {"kernel": 2}),
    ((10, 30, 30, 32), "DHWC", {"kernel": 3, "stride": 2, "padding": 1}),
]


def large(rng, mode, dtype):
    """Enough work to be threaded and tiled."""
    for shape, layout, geometry in LARGE_POOLS:
        yield from _case(rng, mode, dtype, shape, layout, geometry)


SMALL = [
    Group(generate, (mode, dtype))
    for generate in (network, irregular, adaptive)
    for mode, dtypes in MODES.items()
    for dtype in dtypes
]
SMALL += [
    Group(long_rows, (mode, dtype), weight=3)
    for mode in ("max", "argmax", "avg", "l2")
    for dtype in ("float32", "float16", "uint8", "int16")
]
SMALL += [
    Group(overlapping, (mode, dtype), weight=3)
    for mode, dtypes in {
        "argmax": ("float32", "float16", "uint8", "int64"),
        "argmin": ("float64", "int16", "uint32"),
    }.items()
    for dtype in dtypes
]
LARGE = [
    Group(large, (mode, dtype), weight=10)
    for mode, dtypes in {
        "max": ("float32", "uint8", "float16"),
        "min": ("int16",),
        "argmax": ("float32", "int8"),
        "avg": ("float32", "uint8", "int8", "uint16", "bfloat16"),
        "l2": ("float32", "uint8"),
        "majority": ("uint32",),
    }.items()
    for dtype in dtypes
]
