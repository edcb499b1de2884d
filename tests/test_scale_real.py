"""The vector kernels of nearest and floating-point scale, over shapes that decide their tiles and tables."""

import numpy as np
import pytest
from test_scale_bytes import FAMILIES, draw_case

import pyacl
from pyacl._base.layout import Axes
from pyacl._jobs.specs import ScaleSpec
from pyacl._run.job import Job

import reference
from reference import is_float
from support.accuracy import assert_accurate, assert_identical
from support.arrays import NUMBERS, random_array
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


@pytest.mark.parametrize("family", FAMILIES)
def test_nearest_is_right_and_has_the_scalar_kernels_bits(backend, family):
    for x, given in cases(backend, family, ["uint8", "int16", "float32", "uint64", "int8"]):
        arguments = {key: given[key] for key in ("size", "layout", "box") if key in given} | {
            "method": "nearest"
        }
        if x.dtype.kind == "i":
            arguments |= {"quant": pyacl.Quant(0.3, -5), "out_quant": pyacl.Quant(0.2, 9)}
        got = pyacl.scale(x, **arguments)
        assert_accurate(got, reference.scale(x, **arguments))
        with instruction_set("scalar"):
            assert_identical(got, pyacl.scale(x, **arguments))


@pytest.mark.parametrize("family", FAMILIES)
def test_interpolation_is_accurate(backend, family):
    dtypes = [
        "float32",
        "float16",
        "float64",
        "bfloat16",
        "uint16",
        "int16",
        "float32",
        "int32",
        "uint64",
        "float32",
    ]
    for x, arguments in cases(backend, family, dtypes):
        arguments.pop("like", None)  # the reference has no presets
        with np.errstate(invalid="ignore"):
            expected = reference.scale(x, **arguments)
        assert_accurate(pyacl.scale(x, **arguments), expected, interpolated=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_part_of_any_layout_has_the_bits_of_the_whole(backend, family):
    """Dask and preprocess rely on it for integers."""
    rng = np.random.default_rng(0)
    for x, arguments in cases(backend, family, ["uint16", "int16", "int32", "uint64", "int64"]):
        whole, rank = pyacl.scale(x, **arguments), x.ndim - 2
        spec = ScaleSpec(
            x.dtype.name,
            **{key: tuple(v) if key == "box" else v for key, v in arguments.items() if key != "layout"},
        )
        job = Job(spec, x.shape, x.dtype, Axes(range(1, rank + 1)))
        ranges = [tuple(sorted(rng.choice(n + 1, 2, replace=False).tolist())) for n in spec.size]
        region = ((0, 1), *ranges, (0, int(rng.integers(x.shape[-1])) + 1))
        block = x[:1, ..., : region[-1][1]]
        for axis, outputs in enumerate(ranges):
            block = block.take(
                np.concatenate([np.arange(*ends) for ends in job.plan.sources(axis, outputs)]), axis + 1
            )
        got = job.part(region, block.shape).host.run(np.ascontiguousarray(block), None, None, None)
        assert_identical(got, whole[tuple(slice(*ends) for ends in region)])


@pytest.mark.parametrize("taps", [32, 33, 64, 65, 1000, 4096, 20_001])
def test_many_taps_do_not_drift(backend, taps):
    for shape, size in [((2 * taps, 70, 1), (2, 70)), ((3, 2 * taps, 1), (3, 2)), ((2, taps, 19), (2, 1))]:
        for value in (np.uint16(65535), np.uint16(43691), np.float32(0.1)):
            x = np.full(shape, value)
            if x.dtype == np.float32:  # or equal taps would give their value whatever the sum
                x.flat[::11] = np.nextafter(value, np.float32(1))
            got = pyacl.scale(x, size, method="area", layout="HWC")
            np.testing.assert_allclose(got, value, rtol=5e-6)


@pytest.mark.parametrize("factor", [1 / 3, 2, 3, 1.25])
@pytest.mark.parametrize("method", ["linear", "cubic", "area"])
def test_a_weight_of_zero_spreads_no_nan(backend, factor, method):
    for channels in (1, 3, 16):
        x = np.ones((24, 36, channels), np.float32)
        x[::7, ::11] = x[-2, 1] = np.nan
        arguments = {"factor": factor, "method": method, "layout": "HWC"}
        got = pyacl.scale(x, **arguments)
        expected = reference.scale(x, got.shape[:2], method=method, layout="HWC")
        assert_identical(np.isnan(got), np.isnan(expected.values))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "uint16", "int16"])
def test_ordinary_shapes_get_a_vector_kernel(backend, dtype):
    for channels in (1, 3, 144):
        info = pyacl.TensorInfo((2, 720, 1280, channels), dtype, layout="NHWC")
        for size in (8, 224, 4000):
            for options in ({"method": "nearest"}, {}, {"method": "lanczos", "antialias": True}):
                assert pyacl.Scale(info, size, **options).kernel_name.startswith(backend.kernel_prefixes)


def test_no_ordinary_call_gets_a_scalar_kernel(backend):
    rng = np.random.default_rng(0)
    for _ in backend.sample(range(300)):
        rank, channels = int(rng.integers(2, 4)), int(rng.choice([1, 1, 2, 3, 4, 19, 768, 20_000]))
        sizes = np.exp(rng.uniform(1, np.log(20_000 if rank == 2 else 1000), rank)).astype(int)
        size = np.maximum(1, sizes * rng.choice([1e-4, 0.01, 0.3, 2], rng.choice([1, rank]))).astype(int)
        dtype, options = rng.choice([name for name in NUMBERS if "int8" not in name]), {}
        quant = pyacl.Quant(0.5, 3) if "int16" in dtype and rng.integers(2) else None
        if method := rng.choice(["", "linear", "cubic", "lanczos"]):
            options = {"antialias": bool(rng.integers(2)), "border": str(rng.choice(["exclude", "wrap"]))}
        if method == "cubic":
            options["cubic_a"] = rng.choice([-0.5, -6.0])
        shape = (int(rng.choice([1, 100])), *sizes.tolist(), channels)
        info = pyacl.TensorInfo(shape, str(dtype), layout=f"N{'DHW'[-rank:]}C", quant=quant)
        out_quant = quant and pyacl.Quant(0.3)
        op = pyacl.Scale(
            info, tuple(size.tolist()), method=str(method) or "area", out_quant=out_quant, **options
        )
        assert op.kernel_name.startswith(backend.kernel_prefixes), (info, size, method, options)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_wide_integers_round_to_even_and_saturate(backend, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for channels in (1, 40):
        pairs = [(1, 2), (2, 3), (2**31 - 4, 2**31 - 3)] + [(-1, -2), (-2, -3)] * (low < 0)
        pairs += [(2**40 + 1, 2**40 + 2), (2**32 - 1, 2**32)] * (high > 2**32)
        x = np.broadcast_to(
            np.array(pairs * 5, dtype).reshape(1, -1, 1), (2, 10 * len(pairs), channels)
        ).copy()
        got = pyacl.scale(x, factor=0.5, method="area", layout="HWC")
        assert got[0, :, -1].tolist() == [round((a + b) / 2) for a, b in pairs * 5]
        step = np.repeat(np.array([low, high], dtype), 20)[None, :, None].repeat(channels, 2)
        got = pyacl.scale(step, (2, 80), method="cubic", layout="HWC")
        assert (got[:, :39] == low).all()
        assert (got[:, 41:] == high).all()
