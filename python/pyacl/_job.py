"""An operator with checked arguments, for inputs of one shape and dtype."""

from typing import Any, Literal, Protocol

import numpy as np

from . import _core, _devices, _launchers
from ._arguments import Margins
from ._dtypes import INDEX, dtype_name, native
from ._layout import Axes, Shape, Tensor

#: What an operator does with an array of indices.
IndexUse = Literal["none", "written", "read"]


class Spec(Protocol):
    """An operator's checked arguments. It is immutable plain data, so it hashes and pickles."""

    def plan(self, tensor: Tensor) -> _core.Plan: ...


class Job:
    """Describes the result at once. Plans, kernels and launchers are made when first needed.

    They are kept per count of outer and inner elements, as arrays of one shape may lie in memory
    with their channels first or last. Threads that race to make one only repeat work.
    """

    def __init__(
        self,
        spec: Spec,
        shape: Shape,
        dtype: np.dtype[Any],
        axes: Axes,
        out_dtype: np.dtype[Any] | None = None,
        indices: IndexUse = "none",
        size: Shape | None = None,
    ) -> None:
        """With the result's spatial `size`, a plan's tables can wait until the result is allocated."""
        self.spec, self.shape, self.axes, self.indices = spec, shape, axes, indices
        self.dtype, self.dtype_name = native(dtype), dtype_name(dtype)
        self.tensor = axes.tensor(self.dtype_name, shape)
        self.is_empty = 0 in shape

        #: Runs NumPy arrays in the memory order last seen, without Python's help.
        self.direct: _core.DirectCall | None = None
        #: The memory held in tables, and whether anything was made since the cache last looked.
        self.table_bytes, self.changed = 0, True
        #: Whether devices should compile programs for this very shape.
        self.recurring = False
        self.launchers: dict[tuple[_devices.Device, Tensor], _launchers.Launcher] = {}
        self._plans: dict[Tensor, _core.Plan] = {}
        self._kernels: dict[Tensor, _core.Kernel] = {}

        self._size = size or self.plan(self.tensor).output_size
        self.out_shape = axes.resized(shape, self._size[3 - axes.rank :])
        self.out_dtype = self.dtype if out_dtype is None else out_dtype
        self.out_dtypes = (self.out_dtype, INDEX) if indices == "written" else (self.out_dtype,)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.spec, self.shape, self.dtype, self.axes, self.out_dtype, self.indices, self._size)

    def plan(self, tensor: Tensor) -> _core.Plan:
        plan = self._plans.get(tensor)
        if plan is None:
            plan = self._plans.setdefault(tensor, self.spec.plan(tensor))
            self._count(plan.table_bytes)
        return plan

    def margins(self) -> Margins:
        """(before, after) per spatial axis: how far taps reach outside the input."""
        plan = self.plan(self.tensor)
        return (
            plan.margins()[3 - self.axes.rank :] if isinstance(plan, _core.PoolPlan | _core.ScalePlan) else ()
        )

    def kernel(self, tensor: Tensor) -> _core.Kernel:
        kernel = self._kernels.get(tensor)
        if kernel is None:
            kernel = self._kernels[tensor] = _core.configure(self.plan(tensor))
            self._count(kernel.table_bytes)
        return kernel

    def go_direct(self, kernel: _core.Kernel, order: tuple[int, ...], axes: Axes) -> None:
        """Lets `direct` run the arrays that fold to `kernel`'s tensor, when transposed by `order`."""
        dtypes = (self.dtype, self.out_dtype, INDEX)
        self.direct = _core.DirectCall(kernel, order, *axes, self.shape, self.out_shape, dtypes)
        self.changed = True

    def launcher(self, device: _devices.Device, tensor: Tensor) -> _launchers.Launcher:
        launcher = self.launchers.get((device, tensor))
        if launcher is None:
            plan = self.plan(tensor)
            launcher = self.launchers[device, tensor] = _launchers.Launcher(plan, device, self.recurring)
            self._count(plan.table_bytes)  # the device has a copy
        return launcher

    def _count(self, table_bytes: int) -> None:
        self.table_bytes += table_bytes
        self.changed = True
