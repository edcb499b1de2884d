"""Cases for any axes, sums, result dtypes, missing values, boxes past the array and Quants per channel.

Most are other modules' cases with one more argument.
"""

import dataclasses
import math

import numpy as np

from pyacl import Quant

from . import copy_cases, pool_cases, scale_cases, signal_cases
from .arrays import DTYPES, FLOATS, NUMBERS, QUANTIZED
from .case import Group, between, pick, random_case
from .choices import BORDERS, CHANNEL_KINDS, ROUNDINGS, border_options, row_width, shape_and_layout
from reference import is_float

PER_AXIS = ("kernel", "stride", "dilation", "padding", "output_size", "size", "box")


def changed(case, *dropped, **arguments):
    kept = {name: value for name, value in case.arguments.items() if name not in dropped}
    return dataclasses.replace(case, arguments=kept | arguments)


def _unquantized(cases):
    return (case for case in cases if "quant" not in case.arguments)


def some(rng, cases, count):
    cases = list(cases)
    return [cases[i] for i in sorted(rng.permutation(len(cases))[:count])]


def _pools(rng, mode, dtype):
    for generate in (pool_cases.network, pool_cases.irregular, pool_cases.adaptive):
        yield from some(rng, _unquantized(generate(rng, mode, dtype)), 16)


def _scales(rng, method, dtype):
    for generate in (scale_cases.common, scale_cases.irregular):
        yield from some(rng, _unquantized(generate(rng, method, dtype)), 16)


def _any_operator(rng, family, dtype):
    if family in pool_cases.MODES:
        return _pools(rng, family, dtype)
    return (
        _scales(rng, family, dtype)
        if family in scale_cases.METHODS
        else getattr(copy_cases, family)(rng, dtype)
    )


def any_axes(rng, family, dtype):
    """The axes are shuffled. Either `axes` follows them, or the layout does and the arguments move."""
    for case in _any_operator(rng, family, dtype):
        layout, order = case.arguments["layout"], rng.permutation(len(case.shape)).tolist()
        spatial = [order.index(axis) for axis, letter in enumerate(layout) if letter in "DHW"]
        case = dataclasses.replace(case, shape=tuple(case.shape[axis] for axis in order), strides="dense")
        if rng.random() < 0.6:
            yield changed(case, "layout", axes=tuple(axis - pick(rng, [0, len(order)]) for axis in spatial))
            continue
        moved = {
            name: tuple(value[i] for i in np.argsort(spatial))
            for name, value in case.arguments.items()
            if name in PER_AXIS and isinstance(value, tuple)
        }
        yield changed(case, layout="".join(layout[axis] for axis in order), **moved)


def one_axis(rng, family, dtype):
    """Only the width stays spatial."""
    for case in _any_operator(rng, family, dtype):
        last = {
            name: v[-1:] for name, v in case.arguments.items() if name in PER_AXIS and isinstance(v, tuple)
        }
        layout = case.arguments["layout"].replace("D", "A").replace("H", "B")
        op = "pool1d" if case.op.startswith("pool") else case.op
        yield changed(dataclasses.replace(case, op=op), layout=layout, **last)


def with_dtype(rng, case, dtype):
    if not is_float(dtype) and case.arguments.get("method") in ("cubic", "lanczos"):
        case = dataclasses.replace(case, data="noise")  # infinities may cancel or not
    if not is_float(dtype) and (case.op, case.dtype, case.data) == ("scale", "int64", "extremes"):
        case = dataclasses.replace(case, data="noise")  # they cancel to less than float64 carries
    rounding = {"rounding": pick(rng, ROUNDINGS)} if case.op != "scale" and not is_float(dtype) else {}
    return changed(case, "rounding", dtype=dtype, **rounding)


def with_nodata(rng, case):
    dtypes = {case.dtype, case.arguments.get("dtype", case.dtype)}
    markers = [0, 1]
    if all(map(is_float, dtypes)):
        markers += [math.nan] * 4 + [-math.inf, math.inf, -96.0]
    elif len(dtypes) == 1 and case.dtype != "bool" and case.arguments.get("mode") != "sum":
        limits = np.iinfo(case.dtype)
        markers += [int(limits.min), int(limits.max), int(limits.max) - 1]
    elif "bool" not in dtypes:
        markers += [100]
    return changed(case, nodata=pick(rng, markers))


def _smaller(rng, case):
    """Wide integers take other paths when they are small, as they mostly are."""
    is_wide = not is_float(case.dtype) and np.dtype(case.dtype).itemsize >= 4
    if is_wide and rng.random() < 0.6:
        return dataclasses.replace(changed(case, "border_value"), data="small")
    return case


def _means_or_scales(rng, family, dtype):
    source = "uint8" if dtype == "bool" else dtype
    for case in _any_operator(rng, "avg" if family == "sum" else family, source):
        if dtype == "bool":
            case = dataclasses.replace(changed(case, "border_value"), dtype=dtype)
        yield _smaller(rng, changed(case, mode="sum") if family == "sum" else case)


def other_dtype(rng, family, dtype):
    for case in _means_or_scales(rng, family, dtype):
        if family == "sum" and rng.random() < 0.5:
            yield case
        else:
            yield with_dtype(rng, case, pick(rng, [*NUMBERS, "float32", "float32", "float32"]))


def missing(rng, family, dtype):
    may_convert = family in ("sum", "avg", "l2", "linear", "area", "nearest", "cubic", "lanczos")
    for case in _means_or_scales(rng, family, dtype):
        if may_convert and (dtype == "bool" or rng.random() < 0.4):
            case = with_dtype(rng, case, pick(rng, NUMBERS))
        yield with_nodata(rng, case)


def missing_in_overlapping(rng, mode, dtype):
    for case in _unquantized(pool_cases.overlapping(rng, mode, dtype)):
        yield with_nodata(rng, case)


def large_science(rng, family, dtype):
    """Enough work to be threaded, tiled and cut into blocks, and windows of very many taps."""
    if family in scale_cases.METHODS:
        cases = scale_cases.large(rng, family, dtype)
    else:
        cases = pool_cases.large(rng, "avg" if family == "sum" else family, dtype)
    for case in some(rng, _unquantized(cases), 2):
        case = _smaller(rng, changed(case, mode="sum") if family == "sum" else case)
        if family == "majority":  # the reference counts each label in turn
            case = dataclasses.replace(case, data="ties")
        if family not in ("max", "majority"):
            yield with_dtype(rng, case, pick(rng, ["float32", "float64", "int32"]))
        yield with_nodata(rng, case)


def sliding_signals(rng, mode, dtype):
    """Windows around each length at which a long row takes another way."""
    for taps in (2, 7, 11, 16, 17, 33, 70, 131, 270, 530, 1100, 2500):
        options = {"kernel": (taps + between(rng, 0, taps // 8),), "mode": mode, "stride": 1, "axes": (1,)}
        options["padding"] = pick(rng, ["same", "same", ((taps - 1, 0),), 0])
        size = between(rng, 1024, 1600) + (taps if options["padding"] == 0 else 0) * 2
        shape = (1, 16384 + between(rng, 1, 40)) if taps < 40 and rng.random() < 0.3 else (2, size)
        case = random_case(rng, "pool1d", shape, dtype, options | border_options(rng, dtype, borders=BORDERS))
        if mode != "max" and rng.random() < 0.3:
            case = with_dtype(rng, case, pick(rng, ["float32", "float64"]))
        yield with_nodata(rng, case) if rng.random() < 0.2 else case


def scaled_signals(rng, dtype):
    """Long enough for a rule, with missing values, another dtype or both."""
    for case in signal_cases.signals(rng, dtype):
        converts = rng.random() < 0.5
        if not converts or rng.random() < 0.5:
            method = "area" if case.arguments["method"] in ("area", "lanczos") else "linear"
            dropped = ("antialias", "sampling", "border", "border_value") if method == "area" else ()
            case = changed(case, *dropped, method=method)
            yield with_nodata(rng, with_dtype(rng, case, pick(rng, NUMBERS)) if converts else case)
        else:
            yield with_dtype(rng, case, pick(rng, NUMBERS))


def rasters(rng, dtype):
    """Rows of several tiles, many channels and stacks of small planes, at simple ratios and at others."""
    for shape in [
        (1, 9, 1200, 1),
        (1, 6, 420, 3),
        (1, 6, 48, 19),
        (1, 3, 36, 131),
        (37, 6, 12, 1),
        (20, 12, 6, 2),
    ]:
        for ratio in (pick(rng, [2, 1 / 2, 4 / 3, 1 / 3]), rng.uniform(0.2, 2.2), rng.uniform(0.001, 0.1)):
            size = tuple(max(1, round(n * ratio)) for n in shape[1:3])
            options = {"size": size, "layout": "NHWC", "method": pick(rng, ["linear", "linear", "area"])}
            if options["method"] == "linear":
                options |= {"antialias": bool(rng.integers(2)), **border_options(rng, dtype, borders=BORDERS)}
            case = random_case(rng, "scale", shape, dtype, options)
            yield with_nodata(rng, with_dtype(rng, case, "float32") if rng.random() < 0.2 else case)


def overviews(rng, mode, dtype):
    """Windows that tile rows of one channel, with missing values or of labels."""
    for side in (1, 2, 2, 3, 4, 8) * 3:
        kernel = (pick(rng, [1, 1, 2]), pick(rng, [2, 4, side]), side)
        shape = (between(rng, 2, 4), between(rng, 8, 17), between(rng, 64 * side, 100 * side))
        options = {"kernel": kernel, "mode": mode, "layout": "DHW", "ceil_mode": bool(rng.random() < 0.3)}
        if mode == "avg" and not is_float(dtype):
            options["rounding"] = pick(rng, ROUNDINGS)
        case = random_case(rng, "pool3d", shape, dtype, options)
        yield with_nodata(rng, case) if mode == "avg" else case


def holed_windows(rng, mode, dtype):
    """Rows of several vectors under small sliding windows, and under windows of hundreds of taps."""
    for side, stride in [(3, 1), (3, 1), (5, 1), (5, 1), (2, 2), (6, 6), (12, 1), (17, 17), (140, 140)]:
        shape = (side + between(rng, 1, 9), side + between(rng, 130, 300), pick(rng, [1, 1, 3]))
        options = {"kernel": (side, min(side, 20)), "stride": stride, "mode": mode, "layout": "HWC"}
        options |= {"padding": "same", **border_options(rng, dtype, borders=BORDERS)}
        if mode == "avg" and not is_float(dtype):
            options["rounding"] = pick(rng, ROUNDINGS)
        yield with_nodata(rng, _smaller(rng, random_case(rng, "pool2d", shape, dtype, options)))


def _box_past(rng, size, method):
    reach = pick(rng, [1, 2, size, 3 * size + 2])
    start = between(rng, -reach, size - 1 + pick(rng, [0, 0, reach]))
    stop = max(start + 1, size + between(rng, -size + 1, reach))
    if rng.random() < 0.5:
        return start, stop
    nudge = 2**-18 if method == "nearest" else 0
    return start - between(rng, 0, 7) / 8 + nudge, stop + between(rng, 1, 7) / 8 + nudge


def boxes_past(rng, method, dtype):
    """Under "exclude", boxes reach only as far as every output keeps a tap."""
    for kind in CHANNEL_KINDS * 12:
        rank = pick(rng, [1, 2, 2, 2, 3])
        sizes, size = (
            (between(rng, 1, 4), between(rng, 1, 9), row_width(rng, dtype, kind))[-rank:] for _ in range(2)
        )
        options = {"size": size, "method": method, **border_options(rng, dtype, borders=BORDERS)}
        options["box"] = tuple(_box_past(rng, n, method) for n in sizes)
        if options["border"] == "exclude":
            options["box"] = tuple(
                (-min(n / m, 1) / 4, n + min(n / m, 1) / 8) for n, m in zip(sizes, size, strict=True)
            )
        elif method != "area":
            options["sampling"] = pick(rng, scale_cases.SAMPLINGS)
        if method in scale_cases.FILTERS:
            options["antialias"] = bool(rng.integers(2))
        shape, layout = shape_and_layout(rng, dtype, kind, sizes)
        case = random_case(rng, "scale", shape, dtype, {**options, "layout": layout})
        yield with_nodata(rng, case) if method in ("linear", "area") and rng.random() < 0.2 else case


def per_channel(rng, op, real, stored):
    shapes = [(1, 3, 3, 960), (96, 3, 3, 3), (40, 200), (2, 3, 70, 71), (5,), (3000, 2)]
    for shape in shapes + [tuple(between(rng, 2, 20) for _ in range(3)) for _ in range(6)]:
        axis = pick(rng, [axis - pick(rng, [0, len(shape)]) for axis, size in enumerate(shape) if size > 1])
        limits = np.iinfo(stored)
        zero_points = pick(rng, [0, rng.integers(limits.min, limits.max, shape[axis]).tolist()])
        quant = Quant(rng.choice([0.25, 0.125, 0.1, 0.3, 0.047], shape[axis]), zero_points, axis=axis)
        options = {"dtype": stored, "rounding": pick(rng, ROUNDINGS)} if op == "quantize" else {"dtype": real}
        case = random_case(rng, op, shape, real if op == "quantize" else stored, {"quant": quant, **options})
        yield dataclasses.replace(case, strides=pick(rng, ["dense", "dense", "crop_all", "transposed"]))


_SAMPLED = [
    ("max", "float32"),
    ("argmax", "int8"),
    ("argmin", "float32"),
    ("avg", "uint16"),
    ("majority", "uint64"),
    ("linear", "uint8"),
    ("cubic", "float32"),
    ("area", "int16"),
    ("nearest", "int32"),
    ("pad", "uint8"),
]
AXES = [Group(any_axes, pair) for pair in (*_SAMPLED, ("unpool", "float32"))]
AXES += [Group(one_axis, pair) for pair in _SAMPLED]
CONVERTED = [
    Group(other_dtype, (family, dtype))
    for family in ("sum", "avg", "l2", "nearest", "linear", "cubic")
    for dtype in DTYPES
]
MISSING = [
    Group(missing, (family, dtype)) for family in ("sum", "avg", "l2", "linear", "area") for dtype in DTYPES
]
MISSING += [
    Group(missing, (mode, dtype))
    for mode in ("max", "min", "argmax", "argmin", "majority")
    for dtype in pool_cases.MODES[mode]
]
MISSING += [
    Group(missing, (method, dtype))
    for method in ("nearest", "cubic", "lanczos")
    for dtype in ("uint8", "int16", "int32", "float16", "float32", "float64")
]
MISSING += [
    Group(missing_in_overlapping, pair, weight=3) for pair in (("argmax", "float32"), ("argmin", "uint8"))
]
BOXES = [
    Group(boxes_past, (method, dtype))
    for method in scale_cases.METHODS
    for dtype in ("uint8", "int8", "uint16", "float32", "float64")
]
PER_CHANNEL = [
    Group(per_channel, (op, real, stored))
    for op in ("quantize", "dequantize")
    for real, stored in zip(FLOATS * 2, QUANTIZED + QUANTIZED[::-1], strict=True)
]
LARGE = [
    Group(large_science, (family, dtype), weight=10)
    for family, dtypes in {
        "sum": ("uint8", "int32", "float32"),
        "avg": ("int8", "uint16", "int64", "float32", "float64"),
        "max": ("int16", "float32"),
        "majority": ("uint32",),
        "linear": ("uint8", "float32"),
        "area": ("int16", "float64"),
    }.items()
    for dtype in dtypes
]
ROWS = [
    Group(sliding_signals, (mode, dtype), weight=2)
    for mode, dtypes in {
        "avg": ("int8", "uint16", "int32", "int64", *FLOATS),
        "l2": ("uint8", "float32", "float64"),
        "max": ("uint32", "int64", "float32", "float64"),
    }.items()
    for dtype in dtypes
]
ROWS += [Group(overviews, ("avg", dtype)) for dtype in (*QUANTIZED, "float32", "float64")]
ROWS += [
    Group(holed_windows, (mode, dtype))
    for mode in ("avg", "sum", "max", "min")
    for dtype in (*QUANTIZED, "int32", "int64", "float32", "float64")
]
ROWS += [Group(overviews, ("majority", dtype)) for dtype in ("uint8", "int16", "uint32", "int64", "uint64")]
ROWS += [
    Group(generate, (dtype,), weight=2)
    for generate in (scaled_signals, rasters)
    for dtype in ("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
]
SMALL = [*ROWS, *AXES, *CONVERTED, *MISSING, *BOXES, *PER_CHANNEL]
