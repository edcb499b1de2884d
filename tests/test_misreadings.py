"""Inputs that are easy to misread give the right result, a warning or a refusal that names the cause."""

import warnings

import dask.array
import numpy as np
import pytest
from PIL import Image

import pyacl

from support.accuracy import assert_identical

RGB = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)


def test_channels_first_without_a_layout_is_refused():
    planes = np.zeros((3, 48, 64), np.uint8)
    with pytest.raises(ValueError, match=r"images\[1\] has shape \(3, 48, 64\).*layout='CHW'"):
        pyacl.preprocess([np.zeros((9, 9, 64), np.uint8), planes], 32)
    assert pyacl.preprocess(planes, 32, layout="HWC").shape == (1, 64, 32, 32)


@pytest.mark.parametrize("layout", ["CHW", "HW", "NHW", "NCHW"])
def test_a_pillow_images_axes_are_known(layout):
    image = Image.fromarray(RGB)
    assert_identical(pyacl.preprocess(image, 8, layout=layout), pyacl.preprocess(RGB, 8))
    mixed = pyacl.preprocess([RGB.transpose(2, 0, 1), image], 8, layout="CHW")
    assert_identical(mixed[0], mixed[1])


def test_other_operators_refuse_a_wrong_layout_of_a_pillow_image():
    with pytest.raises(ValueError, match=r"Pillow image.*layout"):
        pyacl.scale(Image.fromarray(RGB), 8, layout="CHW")


def test_any_byte_but_zero_is_true(backend):
    raw = np.random.default_rng(0).choice(np.uint8([0, 0, 1, 2, 255]), (12, 18))
    for name, options in [
        ("pool2d", {"kernel": 3, "mode": "majority"}),
        ("pool2d", {"kernel": 2, "return_indices": True}),
        ("pad", {"padding": 1}),
        ("scale", {"size": 7, "method": "nearest"}),
        ("preprocess", {"size": 7, "method": "nearest"}),
    ]:
        want, got = (
            getattr(pyacl, name)(x, **options, device=backend.device) for x in (raw != 0, raw.view(bool))
        )
        assert [y.tobytes() for y in got] == [y.tobytes() for y in want], name
    lazy = pyacl.pool2d(dask.array.from_array(raw.view(bool), 5), 3, mode="majority")
    assert_identical(lazy.compute(), pyacl.pool2d(raw != 0, 3, mode="majority"))


@pytest.mark.parametrize("mode", ["HSV", "YCbCr"])
def test_other_colour_spaces_are_named(mode):
    image = Image.fromarray(RGB).convert(mode)
    with pytest.warns(UserWarning, match=mode) as caught:
        pyacl.preprocess(image, 8)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=rf"images\[1\] has mode '{mode}'"):
        pyacl.preprocess([Image.new("RGB", (4, 4)), image], 8)


def test_lab_is_moved_but_not_blended():
    image = Image.frombytes("LAB", (16, 12), RGB.tobytes())
    for blend in (pyacl.scale, pyacl.pool2d):
        with pytest.raises(TypeError, match="mode 'LAB'"):
            blend(image, 2)
    assert_identical(pyacl.scale(image, 5, method="nearest"), pyacl.scale(RGB, 5, method="nearest"))


def test_whatever_carries_a_mask_is_refused():
    masked = pytest.importorskip("astropy.utils.masked").Masked(np.ones((4, 4)), mask=np.eye(4, dtype=bool))
    frame = pytest.importorskip("astropy.nddata").NDDataArray(np.ones((4, 4)), mask=np.eye(4, dtype=bool))

    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_equal(np.eye(4), 1)

    for x in (masked, frame, Variable(), [np.ones(4), np.ma.masked_equal([0, 1, 0, 0], 1)]):
        with pytest.raises(TypeError, match=r"pool2d: x(\[1\])? is a masked array.*nodata"):
            pyacl.pool2d(x, 2)
    frame.mask, masked.mask = None, False
    labelled = pytest.importorskip("xarray").DataArray(
        np.ones((4, 4)), {"mask": (("y", "x"), np.eye(4))}, ("y", "x")
    )
    for x in (frame, masked, labelled):
        assert pyacl.pool2d(x, 4).item() == 1


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", "uint64"])
def test_statistics_for_another_range_are_refused(dtype):
    image = np.full((4, 4), 100, dtype)
    for _ in range(2):
        with pytest.raises(ValueError, match=r"from 0 to 1.*rescale=1/"):
            pyacl.preprocess(image, 2, mean=0.5, std=0.5)
    for statistics in ({"mean": 123.675, "std": 58.395}, {"mean": 127.5}, {"std": 255}):
        with pytest.raises(ValueError, match=r"from 0 to 255.*leave rescale out"):
            pyacl.preprocess(image, 2, rescale=1 / 255, **statistics)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (pyacl.preprocess(image, 2, mean=0.5, std=0.5, rescale=1) == 199).all()
        assert (pyacl.preprocess(image / 100, 2, mean=0.5, std=0.5) == 1).all()
        assert (pyacl.preprocess(image, 2, mean=50, std=25) == 2).all()


@pytest.mark.filterwarnings("ignore")
def test_traces_that_would_hold_only_the_result_are_refused():
    torch = pytest.importorskip("torch")
    for trace in (
        lambda f: torch.jit.trace(f, torch.ones(4, 4)),
        torch.fx.symbolic_trace,
    ):
        with pytest.raises(TypeError, match="torch is tracing x"):
            trace(lambda x: pyacl.floor(x) + x)


@pytest.mark.parametrize("name", ["floor", "preprocess"])
def test_autograd_notices_that_out_was_written(name):
    torch = pytest.importorskip("torch")
    saved = torch.full((1, 1, 2, 2), 2.5)
    loss = (torch.ones(2, requires_grad=True) * saved).sum()
    pyacl.floor(saved, out=saved) if name == "floor" else pyacl.preprocess(np.ones((5, 5)), 2, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_presets_result_does_not_depend_on_strides():
    planes = np.random.default_rng(0).integers(0, 65536, (5, 8, 4000), np.uint16)
    view = planes.transpose(1, 2, 0)
    for call in (pyacl.scale, pyacl.preprocess):
        dense, strided = (call(x, (8, 3333), like="opencv", layout="HWC") for x in (view.copy(), view))
        assert_identical(strided, dense)


def test_a_dtypes_metadata_reaches_no_other_call():
    pyacl.floor(np.zeros(77, np.dtype("f4", metadata={"owner": 1})))
    assert pyacl.floor(np.zeros(77, "f4")).dtype.metadata is None


@pytest.mark.parametrize("library", ["torch", "array_api_strict"])
def test_any_array_serves_as_a_sequence(library):
    array = pytest.importorskip(library).asarray
    box, padding = [[1, 9], [2, 14]], [[1, 2], [0, 3]]
    assert_identical(pyacl.scale(RGB, array([3, 5]), box=array(box)), pyacl.scale(RGB, (3, 5), box=box))
    assert_identical(pyacl.pad(RGB, array(padding)), pyacl.pad(RGB, padding))
    assert_identical(pyacl.pool2d(RGB, array([2, 3])), pyacl.pool2d(RGB, (2, 3)))
    assert pyacl.preprocess(RGB, array([3, 5])).shape == (1, 3, 3, 5)
    assert pyacl.TensorInfo(array([3, 5]), "uint8").shape == (3, 5)


def test_an_error_about_one_entry_of_a_list_gives_its_index():
    with pytest.raises(TypeError, match=r"images\[1\] is a palette image"):
        pyacl.preprocess([RGB, Image.new("P", (4, 4))], 4, method="nearest")
    with pytest.raises(ValueError, match=r"box\[1\] has nan"):
        pyacl.preprocess([RGB, RGB], 4, box=[((0, 4), (0, 4)), ((0, 4), (0, np.nan))])
    good = ((0, 4), (0, 4))
    for images in (RGB, [RGB] * 4):
        for bad, options in [
            (((2, 2), (0, 4)), {}),
            (((0, 4), (0, 4.5)), {"like": "opencv"}),
            (((0, 4), (0, 1e10)), {}),
        ]:
            with pytest.raises(ValueError, match=r"box\[2\]"):
                pyacl.preprocess(images, 4, box=[good, good, bad, good], **options)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_labels_pass_through_preprocess_exactly(dtype, fit, backend):
    top = np.iinfo(dtype).max
    labels = top - np.random.default_rng(0).integers(0, 9, (20, 40, 3)).astype(dtype)
    options = {"method": "nearest", "device": backend.device}
    got = pyacl.preprocess(
        labels, 20, fit=fit, dtype=dtype, border_value=7 * (fit == "letterbox"), **options
    )[0].transpose(1, 2, 0)
    want = pyacl.scale(labels, (20 if fit == "stretch" else 10, 20), **options)
    if fit == "letterbox":
        want = np.pad(want, ((5, 5), (0, 0), (0, 0)), constant_values=7)
    assert_identical(np.ascontiguousarray(got), want)
    narrow = pyacl.preprocess(labels, 20, dtype="int16", **options)
    assert (narrow == 32767).all()


@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_torchs_float64_positions_are_followed_along_wide_rows(method):
    torch = pytest.importorskip("torch")
    x, factor = np.random.default_rng(0).random((1, 1, 2, 30_000)), (1, 1.611530991143878)
    want = torch.nn.functional.interpolate(torch.from_numpy(x), scale_factor=factor, mode=f"bi{method}")
    got = pyacl.scale(x, factor=factor, method=method, like="torch", layout="NCHW")
    np.testing.assert_allclose(got, want, atol=1e-4, rtol=0)


def test_mlx_arrays_come_back_as_mlx_arrays():
    mx = pytest.importorskip("mlx.core")
    got = pyacl.pool2d(mx.array(RGB).transpose(1, 0, 2), 2)
    assert isinstance(got, mx.array)
    assert_identical(np.array(got), np.ascontiguousarray(pyacl.pool2d(RGB.transpose(1, 0, 2), 2)))
