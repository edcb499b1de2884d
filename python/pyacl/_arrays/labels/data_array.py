"""What a DataArray says of its values, and a result's labels."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.effect import Effect
from ..._base.layout import Shape
from ..operand import Metadata
from . import attributes, grid
from .coordinates import located


def is_in_file(x: Any) -> bool:
    """Whether taking its `data` would read it all. xarray has no public way to tell."""
    unread = sys.modules["xarray.core.indexing"].ExplicitlyIndexed
    return isinstance(x.variable._data, unread) and not x.variable._in_memory


def preferred_chunks(x: Any) -> Shape | None:
    """The chunks of its file, which every back end names by dimension."""
    chunks = x.encoding.get("preferred_chunks")
    if not chunks:
        return None
    return tuple([min(int(np.max(chunks.get(dim, size))), size) for dim, size in x.sizes.items()])


class Labels(Metadata):
    def __init__(self, x: Any, name: str, dtype: np.dtype[Any]) -> None:
        """`dtype` is NumPy's for that of `x`, which may be another library's."""
        self._x, self._name, self._dtype, self.dims = x, name, dtype, x.dims

    def nodata(self) -> tuple[str, float] | None:
        return attributes.declared_nodata(self._x.attrs, self._dtype, self._name)

    def check_use(self, axes: tuple[int, ...], blends: bool) -> None:
        if blends and self._dtype.kind == "i" and str(self._x.attrs.get("_Unsigned")).lower() == "true":
            raise ValueError(
                f"{self._name} holds unsigned values as {self._dtype}, as its _Unsigned says; "
                "decode it first, with xarray.decode_cf"
            )

    def labeller(self, effect: Effect) -> Callable[[Any], Any]:
        x = self._x
        moved = {x.dims[axis] for axis in effect.axes if effect.moves(axis)}
        resampling = functools.cache(lambda dim: effect.resampling(x.dims.index(dim)))
        attrs = attributes.of_result(x.attrs, effect, x.dims, self._name)
        stale = [name for name, each in x.coords.variables.items() if moved.intersection(each.dims)]
        kept = x.drop_vars(stale).coords
        changed = {}
        for name, coordinate in x.coords.variables.items():
            if name in stale:
                along = {dim: resampling(dim) for dim in coordinate.dims if dim in moved}
                if (variable := located(coordinate, along)) is not None:
                    changed[name] = variable
            elif moved and grid.describes_grid(coordinate.attrs):
                changed[name] = coordinate.copy(deep=False)
                changed[name].attrs = grid.regridded(coordinate.attrs, x, moved, resampling)
        if moved and grid.describes_grid(attrs):
            attrs = grid.regridded(attrs, x, moved, resampling)

        def label(values: Any, are_indices: bool = False) -> Any:
            own = {} if are_indices else attributes.with_nodata(attrs, effect.values.nodata, values.dtype)
            result = type(x)(values, kept, x.dims, x.name, own).assign_coords(changed)
            result.encoding = attributes.encoding_of_result(x.encoding, values.dtype)
            return result

        return lambda result: (
            (label(result[0]), label(result[1], True)) if type(result) is tuple else label(result)
        )
