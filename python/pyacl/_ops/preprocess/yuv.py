"""Frames as cameras and video decoders give them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast, final, get_args

import numpy as np

from ... import _core
from ..._arrays.containers import operand
from ..._arrays.cuda import CudaArray
from ..._arrays.operand import Array, Operand
from ..._base.arguments import Sizes, choice, flag, integer, per_axis
from ..._base.errors import Naming, show
from ..._base.layout import Shape
from ..._base.names import BufferFormat, ChromaRule, Matrix
from ..._base.public import Public
from .video_frames import planes_and_colours

#: NumPy's arrays, or one library's in CUDA memory.
Planes = tuple[Any, ...]
_BYTES = np.dtype(np.uint8)
_CHROMA_RULES, _FORMATS = get_args(ChromaRule), get_args(BufferFormat)


class Chroma(NamedTuple):
    """As cpp/plan/picture.h has it, and whether the planes are scaled before they are converted."""

    matrix: str
    full_range: bool
    row_shift: int
    column_shift: int
    bits: int
    is_scaled: bool


class Frame(Operand):
    """A frame in a call, with its RGB image's shape and dtype. `array` is the luma."""

    __slots__ = ("_first", "chroma", "cuda_planes", "planes")
    place = "memory"

    def __init__(self, planes: Planes, chroma: Chroma, first: Operand) -> None:
        """The planes' shapes give the shifts of `chroma`. Results are of the kind of `first`."""
        luma, blue, red = [tuple(plane.shape) for plane in planes]
        if len(luma) != 2 or 0 in luma:
            raise ValueError(f"y has shape {luma}; it must be (h, w), and not empty")
        height, width = luma
        half_height, half_width = (height + 1) // 2, (width + 1) // 2
        shifts = {(half_height, half_width): (1, 1), (height, half_width): (0, 1), (height, width): (0, 0)}
        if blue != red or blue not in shifts:
            raise ValueError(f"u and v have shapes {blue} and {red}; both must be one of {list(shifts)}")
        self.array, self.name, self.shape, self.dtype = planes[0], "images", (height, width, 3), _BYTES
        self.planes, self._first, self.metadata = planes, first, None
        self.cuda_planes = list(map(first.alike, planes)) if isinstance(first, CudaArray) else []
        self.chroma = Chroma(*chroma[:2], *shifts[blue], *chroma[4:])

    @property
    def nbytes(self) -> int:
        return sum(math.prod(plane.shape) for plane in self.planes) * self._first.dtype.itemsize

    def host_planes(self) -> Planes:
        """Each as (H, W, 1)."""
        return tuple([plane[..., None] for plane in self.planes])

    def wrap(self, result: Array) -> Any:
        return self._first.wrap(result)

    def new_result(self, *arguments: Any) -> tuple[Any, Any]:
        return self._first.new_result(*arguments)


def _arrays_of(given: list[Operand]) -> list[Any]:
    """What is in CUDA memory stays there."""
    home = next((x for x in given if isinstance(x, CudaArray)), None)
    if home is None:
        return [x.read() for x in given]
    for x in given:
        if not home.is_beside(x):
            raise ValueError(f"{home.name} is {home}, but {x.name} is not; move the planes to one place")
    return [x.array for x in given]


def cuda_arrays(x: Operand) -> list[CudaArray]:
    """Those that hold it: none, itself or a frame's planes."""
    return x.cuda_planes if type(x) is Frame else [x] if isinstance(x, CudaArray) else []


def _checked_bits(bits: object, planes: list[Operand]) -> int:
    first = planes[0]
    for x in planes:
        if x.dtype.kind != "u" or x.dtype.itemsize > 2:
            raise TypeError(f"{x.name} has dtype {x.dtype}; it must be uint8 or uint16")
        if x.dtype.itemsize != first.dtype.itemsize:
            raise TypeError(
                f"{x.name} has dtype {x.dtype} and {first.name} has {first.dtype}; they must agree"
            )
    if first.dtype.itemsize == 1 and (bits is None or integer("bits", bits) == 8):
        return 8
    if first.dtype.itemsize == 1 or bits is None or integer("bits", bits) not in (10, 12, 16):
        allowed = "8 or None" if first.dtype.itemsize == 1 else "10, 12 or 16"
        raise ValueError(f"bits is {show(bits)}; for samples of {first.dtype.name} it must be {allowed}")
    return integer("bits", bits)


def _unpacked(format: str, size: Shape | None, buffer: Any) -> Planes:
    """The planes of the picture of that size, at the top left of a buffer."""
    is_packed = format in ("yuyv", "uyvy")
    shape = tuple(buffer.shape)
    fits = shape[2:] == (2,) if is_packed else len(shape) == 2 and shape[0] % 3 == 0
    if not fits or shape[1] % 2 or 0 in shape:
        wanted = "(h, w, 2) with an even w" if is_packed else "(h * 3 // 2, w) with even h and w"
        raise ValueError(f"buffer has shape {shape}; for {format!r} it must be {wanted}")
    rows, stride = shape[0] if is_packed else shape[0] * 2 // 3, shape[1]
    height, width = size or (rows, stride)
    if height > rows or width > stride:
        raise ValueError(f"size is {size}, but the buffer has room for only {(rows, stride)}")
    if is_packed:
        luma = int(format == "uyvy")
        y, u, v = buffer[..., luma], buffer[:, ::2, 1 - luma], buffer[:, 1::2, 1 - luma]
    elif format == "i420":
        row_step, step = (
            buffer if isinstance(buffer, np.ndarray) else cast(CudaArray, operand(buffer, "buffer"))
        ).strides
        if row_step > stride * step > 0:
            raise ValueError(
                "buffer has gaps between its rows, and a cut through I420 loses the places of its chroma; "
                "pass the whole buffer, with size=(h, w) for the picture in it"
            )
        y, (u, v) = buffer[:rows], buffer[rows:].reshape(2, rows // 2, -1)
    else:
        y, u, v = buffer[:rows], buffer[rows:, ::2], buffer[rows:, 1::2]
    if format == "nv21":
        u, v = v, u
    if size is None:
        return y, u, v
    shown = np.s_[: height if is_packed else (height + 1) // 2, : (width + 1) // 2]
    return y[:height, :width], u[shown], v[shown]


@final
class YUV(metaclass=Public):
    """A frame, described by its planes, which `preprocess` takes for RGB bytes. Nothing is copied.

    Args:
        y: The luma, (h, w), of uint8 or uint16, with any strides, on the host or in CUDA memory.
        u: The blue chroma: of the size of `y`, half as wide, or half as wide and high, rounded up.
        v: The red chroma, of the size of `u`.
        matrix: "bt601", which OpenCV assumes, "bt709", which HD video mostly has, or "bt2020".
        full_range: Whether luma runs from 0 to 255, as in JPEG, and not from 16 to 235.
        bits: For uint16, how many low bits a sample has: 10, 12 or 16.
        chroma: "repeated" scales the converted frame. "scaled" scales each plane and converts only the
            result, which is several times as fast where the frame shrinks.

    >>> white = pyacl.YUV(np.full((4, 6), 235, np.uint8), *np.full((2, 2, 3), 128, np.uint8))
    >>> pyacl.preprocess(white, 1).ravel()
    array([255., 255., 255.], dtype=float32)
    """

    __slots__ = ("_frame",)

    def __init__(
        self,
        y: Any,
        u: Any,
        v: Any,
        *,
        matrix: Matrix = "bt601",
        full_range: bool = False,
        bits: int | None = None,
        chroma: ChromaRule = "repeated",
    ) -> None:
        with Naming("YUV"):
            self._describe({"y": y, "u": u, "v": v}, lambda *planes: planes, matrix, full_range, bits, chroma)

    def _describe(
        self,
        sources: dict[str, Any],
        planes_of: Callable[..., Planes],
        matrix: object,
        full_range: object,
        bits: object,
        chroma: object,
    ) -> None:
        colours = choice("matrix", matrix, _core.MATRICES), flag("full_range", full_range)
        is_scaled = choice("chroma", chroma, _CHROMA_RULES) == "scaled"
        is_on_loan = False

        def opened() -> Frame:
            nonlocal is_on_loan
            given = [operand(x, name).unrecorded() for name, x in sources.items()]
            is_on_loan = any(x.is_on_loan for x in given)
            meaning = Chroma(*colours, 0, 0, _checked_bits(bits, given), is_scaled)
            return Frame(planes_of(*_arrays_of(given)), meaning, given[0])

        frame = opened()
        # A tensor's memory may have moved by the time of the call.
        self._frame: Callable[[], Frame] = opened if is_on_loan else lambda: frame

    @classmethod
    def from_buffer(
        cls,
        buffer: Any,
        format: BufferFormat,
        *,
        size: Sizes | None = None,
        matrix: Matrix = "bt601",
        full_range: bool = False,
        bits: int | None = None,
        chroma: ChromaRule = "repeated",
    ) -> "YUV":
        """The frame in one array: (h, w, 2) for "yuyv" and "uyvy", and (h * 3 // 2, w) for the others.

        "p010" is "nv12" in uint16, with each sample in the high bits. `size` is the picture's (h, w), if the
        buffer is padded at the right or below each plane.

        >>> frame = pyacl.YUV.from_buffer(np.zeros((1080 * 3 // 2, 1920), np.uint8), "nv12", matrix="bt709")
        >>> frame
        YUV(<1080x1920, 4:2:0>, matrix='bt709', full_range=False)
        """
        with Naming("YUV.from_buffer"):
            name = choice("format", format, _FORMATS)
            shown = None if size is None else per_axis("size", size, 2, integer)
            if name == "p010":
                given = operand(buffer, "buffer")
                if given.dtype.name != "uint16":
                    raise TypeError(f"buffer has dtype {given.dtype}; for 'p010' it must be uint16")
                _checked_bits(16 if bits is None else bits, [given])
                bits = 16
            frame = cls.__new__(cls)
            frame._describe(
                {"buffer": buffer},
                functools.partial(_unpacked, name, shown),
                matrix,
                full_range,
                bits,
                chroma,
            )
            return frame

    @classmethod
    def from_frame(cls, frame: Any, *, chroma: ChromaRule = "repeated") -> "YUV":
        """A PyAV `VideoFrame`, with its own format, matrix and range. One that names no matrix is BT.601."""
        with Naming("YUV.from_frame"):
            (y, u, v), *colours = planes_and_colours(frame)
            result = cls.__new__(cls)
            result._describe(
                {"y": y, "u": u, "v": v}, lambda *planes: planes, colours[0], colours[1], colours[2], chroma
            )
            return result

    def _options(self) -> dict[str, Any]:
        chroma = self._frame().chroma
        options: dict[str, Any] = {"matrix": chroma.matrix, "full_range": chroma.full_range}
        return (
            options
            | ({"bits": chroma.bits} if chroma.bits > 8 else {})
            | ({"chroma": "scaled"} if chroma.is_scaled else {})
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(YUV, **self._options()), tuple(self._frame().planes)

    def __repr__(self) -> str:
        frame = self._frame()
        sampling = "4:2:0" if frame.chroma.row_shift else "4:2:2" if frame.chroma.column_shift else "4:4:4"
        options = ", ".join(f"{name}={value!r}" for name, value in self._options().items())
        return f"YUV(<{frame.shape[0]}x{frame.shape[1]}, {sampling}>, {options})"
