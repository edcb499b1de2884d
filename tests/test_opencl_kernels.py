"""The specialised OpenCL kernels, which only large or tuned operators get, on small and awkward shapes."""

import functools
from unittest import mock

import numpy as np
import pytest

import pyacl
from pyacl._run.job import Job

from support import copy_cases, pool_cases, scale_cases, statistic_cases
from support.accuracy import assert_identical
from support.case import Case
from support.kernel_cases import FAMILIES, STEM, pool, scale
from support.opencl import discrete_gpu, operators_of, phone_gpu, verify_candidates

pytestmark = pytest.mark.opencl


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


@pytest.mark.parametrize("family", ["staged", "teams", "passes", "in"])
def test_cooperating_kernels_fit_small_work_groups_and_little_local_memory(family):
    case = next(case for name, case in FAMILIES if name == family)
    assert verify_candidates(
        case, phone_gpu(), lambda names: [name for name in names if f"_{family}_" in name][:1]
    )


@pytest.mark.parametrize(
    "groups",
    [pool_cases.SMALL, scale_cases.SMALL, copy_cases.PAD, statistic_cases.ALL],
    ids=["pool", "scale", "pad", "statistics"],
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
        case, discrete_gpu(), lambda names: [name for name in names if "_in_" in name][:1]
    )


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint8", {"method": "cubic", "fit": "letterbox", "antialias": True}),
        ("uint8", {"method": "nearest", "fit": "crop"}),
        ("uint8", {"method": "lanczos", "layout": "CHW"}),
        ("int8", {"method": "area", "out_layout": "NHWC"}),
    ],
)
def test_tiled_images_that_the_device_plans_get_the_cpus_bits(dtype, options):
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (*size, 3)).astype(dtype) for size in rng.integers(5, 70, (4, 2))]
    if "layout" in options:
        images = [image.transpose(2, 0, 1).copy() for image in images]
    boxes = np.sort(rng.uniform(-3, 9, (5, 2, 2))) + np.array([0, 4])
    call = functools.partial(pyacl.preprocess, size=(12, 17), mean=(9, 50, 120), std=57, **options)
    assert_identical(call(images, device=discrete_gpu()), call(images))
    assert_identical(call(images[0], box=boxes, device=discrete_gpu()), call(images[0], box=boxes))


@pytest.mark.parametrize(
    ("dtype", "size", "method"),
    [("uint8", 150_000, "cubic"), ("uint8", 400_009, "lanczos"), ("float32", 700_001, "lanczos")],
    ids=["period", "rule-of-bytes", "rule-of-reals"],
)
def test_a_large_signal_needs_no_table_of_its_taps(dtype, size, method):
    x = (np.random.default_rng(0).random(300_000) * 255).astype(dtype)
    call = functools.partial(pyacl.scale, x, size, method=method, antialias=True, axes=0)
    got, (operator,) = operators_of(lambda: call(device=discrete_gpu()))
    assert operator.table_bytes < 10_000
    np.testing.assert_allclose(got, call(), rtol=0, atol=2e-4)


def test_a_large_signal_of_many_channels_is_planned_once():
    x = pyacl.asarray(np.zeros((250_000, 24)), discrete_gpu())
    _, operators = operators_of(lambda: [pyacl.scale(x, 500_009, layout="WC").shape for _ in range(2)])
    assert len(operators) == 1


VIEWS = {
    "cropped": np.s_[:, 1:-2, 3:-1],
    "mirrored": np.s_[::-1, :, ::-1],
    "every-second": np.s_[:, ::2, 1::2],
    "fewer-channels": np.s_[..., 1:],
}


@pytest.mark.parametrize("view", VIEWS)
def test_kernels_read_views_where_they_lie(view):
    """Only CUDA's arrays are views, so here a job is told that its input is one."""
    base = np.random.default_rng(0).integers(0, 256, (2, 23, 31, 4), np.uint8)
    x, device = base[VIEWS[view]], discrete_gpu()
    given = pyacl.asarray(x, device)
    given._buffer = pyacl.asarray(base, device)._buffer
    folding = property(lambda job: job.folding((0, 1, 2, 3), x.strides, x.ctypes.data - base.ctypes.data))
    for call in [
        functools.partial(pyacl.pool2d, **STEM),
        functools.partial(pyacl.pool2d, kernel=9, stride=1, mode="avg"),
        functools.partial(pyacl.scale, size=(7, 40), method="cubic"),
        functools.partial(pyacl.pad, padding=2, border="reflect"),
    ]:
        with mock.patch.object(Job, "dense_folding", folding):
            got, (operator,) = operators_of(lambda call=call: call(given, layout="NHWC"))
            operator.select(0)
            for result in (got, call(given, layout="NHWC")):
                assert_identical(result.numpy(), call(x, layout="NHWC"))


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
        scale((700,), "float32", "W", (9,), method="area"),
        pool((2, 31, 33), "float32", "CHW", kernel=7, stride=6, mode="var"),
    ],
    ids=[
        "tiles",
        "rows",
        "teams-of-channels",
        "teams-of-runs",
        "direct",
        "steps",
        "steps-between-casts",
        "nearest",
        "steps-of-one-value",
        "variance",
    ],
)
def test_a_familys_kernels_give_the_general_kernels_bits(case):
    assert verify_candidates(case, discrete_gpu(), list, of_family=True)


@pytest.mark.parametrize(
    "case",
    [
        pool((1, 100_001), "float32", "HW", kernel=(1, 100_000), stride=1, mode="avg"),
        pool((1, 9020), "int16", "HW", kernel=(1, 9000), stride=1, return_indices=True),
        pool((2, 30_000), "uint8", "HW", kernel=(1, 7001), stride=(1, 900), padding=(0, 500), mode="avg"),
        pool((9000, 2), "float32", "HW", kernel=(2000, 1), stride=(131, 1), ceil_mode=True, mode="l2"),
        pool((5000, 9), "float32", "HW", kernel=(5000, 3), stride=1, mode="std"),
    ],
    ids=["two-windows", "two-runs", "long-hops", "prime-hops", "a-whole-axis"],
)
def test_few_long_windows_are_joined_from_blocks(case):
    (name,) = verify_candidates(case, discrete_gpu(), lambda names: names[:1])
    launches = (name.count("x") + 1) // 3  # the name has three figures for each
    assert "_passes_" in name and 3 <= launches <= 12


def test_a_presets_rule_reads_nothing_before_a_signal():
    # The first window starts at 0, and the device's at -1. A simulator sees that read.
    x = np.random.default_rng(0).random(72_200, np.float32)
    options = {"size": 65_601, "box": ((0.3, 72_199),), "like": "pillow", "axes": 0}
    np.testing.assert_allclose(
        pyacl.scale(x, **options, device="opencl"), pyacl.scale(x, **options), atol=1e-5
    )


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_box_whose_outputs_lie_on_pixels_has_one_tap_beside_boxes_that_have_two(dtype):
    x = np.random.default_rng(0).integers(0, 256, (60, 70, 3)).astype(dtype)
    others = [((1.3, 40), (2, 55.5)), ((5, 31), (7, 49))]
    # The first call leaves its weights in the scratch.
    for boxes in others, [((3, 39), (9, 45)), others[1]]:
        call = functools.partial(pyacl.preprocess, x, 12, box=boxes, antialias=False)
        np.testing.assert_allclose(call(device=discrete_gpu()), call(), atol=1e-3)
