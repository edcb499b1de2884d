"""Reads a picture file as a viewer shows it: upright, in 8-bit RGB, on white."""

import os

import numpy as np
from PIL import Image, ImageOps


def read_picture(path: str | os.PathLike[str]) -> Image.Image:
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode[0] in "IF":  # Pillow's conversion would clip these at 255
        image = _grey_bytes(image)
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _grey_bytes(image: Image.Image) -> Image.Image:
    """16 bits span their type's range, and other values 0 to 1 unless they lie outside it."""
    values = np.asarray(image, np.float64)
    finite = values[np.isfinite(values)]
    low, high = (0, 65535) if ";16" in image.mode else (finite.min(initial=0), finite.max(initial=1))
    levels = np.nan_to_num((values - low) / (high - low)).clip(0, 1) * 255
    is_shown = values != image.info.get("transparency", np.nan)
    return Image.fromarray(np.dstack([levels.round(), is_shown * 255]).astype(np.uint8))
