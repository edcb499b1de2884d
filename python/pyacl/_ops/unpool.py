"""The way back from pooling with indices."""

import functools
import sys
from typing import Any

import numpy as np

from .. import _core
from .._arrays.cuda import CudaArray
from .._arrays.devices import Device
from .._arrays.operand import InMemory, Operand
from .._base.arguments import AxesLike, Sizes, integer, per_axis
from .._base.dtypes import INDEX, dtype_name
from .._base.layout import Shape, spatial_axes
from .._jobs.specs import UnpoolSpec
from .._run.job import Job
from .function import Function


def _prepare_unpool(
    rank: int, shape: Shape, dtype: np.dtype[Any], size: object, layout: object, axes: object
) -> Job:
    spatial = spatial_axes(layout, axes, shape, rank)
    return Job(UnpoolSpec(per_axis("size", size, rank, integer)), shape, dtype, spatial)


def _positions(indices: Operand, y: Operand) -> Operand:
    """`indices` as int64, on the host or where `y` lies. For autograd they stay as they are."""
    for each in (y, indices):
        if each.place == "dask":
            raise TypeError(
                f"{each.name} is a Dask array; any position may be written, so compute() it first"
            )
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices has dtype {indices.dtype}; it must be int64 or another integer type")
    if indices.shape != y.shape:
        raise ValueError(f"indices has shape {indices.shape}; it must have that of y, {y.shape}")
    if y.place == "autograd":
        return indices
    indices = indices.unrecorded()
    if isinstance(indices, CudaArray):
        if not (isinstance(y, CudaArray) and y.is_beside(indices)):
            kind = y if isinstance(y, CudaArray) else "not"
            raise TypeError(f"indices is {indices}, but y is {kind}; both must lie in one place")
        return indices if indices.dtype == INDEX else y.beside(indices.array, "indices", INDEX)
    if indices.place == y.place == "opencl" and indices.dtype == INDEX and y.device == indices.device:
        return indices
    positions = indices.read()
    if dtype_name(positions.dtype) == "uint64" and positions.size and positions.max() > sys.maxsize:
        raise ValueError(f"indices has {positions.max()}; it must be a position within size")
    if isinstance(y, CudaArray):
        return y.beside(positions, "indices", INDEX)
    return InMemory(positions.astype(INDEX, copy=False), "indices")


_UNPOOL2D = Function(
    "unpool2d", functools.partial(_prepare_unpool, 2), takes_axes=True, read_indices=_positions
)
_UNPOOL3D = Function(
    "unpool3d", functools.partial(_prepare_unpool, 3), takes_axes=True, read_indices=_positions
)


def unpool2d(
    y: Any,
    indices: Any,
    size: Sizes,
    *,
    layout: str | None = None,
    axes: AxesLike | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """Puts pooled values back at their positions, in an array of zeros.

    Of equal positions, the last in row-major order wins.

    Args:
        y: The pooled values. The result is the same kind of array.
        indices: Integer positions `h * W + w`, shaped like `y`, as `return_indices` gives them.
        size: The result's (H, W).
        layout: A letter per axis, as for `pool2d`.
        axes: In place of `layout`: the spatial axes by position, in the order of the other arguments. Names
            of dimensions give an xarray.DataArray back.
        out: An array to fill and return.
        device: "cpu", "gpu", "opencl", "opencl:N" or an entry of `devices()`. None is where `y` is.

    >>> y, indices = pyacl.pool2d([[1, 5, 4, 2]], (1, 2), return_indices=True)
    >>> pyacl.unpool2d(y, indices, (1, 4))
    array([[0, 5, 4, 0]])
    """
    return _core.dispatch(_UNPOOL2D, y, out, device, (size, layout, axes), indices)


def unpool3d(
    y: Any,
    indices: Any,
    size: Sizes,
    *,
    layout: str | None = None,
    axes: AxesLike | None = None,
    out: Any = None,
    device: str | Device | None = None,
) -> Any:
    """`unpool2d` for volumes: `size` is (D, H, W), and positions are `(d * H + h) * W + w`.

    >>> pyacl.unpool3d([[[9]]], [[[2]]], (2, 1, 2)).ravel()
    array([0, 0, 9, 0])
    """
    return _core.dispatch(_UNPOOL3D, y, out, device, (size, layout, axes), indices)
