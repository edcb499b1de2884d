"""Pillow's images, whose axes and colours are known."""

import functools
import sys
from typing import Any

import numpy as np

from .. import _core
from .._base.layout import extents
from .operand import Array, InMemory, Metadata, Operand, Stored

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
#: Pillow 11.2 lends too, but never frees a colour image that it has lent.
_FIRST_TO_LEND = (11, 3)
_FIRST_TO_REFUSE_GAPS = (13, 0)
_MOST_ALIGNMENT = 128


class Mode(Metadata):
    def __init__(self, mode: str, name: str) -> None:
        self._mode, self._name, self.has_alpha = mode, name, mode in ("LA", "RGBA")

    def check_use(self, axes: tuple[int, ...], blends: bool) -> None:
        name = self._name
        if len(axes) == 2 and 2 in axes:
            raise ValueError(f"{name} is a Pillow image, whose axes are 'HWC'; leave layout out")
        if blends and self._mode == "LAB":
            raise TypeError(
                f"{name} has mode 'LAB', whose signed channels cannot be blended or compared as bytes; "
                f"pass {name}.convert('RGB')"
            )


class _Borrowed(InMemory):
    __slots__ = ()
    is_on_loan = True


def of_image(image: Any, name: str) -> Operand:
    if image.mode in ("P", "PA"):
        raise TypeError(
            f"{name} is a palette image; pass {name}.convert('RGB') for its colours, "
            f"or numpy.asarray({name}) for its indices"
        )
    image.load()
    pixels = _pixels_of(image, name)
    pixels.metadata = Mode(image.mode, name)
    return pixels


def _pixels_of(image: Any, name: str) -> Operand:
    # A part that Pillow copies has rows as aligned as it is set to now.
    has_dense_rows = sys.modules["PIL.Image"].core.get_alignment() == 1
    if image.mode not in _STORAGE or 0 in image.size or not has_dense_rows or _version() < _FIRST_TO_LEND:
        return _Borrowed(np.asarray(image), name)
    # Pillow may crash on lending an image that maps a buffer.
    array = None if image.readonly else _lent(image.im)
    if array is not None and _version() < _FIRST_TO_REFUSE_GAPS and not _ends_match(image.im, array):
        array = None
    if array is None and 4 * image.width * image.height <= STRIP_BYTES:
        array = _lent(image.im.copy())
    if array is not None:
        return _Borrowed(array, name)
    return Stored(Strips(image), name, None, STRIP_BYTES, _core.num_threads())


@functools.cache
def _version() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["PIL"].__version__.split(".")[:2]))


def _lent(storage: Any) -> Array | None:
    """The memory of an image's `im`, unless that lies in several blocks or has gaps."""
    try:
        capsule = storage.__arrow_c_array__()
    except ValueError:
        return None
    dtype, channels = _STORAGE[storage.mode]
    items = _core.arrow_bytes(capsule, np.dtype(dtype).itemsize).view(dtype)
    width, height = storage.size
    return (
        items.reshape(height, width) if channels is None else items.reshape(height, width, 4)[..., channels]
    )


def _ends_match(storage: Any, array: Array) -> bool:
    """An image that was made under a larger alignment has gaps, which shift its last row and column."""
    height, width = array.shape[:2]
    if array.strides[0] % _MOST_ALIGNMENT == 0:
        return True
    for left, top in ((width - 1, 0), (0, height - 1)):
        end = _lent(storage.crop((left, top, width, height)))
        if end is None or end.tobytes() != array[top:, left:].tobytes():
            return False
    return True


class Strips:
    """A large image that does not lend its memory, though copies of its parts do."""

    def __init__(self, image: Any) -> None:
        self._image = image
        self._first_row = self._copied(0, 1, 0, image.width)
        self.shape = (image.height, *self._first_row.shape[1:])
        self.dtype = self._first_row.dtype

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        """The pixels at slices of the height and the width, and then anything."""
        rows, columns = key[0].indices(self.shape[0])[:2], key[1].indices(self.shape[1])[:2]
        part = self._copied(*rows, *columns)
        return part[(slice(None), slice(None), *key[2:])]

    def _copied(self, top: int, bottom: int, left: int, right: int) -> Array:
        """`Image.crop` would take a large part for a decompression bomb, so this asks its `im`."""
        height, width = extents(((top, bottom), (left, right)))
        step = min(max(STRIP_BYTES // (4 * width), 1), height)
        # Pillow's blocks hold whole rows, so one row always is lent.
        while (first := _lent(self._image.im.crop((left, top, right, top + step)))) is None:
            step //= 2
        if step == height:
            return first
        memory = _core.empty((height * first.strides[0],), np.dtype(np.uint8))
        joined = np.ndarray((height, *first.shape[1:]), first.dtype, memory, strides=first.strides)
        _core.copy(joined[:step], first)
        for start in range(step, height, step):
            target = joined[start : start + step]
            _core.copy(target, self._copied(top + start, top + start + len(target), left, right))
        return joined

    def rows(self, top: int, bottom: int) -> Array:
        """As (H, W, C)."""
        return np.atleast_3d(self[top:bottom, :])

    def outline(self) -> Array:
        """Lies as `rows` would for the whole image. It must not be read."""
        row = np.atleast_3d(self._first_row)
        return np.lib.stride_tricks.as_strided(row, (self.shape[0], *row.shape[1:]), writeable=False)
