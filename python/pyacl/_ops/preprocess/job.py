"""The checked arguments of `preprocess`, and running them on the CPU or a device."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.cuda import CudaArray, CudaCall, Stream
from ..._arrays.device_array import DeviceArray, download, empty, upload
from ..._arrays.devices import Device
from ..._arrays.pillow import Strips
from ..._base.dtypes import numpy_dtype
from ..._base.layout import Shape, memory_order
from ..._base.quant import Quant
from ..._run.cache import Cacheable, Key
from ..._run.cuda import address_of_out
from ..scale import Box
from .images import Images
from .placement import Framing
from .yuv import YUV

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
    def lacks_rescale(self) -> bool:
        if self.rescale is not None or "int" not in self.input_dtype:
            return False
        return max(self.std, default=1) < 1 or 0 < max(map(abs, self.mean), default=0) < 1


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

    def run(
        self, images: Images, orientations: list[int], boxes: Boxes, result: Any, device: Device | None
    ) -> None:
        """There is a box for each result, and an image for each or for all."""
        if device is None:
            batch = result.transpose(0, 2, 3, 1) if self.spec.planar_output else result
            self._native.run_on_host(
                images.pictures(orientations, len(boxes) // len(orientations)), boxes, batch
            )
            return
        is_usable = isinstance(result, DeviceArray) and not any(result is array for array in images.arrays)
        computed = result if is_usable else empty(result.shape, self.out_dtype, device)
        sources = _each_once(images, lambda x: _on_device(x, images, device))
        self._launch(images, orientations, boxes, device, sources, computed._buffer, None)
        if isinstance(result, DeviceArray):
            result._buffer = computed._buffer
        else:
            download(computed, result)

    def run_in_cuda(
        self, images: Images, orientations: list[int], boxes: Boxes, out: CudaArray | None
    ) -> Any:
        """The result, as an array of the images' library."""
        first, shape = images.arrays[0], self.result_shape(len(boxes))
        if 0 in shape:
            return first.library.empty(shape, self.out_dtype, first.array)
        call = CudaCall(first)
        sources = _each_once(images, lambda x: _in_cuda(x, images, call))
        inputs = zip([source[0] for source in sources], images.arrays, strict=True)
        address = out and address_of_out(out, (0, 1, 2, 3), inputs)
        result = None if address else first.library.empty(shape, self.out_dtype, first.array)
        self._launch(
            images,
            orientations,
            boxes,
            first.device,
            sources,
            address or call.address_of(result),
            call.stream,
        )
        call.finish()
        if out and not address:
            first.library.assign(out.array, result)
        return result

    def _launch(
        self,
        images: Images,
        orientations: list[int],
        boxes: Boxes,
        device: Device,
        sources: list[Source],
        batch: _core.Buffer | int,
        stream: Stream | None,
    ) -> None:
        is_shared = len(orientations) == 1
        for index, x in enumerate(images.arrays):
            memory, (height, width, channels), is_planar = sources[index]
            outer, inner = (channels, 1) if is_planar else (1, channels)
            tensor = (self.spec.input_dtype, outer, (height, width), inner)
            if is_shared:
                uses = [(0, orientations[0], box) for box in boxes]
            elif images.is_batch:
                uses = list(zip(range(len(boxes)), orientations, boxes, strict=True))
            else:
                uses = [(0, orientations[index], boxes[index])]
            chroma = x._chroma if type(x) is YUV else None
            self._native.run_on_device(
                device._native,
                memory,
                tensor,
                images.has_alpha(index),
                chroma,
                tuple(uses),
                batch,
                index,
                stream,
            )


def _each_once(images: Images, source_of: Callable[[Any], Source]) -> list[Source]:
    """A list may hold one image many times."""
    distinct = {id(x): x for x in images.arrays}
    sources = {key: source_of(x) for key, x in distinct.items()}
    return [sources[id(x)] for x in images.arrays]


def _image_shape(x: DeviceArray | CudaArray, images: Images) -> tuple[Shape, bool]:
    shape = x.shape[images.is_batch :]
    is_planar = images.channels_first and len(shape) == 3
    return (*shape[1:], shape[0]) if is_planar else (*shape, 1)[:3], is_planar


def _on_device(x: Any, images: Images, device: Device) -> Source:
    if type(x) is YUV:
        return (
            upload(np.concatenate(x._planes, axis=None), device)._buffer,
            (*x._planes[0].shape[:2], 3),
            True,
        )
    if isinstance(x, DeviceArray):
        return x._buffer, *_image_shape(x, images)
    array = x.rows(0, x.shape[0]) if type(x) is Strips else x
    is_planar = abs(array.strides[-1]) > abs(array.strides[-2])
    return (
        upload(np.moveaxis(array, -1, -3) if is_planar else array, device)._buffer,
        array.shape[-3:],
        is_planar,
    )


def _in_cuda(x: CudaArray, images: Images, call: CudaCall) -> Source:
    (shape, is_planar), order = _image_shape(x, images), tuple(range(len(x.shape)))
    if len(order) - images.is_batch == 3:  # its channels may lie at the other end than its layout has them
        *batch, a, b, c = order
        other = (*batch, b, c, a) if is_planar else (*batch, c, a, b)
        if memory_order(x.shape, x.strides) == other:
            order, is_planar = other, not is_planar
    return call.dense_address(x, order, x.lies_in(order)), shape, is_planar
