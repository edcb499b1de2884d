"""The checked arguments of `preprocess`, and running them on the CPU or a device."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.device_array import DeviceArray, download, empty, upload
from ..._arrays.devices import Device
from ..._arrays.pillow import Strips
from ..._base.dtypes import numpy_dtype
from ..._base.layout import Shape
from ..._base.quant import Quant
from ..._run.cache import Cacheable, Key
from ..scale import Box
from .images import Images
from .placement import Framing
from .yuv import YUV

Boxes = tuple[Box | None, ...]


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
        self._run_on_device(images, orientations, boxes, computed)
        if isinstance(result, DeviceArray):
            result._buffer = computed._buffer
        else:
            download(computed, result)

    def _run_on_device(
        self, images: Images, orientations: list[int], boxes: Boxes, batch: DeviceArray
    ) -> None:
        device, is_shared = batch.device, len(orientations) == 1
        sent: dict[int, tuple[DeviceArray, Shape, bool]] = {}  # a list may hold one image many times
        for index, x in enumerate(images.arrays):
            if id(x) not in sent:
                sent[id(x)] = _on_device(x, images, device)
            array, (height, width, channels), is_planar = sent[id(x)]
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
                array._buffer,
                tensor,
                images.has_alpha(index),
                chroma,
                tuple(uses),
                batch._buffer,
                index,
            )


def _on_device(x: Any, images: Images, device: Device) -> tuple[DeviceArray, Shape, bool]:
    """The image or the batch, an image's (H, W, C), and whether its channels lie first."""
    if type(x) is YUV:
        return upload(np.concatenate(x._planes, axis=None), device), (*x._planes[0].shape[:2], 3), True
    if isinstance(x, DeviceArray):
        shape = x.shape[images.is_batch :]
        is_planar = images.channels_first and len(shape) == 3
        return x, (*shape[1:], shape[0]) if is_planar else (*shape, 1)[:3], is_planar
    array = x.rows(0, x.shape[0]) if type(x) is Strips else x
    is_planar = abs(array.strides[-1]) > abs(array.strides[-2])
    return upload(np.moveaxis(array, -1, -3) if is_planar else array, device), array.shape[-3:], is_planar
