"""A Pillow image is taken as a viewer shows it."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image, ImageOps

import pyacl

from reference.pictures import upright
from support.accuracy import assert_identical

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 34, 4), np.uint8)
RGBA = Image.fromarray(PIXELS)
RGB = RGBA.convert("RGB")


def reopened(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return Image.open(file)


def photograph(orientation, format="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return reopened(RGB, format, exif=exif)


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_colours_are_weighted_by_alpha(backend, mode):
    image, options = RGBA.convert(mode), {"size": (9, 40), "antialias": True, "device": backend.device}
    pixels = np.asarray(image)
    weighted = pyacl.scale(pixels, alpha=True, **options)
    assert_identical(pyacl.scale(image, **options), weighted)
    assert_identical(pyacl.preprocess(image, dtype="uint8", out_layout="NHWC", **options)[0], weighted)
    assert_identical(pyacl.scale(image, alpha=False, **options), pyacl.scale(pixels, **options))
    assert_identical(pyacl.scale(image, 9, like="opencv"), pyacl.scale(pixels, 9, like="opencv"))


@pytest.mark.parametrize(("mode", "shown"), [("P", "RGB"), ("CMYK", "RGB"), ("LAB", "RGB"), ("1", "L")])
def test_other_modes_are_converted(mode, shown):
    image = RGB.convert(mode)
    assert_identical(pyacl.preprocess(image, 11), pyacl.preprocess(image.convert(shown), 11))


def test_under_nearest_they_may_be_labels():
    with pytest.raises(TypeError, match="palette"):
        pyacl.preprocess(RGB.convert("P"), 11, method="nearest")
    assert pyacl.preprocess(RGB.convert("1"), 11, method="nearest").max() == 1


@pytest.mark.parametrize("colour", [RGB, PIXELS[..., :3], RGB.convert("CMYK")], ids=["RGB", "array", "CMYK"])
@pytest.mark.filterwarnings("error")
def test_beside_rgb_what_is_transparent_lies_on_white(colour):
    sticker = reopened(RGB.convert("P"), "GIF", transparency=0)
    images = [
        RGBA,
        RGBA.convert("LA"),
        sticker,
        reopened(RGBA.quantize(), "PNG"),
        RGB.convert("L"),
        RGB.convert("1"),
    ]
    assert_identical(
        pyacl.preprocess([*images, colour], 11)[:-1], pyacl.preprocess(list(map(on_white, images)), 11)
    )


def test_grey_beside_alpha_is_opaque():
    for mode in ("RGBA", "LA"):
        batch = pyacl.preprocess([RGB.convert("L"), RGBA.convert(mode)], 11)
        assert batch.shape[1] == len(mode) and (batch[0, -1] == 255).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_stands_upright(format, orientation):
    want = pyacl.preprocess(
        np.asarray(ImageOps.exif_transpose(photograph(orientation, format))), 11, fit="crop"
    )
    assert_identical(pyacl.preprocess(photograph(orientation, format), 11, fit="crop"), want)


def test_orientation_1_keeps_it_as_stored():
    image = photograph(6)
    assert_identical(pyacl.preprocess(image, 11, orientation=1), pyacl.preprocess(np.asarray(image), 11))


@pytest.mark.parametrize("options", [{"fit": "letterbox"}, {"box": ((0, 9), (0, 9))}], ids=str)
def test_where_the_caller_holds_coordinates_a_turned_image_needs_a_choice(options):
    with pytest.raises(ValueError, match=r"images\[1\].*orientation='exif'.*orientation=1"):
        pyacl.preprocess([photograph(1), photograph(6)], 11, **options)
    assert_identical(
        pyacl.preprocess(photograph(6), 11, orientation="exif", **options),
        pyacl.preprocess(ImageOps.exif_transpose(photograph(6)), 11, **options),
    )


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0", b"Exif\0\0garbage!", b"Exif\0\0II*\0", b"Exif\0\0II*\0\xff\xff\0\0"]
)
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_tag_means_upright(exif):
    image = RGB.copy()
    image.info["exif"] = exif
    assert_identical(pyacl.preprocess(image, 11), pyacl.preprocess(RGB, 11))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_placement_maps_points_of_the_stored_image(orientation):
    stored = np.zeros((6, 10))
    stored[1, 7] = 1
    where = pickle.loads(
        pickle.dumps(pyacl.placement(stored.shape, 20, fit="letterbox", orientation=orientation))
    )
    shown = pyacl.preprocess(stored, 20, fit="letterbox", method="nearest", orientation=orientation)[0, 0]
    centre = np.argwhere(shown).mean(0) + 0.5
    assert where.to_source(centre, stored=True).tolist() == [1.5, 7.5]
    assert where.to_output([1.5, 7.5], stored=True).tolist() == centre.tolist()
    assert where.to_source(centre).tolist() == (np.argwhere(upright(stored, orientation))[0] + 0.5).tolist()


@pytest.mark.filterwarnings("error")
def test_a_large_image_is_no_decompression_bomb(monkeypatch):
    pixels = np.tile(PIXELS[..., 0], (9, 9)).astype(np.uint16)
    image = Image.frombuffer("I;16", pixels.shape[::-1], pixels, "raw", "I;16", 0, 1)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr("pyacl._arrays.pillow.STRIP_BYTES", 20_000)
    assert_identical(pyacl.preprocess(image, 11), pyacl.preprocess(pixels, 11))


@pytest.mark.parametrize("mode", ["L", "RGB", "F"])
def test_an_image_made_under_another_alignment(mode):
    Image.core.set_alignment(64)
    try:
        image = RGB.convert(mode).copy()
    finally:
        Image.core.set_alignment(1)
    assert_identical(pyacl.pool2d(image, 2), pyacl.pool2d(np.asarray(image), 2))
