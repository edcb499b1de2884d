"""The gradients of sliding sums and means and of borders, at a cost that does not grow with the window.

An adjoint's table has an entry for every tap of every output. Where that would dwarf the data or the work,
the gradient of a window is the same window slid the other way, and that of a border folds its margins back.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._arrays.tensors import dtype_of_tensor, example
from .._base.layout import Axes, inverse_of
from .._jobs.kinds import job_for
from .._jobs.specs import PadSpec, PoolSpec
from .._run.job import Job
from .calls import Call

#: Tables are the quicker with up to so many taps on an axis, or with so little work or so few bytes in all.
_FEW_TAPS, _LITTLE_WORK, _SMALL_TABLE_BYTES = 9, 1 << 19, 128 << 10
_TABLE_ENTRY_BYTES = 24  # in the plan and in the kernel
_PADDED_COST = 16  # of an element of a margin, in taps of a table


class _Windows(NamedTuple):
    """The windows of one axis. Those of a pad have one tap."""

    axis: int
    size: int
    outputs: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def are_blocks(self) -> bool:
        """Whether they lie side by side within the array."""
        is_inside = self.before == 0 and self.outputs * self.kernel <= self.size
        return is_inside and self.span == self.kernel == self.stride


def _windows_of(job: Job) -> list[_Windows] | None:
    """None for uneven bins."""
    spec: Any = job.spec
    found = []
    for index, axis in enumerate(job.axes):
        size, outputs = job.shape[axis], job.out_shape[axis]
        if type(spec) is PadSpec:
            steps = 1, 1, 1
        elif not spec.bins:
            steps = spec.kernel[index], spec.stride[index], spec.dilation[index]
        elif size % outputs == 0:
            steps = size // outputs, size // outputs, 1
        else:
            return None
        found.append(_Windows(axis, size, outputs, *steps, *job.plan.margins(index)))
    return found


def _repeats_input(job: Job) -> bool:
    return getattr(job.spec, "border", None) not in ("exclude", "constant")


def has_costly_table(job: Job) -> bool:
    """Whether the adjoint of a sum, a mean or a pad is better run without a table."""
    windows, elements = _windows_of(job), math.prod(job.shape)
    if windows is None:
        sizes, outputs = job.axes.sizes(job.shape), job.axes.sizes(job.out_shape)
        is_large = 2 * _TABLE_ENTRY_BYTES * sum(sizes) > max(8 * elements, _SMALL_TABLE_BYTES)
        return is_large and all(m <= n for m, n in zip(outputs, sizes, strict=True))
    if not elements or math.prod(each.kernel for each in windows) > 2**31:
        return False
    reach = [each.span + 2 * max(each.before, each.after) * _repeats_input(job) for each in windows]
    readers = [min(-(-far // each.stride), each.outputs) for far, each in zip(reach, windows, strict=True)]
    table_bytes = _TABLE_ENTRY_BYTES * sum(each.size * n for each, n in zip(windows, readers, strict=True))
    is_slow = max(readers) > _FEW_TAPS and elements * sum(readers) > _LITTLE_WORK
    if not is_slow and table_bytes <= max(elements, _SMALL_TABLE_BYTES):
        return False
    # Without a table the padded array is built, which far margins make the larger job.
    padded = elements * math.prod((each.before + each.size + each.after) / each.size for each in windows)
    return _PADDED_COST * (padded - elements) < table_bytes + elements * sum(readers) + math.prod(
        job.out_shape
    )


class Untabulated:
    """The backward pass of a sum, a mean or a pad."""

    def __init__(self, call: Call, run: Callable[[Call, Tensor, None], tuple[Tensor, Any]]) -> None:
        self._call, self._run, self._windows = call, run, _windows_of(call.job) or []
        self._spec: Any = call.job.spec

    def __call__(self, gradient: Tensor) -> Tensor:
        dtype, repeats = gradient.dtype, _repeats_input(self._call.job)
        if type(self._spec) is PadSpec and not repeats:
            for each in self._windows:
                gradient = gradient.narrow(each.axis, each.before, each.size)
            return gradient
        if not self._windows:
            return self._through_bins(gradient.to(torch.promote_types(dtype, torch.float32))).to(dtype)
        if type(self._spec) is PoolSpec and all(each.are_blocks for each in self._windows):
            return self._through_blocks(gradient)
        gradient = gradient.to(torch.promote_types(dtype, torch.float32))
        if type(self._spec) is PoolSpec:
            gradient = self._through_windows(gradient, repeats)
        else:
            gradient = gradient.clone()
        for each in self._windows if repeats else ():
            gradient = self._folded(gradient, each)
        return gradient.to(dtype)

    def _pooled(self, x: Tensor, mode: str, axes: tuple[int, ...], **fields: Any) -> Tensor:
        dtype = dtype_of_tensor(x, "gradient")
        job = job_for(PoolSpec.plain(mode, dtype.name, **fields), example(x.shape), dtype, Axes(axes))
        order = self._call.order if x.ndim == len(self._call.order) else (0,)
        return self._run(Call(job, order, self._call.device), x, None)[0]

    def _through_bins(self, gradient: Tensor) -> Tensor:
        """Each uneven bin's gradient is repeated up to the next one's first element, which they may share."""
        job = self._call.job
        for axis in job.axes:
            size, bins = job.shape[axis], job.out_shape[axis]
            edges = torch.arange(bins + 1, device=gradient.device) * size
            starts, ends, along = (
                edges // bins,
                -(-edges[1:] // bins),
                (-1, *[1] * (gradient.ndim - 1 - axis)),
            )
            if self._spec.mode == "avg":
                gradient = gradient / (ends - starts[:-1]).view(along)
            shared = gradient.where((ends > starts[1:]).view(along), 0).narrow(axis, 0, bins - 1)
            repeated = gradient.repeat_interleave(starts.diff(), axis, output_size=size)
            gradient = repeated.index_add_(axis, starts[1:-1], shared)
        return gradient

    def _through_blocks(self, gradient: Tensor) -> Tensor:
        """Each output's gradient is repeated over its block."""
        shape, order = self._call.job.shape, self._call.order
        is_covered = all(each.outputs * each.kernel == each.size for each in self._windows)
        blank = gradient.new_empty if is_covered else gradient.new_zeros
        result = blocks = blank([shape[axis] for axis in order]).permute(inverse_of(order))
        if self._spec.mode == "avg":
            wide = gradient.to(torch.promote_types(gradient.dtype, torch.float32))
            taps = wide.new_full(
                (), math.prod(each.kernel for each in self._windows)
            )  # CUDA would invert a number
            gradient = (wide / taps).to(gradient.dtype)
        for each in sorted(self._windows, reverse=True):
            blocks = blocks.narrow(each.axis, 0, each.outputs * each.kernel)
            blocks, gradient = (
                torch.unflatten(blocks, each.axis, (-1, each.kernel)),
                gradient.unsqueeze(each.axis + 1),
            )
        blocks.copy_(gradient)
        return result

    def _through_windows(self, gradient: Tensor, keeps_margins: bool) -> Tensor:
        """Each output's gradient lies at its first tap, and an element sums those a tap behind it."""
        # On each axis, the first taps that reach the result, counted from that of the first window.
        spans = [
            (1 - each.span, each.before + each.size + each.after)
            if keeps_margins
            else (each.before + 1 - each.span, each.before + each.size)
            for each in self._windows
        ]
        firsts = self._at_first_taps(gradient, [start for start, _ in spans])
        padding = []
        for each, (start, stop) in zip(self._windows, spans, strict=True):
            length = example(firsts.shape)[each.axis]
            firsts = firsts.narrow(each.axis, max(start, 0), min(stop, length) - max(start, 0))
            padding.append((max(-start, 0), max(stop - length, 0)))
        return self._pooled(
            firsts,
            self._spec.mode,
            self._call.job.axes,
            kernel=tuple(each.kernel for each in self._windows),
            stride=(1,) * len(spans),
            dilation=tuple(each.dilation for each in self._windows),
            padding=tuple(padding),
            border="constant",
        )

    def _at_first_taps(self, gradient: Tensor, starts: list[int]) -> Tensor:
        """With zeros between, and as if every window were divided by its whole kernel."""
        spec, order = self._spec, self._call.order
        uneven = [
            each
            for each in self._windows
            if spec.mode == "avg"
            and (spec.ceil_mode or (spec.border == "exclude" and each.before + each.after))
        ]
        if all(each.stride == 1 for each in self._windows):
            if not uneven:
                return gradient
            firsts = outputs = gradient.clone()
        else:
            shape, steps = list(gradient.shape), [slice(None)] * gradient.ndim
            for each, start in zip(self._windows, starts, strict=True):
                last = (each.outputs - 1) * each.stride
                shape[each.axis], steps[each.axis] = max(last, start) + 1, slice(0, last + 1, each.stride)
            firsts = gradient.new_zeros([shape[axis] for axis in order]).permute(inverse_of(order))
            outputs = firsts[tuple(steps)]
            outputs.copy_(gradient)
        for each in uneven:
            factors = (each.kernel / self._counts_at_ends(each, gradient)).view(
                -1, *[1] * (gradient.ndim - 1 - each.axis)
            )
            head = min(-(-each.before // each.stride), len(factors))
            tail = len(factors) - head
            outputs.narrow(each.axis, 0, head).mul_(factors[:head])
            outputs.narrow(each.axis, each.outputs - tail, tail).mul_(factors[head:])
        return firsts

    def _counts_at_ends(self, windows: _Windows, like: Tensor) -> Tensor:
        """The divisors of that axis, less most of those between its ends, which are all the kernel."""
        spec, own = self._spec, self._call.job.axes.index(windows.axis)
        left_out = max((windows.size - windows.span) // windows.stride - 1, 0) * windows.stride
        return self._pooled(
            torch.ones(windows.size - left_out, dtype=like.dtype, device=like.device),
            "sum",
            (0,),
            kernel=(windows.kernel,),
            stride=(windows.stride,),
            dilation=(windows.dilation,),
            padding=spec.padding if isinstance(spec.padding, str) else (spec.padding[own],),
            ceil_mode=spec.ceil_mode,
            **({} if spec.border == "exclude" else {"border": "constant", "border_value": 1.0}),
        )

    def _folded(self, gradient: Tensor, windows: _Windows) -> Tensor:
        """Adds that axis's margins in place to the elements that they repeat, and cuts them off."""
        axis, size, border = (
            windows.axis,
            windows.size,
            self._spec.border if windows.size > 1 else "replicate",
        )
        # Going outwards, a margin walks over the array in legs. Each has its length, how far from the edge
        # the nearest of its elements lies, and whether it walks away from the edge.
        legs = {
            "replicate": [(1, 0, True)],
            "wrap": [(size, 0, False)],
            "symmetric": [(size, 0, True), (size, 0, False)],
            "reflect": [(size - 1, 1, True), (size - 1, 0, False)],
        }[border]
        period = sum(length for length, _, _ in legs)
        result = gradient.narrow(axis, windows.before, size)
        for is_before, start, count in (
            (True, 0, windows.before),
            (False, windows.before + size, windows.after),
        ):
            margin = gradient.narrow(axis, start, count)
            margin = margin.flip(axis) if is_before else margin
            if count > period:
                turns = -(-count // period)
                margin = self._pooled(
                    margin,
                    "sum",
                    (axis,),
                    kernel=(turns,),
                    stride=(1,),
                    dilation=(period,),
                    padding=((0, turns * period - count),),
                )
            walked = 0
            for length, nearest, goes_away in legs:
                taken = min(length, count - walked)
                if taken > 0:
                    distance = nearest if goes_away else nearest + length - taken
                    leg = margin.narrow(axis, walked, taken)
                    place = result.narrow(axis, distance if is_before else size - distance - taken, taken)
                    place.add_(leg if goes_away == is_before else leg.flip(axis))
                walked += length
        return result
