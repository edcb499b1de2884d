"""The taps of an extreme along one axis, side by side, for a border that is too far to be built."""

from typing import Any, cast

import torch
from torch import Tensor

from .._jobs.specs import PoolSpec
from .._run.job import Job


class Taps:
    """Each window keeps its order, and loses only taps that repeat an earlier one and so cannot win."""

    def __init__(self, job: Job) -> None:
        self._job, self._spec = job, cast(PoolSpec, job.spec)
        (self._axis,) = job.axes
        self._size, self._outputs = job.shape[self._axis], job.out_shape[self._axis]
        periods = {"wrap": self._size, "symmetric": 2 * self._size, "reflect": max(2 * self._size - 2, 1)}
        self._period = periods.get(self._spec.border_on(0))
        # Without a period, one tap on either side stands for all that lie there.
        distinct = self._period or self._size // self._spec.dilation[0] + 3
        self._kernel: int = min(self._spec.kernel[0], distinct)
        self.count = self._outputs * self._kernel

    @property
    def windows(self) -> dict[str, Any]:
        """The fields of the pooling that gives the job's result from the gathered taps."""
        side = (self._kernel,)
        fields = {"kernel": side, "stride": side, "dilation": (1,), "padding": ((0, 0),)}
        return fields | {"ceil_mode": False, "border": "exclude", "border_value": 0}

    def gathered(self, x: Tensor) -> Tensor:
        constant = torch.full_like(x.narrow(self._axis, 0, 1), self._spec.border_value)
        return torch.cat([x, constant], self._axis).index_select(self._axis, self._sources(x.device))

    def scattered(self, gradient: Tensor) -> Tensor:
        """In float64, which torch accumulates in one order on every run."""
        taps = gradient.movedim(self._axis, 0).double()
        sums = taps.new_zeros(self._size + 1, *taps.shape[1:])
        sums = sums.index_put((self._sources(taps.device),), taps, accumulate=True)
        return sums[:-1].movedim(0, self._axis).to(gradient.dtype)

    def _sources(self, device: torch.device) -> Tensor:
        """The element that each tap reads. The one past the last stands for a constant border."""
        spec, size, (before, after) = self._spec, self._size, self._job.plan.margins(0)
        (kernel,), (stride,), (dilation,) = spec.kernel, spec.stride, spec.dilation
        starts = torch.arange(self._outputs, device=device)[:, None] * stride - before
        taps = torch.arange(self._kernel, device=device)
        if not self._period:
            taps = taps + ((-1 - starts) // dilation).clamp(min=0)
        last_taps = ((size + after - 1 - starts) // dilation).clamp(max=kernel - 1)
        positions: Tensor = (starts + taps.minimum(last_taps) * dilation).flatten()
        if spec.border == "constant":
            return positions.where((positions >= 0) & (positions < size), size)
        if not self._period:
            return positions.clamp(0, size - 1)
        positions = positions % self._period
        return positions.where(positions < size, self._period - positions - int(spec.border == "symmetric"))
