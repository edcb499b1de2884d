"""Arrays in chunks, and the blocks of a result that are made of them."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._arrays.operand import Array
from .._base.layout import Region

#: On each axis, the sizes of the chunks.
Chunks = Sequence[Sequence[int]]
#: On one axis, where each chunk starts, and then where the last one stops.
Bounds = list[int]


class Piece(NamedTuple):
    """A range within one chunk of an axis."""

    chunk: int
    start: int
    stop: int


class Source(NamedTuple):
    """What a block of the result needs of one chunk."""

    chunk: tuple[int, ...]
    cut: Region  # within the chunk
    #: If the block needs only a summary of those elements, what makes that.
    reduce: Callable[[Array], Any] | None = None

    @classmethod
    def of(cls, pieces: Sequence[Piece], reduce: Callable[[Array], Any] | None = None) -> "Source":
        return cls(tuple([piece.chunk for piece in pieces]), tuple([piece[1:] for piece in pieces]), reduce)


class Block(NamedTuple):
    place: tuple[int, ...]  # in the grid of blocks
    region: Region  # of the result
    sources: list[Source]
    #: From what each source gave, and the arrays to fill or none, to the values and perhaps the indices.
    finish: Callable[[Sequence[Any], Sequence[Array]], Any]


def bounds_of(sizes: Sequence[int]) -> Bounds:
    return [0, *itertools.accumulate(map(int, sizes))]


def pieces_of(bounds: Bounds, start: int, stop: int) -> Iterator[Piece]:
    """The pieces that make up `start:stop`, in order."""
    while start < stop:
        chunk = bisect.bisect_right(bounds, start) - 1
        end = min(stop, bounds[chunk + 1])
        yield Piece(chunk, start - bounds[chunk], end - bounds[chunk])
        start = end
