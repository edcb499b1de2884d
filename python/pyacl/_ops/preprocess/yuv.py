"""Frames as cameras and video decoders give them."""

import functools
from collections.abc import Callable
from typing import Any, Literal, final

import numpy as np

from ... import _core
from ..._arrays.containers import operand
from ..._arrays.operand import Array, Operand
from ..._base.arguments import Sizes, choice, flag, integer, per_axis
from ..._base.errors import Naming
from ..._base.layout import Shape
from ..._base.names import Matrix
from ..._base.public import Public

#: The matrix, whether the range is full, and whether two rows and two columns share their chroma.
Chroma = tuple[str, bool, int, int]
Planes = tuple[Array, ...]


class Frame(Operand):
    """A YUV frame in a call. Its shape is its RGB image's, and `array` is the luma, as (H, W, 1)."""

    __slots__ = ("_first", "chroma", "chroma_planes")
    place = "memory"

    def __init__(self, planes: Planes, matrix: str, full_range: bool, first: Operand) -> None:
        """Results are of the kind of `first`."""
        luma, blue, red = planes
        if luma.ndim != 2 or 0 in luma.shape:
            raise ValueError(f"y has shape {luma.shape}; it must be (h, w), and not empty")
        height, width = luma.shape
        half_height, half_width = (height + 1) // 2, (width + 1) // 2
        shifts = {(half_height, half_width): (1, 1), (height, half_width): (0, 1), (height, width): (0, 0)}
        if blue.shape != red.shape or blue.shape not in shifts:
            raise ValueError(
                f"u and v have shapes {blue.shape} and {red.shape}; both must be one of {list(shifts)}"
            )
        super().__init__(luma[..., None], "images")
        self.shape, self.chroma_planes, self._first = (
            (height, width, 3),
            (blue[..., None], red[..., None]),
            first,
        )
        self.chroma: Chroma = (matrix, full_range, *shifts[blue.shape])

    def wrap(self, result: Array) -> Any:
        return self._first.wrap(result)

    def new_result(self, *arguments: Any) -> tuple[Any, Any]:
        return self._first.new_result(*arguments)


def _bytes_of(x: Any, name: str) -> Operand:
    given = operand(x, name).unrecorded()
    if given.dtype != np.uint8:
        raise TypeError(f"{name} has dtype {given.dtype}; it must be uint8")
    return given


def _unpacked(format: str, size: Shape | None, buffer: Array) -> Planes:
    """The planes of the picture of that size, at the top left of a buffer."""
    is_packed = format == "yuyv"
    fits = buffer.shape[2:] == (2,) if is_packed else buffer.ndim == 2 and len(buffer) % 3 == 0
    if not fits or buffer.shape[1] % 2 or 0 in buffer.shape:
        wanted = "(h, w, 2) with an even w" if is_packed else "(h * 3 // 2, w) with even h and w"
        raise ValueError(f"buffer has shape {buffer.shape}; for {format!r} it must be {wanted}")
    rows, stride = len(buffer) if is_packed else len(buffer) * 2 // 3, buffer.shape[1]
    height, width = size or (rows, stride)
    if height > rows or width > stride:
        raise ValueError(f"size is {size}, but the buffer has room for only {(rows, stride)}")
    if is_packed:
        y, u, v = buffer[..., 0], buffer[:, ::2, 1], buffer[:, 1::2, 1]
    elif format == "i420":
        if buffer.strides[0] > stride * buffer.strides[1] > 0:
            raise ValueError(
                "buffer has gaps between its rows, and a cut through I420 loses the places of its chroma; "
                "pass the whole buffer, with size=(h, w) for the picture in it"
            )
        y, (u, v) = buffer[:rows], buffer[rows:].reshape(2, rows // 2, -1)
    else:
        y, u, v = buffer[:rows], buffer[rows:, ::2], buffer[rows:, 1::2]
    shown = np.s_[: height if is_packed else (height + 1) // 2, : (width + 1) // 2]
    return y[:height, :width], *((v[shown], u[shown]) if format == "nv21" else (u[shown], v[shown]))


@final
class YUV(metaclass=Public):
    """A uint8 frame, described by its planes, which `preprocess` takes for an RGB image. Nothing is copied.

    Args:
        y: The luma, (h, w), with any strides.
        u: The blue chroma: of the size of `y`, half as wide, or half as wide and high, rounded up.
        v: The red chroma, of the size of `u`.
        matrix: "bt601", which OpenCV assumes, "bt709", which HD video mostly has, or "bt2020".
        full_range: Whether luma runs from 0 to 255, as in JPEG, and not from 16 to 235.

    >>> white = pyacl.YUV(np.full((4, 6), 235, np.uint8), *np.full((2, 2, 3), 128, np.uint8))
    >>> pyacl.preprocess(white, 1).ravel()
    array([255., 255., 255.], dtype=float32)
    """

    __slots__ = ("_frame",)

    def __init__(self, y: Any, u: Any, v: Any, *, matrix: Matrix = "bt601", full_range: bool = False) -> None:
        with Naming("YUV"):
            self._describe({"y": y, "u": u, "v": v}, lambda *planes: planes, matrix, full_range)

    def _describe(
        self, sources: dict[str, Any], planes_of: Callable[..., Planes], matrix: object, full_range: object
    ) -> None:
        colours = choice("matrix", matrix, _core.MATRICES), flag("full_range", full_range)
        is_on_loan = False

        def opened() -> Frame:
            nonlocal is_on_loan
            given = [_bytes_of(x, name) for name, x in sources.items()]
            is_on_loan = any(x.is_on_loan for x in given)
            return Frame(planes_of(*[x.read() for x in given]), *colours, given[0])

        frame = opened()
        # A tensor's memory may have moved by the time of the call.
        self._frame: Callable[[], Frame] = opened if is_on_loan else lambda: frame

    @classmethod
    def from_buffer(
        cls,
        buffer: Any,
        format: Literal["nv12", "nv21", "i420", "yuyv"],
        *,
        size: Sizes | None = None,
        matrix: Matrix = "bt601",
        full_range: bool = False,
    ) -> "YUV":
        """The frame in one array: (h * 3 // 2, w) for "nv12", "nv21" and "i420", and (h, w, 2) for "yuyv".

        `size` is the picture's (h, w), if the buffer is padded at the right or below each plane.

        >>> frame = pyacl.YUV.from_buffer(np.zeros((1080 * 3 // 2, 1920), np.uint8), "nv12", matrix="bt709")
        >>> frame
        YUV(<1080x1920, 4:2:0>, matrix='bt709', full_range=False)
        """
        with Naming("YUV.from_buffer"):
            name = choice("format", format, ("nv12", "nv21", "i420", "yuyv"))
            shown = None if size is None else per_axis("size", size, 2, integer)
            frame = cls.__new__(cls)
            frame._describe({"buffer": buffer}, functools.partial(_unpacked, name, shown), matrix, full_range)
            return frame

    def __reduce__(self) -> tuple[Any, ...]:
        frame = self._frame()
        options: dict[str, Any] = {"matrix": frame.chroma[0], "full_range": frame.chroma[1]}
        planes = [plane[..., 0] for plane in (frame.array, *frame.chroma_planes)]
        return functools.partial(YUV, **options), tuple(planes)

    def __repr__(self) -> str:
        frame = self._frame()
        (height, width, _), (matrix, full_range, shares_rows, shares_columns) = frame.shape, frame.chroma
        sampling = "4:2:0" if shares_rows else "4:2:2" if shares_columns else "4:4:4"
        return f"YUV(<{height}x{width}, {sampling}>, matrix={matrix!r}, full_range={full_range})"
