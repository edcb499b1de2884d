"""The images of a call of `preprocess`: one image, a list of them, or a batch."""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays.device_array import DeviceArray
from ..._arrays.devices import Device
from ..._arrays.foreign import Restore, is_dask_array, to_numpy
from ..._arrays.pillow import FromPillow, check_colours
from ..._base.arguments import MAX_EXTENT
from ..._base.dtypes import dtype_name, native
from ..._base.errors import show
from ..._base.layout import Shape, parse_layout


class Images(NamedTuple):
    """Each of `arrays` is one image, or else the only one is a batch."""

    arrays: tuple[Any, ...]
    is_batch: bool
    channels_first: bool
    channels: int
    dtype: np.dtype[Any]
    restore: Restore | None

    @property
    def total(self) -> int:
        return int(self.arrays[0].shape[0]) if self.is_batch else len(self.arrays)

    @property
    def home(self) -> Device | None:
        """The OpenCL device that holds them, if any."""
        places = {array.device if isinstance(array, DeviceArray) else None for array in self.arrays}
        if len(places) > 1:
            raise ValueError("images are on different devices; move them to one")
        return places.pop()

    def size_of(self, array: Any) -> Shape:
        """The (h, w) of one of `arrays`."""
        shape: Shape = array.shape[self.is_batch :]
        return shape[-2:] if self.channels_first else shape[:2]

    def channels_last(self) -> tuple[Any, ...]:
        """A view of each host image as (H, W, C)."""
        images = self.arrays[0] if self.is_batch else self.arrays
        order = (1, 2, 0) if self.channels_first else None
        return tuple([x[..., None] if x.ndim == 2 else x.transpose(order) if order else x for x in images])


def gather_images(images: Any, layout: object) -> Images:
    has_batch_axis, letters = _image_letters("HWC" if layout is None else layout)
    is_list = isinstance(images, list | tuple) and not _is_nested_numbers(
        images, has_batch_axis + len(letters)
    )
    if is_list and not images:
        raise ValueError(
            "images is an empty list, whose channels are unknown; pass an empty array and its layout"
        )
    arrays, restores, modes = [], [], {}
    for index, image in enumerate(images if is_list else [images]):
        array, restore = _operand(image, index if is_list else None)
        if isinstance(restore, FromPillow):
            restore.check_use(_label(index if is_list else None), (0, 1), blends=True)
            modes[index] = restore.mode
            if array.ndim == 3 and letters == "CHW":
                array = array.transpose(2, 0, 1)
        arrays.append(array)
        restores.append(restore)
    is_batch = has_batch_axis and not is_list and not modes

    name, dtype = dtype_name(arrays[0].dtype, "images"), native(arrays[0].dtype)
    channels = None
    for index, array in enumerate(arrays):
        shape = array.shape
        count = _channel_count(shape, "HWC" if index in modes and letters == "HW" else letters, is_batch)
        channels = channels if index else count
        looks_planar = layout is None and len(shape) == 3 and shape[0] <= 4 < shape[2]
        if count is not None and count == channels and array.dtype is dtype and not looks_planar:
            continue
        label = _label(index if is_list else None)
        if count is None:
            raise _bad_shape(label, shape, layout or "HWC", is_list)
        if looks_planar:
            raise ValueError(
                f"{label} has shape {shape}, which may have its channels first; pass layout='CHW' or 'HWC'"
            )
        if count != channels:
            raise ValueError(f"{label} has {count} channels and images[0] has {channels}; they must agree")
        if dtype_name(array.dtype, label) != name:
            raise TypeError(f"{label} has dtype {array.dtype} and images[0] has {name}; they must agree")
    check_colours(modes)
    return Images(tuple(arrays), is_batch, letters == "CHW", channels or 0, dtype, restores[0])


def _label(index: int | None) -> str:
    return "images" if index is None else f"images[{index}]"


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


def _operand(image: Any, index: int | None) -> tuple[Any, Restore | None]:
    if (type(image) is np.ndarray and image.dtype.kind != "b") or isinstance(image, DeviceArray):
        return image, None
    if is_dask_array(image):
        raise TypeError(f"{_label(index)} is a Dask array; call preprocess on its blocks, through map_blocks")
    return to_numpy(image, _label(index))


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
