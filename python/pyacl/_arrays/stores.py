"""Zarr, h5py and TensorStore arrays, which are read and written a block at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._base.layout import Region, Shape, slices
from .operand import Array, Stored


class Store(Stored):
    """A stored array that can be an `out`."""

    __slots__ = ("_identify", "_is_writable", "write_shape")

    def __init__(
        self,
        array: Any,
        name: str,
        chunk_shape: Shape | None,
        shard_shape: Shape | None,
        is_writable: bool,
        identify: Callable[[], object],
    ) -> None:
        """`identify` gives equal values for two handles of one array."""
        super().__init__(array, name, chunk_shape)
        self.dtype = np.dtype(getattr(array.dtype, "numpy_dtype", array.dtype))
        self._is_writable, self._identify = is_writable, identify
        #: What the library rewrites whole when any of it changes.
        self.write_shape = shard_shape or chunk_shape or (1,) * len(self.shape)

    def check_writable(self) -> None:
        if not self._is_writable:
            raise ValueError(f"{self.name} is read-only; open it for writing")

    def write(self, values: Array, region: Region = ()) -> None:
        if values.size:
            self.array[slices(region)] = values

    def is_same(self, other: object) -> bool:
        if not isinstance(other, Store) or type(other.array) is not type(self.array):
            return False
        return self.array is other.array or self._identify() == other._identify()


def of_zarr(x: Any, name: str) -> Store:
    def identify() -> object:
        root = getattr(x.store, "root", None)
        return Path(root, x.path).resolve() if root else (str(x.store), x.path)

    return Store(x, name, x.chunks, getattr(x, "shards", None), not x.read_only, identify)


def of_h5py(x: Any, name: str) -> Store:
    if x.shape is None:
        raise TypeError(f"{name} is an HDF5 dataset without a shape; it must be an array")
    return Store(x, name, x.chunks, None, x.file.mode != "r", lambda: x.id)


def of_tensorstore(x: Any, name: str) -> Store:
    """Its positions count from the domain's origin, which a slice keeps."""
    view = x.translate_to[0] if x.ndim else x
    layout = view.chunk_layout
    chunk, shard = (
        None if grid.shape is None else tuple([step or 1 for step in grid.shape])
        for grid in (layout.read_chunk, layout.write_chunk)
    )

    def identify() -> object:
        if x.kvstore is None:
            return id(x)
        # Only their contexts tell stores in memory apart.
        return x.kvstore.spec(retain_context=x.kvstore.spec().to_json()["driver"] == "memory")

    return Store(view, name, chunk, shard, x.writable, identify)
