"""A result of present taps is never nodata, and what cannot leave a tap out gives nodata instead."""

import itertools

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical


@pytest.mark.parametrize(
    ("dtype", "taps", "mode", "nodata", "result"),
    [
        ("int16", [-1, 1], "avg", 0, 1),
        ("int16", [-2, 1], "avg", 0, -1),
        ("int8", [-1, 2], "avg", 0, 1),
        ("uint8", [100, 155], "sum", 255, 254),
        ("uint8", [200, 200], "sum", 255, 254),
        ("uint8", [6, 8], "l2", 7, 8),
        ("int64", [2**62 - 1, 2**62 + 1], "avg", 2**62, 2**62 + 1),
        ("float32", [-10000, -9998], "avg", -9999, np.nextafter(np.float32(-9999), np.float32(0))),
        ("float64", [4, 6], "sum", 10, np.nextafter(10, 11)),
    ],
)
def test_a_result_steps_away_from_nodata(backend, dtype, taps, mode, nodata, result):
    x = np.tile(np.array([*taps, nodata, nodata], dtype), 70)
    y = pyacl.pool1d(x, 2, mode=mode, dtype=dtype, nodata=nodata, device=backend.device)
    assert_identical(y, np.tile(np.array([result, nodata], dtype), 70))
    if mode == "avg" and dtype != "int64":
        assert_identical(pyacl.scale(x, 140, method="area", nodata=nodata, device=backend.device), y)


def test_a_mean_of_many_chunks_steps_away_too():
    da = pytest.importorskip("dask.array")
    x = da.from_array(np.tile(np.int16([-1, 1]), (100, 50)), 10)
    assert pyacl.pool2d(x, output_size=1, mode="avg", nodata=0).compute().item() == 1


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("like", ["pillow", "torch", "opencv"])
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_under_a_preset_a_missing_tap_makes_nodata(backend, dtype, like, method):
    rng = np.random.default_rng(0)
    x = rng.integers(60, 200, (31, 40)).astype(dtype)
    holes = [(3, 4), (20, 39), (15, 15)]
    for size in backend.sample([(13, 17), (70, 51)]):
        options = {"size": size, "like": like, "method": method}
        want = pyacl.scale(x, **options)
        holed = x.copy()
        for hole in holes:
            impulse = np.zeros(x.shape, np.float32)
            impulse[hole], holed[hole] = 1, 0
            want[pyacl.scale(impulse, **options) != 0] = 0
        got = pyacl.scale(holed, nodata=0, device=backend.device, **options)
        assert_identical(got == 0, want == 0)
        np.testing.assert_allclose(got, want, rtol=1e-5)


@pytest.mark.parametrize("mode", ["max", "min"])
def test_a_missing_tap_never_wins(backend, mode):
    x = np.int8([[9, -128, 9, 127, 9, 9]])
    values, indices = pyacl.pool2d(x, (1, 2), mode=mode, nodata=9, return_indices=True, device=backend.device)
    assert (values.tolist(), indices.tolist()) == ([[-128, 127, 9]], [[1, 3, 4]])


@pytest.mark.parametrize("taps", [2, 12])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16"])
def test_extremes_beside_any_marker(backend, dtype, taps):
    if dtype == "float16":
        values = np.array([-np.inf, -65504, -6e-8, -0.0, 0, 6e-8, 3, 3.002, np.inf, np.nan, -np.nan], dtype)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = np.array([low, low + 1, 2, 3, 4, high - 1, high], dtype)
    pairs = np.array(list(itertools.product(values, values)))
    x = np.repeat(pairs, taps, axis=1)
    windows = np.lib.stride_tricks.sliding_window_view(x, taps, axis=1).astype(np.promote_types(dtype, "i8"))
    for marker, mode in itertools.product(values, ["max", "min"]):
        is_missing = np.isnan(windows) if np.isnan(marker) else windows == marker
        want = getattr(np.ma.array(windows, mask=is_missing), mode)(axis=2).filled(marker)
        got = pyacl.pool1d(x, taps, stride=1, mode=mode, nodata=marker, axes=1, device=backend.device)
        np.testing.assert_array_equal(got, want, f"{mode} without {marker}")


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
@pytest.mark.parametrize("options", [{"nodata": 0}, {}, {"nodata": 0, "method": "cubic"}], ids=str)
def test_integer_results_depend_on_neither_chunks_nor_memory_order(dtype, options):
    da = pytest.importorskip("dask.array")
    x = np.random.default_rng(0).integers(0, 30_000, (60, 80, 20)).astype(dtype)
    for size in [(120, 30), (45, 60), (100, 120)]:
        arguments = {"size": size, "layout": "HWC", "dtype": "uint16", **options}
        want = pyacl.scale(x, **arguments)
        assert_identical(pyacl.scale(np.asfortranarray(x), **arguments), want)
        assert_identical(pyacl.scale(da.from_array(x, (23, 31, (1, 3, 16))), **arguments).compute(), want)


@pytest.mark.parametrize("start", [0.1, 0.3, 0.7, 1.1])
@pytest.mark.parametrize("outputs", [1, 2, 3, 7])
def test_area_reads_nothing_past_its_box(backend, start, outputs):
    options = {"method": "area", "box": [(start, 5)], "device": backend.device}
    assert (pyacl.scale(np.float32([1] * 5 + [np.nan] * 2), outputs, **options) == 1).all()
    assert (pyacl.scale(np.int16([-1] * 5 + [700] * 2), outputs, nodata=-1, **options) == -1).all()


@pytest.mark.parametrize(
    ("dtype", "mode", "bits"),
    [
        ("uint8", "avg", 11),
        ("int8", "avg", 11),
        ("uint8", "l2", 7),
        ("int16", "avg", 7),
        ("uint16", "l2", 15),
    ],
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("opencl", marks=pytest.mark.opencl)])
def test_the_largest_sums_and_their_counts_stay_apart(device, dtype, mode, bits):
    """A device keeps a count of so many bits in the word of its sum."""
    extreme = np.iinfo(dtype).min or np.iinfo(dtype).max
    for taps in (2**bits - 1, 2**bits):
        x = np.repeat(np.array([extreme, 1], dtype), [2 * taps, taps + 1])
        y = pyacl.pool1d(x, taps, stride=1, mode=mode, nodata=1, device=device)
        assert_identical(y, x[: len(y)])


@pytest.mark.parametrize("length", [76_005, 85_006, 112_009])
def test_an_area_of_very_many_taps_leaves_out_the_missing(backend, length):
    """At these lengths, rounding takes the sum of the weights past 1."""
    x = np.resize(np.float32([5, 5, 3]), length)
    assert_identical(pyacl.scale(x, 1, method="area", nodata=3, device=backend.device), np.float32([5]))
