"""Sums stay accurate, and never overflow, at any window size."""

import itertools

import numpy as np
import pytest

import pyacl

from support.backends import instruction_set
from support.case import Case


@pytest.mark.parametrize("mode", ["avg", "l2"])
@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((4096, 4096), "HW"),
        ((1, 2**23), "HW"),
        ((2**21, 1), "HW"),
        ((2048, 1024, 3), "HWC"),
        ((512, 512, 40), "HWC"),
        ((1, 2**18, 17), "HWC"),
    ],
    ids=str,
)
def test_a_float32_mean_of_millions_does_not_drift(shape, layout, mode, backend):
    x = np.full(shape, 0.1, np.float32)
    y = pyacl.pool2d(x, output_size=1, mode=mode, layout=layout, device=backend.device)
    np.testing.assert_allclose(y, 0.1, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "accuracy"), [("float32", 1e-5), ("float64", 1e-13), ("float16", 0)])
@pytest.mark.parametrize("shape", [(2, 2**20), (2**20, 2), (2**17, 2, 9)], ids=str)
def test_shrinking_a_million_to_one_does_not_drift(shape, dtype, accuracy, backend):
    # Equal taps would give their value whatever the sum. One in a thousand moves the result by under a tenth
    # of what is allowed.
    x = np.full(shape, 0.1, dtype)
    x.flat[::1009] = np.nextafter(x.flat[0], 1, dtype=dtype)
    calls = [
        (pyacl.scale, {"size": (1, 1), "method": "area"}),
        (pyacl.scale, {"size": (2, 2), "antialias": True}),
        (pyacl.pool2d, {"output_size": 1, "mode": "avg"}),
    ]
    for operator, options in backend.sample(calls):
        y = operator(x, **options, layout="HWC"[: x.ndim], device=backend.device)
        np.testing.assert_allclose(y, x.flat[1], rtol=accuracy, err_msg=str(options))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("uint16", (5000, 5000)),
        ("uint8", (5000, 5000)),
        ("uint8", (1, 17_000_000)),
        ("int8", (4200, 4200, 2)),
        ("uint8", (300, 300, 40)),
        ("int16", (300, 300, 40)),
        ("uint16", (70_000, 1, 9)),
        ("uint32", (1000, 1000)),
    ],
    ids=str,
)
def test_an_integer_mean_does_not_overflow(dtype, shape, backend):
    limits = np.iinfo(dtype)
    x = np.full(shape, limits.min or limits.max, dtype)
    for mode, want in backend.sample([("avg", x.flat[0]), ("l2", limits.max)]):
        y = pyacl.pool2d(x, output_size=1, mode=mode, layout="HWC"[: x.ndim], device=backend.device)
        assert (y == want).all(), mode


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int64", "uint64"])
def test_an_integer_mean_tells_a_tie_from_its_neighbours(dtype, backend):
    """Three images: a mean of just under, exactly and just over half a level below the largest."""
    top = np.iinfo(dtype).max
    jobs = [
        (side, layout) for side in (2, 4, 6, 12, 16, 18, 64, 182, 256, 258, 700) for layout in ("CHW", "HWC")
    ]
    for side, layout in backend.sample(jobs):
        x = np.full((3, side * side), top, dtype)
        for image, lowered in zip(x, side * side // 2 + np.array([1, 0, -1]), strict=True):
            image[:lowered] -= 1
        x = np.ascontiguousarray(x.reshape(3, side, side) if layout == "CHW" else x.T.reshape(side, side, 3))
        for rounding, tie in [("half_even", top - 1), ("half_up", top)]:
            y = pyacl.pool2d(x, side, mode="avg", rounding=rounding, layout=layout, device=backend.device)
            assert y.ravel().tolist() == [top - 1, tie, top], (side, layout, rounding)


@pytest.mark.parametrize("kernel", [(1, 3), (1, 31), (3, 1), (31, 1), (15, 15)], ids=str)
def test_a_huge_value_leaves_no_trace_in_later_windows(kernel, backend):
    x = np.ones((100, 100), np.float32)
    x[0, 0] = 1e30
    y = pyacl.pool2d(x, kernel, stride=1, mode="avg", device=backend.device)
    np.testing.assert_allclose(y.flat[1:], 1, rtol=1e-5)


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("dtype", "mode", "rare"),
    [
        ("float64", "avg", 1.7e308),
        ("float64", "sum", -1.7e308),
        ("float64", "l2", 1e200),
        ("float64", "l2", 1e-200),
        ("int64", "l2", -(2**63)),
        ("uint64", "l2", 2**64 - 1),
    ],
)
def test_values_past_any_plain_sum_under_nodata_and_dtype(backend, dtype, mode, rare):
    extras = [{}, {"nodata": 3}, {"dtype": "float64"}, {"dtype": "uint8"}, {"nodata": 3, "dtype": "float32"}]
    borders = [{}, {"border": "wrap"}, {"border": "constant", "border_value": 2}]
    for extra, border in backend.sample(itertools.product(extras, borders)):
        options = {"mode": mode, "kernel": (5, 21), "stride": (2, 1), "padding": (2, 10), "layout": "HW"}
        case = Case("pool2d", (24, 90), dtype, options | extra | border)
        x = case.inputs[0]
        x[...] = np.random.default_rng(0).integers(0, 9, x.shape)
        x[:10, :40] = 0 if abs(rare) < 1 else x[:10, :40]
        x[3, 5:7] = rare
        with instruction_set("scalar"):  # NumPy's sums would overflow
            (want,) = case.run()
        with case.named():
            np.testing.assert_allclose(case.run()[0], want, rtol=1e-13 if want.itemsize == 8 else 2e-7)


def data_for(mode):
    return "labels" if mode == "majority" else "noise"


# The kernel, stride, dilation and padding on an axis of 40, for a gap that is longer than that.
FAR_WINDOWS = {
    "dilated": lambda gap: (3, 1, gap, (gap, gap)),
    "dilated-strided": lambda gap: (3, gap, gap, (gap, gap)),
    "strided": lambda gap: (3, gap, 1, (1, 1)),
    "padded": lambda gap: (gap, gap - 1, 1, (gap - 1, gap - 40)),
    "sliding": lambda gap: (gap, 1, 1, (gap - 20, 5)),
}


@pytest.mark.parametrize("windows", FAR_WINDOWS)
@pytest.mark.parametrize("mode", ["max", "avg", "median", "std", "majority"])
def test_the_length_of_a_gap_past_the_array_changes_nothing(windows, mode, backend):
    def options(gap, axis):
        per_axis = [(2, 1, 1, (0, 0))] * 2
        per_axis[axis] = FAR_WINDOWS[windows](gap)
        names = "kernel", "stride", "dilation", "padding"
        return dict(zip(names, zip(*per_axis, strict=True), strict=True), mode=mode, layout="HWC")

    dtypes = ["uint8", "int32" if mode == "majority" else "float32"]
    for axis, channels, dtype in backend.sample(itertools.product((0, 1), (1, 3, 70), dtypes)):
        near = Case("pool2d", (40, 40, channels), dtype, options(50, axis), data_for(mode))
        with near.named():
            far = pyacl.pool2d(near.inputs[0], **options(2**31 - 1, axis), device=backend.device)
            near.check((far,))


@pytest.mark.parametrize("border", ["reflect", "symmetric", "wrap", "replicate"])
@pytest.mark.parametrize("mode", ["max", "avg", "median", "std", "majority"])
def test_windows_that_lie_far_out_in_the_padding(border, mode, backend):
    for padding in backend.sample([(9000, 0), (0, 9000), (30_000, 30_000)]):
        stride = 50_000 if padding[0] else 18_500
        options = {"kernel": 2, "stride": stride, "padding": [padding], "border": border, "mode": mode}
        Case("pool1d", (2, 10_000), "int32", options | {"layout": "CW"}, data_for(mode)).verify(
            backend.device
        )
