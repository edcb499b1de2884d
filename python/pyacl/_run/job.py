"""An operator with checked arguments, for inputs of one shape and dtype."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._arrays.operand import Metadata
from .._base.dtypes import BFLOAT16_BITS, dtype_name, native, numpy_dtype
from .._base.effect import Resampling, Values, at_positions
from .._base.layout import Axes, Region, Shape, dense_strides
from .cache import Cacheable, Key
from .chunks import Block, Bounds, Chunks
from .folding import Folding, folding_of

#: An operator's checked arguments, as a NamedTuple of plain data. `_core.Plan` knows it by its class's name.
Spec = tuple[Any, ...]

#: The `expected_calls` of a shape that is known to recur.
FOREVER = 2**62


_OVERSIZED_BYTES = 12 << 20  # the cache has room for two: a call and its gradient
_MOST_ROUTES = 16
#: A Quant holds two Python numbers for each channel.
_CHANNEL_BYTES = 80


def _channels_of(spec: Spec) -> int:
    quant = getattr(spec, "quant", None)
    return 0 if quant is None or quant.axis is None else len(quant.scale)


def _nothing() -> None:
    return None


@functools.lru_cache(4096)
def _calls_with(settings: int) -> Iterator[int]:
    return itertools.count()


class Job(Cacheable):
    """Describes the result at once. Tables, kernels and device programs are made when first needed.

    Threads that race to make one only repeat work.
    """

    #: If false, a function or a configured operator keeps it, under the caller's own arguments.
    is_found_by_spec = False
    #: If true, it only describes the result: what runs is the job of `spec_for`.
    lacks_nodata = False

    def __init__(
        self, spec: Spec, shape: Shape, dtype: np.dtype[Any], axes: Axes, plan: _core.Plan | None = None
    ) -> None:
        self.spec, self.shape, self.axes = spec, shape, axes
        self.dtype_name, self.dtype = dtype_name(dtype), native(dtype)
        self.plan = plan or _core.Plan(axes.tensor(self.dtype_name, shape), spec)
        self.index_use, name = self.plan.index_use, self.plan.output_dtype
        self.out_dtype = self.dtype if name == self.dtype_name else numpy_dtype(name)
        self.out_dtypes: tuple[np.dtype[Any], ...] = (self.out_dtype,)
        if self.index_use == "written":
            self.out_dtypes += (np.dtype(self.plan.index_dtype),)
        self.host = _core.HostCall(self.plan, axes, self.channel_axis, shape, self.dtype, self.out_dtype)
        self.out_shape = self.host.output_shape
        # Python checks the bytes of bools, and that a bfloat16 result has a dtype.
        self.direct = None if self.out_dtype is BFLOAT16_BITS or self.dtype_name == "bool" else self.host

        #: Devices compile programs for this very shape if enough calls are to come.
        self.expected_calls = 1
        #: By where they run, and by the last fields of a Folding: arrays of one shape lie in many ways.
        self.device_operators: dict[tuple[object, ...], _core.DeviceOperator] = {}
        self.cuda_routes: dict[object, Any] = {}
        #: What `table_bytes` has besides the host's tables.
        self._other_bytes = _CHANNEL_BYTES * _channels_of(spec)
        #: Whether large tables have been made for a device before, for just such a call.
        self._recurs = False
        #: Shortcuts to the jobs of its gradient. They are weak, as only the cache counts what it holds.
        self.marking: Callable[[], Job | None] = _nothing
        self.adjoint: Callable[[], Job | None] = _nothing

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self.shape, self.dtype, self.axes)

    @property
    def key(self) -> Key:
        return type(self.spec), self.shape, self.dtype, (self.spec, self.axes)

    @property
    def settings(self) -> Spec:
        """The spec, less what changes with the shape of the input."""
        return self.spec

    @property
    def blends(self) -> bool:
        """Whether results depend on the order and the distances of values, or only move them."""
        return False

    @property
    def channel_axis(self) -> int | None:
        """An axis that kernels need whole and innermost."""
        return None

    @property
    def values(self) -> Values:
        return Values()

    def spec_for(self, metadata: Metadata) -> Spec:
        """With what a container says of its elements in the place of arguments that were left at None."""
        return self.spec

    @property
    def table_bytes(self) -> int:
        total = self.host.table_bytes + self._other_bytes
        # Planning takes far longer than a GPU's run, so the cache keeps such jobs though they are too large.
        is_worth_keeping = self.device_operators and (self._recurs or total <= self._moved_bytes)
        return min(total, _OVERSIZED_BYTES) if is_worth_keeping else total

    @property
    def _moved_bytes(self) -> int:
        return (
            math.prod(self.shape) * self.dtype.itemsize + math.prod(self.out_shape) * self.out_dtype.itemsize
        )

    def folding(self, order: tuple[int, ...], strides: Shape | None = None, origin: int = 0) -> Folding:
        """For an input with those strides, whose first element lies `origin` past an aligned address."""
        order = tuple(sorted(order, key=lambda axis: axis == self.channel_axis))
        return folding_of(
            self.shape, self.axes, order, strides, origin, self.plan.is_elementwise, self.index_use == "read"
        )

    def reorders(self, folding: Folding, order: tuple[int, ...]) -> bool:
        """Whether its results lie otherwise than in `order`."""
        long = {axis for axis in order if self.out_shape[axis] > 1}
        return [axis for axis in order if axis in long] != [axis for axis in folding.order if axis in long]

    @functools.cached_property
    def dense_folding(self) -> Folding:
        order = tuple(range(len(self.shape)))
        return self.folding(order, dense_strides(self.shape, order))

    def device_operator(
        self, device: _core.AnyDevice, folding: Folding, is_resident: bool = False
    ) -> _core.DeviceOperator:
        """`is_resident` is whether the arrays stay on the device, so that its kernels decide the speed."""
        _, _, outer, spatial, inner, storage = folding
        operator = self.device_operators.get(key := (device, outer, spatial, inner, storage))
        if operator is None:
            plan = self.plan if sorted(spatial) == list(spatial) else self.plan.transposed(spatial)
            pixel_steps = tuple([step for _, step in storage.runs[4:]])
            settings = (
                device,
                self.dtype_name,
                spatial,
                inner if spatial else 0,
                pixel_steps,
                repr(self.settings),
            )
            is_first = (
                is_resident
                and self._moved_bytes >= _core.LARGE_BYTES
                and next(_calls_with(hash(settings))) == 0
            )
            operator = _core.configure_on(device, plan, outer, inner, storage, self.expected_calls, is_first)
            if len(self.device_operators) >= _MOST_ROUTES:
                self.device_operators.clear()
            self.device_operators[key] = operator
            # It may have a plan of its own, and its tables lie on the host as well as on the device.
            self._other_bytes += plan.table_bytes + 2 * operator.table_bytes
            if self._other_bytes > _OVERSIZED_BYTES:
                self._recurs = next(_calls_with(hash((settings, self.shape, repr(self.spec))))) > 0
        return operator

    def keep_cuda_route(self, key: object, route: object) -> None:
        if len(self.cuda_routes) >= _MOST_ROUTES:
            self.cuda_routes.clear()
        self.cuda_routes[key] = route

    def moves(self, axis: int) -> bool:
        """Whether the results along that spatial axis of the array lie elsewhere than its elements."""
        return self.shape[axis] != self.out_shape[axis]

    def resampling(self, axis: int) -> Resampling:
        packed, step, tile, taps = self.plan.positions(self.axes.index(axis))
        centres = np.frombuffer(packed)
        return Resampling(centres, step, tile, taps, functools.partial(at_positions, positions=centres))

    def part(self, region: Region, shape: Shape) -> "Job":
        """The job that computes `region` of the result from its sources, which have `shape` when joined."""
        _, outer, _, inner = self.axes.tensor(self.dtype_name, shape)
        plan = self.plan.part(outer, tuple(region[axis] for axis in self.axes), inner)
        return type(self)(self.spec, shape, self.dtype, self.axes, plan)

    def reducer(self, chunks: Chunks) -> Callable[["Job", Chunks, list[Bounds]], Iterator[Block]] | None:
        """What lists the result's blocks on the CPU, if each of these chunks is best reduced alone."""
        return None
