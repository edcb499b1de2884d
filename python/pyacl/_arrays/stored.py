"""Arrays that lie in a file, or are yet to be computed, and are read by slicing."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.layout import Region, Shape
from .foreign import is_instance, to_numpy

_BLOCK_BYTES = 32 << 20
#: Of an array that is not stored in chunks, so much is taken to be one.
_LEAST_READ_BYTES = 1 << 20


def is_stored(x: Any) -> bool:
    if is_instance(x, "xarray", "DataArray"):
        return not x.variable._in_memory  # xarray has no public way to tell
    return is_instance(x, "zarr", "Array") or (is_instance(x, "h5py", "Dataset") and x.shape is not None)


class Stored:
    def __init__(self, array: Any, block_bytes: int | None = None, readers: int = 1) -> None:
        """`readers` threads may each read a block at once."""
        self._array, self.block_bytes, self.readers = array, block_bytes or _BLOCK_BYTES, readers
        self.shape: Shape = tuple(array.shape)
        self.dtype: np.dtype[Any] = np.dtype(array.dtype)

    @property
    def chunk_shape(self) -> Shape:
        """What is best read whole."""
        chunks = self._array.chunks or getattr(self._array, "encoding", {}).get("chunksizes")
        if chunks and len(chunks) == len(self.shape):
            return tuple([max(sizes) if isinstance(sizes, tuple) else sizes for sizes in chunks])
        items = _LEAST_READ_BYTES // self.dtype.itemsize
        return tuple(
            [
                min(max(items // math.prod(self.shape[axis + 1 :]), 1), size)
                for axis, size in enumerate(self.shape)
            ]
        )

    def read(self, region: Region = ()) -> NDArray[Any]:
        spans = region or [(0, size) for size in self.shape]
        return to_numpy(np.asanyarray(self._array[(*(slice(*span) for span in spans), ...)]))[0]
