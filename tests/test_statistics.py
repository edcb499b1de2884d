"""Medians, variances, splines, labels, `min_valid` and a border for each axis."""

import math

import numpy as np
import pytest

import pyacl

import reference
from support import statistic_cases
from support.accuracy import assert_accurate, assert_identical

NAN = math.nan
SLIDING = {"stride": 1, "padding": "same"}
RNG = np.random.default_rng(0)
FIELD = RNG.random((9, 40, 50), np.float32)
HOLED = np.where(RNG.random(FIELD.shape) < 0.3, np.float32(NAN), FIELD)
CLASSES = pyacl.scale(RNG.integers(0, 5, (3, 9, 11), np.uint8), FIELD.shape, method="nearest")


@pytest.mark.parametrize("group", statistic_cases.ALL, ids=str)
def test_results_match_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


@pytest.mark.parametrize("side", [2, 3, 9, 40, 300])
def test_a_spread_is_accurate_far_from_zero(side, backend):
    pressure = (1e5 + np.random.default_rng(1).standard_normal((600, 600))).astype(np.float32)
    blocks = pressure[: 600 // side * side, : 600 // side * side].reshape(-1, side, 600 // side, side)
    got = pyacl.pool2d(pressure, side, mode="std", device=backend.device)
    np.testing.assert_allclose(got, blocks.std((1, 3), dtype=float), rtol=0, atol=1e-4)


@pytest.mark.parametrize("side", [3, 5, 9, 16, 25])
def test_a_sliding_spread_is_accurate_beside_hot_pixels(side, backend):
    rng = np.random.default_rng(side)
    sky = (1e5 + rng.standard_normal((60, 200)) + 3e4 * (rng.random((60, 200)) < 1 / side**2)).astype("f4")
    want = np.lib.stride_tricks.sliding_window_view(sky, (side, side)).std((2, 3), dtype=float)
    got = pyacl.pool2d(sky, side, mode="std", stride=1, device=backend.device)
    np.testing.assert_allclose(got, want, rtol=1e-4)


@pytest.mark.parametrize("length", [8, 24, 200, 1000])
@pytest.mark.parametrize(("spread", "want"), [(0.5, 0), (1.5, 2), (2.5, 2)])
def test_rounding_errors_do_not_decide_the_tie_of_a_spread_in_bytes(length, spread, want, backend):
    rng = np.random.default_rng(0)
    signs = rng.permuted(np.tile([-1, 1], (60, length // 2)), axis=1)
    x = rng.random((60, 1)) + spread * signs
    got = pyacl.pool1d(x, length, mode="std", dtype="uint8", layout="CW", device=backend.device)
    assert (got == want).all()


@pytest.mark.parametrize("side", [3, 7, 40])
def test_equal_taps_have_no_spread(side, backend):
    flat = np.full((50, 300), 101_325.3, np.float32)
    assert not pyacl.pool2d(flat, side, mode="var", device=backend.device, **SLIDING).any()


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("order", ["noise", "rising", "few values", "one outlier"])
@pytest.mark.parametrize("length", [5000, 300_001])
def test_the_median_of_a_long_window(dtype, order, length, backend):
    x = np.random.default_rng(2).standard_normal(length) * 30 + 120
    x = {"noise": x, "rising": np.sort(x), "few values": x // 60, "one outlier": x * 1e-3 + 1}[order]
    x = x.clip(0, 255).astype(dtype)
    x[0] = 255 if dtype == "uint8" else 2**30
    got = pyacl.pool1d(x, output_size=1, mode="median", dtype="float64", device=backend.device)
    assert got == np.median(x.astype(float))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("block", [(3, 11), (7, 7), (5, 10), (7, 9), (8, 8), (16, 16), (5, 67)])
def test_block_medians_match_numpys(dtype, block, backend):
    x = np.random.default_rng(0).integers(0, 256, (2, block[0], 70, block[1])).astype(dtype)
    x[0, :, :3], x[0, 0, :2, 0] = 255, 0  # all taps but one lie past any pivot
    x = x.reshape(2 * block[0], -1)
    got = pyacl.pool2d(x, block, mode="median", dtype="float64", device=backend.device)
    assert_identical(got, np.median(x.reshape(2, block[0], 70, -1).astype(float), (1, 3)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "float64"])
@pytest.mark.parametrize("border", ["exclude", "constant", "reflect"])
@pytest.mark.parametrize(("side", "channels"), [(3, 1), (5, 1), (5, 3)])
def test_a_square_median_filter_among_rare_special_values(dtype, border, side, channels, backend):
    rng = np.random.default_rng(side)
    x = rng.integers(-100, 100, (2, 27, 530, channels)).astype(dtype)
    for value in [NAN, math.inf, -math.inf, -0.0] * 3 * (x.dtype.kind == "f"):
        x[tuple(rng.integers(x.shape))] = value
    options = {"kernel": side, "mode": "median", "border": border, "layout": "NHWC", **SLIDING}
    assert_accurate(
        pyacl.pool2d(x, **options, device=backend.device), reference.pool2d(x, **options), zero_sign=False
    )


def test_a_splines_last_taps_may_fold_to_a_weight_just_over_one(backend):
    x = np.arange(98.0)[:, None].repeat(8, 1)
    got = pyacl.scale(x, (5000, 8), method="spline", box=((24.7756, 160.994), (0, 8)), device=backend.device)
    np.testing.assert_allclose(got[3100:], 97, atol=1e-5)


@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize("depth", [23, 70])
def test_a_spline_across_slices_whose_outputs_share_long_sums(dtype, depth, backend):
    x = np.random.default_rng(0).integers(-1000, 1000, (45, 2, 150)).astype(dtype)
    x[:, :, :9] = 7
    options = {"size": (depth, 2, 150), "method": "spline", "layout": "DHW", "dtype": "float64"}
    got = pyacl.scale(x, **options, device=backend.device)
    assert_accurate(got, reference.scale(x, **options))
    assert (got[:, :, :9] == 7).all()


def test_a_spline_gives_nodata_where_it_weighs_a_missing_tap(backend):
    x = np.ones(100, np.float32)
    x[50] = NAN
    got = pyacl.scale(x, 200, method="spline", nodata=NAN, device=backend.device)
    assert np.isnan(got[95:107]).all()
    assert (got[:60] == 1).all() and (got[140:] == 1).all()


CHUNKED = [
    (FIELD, lambda x: pyacl.pool3d(x, 3, mode="median", border=("exclude", "reflect", "wrap"), **SLIDING)),
    (FIELD, lambda x: pyacl.pool3d(x, output_size=(1, 2, 1), mode="median")),
    (FIELD, lambda x: pyacl.pool3d(x, (3, 20, 25), mode="std")),
    (HOLED, lambda x: pyacl.pool3d(x, (9, 20, 25), mode="avg", nodata=NAN, min_valid=0.7)),
    (HOLED, lambda x: pyacl.pool2d(x, 5, axes=(1, 2), mode="var", nodata=NAN, min_valid=17, **SLIDING)),
    (HOLED, lambda x: pyacl.scale(x, (4, 17, 21), method="area", nodata=NAN, min_valid=0.7)),
    (FIELD, lambda x: pyacl.scale(x, (13, 31, 77), method="spline", border=("replicate", "reflect", "wrap"))),
    (CLASSES, lambda x: pyacl.scale(x, (13, 31, 77), method="label")),
    (CLASSES, lambda x: pyacl.scale(x, (4, 11, 13), method="majority", nodata=0, min_valid=0.5)),
]


@pytest.mark.parametrize(("x", "call"), CHUNKED)
def test_chunks_leave_no_seams(x, call):
    da = pytest.importorskip("dask.array")
    np.testing.assert_allclose(
        call(da.from_array(x, (4, 7, 16))).compute(), call(x), rtol=0, atol=2e-6, strict=True
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pyacl.pool2d(x, 3, mode="var", stride=2, padding=1, layout="CHW"),
        lambda x: pyacl.pool2d(x, 3, mode="std", border=("exclude", "wrap"), layout="CHW", **SLIDING),
        lambda x: pyacl.pool2d(x, 3, mode="std", border="constant", border_value=2, layout="CHW", **SLIDING),
        lambda x: pyacl.pool2d(x, output_size=(2, 3), mode="var", layout="CHW"),
        lambda x: pyacl.pool2d(x, 3, mode="max", border=("wrap", "exclude"), layout="CHW", **SLIDING),
        lambda x: pyacl.pool2d(x, 4, mode="avg", border=("constant", "reflect"), layout="CHW", **SLIDING),
        lambda x: pyacl.scale(x, (9, 4), method="spline", layout="CHW"),
        lambda x: pyacl.scale(x, (9, 4), method="cubic", border=("exclude", "wrap"), layout="CHW"),
    ],
)
def test_gradients_match_finite_differences(call):
    torch = pytest.importorskip("torch")
    assert torch.autograd.gradcheck(call, torch.tensor(FIELD[:2, :5, :7], dtype=float, requires_grad=True))


def test_a_flat_window_passes_no_gradient_through_std():
    torch = pytest.importorskip("torch")
    x = torch.ones(4, 4, requires_grad=True)
    pyacl.pool2d(x, 2, mode="std").sum().backward()
    assert not x.grad.any()


def test_a_data_arrays_fill_value_serves_min_valid_and_a_variance_squares_its_units():
    xarray = pytest.importorskip("xarray")
    x = xarray.DataArray(np.float32([1, -9, 3, 5]), dims="t", attrs={"_FillValue": -9, "units": "K"})
    assert_identical(pyacl.pool1d(x, 2, axes="t", mode="median", min_valid=2).data, np.float32([-9, 4]))
    assert pyacl.pool1d(x, 2, axes="t", mode="std").attrs["units"] == "K"
    assert pyacl.pool1d(x, 2, axes="t", mode="var").attrs["units"] == "(K)^2"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pyacl.pool3d(FIELD, 2, min_valid=2), "min_valid needs nodata"),
        (lambda: pyacl.pool3d(FIELD, 2, nodata=NAN, min_valid=1.5), "min_valid"),
        (lambda: pyacl.pool3d(FIELD, 2, nodata=NAN, min_valid=-1), "min_valid"),
        (lambda: pyacl.pool3d(FIELD, 2, border=("wrap", "wrap")), "border"),
        (lambda: pyacl.pool3d(FIELD, 2, mode="median", return_indices=True), "return_indices"),
        (lambda: pyacl.scale(FIELD, (4, 4, 4), method="spline", antialias=True), "antialias"),
        (lambda: pyacl.scale(FIELD, (4, 4, 4), method="label"), "integer"),
        (lambda: pyacl.scale(CLASSES[0], 4, method="label", like="torch"), "label"),
    ],
)
def test_what_cannot_be_meant_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("mode", ["var", "std"])
@pytest.mark.parametrize(
    ("x", "nodata"),
    [
        (FIELD + 1e5, None),
        (HOLED, NAN),
        (CLASSES, 0),
        (CLASSES > 1, None),
        (FIELD * 0 + np.float64(0.1), None),
        (np.where(np.arange(50) < 33, -9, CLASSES.astype(np.int32)), -9),
        (np.where(FIELD > 0.9999, np.inf, FIELD), None),
    ],
)
def test_the_spread_of_many_chunks_is_merged_from_theirs(mode, x, nodata):
    da = pytest.importorskip("dask.array")
    options = {"output_size": (1, 1, 2), "mode": mode, "nodata": nodata}
    lazy = pyacl.pool3d(da.from_array(x, (4, 7, 16)), **options)
    assert any(key[0].startswith("share") for key in lazy.dask if isinstance(key, tuple))
    np.testing.assert_allclose(lazy.compute(), pyacl.pool3d(x, **options), rtol=1e-5, strict=True)
