"""What each job keeps for its backward pass, and that pass. It is made of jobs, and so has a gradient too."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .._arrays.tensors import dtype_of_tensor, example, torch_dtype
from .._arrays.torch_internals import is_traced, is_transformed
from .._base.dtypes import dtype_name
from .._base.layout import Axes, Shape
from .._jobs.kinds import job_for
from .._jobs.specs import AdjointSpec, ElementwiseSpec, PadSpec, PoolSpec, UnpoolSpec
from .._run import cache
from .._run.job import Job
from .calls import Call, symbols_in
from .far_borders import Taps
from .without_tables import Untabulated, has_costly_table

Run = Callable[[Call, Tensor, Tensor | None], tuple[Tensor, Any]]

#: Past these, an extreme goes back axis by axis: the padded array over the input, and windows per element.
_MOST_GROWTH, _MOST_READERS_PER_PASS = 4, 16


def _mode_of(spec: Any) -> str | None:
    return spec.mode if type(spec) is PoolSpec else None


def _has_far_border(job: Job) -> bool:
    growths = [1 + sum(job.plan.margins(index)) / job.shape[axis] for index, axis in enumerate(job.axes)]
    return getattr(job.spec, "border", None) != "exclude" and math.prod(growths) > _MOST_GROWTH


def _overlaps_widely(spec: PoolSpec) -> bool:
    """Whether so many windows read each element that a pass for each axis is the quicker."""
    readers = [max(kernel / stride, 1) for kernel, stride in zip(spec.kernel, spec.stride, strict=True)]
    # Without a border, one pass also saves finding the winners again.
    per_pass = _MOST_READERS_PER_PASS * (4 if spec.border == "exclude" else 1)
    return len(readers) > 1 and math.prod(readers) > per_pass * len(readers)


def _has_few_taps(spec: PoolSpec) -> bool:
    """Whether bytes mark its winners, whatever the sizes are."""
    spans = [(kernel - 1) * dilation + 1 for kernel, dilation in zip(spec.kernel, spec.dilation, strict=True)]
    return not spec.bins and not symbols_in(spec) and math.prod(spans) <= 256


def marking_winners(job: Job, x: Tensor) -> Job:
    """For a maximum or a minimum, the job that also writes what its gradient needs, if there is one."""
    spec: Any = job.spec
    if _mode_of(spec) not in ("max", "min") or spec.with_indices or spec.border != "exclude":
        return job
    if _overlaps_widely(spec):
        return job
    if is_traced(x):
        return job_for(
            spec._replace(with_indices=True, byte_indices=_has_few_taps(spec)), job.shape, job.dtype, job.axes
        )
    marking = job.marking()
    if marking is None:
        marking = job_for(spec._replace(with_indices=True, byte_indices=True), job.shape, job.dtype, job.axes)
        job.marking = weakref.ref(marking)
    return marking


def needed_later(job: Job, x: Tensor, indices: Tensor | None, results: tuple[Tensor, Any]) -> tuple[Any, ...]:
    if job.index_use != "none":
        return (indices if job.index_use == "read" else results[1],)
    mode = _mode_of(job.spec)
    return (x, results[0]) if mode in ("l2", "std") else (x,) if mode in ("max", "min", "var") else ()


class Backward:
    """The backward pass of one call."""

    def __init__(self, call: Call, run: Run) -> None:
        self._call, self._run = call, run

    def __call__(self, gradient: Tensor, kept: Sequence[Tensor]) -> Tensor:
        job = self._call.job
        spec: Any = job.spec
        if type(spec) is ElementwiseSpec:
            return torch.zeros_like(gradient)
        if type(spec) is UnpoolSpec:
            return self._of_unpool(spec, gradient, *kept)
        if type(spec) is AdjointSpec:
            return self._of_adjoint(spec, gradient, *kept)
        if _mode_of(spec) == "l2":
            return self._of_l2(spec, gradient, *kept)
        if _mode_of(spec) in ("var", "std"):
            return self._of_spread(spec, gradient, *kept)
        if kept and job.index_use == "none":
            return self._of_unmarked_extreme(spec, gradient, *kept)
        if type(spec) is PoolSpec and not isinstance(spec.border, str):
            return self._of_mixed_borders(spec, gradient)
        if job.out_dtype is job.dtype and (adjoint := job.adjoint()):
            return self._run(Call(adjoint, *self._call[1:]), gradient, kept[0] if kept else None)[0]
        dtype = torch_dtype(job.dtype)
        wide = gradient.to(torch.promote_types(gradient.dtype, dtype))
        return self._adjoint(spec, job.axes.sizes(job.shape), wide, *kept).to(dtype)

    def transposed(self, tangent: Tensor, kept: Sequence[Tensor]) -> Tensor:
        """The forward derivative. The backward pass is linear, and this is its own."""
        job = self._call.job
        shape = job.axes.resized(tangent.shape, job.axes.sizes(job.out_shape))
        origin = torch.zeros(shape, dtype=torch_dtype(job.out_dtype), device=tangent.device)
        if not origin.is_floating_point():
            return origin
        way_back = torch.func.vjp(lambda gradient: self(gradient, kept), origin)[1]
        return way_back(tangent)[0]  # type: ignore[no-any-return]

    def _apply(self, spec: Any, x: Tensor, indices: Tensor | None = None) -> tuple[Tensor, Any]:
        other = job_for(spec, example(x.shape), dtype_of_tensor(x, "x"), self._call.job.axes)
        return self._run(self._call._replace(job=other), x, indices)

    def _adjoint(self, spec: Any, size: Shape, gradient: Tensor, marks: Tensor | None = None) -> Tensor:
        """The way back through `spec`, from an input of that spatial size."""
        job, shape, dtype = self._call.job, example(gradient.shape), dtype_of_tensor(gradient, "gradient")
        if marks is None and type(spec) in (PoolSpec, PadSpec):
            forward = job_for(spec, job.axes.resized(shape, size), job.dtype, job.axes)
            is_costly = isinstance(spec.border, str) and has_costly_table(forward)
            cache.keep(forward.key, forward)
            if is_costly:
                return Untabulated(self._call._replace(job=forward), self._run)(gradient)
        adjoint = job_for(AdjointSpec(spec, size, job.dtype_name), shape, dtype, job.axes)
        if spec is job.spec and shape == job.out_shape and job.out_dtype is job.dtype:
            job.adjoint = weakref.ref(adjoint)
        return self._run(self._call._replace(job=adjoint), gradient, marks)[0]

    def _of_l2(self, spec: PoolSpec, gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """A window of zeros passes none on. Tiny ones go apart, magnified, as their reciprocals overflow."""
        dtype = torch.promote_types(torch.promote_types(x.dtype, y.dtype), torch.float32)
        job, roots, magnifier = self._call.job, y.to(dtype), torch.finfo(dtype).tiny ** -0.5

        def share(divisors: Tensor, is_left_out: Tensor) -> Tensor:
            ratio = gradient.to(dtype) / divisors.masked_fill(is_left_out, math.inf)
            return x * self._adjoint(spec._replace(mode="avg"), job.axes.sizes(job.shape), ratio)

        is_tiny = roots < 1 / magnifier
        usual, needs_magnifying = share(roots, is_tiny), is_tiny & (roots != 0)
        # A trace or a transform cannot branch on values, and a GPU would have to be waited for.
        if x.is_cpu and not (is_traced(roots) or is_transformed()) and not needs_magnifying.any():
            return usual.to(x.dtype)
        return usual.add(share(roots * magnifier, ~needs_magnifying), alpha=magnifier).to(x.dtype)

    def _of_spread(self, spec: PoolSpec, gradient: Tensor, x: Tensor, root: Tensor | None = None) -> Tensor:
        """Each tap gets its distance from the window's mean. Equal taps pass none on."""
        job, pull = self._call.job, gradient.double()
        pull = 2 * pull if root is None else pull / root.masked_fill(root == 0, math.inf)
        # The two terms nearly cancel, so they are taken in float64, and about one of the elements.
        corner = x.detach()[tuple([slice(1 if axis in job.axes else None) for axis in range(x.ndim)])]
        is_shifted = x.dtype is torch.float64 and "constant" not in spec.border
        wide = x - corner.nan_to_num(0, 0, 0) if is_shifted else x.double()
        average = spec._replace(mode="avg", dtype="float64")
        forward = self._call._replace(job=job_for(average, job.shape, np.dtype("float64"), job.axes))
        back = partial(Backward(forward, self._run), kept=())
        return (wide * back(pull) - back(pull * self._run(forward, wide, None)[0])).to(x.dtype)

    def _of_unmarked_extreme(self, spec: PoolSpec, gradient: Tensor, x: Tensor) -> Tensor:
        """An extreme is separable. With the last axis first, the first of equal taps still wins."""
        job, x = self._call.job, x.detach()
        is_plain = isinstance(spec.border, str) and not (_has_far_border(job) or _overlaps_widely(spec))
        if len(job.axes) == 1 or is_plain:
            return self._mark_again(x)[1](gradient)
        ways_back = []
        for index in reversed(range(len(job.axes))):
            x, way_back = self._along(spec, index, example(x.shape), job.dtype)._mark_again(x)
            ways_back.append(way_back)
        gradient = gradient.to(torch.promote_types(x.dtype, torch.float32))
        for way_back in reversed(ways_back):
            gradient = way_back(gradient)
        return gradient.to(x.dtype)

    def _along(self, spec: PoolSpec, index: int, shape: Shape, dtype: np.dtype[Any]) -> "Backward":
        """The backward pass of the windows on one axis alone, for an input of that shape."""
        job, border = self._call.job, spec.border_on(index)
        along = spec._replace(
            kernel=(spec.kernel[index],),
            stride=(spec.stride[index],),
            dilation=(spec.dilation[index],),
            padding=(job.plan.margins(index),),
            border=border,
            border_value=spec.border_value if border == "constant" else 0,
            dtype=dtype_name(dtype),
        )
        return Backward(
            self._call._replace(job=job_for(along, shape, dtype, Axes((job.axes[index],)))), self._run
        )

    def _of_mixed_borders(self, spec: PoolSpec, gradient: Tensor) -> Tensor:
        """A sum or a mean is separable too."""
        job = self._call.job
        gradient = gradient.to(
            torch.promote_types(gradient.dtype, torch.promote_types(torch_dtype(job.dtype), torch.float32))
        )
        for index, axis in enumerate(job.axes):
            shape = Axes((axis,)).resized(example(gradient.shape), (job.shape[axis],))
            gradient = self._along(spec, index, shape, dtype_of_tensor(gradient, "gradient"))(gradient, ())
        return gradient.to(torch_dtype(job.dtype))

    def _mark_again(self, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """An extreme's result and its backward pass, by way of an array that has the border."""
        job = self._call.job
        spec: Any = job.spec
        size, marking = job.axes.sizes(job.shape), spec._replace(with_indices=True, byte_indices=True)
        without_border: Callable[[Tensor], Tensor]
        if spec.border == "exclude":
            bordered, without_border = x, lambda gradient: gradient
        elif _has_far_border(job) and (taps := Taps(job)).count < size[0] + sum(job.plan.margins(0)):
            bordered, without_border = taps.gathered(x), taps.scattered
            marking = marking._replace(**taps.windows)
        else:
            pad = PadSpec(tuple(map(job.plan.margins, range(len(size)))), spec.border, spec.border_value)
            bordered, without_border = self._apply(pad, x)[0], partial(self._adjoint, pad, size)
            if spec.border == "constant" and len(size) == 1:
                without_border = partial(
                    torch.narrow, dim=job.axes[0], start=pad.padding[0][0], length=size[0]
                )
            sizes = job.axes.sizes(job.out_shape), job.axes.sizes(example(bordered.shape))
            windows = zip(*sizes, spec.stride, spec.kernel, spec.dilation, strict=True)
            overhangs = tuple([(0, max((m - 1) * s + (k - 1) * d + 1 - n, 0)) for m, n, s, k, d in windows])
            marking = marking._replace(padding=overhangs, ceil_mode=False, border="exclude", border_value=0)
        y, marks = self._apply(marking, bordered)
        size = job.axes.sizes(example(bordered.shape))
        return y, lambda gradient: without_border(self._adjoint(marking, size, gradient, marks))

    def _of_unpool(self, spec: UnpoolSpec, gradient: Tensor, indices: Tensor) -> Tensor:
        """Of equal indices, only the one that won had any effect."""
        job = self._call.job
        if spec.feeds_all:
            return _taken(gradient, indices, job.axes)
        numbers = torch.arange(indices.numel(), device=indices.device).view(indices.shape)
        has_won = _taken(self._apply(job.spec, numbers, indices)[0], indices, job.axes) == numbers
        return _taken(gradient, indices, job.axes).where(has_won, 0)

    def _of_adjoint(self, spec: AdjointSpec, gradient: Tensor, marks: Tensor | None = None) -> Tensor:
        job = self._call.job
        if marks is None:
            linear = spec.forward._replace(border_value=0)
            return self._apply(linear, gradient.to(getattr(torch, spec.dtype)))[0].to(gradient.dtype)
        if marks.dtype == torch.uint8:
            marks = _positions_of(marks, job_for(spec.forward, job.out_shape, job.dtype, job.axes))
        return _taken(gradient, marks, job.axes)


def _taken(x: Tensor, positions: Tensor, axes: Axes) -> Tensor:
    """The elements at flat positions over those axes."""
    last = tuple(range(-len(axes), 0))
    moved = positions.movedim(tuple(axes), last)
    taken = x.movedim(tuple(axes), last).flatten(last[0]).gather(-1, moved.flatten(last[0]))
    return taken.reshape(moved.shape).movedim(last, tuple(axes))


def _positions_of(marks: Tensor, pool: Job) -> Tensor:
    """The flat indices that bytes stand for."""
    steps = [_core.index_step(pool.plan, index) for index in range(len(pool.axes))]
    starts, distances = [], marks.long()
    for index, axis in enumerate(pool.axes):
        firsts = torch.tensor(
            [start for start, _ in _core.pool_windows(pool.plan, index)], device=marks.device
        )
        starts.append(firsts.view(-1, *[1] * (marks.ndim - 1 - axis)))
        distances = distances - starts[-1] * steps[index]
    distances, positions = distances & 255, torch.zeros_like(distances)
    for start, step, axis in zip(starts, steps, pool.axes, strict=True):
        positions = positions * pool.shape[axis] + start + distances // step
        distances = distances % step
    return positions
