"""The specialised OpenCL kernels, which only large or tuned operators get, on small and awkward shapes."""

import numpy as np
import pytest

import pyacl
from pyacl import Quant

from support import copy_cases, pool_cases, scale_cases
from support.accuracy import assert_identical
from support.case import Case
from support.opencl import discrete_gpu, operators_of, phone_gpu, verify_candidates

pytestmark = pytest.mark.opencl


def pool(shape, dtype, layout, **arguments):
    op = "pool3d" if "D" in layout else "pool2d"
    return Case(op, shape, dtype, {"layout": layout, **arguments})


def scale(shape, dtype, layout, size, **arguments):
    return Case("scale", shape, dtype, {"size": size, "layout": layout, **arguments})


STEM = {"kernel": 3, "stride": 2, "padding": 1}
BLUR = {"kernel": 3, "stride": 1, "padding": 1, "mode": "avg"}
REQUANTIZED = {"quant": Quant(0.5, 3), "out_quant": Quant(0.7, 11)}

# A family of kernels, and a case that it accepts.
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
    ("counted", pool((6, 8, 10), "uint16", "DHW", kernel=2, mode="majority")),
    ("sorted", pool((2, 20, 30), "uint8", "CHW", mode="majority", output_size=(1, 2))),
    ("height_first", scale((2, 61, 80, 3), "uint8", "NHWC", (13, 17), antialias=True)),
    ("height_first", scale((2, 23, 41, 3), "int8", "NHWC", (10, 13), method="cubic", antialias=True)),
    ("height_first", scale((2, 25, 40), "int8", "CHW", (11, 17), method="lanczos", antialias=True)),
    ("height_first", scale((3, 50, 301), "float32", "CHW", (11, 70), method="area")),
    ("width_first", scale((5, 9, 16), "float16", "CHW", (18, 32))),
    ("width_first", scale((30, 41, 3), "uint8", "HWC", (47, 53), method="lanczos")),
    ("width_first", scale((4, 5, 6, 8), "float32", "DHWC", (7, 11, 9), border="constant", border_value=2)),
    ("direct", scale((7, 9, 16), "uint16", "HWC", (12, 5), method="cubic", border="wrap")),
    ("packed_passes", scale((2, 9, 14, 8), "float64", "CDHW", (5, 6, 11), antialias=True, border="wrap")),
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


@pytest.mark.parametrize(
    ("family", "case"),
    FAMILIES,
    ids=[f"{family}-{case.dtype}-{case.arguments.get('layout')}" for family, case in FAMILIES],
)
def test_each_family_gives_the_general_kernels_bits(family, case, request):
    def of_family(names):
        matching = [name for name in names if f"_{family}" in name]
        return matching if request.config.getoption("--cases") == 0 else matching[:1]

    assert verify_candidates(case, discrete_gpu(), of_family)


@pytest.mark.parametrize("family", ["staged", "teams", "height_first", "width_first"])
def test_cooperating_kernels_fit_small_work_groups_and_little_local_memory(family):
    case = next(case for name, case in FAMILIES if name == family)
    assert verify_candidates(case, phone_gpu(), lambda names: [name for name in names if family in name][:1])


@pytest.mark.parametrize(
    "groups", [pool_cases.SMALL, scale_cases.SMALL, copy_cases.PAD], ids=["pool", "scale", "pad"]
)
@pytest.mark.parametrize("draw", range(4))
def test_random_candidates_give_the_general_kernels_bits(groups, draw, request):
    seed, count = request.config.getoption("--case-seed"), request.config.getoption("--cases")
    rng = np.random.default_rng([seed, draw])
    for _ in range(1 if count is None else count or 100):
        cases = groups[rng.integers(len(groups))].cases(seed)
        case = cases[rng.integers(len(cases))]
        assert verify_candidates(case, discrete_gpu(), lambda names: [names[rng.integers(len(names))]])
        assert verify_candidates(
            case, discrete_gpu(), lambda names: [names[rng.integers(len(names))]], of_family=True
        )


@pytest.mark.parametrize("size", [(40, 50), (9, 11)], ids=["enlarge", "shrink"])
def test_tiles_keep_nan_and_infinity_from_outputs_that_give_them_no_weight(size):
    arguments = {"size": size, "method": "cubic", "antialias": True, "layout": "CHW"}
    case = Case("scale", (3, 20, 29), "float32", arguments, data="special")
    assert not np.isfinite(case.inputs[0]).all()
    assert verify_candidates(
        case, discrete_gpu(), lambda names: [name for name in names if "_first" in name][:1]
    )


@pytest.mark.parametrize(("method", "fit"), [("cubic", "letterbox"), ("nearest", "crop")])
def test_a_specialised_preprocess_gives_the_cpus_bits(method, fit):
    first, second = np.random.default_rng(0).integers(0, 256, (2, 3, 19, 30, 3), np.uint8)
    options = {
        "fit": fit,
        "method": method,
        "mean": (9, 50, 120),
        "std": 57,
        "swap_rb": True,
        "layout": "NHWC",
    }
    _, (native,) = operators_of(
        lambda: pyacl.preprocess(first, 12, **options, device="opencl"), "Preprocessor"
    )
    (operator,) = native.device_operators()
    operator.select(0)
    assert_identical(
        pyacl.preprocess(second, 12, **options, device="opencl"), pyacl.preprocess(second, 12, **options)
    )


@pytest.mark.parametrize(
    "case",
    [
        pool((2, 13, 14, 16), "float16", "NHWC", **STEM),
        pool((3, 13, 48), "uint8", "CHW", **STEM),
        pool((2, 131, 130, 16), "float16", "NHWC", mode="avg", output_size=1),
        pool((2, 520, 256), "float32", "CHW", output_size=(1, 2), return_indices=True),
        scale((9, 11, 64), "uint8", "HWC", (13, 31)),
        scale((2, 61, 80, 3), "uint8", "NHWC", (13, 17), antialias=True),
        Case(
            "scale",
            (41, 40),
            "uint8",
            {"size": (13, 17), "antialias": True, "dtype": "float16", "layout": "HW"},
        ),
        scale((3, 9, 11), "float16", "CHW", (13, 32), method="nearest"),
    ],
    ids=[
        "tiles",
        "rows",
        "teams-of-channels",
        "teams-of-runs",
        "direct",
        "passes",
        "passes-between-casts",
        "nearest",
    ],
)
def test_a_familys_kernels_give_the_general_kernels_bits(case):
    assert verify_candidates(case, discrete_gpu(), list, of_family=True)
