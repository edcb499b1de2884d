"""Frames as cameras and files give them, for preprocess.py: against dense RGB, and beside their peers."""

import functools
import itertools

import cv2
import numpy as np
from cykooz_resizer import (
    FilterType,
    ImageData,
    PixelType,
    ResizeAlg,
    ResizeOptions,
    Resizer,
    ResizerThreadPool,
)
from PIL import Image
from skimage import data

import pyacl

CANVAS, GREY = 640, 114
LETTERBOX = {"size": CANVAS, "fit": "letterbox", "border_value": GREY, "rescale": 1 / 255}
CALLS = {
    "letterbox 640": LETTERBOX,
    "letterbox 640, opencv": LETTERBOX | {"like": "opencv"},
    "224": {"size": 224, "rescale": 1 / 255},
    "crop 224, pillow12": {"size": 224, "fit": "crop", "resize": 256, "like": "pillow12", "rescale": 1 / 255},
}
#: How a sensor stores an upright picture, by EXIF code.
STORED = {
    2: lambda x: x[:, ::-1],
    3: lambda x: x[::-1, ::-1],
    4: lambda x: x[::-1],
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: x[::-1, ::-1].swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


def photograph(height, width):
    return cv2.resize(data.coffee(), (width, height), interpolation=cv2.INTER_CUBIC)


def as_nv12(rgb):
    planes, height = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), len(rgb)
    planes[height:] = planes[height:].reshape(2, -1).T.reshape(height // 2, -1)
    return planes


def forms(rgb, options):
    call = functools.partial(pyacl.preprocess, **options)
    bgra, rgba = (cv2.cvtColor(rgb, code) for code in (cv2.COLOR_RGB2BGRA, cv2.COLOR_RGB2RGBA))
    nv12, image = as_nv12(rgb), Image.fromarray(rgb)
    return {
        "pyacl": lambda: call(rgb),
        "BGRA": lambda: call(bgra, channels=(2, 1, 0)),
        "[..., :3]": lambda: call(rgba[..., :3]),
        "NV12": lambda: call(pyacl.YUV.from_buffer(nv12, "nv12")),
        "Pillow image": lambda: call(image),
    } | {
        f"orientation {code}": functools.partial(call, store(rgb).copy(), orientation=code)
        for code, store in STORED.items()
    }


def into_planes(rgb, out):
    for plane, target in zip(cv2.split(rgb), out, strict=True):
        np.multiply(plane, np.float32(1 / 255), out=target)


def nv12_letterbox(rgb):
    nv12, (height, width, _) = as_nv12(rgb), rgb.shape
    size, chroma = (CANVAS, CANVAS * height // width), nv12[height:].reshape(height // 2, -1, 2)
    margin = (CANVAS - size[1]) // 2

    def batch_of(scaled):
        batch = np.empty((1, 3, CANVAS, CANVAS), np.float32)
        batch[:, :, :margin] = batch[:, :, -margin:] = GREY / 255
        into_planes(scaled, batch[0, :, margin:-margin])
        return batch

    def planes_first():
        small = cv2.resize(nv12[:height], size), cv2.resize(chroma, (size[0] // 2, size[1] // 2))
        return batch_of(cv2.cvtColorTwoPlane(*small, cv2.COLOR_YUV2RGB_NV12))

    return {
        "pyacl": lambda: pyacl.preprocess(pyacl.YUV.from_buffer(nv12, "nv12"), like="opencv", **LETTERBOX),
        "OpenCV": lambda: batch_of(cv2.resize(cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12), size)),
        "OpenCV, planes scaled first: other pixels": planes_first,
    }


def new_boxes(rgb, count=32, size=224):
    """No box recurs before the caches have forgotten it."""
    rng = np.random.default_rng(0)
    sides = rng.integers(60, 400, (500, count, 2))
    corners = rng.integers(0, rgb.shape[:2] - sides)
    frames = np.stack([corners, corners + sides], -1)
    ours, theirs = itertools.cycle(frames), itertools.cycle(frames.tolist())

    def loop():
        batch = np.empty((count, 3, size, size), np.float32)
        for ((top, bottom), (left, right)), out in zip(next(theirs), batch, strict=True):
            into_planes(cv2.resize(rgb[top:bottom, left:right], (size, size)), out)
        return batch

    return {
        "pyacl": lambda: pyacl.preprocess(rgb, size, box=next(ours), like="opencv", rescale=1 / 255),
        "OpenCV": loop,
    }


def rgba_shrink(rgb):
    rgba, resizer = np.dstack([rgb, rgb[..., 0] | 64]), Resizer()
    height, width, _ = rgba.shape
    size = height * 3 // 10, width * 3 // 10
    source = ImageData(width, height, PixelType.U8x4, rgba.tobytes())
    target = ImageData(*size[::-1], PixelType.U8x4)
    pool = ResizerThreadPool(pyacl.get_num_threads())
    options = ResizeOptions(ResizeAlg.convolution(FilterType.bilinear), use_alpha=True, thread_pool=pool)

    def theirs():
        resizer.resize(source, target, options)
        return np.frombuffer(target.get_buffer(), np.uint8).reshape(*size, 4)

    return {
        "pyacl": lambda: pyacl.scale(rgba, size, antialias=True, alpha=True),
        "pyacl, as Pillow": lambda: pyacl.scale(rgba, size, like="pillow", alpha=True),
        "fast_image_resize": theirs,
    }


def thumbnail():
    image = Image.fromarray(photograph(3000, 4000))

    def theirs():
        handle = image._new(image.im)  # shares the pixels, as `thumbnail` replaces those that it is called on
        handle.thumbnail((256, 256))
        return handle

    return {
        "pyacl": lambda: pyacl.scale(image, (192, 256), method="cubic", antialias=True),
        "pyacl, as Pillow without reducing_gap": lambda: pyacl.scale(
            image, (192, 256), method="cubic", like="pillow"
        ),
        "pyacl, through preprocess": lambda: pyacl.preprocess(
            image, (192, 256), method="cubic", dtype="uint8", out_layout="NHWC"
        ),
        "Image.thumbnail": theirs,
    }


def jobs():
    for height in (720, 1080):
        rgb = photograph(height, height * 16 // 9)
        for name, options in CALLS.items():
            yield f"{height}p, {name}", functools.partial(forms, rgb, options)
        yield f"{height}p, NV12 to a letterbox", functools.partial(nv12_letterbox, rgb)
        yield f"{height}p, 32 new boxes", functools.partial(new_boxes, rgb)
        yield f"{height}p, RGBA shrink", functools.partial(rgba_shrink, rgb)
    yield "12 MP, RGBA shrink", lambda: rgba_shrink(photograph(3000, 4000))
    yield "12 MP Pillow image to a thumbnail", thumbnail
