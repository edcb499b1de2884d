"""The checked arguments of `preprocess`, and running them on the CPU or a device."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.device_array import DeviceArray, download, empty, upload
from ..._arrays.devices import Device
from ..._base.dtypes import numpy_dtype
from ..._base.layout import Shape
from ..._base.quant import Quant
from ..._run.cache import Cacheable, Key
from ..scale import Box
from .images import Images
from .placement import Framing

Boxes = tuple[Box | None, ...]


class PreprocessSpec(NamedTuple):
    framing: Framing
    method: str
    antialias: bool | None
    input_dtype: str
    output_dtype: str
    channels: int
    planar_output: bool
    swap_rb: bool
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
        size, channels = self.spec.framing.size, self.spec.channels
        shape = (count, channels, *size) if self.spec.planar_output else (count, *size, channels)
        if math.prod(filter(None, shape)) * self.out_dtype.itemsize > sys.maxsize:
            raise MemoryError(f"the result would have shape {shape}, which no machine can hold")
        return shape

    def run(self, images: Images, boxes: Boxes, result: Any, device: Device | None) -> None:
        if device is None:
            batch = result.transpose(0, 2, 3, 1) if self.spec.planar_output else result
            self._native.run_on_host(images.channels_last(), boxes, batch)
            return
        is_usable = isinstance(result, DeviceArray) and not any(result is array for array in images.arrays)
        computed = result if is_usable else empty(result.shape, self.out_dtype, device)
        self._run_on_device(images, boxes, computed)
        if isinstance(result, DeviceArray):
            result._buffer = computed._buffer
        else:
            download(computed, result)

    def _run_on_device(self, images: Images, boxes: Boxes, batch: DeviceArray) -> None:
        device = batch.device
        outer, inner = (images.channels, 1) if images.channels_first else (1, images.channels)
        for place, array in enumerate(images.arrays):
            tensor = (self.spec.input_dtype, outer, images.size_of(array), inner)
            sent = array if isinstance(array, DeviceArray) else upload(array, device)
            own_boxes = boxes if images.is_batch else boxes[place : place + 1]
            self._native.run_on_device(device._native, sent._buffer, tensor, own_boxes, batch._buffer, place)
