"""Cases for medians, variances, splines, labels, `min_valid` and a border for each axis."""

import dataclasses

import numpy as np

from . import pool_cases, scale_cases, science_cases
from .arrays import DTYPES, FLOATS, NUMBERS
from .case import Group, pick, random_case
from .choices import BORDERS, ROUNDINGS, border_options
from .science_cases import changed, some, with_dtype, with_nodata
from reference import is_float
from reference.pool import windows

LABELS = tuple(dtype for dtype in DTYPES if not is_float(dtype))


def _as_statistic(rng, case, mode):
    """From a case of "avg"."""
    case = changed(case, mode=mode) if mode == "median" else changed(case, "rounding", mode=mode)
    if "quant" in case.arguments:
        return case if mode == "median" else changed(case, "quant", "out_quant", "border_value")
    if mode != "median" and np.dtype(case.dtype).itemsize >= 4 and not is_float(case.dtype):
        case = dataclasses.replace(changed(case, "border_value"), data="small")
    if rng.random() < 0.3:
        case = with_dtype(rng, case, pick(rng, [*NUMBERS, "float32", "float32", "float64"]))
    if rng.random() < 0.3:
        usual = case.dtype if mode == "median" or is_float(case.dtype) else "float64"
        case = with_nodata(rng, changed(case, dtype=case.arguments.get("dtype", usual)))
    return case


def small_windows(rng, mode, dtype):
    for generate in (pool_cases.network, pool_cases.irregular, pool_cases.adaptive):
        for case in some(rng, generate(rng, "avg", dtype), 20):
            yield _as_statistic(rng, case, mode)


SLIDING = {"stride": 1, "padding": "same"}
# Shape, layout and windows: several tiles, long windows, and each way that a row is taken.
LARGE_WINDOWS = [
    ((70, 1100), "HW", {"kernel": 3, **SLIDING}),
    ((90, 210, 3), "HWC", {"kernel": 5, **SLIDING}),
    ((2, 130, 301), "CHW", {"kernel": 2}),
    ((4, 22, 96), "DHW", {"kernel": 2, "padding": (1, 0, 0)}),
    ((31, 400), "HW", {"kernel": 3, "padding": 1, "ceil_mode": True}),
    ((9, 10, 2200), "DHW", {"kernel": (2, 3, 4), "padding": (1, 0, 2)}),
    ((45, 330), "HW", {"kernel": (9, 13), "stride": (2, 1), "padding": ((8, 0), (3, 12))}),
    ((20, 150), "HW", {"kernel": 5, "dilation": (2, 1), **SLIDING}),
    ((6, 13, 200), "DHW", {"kernel": 3, **SLIDING}),
    ((95, 700, 3), "HWC", {"kernel": 5, "stride": (4, 5), "padding": 2, "ceil_mode": True}),
    ((20, 140), "HW", {"kernel": 7, **SLIDING}),
    ((9, 11, 300), "HWC", {"kernel": 3, "stride": 2, "padding": 1}),
    ((12, 9, 4100), "HWC", {"kernel": (2, 1), "stride": 3}),
    ((80, 75), "HW", {"kernel": (17, 12), **SLIDING}),
    ((44, 50, 2), "HWC", {"kernel": (25, 23), "stride": (2, 3), "padding": 9, "ceil_mode": True}),
    ((40, 60), "HW", {"kernel": 7, "dilation": (3, 2), **SLIDING}),
    ((14, 15, 24), "DHW", {"kernel": (5, 7, 7), **SLIDING}),
    ((3, 9, 12, 20), "DHWC", {"kernel": (2, 6, 5), "stride": 1, "padding": 1}),
    ((9000,), "W", {"kernel": 21, **SLIDING}),
    ((2500,), "W", {"kernel": 300, "stride": 1, "padding": ((299, 0),)}),
    ((2, 1300, 3), "NWC", {"kernel": 130, "stride": 2}),
    ((60, 700), "WC", {"output_size": 1}),
    ((3, 20_000, 3), "NWC", {"kernel": 700, "ceil_mode": True}),
    ((130, 1100), "HW", {"kernel": (40, 530), "padding": (3, 20)}),
    ((200, 260), "HW", {"output_size": 1}),
    ((150, 1700), "HW", {"output_size": (7, 3)}),
    ((70, 7, 7), "CHW", {"output_size": 1}),
    ((5, 3, 20, 19, 2), "NDHWC", {"output_size": 1}),
]


def large_windows(rng, mode, dtype):
    for shape, layout, geometry in LARGE_WINDOWS:
        options = {"layout": layout, "mode": "avg", **geometry}
        if "padding" in geometry:
            options |= border_options(rng, dtype)
        if not is_float(dtype):
            options["rounding"] = pick(rng, ROUNDINGS)
        rank = sum(letter in "DHW" for letter in layout)
        yield _as_statistic(rng, random_case(rng, f"pool{rank}d", shape, dtype, options), mode)


def _scales(rng, method, dtype):
    """Without quantization, and of any dtype that the cases of "uint8" suit."""
    for generate in (scale_cases.common, scale_cases.irregular, science_cases.boxes_past):
        cases = [
            case
            for case in generate(rng, method, "uint8" if dtype == "bool" else dtype)
            if "quant" not in case.arguments
        ]
        for case in some(rng, cases, 14):
            case = changed(case, "nodata", *["border_value"] * (dtype == "bool"))
            yield dataclasses.replace(case, dtype=dtype)


def splines(rng, dtype):
    """Their taps are so many that a NaN would leave nothing to compare."""
    for case in _scales(rng, "cubic", dtype):
        case = dataclasses.replace(changed(case, "cubic_a", "antialias", method="spline"), data="noise")
        if case.arguments.get("border") == "exclude" and "box" in case.arguments:
            case = changed(case, "border")
        yield with_dtype(rng, case, pick(rng, FLOATS)) if rng.random() < 0.2 else case
    for size in (9000, 40_001):
        yield dataclasses.replace(
            random_case(rng, "scale", (17_000,), dtype, {"size": (size,), "method": "spline", "layout": "W"}),
            data="noise",
            strides="dense",
        )


def labels(rng, method, dtype):
    for case in _scales(rng, "linear" if method == "label" else "area", dtype):
        case = dataclasses.replace(changed(case, method=method), data=pick(rng, ["labels", "patches"]))
        yield with_nodata(rng, case) if rng.random() < 0.3 else case
    for shape, size in [((20, 30, 150), (31, 22, 190)), ((300, 310), (31, 29)), ((3, 9000), (5, 5000))]:
        options = {"size": size, "method": method, "layout": "DHW"[-len(size) :]}
        yield dataclasses.replace(random_case(rng, "scale", shape, dtype, options), data="patches")


def _of_family(rng, family, dtype):
    if family in ("median", "std"):
        return [*small_windows(rng, family, dtype), *some(rng, large_windows(rng, family, dtype), 4)]
    if family == "label":
        return list(labels(rng, family, dtype))
    if family in scale_cases.METHODS:
        return list(_scales(rng, family, dtype))
    generators = (pool_cases.network, pool_cases.irregular)
    return [case for generate in generators for case in generate(rng, family, dtype)]


def min_valid(rng, family, dtype):
    cases = [case for case in _of_family(rng, family, dtype) if "quant" not in case.arguments]
    for case in some(rng, cases, 40):
        case = case if "nodata" in case.arguments else with_nodata(rng, case)
        yield changed(case, min_valid=pick(rng, [1, 2, 3, 5, 9, 0.25, 0.5, 0.7, 1.0]))


def mixed_borders(rng, family, dtype):
    cases = [
        case
        for case in _of_family(rng, family, dtype)
        if case.arguments.get("border", "exclude") != "exclude"
    ]
    for case in some(rng, cases, 40):
        sizes = [n for n, letter in zip(case.shape, case.arguments["layout"], strict=True) if letter in "DHW"]
        borders = [pick(rng, BORDERS["box" in case.arguments :]) for _ in sizes]
        borders[rng.integers(len(sizes))] = case.arguments["border"]
        names = ("kernel", "stride", "padding", "dilation", "ceil_mode")
        try:
            if case.op != "scale":
                windows(
                    sizes,
                    border=borders,
                    **{name: case.arguments[name] for name in names if name in case.arguments},
                )
        except ValueError:
            continue
        yield changed(case, border=tuple(borders))


STATISTICS = [Group(small_windows, (mode, dtype)) for mode in ("median", "var", "std") for dtype in NUMBERS]
LARGE = [
    Group(large_windows, (mode, dtype), weight=2)
    for mode, dtypes in {
        "median": ("uint8", "int16", "uint32", "float16", "float32", "float64"),
        "std": ("uint8", "int64", "bfloat16", "float32", "float64"),
    }.items()
    for dtype in dtypes
]
SPLINES = [Group(splines, (dtype,)) for dtype in ("uint8", "int8", "int16", "int32", *FLOATS)]
VOTES = [Group(labels, (method, dtype)) for method in ("label", "majority") for dtype in LABELS]
_FAMILIES = [
    *[(mode, "float32") for mode in ("avg", "max", "median", "std", "linear", "cubic")],
    *[(mode, "uint8") for mode in ("avg", "min", "majority", "median", "linear", "label", "nearest")],
    *[("l2", "int16"), ("area", "int32"), ("avg", "float64")],
]
MIN_VALID = [Group(min_valid, pair) for pair in (*_FAMILIES, ("argmax", "int16"))]
MIXED = [Group(mixed_borders, pair) for pair in _FAMILIES]
ALL = [*LARGE, *STATISTICS, *SPLINES, *VOTES, *MIN_VALID, *MIXED]
