"""Frames as cameras and video decoders give them."""

import functools
from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._arrays.foreign import Restore, to_numpy
from ..._base.arguments import choice, flag
from ..._base.errors import Naming
from ..._base.names import Matrix

#: The matrix, whether the range is full, and whether two rows and two columns share their chroma.
Chroma = tuple[str, bool, int, int]


def _bytes_of(x: Any, name: str) -> tuple[NDArray[Any], Restore | None]:
    array, restore = to_numpy(x, name)
    if array.dtype != np.uint8:
        raise TypeError(f"{name} has dtype {array.dtype}; it must be uint8")
    return array, restore


@final
class YUV:
    """A uint8 frame, described by its planes, which `preprocess` takes for an RGB image. Nothing is copied.

    Args:
        y: The luma, (h, w), with any strides.
        u: The blue chroma: of the size of `y`, half as wide, or half as wide and high, rounded up.
        v: The red chroma, of the size of `u`.
        matrix: "bt601", which OpenCV assumes, or "bt709", which HD video mostly has.
        full_range: Whether luma runs from 0 to 255, as in JPEG, and not from 16 to 235.

    >>> white = pyacl.YUV(np.full((4, 6), 235, np.uint8), *np.full((2, 2, 3), 128, np.uint8))
    >>> pyacl.preprocess(white, 1).ravel()
    array([255., 255., 255.], dtype=float32)
    """

    __slots__ = ("_chroma", "_planes", "_restore")

    def __init__(self, y: Any, u: Any, v: Any, *, matrix: Matrix = "bt601", full_range: bool = False) -> None:
        with Naming("YUV"):
            luma, self._restore = _bytes_of(y, "y")
            blue, red = _bytes_of(u, "u")[0], _bytes_of(v, "v")[0]
            if luma.ndim != 2 or 0 in luma.shape:
                raise ValueError(f"y has shape {luma.shape}; it must be (h, w), and not empty")
            height, width = luma.shape
            half_height, half_width = (height + 1) // 2, (width + 1) // 2
            shifts = {
                (half_height, half_width): (1, 1),
                (height, half_width): (0, 1),
                (height, width): (0, 0),
            }
            if blue.shape != red.shape or blue.shape not in shifts:
                raise ValueError(
                    f"u and v have shapes {blue.shape} and {red.shape}; both must be one of {list(shifts)}"
                )
            name = choice("matrix", matrix, _core.MATRICES)
            self._chroma: Chroma = (name, flag("full_range", full_range), *shifts[blue.shape])
        self._planes = luma[..., None], blue[..., None], red[..., None]

    @classmethod
    def from_buffer(
        cls,
        buffer: Any,
        format: Literal["nv12", "nv21", "i420", "yuyv"],
        *,
        matrix: Matrix = "bt601",
        full_range: bool = False,
    ) -> "YUV":
        """The frame in one array: (h * 3 // 2, w) for "nv12", "nv21" and "i420", and (h, w, 2) for "yuyv".

        >>> frame = pyacl.YUV.from_buffer(np.zeros((1080 * 3 // 2, 1920), np.uint8), "nv12", matrix="bt709")
        >>> frame
        YUV(<1080x1920, 4:2:0>, matrix='bt709', full_range=False)
        """
        with Naming("YUV.from_buffer"):
            is_packed = choice("format", format, ("nv12", "nv21", "i420", "yuyv")) == "yuyv"
            array, restore = _bytes_of(buffer, "buffer")
            fits = array.shape[2:] == (2,) if is_packed else array.ndim == 2 and len(array) % 3 == 0
            if not fits or array.shape[1] % 2 or 0 in array.shape:
                wanted = "(h, w, 2) with an even w" if is_packed else "(h * 3 // 2, w) with even h and w"
                raise ValueError(f"buffer has shape {array.shape}; for {format!r} it must be {wanted}")
        height = len(array) * 2 // 3
        if is_packed:
            y, u, v = array[..., 0], array[:, ::2, 1], array[:, 1::2, 1]
        elif format == "i420":
            y, (u, v) = array[:height], array[height:].reshape(2, height // 2, -1)
        else:
            y, u, v = array[:height], array[height:, ::2], array[height:, 1::2]
        frame = cls(y, *((v, u) if format == "nv21" else (u, v)), matrix=matrix, full_range=full_range)
        frame._restore = restore
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {"matrix": self._chroma[0], "full_range": self._chroma[1]}
        return functools.partial(YUV, **options), tuple([plane[..., 0] for plane in self._planes])

    def __repr__(self) -> str:
        matrix, full_range, shares_rows, shares_columns = self._chroma
        height, width, _ = self._planes[0].shape
        sampling = "4:2:0" if shares_rows else "4:2:2" if shares_columns else "4:4:4"
        return f"YUV(<{height}x{width}, {sampling}>, matrix={matrix!r}, full_range={full_range})"
