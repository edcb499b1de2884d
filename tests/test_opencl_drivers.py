"""Drivers that miscompile, lack what the kernels need, or end a job that takes long."""

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical
from support.opencl import imitation

pytestmark = pytest.mark.opencl


def test_a_driver_that_gets_a_known_problem_wrong_is_refused():
    x = np.random.default_rng(0).permutation(40_000).astype(np.int32).reshape(200, 200)
    assert pyacl.pool2d(x, output_size=1, device=imitation()).item() == x.max()
    broken = imitation(prelude="#undef barrier\n#define barrier(fence) return\n")
    with pytest.raises(pyacl.DeviceError, match="wrong answer to a known problem"):
        pyacl.pool2d(x, output_size=1, device=broken)
    with pytest.raises(pyacl.DeviceError, match="wrong answer to a known problem"):
        pyacl.pool2d(x, 2, device=broken)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"has_int64": False}, "64-bit integers"),
        ({"has_ieee_floats": False}, "round to nearest"),
        ({"max_argument_bytes": 256}, "arguments"),
    ],
)
def test_an_embedded_profile_that_lacks_too_much_is_refused(limit, cause):
    with pytest.raises(pyacl.DeviceError, match=f"lacks .*{cause}"):
        pyacl.floor(np.float32([1.5]), device=imitation(**limit))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pool2d", {"kernel": 9, "stride": 1, "mode": "avg"}),
        ("pool2d", {"output_size": 1, "return_indices": True}),
        ("scale", {"size": (300, 200), "method": "lanczos", "antialias": True}),
    ],
    ids=["windows", "planes", "scale"],
)
def test_a_large_launch_on_a_phones_gpu_is_split_and_loses_nothing(name, options):
    x = np.random.default_rng(0).integers(0, 256, (90, 500, 400), np.uint8)
    device = imitation(is_gpu=True, shares_host_memory=True)
    got, want = (getattr(pyacl, name)(x, **options, layout="CHW", device=on) for on in (device, "cpu"))
    assert_identical(np.array(got), np.array(want))


def test_a_device_without_fma_keeps_the_8_bit_results():
    x = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    device = imitation(prelude="#undef HAS_FMA\n#define HAS_FMA 0\n")
    assert_identical(pyacl.scale(x, 17, antialias=True, device=device), pyacl.scale(x, 17, antialias=True))
    real = x.astype(np.float32)
    np.testing.assert_allclose(pyacl.scale(real, 17, device=device), pyacl.scale(real, 17), rtol=1e-5)


def test_the_kernels_that_this_driver_gets_for_large_arrays_are_right():
    x = np.random.default_rng(0).integers(0, 256, (3, 600, 640), np.uint8)
    info = pyacl.TensorInfo(x.shape, x.dtype, layout="CHW")
    for kind, options in [(pyacl.Pool2d, {"kernel": 3, "stride": 2}), (pyacl.Scale, {"size": 700})]:
        expected, function = kind(info, **options)(x), getattr(pyacl, kind.__name__.lower())
        assert_identical(function(x, **options, layout="CHW", device="opencl"), expected)
        assert_identical(kind(info, **options, device="opencl")(x), expected)
