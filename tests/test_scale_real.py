"""The vector kernels of nearest and floating-point scale, over shapes that decide their tiles and tables."""

import numpy as np
import pytest
from test_scale_bytes import FAMILIES, draw_case

import pyacl
from pyacl._base.layout import Axes
from pyacl._ops.scale import ScaleSpec
from pyacl._run.job import Job

from reference import Expected, is_float
from support.accuracy import assert_accurate, assert_identical
from support.arrays import random_array
from support.backends import instruction_set

pytestmark = pytest.mark.cpu


def cases(backend, family, dtypes):
    for seed in backend.sample(range(40)):
        like_bytes, arguments = draw_case(family, 1000 + seed)
        dtype = dtypes[seed % len(dtypes)]
        data = "special" if is_float(dtype) and seed % 3 == 0 else "noise"
        x = random_array(np.random.default_rng(seed), like_bytes.shape, dtype, data)
        arguments = {key: value for key, value in arguments.items() if "quant" not in key}
        yield x, {**arguments, "layout": "NDHWC" if x.ndim == 5 else "NHWC"}


def by_the_scalar_kernel(x, **arguments):
    with instruction_set("scalar"):
        return pyacl.scale(x, **arguments)


@pytest.mark.parametrize("family", FAMILIES)
def test_nearest_gives_the_scalar_kernels_bits(backend, family):
    for x, given in cases(backend, family, ["uint8", "int16", "float32", "uint64", "int8"]):
        arguments = {key: given[key] for key in ("size", "layout", "box") if key in given} | {
            "method": "nearest"
        }
        if x.dtype.kind == "i":
            arguments |= {"quant": pyacl.Quant(0.3, -5), "out_quant": pyacl.Quant(0.2, 9)}
        assert_identical(pyacl.scale(x, **arguments), by_the_scalar_kernel(x, **arguments))


@pytest.mark.parametrize("family", FAMILIES)
def test_interpolation_agrees_with_the_scalar_kernel(backend, family):
    for x, arguments in cases(
        backend, family, ["float32", "float16", "float64", "bfloat16", "uint16", "int16", "float32"]
    ):
        arguments.pop("like", None)  # its taps may depend on the dtype
        exact = by_the_scalar_kernel(x.astype(np.float64), **arguments)
        expected = Expected(exact, np.full(exact.shape, 128 if is_float(x.dtype) else 0))
        assert_accurate(pyacl.scale(x, **arguments), expected, interpolated=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_part_of_any_layout_has_the_bits_of_the_whole(backend, family):
    """Dask and preprocess rely on it for 16-bit integers."""
    rng = np.random.default_rng(0)
    for x, arguments in cases(backend, family, ["uint16", "int16"]):
        whole, rank = pyacl.scale(x, **arguments), x.ndim - 2
        spec = ScaleSpec(
            **{key: tuple(v) if key == "box" else v for key, v in arguments.items() if key != "layout"}
        )
        job = Job(spec, x.shape, x.dtype, Axes(range(1, rank + 1)))
        ranges = [tuple(sorted(rng.choice(n + 1, 2, replace=False).tolist())) for n in spec.size]
        region = ((0, 1), *ranges, (0, int(rng.integers(x.shape[-1])) + 1))
        block = x[:1, ..., : region[-1][1]]
        for axis, outputs in enumerate(ranges):
            block = block.take(
                np.concatenate([np.arange(*ends) for ends in job.plan.sources(axis, outputs)]), axis + 1
            )
        got = job.part(region, block.shape).host.run(np.ascontiguousarray(block), None, None)
        assert_identical(got, whole[tuple(slice(*ends) for ends in region)])


@pytest.mark.parametrize("taps", [32, 33, 64, 65, 1000, 4096])
def test_many_taps_do_not_drift(backend, taps):
    for shape, size in [((2 * taps, 70, 1), (2, 70)), ((3, 2 * taps, 1), (3, 2)), ((2, taps, 19), (2, 1))]:
        for value in (np.uint16(65535), np.uint16(43691), np.float32(0.1)):
            got = pyacl.scale(np.full(shape, value), size, method="area", layout="HWC")
            np.testing.assert_allclose(got, value, rtol=5e-6)


@pytest.mark.parametrize("factor", [1 / 3, 2, 3, 1.25])
@pytest.mark.parametrize("method", ["linear", "cubic", "area"])
def test_a_weight_of_zero_spreads_no_nan(backend, factor, method):
    for channels in (1, 3, 16):
        x = np.ones((24, 36, channels), np.float32)
        x[::7, ::11] = x[-2, 1] = np.nan
        arguments = {"factor": factor, "method": method, "layout": "HWC"}
        assert_identical(
            np.isnan(pyacl.scale(x, **arguments)), np.isnan(by_the_scalar_kernel(x, **arguments))
        )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "uint16", "int16"])
def test_ordinary_shapes_get_a_vector_kernel(backend, dtype):
    for channels in (1, 3, 144):
        info = pyacl.TensorInfo((2, 720, 1280, channels), dtype, layout="NHWC")
        for size in (8, 224, 4000):
            for options in ({"method": "nearest"}, {}, {"method": "lanczos", "antialias": True}):
                assert pyacl.Scale(info, size, **options).kernel_name.startswith(backend.name)
