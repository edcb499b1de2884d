"""The images of a call of `preprocess`: one image, a list of them, or a batch."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._arrays.containers import operand
from ..._arrays.cuda import CudaArray
from ..._arrays.device_array import upload
from ..._arrays.operand import InMemory, OnDevice, Operand, Wrapped
from ..._arrays.pillow import Strips
from ..._base.arguments import MAX_EXTENT, as_sequence, integer
from ..._base.dtypes import dtype_name, native
from ..._base.errors import show
from ..._base.layout import Shape, parse_layout
from .viewer import as_viewed, exif_orientation
from .yuv import YUV, Chroma, Frame, cuda_arrays


class Picture(NamedTuple):
    """One image on the host, as `_core` takes it."""

    pixels: Any  # (H, W, C), or the luma as (H, W, 1)
    orientation: int = 1
    has_alpha: bool = False
    chroma: Chroma | None = None
    chroma_planes: tuple[Any, ...] = ()
    #: If `pixels` only outlines the image, what gives its rows from a top to a bottom.
    read_rows: Callable[[int, int], Any] | None = None


class Images(NamedTuple):
    """Each of `operands` is one image, or else the only one is a batch."""

    operands: list[Operand]
    is_batch: bool
    channels_first: list[bool]
    channels: int  # an image may have more, or one for all
    dtype: np.dtype[Any]
    pillows: dict[int, Any]  # as they were given, by their places

    @property
    def total(self) -> int:
        return self.operands[0].shape[0] if self.is_batch else len(self.operands)

    @property
    def nbytes(self) -> int:
        return sum(
            x.nbytes if type(x) is Frame else math.prod(x.shape) * x.dtype.itemsize for x in self.operands
        )

    def check_together(self) -> None:
        homes = {
            (arrays[0].library, arrays[0].ordinal) if (arrays := cuda_arrays(x)) else x.device
            for x in self.operands
        }
        if len(homes) > 1:
            raise ValueError(
                "images are on different devices, or of different libraries there; move them to one"
            )

    def as_float32(self) -> "Images":
        """Copies, which lie where the images do and give the same kind of result."""
        dtype = np.dtype(np.float32)

        def converted(x: Operand) -> Operand:
            if isinstance(x, CudaArray):
                return x.beside(x.array, x.name, dtype)
            values = x.read().astype(dtype)
            return OnDevice(upload(values, x.device), x.name) if x.device else Wrapped(values, x.name, x.wrap)

        return self._replace(operands=list(map(converted, self.operands)), dtype=dtype)

    def shape_of(self, index: int) -> Shape:
        """The (H, W, C) of each image of that operand, as it is stored."""
        shape = self.operands[index].shape[self.is_batch :]
        return (*shape[1:], shape[0]) if self.channels_first[index] else (*shape, 1)[:3]

    def pixels(self, index: int) -> Any:
        """An operand's values on the host, with their channels last."""
        array = self.operands[index].read()
        if array.ndim == 2 + self.is_batch:
            return array[..., None]
        if self.channels_first[index]:
            return array.transpose((0, 2, 3, 1) if self.is_batch else (1, 2, 0))
        return array

    def has_alpha(self, index: int) -> bool:
        metadata = self.operands[index].metadata
        return metadata is not None and metadata.has_alpha

    def orientations(self, orientation: object, has_coordinates: bool) -> list[int]:
        """An EXIF code for each. `has_coordinates` is whether the caller counts pixels of the source."""
        if orientation is None:
            codes = [1] * self.total
            for index, image in self.pillows.items():
                codes[index] = exif_orientation(image)
                if has_coordinates and codes[index] != 1:
                    raise ValueError(
                        f"{self.operands[index].name} has the EXIF orientation {codes[index]}, so a box or a "
                        "letterbox could mean it either way; pass orientation='exif' for the upright image, "
                        "or orientation=1 for the image as it is stored"
                    )
            return codes
        if isinstance(orientation, str):
            if orientation != "exif":
                raise ValueError(f"orientation is {show(orientation)}; it must be 'exif' or from 1 to 8")
            if len(self.pillows) < self.total:
                raise ValueError("orientation is 'exif', but only Pillow images have a tag; pass the codes")
            return self.orientations(None, False)
        given = as_sequence(orientation)
        if given is not None and len(given) != self.total:
            raise ValueError(
                f"orientation has {len(given)} codes for {self.total} images; give one, or one each"
            )
        return [integer("orientation", code, 1, 8) for code in given or [orientation] * self.total]

    def pictures(self, orientations: list[int], uses: int) -> tuple[Picture, ...]:
        """Each will be read so many times."""
        if self.is_batch:
            return tuple(map(Picture, self.pixels(0), orientations))
        return tuple([self._picture(index, code, uses) for index, code in enumerate(orientations)])

    def _picture(self, index: int, orientation: int, uses: int) -> Picture:
        x = self.operands[index]
        if type(x) is Frame:
            planes = x.host_planes()
            return Picture(planes[0], orientation, False, x.chroma, planes[1:])
        # Only bytes are scaled as they lie whatever their orientation, and so row by row.
        if type(x.array) is Strips and x.dtype.itemsize == 1 and uses <= 4 and min(x.shape[:2]) > 1:
            return Picture(x.array.outline(), orientation, self.has_alpha(index), read_rows=x.array.rows)
        return Picture(self.pixels(index), orientation, self.has_alpha(index))


def gather_images(images: Any, layout: object, may_differ: bool, may_be_labels: bool) -> Images:
    """With `may_differ`, the images need not have the same number of channels."""
    has_batch_axis, letters = (False, "HWC") if layout is None else _image_letters(layout)
    is_list = isinstance(images, list | tuple) and not _is_nested_numbers(
        images, has_batch_axis + len(letters)
    )
    if is_list and not images:
        raise ValueError(
            "images is an empty list, whose channels are unknown; pass an empty array and its layout"
        )
    names = [f"images[{index}]" for index in range(len(images))] if is_list else ["images"]
    operands, pillows = _opened(images if is_list else [images], names, letters, may_be_labels)
    dtype_name(operands[0].dtype, "images")
    dtype, channels_first = native(operands[0].dtype), []
    is_batch, channels, first_colour = False, 1, None
    for index, x in enumerate(operands):
        shape, knows_axes = x.shape, index in pillows or type(x) is Frame
        is_batch = has_batch_axis and not is_list and not knows_axes
        count = _channel_count(shape, "HWC" if knows_axes else letters, is_batch)
        if count is None:
            raise _bad_shape(names[index], shape, layout or "HWC", is_list)
        if layout is None and not knows_axes and len(shape) == 3 and shape[0] <= 4 < shape[2]:
            raise ValueError(
                f"{names[index]} has shape {shape}, which may have its channels first; "
                "pass layout='CHW' or 'HWC'"
            )
        if count != 1 and first_colour is None:
            channels, first_colour = count, index
        elif count not in (1, channels):
            if not may_differ:
                raise ValueError(
                    f"{names[index]} has {count} channels and images[{first_colour}] has {channels}; "
                    "they must agree, unless channels= picks from them"
                )
            channels = min(channels, count)
        if x.dtype is not dtype and dtype_name(x.dtype, names[index]) != dtype_name(dtype):
            raise TypeError(
                f"{names[index]} has dtype {x.dtype} and images[0] has {dtype_name(dtype)}; they must agree"
            )
        channels_first.append(letters == "CHW" and not knows_axes and len(shape) == 3 + is_batch)
    return Images(operands, is_batch, channels_first, channels, dtype, pillows)


def _opened(
    images: Sequence[Any], names: list[str], letters: str, may_be_labels: bool
) -> tuple[list[Operand], dict[int, Any]]:
    """The operands, and the Pillow images among them."""
    pillow = getattr(sys.modules.get("PIL.Image"), "Image", ())
    pillows = {index: image for index, image in enumerate(images) if isinstance(image, pillow)}
    if not pillows:
        return [_operand(image, names[i], may_be_labels) for i, image in enumerate(images)], pillows
    opened = {
        i: _operand(image, names[i], may_be_labels) for i, image in enumerate(images) if i not in pillows
    }
    beside_rgb = any(
        type(x) is Frame or _channel_count(x.shape, letters, False) == 3 for x in opened.values()
    )
    for index, image in as_viewed(pillows, beside_rgb, may_be_labels).items():
        opened[index] = operand(image, names[index])
    return [opened[index] for index in range(len(images))], pillows


def _operand(image: Any, name: str, may_be_labels: bool) -> Operand:
    if type(image) is np.ndarray:
        return InMemory(image, name)
    if type(image) is YUV:
        return image._frame()
    x = operand(image, name).unrecorded()
    if x.place == "dask" and x.metadata is None:
        raise TypeError(f"{name} is a Dask array; call preprocess on its blocks, through map_blocks")
    declared = x.metadata.nodata() if x.metadata and not may_be_labels else None
    if declared and x.place in ("file", "dask"):  # the check and the run share one read
        x = InMemory(x.read(), name)
    if declared and ((x.array if x.place == "cuda" else x.read()) == declared[1]).any():
        raise ValueError(
            f"{name} holds its {declared[0]}, {declared[1]}, which would be blended as a number; "
            f"fill those pixels, or pass {name}.data if it is one"
        )
    return x


def _image_letters(layout: object) -> tuple[bool, str]:
    """Whether `layout` has a batch axis, and its letters without that."""
    letters = parse_layout(layout)
    has_batch_axis = letters[:1] not in "CHW"
    if letters[has_batch_axis:] not in ("HW", "HWC", "CHW"):
        raise ValueError(
            f"layout is {show(layout)}; it must be 'HWC', 'CHW', 'HW', or for a batch 'NHWC', 'NCHW' or 'NHW'"
        )
    return has_batch_axis, letters[has_batch_axis:]


def _is_nested_numbers(value: Any, most_axes: int) -> bool:
    for _ in range(most_axes):
        if not (isinstance(value, list | tuple) and value):
            break
        value = value[0]
    return isinstance(value, int | float | np.generic)


def _channel_count(shape: Shape, letters: str, is_batch: bool) -> int | None:
    """None if `shape` is not that of an image, or of a batch of them."""
    image = shape[is_batch:]
    if len(image) == 2 and (letters == "HW" or not is_batch):
        height, width, channels = *image, 1
    elif len(image) != 3 or letters == "HW":
        return None
    elif letters == "CHW":
        channels, height, width = image
    else:
        height, width, channels = image
    return channels if height and width and max(shape) <= MAX_EXTENT else None


def _bad_shape(label: str, shape: Shape, layout: object, is_list: bool) -> ValueError:
    if max(shape, default=0) > MAX_EXTENT:
        advice = f"no axis may be longer than {MAX_EXTENT}"
    elif 0 in shape:
        advice = "no spatial axis may be empty"
    elif len(shape) == 4 and not is_list:
        advice = "for a batch, pass layout='NHWC' or 'NCHW'"
    else:
        advice = "the layout must have one letter for each axis"
    return ValueError(f"{label} has shape {shape}, which does not fit layout {layout!r}; {advice}")
