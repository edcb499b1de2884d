"""preprocess on pictures as they come. Each gives what a clean, upright RGB array gives."""

import functools
import itertools
import pickle

import numpy as np
import pytest
from PIL import Image

import pyacl
from pyacl import YUV
from pyacl._arrays import pillow

from reference.pictures import rgb_of, upright
from support.accuracy import assert_identical
from support.arrays import random_array
from support.backends import threads
from support.guard import guarded_copy

METHODS = ["nearest", "linear", "cubic", "lanczos", "area"]


def noise(*shape, dtype="uint8"):
    return random_array(np.random.default_rng(shape), shape, dtype)


def as_it_is(image, size, **options):
    return pyacl.preprocess(image, size, method="nearest", dtype="uint8", out_layout="NHWC", **options)[0]


def random_options(rng, size):
    """Any fit, box and preset for an upright image of `size`."""
    options = {
        "size": tuple(rng.integers(1, 150, 2)),
        "method": METHODS[rng.integers(5)],
        "fit": ["stretch", "crop", "letterbox"][rng.integers(3)],
        "like": [None, None, "pillow", "pillow12", "opencv"][rng.integers(5)],
        "out_layout": ["NCHW", "NHWC"][rng.integers(2)],
    }
    if options["like"] is None:
        options["antialias"] = bool(rng.integers(2))
    if rng.random() < 0.4:
        starts = rng.integers(-20, size)
        options["box"] = np.stack([starts, starts + rng.integers(8, np.add(size, 9))], 1)
        options["border_value"] = 99
    return options


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations(backend, orientation):
    rng = np.random.default_rng(orientation)
    kinds = [(3, "uint8")] * 4 + [
        (1, "uint8"),
        (2, "uint8"),
        (4, "uint8"),
        (5, "int8"),
        (3, "uint16"),
        (3, "float32"),
    ]
    for channels, dtype in backend.sample(kinds * 2):
        image = noise(*rng.integers(1, 200, 2), channels, dtype=dtype)
        clean = np.ascontiguousarray(upright(image, orientation))
        options = random_options(rng, clean.shape[:2]) | {"layout": "HWC", "device": backend.device}
        want = pyacl.preprocess(clean, **options)
        assert_identical(pyacl.preprocess(image, orientation=orientation, **options), want)
        if dtype.endswith("int8"):
            planes = np.ascontiguousarray(image.transpose(2, 0, 1)).transpose(1, 2, 0)
            assert_identical(pyacl.preprocess(planes, orientation=orientation, **options), want)
            assert_identical(pyacl.preprocess(upright(image, orientation), **options), want)


def test_an_orientation_for_each_image(backend):
    batch, codes = noise(4, 20, 30, 3), [6, 6, 1, 2]
    want = pyacl.preprocess([upright(*pair).copy() for pair in zip(batch, codes, strict=True)], 9)
    for images in (batch, list(batch)):
        assert_identical(
            pyacl.preprocess(images, 9, layout="NHWC", orientation=codes, device=backend.device), want
        )


def planes_of(height, width, sampling):
    chroma = {
        "444": (height, width),
        "422": (height, (width + 1) // 2),
        "420": ((height + 1) // 2, (width + 1) // 2),
    }
    return noise(height, width), *noise(2, *chroma[sampling])


@pytest.mark.parametrize("sampling", ["420", "422", "444"])
def test_yuv_follows_the_standards(backend, sampling):
    for matrix, full_range in backend.sample(itertools.product(["bt601", "bt709", "bt2020"], [False, True])):
        for size in [(1, 1), (7, 33), (30, 201)]:
            y, u, v = planes_of(*size, sampling)
            frame = YUV(y, u, v, matrix=matrix, full_range=full_range)
            got = as_it_is(frame, size, device=backend.device)
            clipped = y.clip(16) if (matrix, full_range) == ("bt601", False) else y
            assert np.abs(got - rgb_of(clipped, u, v, matrix, full_range)).max() < 0.6
            for turned in (
                YUV(*map(np.asfortranarray, (y, u, v)), matrix=matrix, full_range=full_range),
                pickle.loads(pickle.dumps(frame)),
            ):
                assert_identical(as_it_is(turned, size), got)


def frame_in(format, height, width):
    shape = (height, width, 2) if format == "yuyv" else (height * 3 // 2, width)
    return YUV.from_buffer(noise(*shape), format)


@pytest.mark.parametrize("format", ["nv12", "nv21", "i420", "yuyv"])
def test_a_frame_gives_what_its_rgb_gives(backend, format):
    rng = np.random.default_rng(list(format.encode()))
    for orientation in backend.sample([1, 1, *range(1, 9)] * 2):
        size = 2 * rng.integers(1, 120, 2)
        frame = frame_in(format, *size)
        clean = upright(as_it_is(frame, size), orientation).copy()
        options = random_options(rng, clean.shape[:2]) | {"channels": (2, 0)}
        got = pyacl.preprocess(frame, orientation=orientation, device=backend.device, **options)
        assert_identical(got, pyacl.preprocess(clean, layout="HWC", **options))


@pytest.mark.cpu
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_large_frames_in_strips_and_threads(backend, orientation):
    frame, size = frame_in("nv12", 600, 3000), (600, 3000)
    clean = upright(as_it_is(frame, size), orientation).copy()
    for count, options in [(1, {"size": (50, 60)}), (3, {"size": 333, "box": ((-9, 3100), (-5, 3100))})]:
        with threads(count):
            got = pyacl.preprocess(frame, orientation=orientation, **options)
        assert_identical(got, pyacl.preprocess(clean, **options))


@pytest.mark.cpu
@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_a_picture_is_touched(backend, at_end):
    fenced = functools.partial(guarded_copy, at_end=at_end)
    for width, orientation in itertools.product([2, 18, 34, 66, 132], [1, 7]):
        options = {"size": (9, 40), "orientation": orientation}
        for format, buffer in [
            ("nv12", noise(6, width)),
            ("nv21", noise(6, width)),
            ("yuyv", noise(4, width, 2)),
        ]:
            got = pyacl.preprocess(YUV.from_buffer(fenced(buffer), format), **options)
            assert_identical(got, pyacl.preprocess(YUV.from_buffer(buffer, format), **options))
        rgba = noise(5, width, 4)
        for some in (slice(3), slice(1, 4), slice(2, None, -1)):
            got = pyacl.preprocess(fenced(rgba)[..., some], **options)
            assert_identical(got, pyacl.preprocess(rgba[..., some].copy(), **options))


@pytest.mark.parametrize(
    ("error", "message", "make"),
    [
        (TypeError, "u has dtype int64", lambda: YUV(noise(2, 2), [[1]], noise(1, 1))),
        (ValueError, "y has shape", lambda: YUV(noise(2, 2, 1), noise(1, 1), noise(1, 1))),
        (ValueError, "u and v have shapes", lambda: YUV(noise(4, 4), noise(2, 4), noise(2, 4))),
        (ValueError, "u and v have shapes", lambda: YUV(noise(4, 4), noise(2, 2), noise(4, 2))),
        (ValueError, "matrix is 'bt470'", lambda: YUV(*planes_of(2, 2, "420"), matrix="bt470")),
        (ValueError, "room for only", lambda: YUV.from_buffer(noise(6, 4), "nv12", size=(5, 4))),
        (ValueError, "gaps.*size=", lambda: YUV.from_buffer(noise(6, 8)[:, :4], "i420")),
        (ValueError, "format is 'ayuv'", lambda: YUV.from_buffer(noise(2, 2, 2), "ayuv")),
        (ValueError, "buffer has shape", lambda: YUV.from_buffer(noise(4, 4), "nv12")),
        (ValueError, "buffer has shape", lambda: YUV.from_buffer(noise(4, 3, 2), "yuyv")),
        (TypeError, "preprocess", lambda: pyacl.scale(frame_in("nv12", 4, 4), 2)),
    ],
)
def test_refused_frames(error, message, make):
    with pytest.raises(error, match=message):
        make()


def test_a_frame_shows_its_buffer_as_that_changes():
    for format in ("nv12", "i420"):
        buffer = np.zeros((6, 4), np.uint8)
        frame = YUV.from_buffer(buffer, format, full_range=True)
        buffer[...] = 128
        assert (pyacl.preprocess(frame, 2) == 128).all()


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
def test_channels(backend, dtype):
    bgra = noise(31, 45, 4, dtype=dtype)
    cases = itertools.product(
        [(2, 1, 0), (3,), (0, 0, 3, 1, 2)], ["NCHW", "NHWC"], ["float32", "int64"], [False, True]
    )
    for channels, out_layout, result, is_planar in backend.sample(cases):
        options = {
            "size": (12, 37),
            "fit": "letterbox",
            "method": "nearest",
            "out_layout": out_layout,
            "dtype": result,
        }
        borders = np.array([1, 2, 3, 4])
        want = pyacl.preprocess(
            bgra[..., channels], border_value=borders[list(channels)], layout="HWC", **options
        )
        image = bgra.transpose(2, 0, 1).copy().transpose(1, 2, 0) if is_planar else bgra
        got = pyacl.preprocess(
            image, channels=channels, border_value=borders, device=backend.device, **options
        )
        assert_identical(got, want, zero_sign=False)


def test_grey_and_other_channel_counts_in_one_list(backend):
    grey, rgb, rgba = noise(20, 30), noise(25, 18, 3), noise(9, 40, 4)
    clean = [np.dstack([grey] * 3), rgb, rgba[..., :3].copy()]
    for options in ({}, {"box": ((-4, 12), (3, 33)), "border_value": (10, 20, 30)}):
        want = pyacl.preprocess(clean, 8, **options)
        assert_identical(pyacl.preprocess([grey, rgb], 8, device=backend.device, **options), want[:2])
        got = pyacl.preprocess(
            [Image.fromarray(grey), rgb, rgba], 8, channels=(0, 1, 2), device=backend.device, **options
        )
        assert_identical(got, want)
    assert_identical(
        pyacl.preprocess(grey, 8, channels=(0, 0, 0), device=backend.device), pyacl.preprocess(clean[0], 8)
    )


@pytest.mark.parametrize("method", METHODS)
def test_boxes_past_the_edges_see_a_padded_image(backend, method):
    image, colour, far = noise(40, 50, 3), (114, 3, 250), 400
    boxes = [
        ((-7.5, 20), (3, 30)),
        ((30, 44), (-3, 61.25)),
        ((-90, -80), (0, 9)),
        ((200, 210), (70, 99)),
        ((5, 9), (5, 9)),
    ]
    options = {"method": method, "border_value": colour}
    for fit in backend.sample(["stretch", "letterbox", "crop"]):
        got = pyacl.preprocess(image, (12, 13), box=boxes, fit=fit, device=backend.device, **options)
        for box, result in zip(boxes, got, strict=True):
            padding = [
                (far * (start < 0), far * (stop > n))
                for (start, stop), n in zip(box, image.shape, strict=False)
            ]
            padded = np.dstack([np.pad(image[..., c], padding, constant_values=colour[c]) for c in range(3)])
            moved = np.add(box, np.array(padding)[:, :1])
            assert_identical(result, pyacl.preprocess(padded, (12, 13), box=moved, fit=fit, **options)[0])


def test_a_box_that_dwarfs_the_image(backend):
    image, options = np.full((3000, 8), 200, np.float32), {"border_value": 100, "device": backend.device}
    got = pyacl.preprocess(image, (4, 1), box=((-12_000, 12_000), (0, 8)), method="area", **options)
    np.testing.assert_allclose(got.ravel(), [100, 100, 150, 100], 1e-5)
    for box in [((-1e5, 1e5), (-1e5, 1e5)), ((1e12, 1e12 + 5), (0, 8)), ((0, 5), (-1e12, -1e12 + 5))]:
        np.testing.assert_allclose(pyacl.preprocess(image, 5, box=box, **options), 100, 1e-4)


def test_any_number_of_boxes_of_one_image(backend):
    image, boxes = noise(40, 50, 3), np.array([((0, 20), (5, 30)), ((9, 40), (0, 50))] * 2)
    want = pyacl.preprocess([image] * 4, 8, box=boxes)
    for count, given in itertools.product([0, 1, 4], [image, [image], Image.fromarray(image)]):
        for some in (boxes[:count], boxes[:count].tolist()):
            assert_identical(pyacl.preprocess(given, 8, box=some, device=backend.device), want[:count])


def test_a_box_from_to_source_is_the_whole_image():
    for height in range(300, 340):
        image, where = noise(height, 77, 3), pyacl.placement((height, 77), 64)
        box = np.add(where.to_source([[0, 0], [64, 64]]).T, [-1e-9, 1e-9])
        assert_identical(pyacl.preprocess(image, 9, box=box, border_value=255), pyacl.preprocess(image, 9))


@pytest.mark.parametrize("like", ["torch", "opencv", "acl"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_without_a_box_of_its_own_a_library_slices(backend, like, dtype):
    image, box = noise(40, 90, 3, dtype=dtype), ((3, 30), (10, 81))
    part = image[3:30, 10:81].copy()
    for size, method in backend.sample(
        itertools.product([(12, 33), (27, 50), (50, 71), (27, 71)], METHODS[:2])
    ):
        options = {"like": like, "method": method, "device": backend.device}
        assert_identical(pyacl.scale(image, size, box=box, **options), pyacl.scale(part, size, **options))
        assert_identical(
            pyacl.preprocess(image, size, box=box, **options), pyacl.preprocess(part, size, **options)
        )
    assert_identical(
        pyacl.scale(image, factor=0.5, box=box, like=like), pyacl.scale(part, factor=0.5, like=like)
    )


def pillow_image(mode, height, width):
    pixel_bytes = len(Image.new(mode, (1, 1)).tobytes())
    data = noise(height, width, dtype="float32") if mode == "F" else noise(height, width, pixel_bytes)
    return Image.frombytes(mode, (width, height), data.tobytes())


@pytest.fixture(params=["lent", "in blocks", "mapped"])
def storage(request, monkeypatch):
    """Turns an image into one that Pillow keeps in that way."""
    usual = Image.core.get_block_size()
    if request.param != "lent":
        monkeypatch.setattr(pillow, "STRIP_BYTES", 20_000)
    if request.param == "in blocks":
        Image.core.set_block_size(16384)
    is_mapped = request.param == "mapped"
    yield (
        lambda x: (
            Image.frombuffer(x.mode, x.size, x.tobytes(), "raw", x.mode, 0, 1) if is_mapped else x.copy()
        )
    )
    Image.core.set_block_size(usual)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "RGBX", "I;16", "I;16B", "I", "F"])
def test_pillow_images_however_they_are_kept(mode, storage):
    image = storage(pillow_image(mode, 150, 211))
    clean, rng = np.asarray(image), np.random.default_rng(0)
    assert_identical(pyacl.pool2d(image, 3, stride=2), pyacl.pool2d(clean, 3, stride=2))
    assert_identical(
        pyacl.scale(image, (40, 300), method="nearest"), pyacl.scale(clean, (40, 300), method="nearest")
    )
    for orientation in range(1, 9):
        options = random_options(rng, (150, 150)) | {"like": None, "orientation": orientation}
        whole = pillow_image(mode, 150, 211) if mode in ("LA", "RGBA") else clean  # an array has no alpha
        assert_identical(pyacl.preprocess(image, **options), pyacl.preprocess(whole, **options))


@pytest.mark.threads
def test_a_large_pillow_image_is_read_in_bands():
    clean = noise(1500, 3000, 3)
    image = Image.fromarray(clean)
    for orientation, box in [(1, None), (4, ((-99, 900), (5, 2000))), (6, None)]:
        options = {"size": 200, "orientation": orientation, "box": box}
        assert_identical(pyacl.preprocess(image, **options), pyacl.preprocess(clean, **options))


def test_a_pillow_image_is_borrowed_but_asarray_copies_it():
    pytest.importorskip("PIL", minversion="11.3")
    image = Image.new("RGB", (5, 4))
    borrowed, copied = pillow.of_image(image, "x").read(), pyacl.asarray(image, "cpu")
    image.putpixel((0, 0), (1, 2, 3))
    image.close()
    assert (borrowed[0, 0].tolist(), copied[0, 0].tolist()) == ([1, 2, 3], [0, 0, 0])


@pytest.mark.parametrize("format", ["i420", "nv12", "nv21", "yuyv"])
@pytest.mark.parametrize("size", [(48, 456), (45, 455)])
def test_a_picture_within_a_padded_buffer(format, size):
    (height, width), rows, stride = size, 64, 512
    y, u, v = noise(rows, stride), *noise(2, rows if format == "yuyv" else rows // 2, stride // 2)
    if format == "yuyv":
        buffer = np.stack([y, np.stack([u, v], -1).reshape(y.shape)], -1)
    else:
        chroma = np.stack((v, u) if format == "nv21" else (u, v), 0 if format == "i420" else -1)
        buffer = np.concatenate([y, chroma.reshape(-1, stride)])
    shown = np.s_[: height if format == "yuyv" else (height + 1) // 2, : (width + 1) // 2]
    want = as_it_is(YUV(y[:height, :width], u[shown], v[shown]), size)
    assert_identical(as_it_is(YUV.from_buffer(buffer, format, size=size), size), want)


def test_bool_is_blended_into_floats(backend):
    mask = noise(2, 20, 30) > 99
    options = {"size": 7, "layout": "NHW", "device": backend.device}
    want = pyacl.preprocess(mask.astype(np.float32), **options)
    assert 0 < want.min() < want.max() < 1
    for given in (mask, pyacl.asarray(mask, backend.device)):
        assert_identical(np.asarray(pyacl.preprocess(given, **options)), want)
