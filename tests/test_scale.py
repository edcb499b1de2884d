"""Scale against its definition."""

import numpy as np
import pytest

import pyacl

from support import scale_cases
from support.arrays import QUANTIZED


@pytest.mark.parametrize("group", [*scale_cases.SMALL, *scale_cases.LARGE], ids=str)
def test_scale_matches_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


@pytest.mark.parametrize("dtype", [*QUANTIZED, "int32", "uint32"])
def test_a_constant_image_stays_constant(dtype, backend):
    limits = np.iinfo(dtype)
    levels = np.array([limits.min, limits.max // 3, limits.max], dtype)
    jobs = [
        (method, sizes)
        for method in (*scale_cases.FILTERS, "area")
        for sizes in [((37, 53), (11, 19)), ((5, 7), (23, 41)), ((3, 4000), (2, 7)), ((3001, 2), (3, 5))]
    ]
    for method, (source, size) in backend.sample(jobs):
        options = {} if method == "area" else {"antialias": True}
        y = pyacl.scale(np.full((*source, 3), levels), size, method=method, **options, device=backend.device)
        assert (y == levels).all(), (method, source, size)


@pytest.mark.parametrize(
    ("factor", "shape"), [(0.5, (3, 4)), (1.5, (8, 11)), (0.01, (1, 1)), ((2, 0.3), (10, 2)), (0.7, (4, 5))]
)
def test_factor_only_picks_the_size(factor, shape):
    x = np.random.default_rng(0).random((5, 7), np.float32)
    np.testing.assert_array_equal(pyacl.scale(x, factor=factor), pyacl.scale(x, shape), strict=True)
