"""The checked arguments of `preprocess`, and running them on the CPU or a device."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.cuda import CudaArray, CudaCall
from ..._arrays.device_array import DeviceArray, download, empty, upload
from ..._arrays.devices import Device
from ..._arrays.operand import Array
from ..._base.dtypes import numpy_dtype
from ..._base.layout import Shape
from ..._base.quant import Quant
from ..._run.cache import Cacheable, Key
from ..._run.cuda import address_of_out
from . import sources
from .images import Images
from .placement import Framing
from .yuv import cuda_arrays

#: (N, 2, 2) of float64, or None for whole images.
Boxes = Array | None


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

    def check_boxes(self, images: Images, orientations: list[int], boxes: Array) -> None:
        """Refuses the first box that a run would, by its index."""
        for index, box in enumerate(boxes.tolist()):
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
        """There is an image for each result, or one for all boxes."""
        if device is None or self._needs_host(images):
            computed = _core.empty(result.shape, self.out_dtype) if type(result) is DeviceArray else result
            self._native.run_on_host(
                images.pictures(orientations, len(computed) // len(orientations)),
                boxes,
                computed.transpose(0, 2, 3, 1) if self.spec.planar_output else computed,
            )
            if computed is not result:
                result._buffer = upload(computed, result.device)._buffer
            return
        is_usable = isinstance(result, DeviceArray) and not any(result is x.array for x in images.operands)
        computed = result if is_usable else empty(result.shape, self.out_dtype, device)
        if images.operands[0].place == "opencl":
            found = sources.on_opencl(images)
        else:
            found = sources.sent(images, lambda array: upload(array, device)._buffer)
        self._native.run_on_device(device._native, found, orientations, boxes, computed._buffer, None)
        if isinstance(result, DeviceArray):
            result._buffer = computed._buffer
        else:
            download(computed, result)

    def _needs_host(self, images: Images) -> bool:
        """The devices' kernel has only Pillow's alpha."""
        return not self.spec.framing.like and any(map(images.has_alpha, images.pillows))

    def run_in_cuda(
        self,
        home: CudaArray,
        images: Images,
        orientations: list[int],
        boxes: Boxes,
        shape: Shape,
        out: CudaArray | None,
    ) -> Any:
        """The result, as an array beside `home`. That is the first image, or else `out`."""
        library, call = home.library, CudaCall(home)
        inputs = [array for x in images.operands for array in cuda_arrays(x)] if out else [home]
        if 0 in shape:
            return library.empty(shape, self.out_dtype, home.array)
        if (
            out
            and not inputs
            and (self._needs_host(images) or math.prod(shape) * self.out_dtype.itemsize < images.nbytes)
        ):
            # The CPU is quicker than the bus, so the smaller of the two is sent.
            computed = _core.empty(shape, self.out_dtype)
            self.run(images, orientations, boxes, computed, None)
            return library.assign(out.array, library.converted(computed, self.out_dtype, out.array))
        if inputs:
            found = sources.in_cuda(images, call)
        else:
            found = sources.sent(
                images, lambda array: call.address_of(library.converted(array, array.dtype, home.array))
            )
        address = out and address_of_out(out, (0, 1, 2, 3), inputs)
        result = None if address else library.empty(shape, self.out_dtype, home.array)
        call.run(
            self._native.run_on_device,
            home.context,
            found,
            orientations,
            boxes,
            address or call.address_of(result),
        )
        if out and not address:
            library.assign(out.array, result)
        return result
