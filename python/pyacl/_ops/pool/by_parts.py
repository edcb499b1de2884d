"""Pooling whose windows span many chunks: each chunk is reduced alone, and the shares are merged.

Memory then follows the chunks' size, not the windows'. Integer sums are exact, and the plan turns
them into results, so the bits are those of the kernels.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from ... import _core
from ..._arrays.copies import dense_copy
from ..._base.dtypes import FLOATS, QUANTIZED, integer_range
from ..._base.layout import Axes, Region, Shape
from ..._run.dask.blocks import Tasks, cut_out, extents, view_of
from ..._run.dask.chunks import Bounds, Chunks, bounds_of, pieces_of
from ..._run.host import Array, run_on_host
from ..._run.job import Job
from .spec import PoolSpec

# Smaller windows are gathered, however small the chunks: the kernels are much the quicker.
_FEWEST_TAPS = 1024
_NO_INDEX = np.iinfo(np.int64).max

#: [sums], [float64 means, their counts of taps], [tallies of labels], [extremes] or [extremes, indices].
#: With nodata, the counts of the other taps follow.
Share = list[Array]


class _Overlap(NamedTuple):
    """On one axis, the windows of a block of the result that reach into one chunk."""

    chunk: int
    origin: int  # where the chunk starts
    outputs: tuple[int, int]  # within the block
    windows: Region  # within the chunk; none on a carried axis


def reduces_by_parts(job: Job, chunks: Chunks) -> bool:
    spec = cast(PoolSpec, job.spec)
    if 0 in job.shape or spec.mode not in ("max", "min", "sum", "avg", "l2", "majority"):
        return False  # any other mode is right, if slow, block by block
    if spec.mode == "l2" and job.dtype_name not in FLOATS + QUANTIZED:
        return False  # summed in float64, so the order of the taps decides the last bits
    if spec.border != "exclude" and any(any(job.plan.margins(axis)) for axis in range(len(job.axes))):
        return False
    if any(d > 1 or 2 * s < k for k, s, d in zip(spec.kernel, spec.stride, spec.dilation, strict=True)):
        return False
    sizes = job.axes.sizes(job.shape)
    window = list(map(min, sizes, spec.kernel or [-(-n // m) for n, m in zip(sizes, spec.bins, strict=True)]))
    longest = (max(chunks[axis]) for axis in job.axes)
    spanned = math.prod(max(taps / chunk, 1) for taps, chunk in zip(window, longest, strict=True))
    return math.prod(window) >= _FEWEST_TAPS and spanned > 2


def reduction_tasks(job: Job, x: Any, bounds: list[Bounds], name: str) -> Tasks:
    per_axis = [
        _blocks_of_axis(job, axis, bounds_of(sizes), bounds[axis]) for axis, sizes in enumerate(x.chunks)
    ]
    tasks: Tasks = {}
    for block in itertools.product(*(range(len(axis)) for axis in per_axis)):
        chosen = [axis[chunk] for axis, chunk in zip(per_axis, block, strict=True)]
        keys, places = [], []
        for overlaps in itertools.product(*(overlaps for _, overlaps in chosen)):
            keys.append((f"share-{name}", len(tasks)))
            places.append(tuple(overlap.outputs for overlap in overlaps))
            tasks[keys[-1]] = (_Reduce(job, overlaps), (x.name, *(overlap.chunk for overlap in overlaps)))
        tasks[(name, *block)] = (_Merge(job, tuple(taps for taps, _ in chosen), tuple(places)), *keys)
    return tasks


def _blocks_of_axis(
    job: Job, axis: int, source: Bounds, result: Bounds
) -> list[tuple[tuple[int, ...], list[_Overlap]]]:
    """For each chunk of the result: how many taps each output has, and where they lie."""
    if axis not in job.axes:
        sizes = extents(tuple(itertools.pairwise(result)))
        return [
            ((1,) * size, [_Overlap(chunk, 0, (0, size), ())] if size else [])
            for chunk, size in enumerate(sizes)
        ]
    every_window = _core.pool_windows(job.plan, job.axes.index(axis))
    blocks = []
    for start, stop in itertools.pairwise(result):
        windows = every_window[start:stop]
        reached: dict[int, list[tuple[int, tuple[int, int]]]] = {}
        for output, window in enumerate(windows):
            for piece in pieces_of(source, *window):
                reached.setdefault(piece.chunk, []).append((output, piece[1:]))
        overlaps = [
            _Overlap(chunk, source[chunk], (parts[0][0], parts[-1][0] + 1), tuple(part for _, part in parts))
            for chunk, parts in reached.items()
        ]
        blocks.append((extents(windows), overlaps))
    return blocks


def _merges_means(job: Job) -> bool:
    return job.dtype_name == "float64" and cast(PoolSpec, job.spec).mode in ("avg", "l2")


def _neutral(mode: str, job: Job) -> Array:
    """The element that changes no result."""
    limits = (-math.inf, math.inf) if job.dtype_name in FLOATS else integer_range(job.dtype_name)
    return np.array(limits[mode == "min"] if mode in ("max", "min") else 0).astype(job.dtype)


def _extreme(mode: str, share: Share, axis: int) -> Share:
    """Reduces one axis. Of equal extremes, and of NaNs, the lowest index is the first in row-major order."""
    values, *indices = share
    best = values.max(axis, keepdims=True) if mode == "max" else values.min(axis, keepdims=True)
    if not indices:
        return [best]
    wins = (values == best) | (values != values)
    return [best, indices[0].min(axis, keepdims=True, where=wins, initial=_NO_INDEX)]


@dataclass(frozen=True, repr=False)
class _Reduce:
    job: Job
    overlaps: tuple[_Overlap, ...]

    def __call__(self, chunk: Any) -> Share:
        spec = cast(PoolSpec, self.job.spec)
        x = cut_out(self.job, chunk, None)
        if spec.nodata is None:
            return self._share(spec, x)
        present = x == x if math.isnan(spec.nodata) else x != np.array(spec.nodata).astype(x.dtype)
        if spec.mode != "majority":
            x = np.where(present, x, _neutral(spec.mode, self.job))
        return [*self._share(spec, x), self._sums(present, np.int64)]

    def _share(self, spec: PoolSpec, x: Array) -> Share:
        if spec.mode == "majority":
            return [self._tallies(x)]
        with np.errstate(all="ignore"):
            if spec.mode in ("max", "min"):
                return self._extremes(spec, x)
            if _merges_means(self.job):
                return self._means(spec, x)
            if self.job.dtype_name in FLOATS:
                return [self._sums(np.square(x, dtype=np.float64) if spec.mode == "l2" else x, np.float64)]
        if spec.mode == "l2":
            x = np.subtract(x, spec.quant.zero_point if spec.quant else 0, dtype=np.int64)
            np.square(x, out=x)
        elif x.itemsize == 8:
            high, low = (self._sums(half, np.int64).astype(object) for half in (x >> 32, x & 0xFFFFFFFF))
            return [(high << 32) + low]
        return [self._sums(x, np.int64).astype(object)]

    def _axes(self) -> list[tuple[int, _Overlap]]:
        """The spatial axes, starting with the one that shrinks the chunk most."""
        spatial = [(axis, overlap) for axis, overlap in enumerate(self.overlaps) if overlap.windows]
        return sorted(spatial, key=lambda entry: -max(extents(entry[1].windows)))

    def _tallies(self, x: Array) -> Array:
        windows = [
            overlap.windows or [(i, i + 1) for i in range(*overlap.outputs)] for overlap in self.overlaps
        ]
        tallies = np.empty([len(axis) for axis in windows], object)
        for output, region in enumerate(itertools.product(*windows)):
            tallies.flat[output] = _core.tally(dense_copy(view_of(x, region)), x.dtype.kind == "i")
        return tallies

    def _sums(self, x: Array, dtype: Any) -> Array:
        for axis, overlap in self._axes():
            parts = [_along(x, axis, window).sum(axis, dtype, keepdims=True) for window in overlap.windows]
            x = np.concatenate(parts, axis)
        return x

    def _means(self, spec: PoolSpec, x: Array) -> Share:
        """By the kernels, as no wider type could keep sums of float64 from overflowing."""
        whole, counts = PoolSpec.plain(spec.mode, "float64", bins=(1,)), np.ones((), np.int64)
        for axis, overlap in self._axes():
            views = [_along(x, axis, window) for window in overlap.windows]
            x = np.concatenate(
                [run_on_host(Job(whole, v.shape, v.dtype, Axes((axis,))), v) for v in views], axis
            )
            counts = counts * _on_axis(np.array(extents(overlap.windows)), axis, x.ndim)
        return [x, counts]

    def _extremes(self, spec: PoolSpec, x: Array) -> Share:
        share = [x, np.zeros((), np.int64)] if spec.with_indices else [x]
        for axis, overlap in self._axes():
            if spec.with_indices:
                values, indices = share
                step = math.prod(self.job.axes.sizes(self.job.shape)[self.job.axes.index(axis) + 1 :])
                offsets = (overlap.origin + np.arange(values.shape[axis])) * step
                share[1] = np.broadcast_to(indices + _on_axis(offsets, axis, x.ndim), values.shape)
            parts = [
                _extreme(spec.mode, [_along(array, axis, window) for array in share], axis)
                for window in overlap.windows
            ]
            share = [np.concatenate(arrays, axis) for arrays in zip(*parts, strict=True)]
        return share


@dataclass(frozen=True, repr=False)
class _Merge:
    job: Job
    #: On each axis, how many taps each output has.
    taps: tuple[tuple[int, ...], ...]
    #: For each share, the outputs that it belongs to.
    places: tuple[Region, ...]

    def __call__(self, *shares: Share) -> Array | tuple[Array, ...]:
        spec, shape = cast(PoolSpec, self.job.spec), tuple(map(len, self.taps))
        places = [tuple(itertools.starmap(slice, region)) for region in self.places]
        counts = (
            self._counts() if spec.nodata is None else _added(shape, places, [share[-1] for share in shares])
        )
        shares = tuple(share[:-1] for share in shares) if spec.nodata is not None else shares
        indices: Share = []
        with np.errstate(all="ignore"):
            if _merges_means(self.job):
                values = _converted(spec, self._weighted_means(spec, counts, places, shares))
            elif spec.mode in ("sum", "avg", "l2"):
                values = self._means(spec, _added(shape, places, [share[0] for share in shares]), counts)
            else:
                merge = self._majorities if spec.mode == "majority" else self._extremes
                values, *indices = merge(shape, places, shares)
                values = values if spec.quant == spec.out_quant else _converted(spec, values)
        if spec.nodata is not None:
            values[counts == 0] = np.array(spec.nodata).astype(values.dtype)
        return (values, *indices) if indices else values

    def _counts(self) -> Array:
        ndim = len(self.taps)
        counts = math.prod(
            _on_axis(np.array(taps, np.int64), axis, ndim) for axis, taps in enumerate(self.taps)
        )
        return np.asarray(counts)

    def _weighted_means(
        self, spec: PoolSpec, counts: Array, places: Sequence[Any], shares: Sequence[Share]
    ) -> Array:
        merged, infinite = np.zeros(counts.shape), np.zeros(counts.shape)
        for place, (means, taps) in zip(places, shares, strict=True):
            weights = taps / counts[place]
            if spec.mode == "l2":
                merged[place] = np.hypot(merged[place], means * np.sqrt(weights))
            else:
                merged[place] += means * weights
            infinite[place] += np.where(np.isfinite(means), 0, means)
        limits = np.finfo(np.float64)
        return np.where(infinite == 0, merged.clip(limits.min, limits.max), infinite)

    def _means(self, spec: PoolSpec, sums: Array, counts: Array) -> Array:
        if sums.dtype != object:
            means: Array = sums if spec.mode == "sum" else sums / counts
            return _converted(spec, np.sqrt(means) if spec.mode == "l2" else means)
        bits = [
            _core.integer_mean(self.job.plan, total >> 64, total % 2**64, count)
            for total, count in np.broadcast(sums, counts)
        ]
        return np.array(bits, f"u{self.job.out_dtype.itemsize}").view(self.job.out_dtype).reshape(sums.shape)

    def _majorities(self, shape: Shape, places: Sequence[Any], shares: Sequence[Share]) -> Share:
        totals = np.array([Counter() for _ in range(math.prod(shape))], object).reshape(shape)
        for place, (tallies,) in zip(places, shares, strict=True):
            for total, tally in zip(totals[place].flat, tallies.flat, strict=True):
                total.update(tally)
        missing = cast(PoolSpec, self.job.spec).nodata
        # Of equal counts, the first is the least label's.
        winners = [
            max(sorted(total.keys() - {missing}), key=total.__getitem__, default=0) for total in totals.flat
        ]
        return [np.array(winners, self.job.dtype).reshape(shape)]

    def _extremes(self, shape: Shape, places: Sequence[Any], shares: Sequence[Share]) -> Share:
        # Each output starts as any of its shares. Meeting that one again changes nothing.
        merged = [np.empty(shape, dtype) for dtype in self.job.out_dtypes]
        for compares in (False, True):
            for place, share in zip(places, shares, strict=True):
                if compares:
                    pairs = [np.stack([held[place], new]) for held, new in zip(merged, share, strict=True)]
                    share = _extreme(cast(PoolSpec, self.job.spec).mode, pairs, 0)
                for held, new in zip(merged, share, strict=True):
                    held[place] = new
        return merged


def _added(shape: Shape, places: Sequence[Any], shares: Sequence[Array]) -> Array:
    sums = np.zeros(shape, shares[0].dtype if shares else object)
    for place, share in zip(places, shares, strict=True):
        sums[place] += share
    return sums


def _converted(spec: PoolSpec, values: Array) -> Array:
    """To the result's dtype and levels: by the kernels, as the results of windows of one tap."""
    row = values.reshape(-1, 1)
    mode = "avg" if values.dtype == np.float64 else "max"
    single = PoolSpec.plain(
        mode, spec.dtype, quant=spec.quant, out_quant=spec.out_quant, rounding=spec.rounding
    )
    stored: Array = run_on_host(Job(single, row.shape, row.dtype, Axes((1,))), row)
    return stored.reshape(values.shape)


def _along(x: Array, axis: int, span: tuple[int, int]) -> Array:
    return x[(*(slice(None),) * axis, slice(*span))]


def _on_axis(vector: Array, axis: int, ndim: int) -> Array:
    return vector.reshape(len(vector), *(1,) * (ndim - 1 - axis))
