"""The checked arguments of `preprocess`, and running them on the CPU or a device."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from ... import _core
from ..._arrays.cuda import CudaArray, CudaCall, Stream
from ..._arrays.device_array import DeviceArray, download, empty, upload
from ..._arrays.devices import Device
from ..._base.dtypes import numpy_dtype
from ..._base.layout import Shape, memory_order
from ..._base.quant import Quant
from ..._jobs.specs import Box
from ..._run.cache import Cacheable, Key
from ..._run.cuda import address_of_out
from .images import Images
from .placement import Framing
from .yuv import Frame

Boxes = tuple[Box | None, ...]
#: Images on a device: their buffer or address, the (H, W, C) of each, and whether channels lie first.
Source = tuple[Any, Shape, bool]


class PreprocessSpec(NamedTuple):
    framing: Framing
    method: str
    antialias: bool | None
    input_dtype: str
    output_dtype: str
    channels: int
    planar_output: bool
    has_boxes: bool
    sources: tuple[int, ...]
    border_value: tuple[float, ...]
    rescale: float | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    out_quant: Quant | None

    @property
    def may_lack_rescale(self) -> bool:
        """The plan refuses the statistics that leave no doubt."""
        is_plain = self.rescale is None and "int" in self.input_dtype
        return is_plain and 0 < max(map(abs, self.mean), default=0) < 1


class PreprocessJob(Cacheable):
    """Takes images of any size, and keeps the tables of the sizes that it meets."""

    def __init__(self, spec: PreprocessSpec) -> None:
        self.spec, self.out_dtype = spec, numpy_dtype(spec.output_dtype)
        self._native = _core.Preprocessor(spec)

    @property
    def key(self) -> Key:
        return PreprocessSpec, (), np.dtype(bool), self.spec

    @property
    def table_bytes(self) -> int:
        return self._native.table_bytes

    def result_shape(self, count: int) -> Shape:
        size, channels = self.spec.framing.size, len(self.spec.sources)
        shape = (count, channels, *size) if self.spec.planar_output else (count, *size, channels)
        if math.prod(filter(None, shape)) * self.out_dtype.itemsize > sys.maxsize:
            raise MemoryError(f"the result would have shape {shape}, which no machine can hold")
        return shape

    def check_boxes(self, images: Images, orientations: list[int], boxes: Boxes) -> None:
        """Refuses the first box that a run would, by its index."""
        for index, box in enumerate(boxes):
            height, width, _ = images.shape_of(min(index, len(images.operands) - 1))
            is_transposed = orientations[min(index, len(orientations) - 1)] >= 5
            try:
                self._native.check_box((width, height) if is_transposed else (height, width), box)
            except ValueError as error:
                text, name = str(error), f"box[{index}]"
                raise ValueError(name + text[3:] if text[:4] == "box " else f"for {name}, {text}") from None

    def run(
        self, images: Images, orientations: list[int], boxes: Boxes, result: Any, device: Device | None
    ) -> None:
        """There is a box for each result, and an image for each or for all."""
        if device is None or self._needs_host(images):
            computed = _core.empty(result.shape, self.out_dtype) if type(result) is DeviceArray else result
            self._native.run_on_host(
                images.pictures(orientations, len(boxes) // len(orientations)),
                boxes,
                computed.transpose(0, 2, 3, 1) if self.spec.planar_output else computed,
            )
            if computed is not result:
                result._buffer = upload(computed, result.device)._buffer
            return
        is_usable = isinstance(result, DeviceArray) and not any(result is x.array for x in images.operands)
        computed = result if is_usable else empty(result.shape, self.out_dtype, device)
        sources = _each_once(images, lambda index: _on_device(images, index, device))
        self._launch(images, orientations, boxes, device._native, sources, computed._buffer, None)
        if isinstance(result, DeviceArray):
            result._buffer = computed._buffer
        else:
            download(computed, result)

    def _needs_host(self, images: Images) -> bool:
        """The devices' kernel has only Pillow's alpha, and only frames of bytes with repeated chroma."""
        return (not self.spec.framing.like and any(map(images.has_alpha, images.pillows))) or any(
            type(x) is Frame and (x.chroma.bits > 8 or x.chroma.is_scaled) for x in images.operands
        )

    def run_in_cuda(
        self, first: CudaArray, images: Images, orientations: list[int], boxes: Boxes, out: CudaArray | None
    ) -> Any:
        """The result, as an array of the images' library."""
        shape = self.result_shape(len(boxes))
        if 0 in shape:
            return first.library.empty(shape, self.out_dtype, first.array)
        call = CudaCall(first)
        sources = _each_once(images, lambda index: _in_cuda(images, index, call))
        inputs = zip([source[0] for source in sources], images.operands, strict=True)
        address = out and address_of_out(out, (0, 1, 2, 3), inputs)
        result = None if address else first.library.empty(shape, self.out_dtype, first.array)
        batch = address or call.address_of(result)
        call.run(self._launch, images, orientations, boxes, first.context, sources, batch)
        if out and not address:
            first.library.assign(out.array, result)
        return result

    def _launch(
        self,
        images: Images,
        orientations: list[int],
        boxes: Boxes,
        device: _core.AnyDevice,
        sources: list[Source],
        batch: _core.Buffer | int,
        stream: Stream | None,
    ) -> None:
        is_shared = len(orientations) == 1
        for index, x in enumerate(images.operands):
            memory, (height, width, channels), is_planar = sources[index]
            outer, inner = (channels, 1) if is_planar else (1, channels)
            tensor = (self.spec.input_dtype, outer, (height, width), inner)
            if is_shared:
                uses = [(0, orientations[0], box) for box in boxes]
            elif images.is_batch:
                uses = list(zip(range(len(boxes)), orientations, boxes, strict=True))
            else:
                uses = [(0, orientations[index], boxes[index])]
            chroma = x.chroma if type(x) is Frame else None
            self._native.run_on_device(
                device,
                memory,
                tensor,
                images.has_alpha(index),
                chroma,
                tuple(uses),
                batch,
                index,
                stream,
            )


def _each_once(images: Images, source_of: Callable[[int], Source]) -> list[Source]:
    """A list may hold one image many times."""
    keys = [id(images.pillows.get(index, x.array)) for index, x in enumerate(images.operands)]
    places = {key: index for index, key in enumerate(keys)}
    sources = {key: source_of(index) for key, index in places.items()}
    return [sources[key] for key in keys]


def _on_device(images: Images, index: int, device: Device) -> Source:
    x, shape = images.operands[index], images.shape_of(index)
    if type(x) is Frame:
        return upload(np.concatenate((x.array, *x.chroma_planes), axis=None), device)._buffer, shape, True
    if x.place == "opencl":
        return x.array._buffer, shape, images.channels_first[index]
    array = images.pixels(index)
    is_planar = abs(array.strides[-1]) > abs(array.strides[-2])
    return upload(np.moveaxis(array, -1, -3) if is_planar else array, device)._buffer, shape, is_planar


def _in_cuda(images: Images, index: int, call: CudaCall) -> Source:
    x = cast(CudaArray, images.operands[index])
    is_planar, order = images.channels_first[index], tuple(range(len(x.shape)))
    if len(order) - images.is_batch == 3:  # its channels may lie at the other end than its layout has them
        *batch, a, b, c = order
        other = (*batch, b, c, a) if is_planar else (*batch, c, a, b)
        if memory_order(x.shape, x.strides) == other:
            order, is_planar = other, not is_planar
    return call.dense_address(x, order, x.lies_in(order)), images.shape_of(index), is_planar
