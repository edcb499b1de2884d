"""Absurd sizes are refused or are cheap, and arrays may hold more than 2^31 elements."""

import numpy as np
import pytest

import pyacl

from support.process import run_python

pytestmark = pytest.mark.uninstrumented

REFUSED = [
    "pyacl.scale(x, 2**30)",
    "pyacl.scale(x, 2**20)",
    "pyacl.scale(x, (1, 2**31 - 1))",
    "pyacl.scale(x, factor=1e300)",
    "pyacl.scale(x, factor=2**17, method='lanczos')",
    "pyacl.scale(x.astype('uint8'), (1, 2**30), method='cubic')",
    "pyacl.scale(np.broadcast_to(x[0, 0], (1, 2**31 - 1)), 1, antialias=True)",
    "pyacl.pool2d(x, output_size=2**30)",
    "pyacl.pool2d(x, output_size=2**20, return_indices=True)",
    "pyacl.pool2d(x, 2**31)",
    "pyacl.pool2d(x, 2**31 - 1, stride=1, padding=2**31 - 2)",
    "pyacl.pool2d(x, 2**30, padding=2**29, border='wrap', mode='avg')",
    "pyacl.pool2d(x, 1, padding=2**20, border='constant')",
    "pyacl.pool3d(x[None], 2**31 - 1, dilation=2**31 - 1, padding='same')",
    "pyacl.pad(x, 2**29)",
    "pyacl.pad(x, 2**31 - 1, border='reflect')",
    "pyacl.unpool2d(x, np.zeros(x.shape, int), 2**20)",
    "pyacl.floor(np.broadcast_to(x[0, 0], (2**20, 2**20)))",
    "pyacl.pool2d(np.broadcast_to(x[0, 0], (2**31, 2)), 2)",
    "pyacl.Scale(pyacl.TensorInfo(x.shape, x.dtype), (2**31 - 1, 1))",
]
CHEAP = [
    "pyacl.pool2d(x, 2**31 - 1, padding=2**30)",
    "pyacl.pool2d(x, 2**31 - 1, stride=1, padding='same', mode='avg')",
    "pyacl.pool2d(x, 2**20 + 1, stride=1, padding='same', mode='l2')",
    "pyacl.pool2d(x.astype('uint8'), 2**30, stride=1, padding='same', mode='majority')",
    "pyacl.pool2d(x, 2**30, stride=1, padding='same', return_indices=True)[0]",
    "pyacl.pool2d(x, 1, stride=2**31 - 1)",
    "pyacl.pool2d(np.ones((9, 40, 47), 'f'), (2**31 - 1, 1), stride=1, padding='same', layout='NHW')",
    "pyacl.pool2d(x, 3, stride=1, dilation=2**29, padding='same', border='reflect')",
    "pyacl.scale(x, factor=1e-300, antialias=True)",
    "pyacl.scale(x, 3, box=((1, 1 + 1e-9), (0, 1e-300)), method='area')",
    "pyacl.scale(np.empty((0, 4, 4)), 2**20, layout='NHW')",
]


def test_absurd_sizes_take_under_a_second_in_four_gigabytes():
    code = f"""
    import resource, time
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    x = np.ones((4, 4), np.float32)
    for call in {REFUSED + CHEAP}:
        start = time.process_time()
        try:
            assert np.allclose(eval(call), 1) and call in {CHEAP}, call
        except (ValueError, MemoryError) as error:
            assert call not in {CHEAP} and call.startswith("pyacl." + str(error).split(": ")[0]), call
        assert time.process_time() - start < 1, call
    """
    run_python(code, PYACL_NUM_THREADS="2")


@pytest.fixture
def huge():
    """2^31 elements and 4 rows more. Pages that are never written take no memory."""
    x = np.zeros((2**15 + 4, 2**16), np.uint8)
    x[-3, -2], x[5, 7] = 200, 100
    return x


def test_pooling_past_two_to_the_31_elements(huge):
    values, indices = pyacl.pool2d(huge, (4, 64), stride=(4, 2**16 - 64), return_indices=True)
    assert (values[-1, -1], indices[-1, -1]) == (200, huge.size - 2 * 2**16 - 2)
    assert (values[1, 0], indices[1, 0], values.sum()) == (100, 5 * 2**16 + 7, 300)

    restored = pyacl.unpool2d(values, indices, huge.shape)
    assert (restored[-3, -2], restored[5, 7], np.count_nonzero(restored)) == (200, 100, 2)


def test_a_window_of_more_than_two_to_the_31_taps():
    x = np.broadcast_to(np.full(2**16, 255, np.uint8), (2**15 + 4, 2**16))
    assert pyacl.pool2d(x, output_size=1, mode="avg") == 255


def test_scale_and_floor_past_two_to_the_31_elements(huge):
    corner = [(size - 4, size) for size in huge.shape]
    assert pyacl.scale(huge, 2, box=corner, method="area").tolist() == [[0, 50], [0, 0]]
    floored = pyacl.floor(huge.reshape(-1))
    assert (floored[-2 * 2**16 - 2], np.count_nonzero(floored)) == (200, 2)
