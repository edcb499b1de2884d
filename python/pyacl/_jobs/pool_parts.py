"""Pooling whose windows span many chunks: the kernels reduce each chunk alone, and the shares are merged.

Memory then follows the chunks' size, not the windows'. Integer sums are exact, and the plan turns
them into results, so the bits are those of one call.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _core
from .._arrays.copies import dense_copy
from .._arrays.operand import Array
from .._base.dtypes import FLOATS, QUANTIZED, native
from .._base.layout import Axes, Region, Shape, extents, slices
from .._run.chunks import Block, Bounds, Chunks, Piece, Source, bounds_of, pieces_of
from .._run.host import run_on_host
from .._run.job import Job
from .specs import PoolSpec

# Smaller windows are gathered, however small the chunks: that takes fewer calls.
_FEWEST_TAPS = 1024
_DIGIT = 2**32
_SPREADS = ("var", "std")


class _Share(NamedTuple):
    """What one chunk gives the windows that reach into it."""

    #: Extremes, tallies of labels, means with variances, or totals for `_core.pool_results`.
    #: A float's mean stands for its total.
    values: Array
    #: The extremes' indices, or how many taps are in each total.
    second: Array | None = None


class _Run(NamedTuple):
    """On one axis, windows that the kernels take together: whole ones, or one that leaves the chunk."""

    outputs: tuple[int, int]
    taps: tuple[int, int]
    is_cut: bool


class _Overlap(NamedTuple):
    """On one axis, the windows of a block of the result that reach into one chunk."""

    piece: Piece
    #: The windows that read the chunk, and their taps in it. Both count from the start of the whole axis.
    outputs: tuple[int, int]
    windows: Region  # none on a carried axis
    runs: tuple[_Run, ...]


def reduces_by_parts(job: Job, chunks: Chunks) -> bool:
    spec = cast(PoolSpec, job.spec)
    if 0 in job.shape or spec.mode == "median" or spec.min_valid is not None:
        return False
    if spec.mode in _SPREADS and job.plan.output_dtype not in FLOATS:
        return False  # a tie would round by the order of the shares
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


def reduced_blocks(job: Job, chunks: Chunks, bounds: list[Bounds]) -> Iterator[Block]:
    spans = [list(itertools.pairwise(axis)) for axis in bounds]
    per_axis = [_overlaps(job, axis, bounds_of(sizes), spans[axis]) for axis, sizes in enumerate(chunks)]
    for index in itertools.product(*(range(len(axis)) for axis in spans)):
        region = tuple(axis[i] for axis, i in zip(spans, index, strict=True))
        sources, places = [], []
        for overlaps in itertools.product(*(axis[i] for axis, i in zip(per_axis, index, strict=True))):
            sources.append(Source.of([each.piece for each in overlaps], _Reduce(job, overlaps)))
            places.append(
                tuple(_within(each.outputs, span) for each, span in zip(overlaps, region, strict=True))
            )
        yield Block(index, region, sources, _Merge(job, extents(region), tuple(places)))


def _within(inner: tuple[int, int], outer: tuple[int, int]) -> tuple[int, int]:
    return inner[0] - outer[0], inner[1] - outer[0]


def _overlaps(job: Job, axis: int, source: Bounds, spans: list[tuple[int, int]]) -> list[list[_Overlap]]:
    """For each block of the result along that axis."""
    if axis not in job.axes:
        return [
            [_Overlap(piece, span, (), (_Run(span, span, False),)) for piece in pieces_of(source, *span)]
            for span in spans
        ]
    windows = _core.pool_windows(job.plan, job.axes.index(axis))
    blocks = []
    for span in spans:
        reached: dict[int, list[_Run]] = {}
        for output in range(*span):
            for chunk, start, stop in pieces_of(source, *windows[output]):
                taps = source[chunk] + start, source[chunk] + stop
                reached.setdefault(chunk, []).append(
                    _Run((output, output + 1), taps, taps != windows[output])
                )
        blocks.append([_overlap(chunk, source[chunk], singles) for chunk, singles in reached.items()])
    return blocks


def _overlap(chunk: int, origin: int, singles: list[_Run]) -> _Overlap:
    def joined(runs: list[_Run]) -> _Run:
        return _Run((runs[0].outputs[0], runs[-1].outputs[1]), (runs[0].taps[0], runs[-1].taps[1]), False)

    runs = []
    for is_cut, group in itertools.groupby(singles, lambda run: run.is_cut):
        alike = list(group)
        runs += alike if is_cut else [joined(alike)]
    outputs, (start, stop), _ = joined(singles)
    piece = Piece(chunk, start - origin, stop - origin)
    return _Overlap(piece, outputs, tuple(run.taps for run in singles), tuple(runs))


@dataclass(frozen=True, repr=False)
class _Reduce:
    job: Job
    overlaps: tuple[_Overlap, ...]

    def __call__(self, x: Array) -> _Share:
        spec = cast(PoolSpec, self.job.spec)
        if spec.mode == "majority":
            return _Share(self._tallies(x))
        if spec.mode in ("max", "min"):
            return _Share(*self._pooled(x, spec.mode, spec.dtype, spec.nodata, spec.with_indices))
        taps = counts = self._taps()
        if spec.nodata is not None:
            present = x == x if math.isnan(spec.nodata) else x != np.array(spec.nodata).astype(x.dtype)
            (counts,) = self._pooled(present, "sum", "int64")
        if spec.mode in _SPREADS:
            return _Share(np.where(counts == 0, 0, self._moments(x, spec.nodata)), counts)
        if self.job.dtype_name not in FLOATS and spec.mode != "l2":
            return _Share(self._digits(x, int(spec.nodata or 0), taps - counts), counts)
        if spec.quant and spec.quant.zero_point:
            x = np.subtract(x, spec.quant.zero_point, dtype=np.int32)
        mode = "sum" if spec.mode == "avg" and not _merges_means(self.job) else spec.mode
        (totals,) = self._pooled(x, mode, "float64", spec.nodata)
        if self.job.dtype_name not in FLOATS:
            totals = np.rint(totals * totals * counts)  # exact while it is under 2^50
        return _Share(np.where(counts == 0, 0, totals), counts)

    def _shape(self) -> Shape:
        return extents([each.outputs for each in self.overlaps])

    def _taps(self) -> Array:
        lengths = [extents(each.windows) or (1,) for each in self.overlaps]
        return np.broadcast_to(math.prod(np.ix_(*lengths)), self._shape())

    def _pooled(
        self, x: Array, mode: str, dtype: str, nodata: float | None = None, with_indices: bool = False
    ) -> list[Array]:
        """The windows' parts within this chunk, pooled in that other way."""
        job = self.job
        own = {
            name: getattr(job.spec, name)
            for name in ("kernel", "stride", "dilation", "padding", "ceil_mode", "bins")
        }
        spec = PoolSpec.plain(mode, dtype, nodata=nodata, with_indices=with_indices, **own)
        whole = Job(spec, job.shape, x.dtype, job.axes)
        results = [np.empty(self._shape(), each) for each in whole.out_dtypes]
        for runs in itertools.product(*(each.runs for each in self.overlaps)):
            pairs = list(zip(runs, self.overlaps, strict=True))
            taps = x[slices([_within(run.taps, each.runs[0].taps) for run, each in pairs])]
            place = slices([_within(run.outputs, each.outputs) for run, each in pairs])
            _, outer, _, inner = job.axes.tensor(whole.dtype_name, taps.shape)
            plan = _core.pool_share(whole.plan, outer, tuple(runs[axis] for axis in job.axes), inner)
            run_on_host(
                Job(spec, taps.shape, x.dtype, job.axes, plan), taps, None, *[y[place] for y in results]
            )
        return results

    def _moments(self, x: Array, nodata: float | None) -> Array:
        """Means and variances. The mean of equal taps is exact, so that theirs stays 0 when shares meet."""
        (means,), (variances,) = (self._pooled(x, mode, "float64", nodata) for mode in ("avg", "var"))
        is_flat = variances <= np.finfo(float).smallest_subnormal  # where 0 is nodata, it has moved
        if is_flat.any():
            means = np.where(is_flat, self._pooled(x, "max", self.job.dtype_name, nodata)[0], means)
        return np.stack([means, np.where(is_flat, 0, variances)])

    def _digits(self, x: Array, nodata: int, missing: Array) -> Array:
        """The sums of the present taps. Those of 64 bits are summed by halves."""

        def sums(part: Array, marker: int) -> Array:
            total: Array = self._pooled(part, "sum", "int64")[0] - marker * missing
            return total

        if x.itemsize < 8:
            low, high = sums(x, nodata), np.zeros((), np.int64)
        else:
            halves = x.astype(native(x.dtype), copy=False)[..., None].view(np.uint32)
            low = sums(halves[..., 0], nodata % _DIGIT)
            high = sums(halves[..., 1].view(f"{x.dtype.kind}4"), nodata // _DIGIT)
        high = high + low // _DIGIT
        return np.stack([low % _DIGIT, high % _DIGIT, high // _DIGIT], -1)

    def _tallies(self, x: Array) -> Array:
        windows = [
            [_within(window, each.windows[0]) for window in each.windows]
            or [(i, i + 1) for i in range(each.outputs[1] - each.outputs[0])]
            for each in self.overlaps
        ]
        tallies = np.empty(self._shape(), object)
        for output, region in enumerate(itertools.product(*windows)):
            tallies.flat[output] = _core.tally(dense_copy(x[slices(region)]), x.dtype.kind == "i")
        return tallies


def _merges_means(job: Job) -> bool:
    """Where a total could overflow float64, or lose a small value."""
    mode = cast(PoolSpec, job.spec).mode
    return job.dtype_name in FLOATS and (mode == "l2" or (mode == "avg" and job.dtype_name == "float64"))


@dataclass(frozen=True, repr=False)
class _Merge:
    job: Job
    shape: Shape
    #: For each share, the outputs that it belongs to.
    places: tuple[Region, ...]

    def __call__(self, shares: Sequence[_Share], targets: Sequence[Array]) -> Any:
        spec = cast(PoolSpec, self.job.spec)
        placed = list(zip(map(slices, self.places), shares, strict=True))
        if spec.mode in ("sum", "avg", "l2"):
            results = [self._means(spec, placed)]
        elif spec.mode in _SPREADS:
            results = [self._spreads(spec, placed)]
        else:
            results = (
                self._majorities(spec, placed) if spec.mode == "majority" else self._extremes(spec, placed)
            )
            if spec.quant != spec.out_quant:
                fields = {"quant": spec.quant, "out_quant": spec.out_quant, "rounding": spec.rounding}
                results[0] = _along_first_axis(PoolSpec.plain("max", spec.dtype, **fields), results[0][None])[
                    0
                ]
        for target, result in zip(targets, results, strict=False):
            _core.copy(target, result)
        return tuple(results) if len(results) == 2 else results[0]

    def _means(self, spec: PoolSpec, placed: list[tuple[Any, Any]]) -> Array:
        has_digits = self.job.dtype_name not in FLOATS and spec.mode != "l2"
        counts = np.zeros(self.shape, np.int64)
        totals = np.zeros((*self.shape, 3), np.int64) if has_digits else np.zeros(self.shape)
        for place, share in placed:
            counts[place] += share.second
        with np.errstate(all="ignore"):
            if _merges_means(self.job):
                totals = _weighted_means(spec.mode, counts, placed)
            else:
                for place, share in placed:
                    totals[place] += share.values
                if self.job.dtype_name in FLOATS and spec.mode == "avg":
                    totals /= counts
        results = np.empty(self.shape, self.job.out_dtype)
        _core.pool_results(self.job.plan, totals, counts, results)
        return results

    def _spreads(self, spec: PoolSpec, placed: list[tuple[Any, Any]]) -> Array:
        counts, (means, squares) = np.zeros(self.shape, np.int64), np.zeros((2, *self.shape))
        with np.errstate(all="ignore"):
            for place, ((mean, variance), taps) in placed:
                distance, weight = mean - means[place], taps / np.maximum(counts[place] + taps, 1)
                squares[place] += taps * variance + counts[place] * weight * distance * distance
                means[place] += weight * distance
                counts[place] += taps
            spreads = np.sqrt(squares / counts) if spec.mode == "std" else squares / counts
        of_means = PoolSpec.plain("avg", self.job.plan.output_dtype, nodata=spec.nodata, bins=(1,))
        results = np.empty(self.shape, self.job.out_dtype)
        _core.pool_results(Job(of_means, (1,), spreads.dtype, Axes((0,))).plan, spreads, counts, results)
        return results

    def _majorities(self, spec: PoolSpec, placed: list[tuple[Any, _Share]]) -> list[Array]:
        totals = np.array([Counter() for _ in range(math.prod(self.shape))], object).reshape(self.shape)
        for place, share in placed:
            for total, tally in zip(totals[place].flat, share.values.flat, strict=True):
                total.update(tally)
        # Of equal counts, the first is the least label's.
        winners = [
            max(sorted(total.keys() - {spec.nodata}), key=total.__getitem__, default=spec.nodata)
            for total in totals.flat
        ]
        return [np.array(winners, self.job.dtype).reshape(self.shape)]

    def _extremes(self, spec: PoolSpec, placed: list[tuple[Any, _Share]]) -> list[Array]:
        # Each output starts as any of its shares. Meeting that one again changes nothing.
        merged = [np.empty(self.shape, dtype) for dtype in self.job.out_dtypes]
        for place, share in placed:
            for held, new in zip(merged, share, strict=False):
                held[place] = new
        of_pair = PoolSpec.plain(spec.mode, spec.dtype, nodata=spec.nodata, with_indices=spec.with_indices)
        for place, share in placed:
            news: Sequence[Any] = share
            pairs = [np.stack([held[place], new]) for held, new in zip(merged, news, strict=False)]
            if spec.with_indices:  # of equal values the first wins, so the lower index goes first
                pairs = [np.take_along_axis(each, pairs[1].argsort(0), 0) for each in pairs]
            merged[0][place], *winners = _along_first_axis(of_pair, pairs[0])
            if winners:
                merged[1][place] = np.take_along_axis(pairs[1], winners[0][None], 0)[0]
        return merged


def _weighted_means(mode: str, counts: Array, placed: list[tuple[Any, Any]]) -> Array:
    merged, infinite = np.zeros(counts.shape), np.zeros(counts.shape)
    for place, (means, taps) in placed:
        weights = taps / counts[place]
        if mode == "l2":
            merged[place] = np.hypot(merged[place], means * np.sqrt(weights))
        else:
            merged[place] += means * weights
        infinite[place] += np.where(np.isfinite(means), 0, means)
    limits = np.finfo(np.float64)
    return np.where(infinite == 0, merged.clip(limits.min, limits.max), infinite)


def _along_first_axis(spec: PoolSpec, x: Array) -> list[Array]:
    """Pools it whole. The results lack that axis."""
    results = run_on_host(Job(spec._replace(bins=(1,)), x.shape, x.dtype, Axes((0,))), x)
    return [each[0] for each in (results if type(results) is tuple else [results])]
