"""Kinds of fault that other libraries have, each over a whole range of sizes, with answers in closed form."""

import itertools

import numpy as np
import pytest

import pyacl


def test_ceil_mode_neither_darkens_nor_invents_a_last_window(backend):
    for size, kernel, stride in backend.sample(itertools.product(range(4, 20), range(1, 5), range(1, 6))):
        x = np.full((size, size), 100, np.uint8)
        windows = min(-(-(size - kernel) // stride) + 1, -(-size // stride))
        for border in ("exclude", "constant"):
            options = {"mode": "avg", "ceil_mode": True, "border": border, "device": backend.device}
            y = pyacl.pool2d(x, kernel, stride=stride, **options)
            assert y.tolist() == [[100] * windows] * windows, (size, kernel, stride, border)


def test_same_padding_puts_the_odd_unit_where_it_says(backend):
    for size, kernel in backend.sample(itertools.product(range(1, 12), range(1, 8))):
        x = np.arange(size, dtype=np.float32)[None]
        for padding, after in [("same", kernel // 2), ("same_lower", (kernel - 1) // 2)]:
            y = pyacl.pool2d(x, (1, kernel), stride=1, padding=padding, device=backend.device)
            assert (y == np.minimum(x + after, size - 1)).all(), (size, kernel, padding)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_a_nan_at_any_tap_wins_and_infinities_survive(layout, dtype, backend):
    """Image `i` has one NaN, at position `i`, among the infinity that loses to everything."""
    height, width = 3, 37
    jobs = itertools.product([("max", -np.inf), ("min", np.inf)], [(2, 2), (3, 2), (3, 1), (5, 1)])
    for (mode, loser), (kernel, stride) in backend.sample(jobs):
        marks = np.eye(height * width, dtype=np.uint8).reshape(-1, height, width)
        marks = np.ascontiguousarray(marks if layout == "CHW" else np.moveaxis(marks, 0, -1))
        options = {"stride": stride, "padding": "same", "layout": layout}
        want = np.where(pyacl.pool2d(marks, kernel, **options), np.nan, loser)
        x = np.where(marks, np.nan, loser).astype(dtype)
        got = pyacl.pool2d(x, kernel, mode=mode, **options, device=backend.device)
        np.testing.assert_array_equal(got.astype(float), want)


@pytest.mark.parametrize("rounding", ["half_even", "half_away", "half_up"])
def test_every_int8_sum_rounds_alike_in_each_layout(rounding, backend):
    for side, layout in backend.sample(itertools.product([2, 3, 4, 6], ["CHW", "HWC", "HW"])):
        taps = side * side
        sums = np.arange(-128 * taps, 127 * taps + 1)
        x = ((sums[:, None] + np.arange(taps)) // taps).astype(np.int8).reshape(-1, side, side)
        x = {"CHW": x, "HWC": np.moveaxis(x, 0, -1), "HW": np.hstack(x)}[layout].copy()
        mean = sums / taps
        want = {
            "half_even": np.rint(mean),
            "half_away": np.trunc(mean + np.copysign(0.5, mean)),
            "half_up": np.floor(mean + 0.5),
        }[rounding]
        got = pyacl.pool2d(x, side, mode="avg", rounding=rounding, layout=layout, device=backend.device)
        assert (got.ravel() == want).all(), (side, layout)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_labels_past_float64_survive(dtype, backend):
    low, high = np.iinfo(dtype).max - 2, np.iinfo(dtype).max - 1
    x = np.array([[low, high, high, low], [low, low, high, high]], dtype)
    assert pyacl.pool2d(x, 2, mode="majority", device=backend.device).tolist() == [[low, high]]
    assert pyacl.pool2d(x, 2, mode="min", device=backend.device).tolist() == [[low, low]]
    assert pyacl.scale(x, (1, 2), method="nearest", device=backend.device).tolist() == [[low, high]]


def test_nearest_is_exact_at_every_pair_of_sizes(backend):
    for n, m in backend.sample(itertools.product(range(1, 42), repeat=2)):
        x, i = np.arange(n, dtype=np.uint8)[None], np.arange(m)
        for sampling, want in [
            ("center", (2 * i + 1) * n // (2 * m)),
            ("top_left", i * n // m),
            ("align_corners", (2 * i * (n - 1) + m - 1) // max(2 * m - 2, 1)),
        ]:
            y = pyacl.scale(x, (1, m), method="nearest", sampling=sampling, device=backend.device)
            assert (y[0] == want).all(), (n, m, sampling)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16"])
def test_integer_interpolation_rounds_without_bias(dtype, backend):
    x = np.random.default_rng(0).integers(30, 100, (61, 67)).astype(dtype)
    for method, size in backend.sample(itertools.product(["linear", "cubic", "area"], [(97, 101), (29, 31)])):
        exact = pyacl.scale(x.astype(np.float64), size, method=method)
        error = pyacl.scale(x, size, method=method, device=backend.device) - exact
        assert abs(error.mean()) < 0.1, (method, size)


def test_area_keeps_the_total(backend):
    for n, m in backend.sample(itertools.product(range(1, 20), repeat=2)):
        impulses = np.eye(n, dtype=np.float32)
        y = pyacl.scale(impulses, (n, m), method="area", device=backend.device)
        np.testing.assert_allclose(y.mean(1), 1 / n, rtol=1e-5)


def test_antialiasing_loses_no_thin_line(backend):
    for n, method in backend.sample(itertools.product([16, 50, 333], ["linear", "cubic", "lanczos"])):
        lines = np.eye(n, dtype=np.float32)
        y = pyacl.scale(lines, (n, 5), method=method, antialias=True, border="wrap", device=backend.device)
        np.testing.assert_allclose(y.mean(1), 1 / n, rtol=0.05)


def test_a_ramp_shows_where_each_sampling_samples(backend):
    for n, m in backend.sample(itertools.product(range(2, 12), range(2, 30, 3))):
        x, i = np.arange(n, dtype=np.float32)[None], np.arange(m)
        for sampling, positions in [
            ("center", (i + 0.5) * n / m - 0.5),
            ("top_left", i * n / m),
            ("align_corners", i * (n - 1) / (m - 1)),
        ]:
            y = pyacl.scale(x, (1, m), sampling=sampling, device=backend.device)
            np.testing.assert_allclose(y[0], positions.clip(0, n - 1), atol=1e-5 * n)


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos"])
def test_a_weight_of_zero_spreads_nothing(method, backend):
    """Every third output of a tripling, and every output of a shrinking by three, lands on an input."""
    for channels, poison in backend.sample(itertools.product([1, 3, 20], [np.nan, np.inf])):
        x = np.ones((9, 39, channels), np.float32)
        x[::2, ::2] = poison
        options = {"method": method, "layout": "HWC", "device": backend.device}
        np.testing.assert_allclose(pyacl.scale(x, factor=3, **options)[1::3, 1::3], x, rtol=1e-5)
        np.testing.assert_allclose(pyacl.scale(x, (3, 13), **options), x[1::3, 1::3], rtol=1e-5)


@pytest.mark.parametrize(("dtype", "unit"), [("float32", 1e-30), ("float64", 1e-200)])
def test_l2_survives_squares_that_underflow(dtype, unit, backend):
    for shape, layout in backend.sample([((4, 40), "HW"), ((4, 6, 20), "HWC")]):
        x = np.full(shape, unit, dtype)
        for window in [{"kernel": 2}, {"kernel": 3, "stride": 1}, {"output_size": 1}]:
            y = pyacl.pool2d(x, **window, mode="l2", layout=layout, device=backend.device)
            np.testing.assert_allclose(y, unit, rtol=1e-5)
