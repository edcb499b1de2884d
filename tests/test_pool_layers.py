"""The channels-last layers of networks, and block means of pictures, which have loops of their own."""

import itertools

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical
from support.case import Case
from support.choices import ROUNDINGS

pytestmark = pytest.mark.cpu


@pytest.mark.parametrize("side", [2, 4])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 40])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_block_means_round_as_asked(backend, side, channels, dtype):
    for rounding, (blocks, data) in itertools.product(ROUNDINGS, [(32, "extremes"), (75, "noise")]):
        arguments = {"kernel": side, "mode": "avg", "rounding": rounding, "layout": "HWC"}
        Case("pool2d", (3 * side, blocks * side + 1, channels), dtype, arguments, data).verify()


@pytest.mark.parametrize(
    "shape", [(5, 7, 7, 130), (2, 23, 31, 9), (1, 60, 56, 100), (18, 14, 14, 24)], ids=str
)
@pytest.mark.parametrize(
    ("mode", "dtype"),
    [("avg", "float32"), ("l2", "float16"), ("avg", "int8"), ("avg", "uint8"), ("min", "uint8")],
)
def test_whole_planes_of_many_channels(backend, shape, mode, dtype):
    arguments = {"output_size": 1, "mode": mode, "layout": "NHWC"}
    for data, strides in [("noise", "crop"), ("extremes", "dense")]:
        Case("pool2d", shape, dtype, arguments, data, strides).verify()


@pytest.mark.parametrize(("kernel", "stride"), [(2, 1), (3, 1), (3, 2), (5, 1)])
@pytest.mark.parametrize(("mode", "dtype"), [("avg", "float32"), ("max", "uint8")])
def test_overlapping_windows_over_a_pixel_of_several_slabs(backend, kernel, stride, mode, dtype):
    channels = 4096 // (4 if dtype == "float32" else 1) + 3
    arguments = {"kernel": kernel, "stride": stride, "padding": "same", "mode": mode, "layout": "HWC"}
    Case("pool2d", (kernel + 1, 41, channels), dtype, arguments).verify()


def test_a_stride_and_a_dilation_that_dwarf_the_row(backend):
    arguments = {
        "kernel": (1, 4),
        "stride": 2**30,
        "dilation": 2**30,
        "padding": ((0, 0), (2**30, 2**31 - 1)),
    }
    x = np.arange(2 * 32 * 16, dtype=np.float32).reshape(2, 32, 16)
    assert_identical(pyacl.pool2d(x, mode="avg", layout="HWC", **arguments), x[:1, :1])
