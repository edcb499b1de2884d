"""Running a job on arrays in CUDA memory, where they lie."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .. import _core
from .._arrays.cuda import ALIGNMENT, CudaArray, CudaCall, Order
from .._base.layout import inverse_of, memory_order
from .job import Job


class _Route(NamedTuple):
    """How a job runs on CUDA inputs that lie alike."""

    operator: _core.DeviceOperator
    order: Order  # in which the kernels write the axes
    needs_copy: bool  # of the input, in that order
    wanted: Order | None  # if results must lie in another
    allocators: tuple[Callable[[Any], Any], ...]  # of each result, from an array on the same device
    is_final: bool  # whether the caller gets those arrays as they are


def _route(job: Job, x: CudaArray, wanted: Order, skew: int) -> _Route:
    """The first element lies `skew` bytes past an aligned address."""
    origin, misfit = divmod(skew, x.dtype.itemsize)
    folding, library = job.folding(wanted, None if misfit else x.whole_strides(), origin), x.library
    order, moves = folding.order, job.reorders(folding, wanted)
    return _Route(
        job.device_operator(x.context, folding, is_resident=True),
        order,
        folding.needs_copy,
        wanted if moves else None,
        tuple([library.allocator(job.out_shape, order, dtype, x.array) for dtype in job.out_dtypes]),
        not moves and (library.allocates_in_any_order or list(order) == sorted(order)),
    )


def address_of_out(out: CudaArray, order: Order, inputs: Iterable[CudaArray | None]) -> int | None:
    """If kernels that read those may write there."""
    start, end = out.span()
    overlaps = any(start < stop and first < end for first, stop in [x.span() for x in inputs if x])
    return None if start % ALIGNMENT or overlaps or not out.lies_in(order) else start


def run_in_cuda(
    job: Job,
    x: CudaArray,
    device: object,
    out: CudaArray | None,
    indices: CudaArray | None,
    order: Order | None,
) -> Any:
    """As `run_on_host` does it, but the results are arrays of the library of `x`."""
    library = x.library
    if 0 in x.shape:
        empty = [library.empty(job.out_shape, dtype, x.array) for dtype in job.out_dtypes]
        return tuple(empty) if len(empty) == 2 else empty[0]
    address = library.address(x.array)
    route = job.cuda_routes.get(key := (library, x.ordinal, x.strides, order, address % ALIGNMENT))
    if route is None:
        route = _route(job, x, order or memory_order(x.shape, x.strides), address % ALIGNMENT)
        job.keep_cuda_route(key, route)

    call, use = CudaCall(x), job.index_use
    source = call.copy_of(x, route.order) if route.needs_copy else address - address % ALIGNMENT
    values = winners = positions = None
    if indices and use == "read":
        positions = library.address(indices.array)
        if positions % ALIGNMENT or not indices.lies_in(route.order):
            positions = call.copy_of(indices, route.order)
    target = address_of_out(out, route.order, (x, indices if positions else None)) if out else None
    target = target or library.address(values := route.allocators[0](x.array))
    if use == "written":
        positions = address_of_out(indices, route.order, (x,)) if indices else None
        positions = positions or library.address(winners := route.allocators[1](x.array))
    call.run(route.operator.run, source, target, positions)
    if values is not None and (out or not route.is_final):
        values = _delivered(values, job.out_dtype, x, out, route)
    if winners is not None and (indices or not route.is_final):
        winners = _delivered(winners, job.out_dtypes[1], x, indices, route)
    return (values, winners) if use == "written" else values


def _delivered(array: Any, dtype: Any, x: CudaArray, out: CudaArray | None, route: _Route) -> Any:
    """The new `array` that the kernels wrote, once it lies as it must or has been copied to `out`."""
    library = x.library
    if not library.allocates_in_any_order:
        array = library.transposed(array, inverse_of(route.order))
    if out:
        library.assign(out.array, array)
    elif route.wanted:
        array = library.converted(library.transposed(array, route.wanted), dtype, array)
        array = library.transposed(array, inverse_of(route.wanted))
    return array
