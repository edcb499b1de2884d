"""Where the images of a call lie on a device, once those on the host have been sent."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.cuda import ALIGNMENT, CudaArray, CudaCall
from ..._arrays.operand import Array, Operand
from ..._base.layout import Shape, dense_strides
from .images import Images
from .yuv import Chroma, Frame, cuda_arrays

#: Its address, or its offset in a Buffer, in bytes. Then its steps from one image, row, pixel and channel
#: to the next, in elements.
Plane = tuple[int, int, int, int, int]


class Source(NamedTuple):
    """An operand. Those with the same `memory` share a launch."""

    memory: _core.Buffer | int
    shape: Shape  # (N, H, W, C)
    planes: list[Plane]
    has_alpha: bool
    chroma: Chroma | None


def _plane(address: int, strides: Shape, is_batch: bool, is_channels_first: bool) -> Plane:
    image, steps = (strides[0], strides[1:]) if is_batch else (0, strides)
    row, pixel, channel = (*steps[1:], steps[0]) if is_channels_first else (*steps, 0)[:3]
    return address, image, row, pixel, channel


def _source(images: Images, index: int, memory: _core.Buffer | int, planes: list[Plane]) -> Source:
    x = images.operands[index]
    shape = (images.total if images.is_batch else 1, *images.shape_of(index))
    return Source(memory, shape, planes, images.has_alpha(index), x.chroma if type(x) is Frame else None)


def in_cuda(images: Images, call: CudaCall) -> list[Source]:
    def plane_of(x: CudaArray, is_channels_first: bool) -> Plane:
        address, strides = x.library.address(x.array), x.whole_strides()
        if strides is None or address % x.dtype.itemsize:
            order = tuple(range(len(x.shape)))
            address, strides = call.copy_of(x, order), dense_strides(x.shape, order)
        return _plane(address, strides, images.is_batch, is_channels_first)

    planes = [
        [plane_of(each, is_first) for each in cuda_arrays(x)]
        for x, is_first in zip(images.operands, images.channels_first, strict=True)
    ]
    base = planes[0][0][0] // ALIGNMENT * ALIGNMENT
    return [_source(images, index, base, each) for index, each in enumerate(planes)]


def on_opencl(images: Images) -> list[Source]:
    def source_of(index: int, x: Operand) -> Source:
        strides = dense_strides(x.shape, range(len(x.shape)))
        return _source(
            images,
            index,
            x.array._buffer,
            [_plane(0, strides, images.is_batch, images.channels_first[index])],
        )

    return [source_of(index, x) for index, x in enumerate(images.operands)]


def sent(images: Images, send: Callable[[Array], Any]) -> list[Source]:
    """The host's images go in one piece. `send` gives the Buffer or the address of its copy."""
    keys = [id(images.pillows.get(index, x.array)) for index, x in enumerate(images.operands)]
    pieces: list[tuple[int, Array]] = []
    planes: dict[int, list[Plane]] = {}
    end = 0
    distinct = {key: index for index, key in enumerate(keys)}  # a list may hold one image many times
    for key, index in distinct.items():
        x = images.operands[index]
        for array in x.host_planes() if type(x) is Frame else (images.pixels(index),):
            order = _core.memory_order(array)
            planes.setdefault(key, []).append(
                _plane(end, dense_strides(array.shape, order), images.is_batch, False)
            )
            pieces.append((end, array.transpose(order)))
            end += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
    memory = send(_joined(pieces, end))
    start = memory if isinstance(memory, int) else 0
    moved = {key: [(start + plane[0], *plane[1:]) for plane in each] for key, each in planes.items()}
    return [_source(images, index, memory, moved[key]) for index, key in enumerate(keys)]


def _joined(pieces: list[tuple[int, Array]], size: int) -> Array:
    """Those arrays at those offsets, as bytes."""
    first = pieces[0][1]
    if len(pieces) == 1 and first.flags.c_contiguous and first.dtype.isnative:
        return first.reshape(-1).view(np.uint8)
    joined = _core.empty((size,), np.dtype(np.uint8))
    for start, array in pieces:
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        _core.copy(joined[start : start + array.nbytes].view(dtype).reshape(array.shape), array)
    return joined
