"""An output whose taps are all equal has exactly their value, and means of finite values stay finite."""

import ml_dtypes
import numpy as np
import pytest

import pyacl

import reference
from support.accuracy import assert_identical
from support.arrays import FLOATS
from support.case import pick

BORDERS = ["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]


def draws(backend, methods):
    """Generators, shapes and arguments that reach each kind of stage."""
    for seed in backend.sample(range(36)):
        rng = np.random.default_rng(seed)
        images = [(1, (23, 70)), (2, (20, 41)), (16, (7, 9)), (1, (5, 7, 19)), (1, (90, 5))]
        planes, sizes = pick(rng, images if seed < 24 else [(1, (16411,))])
        factor = pick(rng, [0.07, 0.3, 0.5, 0.9, 1.3, 2, 3.1])
        arguments = {
            "size": tuple(max(1, round(n * factor)) for n in sizes),
            "method": pick(rng, methods),
            "layout": f"N{'DHW'[-len(sizes) :]}C",
            "device": backend.device,
        }
        if arguments["method"] != "area":
            arguments |= {"antialias": bool(rng.integers(2)), "border": pick(rng, BORDERS)}
        yield rng, (planes, *sizes, pick(rng, [1, 1, 3, 19 if seed < 24 else 2])), arguments


def with_border_value(arguments, value):
    return arguments | ({"border_value": float(value)} if arguments.get("border") == "constant" else {})


def without_device(arguments):
    return {name: value for name, value in arguments.items() if name != "device"}


def awkward_values(dtype):
    limits = ml_dtypes.finfo(dtype)
    return np.array(
        [255, 0.1, -1 / 3, -0.0, limits.max, limits.min, limits.smallest_subnormal, np.inf], dtype
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_flat_image_stays_flat(backend, dtype):
    for rng, shape, arguments in draws(backend, ["linear", "cubic", "lanczos", "area"]):
        for value in rng.choice(awkward_values(dtype), 4, replace=False):
            got = pyacl.scale(np.full(shape, value), **with_border_value(arguments, value))
            assert (got == value).all(), (shape, arguments, value)


def test_the_largest_bfloat16_stays_flat_under_negative_weights(backend):
    x = np.full((9, 30, 3), ml_dtypes.finfo("bfloat16").max)
    options = {"method": "cubic", "device": backend.device}
    assert (pyacl.scale(x, (20, 47), **options) == x[0, 0]).all()
    assert (pyacl.preprocess([x, x[1:]], (20, 47), **options) == x[0, 0, 0]).all()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_negative_weights_keep_equal_infinities_and_spread_a_nan(backend, dtype):
    x = np.full((9, 30), -np.inf, dtype)
    x[0, 0] = np.nan
    got = pyacl.scale(x, (14, 41), method="lanczos", device=backend.device)
    assert np.isnan(got[:3, :3]).all()
    assert (got[6:] == -np.inf).all()


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_a_flat_region_stays_flat_beside_others(backend, dtype):
    for rng, shape, arguments in draws(backend, ["linear", "cubic", "lanczos", "area"]):
        value = pick(rng, awkward_values(dtype))
        is_other = rng.random(shape) < pick(rng, [0.001, 0.02])
        x = np.where(is_other, rng.choice(np.array([7, np.nan, -np.inf], dtype), shape), value)
        is_flat = reference.scale(is_other.astype(float), **without_device(arguments)).magnitude == 0
        got = pyacl.scale(x, **with_border_value(arguments, value))
        assert (got[is_flat] == value).all(), (shape, arguments, value)


@pytest.mark.parametrize("like", ["pillow", "torch", "opencv"])
@pytest.mark.parametrize("method", ["linear", "cubic", "area"])
def test_presets_keep_an_image_flat(backend, like, method):
    for size in [(53, 61), (13, 17)]:
        got = pyacl.scale(np.full((40, 40), 255, "f4"), size, method=method, like=like, device=backend.device)
        assert_identical(got, np.full(size, 255, "f4"))


def test_a_flat_image_of_integers_stays_flat(backend):
    quants = {"quant": pyacl.Quant(1), "out_quant": pyacl.Quant(2)}
    for _, shape, arguments in draws(backend, ["linear", "cubic", "lanczos", "area"]):
        large = pyacl.scale(np.full(shape, 3 << 60), **with_border_value(arguments, 3 << 60))
        assert (large == 3 << 60).all(), (shape, arguments)
        tie = pyacl.scale(np.full(shape, 12345, "i2"), **with_border_value(arguments, 12345), **quants)
        assert (tie == 6172).all(), (shape, arguments)


@pytest.mark.parametrize("dtype", FLOATS)
def test_means_of_finite_values_stay_finite(backend, dtype):
    highest = np.array(ml_dtypes.finfo(dtype).max, dtype)
    below = (highest.view(f"u{highest.itemsize}") - np.uint8(1)).view(dtype)
    for rng, shape, arguments in draws(backend, ["linear", "area"]):
        for other in (below, -highest):
            x = np.where(rng.random(shape) < 0.1, other, highest)
            assert np.isfinite(pyacl.scale(x, **with_border_value(arguments, highest))).all(), (
                shape,
                arguments,
            )
