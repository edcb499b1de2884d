"""Results do not depend on strides, layout or the number of threads."""

import numpy as np
import pytest

from pyacl import Quant

from support import pool_cases, scale_cases, science_cases
from support.accuracy import assert_identical
from support.arrays import STRIDE_PATTERNS, restrided
from support.backends import threads
from support.case import Case

CALLS = [
    ("pool2d", "float32", {"kernel": 3, "stride": 2, "padding": 1, "return_indices": True, "layout": "NCHW"}),
    ("pool2d", "uint8", {"kernel": 2, "mode": "avg", "layout": "NHWC"}),
    ("pool2d", "float16", {"output_size": 1, "mode": "avg", "layout": "tcyx"}),
    ("pool3d", "int16", {"kernel": 2, "mode": "min", "layout": "CZYX"}),
    ("scale", "uint8", {"size": (4, 11), "method": "cubic", "antialias": True, "layout": "NHWC"}),
    ("scale", "float32", {"size": (13, 40), "layout": "NCHW"}),
    ("scale", "int64", {"size": (7, 5), "method": "nearest", "layout": "HWCT"}),
    ("pool1d", "int16", {"kernel": 4, "mode": "sum", "nodata": 1, "axes": (2,)}),
    ("scale", "float32", {"size": (4, 30), "nodata": np.nan, "dtype": "float64", "axes": (3, 1)}),
    ("pad", "uint16", {"padding": (1, 2), "border": "reflect", "layout": "NDHW"}),
    ("unpool2d", "float32", {"size": (9, 50), "layout": "NCHW"}),
    ("floor", "float64", {}),
    ("quantize", "float32", {"quant": Quant(0.5, 3), "dtype": "int8"}),
    ("dequantize", "uint8", {"quant": Quant(0.5, 3)}),
]
STRIDED_CASES = [Case(op, (3, 5, 9, 19), dtype, arguments) for op, dtype, arguments in CALLS]
each_strided_case = pytest.mark.parametrize("case", STRIDED_CASES, ids=lambda case: f"{case.op}-{case.dtype}")


@each_strided_case
def test_input_of_any_strides_is_read_and_never_written(case, backend):
    for pattern in backend.sample(STRIDE_PATTERNS):
        inputs = [restrided(x, pattern, case.axes) for x in case.inputs]
        for x in inputs:
            x.flags.writeable = False
        case.check(case.run(backend.device, inputs))
        assert np.array_equal(inputs[0], case.inputs[0]), pattern


@each_strided_case
def test_broadcast_input(case, backend):
    for axis in backend.sample(range(4)):
        inputs = [np.broadcast_to(x.take([0], axis), x.shape) for x in case.inputs]
        dense = Case(case.op, case.shape, case.dtype, case.arguments)
        dense.inputs = [x.copy() for x in inputs]
        dense.check(case.run(backend.device, inputs))


@each_strided_case
def test_out_of_any_strides_is_filled_and_returned(case, backend):
    models = case.run()
    for pattern in backend.sample(name for name in STRIDE_PATTERNS if name != "big_endian"):
        out = [STRIDE_PATTERNS[pattern](y.shape, y.dtype, case.axes) for y in models]
        results = case.run(backend.device, out=out)
        assert all(result is given for result, given in zip(results, out, strict=True))
        case.check([y.copy() for y in results])
        if pattern != "unaligned":
            out[0].view(f"u{out[0].itemsize}")[...] = 2 ** (8 * out[0].itemsize) - 1
            assert (out[0].base.view(np.uint8) == 0xFF).all(), f"{pattern}: wrote outside `out`"


def is_eight_bit(group):
    return group.parameters[1] in ("uint8", "int8")


@pytest.mark.parametrize(
    "group", list(filter(is_eight_bit, [*pool_cases.SMALL, *scale_cases.SMALL])), ids=str
)
def test_eight_bit_results_have_the_same_bits_in_every_layout(cases, backend):
    for case in cases:
        layout = case.arguments["layout"]
        if "C" not in layout:
            continue
        source = layout.index("C")
        target = 0 if layout.endswith("C") else len(layout) - 1
        moved_layout = "C" + layout[:-1] if target == 0 else layout.replace("C", "") + "C"
        x = np.ascontiguousarray(np.moveaxis(case.inputs[0], source, target))
        moved = Case(case.op, x.shape, case.dtype, {**case.arguments, "layout": moved_layout})
        with case.named():
            for got, want in zip(moved.run(backend.device, [x]), case.run(), strict=True):
                assert_identical(np.moveaxis(got, target, source), want)


@pytest.mark.parametrize("group", [*pool_cases.LARGE, *scale_cases.LARGE, *science_cases.LARGE], ids=str)
@pytest.mark.cpu
@pytest.mark.threads
def test_results_have_the_same_bits_for_any_number_of_threads(cases, backend):
    for case in cases:
        with case.named():
            with threads(1):
                alone = case.run()
            for count in (2, 7):
                with threads(count):
                    for got, want in zip(case.run(), alone, strict=True):
                        assert_identical(got, want)
