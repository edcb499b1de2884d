"""Running a job on arrays in CUDA memory, where they lie."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _core
from .._arrays.cuda import ALIGNMENT, CudaArray, CudaCall, Order
from .._base.layout import inverse_of, memory_order
from .job import Job


class _Route(NamedTuple):
    """For inputs that lie alike."""

    operator: _core.DeviceOperator
    order: Order  # in which the kernels take the axes
    is_dense: bool  # whether the input lies so
    wanted: Order | None  # if results must lie in another


def _route(job: Job, x: CudaArray, wanted: Order) -> _Route:
    folding = job.folding(wanted)
    operator = job.device_operator(x.device, folding, is_resident=True, context=x.context)
    return _Route(
        operator, folding.order, x.lies_in(folding.order), wanted if folding.moves_elements else None
    )


def address_of_out(out: CudaArray, order: Order, inputs: Iterable[tuple[Any, Any]]) -> int | None:
    """If kernels may write there. `inputs` pair the addresses that they read with their CudaArrays."""
    start = out.library.address(out.array)
    overlaps = any(at and start < at + x.nbytes and at < start + out.nbytes for at, x in inputs)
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
    library, key = x.library, (x.ordinal, x.strides, order)
    route = job.cuda_routes.get(key)
    if route is None:
        if 0 in x.shape:
            empty = [library.empty(job.out_shape, dtype, x.array) for dtype in job.out_dtypes]
            return tuple(empty) if len(empty) == 2 else empty[0]
        route = _route(job, x, order or memory_order(x.shape, x.strides))
        job.keep_cuda_route(key, route)

    call = CudaCall(x)
    source, positions = call.dense_address(x, route.order, route.is_dense), None
    if indices and job.index_use == "read":
        positions = call.dense_address(indices, route.order, indices.lies_in(route.order))
    values, target = _target(job, 0, x, out, route, ((source, x), (positions, indices)))
    if job.index_use == "written":
        winners, positions = _target(job, 1, x, indices, route, ((source, x),))
    route.operator.run(source, target, positions, call.stream)
    call.finish()
    values = _delivered(values, job.out_dtype, x, out, route)
    if job.index_use != "written":
        return values
    return values, _delivered(winners, job.out_dtypes[1], x, indices, route)


def _target(
    job: Job,
    number: int,
    x: CudaArray,
    out: CudaArray | None,
    route: _Route,
    inputs: Iterable[tuple[Any, Any]],
) -> tuple[Any, int]:
    """Where the kernels write that result: a new array unless they can use `out`, and the address."""
    if out and (address := address_of_out(out, route.order, inputs)):
        return None, address
    array = x.library.empty_in_order(job.out_shape, route.order, job.out_dtypes[number], x.array)
    return array, x.library.address(array)


def _delivered(array: Any, dtype: Any, x: CudaArray, out: CudaArray | None, route: _Route) -> Any:
    """The new `array` that the kernels wrote, once it lies as it must or has been copied to `out`."""
    library = x.library
    if array is None:
        return None
    array = library.in_own_order(array, route.order)
    if out:
        library.assign(out.array, array)
    elif route.wanted:
        array = library.converted(library.transposed(array, route.wanted), dtype, array)
        array = library.transposed(array, inverse_of(route.wanted))
    return array
