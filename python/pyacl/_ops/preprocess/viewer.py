"""Pillow's images as a viewer shows them: upright, and in a mode that a model can take."""

import sys
import warnings
from struct import error as UnpackError
from typing import Any

_ORIENTATION_TAG = 0x0112
_PALETTES = ("P", "PA")
_SHOWN_AS_RGB = ("RGB", "CMYK", "LAB", *_PALETTES)
_NOT_RGB = ("HSV", "YCbCr")


def exif_orientation(image: Any) -> int:
    """A tag that is damaged or means nothing stands for upright."""
    try:
        code = image.getexif().get(_ORIENTATION_TAG)
    except (SyntaxError, UnpackError, ValueError):
        return 1
    return int(code) if code in range(1, 9) else 1


def as_viewed(images: dict[int, Any], beside_rgb: bool, may_be_labels: bool) -> dict[int, Any]:
    """For the images of one batch, by their places. `beside_rgb` is whether it has RGB arrays too."""
    modes = {image.mode for image in images.values()}
    if modes.intersection(_NOT_RGB):
        _check_colours({index: image.mode for index, image in images.items()})
        return images
    wanted = None
    if beside_rgb or (len(images) > 1 and modes.intersection(_SHOWN_AS_RGB)):
        wanted = "RGB"
    elif len(modes) > 1:
        wanted = "RGBA" if "RGBA" in modes else "LA" if "LA" in modes else None
    return {index: _viewed(image, wanted, may_be_labels) for index, image in images.items()}


def _viewed(image: Any, wanted: str | None, may_be_labels: bool) -> Any:
    """`wanted` is the mode of the batch, if that has one."""
    mode = image.mode
    if mode == wanted or (may_be_labels and mode in ("1", *_PALETTES)):
        return image
    if mode in ("RGBA", "LA", *_PALETTES) and image.has_transparency_data:
        if wanted == "RGB":
            return _on_white(image)
        if mode in _PALETTES:  # Pillow warns if they go to RGB at once
            return image.convert("RGBA").convert("RGB")
    if mode in ("CMYK", "LAB", *_PALETTES):
        return image.convert("RGB")
    # Grey is repeated to fill the colours of a batch, but must not become its alpha.
    if wanted and (mode == "RGBX" or (wanted != "RGB" and mode in ("1", "L", "LA"))):
        return image.convert(wanted)
    return image.convert("L") if mode == "1" else image


def _on_white(image: Any) -> Any:
    pillow = sys.modules["PIL.Image"]
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    return pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), layer).convert("RGB")


def _check_colours(modes: dict[int, str]) -> None:
    index = next(index for index, mode in modes.items() if mode in _NOT_RGB)
    for other, mode in modes.items():
        if mode != modes[index]:
            raise ValueError(
                f"images[{index}] has mode {modes[index]!r} and images[{other}] has {mode!r}; "
                "convert them to one, such as 'RGB'"
            )
    warnings.warn(
        f"preprocess: an image of mode {modes[index]!r} keeps those channels; for a model that takes RGB, "
        "pass image.convert('RGB')",
        stacklevel=6,  # the caller of preprocess
    )
