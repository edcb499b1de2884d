"""Pillow's images, whose axes and colours are known."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core

_NOT_RGB = ("CMYK", "HSV", "LAB", "YCbCr")
_EXIF_ORIENTATION = 0x0112

#: The modes whose memory can be borrowed: the dtype, and which of a pixel's four bytes are its channels.
_STORAGE: dict[str, tuple[str, slice | None]] = {
    "L": ("u1", None),
    "I;16": ("<u2", None),
    "I": ("i4", None),
    "F": ("f4", None),
    "LA": ("u1", slice(0, 4, 3)),
    **dict.fromkeys(["RGB", "HSV", "YCbCr"], ("u1", slice(3))),
    **dict.fromkeys(["RGBA", "RGBX", "CMYK"], ("u1", slice(4))),
}
#: An image that does not lend its memory is copied out so much at a time.
STRIP_BYTES = 4 << 20


@dataclass(frozen=True)
class FromPillow:
    """The way back for a Pillow image: its results stay NumPy arrays."""

    mode: str

    @property
    def has_alpha(self) -> bool:
        return self.mode in ("LA", "RGBA")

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


def _borrowed(image: Any) -> NDArray[Any] | None:
    """The image's own memory, if Pillow lends it. It may crash on an image that maps a buffer."""
    if image.readonly:
        return None
    try:
        _, capsule = image.__arrow_c_array__()
    except ValueError:  # it lies in several blocks
        return None
    dtype, channels = _STORAGE[image.mode]
    items = _core.arrow_bytes(capsule, np.dtype(dtype).itemsize).view(dtype)
    shape = image.height, image.width
    return items.reshape(shape) if channels is None else items.reshape(*shape, 4)[..., channels]


class Strips:
    """A large image that does not lend its memory, though copies of its parts do."""

    def __init__(self, image: Any) -> None:
        self._image = image
        self._first_row = self[0:1, :]
        self.shape = (image.height, *self._first_row.shape[1:])
        self.dtype = self._first_row.dtype
        self.chunks = (max(STRIP_BYTES // self._first_row.strides[0], 1), *self.shape[1:])

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """For slices of the height and the width, and then anything."""
        (top, bottom, _), (left, right, _) = (
            key[0].indices(self._image.height),
            key[1].indices(self._image.width),
        )
        part = _borrowed(self._image.crop((left, top, right, bottom)))
        if part is None:  # Pillow's blocks hold whole rows, so one row always is lent
            middle = (top + bottom) // 2
            part = _joined([self[top:middle, key[1]], self[middle:bottom, key[1]]])
        return part[(slice(None), slice(None), *key[2:])]

    def rows(self, top: int, bottom: int) -> NDArray[Any]:
        """As (H, W, C)."""
        return np.atleast_3d(self[top:bottom, :])

    def outline(self) -> NDArray[Any]:
        """Lies as `rows` would for the whole image. It must not be read."""
        row = np.atleast_3d(self._first_row)
        return np.lib.stride_tricks.as_strided(row, (self.shape[0], *row.shape[1:]), writeable=False)


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """With the strides of the parts."""
    first = parts[0]
    height = sum(map(len, parts))
    memory = _core.empty((height * first.strides[0],), np.dtype(np.uint8))
    joined = np.ndarray((height, *first.shape[1:]), first.dtype, memory, strides=first.strides)
    for part, target in zip(parts, np.split(joined, [len(first)]), strict=True):
        _core.copy(target, part)
    return joined


def open_pillow(image: Any, name: str) -> tuple[NDArray[Any] | Strips, FromPillow]:
    if image.mode in ("P", "PA"):
        raise TypeError(
            f"{name} is a palette image; pass {name}.convert('RGB') for its colours, "
            f"or numpy.asarray({name}) for its indices"
        )
    image.load()
    restore = FromPillow(image.mode)
    has_dense_rows = sys.modules["PIL.Image"].core.get_alignment() == 1
    if (
        image.mode not in _STORAGE
        or 0 in image.size
        or not has_dense_rows
        or not hasattr(image, "__arrow_c_array__")
    ):
        copy = np.asarray(image)
        return (copy.view(np.uint8) != 0 if image.mode == "1" else copy), restore  # its True is 255
    array = _borrowed(image)
    if array is None and 4 * image.width * image.height <= STRIP_BYTES:
        array = _borrowed(image.copy())
    return (Strips(image) if array is None else array), restore


def from_pillow(image: Any, name: str) -> tuple[NDArray[Any], FromPillow]:
    array, restore = open_pillow(image, name)
    return (array[:, :] if isinstance(array, Strips) else array), restore


def exif_orientation(image: Any) -> int:
    """As `ImageOps.exif_transpose` does, it takes a code that means nothing for upright."""
    code = image.getexif().get(_EXIF_ORIENTATION)
    return int(code) if code in range(1, 9) else 1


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
