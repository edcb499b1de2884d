"""The checked arguments of `preprocess`, and running them on the CPU or a device."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from . import _core, _device_array, _launchers
from ._copies import dense_copy
from ._device_array import DeviceArray
from ._devices import Device
from ._dtypes import native, numpy_dtype
from ._host import allocate
from ._images import Images
from ._layout import Shape, Tensor
from ._placement import Box, Framing
from ._quant import Quant

Boxes = tuple[Box | None, ...]

_MOST_IMAGE_PLAN_BYTES = 8 << 20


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


class Pipeline:
    """Takes images of any size, and keeps the tables of the sizes that it meets."""

    def __init__(self, spec: PreprocessSpec) -> None:
        self.spec, self.dtype = spec, numpy_dtype(spec.output_dtype)
        self._plan = _core.PreprocessPlan(spec)
        self._host = _core.Preprocessor(self._plan)
        self._launchers: dict[Device, _launchers.PreprocessLauncher] = {}
        self._image_plans: dict[tuple[Tensor, Box | None], _core.ImagePlan] = {}
        self._image_plan_bytes = 0
        #: What the cache was last told of `table_bytes`.
        self.reported_bytes = 0

    @property
    def table_bytes(self) -> int:
        return 24 * (self.spec.channels + 1) + self._host.table_bytes + self._image_plan_bytes

    def result_shape(self, count: int) -> Shape:
        size, channels = self.spec.framing.size, self.spec.channels
        shape = (count, channels, *size) if self.spec.planar_output else (count, *size, channels)
        if math.prod(filter(None, shape)) * self.dtype.itemsize > sys.maxsize:
            raise MemoryError(f"the result would have shape {shape}, which no machine can hold")
        return shape

    def run(self, images: Images, boxes: Boxes, result: Any, device: Device | None) -> None:
        if device is None:
            self._run_on_host(images, boxes, result)
        elif isinstance(result, DeviceArray):
            self._run_on_device(images, boxes, result)
        else:
            computed = _device_array.empty(result.shape, self.dtype, device)
            self._run_on_device(images, boxes, computed)
            if result.flags.carray and result.dtype.isnative:
                _device_array.download(computed, result)
            else:
                _copy_bits(result, computed.numpy())

    def _run_on_host(self, images: Images, boxes: Boxes, result: Any) -> None:
        views, order = images.channels_last(), (0, 2, 3, 1) if self.spec.planar_output else (0, 1, 2, 3)
        if self._host.run(views, boxes, result.transpose(order)):
            return
        views = tuple([view if self._host.reads(view) else dense_copy(view) for view in views])
        if self._host.run(views, boxes, result.transpose(order)):
            return
        stand_in = allocate(result.shape, self.dtype)
        self._host.run(views, boxes, stand_in.transpose(order))
        _copy_bits(result, stand_in)

    def _run_on_device(self, images: Images, boxes: Boxes, result: DeviceArray) -> None:
        device = result.device
        if device not in self._launchers:
            self._launchers[device] = _launchers.PreprocessLauncher(self._plan, device)
        outer, inner = (images.channels, 1) if images.channels_first else (1, images.channels)
        jobs: list[tuple[DeviceArray, int, Tensor, _core.ImagePlan]] = []
        for array in images.arrays:
            tensor = (self.spec.input_dtype, outer, images.size_of(array), inner)
            sent = array if isinstance(array, DeviceArray) else _device_array.upload(array, device)
            for index in range(images.total if images.is_batch else 1):
                jobs.append((sent, index, tensor, self._image_plan(tensor, boxes[len(jobs)])))
        self._launchers[device].run(jobs, result)

    def _image_plan(self, tensor: Tensor, box: Box | None) -> _core.ImagePlan:
        plan = self._image_plans.get((tensor, box))
        if plan is None:
            if self._image_plan_bytes > _MOST_IMAGE_PLAN_BYTES:
                self._image_plans, self._image_plan_bytes = {}, 0
            plan = self._image_plans[tensor, box] = _core.ImagePlan(self._plan, tensor, box)
            self._image_plan_bytes += plan.table_bytes + 1024
        return plan


def _copy_bits(target: Any, source: Any) -> None:
    """The two may spell bfloat16 differently."""
    np.copyto(target, source.view(native(target.dtype)))
