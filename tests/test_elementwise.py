"""Floor, quantize and dequantize against their definitions."""

import numpy as np
import pytest

import pyacl

import reference
from support import copy_cases
from support.accuracy import assert_identical
from support.arrays import QUANTIZED
from support.choices import ROUNDINGS


@pytest.mark.parametrize("group", [*copy_cases.FLOOR, *copy_cases.QUANTIZE], ids=str)
def test_elementwise_matches_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


def bit_patterns(dtype):
    """Every sign, exponent and leading fraction, over low bits that are clear, set and random."""
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    shift = 8 * bits.itemsize - 16
    high = np.arange(2**16, dtype=bits) << bits.type(shift)
    if shift == 0:
        return high.view(dtype)
    noise = np.random.default_rng(0).integers(0, 2**shift, 2**16, bits)
    return np.concatenate([high, high + 1, high + (2**shift - 1), high + noise]).view(dtype)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_floor_is_exact_for_every_kind_of_value(dtype, backend):
    x = bit_patterns(dtype)
    with np.errstate(invalid="ignore"):
        assert_identical(pyacl.floor(x, device=backend.device), reference.floor(x).values)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_quantize_is_exact_for_every_kind_of_value(dtype, backend):
    x, quant = bit_patterns(dtype), pyacl.Quant(0.3, -7)
    with np.errstate(invalid="ignore", over="ignore"):
        want = reference.quantize(x, quant, "int16").values
    assert_identical(pyacl.quantize(x, quant, "int16", device=backend.device), want)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("scale", [0.25, 0.1])
def test_quantize_at_and_beside_every_tie(scale, rounding, backend):
    ties = (np.arange(-300, 300, dtype=np.float32) + 0.5) * np.float32(scale)
    x, quant = (
        np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)]),
        pyacl.Quant(scale, 101),
    )
    got = pyacl.quantize(x, quant, "uint8", rounding=rounding, device=backend.device)
    assert_identical(got, reference.quantize(x, quant, "uint8", rounding).values)


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_every_level_survives_a_round_trip(dtype, backend):
    levels = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    quant = pyacl.Quant(0.047, 19)
    real = pyacl.dequantize(levels, quant, device=backend.device)
    assert_identical(real, reference.dequantize(levels, quant).values)
    assert_identical(pyacl.quantize(real, quant, dtype, device=backend.device), levels)
