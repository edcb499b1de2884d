"""Pooling, unpool and pad against their definitions."""

import numpy as np
import pytest

import pyacl

from support import copy_cases, pool_cases


@pytest.mark.parametrize("group", [*pool_cases.SMALL, *pool_cases.LARGE], ids=str)
def test_pooling_matches_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


@pytest.mark.parametrize("group", [*copy_cases.PAD, *copy_cases.UNPOOL], ids=str)
def test_pad_and_unpool_match_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


@pytest.mark.parametrize("position", [-1, 16, 2**40, -(2**63)])
def test_unpool_refuses_a_position_out_of_range_and_writes_nothing(position, backend):
    indices, out = np.array([[0, 2], [8, position]]), np.full((4, 4), 7, np.float32)
    with pytest.raises(ValueError, match=str(position)):
        pyacl.unpool2d(np.ones((2, 2), np.float32), indices, 4, out=out, device=backend.device)
    assert (out == 7).all()


@pytest.mark.parametrize("magnitude", [1e300, 1e-300])
@pytest.mark.parametrize("window", [4, 1000])
def test_l2_of_float64_neither_overflows_nor_vanishes(backend, magnitude, window):
    y = pyacl.pool1d(np.full(4000, magnitude), window, mode="l2", device=backend.device)
    np.testing.assert_allclose(y, magnitude, rtol=1e-13)
