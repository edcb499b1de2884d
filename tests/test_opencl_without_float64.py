"""A device without float64, as a Mali is, runs every call whose dtypes float32 can hold."""

import itertools

import numpy as np
import pytest
from test_alpha import BORDERS, FILTERS, cut_out

import pyacl

from reference.pictures import scale_with_alpha
from support import science_cases
from support.accuracy import assert_identical
from support.opencl import phone_gpu

pytestmark = pytest.mark.opencl

NARROW = ("bool", "uint8", "int8", "uint16", "int16", "float16", "bfloat16", "float32")


@pytest.fixture
def count(request):
    """Of cases for each test."""
    limit = request.config.getoption("--cases")
    return 1 if limit is None else limit or 100


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "float32"])
@pytest.mark.parametrize("family", ["avg", "sum", "l2", "linear", "area", "cubic", "nearest"])
@pytest.mark.parametrize("generate", [science_cases.missing, science_cases.other_dtype])
def test_missing_values_and_other_result_dtypes(generate, family, dtype, count):
    cases = generate(np.random.default_rng(0), family, dtype)
    narrow = (case for case in cases if case.arguments.get("dtype", dtype) in NARROW)
    for case in itertools.islice(narrow, count):
        case.verify(phone_gpu())


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("filter", FILTERS, ids=str)
def test_alpha(dtype, filter, count):
    rng = np.random.default_rng(0)
    for border in itertools.islice(itertools.cycle(BORDERS), count):
        x, size = cut_out((*rng.integers(1, 60, 2), 4), dtype), tuple(rng.integers(1, 50, 2))
        options = {"layout": "HWC", **filter, **border}
        got = pyacl.scale(x, size, alpha=True, device=phone_gpu(), **options)
        want = np.concatenate(scale_with_alpha(x, size, **options), -1)
        if dtype == "float32":
            np.testing.assert_allclose(*(each[want[..., 3] > 64] for each in (got, want)), atol=0.02)
        else:
            assert np.abs(got - want.clip(0, np.iinfo(dtype).max))[got[..., 3] > 0].max(initial=0) < 1
        if dtype == "uint8":
            assert_identical(got, pyacl.scale(x, size, alpha=True, **options))


def test_a_refusal_names_the_dtype_that_is_too_wide():
    with pytest.raises(pyacl.DeviceError, match="float64, which this needs for dtype int32"):
        pyacl.scale(np.ones(9, np.int32), 2, device=phone_gpu())
