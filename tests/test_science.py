"""Any axes, sums, result dtypes, missing values, boxes past the array and Quants per channel."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import pyacl
from pyacl import Quant, TensorInfo

from support import science_cases
from support.accuracy import assert_identical
from support.arrays import NUMBERS
from support.case import Case

NAN = math.nan


@pytest.mark.parametrize("group", [*science_cases.SMALL, *science_cases.LARGE], ids=str)
def test_results_match_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


@pytest.mark.opencl
@pytest.mark.parametrize("group", [*science_cases.AXES, *science_cases.PER_CHANNEL[::4]], ids=str)
def test_device_arrays_with_axes_in_any_order(group):
    for case in group.cases()[::8]:
        with case.named():
            inputs = [pyacl.asarray(x, "opencl") for x in case.inputs]
            case.check([result.numpy() for result in case.run(None, inputs)])


def test_arguments_and_indices_follow_the_order_of_axes():
    x = np.array([[0, 7, 1], [7, 2, 3]])
    assert pyacl.pool2d(x, (3, 2), axes=(1, 0), return_indices=True)[1].tolist() == [[1]]
    assert pyacl.pool2d(x.T, (3, 2), layout="XY", return_indices=True)[1].tolist() == [[1]]
    assert pyacl.scale(x, (6, 1), axes=(-1, 0)).shape == (1, 6)
    assert pyacl.pad(np.zeros((2, 3, 4, 5, 6)), 1, layout="TZCYX").shape == (2, 5, 4, 7, 8)
    assert pyacl.pad([1, 2], 1).tolist() == [0, 1, 2, 0]
    assert pyacl.scale([0.0, 4.0], 3, sampling="align_corners").tolist() == [0, 2, 4]


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool"])
def test_a_sum_has_the_dtype_of_numpys(dtype):
    x = np.ones((4, 4), dtype)
    assert_identical(pyacl.pool2d(x, 4, mode="sum"), x.sum(keepdims=True))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_sums_of_wide_integers_are_exact_and_saturate(dtype, backend):
    most = int(np.iinfo(dtype).max)
    x = np.tile(np.array([most - 5, 3, 1, most - 5, 3, 3], dtype), (2, 40))
    assert (
        pyacl.pool1d(x, 3, mode="sum", axes=1, device=backend.device).tolist() == [[most - 1, most] * 40] * 2
    )


@pytest.mark.parametrize("nodata", [None, -1.0])
def test_squares_that_underflow_still_count(nodata, backend):
    x = np.zeros((2, 90))
    x[0, :40], x[1, 20:40], x[0, 60:] = 3e-200, 2, 1e-150
    options = {"dtype": "float32"} if nodata is None else {"nodata": nodata}
    roots = pyacl.pool2d(x, (2, 1), mode="l2", **options, device=backend.device)
    np.testing.assert_allclose(roots[0], (np.hypot(*x) / math.sqrt(2)).astype(roots.dtype), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_means_of_many_wide_integers_are_exact_beside_missing_ones(dtype, backend):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, (2, 300, 400), dtype)
    x[:, ::7, ::3] = limits.max
    present = [[value for value in plane.ravel().tolist() if value != limits.max] for plane in x]
    options = {"output_size": 1, "mode": "avg", "layout": "CHW", "device": backend.device}
    means = pyacl.pool2d(x, nodata=limits.max, **options)
    assert means.ravel().tolist() == [round(Fraction(sum(values), len(values))) for values in present]


def test_a_mean_is_rounded_once(backend):
    # Just above a tie of bfloat16, by less than float32 keeps.
    x = np.full((1, 40), 2**30 + 2**22, np.int32)
    x[0, ::2] += 2
    means = pyacl.pool2d(x, (1, 2), mode="avg", dtype="bfloat16", device=backend.device)
    assert (means.astype(np.float64) == 2**30 + 2**23).all()


@pytest.mark.parametrize("nodata", [NAN, -1.0])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_means_of_the_largest_floats_stay_finite_beside_missing_ones(dtype, nodata, backend):
    most = np.finfo(dtype).max
    x = np.full((40, 90), most)
    x[::3, ::7] = nodata
    means = pyacl.pool2d(x, 5, mode="avg", nodata=nodata, device=backend.device)
    np.testing.assert_allclose(means, most, rtol=1e-6)
    assert (pyacl.scale(x, (13, 31), method="area", nodata=nodata, device=backend.device) == most).all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("method", ["linear", "area"])
@pytest.mark.parametrize(
    ("shape", "size"), [((30, 50), (71, 93)), ((30, 50), (7, 11)), (17000, 23456), (17000, 1234)]
)
def test_a_flat_region_with_holes_scales_to_its_value(shape, size, method, dtype, backend):
    x = np.full(shape, 0.1, dtype)
    x[np.random.default_rng(0).random(x.shape) < 0.3] = NAN
    y = pyacl.scale(x, size, method=method, nodata=NAN, device=backend.device)
    assert np.unique(y[~np.isnan(y)]).tolist() == [np.array(0.1, dtype).item()]


@pytest.mark.parametrize("nodata", [NAN, -1.0])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "size"), [((30, 50), (71, 93)), ((30, 50), (4, 3)), (17000, 23456), (17000, 1234)]
)
def test_scaling_nearly_the_largest_floats_gives_finite_ones_beside_missing_ones(
    shape, size, dtype, nodata, backend
):
    most = np.finfo(dtype).max
    x = np.random.default_rng(0).choice(
        np.array([most, most, np.nextafter(most, 0, dtype=dtype), nodata], dtype), shape
    )
    y = pyacl.scale(x, size, antialias=True, nodata=nodata, device=backend.device)
    np.testing.assert_allclose(y[y > 0], most, rtol=1e-5)


@pytest.mark.cpu
def test_a_lone_tap_counts_however_little_it_weighs(backend):
    x = np.full(2**22 + 1, NAN, np.float32)
    x[1::2] = 0.1
    y = pyacl.scale(x, 2**22 + 2, sampling="align_corners", nodata=NAN)
    assert np.flatnonzero(y != x[1]).tolist() == [0, len(y) - 1]


def test_a_neighbour_of_a_64_bit_marker_is_not_missing(backend):
    marker = 2**62 + 1
    x = np.tile(np.array([marker, marker, marker - 1, marker]), (2, 20))
    means = pyacl.pool2d(x, 2, mode="avg", nodata=marker, device=backend.device)
    assert means.tolist() == [[marker, marker - 1] * 20]
    assert_identical(pyacl.scale(x, (1, 40), method="area", nodata=marker, device=backend.device), means)


def test_a_fill_value_means_the_nearest_float32():
    x = np.array([1e20, 3, 1e20, 1e20], np.float32)
    assert pyacl.pool1d(x, 2, mode="avg", nodata=1e20, dtype="float64").tolist() == [3, 1e20]


@pytest.mark.parametrize("like", ["pillow", "torch", "opencv"])
@pytest.mark.parametrize(
    ("source", "dtype"), [("uint8", "float32"), ("float32", "uint8"), ("int16", "float64")]
)
def test_a_preset_converts_first(like, source, dtype, backend):
    x = np.random.default_rng(0).integers(0, 256, (31, 45, 3)).astype(source)
    options = {"method": "cubic", "like": like, "device": backend.device}
    assert_identical(
        pyacl.scale(x, (20, 70), dtype=dtype, **options), pyacl.scale(x.astype(dtype), (20, 70), **options)
    )


def test_a_box_resamples_at_an_exact_step():
    step, count = 4 / 2.5, 38
    y = pyacl.scale(np.arange(60.0), count, box=[(0, count * step)], sampling="top_left", border="replicate")
    np.testing.assert_allclose(y, np.minimum(np.arange(count) * step, 59), rtol=1e-14)


@pytest.mark.parametrize("method", ["nearest", "linear", "area"])
def test_a_box_may_lie_very_far_away(method, backend):
    x, far = np.arange(8, dtype=np.float32), 8 * 10**14
    options = {"method": method, "box": [(far, far + 8)], "device": backend.device}
    assert_identical(pyacl.scale(x, 8, border="wrap", **options), x)
    assert (pyacl.scale(x, 3, border="constant", border_value=5, **options) == 5).all()


@pytest.mark.parametrize("like", [None, "pillow"])
def test_a_box_that_passes_an_edge_by_a_sliver_ends_on_it(like):
    x = np.random.default_rng(0).random((9, 9), np.float32)
    slivers = pyacl.scale(x, 4, method="area", like=like, box=[(-9e-7, 9 + 1e-14)] * 2)
    assert_identical(slivers, pyacl.scale(x, 4, method="area", like=like))


@pytest.mark.parametrize(
    ("method", "length", "size", "box", "border"),
    [
        ("cubic", 33606, 104, (-3733.875, 33611.75), {"border": "constant", "border_value": 69.5}),
        ("lanczos", 32818, 30521, (7.875, 24612.625), {"border": "replicate"}),
        ("lanczos", 32818, 61042, (7.875, 24612.625), {}),
    ],
)
def test_the_tails_of_a_filter_are_no_slivers(method, length, size, box, border, backend):
    options = {"size": (size,), "method": method, "antialias": True, "box": (box,), "layout": "WC"}
    Case("scale", (length, 1), "float64", options | border).verify(backend.device)


def test_an_array_of_one_element_is_a_number():
    assert Quant(np.array([0.5]), np.array([[3]])) == Quant([0.5], 3, axis=0) == Quant(0.5, 3)


def test_quants_that_differ_in_one_channel_are_not_confused():
    x, scales = np.ones(9000, np.int8), np.ones(9000)
    for last in (1, 2, 1, 3):
        scales[-1] = last
        assert pyacl.dequantize(x, Quant(scales, axis=0))[-1] == last


def test_the_new_arguments_survive_pickling():
    quant = Quant([0.5, 2], [1, -1], axis=-1)
    assert pickle.loads(pickle.dumps(quant)) == quant != Quant([0.5, 2], [1, -1], axis=0)
    op = pyacl.Pool1d(TensorInfo((4, 2), "uint8", axes=[-2]), 2, mode="sum", dtype="float32", nodata=255)
    again = pickle.loads(pickle.dumps(op))
    assert again.output == TensorInfo((2, 2), "float32", axes=(0,))
    assert again(np.array([[1, 255], [2, 255], [255, 4], [3, 4]], np.uint8)).tolist() == [[3, 255], [3, 8]]


BYTES, REALS = np.zeros((4, 4), np.uint8), np.zeros((4, 4), np.float32)
PER_CHANNEL = Quant([1, 2, 3, 4], axis=0)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: pyacl.pool2d(BYTES, 2, axes=(0, 1), layout="HW"), ValueError, "one or the other"),
        (lambda: pyacl.pool2d(BYTES, 2, axes=(0, -2)), ValueError, "no axis twice"),
        (lambda: pyacl.pool2d(BYTES, 2, axes=(0, 2)), ValueError, "axes has 2"),
        (lambda: pyacl.pool2d(BYTES, 2, axes=0), ValueError, "take 2"),
        (lambda: pyacl.scale(BYTES, 2, axes=()), ValueError, "one to three"),
        (lambda: pyacl.scale(BYTES, (2, 2), axes=1), ValueError, "take 2"),
        (lambda: pyacl.pad(BYTES, 1, axes=("y", "x")), TypeError, "DataArray"),
        (lambda: pyacl.pad(BYTES, 1, axes=(0.0, 1)), TypeError, "integer"),
        (lambda: pyacl.pool1d(BYTES, 2), ValueError, "ambiguous"),
        (lambda: TensorInfo((4, 4), "uint8", "HW", axes=0), ValueError, "one or the other"),
        (lambda: pyacl.pool2d(BYTES, 2, dtype="float32"), ValueError, "leave dtype out"),
        (lambda: pyacl.pool2d(BYTES, 2, mode="sum", quant=Quant(1)), ValueError, "quant"),
        (lambda: pyacl.pool2d(BYTES, 2, mode="avg", dtype="int8", quant=Quant(1)), ValueError, "quant"),
        (lambda: pyacl.pool2d(BYTES, 2, mode="sum", dtype="bool"), TypeError, "bool"),
        (
            lambda: pyacl.pool2d(BYTES, 2, mode="avg", dtype="float32", rounding="half_up"),
            ValueError,
            "integer",
        ),
        (lambda: pyacl.pool2d(BYTES, 2, nodata=NAN), ValueError, "uint8 cannot hold"),
        (lambda: pyacl.pool2d(BYTES, 2, nodata=-1), ValueError, "uint8 cannot hold"),
        (lambda: pyacl.pool2d(BYTES, 2, nodata=0.5), ValueError, "uint8 cannot hold"),
        (lambda: pyacl.pool2d(BYTES, 2, nodata="0"), TypeError, "nodata"),
        (lambda: pyacl.pool2d(REALS, 2, nodata=1e39), ValueError, "float32 cannot hold"),
        (
            lambda: pyacl.pool2d(REALS, 2, mode="avg", nodata=-9999, dtype="float16"),
            ValueError,
            "float16 cannot",
        ),
        (lambda: pyacl.pool2d(BYTES, 2, nodata=0, quant=Quant(1)), ValueError, "quant"),
        (lambda: pyacl.scale(REALS, 2, nodata=NAN, dtype="int16"), ValueError, "int16 cannot hold"),
        (lambda: pyacl.scale(REALS, 8, box=[(0, 4), (0, 8)]), ValueError, "border="),
        (lambda: pyacl.scale(REALS, 8, box=[(-4, 4), (0, 4)], method="nearest"), ValueError, "border="),
        (lambda: pyacl.scale(REALS, 8, box=[(0, 5), (0, 4)], method="area"), ValueError, "border="),
        (lambda: pyacl.scale(REALS, 8, box=[(0, 5), (0, 4)], like="pillow"), ValueError, "pillow"),
        (lambda: pyacl.scale(REALS, 8, box=[(0, 1e30), (0, 4)], border="wrap"), ValueError, "box"),
        (
            lambda: pyacl.scale(REALS, 8, box=[(0, 1e12), (0, 4)], border="wrap", method="area"),
            MemoryError,
            "MiB",
        ),
        (lambda: Quant([1, 2]), ValueError, "axis="),
        (lambda: Quant([1, 2], [0, 0, 0], axis=0), ValueError, "one for each channel"),
        (lambda: Quant([1, 0], axis=0), ValueError, "positive"),
        (lambda: Quant([], axis=0), ValueError, "0 entries"),
        (lambda: pyacl.quantize(REALS[:3], PER_CHANNEL, "int8"), ValueError, "4 scales"),
        (lambda: pyacl.dequantize(BYTES, Quant([1] * 4, [0, 0, -1, 0], axis=1)), ValueError, "zero_point"),
        (lambda: pyacl.pool2d(BYTES, 2, quant=PER_CHANNEL), ValueError, "quant is per channel"),
        (
            lambda: pyacl.scale(BYTES, 2, quant=Quant(1), out_quant=PER_CHANNEL),
            ValueError,
            "out_quant is per",
        ),
        (lambda: pyacl.pad(BYTES, 1, quant=PER_CHANNEL), ValueError, "per channel"),
        (lambda: pyacl.preprocess(BYTES, 2, dtype="int8", out_quant=PER_CHANNEL), ValueError, "per channel"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()
