"""The images of a call of `preprocess`: one image, a list of them, or a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._arrays.cuda import CudaArray, in_cuda
from ..._arrays.device_array import DeviceArray
from ..._arrays.devices import Device
from ..._arrays.foreign import Restore, is_dask_array, is_instance, to_numpy
from ..._arrays.pillow import FromPillow, Strips, check_colours, exif_orientation, open_pillow
from ..._base.arguments import MAX_EXTENT, as_sequence, integer
from ..._base.dtypes import dtype_name, native
from ..._base.errors import show
from ..._base.layout import Shape, parse_layout
from .yuv import YUV, Chroma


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
    """Each of `arrays` is one image, or else the only one is a batch."""

    #: A host array is (H, W, C) or (N, H, W, C). The others are arrays on a device, YUV frames and Strips.
    arrays: tuple[Any, ...]
    is_batch: bool
    channels_first: bool  # of the arrays on a device
    channels: int  # an image may have more, or one for all
    dtype: np.dtype[Any]
    restore: Restore | None
    pillows: dict[int, Any]  # by their places

    @property
    def total(self) -> int:
        return int(self.arrays[0].shape[0]) if self.is_batch else len(self.arrays)

    @property
    def home(self) -> Device | None:
        """The device that holds them, if any."""
        places = {
            (x.device, getattr(x, "library", None))
            if isinstance(x, DeviceArray | CudaArray)
            else (None, None)
            for x in self.arrays
        }
        if len(places) > 1:
            raise ValueError(
                "images are on different devices, or of different libraries there; move them to one"
            )
        return places.pop()[0]

    def has_alpha(self, index: int) -> bool:
        return index in self.pillows and FromPillow(self.pillows[index].mode).has_alpha

    def orientations(self, orientation: object) -> list[int]:
        """An EXIF code for each."""
        if orientation is None:
            return [1] * self.total
        if isinstance(orientation, str):
            if orientation != "exif":
                raise ValueError(f"orientation is {show(orientation)}; it must be 'exif' or from 1 to 8")
            if len(self.pillows) < self.total:
                raise ValueError("orientation is 'exif', but only Pillow images have a tag; pass the codes")
            return [exif_orientation(image) for image in self.pillows.values()]
        codes = as_sequence(orientation)
        if codes is not None and len(codes) != self.total:
            raise ValueError(
                f"orientation has {len(codes)} codes for {self.total} images; give one, or one each"
            )
        return [integer("orientation", code, 1, 8) for code in codes or [orientation] * self.total]

    def pictures(self, orientations: list[int], uses: int) -> tuple[Picture, ...]:
        """Each will be read so many times."""
        images = self.arrays[0] if self.is_batch else self.arrays
        return tuple([_picture(x, orientations[i], self.has_alpha(i), uses) for i, x in enumerate(images)])


def _picture(x: Any, orientation: int, has_alpha: bool, uses: int) -> Picture:
    if type(x) is YUV:
        return Picture(x._planes[0], orientation, False, x._chroma, x._planes[1:])
    if type(x) is not Strips:
        return Picture(x, orientation, has_alpha)
    # Only bytes are scaled as they lie whatever their orientation, and so row by row.
    if x.dtype.itemsize == 1 and uses <= 4 and min(x.shape[:2]) > 1:
        return Picture(x.outline(), orientation, has_alpha, read_rows=x.rows)
    return Picture(x.rows(0, x.shape[0]), orientation, has_alpha)


def gather_images(images: Any, layout: object, may_differ: bool) -> Images:
    """With `may_differ`, the images need not have the same number of channels."""
    has_batch_axis, letters = _image_letters("HWC" if layout is None else layout)
    is_list = isinstance(images, list | tuple) and not _is_nested_numbers(
        images, has_batch_axis + len(letters)
    )
    if is_list and not images:
        raise ValueError(
            "images is an empty list, whose channels are unknown; pass an empty array and its layout"
        )
    arrays, pillows, first_restore = [], {}, None
    is_batch, dtype, channels, first_colour = False, np.dtype(np.uint8), 1, None
    for index, image in enumerate(images if is_list else [images]):
        label = f"images[{index}]" if is_list else "images"
        array, restore = _operand(image, label)
        if isinstance(restore, FromPillow) and type(array) is not YUV:
            restore.check_use(label, (0, 1), blends=True)
            pillows[index] = image
        knows_axes = index in pillows or type(array) is YUV
        is_batch = has_batch_axis and not is_list and not knows_axes
        shape, own_dtype = (
            ((*array._planes[0].shape[:2], 3), array._planes[0].dtype)
            if type(array) is YUV
            else (array.shape, array.dtype)
        )
        if index == 0:
            dtype_name(own_dtype, "images")
            dtype, first_restore = native(own_dtype), restore
        count = _channel_count(shape, "HWC" if knows_axes else letters, is_batch)
        if count is None:
            raise _bad_shape(label, shape, layout or "HWC", is_list)
        if layout is None and not knows_axes and len(shape) == 3 and shape[0] <= 4 < shape[2]:
            raise ValueError(
                f"{label} has shape {shape}, which may have its channels first; pass layout='CHW' or 'HWC'"
            )
        if count != 1 and first_colour is None:
            channels, first_colour = count, index
        elif count not in (1, channels):
            if not may_differ:
                raise ValueError(
                    f"{label} has {count} channels and images[{first_colour}] has {channels}; "
                    "they must agree, unless channels= picks from them"
                )
            channels = min(channels, count)
        if own_dtype is not dtype and dtype_name(own_dtype, label) != dtype_name(dtype):
            raise TypeError(
                f"{label} has dtype {own_dtype} and images[0] has {dtype_name(dtype)}; they must agree"
            )
        if type(array) is np.ndarray and len(shape) == 2 + is_batch:
            array = array[..., None]
        elif type(array) is np.ndarray and letters == "CHW" and not knows_axes:
            array = array.transpose((0, 2, 3, 1) if is_batch else (1, 2, 0))
        arrays.append(array)
    if pillows:
        check_colours({index: image.mode for index, image in pillows.items()})
    return Images(tuple(arrays), is_batch, letters == "CHW", channels, dtype, first_restore, pillows)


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


def _operand(image: Any, label: str) -> tuple[Any, Restore | None]:
    if (type(image) is np.ndarray and image.dtype.kind != "b") or isinstance(image, DeviceArray):
        return image, None
    if type(image) is YUV:
        return image, image._restore
    if resident := in_cuda(image, label):
        return resident, None
    if is_instance(image, "PIL.Image", "Image"):
        return open_pillow(image, label)
    if is_dask_array(image):
        raise TypeError(f"{label} is a Dask array; call preprocess on its blocks, through map_blocks")
    return to_numpy(image, label)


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
