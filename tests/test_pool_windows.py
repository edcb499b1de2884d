"""Pooling has a vector kernel for any window, and a rare value changes only the windows that hold it."""

import math

import numpy as np
import pytest

import pyacl

from support import window_cases
from support.accuracy import assert_identical
from support.arrays import NUMBERS
from support.backends import threads
from support.case import Case, pick

# One for each geometry, large enough for several batches.
CALLS = [
    ((600, 9, 9), "CHW", {"output_size": 1}),
    ((3, 20_000), "HW", {"kernel": (1, 100)}),
    ((40, 40, 40), "HWC", {"kernel": 2}),
    ((4, 128, 128), "CHW", {"kernel": 2}),
    ((4, 100, 100), "CHW", {"kernel": 3, "stride": 1, "padding": 1}),
    ((900, 6, 7), "CHW", {"kernel": 4, "stride": 1, "padding": "same", "border": "reflect"}),
    ((150, 300), "HW", {"kernel": 11, "stride": 1, "padding": "same"}),
    ((500, 300, 3), "HWC", {"output_size": (2, 1)}),
]


@pytest.mark.cpu
@pytest.mark.parametrize("group", window_cases.ALL, ids=str)
def test_long_windows_match_the_reference(cases, backend):
    if backend.name == "scalar":  # it takes every tap of every window
        cases = [case for case in cases if case.arguments.get("stride") != 1]
    for case in cases:
        with case.named():
            case.check(case.run())


@pytest.mark.parametrize(
    ("mode", "dtype", "rare"),
    [
        ("max", "float32", np.nan),
        ("avg", "float32", 3e38),
        ("l2", "float32", 1e-30),
        ("l2", "float64", 1e-200),
        ("avg", "int64", -(2**62)),
    ],
)
@pytest.mark.cpu
@pytest.mark.threads
def test_rare_values_give_the_same_bits_for_any_number_of_threads(mode, dtype, rare, backend):
    for shape, layout, geometry in backend.sample(CALLS):
        case = Case("pool2d", shape, dtype, {"mode": mode, "layout": layout, **geometry}, "ties")
        x = case.inputs[0]
        x *= 7 if dtype == "int64" else 0.7
        start = x.size // 3
        x.flat[[start, start + 1, start + 3, x.size - 1]] = rare
        with case.named():
            with threads(1):
                alone = case.run()
            if rare != 1e-200:  # whose square is too small for the reference as well
                case.check(alone)
            with threads(3):
                assert_identical(case.run()[0], alone[0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_average_of_finite_values_is_finite(dtype, backend):
    limits = np.finfo(dtype)
    for shape, layout, geometry in backend.sample(CALLS):
        x = np.full(shape, -limits.max, dtype)
        y = pyacl.pool2d(x, mode="avg", layout=layout, **geometry, device=backend.device)
        np.testing.assert_allclose(y, -limits.max, rtol=1e-5 if dtype == "float32" else 1e-13)


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_huge_average_costs_a_tiny_one_no_bits(dtype, backend):
    limits = np.finfo(dtype)
    x = np.repeat(np.array([[limits.max, 3 * limits.smallest_subnormal]], dtype), 2, axis=1)
    assert_identical(pyacl.pool2d(x, (1, 2), mode="avg"), x[:, ::2].copy())


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize(("shape", "kernel"), [((1, 4000), (1, 2600)), ((400, 9), (150, 1))], ids=str)
def test_an_odd_value_stays_in_its_own_long_windows(shape, kernel, value, backend):
    x = np.ones(shape, np.float32)
    x[0, 0] = value
    y = pyacl.pool2d(x, kernel, stride=1, mode="avg", device=backend.device)
    np.testing.assert_allclose(y.flat[0], value / max(kernel), rtol=1e-5)
    np.testing.assert_allclose(y.flat[1:], 1, rtol=1e-5)


@pytest.mark.cpu
def test_no_ordinary_call_is_left_to_the_scalar_kernel(backend):
    for seed in backend.sample(range(600), weight=0.1):
        rng = np.random.default_rng(seed)
        rank, channels = pick(rng, [2, 2, 3]), pick(rng, [1, 1, 3, 19, 256, 2048])
        sizes = [int(10 ** (share * rng.uniform(1, 7))) for share in rng.dirichlet([1] * rank)]
        kernel = tuple(int(n ** pick(rng, [1, rng.random()])) for n in sizes)
        border = pick(rng, ["exclude", "constant", "reflect", "wrap"])
        sliding = {"kernel": kernel, "stride": pick(rng, [1, 2]), "padding": "same", "border": border}
        geometry = pick(rng, [sliding, sliding, {"kernel": kernel}, {"output_size": pick(rng, [1, 7])}])
        shape = (max(1, 1000 // math.prod(sizes)), *sizes, channels)
        info = pyacl.TensorInfo(shape, pick(rng, NUMBERS), layout="N" + "DHW"[-rank:] + "C")
        mode = pick(rng, ["max", "min", "avg", "l2", "majority" if info.dtype.kind in "iu" else "avg"])
        if mode in ("max", "min") and geometry.get("border", "exclude") == "exclude":
            geometry = geometry | {"return_indices": bool(rng.integers(2))}
        name = (pyacl.Pool2d if rank == 2 else pyacl.Pool3d)(info, mode=mode, **geometry).kernel_name
        assert name.startswith(backend.kernel_prefixes), (info, mode, geometry)
