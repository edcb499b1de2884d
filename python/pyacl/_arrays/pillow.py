"""Pillow's images, whose axes and colours are known."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NOT_RGB = ("CMYK", "HSV", "LAB", "YCbCr")


@dataclass(frozen=True)
class FromPillow:
    """The way back for a Pillow image: its results stay NumPy arrays."""

    mode: str

    def __call__(self, result: NDArray[Any]) -> NDArray[Any]:
        return result

    def check_use(self, name: str, axes: tuple[int, ...], blends: bool) -> None:
        if len(axes) == 2 and 2 in axes:
            raise ValueError(f"{name} is a Pillow image, whose axes are 'HWC'; leave layout out")
        if blends and self.mode == "LAB":
            raise TypeError(
                f"{name} has mode 'LAB', whose signed channels cannot be blended or compared as bytes; "
                f"pass {name}.convert('RGB')"
            )


def from_pillow(image: Any, name: str) -> tuple[NDArray[Any], FromPillow]:
    if image.mode in ("P", "PA"):
        raise TypeError(
            f"{name} is a palette image; pass {name}.convert('RGB') for its colours, "
            f"or numpy.asarray({name}) for its indices"
        )
    return np.asarray(image), FromPillow(image.mode)


def check_colours(modes: dict[int, str]) -> None:
    """For the modes of a model's images, by their places in the list."""
    index = next((index for index, mode in modes.items() if mode in _NOT_RGB), None)
    if index is None:
        return
    for other, mode in modes.items():
        if mode != modes[index]:
            raise ValueError(
                f"images[{index}] has mode {modes[index]!r} and images[{other}] has {mode!r}; "
                "convert them to one, such as 'RGB'"
            )
    warnings.warn(
        f"preprocess: an image of mode {modes[index]!r} keeps those channels; for a model that takes RGB, "
        "pass image.convert('RGB')",
        stacklevel=4,  # the caller of preprocess
    )
