"""Running plans on an OpenCL device."""

import itertools
import weakref
from typing import Any

from numpy.typing import NDArray

from . import _core
from ._device_array import DeviceArray, download, empty, upload
from ._devices import Device
from ._layout import Tensor


class Launcher:
    """One plan on one device. If it is not known to be `recurring`, its calls are counted to find out."""

    def __init__(self, plan: _core.Plan, device: Device, recurring: bool) -> None:
        self.operator = _core.configure_on(device._native, plan, recurring)
        self._device = device
        self._reads_indices = isinstance(plan, _core.UnpoolPlan)

    def run(self, x: DeviceArray, result: DeviceArray, indices: DeviceArray | None) -> None:
        """Does not wait. A result that is also an input gets new memory."""
        if result is x or result is indices:
            stand_in = empty(result.shape, result.dtype, self._device)
            self.run(x, stand_in, indices)
            result._buffer = stand_in._buffer
        elif indices is x and not self._reads_indices:
            stand_in = empty(x.shape, x.dtype, self._device)
            self.run(x, result, stand_in)
            x._buffer = stand_in._buffer
        else:
            self.operator.run(x._buffer, result._buffer, indices and indices._buffer, 0, 0)

    def run_host(self, x: NDArray[Any], result: NDArray[Any], indices: NDArray[Any] | None) -> None:
        """Sends, computes and brings back. The arrays are dense and native."""
        computed, positions = empty(result.shape, result.dtype, self._device), None
        if indices is not None and self._reads_indices:
            positions = upload(indices, self._device)
        elif indices is not None:
            positions = empty(indices.shape, indices.dtype, self._device)
        self.run(upload(x, self._device), computed, positions)
        download(computed, result)
        if indices is not None and positions is not None and not self._reads_indices:
            download(positions, indices)


class PreprocessLauncher:
    """Keeps an operator for as long as its caller keeps the plan of that size of image."""

    def __init__(self, plan: _core.PreprocessPlan, device: Device) -> None:
        self._plan, self._device = plan, device
        self._operators: weakref.WeakKeyDictionary[_core.ImagePlan, tuple[int, _core.DeviceOperator]]
        self._operators = weakref.WeakKeyDictionary()

    def run(self, images: list[tuple[DeviceArray, int, Tensor, _core.ImagePlan]], batch: DeviceArray) -> None:
        """An image is its array, its index there, its description and its plan."""
        aliased = any(array is batch for array, *_ in images)
        target = empty(batch.shape, batch.dtype, self._device) if aliased else batch
        # Neighbours in one array that share a plan share a launch.
        for _, group in itertools.groupby(enumerate(images), _run_of):
            (place, (array, index, tensor, image_plan)), *others = group
            operator = self._operator(image_plan, tensor, 1 + len(others))
            operator.run(array._buffer, target._buffer, None, index, place)
        batch._buffer = target._buffer

    def _operator(self, image_plan: _core.ImagePlan, tensor: Tensor, count: int) -> _core.DeviceOperator:
        kept = self._operators.get(image_plan)
        if kept is None or kept[0] != count:
            operator = _core.configure_preprocess(self._device._native, self._plan, image_plan, tensor, count)
            kept = self._operators[image_plan] = count, operator
        return kept[1]


def _run_of(entry: tuple[int, tuple[DeviceArray, int, Tensor, _core.ImagePlan]]) -> tuple[object, ...]:
    place, (array, index, _, image_plan) = entry
    return array, image_plan, place - index
