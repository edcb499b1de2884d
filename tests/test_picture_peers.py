"""Pictures against the libraries that decode, turn and resize them. CI also runs it on Pillow 11."""

import importlib.util
import io
import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import PIL
import pytest
from PIL import Image, ImageOps

import pyacl

from support.accuracy import assert_identical

PILLOW = "pillow" if int(PIL.__version__.split(".")[0]) >= 13 else "pillow12"
FILTERS = {
    "nearest": "NEAREST",
    "linear": "BILINEAR",
    "cubic": "BICUBIC",
    "lanczos": "LANCZOS",
    "area": "BOX",
}
AS_BYTES = {"dtype": "uint8", "out_layout": "NHWC"}


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def rgb_of(frame, size, device=None):
    return pyacl.preprocess(frame, size, device=device, **AS_BYTES)[0].astype(int)


@pytest.mark.parametrize("format", ["nv12", "nv21", "i420", "yuyv"])
def test_opencv_converts_frames_alike(backend, format):
    cv2 = pytest.importorskip("cv2")
    buffer = noise(120, 322, 2) if format == "yuyv" else noise(180, 322)
    theirs = cv2.cvtColor(buffer, getattr(cv2, f"COLOR_YUV2RGB_{format.upper()}"))
    assert (
        np.abs(rgb_of(pyacl.YUV.from_buffer(buffer, format), (120, 322), backend.device) - theirs).max() <= 1
    )


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
def test_frames_that_pyav_decodes(backend, matrix):
    av = pytest.importorskip("av")
    space, (height, width), clip = {"bt601": "ITU601", "bt709": "ITU709"}[matrix], (90, 150), io.BytesIO()
    ramps = np.indices((height, width)).transpose(1, 2, 0) @ [[2, 0, -1], [0, 1.5, -0.5]] + [20, 10, 220]
    with av.open(clip, "w", "matroska") as container:
        stream = container.add_stream("ffv1", 25, width=width, height=height, pix_fmt="yuv420p")
        for shift in range(3):
            picture = av.VideoFrame.from_ndarray((ramps + shift).astype(np.uint8), "rgb24")
            container.mux(stream.encode(picture.reformat(format="yuv420p", dst_colorspace=space)))
        container.mux(stream.encode())
    with av.open(io.BytesIO(clip.getvalue())) as container:
        frames = list(container.decode(video=0))
    assert len(frames) == 3
    for shift, frame in enumerate(frames):
        planes = [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in frame.planes]
        ours = rgb_of(pyacl.YUV(*planes, matrix=matrix), (height, width), backend.device)
        assert np.abs(ours - (ramps + shift)).max() <= 4  # chroma is shared, and rounded twice
        assert np.abs(ours - frame.to_ndarray(format="rgb24", src_colorspace=space)).max() <= 3
        in_one = pyacl.YUV.from_buffer(frame.to_ndarray(), "i420", matrix=matrix)
        assert_identical(rgb_of(in_one, (height, width)), ours)


def test_exif_tags_turn_as_in_pillow(backend):
    images = []
    for code in range(10):  # the first and the last mean nothing
        file, tags = io.BytesIO(), Image.Exif()
        tags[0x0112] = code
        Image.fromarray(noise(61, 90, 3)).save(file, "JPEG", exif=tags)
        images.append(Image.open(file))
    ours = pyacl.preprocess(
        images, (25, 33), orientation="exif", like=PILLOW, device=backend.device, **AS_BYTES
    )
    theirs = [ImageOps.exif_transpose(image).resize((33, 25), Image.Resampling.BILINEAR) for image in images]
    assert_identical(ours, np.stack(theirs))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA"])
def test_pillows_pixels(backend, mode):
    sizes = [((640, 427), (224, 224)), ((200, 30), (20, 29)), ((31, 47), (62, 94)), ((31, 47), (31, 47))]
    for (source, size), method in backend.sample(itertools.product(sizes, FILTERS)):
        x = noise(*source, len(mode))
        x[::3, :, -1], x[:, ::5, -1] = 0, 255
        image, options = Image.fromarray(x), {"method": method, "like": PILLOW, "device": backend.device}
        theirs = np.asarray(image.resize(size[::-1], Image.Resampling[FILTERS[method]]))
        assert_identical(pyacl.scale(image, size, **options), theirs)
        assert_identical(pyacl.scale(x, size, alpha=mode != "RGB", **options), theirs)
        assert_identical(pyacl.scale(image, size, alpha=False, **options), pyacl.scale(x, size, **options))
        assert_identical(pyacl.Scale(pyacl.TensorInfo(x.shape, x.dtype), size, **options)(image), theirs)
        assert_identical(pyacl.preprocess(image, size, **options, **AS_BYTES)[0], theirs)


def test_every_colour_and_alpha_is_premultiplied_as_in_pillow(backend):
    colour, alpha = np.indices((256, 256), np.uint8)
    for image in (
        Image.fromarray(np.dstack([colour, alpha])),
        Image.fromarray(np.dstack([colour] * 3 + [alpha])),
    ):
        ours = pyacl.scale(image, (512, 256), method="area", like=PILLOW, device=backend.device)
        assert_identical(ours, np.asarray(image.resize((256, 512), Image.Resampling.BOX)))


def test_pillow12_takes_the_width_first(backend):
    image = Image.fromarray(noise(640, 300, 3))
    theirs = image.resize((224, 640), Image.Resampling.BICUBIC).resize((224, 224), Image.Resampling.BICUBIC)
    assert_identical(
        pyacl.scale(image, 224, method="cubic", like="pillow12", device=backend.device), np.asarray(theirs)
    )


def test_ultralytics_letterbox():
    """As its LetterBox computes them, in Python's floats."""
    for source in [(853, 1280), *np.random.default_rng(0).integers(100, 2000, (3000, 2)).tolist()]:
        sizes = [round(n * min(640 / source[0], 640 / source[1])) for n in source]
        where = pyacl.placement(source, 640, fit="letterbox", fit_like="ultralytics")
        assert np.rint(np.multiply(where.scale, source)).tolist() == sizes
        assert list(where.offset) == [round((640 - n) / 2 - 0.1) for n in sizes]


PROCESSORS = {
    "google/vit-base-patch16-224": {},
    "microsoft/resnet-50": {"fit": "crop", "resize": 256, "method": "cubic", "fit_like": "transformers"},
    "facebook/dinov2-small": {"fit": "crop", "resize": 256, "method": "cubic", "fit_like": "transformers"},
}


@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="transformers is not installed")
@pytest.mark.parametrize("model", PROCESSORS)
def test_hugging_face_processors(model, monkeypatch):
    # It would import torchvision, whose compiled part may not suit this torch.
    monkeypatch.setitem(sys.modules, "torchvision", None)
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(model, backend="pil")
    statistics = {"rescale": 1 / 255, "mean": processor.image_mean, "std": processor.image_std}
    sizes = np.random.default_rng(0).integers(100, 900, (60, 2))
    assert (sizes[:, 0] > 2 * sizes[:, 1]).any()
    images = [Image.fromarray(noise(*size, 3)) for size in sizes]
    ours = pyacl.preprocess(images, 224, like=PILLOW, **PROCESSORS[model], **statistics)
    np.testing.assert_allclose(
        ours, processor(images, return_tensors="np")["pixel_values"], rtol=0, atol=1e-5
    )


@pytest.mark.uninstrumented
@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="transformers is not installed")
def test_the_video_example_knows_the_cat_and_the_coffee(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    monkeypatch.setattr(sys, "argv", ["video.py"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "video.py"), run_name="__main__")
    report = capsys.readouterr().out
    assert report.index(" cat") < report.index("1.00 s  espresso") < report.index("preprocess")
