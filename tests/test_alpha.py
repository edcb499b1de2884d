"""scale with straight alpha."""

import itertools

import numpy as np
import pytest

import pyacl

import reference
from reference.pictures import scale_with_alpha
from support.accuracy import assert_identical
from support.backends import threads
from support.guard import guarded

FILTERS = [
    {"method": "area"},
    {},
    {"antialias": True},
    {"method": "cubic", "antialias": True},
    {"method": "lanczos"},
]
BORDERS = [{}, {"border": "wrap"}, {"border": "reflect"}, {"border": "constant", "border_value": 90}]


def cut_out(shape, dtype="uint8"):
    """Noise, in which a third of the pixels are transparent."""
    rng = np.random.default_rng(shape)
    x = rng.random(shape) * (65535 if dtype == "uint16" else 255)
    x[..., -1] *= rng.random(shape[:-1]) > 0.33
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "bfloat16", "float32", "float64"])
def test_colours_are_weighted_by_alpha(backend, dtype):
    rng = np.random.default_rng(0)
    precision = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 1e-13}.get(dtype, 0)
    for filter, border, channels in backend.sample(itertools.product(FILTERS, BORDERS, [4, 4, 2, 5])):
        x, size = cut_out((*rng.integers(1, 60, 2), channels), dtype), tuple(rng.integers(1, 50, 2))
        options = {"layout": "HWC", **filter, **border}
        got = pyacl.scale(x, size, alpha=True, device=backend.device, **options)
        colours, alpha = scale_with_alpha(x, size, **options)
        top = 65535 if dtype == "uint16" else 255
        if not reference.is_float(dtype):
            colours, alpha = colours.clip(0, top), alpha.clip(0, top)
        tolerance, values = 2 * top * precision or 0.99, got.astype(float)
        assert np.abs(values[..., -1:] - alpha).max() <= tolerance
        # Negative weights leave a faint pixel's colour ill-conditioned.
        overshoots = filter.get("method") in ("cubic", "lanczos")
        is_seen = alpha > (top / 4 if overshoots else 2) if precision else got[..., -1:] > 0
        errors = np.where(is_seen, np.abs(values[..., :-1] - colours), 0)
        assert errors.max() <= tolerance * (4 if overshoots and precision else 1)
        if dtype == "uint8":
            assert_identical(got, pyacl.scale(np.asfortranarray(x), size, alpha=True, **options))
            # Stacked inside the pixels, it cannot take the kernel for plain RGBA.
            stacked = pyacl.scale(np.stack([x, x], 2), size, alpha=True, **options | {"layout": "HWNC"})
            assert_identical(got, stacked[:, :, 0])


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("filter", FILTERS, ids=str)
def test_faint_pixels_beside_opaque_ones_are_within_a_level(backend, dtype, filter):
    rng, top = np.random.default_rng(1), np.iinfo(dtype).max
    x = rng.integers(0, top, (83, 97, 4), dtype, endpoint=True)
    x[..., 3] = rng.choice([0, 1, 2, top], (83, 97), p=[0.5, 0.3, 0.17, 0.03])
    for size in backend.sample([(31, 40), (120, 55), (190, 201), (5, 7)]):
        got = pyacl.scale(x, size, alpha=True, device=backend.device, **filter)
        colours, alpha = scale_with_alpha(x, size, layout="HWC", **filter)
        errors = np.abs(got - np.concatenate([colours, alpha], -1).clip(0, top))
        assert errors[got[..., 3] > 0].max(initial=0) < 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32"])
def test_a_transparent_pixel_lends_no_colour(backend, dtype):
    x = cut_out((30, 41, 4), dtype)
    colour = x[0, 0, :3].copy()
    x[..., :3] = np.where(x[..., 3:] > 0, colour, np.nan if reference.is_float(dtype) else 7)
    x[..., 3] = np.where(x[..., 3] > 0, 3, 0)
    got = pyacl.scale(x, (17, 50), antialias=True, alpha=True, device=backend.device)
    assert (got[got[..., 3] > 0, :3] == colour).all()
    x[..., 3] = 0
    assert not pyacl.scale(x, 9, alpha=True, device=backend.device).any()


def test_wherever_the_channels_lie(backend):
    x = cut_out((2, 21, 34, 4))
    want, planes = pyacl.scale(x, (9, 40), layout="NHWC", alpha=True), x.transpose(0, 3, 1, 2).copy()
    options = {"size": (9, 40), "alpha": True, "device": backend.device}
    given = pyacl.asarray(planes, backend.device or "cpu")
    operator = pyacl.Scale(pyacl.TensorInfo(planes.shape, "uint8", "NCHW"), **options)
    for got in (pyacl.scale(planes, axes=(2, 3), **options), operator(given)):
        assert_identical(np.asarray(got).transpose(0, 2, 3, 1), want)


def test_chunks_that_part_the_colours_from_their_alpha(backend):
    da = pytest.importorskip("dask.array")
    planes = cut_out((2, 21, 34, 4)).transpose(0, 3, 1, 2).copy()
    options = {"size": (9, 40), "alpha": True, "layout": "NCHW"}
    lazy = pyacl.scale(da.from_array(planes, chunks=(1, 3, 8, 20)), device=backend.device, **options)
    assert_identical(lazy.compute(), pyacl.scale(planes, **options))


def test_volumes_and_other_result_dtypes(backend):
    x = cut_out((7, 12, 15, 4))
    got = pyacl.scale(x, (4, 20, 9), layout="DHWC", alpha=True, dtype="float32", device=backend.device)
    np.testing.assert_allclose(
        got, np.concatenate(scale_with_alpha(x, (4, 20, 9), layout="DHWC"), -1), atol=3e-3
    )


@pytest.mark.cpu
def test_in_blocks_and_tiles_between_guards(backend):
    for shape, size in [((90, 2000, 4), (31, 700)), ((5, 9, 4), (3, 4)), ((3, 3000, 4), (2, 9))]:
        x = cut_out(shape)
        name = pyacl.Scale(pyacl.TensorInfo(shape, "uint8"), size, antialias=True, alpha=True).kernel_name
        assert name.endswith("scale_rgba") != name.startswith("scalar")
        want = pyacl.scale(np.stack([x, x], 2), size, layout="HWNC", antialias=True, alpha=True)[:, :, 0]
        for at_end in (False, True):
            fenced = guarded(x.shape, x.dtype, at_end=at_end, split=1, slot="input")
            fenced[...] = x
            with threads(3):
                assert_identical(pyacl.scale(fenced, size, antialias=True, alpha=True), want)


def test_transparent_colours_are_cleared_at_any_size_but_not_by_nearest():
    x = cut_out((8, 10, 4))
    cleared = np.where(x[..., 3:] > 0, x, 0)
    assert_identical(pyacl.scale(x, (8, 10), alpha=True), cleared)
    assert_identical(pyacl.scale(x, (16, 10), method="area", alpha=True), cleared.repeat(2, 0))
    assert_identical(pyacl.scale(x, 5, method="nearest", alpha=True), pyacl.scale(x, 5, method="nearest"))


@pytest.mark.parametrize(
    ("error", "message", "x", "options"),
    [
        (TypeError, "uint8, uint16 and floats", np.zeros((4, 4, 4), np.int16), {}),
        (ValueError, "two or more channels", np.zeros((4, 4), np.uint8), {}),
        (ValueError, "two or more channels", np.zeros((4, 4, 4), np.uint8), {"layout": "NHW"}),
        (ValueError, "nodata", np.zeros((4, 4, 4), np.uint8), {"nodata": 0}),
        (ValueError, "quant", np.zeros((4, 4, 4), np.uint8), {"quant": pyacl.Quant(1)}),
    ],
)
def test_refusals(error, message, x, options):
    with pytest.raises(error, match=f"^scale: alpha=True .*{message}"):
        pyacl.scale(x, 2, alpha=True, **options)
