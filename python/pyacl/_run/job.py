"""An operator with checked arguments, for inputs of one shape and dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._arrays.devices import Device
from .._base.dtypes import BFLOAT16_BITS, INDEX, dtype_name, native, numpy_dtype
from .._base.layout import Axes, Region, Shape
from .cache import Cacheable, Key

#: An operator's checked arguments, as a NamedTuple of plain data. `_core.Plan` knows it by its class's name.
Spec = tuple[Any, ...]

#: The `expected_calls` of a shape that is known to recur.
FOREVER = 2**62


class Job(Cacheable):
    """Describes the result at once. Tables, kernels and device programs are made when first needed.

    Threads that race to make one only repeat work.
    """

    def __init__(
        self, spec: Spec, shape: Shape, dtype: np.dtype[Any], axes: Axes, plan: _core.Plan | None = None
    ) -> None:
        self.spec, self.shape, self.axes = spec, shape, axes
        self.dtype_name, self.dtype = dtype_name(dtype), native(dtype)
        self.tensor = axes.tensor(self.dtype_name, shape)
        self.plan = plan or _core.Plan(self.tensor, spec)
        self.index_use, name = self.plan.index_use, self.plan.output_dtype
        self.out_dtype = self.dtype if name == self.dtype_name else numpy_dtype(name)
        self.out_dtypes = (self.out_dtype, INDEX) if self.index_use == "written" else (self.out_dtype,)
        self.host = _core.HostCall(self.plan, axes, shape, self.dtype, self.out_dtype)
        self.out_shape = self.host.output_shape
        # Python checks the bytes of bools, and that a bfloat16 result has a dtype.
        self.direct = None if self.out_dtype is BFLOAT16_BITS or self.dtype_name == "bool" else self.host

        #: Devices compile programs for this very shape if enough calls are to come.
        self.expected_calls = 1
        #: By device, and by the counts of outer and inner elements: arrays of one shape lie in many ways.
        self.device_operators: dict[tuple[Device, int, int], _core.DeviceOperator] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self.shape, self.dtype, self.axes)

    @property
    def key(self) -> Key:
        return type(self.spec), self.shape, self.dtype, (self.spec, self.axes)

    @property
    def blends(self) -> bool:
        """Whether results depend on the order and the distances of values, or only move them."""
        return False

    @property
    def table_bytes(self) -> int:
        return self.host.table_bytes + 2 * len(self.device_operators) * self.plan.table_bytes

    def device_operator(self, device: Device, outer: int, inner: int) -> _core.DeviceOperator:
        operator = self.device_operators.get((device, outer, inner))
        if operator is None:
            operator = _core.configure_on(device._native, self.plan, outer, inner, self.expected_calls)
            self.device_operators[device, outer, inner] = operator
        return operator

    def part(self, region: Region, shape: Shape) -> "Job":
        """The job that computes `region` of the result from its sources, which have `shape` when joined."""
        _, outer, _, inner = self.axes.tensor(self.dtype_name, shape)
        plan = self.plan.part(outer, tuple(region[axis] for axis in self.axes), inner)
        return Job(self.spec, shape, self.dtype, self.axes, plan)

    def own_dask_tasks(self, chunks: Any) -> Callable[..., dict[Any, Any]] | None:
        """What stands in for `block_tasks` on the CPU, if the operator has a better way for these chunks."""
        return None
