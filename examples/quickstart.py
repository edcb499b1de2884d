"""Shrinks and pools a picture, pools a volume and floors it, and prints shapes, kernels and times.

    python examples/quickstart.py [IMAGE]

Given an image (which needs Pillow), it also writes the results side by side to quickstart.png.
"""

import argparse
import timeit
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyacl

Array = NDArray[Any]
PANEL_SIDE = 360
ORIENTATION_TAG = 0x0112


def rings() -> Array:
    """A test picture whose rings grow finer outwards."""
    y, x = np.ogrid[-540:540, -960:960]
    phases = (x * x + y * y)[..., None] / 2000 + np.arange(3)
    return np.asarray(127.5 + 127.5 * np.cos(phases), np.uint8)


def read_pixels(path: str) -> Array:
    try:
        from pictures import RGB_PIXEL, open_picture
    except ImportError:
        raise SystemExit('Reading an image needs Pillow: pip install ".[images]"') from None
    try:
        image = open_picture(path)
    except OSError as error:
        raise SystemExit(f"Cannot read {path}: {error}") from None
    size = image.size if image.getexif().get(ORIENTATION_TAG) in range(5, 9) else image.size[::-1]
    return np.asarray(pyacl.preprocess([image, RGB_PIXEL], size, dtype="uint8", out_layout="NHWC")[0])


def write_side_by_side(panels: dict[str, Array], path: str) -> None:
    from PIL import Image, ImageDraw

    gap, caption = 8, 24
    height, width, _ = next(iter(panels.values())).shape
    sheet = Image.new("RGB", (len(panels) * (width + gap) + gap, caption + height + gap), "white")
    for column, (title, pixels) in enumerate(panels.items()):
        left = gap + column * (width + gap)
        sheet.paste(Image.fromarray(pyacl.scale(pixels, (height, width), method="nearest")), (left, caption))
        ImageDraw.Draw(sheet).text((left, 6), title, fill="black")
    sheet.save(path)
    print(f"\nWrote {path}")


def run(title: str, operator: type, x: Array, layout: str = "HWC", **options: Any) -> Array:
    """Configures `operator` for `x`, runs it and reports on it."""
    op = operator(pyacl.TensorInfo(x.shape, x.dtype, layout=layout), **options)
    y: Array = op(x)
    milliseconds = 1e3 * min(timeit.repeat(lambda: op(x, out=y), number=1, repeat=10))
    shapes = f"{x.shape} -> {y.shape}"
    print(f"{operator.__name__:7}{title:21}{shapes:37}{milliseconds:7.3f} ms  {op.kernel_name}")
    return y


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs each of pyacl's four main operators.")
    parser.add_argument("image", nargs="?", help="a photograph to use in place of the test picture")
    path = parser.parse_args().image
    picture = read_pixels(path) if path else rings()
    print(f"pyacl {pyacl.__version__}, {pyacl.cpu_isa()}, {pyacl.get_num_threads()} threads\n")

    factor = PANEL_SIDE / max(picture.shape[:2])
    block = max(2, round(4 / factor))
    jobs: dict[str, tuple[type, dict[str, Any]]] = {
        "lanczos, antialiased": (pyacl.Scale, {"factor": factor, "method": "lanczos", "antialias": True}),
        "nearest": (pyacl.Scale, {"factor": factor, "method": "nearest"}),
        f"max of {block}x{block}": (pyacl.Pool2d, {"kernel": block, "padding": "same"}),
        f"avg of {block}x{block}": (pyacl.Pool2d, {"kernel": block, "padding": "same", "mode": "avg"}),
    }
    panels = {title: run(title, operator, picture, **options) for title, (operator, options) in jobs.items()}

    volume = np.random.default_rng(0).standard_normal((64, 128, 128), np.float32)
    run("avg of 2x2x2", pyacl.Pool3d, volume, layout="DHW", kernel=2, mode="avg")
    run("", pyacl.Floor, volume, layout="DHW")

    if path:
        write_side_by_side(panels, "quickstart.png")


if __name__ == "__main__":
    main()
