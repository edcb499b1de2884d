"""From decoded images to a model's input batch."""

from collections.abc import Sequence
from typing import Any

from . import _core, _device_array, _devices
from ._arguments import Sizes, choice, finite, flag, is_sequence
from ._device_array import DeviceArray
from ._devices import Device
from ._dtypes import BFLOAT16_BITS, dtype_name, requested_name
from ._errors import REFUSALS, named, show
from ._foreign import writable_view
from ._host import allocate
from ._images import Images, gather_images
from ._layout import Shape
from ._pipeline import Boxes, Pipeline, PreprocessSpec
from ._placement import as_lists, checked_framing
from ._quant import Quant, border_element, checked_quant
from ._scale import box_intervals, method_name

# Each channel has an entry in the plan, which is made before the result is allocated.
_MOST_CHANNELS = 1 << 20


def _per_channel(value: object) -> Sequence[object]:
    return value if is_sequence(value) else (value,)


def _checked_spec(
    images: Images,
    size: object,
    fit: object,
    resize: object,
    like: object,
    method: object,
    antialias: object,
    border_value: object,
    mean: object,
    std: object,
    rescale: object,
    swap_rb: object,
    dtype: object,
    out_quant: object,
    out_layout: object,
) -> PreprocessSpec:
    input_dtype, output_dtype = dtype_name(images.dtype), requested_name(dtype)
    if images.channels > _MOST_CHANNELS:
        raise ValueError(f"images has {images.channels} channels; at most {_MOST_CHANNELS} are allowed")
    letters = out_layout.upper().replace("YX", "HW") if isinstance(out_layout, str) else out_layout
    return PreprocessSpec(
        checked_framing(size, fit, resize, like),
        method_name(method),
        None if antialias is None else flag("antialias", antialias),
        input_dtype,
        output_dtype,
        images.channels,
        choice("out_layout", letters, ("NCHW", "NHWC")) == "NCHW",
        flag("swap_rb", swap_rb),
        tuple(float(border_element(value, input_dtype)) for value in _per_channel(border_value)),
        None if rescale is None else finite("rescale", rescale),
        tuple(finite("mean", value) for value in _per_channel(mean)),
        tuple(finite("std", value) for value in _per_channel(std)),
        None if out_quant is None else checked_quant("out_quant", out_quant, output_dtype),
    )


def _checked_boxes(box: Any, count: int) -> Boxes:
    """One for all `count` images, or one for each."""
    box = as_lists("box", box)
    first = as_lists("box", box[0]) if is_sequence(box) and box else ()
    if (count or box != []) and not (is_sequence(first) and first and is_sequence(first[0])):
        return (box_intervals(box, 2),)
    if len(box) != count:
        raise ValueError(f"box has {len(box)} boxes for {count} images; give one, or one per image")
    return tuple([box_intervals(as_lists("box", entry), 2) for entry in box])


def _device_of(images: Images, device: Any) -> tuple[Device | None, bool]:
    """Where the call runs, and whether the images are on an OpenCL device already."""
    places = {array.device if isinstance(array, DeviceArray) else None for array in images.arrays}
    if len(places) > 1:
        raise ValueError("images are on different devices; move them to one")
    place = places.pop()
    target = place if device is None else _devices.resolve(device)
    if place is not None and target != place:
        raise ValueError(
            f"device is {show(device)}, but images are on {place}; move them, or leave device out"
        )
    return target, place is not None


def _checked_out(out: Any, shape: Shape, dtype: str, device: Device | None, resident: bool) -> Any:
    if isinstance(out, DeviceArray):
        if out.device != device:
            raise ValueError(f"out is on {out.device}, but the call runs on {device or 'the CPU'}")
    elif resident:
        raise TypeError(f"out is a {type(out).__name__}, but images are on {device}; pass a DeviceArray")
    else:
        out = writable_view(out)
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}; it must have the result's, {shape}")
    if dtype_name(out.dtype, "out") != dtype:
        raise TypeError(f"out has dtype {dtype_name(out.dtype)}; it must have the result's, {dtype}")
    return out


def _execute(pipeline: Pipeline, images: Images, box: object, out: Any, device: Any) -> Any:
    target, resident = _device_of(images, device)
    shape = pipeline.result_shape(images.total)
    boxes = (None,) if box is None else _checked_boxes(box, shape[0])
    if out is not None:
        result = _checked_out(out, shape, pipeline.spec.output_dtype, target, resident)
    elif resident and target is not None:
        result = _device_array.empty(shape, pipeline.dtype, target)
    elif pipeline.dtype is BFLOAT16_BITS and images.restore is None:
        raise TypeError("a bfloat16 result needs NumPy's bfloat16: pip install ml_dtypes")
    else:
        result = allocate(shape, pipeline.dtype)
    if 0 not in shape:
        pipeline.run(images, boxes * (shape[0] // len(boxes)), result, target)
    if out is not None:
        return out
    return result if images.restore is None else images.restore(result)


def preprocess(
    images: Any,
    size: Sizes,
    *,
    fit: str = "stretch",
    resize: int | None = None,
    box: Any = None,
    method: str = "linear",
    antialias: bool | None = None,
    like: str | None = None,
    border_value: float | Sequence[float] = 0,
    rescale: float | None = None,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] = 1,
    swap_rb: bool = False,
    dtype: Any = "float32",
    out_quant: Quant | None = None,
    layout: str = "HWC",
    out_layout: str = "NCHW",
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Turns decoded images into a model's input batch, in one pass.

    Each image is fitted and scaled in its own dtype, then becomes `(value * rescale - mean) / std` in
    float32, and is stored as `dtype`. The result always has a batch axis.

    Args:
        images: One image, a list of images of any sizes, or a batch whose `layout` says so.
        size: The result's (h, w), or one int for both.
        fit: "stretch"; "crop", which covers `size` and keeps the centre; or "letterbox", which fits
            within it, centred on `border_value`.
        resize: With "crop", what the shorter side is scaled to.
        box: In place of `fit`, the part to stretch: ((top, bottom), (left, right)), or one per image.
        method: "nearest", "linear", "cubic", "lanczos" or "area".
        antialias: On by default, unless `like` names a library that has none.
        like: "pillow", "torch", "opencv" or "acl": gives that library's pixels. "pillow" with "crop" is
            torchvision's Resize then CenterCrop.
        border_value: What fills the margins, in the input's units and order of channels.
        rescale: A factor for the scaled values, such as 1 / 255.
        mean: One value, or one per channel of the result.
        std: Likewise.
        swap_rb: Whether to reverse the first three channels.
        dtype: The result's. An integer one is rounded and saturated.
        out_quant: How an integer result stands for the normalised values.
        layout: "HWC", "CHW" or "HW"; for a batch "NHWC", "NCHW" or "NHW".
        out_layout: "NCHW" or "NHWC".
        out: An array to fill and return.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where the images are.

    >>> photos = [np.zeros((375, 500, 3), np.uint8), np.full((640, 480, 3), 255, np.uint8)]
    >>> batch = pyacl.preprocess(photos, 224, fit="crop", resize=256, rescale=1 / 255, mean=0.5, std=0.5)
    >>> batch.shape, batch[:, 0, 0, 0]
    ((2, 3, 224, 224), array([-1.,  1.], dtype=float32))
    """
    try:
        gathered = gather_images(images, layout)
        per_channel = as_lists("border_value", border_value), as_lists("mean", mean), as_lists("std", std)
        arguments = (size, fit, resize, like, method, antialias, *per_channel, rescale, swap_rb, dtype,
                     out_quant, out_layout)  # fmt: skip
        key = (Pipeline, (gathered.channels,), gathered.dtype, arguments)
        pipeline = _core.find_job(*key) or Pipeline(_checked_spec(gathered, *arguments))
        result = _execute(pipeline, gathered, box, out, device)
    except REFUSALS as error:
        raise named("preprocess", error) from None
    if pipeline.reported_bytes != pipeline.table_bytes:
        pipeline.reported_bytes = pipeline.table_bytes
        _core.keep_job(*key, pipeline, None, pipeline.reported_bytes)
    return result
