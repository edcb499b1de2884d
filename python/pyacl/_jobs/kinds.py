"""The job of each kind of spec."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .. import _core
from .._arrays.containers import operand
from .._arrays.operand import Metadata
from .._base.effect import Resampling, Values, at_positions
from .._base.layout import Axes, Shape
from .._base.results import checked_nodata
from .._run import cache
from .._run.call import execute
from .._run.chunks import Chunks
from .._run.job import Job, Spec
from .pool_parts import reduced_blocks, reduces_by_parts
from .specs import AdjointSpec, PadSpec, PoolSpec, ScaleSpec

_Spec = TypeVar("_Spec", PoolSpec, ScaleSpec)


def _with_declared_nodata(spec: _Spec, dtype: str, metadata: Metadata, **excluded: object) -> _Spec:
    declared = metadata.nodata() if spec.nodata is None else None
    if declared is None:
        return spec
    try:
        return spec._replace(
            nodata=checked_nodata(declared[1], dtype, spec.dtype, quant=spec.quant, **excluded)
        )
    except ValueError as error:
        raise ValueError(f"the input's {declared[0]} is taken as nodata, and {error}") from None


class _WithNodata(Job):
    """Its `min_valid` may wait for a container to declare the nodata."""

    def __init__(
        self, spec: Any, shape: Shape, dtype: np.dtype[Any], axes: Axes, plan: _core.Plan | None = None
    ) -> None:
        self.lacks_nodata = spec.min_valid is not None and spec.nodata is None
        super().__init__(
            spec._replace(min_valid=None) if self.lacks_nodata else spec, shape, dtype, axes, plan
        )
        self.spec = spec
        if self.lacks_nodata:
            self.direct = None


class PoolJob(_WithNodata):
    spec: PoolSpec

    @property
    def blends(self) -> bool:
        return self.spec.mode != "majority"

    @property
    def values(self) -> Values:
        spec = self.spec
        stays_within = spec.mode not in ("sum", "l2", "var", "std") and "constant" not in spec.border
        are_computed = spec.mode not in ("max", "min", "majority")
        return Values(spec.mode, are_computed, stays_within and spec.quant == spec.out_quant, spec.nodata)

    def spec_for(self, metadata: Metadata) -> Spec:
        return _with_declared_nodata(self.spec, self.dtype_name, metadata)

    def reducer(self, chunks: Chunks) -> Callable[..., Any] | None:
        return reduced_blocks if reduces_by_parts(self, chunks) else None

    def moves(self, axis: int) -> bool:
        return super().moves(axis) or not (self.spec.bins or self.spec.stride[self.axes.index(axis)] == 1)

    def resampling(self, axis: int) -> Resampling:
        """A window lies at the mean of its taps' coordinates, however those are spaced."""
        spec, index, outputs = self.spec, self.axes.index(axis), self.out_shape[axis]
        windows = {
            name: getattr(spec, name)[index : index + 1] for name in ("kernel", "stride", "dilation", "bins")
        }

        def locate(coordinates: Any, place: int) -> Any:
            before, after = self.plan.margins(index)
            if spec.border_on(index) != "exclude":
                coordinates = at_positions(coordinates, place, np.arange(-before, self.shape[axis] + after))
                before = after = 0
            means = PoolSpec.plain("avg", "float64", padding=((before, after),), ceil_mode=True, **windows)
            x = operand(coordinates)
            located = execute(PoolJob(means, x.shape, x.dtype, Axes((place,))), x)
            return located[(*[slice(None)] * place, slice(outputs))]

        return super().resampling(axis)._replace(locate=locate)


class ScaleJob(_WithNodata):
    spec: ScaleSpec

    @property
    def settings(self) -> Spec:
        return self.spec._replace(size=None, factor=None, box=None)

    @property
    def channel_axis(self) -> int | None:
        return self.spec.alpha_axis

    @property
    def blends(self) -> bool:
        return self.spec.method not in ("nearest", "label", "majority")

    @property
    def values(self) -> Values:
        spec = self.spec
        keep_range = spec.method not in ("cubic", "lanczos", "spline") and "constant" not in (
            spec.border or ()
        )
        return Values(None, self.blends, keep_range and spec.quant == spec.out_quant, spec.nodata)

    def spec_for(self, metadata: Metadata) -> Spec:
        spec = _with_declared_nodata(self.spec, self.dtype_name, metadata, alpha=self.spec.alpha)
        may_weigh = spec.like in (None, "pillow", "pillow12") and spec.quant is None and spec.nodata is None
        may_weigh &= spec.method not in ("label", "majority")
        if metadata.has_alpha and spec.alpha is None and may_weigh and 2 not in self.axes:
            return spec._replace(alpha=True, alpha_axis=2, alpha_channels=self.shape[2])
        return spec

    def moves(self, axis: int) -> bool:
        return super().moves(axis) or self.resampling(axis).tile != 1


class PadJob(Job):
    spec: PadSpec

    @property
    def settings(self) -> Spec:
        return self.spec._replace(padding=())

    @property
    def values(self) -> Values:
        return Values(keep_range=self.spec.border != "constant")


class AdjointJob(Job):
    @property
    def settings(self) -> Spec:
        forward = cast(AdjointSpec, self.spec).forward
        unsized = dict.fromkeys(("padding",) if type(forward) is PadSpec else ("size", "factor", "box"))
        return ("adjoint", forward if type(forward) is PoolSpec else forward._replace(**unsized))


_KINDS: dict[type, type[Job]] = {
    AdjointSpec: AdjointJob,
    PadSpec: PadJob,
    PoolSpec: PoolJob,
    ScaleSpec: ScaleJob,
}


def _prepare(shape: Shape, dtype: np.dtype[Any], spec: Spec, axes: Axes) -> Job:
    return _KINDS.get(type(spec), Job)(spec, shape, dtype, axes)


def job_for(spec: Spec, shape: Shape, dtype: np.dtype[Any], axes: Axes) -> Job:
    """The kept one, or a new one. Keep it under its `key` once it has run."""
    job = cache.find((type(spec), shape, dtype, (spec, axes)), _prepare)[1]
    job.is_found_by_spec = True
    return job
