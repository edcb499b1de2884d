"""Reading the chunks of a stored array for the blocks that need them, each at most twice."""

import functools
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays.copies import dense_copy
from .._arrays.operand import Array, Stored
from .._base.layout import Region, extents, slices
from .chunks import Block, Chunks, Source, bounds_of


class Reader(ExitStack):
    """What later blocks need of a chunk waits in memory, up to `room` bytes.

    The rest is read again. What has no room then either waits in a temporary file.
    """

    def __init__(self, x: Stored, chunks: Chunks, blocks: Sequence[Block], room: int) -> None:
        super().__init__()
        self._x, self._bounds, self._room = x, [bounds_of(sizes) for sizes in chunks], room
        #: By a source's identity: what gives its elements or their summary, and frees their room.
        self._waiting: dict[int, Callable[[], Any]] = {}
        self._read_once: set[tuple[int, ...]] = set()
        self._unread: dict[tuple[int, ...], list[Source]] = defaultdict(list)
        for block in blocks:
            for source in block.sources:
                self._unread[source.chunk].append(source)

    def take(self, source: Source) -> Any:
        if id(source) in self._waiting:
            return self._waiting.pop(id(source))()
        held, left = [], []
        for other in self._unread.pop(source.chunk, ()):
            if other is not source and self._size_of(other) <= self._room:
                held.append(other)
                self._room -= self._size_of(other)
            elif other is not source:
                left.append(other)
        spilled = left if source.chunk in self._read_once else []
        if left and not spilled:
            self._unread[source.chunk] = left
            self._read_once.add(source.chunk)

        cuts = zip(*(each.cut for each in (source, *held, *spilled)), strict=True)
        hull = [(min(start for start, _ in spans), max(stop for _, stop in spans)) for spans in cuts]
        origins = [bounds[i] for bounds, i in zip(self._bounds, source.chunk, strict=True)]
        array = self._x.read(_shifted(hull, origins))

        def piece_of(each: Source) -> Any:
            return array[slices(_shifted(each.cut, [-start for start, _ in hull]))]

        for other in held:
            value = (other.reduce or dense_copy)(piece_of(other))
            self._waiting[id(other)] = functools.partial(self._release, value, self._size_of(other))
        for other in spilled:
            path = self._directory / str(id(other))
            np.ascontiguousarray(piece_of(other)).tofile(path)
            self._waiting[id(other)] = functools.partial(self._load, path, other.cut)
        return source.reduce(piece_of(source)) if source.reduce else piece_of(source)

    def _size_of(self, source: Source) -> int:
        return 0 if source.reduce else math.prod(extents(source.cut)) * self._x.dtype.itemsize

    def _release(self, value: Any, size: int) -> Any:
        self._room += size
        return value

    @functools.cached_property
    def _directory(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pyacl-")))

    def _load(self, path: Path, cut: Region) -> Array:
        values = np.fromfile(path, self._x.dtype).reshape(extents(cut))
        path.unlink()
        return values


def _shifted(region: Sequence[tuple[int, int]], offsets: Sequence[int]) -> Region:
    return tuple([(start + by, stop + by) for (start, stop), by in zip(region, offsets, strict=True)])
