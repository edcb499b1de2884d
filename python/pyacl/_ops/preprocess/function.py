"""`preprocess`, and the checks of its arguments."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np

from ... import _core
from ..._arrays.containers import operand
from ..._arrays.cuda import CudaArray
from ..._arrays.device_array import empty
from ..._arrays.devices import Device
from ..._arrays.operand import Array, Operand
from ..._arrays.stores import Store
from ..._arrays.tensors import is_being_compiled, uncompiled
from ..._base.arguments import BoxLike, Sizes, as_sequence, choice, finite, flag, integer, one_or_many
from ..._base.dtypes import DType, dtype_name, requested_name
from ..._base.errors import Naming, show
from ..._base.layout import Shape, parse_layout
from ..._base.names import Fit, FitLibrary, Library, Method
from ..._base.quant import Quant, border_element, checked_quant
from ..._run import cache
from ..._run.checks import checked_out, device_of_call
from ..scale import box_intervals, method_name
from .images import Images, gather_images
from .job import PreprocessJob, PreprocessSpec
from .placement import checked_framing
from .yuv import cuda_arrays

# Each channel has an entry in the plan, which is made before the result is allocated.
_MOST_CHANNELS = 1 << 20


def _sources(channels: object, swap_rb: bool, count: int) -> tuple[int, ...]:
    """The input's channel for each of the result's."""
    if channels is None:
        if swap_rb and count < 3:
            raise ValueError(f"swap_rb=True needs three channels or more, and the images have {count}")
        return (2, 1, 0, *range(3, count)) if swap_rb else tuple(range(count))
    if swap_rb:
        raise ValueError(f"channels is {show(channels)} and swap_rb is True; give one or the other")
    entries = as_sequence(channels)
    if entries is None:
        raise TypeError(
            f"channels is {show(channels)}; it must list the source of each channel, such as (2, 1, 0)"
        )
    if not 0 < len(entries) <= _MOST_CHANNELS:
        raise ValueError(f"channels has {len(entries)} entries; it must have from 1 to {_MOST_CHANNELS}")
    return tuple([integer("channels", entry, 0) for entry in entries])


def _prepare(
    channels: tuple[int],
    given_dtype: np.dtype[Any],
    size: object,
    fit: object,
    resize: object,
    like: object,
    fit_like: object,
    method: object,
    antialias: object,
    border_value: object,
    mean: object,
    std: object,
    rescale: object,
    swap_rb: object,
    sources: object,
    has_boxes: bool,
    output_dtype: str,
    out_quant: object,
    out_layout: object,
) -> PreprocessJob:
    input_dtype = dtype_name(given_dtype)
    if channels[0] > _MOST_CHANNELS:
        raise ValueError(f"images has {channels[0]} channels; at most {_MOST_CHANNELS} are allowed")
    spec = PreprocessSpec(
        checked_framing(size, fit, resize, like, fit_like),
        method_name(method),
        None if antialias is None else flag("antialias", antialias),
        input_dtype,
        output_dtype,
        channels[0],
        choice("out_layout", parse_layout(out_layout, "out_layout"), ("NCHW", "NHWC")) == "NCHW",
        has_boxes,
        _sources(sources, flag("swap_rb", swap_rb), channels[0]),
        tuple(border_element(value, input_dtype) for value in one_or_many(border_value)),
        None if rescale is None else finite("rescale", rescale),
        tuple(finite("mean", value) for value in one_or_many(mean)),
        tuple(finite("std", value) for value in one_or_many(std)),
        None if out_quant is None else checked_quant("out_quant", out_quant, output_dtype),
    )
    return PreprocessJob(spec)


def _listed_boxes(box: Any, count: int) -> Array | None:
    """One for each result of `count` images, unless `box` is a single one."""
    boxes = _plain_boxes(box)
    if boxes is None:
        entries = as_sequence(box)
        first = as_sequence(entries[0]) if entries else None
        if entries is None or (entries and not (first and as_sequence(first[0]) is not None)):
            return None
        checked = [box_intervals(entry, 2, f"box[{index}]") for index, entry in enumerate(entries)]
        boxes = np.array(checked, np.float64).reshape(-1, 2, 2)
    if count not in (1, len(boxes)):
        raise ValueError(f"box has {len(boxes)} boxes for {count} images; give one, or one per image")
    return boxes


def _plain_boxes(box: Any) -> Array | None:
    """Many boxes at once, if none needs a look of its own."""
    try:
        boxes = np.asarray(box)
    except (TypeError, ValueError, RuntimeError):
        return None
    is_plain = boxes.shape[1:] == (2, 2) and boxes.dtype.kind in "iuf" and np.isfinite(boxes).all()
    return boxes.astype(np.float64) if is_plain else None


def _on_host(box: Any) -> Any:
    """Boxes decide how the launch is cut and what is refused, so those in CUDA memory are awaited."""
    given = operand(box, "box") if hasattr(box, "__dlpack__") else None
    given = given and given.unrecorded()
    return given.library.on_host(given.array) if isinstance(given, CudaArray) else box


def _execute(
    job: PreprocessJob, images: Images, orientation: object, box: object, out: Any, device: Any
) -> Any:
    images.check_together()
    count, first = images.total, images.operands[0]
    job.result_shape(count)  # before anything is listed for each
    orientations = images.orientations(orientation, box is not None or job.spec.framing.fit == "letterbox")
    listed = boxes = None if box is None else _listed_boxes(box := _on_host(box), count)
    if box is not None and listed is None:
        boxes = np.broadcast_to(np.array(box_intervals(box, 2), np.float64), (count, 2, 2))
    shape = job.result_shape(count if boxes is None else len(boxes))
    home = next(iter(cuda_arrays(first)), first)
    if out is not None and home.place in ("memory", "file") and hasattr(out, "__dlpack__"):
        home = next(iter(cuda_arrays(operand(out, "out").unrecorded())), home)
    target = device_of_call(device, home)
    given = None if out is None else checked_out(out, shape, job.out_dtype, home, target)
    try:
        if isinstance(home, CudaArray):
            result = job.run_in_cuda(home, images, orientations, boxes, shape, cast(CudaArray | None, given))
        else:
            if isinstance(given, Store):
                result, memory = out, _core.empty(shape, job.out_dtype)
            else:
                result, memory = (out, given.array) if given else _new_batch(first, shape, job.out_dtype)
            if 0 not in shape:
                job.run(images, orientations, boxes, memory, target)
            if isinstance(given, Store):
                given.write(memory)
            elif result is None:
                result = first.wrap(memory)
    except ValueError:
        if listed is not None:
            job.check_boxes(images, orientations, listed)
        raise
    if given:
        given.note_written()
    return result if out is None else out


def _new_batch(first: Operand, shape: Shape, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """An array of the first image's kind, or None if one is to be made of the memory; and the memory."""
    if first.device:
        batch = empty(shape, dtype, first.device)
        return batch, batch
    batch, memory = first.new_result(shape, dtype, (0, 1, 2, 3))
    return batch, _core.empty(shape, dtype) if batch is None else memory


def preprocess(
    images: Any,
    size: Sizes,
    *,
    fit: Fit = "stretch",
    resize: int | None = None,
    box: BoxLike | Sequence[BoxLike] | None = None,
    method: Method = "linear",
    antialias: bool | None = None,
    like: Library | None = None,
    border_value: float | Sequence[float] = 0,
    rescale: float | None = None,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] = 1,
    swap_rb: bool = False,
    dtype: DType = "float32",
    out_quant: Quant | None = None,
    layout: str | None = None,
    out_layout: str = "NCHW",
    channels: Sequence[int] | None = None,
    orientation: int | Sequence[int] | Literal["exif"] | None = None,
    fit_like: FitLibrary | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Turns decoded images into a model's input batch, in one pass.

    Each image is fitted and scaled in its own dtype, then becomes `(value * rescale - mean) / std` in
    float32, and is stored as `dtype`. The result always has a batch axis.

    Args:
        images: One image, a list of images of any sizes, or a batch whose `layout` says so. An image
            may be a `YUV` frame. In a list, one channel is repeated to the others' count. Pillow's
            images are taken as a viewer shows them.
        size: The result's (h, w), or one int for both.
        fit: "stretch"; "crop", which covers `size` and keeps the centre; or "letterbox", which fits
            within it, centred on `border_value`.
        resize: With "crop", what the shorter side is scaled to.
        box: The part to take as the source: ((top, bottom), (left, right)), one per image, or any number
            for one image. It may pass the image's edges.
        method: "nearest", "linear", "cubic", "lanczos" or "area".
        antialias: On by default, unless `like` names a library that has none.
        like: "pillow", "pillow12", "torch", "opencv" or "acl": gives that library's pixels. Pillow's with
            "crop" are torchvision's Resize then CenterCrop.
        border_value: What fills the margins and lies past the edges that a box crosses, in the input's
            units and order of channels.
        rescale: A factor for the scaled values, such as 1 / 255.
        mean: One value, or one per channel of the result.
        std: Likewise.
        swap_rb: Whether to reverse the first three channels.
        dtype: The result's. An integer one is rounded and saturated.
        out_quant: How an integer result stands for the normalised values.
        layout: "HWC", "CHW" or "HW"; for a batch "NHWC", "NCHW" or "NHW". None means "HWC", but refuses
            a shape that looks like "CHW". A Pillow image's axes are known.
        out_layout: "NCHW" or "NHWC".
        channels: In place of `swap_rb`, the source of each channel: (2, 1, 0) makes RGB of BGRA.
        orientation: An EXIF code from 1 to 8, one per image, or "exif" for each Pillow image's own. None
            is a Pillow image's own too, but refuses a turned one under a `box` or "letterbox". All else
            speaks of the upright image.
        fit_like: Whose rounding of sizes and offsets to follow: "torchvision" or "transformers" with "crop",
            "ultralytics" with "letterbox".
        out: An array to fill and return.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where the images are.

    >>> photos = [np.zeros((375, 500, 3), np.uint8), np.full((640, 480, 3), 255, np.uint8)]
    >>> batch = pyacl.preprocess(photos, 224, fit="crop", resize=256, rescale=1 / 255, mean=0.5, std=0.5)
    >>> batch.shape, batch[:, 0, 0, 0]
    ((2, 3, 224, 224), array([-1.,  1.], dtype=float32))
    """
    if is_being_compiled():
        return uncompiled(_with_own_arguments, locals())
    with Naming("preprocess"):
        picks = isinstance(method, str) and method_name(method) == "nearest"
        gathered, output_dtype = (
            gather_images(images, layout, channels is not None, picks),
            requested_name(dtype),
        )
        if gathered.dtype.kind == "b" and not picks and "float" in output_dtype:
            gathered = gathered.as_float32()
        per_channel = one_or_many(border_value), one_or_many(mean), one_or_many(std)
        arguments = (size, fit, resize, like, fit_like, method, antialias, *per_channel, rescale, swap_rb,
                     channels, box is not None, output_dtype, out_quant, out_layout)  # fmt: skip
        key, job = cache.find((_prepare, (gathered.channels,), gathered.dtype, arguments), _prepare)
        if job.spec.may_lack_rescale:
            warnings.warn(
                "preprocess: mean suits values from 0 to 1, but the images are "
                f"{job.spec.input_dtype}; pass rescale=1 / their greatest value, or 1 if this is intended",
                stacklevel=2,
            )
        result = _execute(job, gathered, orientation, box, out, device)
    cache.keep(key, job)
    return result


def _with_own_arguments(variables: dict[str, Any]) -> Any:
    """torch's compiler adds variables of its own to a frame."""
    return preprocess(**{name: variables[name] for name in inspect.signature(preprocess).parameters})
