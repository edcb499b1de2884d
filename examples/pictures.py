"""Opens picture files for the other examples, as Pillow images that preprocess takes."""

import os

import numpy as np
from PIL import Image

#: In a list with this one, preprocess makes RGB of every picture, on white.
RGB_PIXEL = Image.new("RGB", (1, 1))


def open_picture(path: str | os.PathLike[str]) -> Image.Image:
    """With 8 bits a channel: nothing in a file says which of its deeper values is white."""
    with Image.open(path) as image:
        image.load()
    return _grey_bytes(image) if image.mode[0] in "IF" else image


def _grey_bytes(image: Image.Image) -> Image.Image:
    """16 bits span their type's range, and other values 0 to 1 unless they lie outside it."""
    values = np.asarray(image, np.float64)
    finite = values[np.isfinite(values)]
    low, high = (0, 65535) if ";16" in image.mode else (finite.min(initial=0), finite.max(initial=1))
    levels = np.nan_to_num((values - low) / (high - low)).clip(0, 1) * 255
    is_shown = values != image.info.get("transparency", np.nan)
    grey = Image.fromarray(np.dstack([levels.round(), is_shown * 255]).astype(np.uint8))
    grey.getexif().update(image.getexif())
    return grey
