"""`clip` limits a scale's results, as numpy.clip would afterwards."""

import itertools

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical
from support.arrays import NUMBERS


def steps(shape, dtype):
    return np.random.default_rng(0).choice([0, 10, 100, 110], shape).astype(dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_results_are_those_of_numpy_clip(backend, dtype):
    shapes = [
        ((3, 4, 1), (5, 3)),
        ((20, 90, 3), (33, 131)),
        ((200, 900, 1), (500, 1000)),
        ((1, 40_000, 2), (1, 50_001)),
    ]
    limits = [(5, 105), (None, 100), (20, None), (-7, 7)]
    for (shape, size), method, clip in backend.sample(
        itertools.product(shapes, ["nearest", "lanczos"], limits)
    ):
        x, options = steps(shape, dtype), {"method": method, "device": backend.device}
        plain = pyacl.scale(x, size, **options)
        want = np.clip(plain.astype(float), *clip).astype(dtype)
        assert_identical(pyacl.scale(x, size, clip=clip, **options), want)
        gapped = np.zeros((size[0], size[1] + 1, shape[2]), dtype)
        pyacl.scale(x, size, clip=clip, out=gapped[:, 1:], **options)
        assert_identical(gapped[:, 1:], want)
        assert not gapped[:, 0].astype(float).any()


def test_limits_are_the_results_own_values(backend):
    x, options = (
        np.float32([[-np.inf, -3, np.nan, 2.5, 300] * 20]),
        {"method": "nearest", "device": backend.device},
    )
    assert_identical(
        pyacl.scale(x, x.shape, clip=(-1, 0.1), **options), np.clip(x, np.float32(-1), np.float32(0.1))
    )
    got = pyacl.scale(x, x.shape, clip=(0.5, 99.5), dtype="uint8", **options)
    assert got[0, :5].tolist() == [1, 1, 1, 2, 99]
    big = np.uint64([[0, 2**64 - 1] * 20])
    assert pyacl.scale(big, big.shape, clip=(1, 2**64 - 2), **options)[0, :2].tolist() == [1, 2**64 - 2]


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_missing_results_stay_missing_and_no_other_becomes_so(backend, dtype):
    x = np.tile(np.array([[-50, -50, 0, 0, 50, 50]], dtype), 30)
    for clip, want in [
        ((0, 9), [np.nextafter(np.float32(0), 1) if dtype == "float32" else 1, 0, 9]),
        ((3, 9), [3, 0, 9]),
    ]:
        got = pyacl.scale(x, (1, 90), method="area", nodata=0, clip=clip, device=backend.device)
        assert got[0, -3:].tolist() == want


def test_dask_and_the_configured_operator():
    da = pytest.importorskip("dask.array")
    x, options = steps((30, 40), "uint16") * 9, {"method": "cubic", "clip": (64, 940)}
    want = pyacl.scale(x, (50, 70), method="cubic").clip(64, 940)
    assert_identical(pyacl.scale(da.from_array(x, 16), (50, 70), **options).compute(), want)
    assert_identical(pyacl.Scale(pyacl.TensorInfo(x.shape, x.dtype), (50, 70), **options)(x), want)


def test_a_clipped_result_passes_no_gradient():
    torch = pytest.importorskip("torch")
    x = torch.tensor([0.0, 0.25, 0.5, 1.0, 2.0, 4.0], requires_grad=True)
    y = pyacl.scale(x, 3, method="area", clip=(0.25, 1))
    assert y.tolist() == [0.25, 0.75, 1]
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [0, 0, 0.5, 0.5, 0, 0]


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (TypeError, "clip is 5", {"clip": 5}),
        (ValueError, r"\(low, high\)", {"clip": (1, 2, 3)}),
        (ValueError, "low <= high", {"clip": (2, 1)}),
        (ValueError, "low <= high", {"clip": (np.nan, 1)}),
        (ValueError, "no value of uint8", {"clip": (0.2, 0.8)}),
        (ValueError, "no value of uint8", {"clip": (300, None)}),
        (ValueError, "only the value of nodata", {"clip": (3, 3), "nodata": 3}),
    ],
)
def test_refusals(error, message, options):
    with pytest.raises(error, match=message):
        pyacl.scale(np.zeros((4, 4), np.uint8), 3, **options)
