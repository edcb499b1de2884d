"""Running a job on arrays in CUDA memory, where they lie."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _core
from .._arrays.cuda import ALIGNMENT, TORCH, CudaArray, CudaCall, Order
from .._arrays.foreign import torch_dtype
from .._base.layout import Shape, dense_strides, inverse_of, memory_order
from .job import Job


class _Route(NamedTuple):
    """For inputs that lie alike."""

    operator: _core.DeviceOperator
    order: Order  # in which the kernels take the axes
    is_dense: bool  # whether the input lies so
    shape: Shape  # the result's, in that order
    back: Order | None  # unless that is row-major
    wanted: Order | None  # if results must lie in another
    strides: Shape  # the result's
    context: _core.CudaContext


def _route(job: Job, x: CudaArray, wanted: Order) -> _Route:
    folding = job.folding(wanted)
    order = folding.order
    return _Route(
        job.device_operator(x.device, folding, is_resident=True, context=x.context),
        order,
        x.lies_in(order),
        tuple([job.out_shape[axis] for axis in order]),
        None if list(order) == sorted(order) else inverse_of(order),
        wanted if folding.moves_elements else None,
        dense_strides(job.out_shape, order),
        x.context,
    )


def run_tensor_as_before(job: Job, x: Any, indices: Any, order: Order | None) -> Any:
    """As `run_in_cuda` for a tensor, at half the cost, if its route is known and needs no copies.

    Otherwise it gives None.
    """
    ordinal, strides, source = x.get_device(), x.stride(), x.data_ptr()
    route = job.cuda_routes.get((ordinal, strides, order))
    if route is None or not route.is_dense or route.wanted or source % ALIGNMENT or x.is_neg():
        return None
    positions = None if indices is None else indices.data_ptr()
    if positions and (positions % ALIGNMENT or indices.stride() != strides):
        return None
    results = x.new_empty_strided(job.out_shape, route.strides, dtype=torch_dtype(job.out_dtype))
    target, held = results.data_ptr(), []
    if job.index_use == "written":
        results = (
            results,
            x.new_empty_strided(job.out_shape, route.strides, dtype=torch_dtype(job.out_dtypes[1])),
        )
        positions = results[1].data_ptr()

    def allocate(size: int) -> int:
        held.append(x.new_empty(size // x.itemsize))
        return TORCH.address(held[-1])

    route.operator.run(source, target, positions, (route.context, TORCH.stream(ordinal), allocate))
    return results


def address_of_out(out: CudaArray, order: Order, inputs: Iterable[tuple[Any, Any]]) -> int | None:
    """If kernels may write there. `inputs` pair the addresses that they read with their CudaArrays."""
    start = out.library.address(out.array)
    overlaps = any(at and start < at + x.nbytes and at < start + out.nbytes for at, x in inputs)
    return None if start % ALIGNMENT or overlaps or not out.lies_in(order) else start


def run_in_cuda(
    job: Job,
    x: CudaArray,
    out: CudaArray | None = None,
    indices: CudaArray | None = None,
    order: Order | None = None,
) -> Any:
    """As `run_on_host` does it, but the results are arrays of the library of `x`."""
    library, given = x.library, list(zip((out, indices), job.out_dtypes, strict=False))
    if 0 in x.shape:
        results = [
            each.array if each else library.empty(job.out_shape, dtype, x.array) for each, dtype in given
        ]
        return tuple(results) if len(results) == 2 else results[0]
    key = x.ordinal, x.strides, order
    route = job.cuda_routes.get(key)
    if route is None:
        route = _route(job, x, order or memory_order(x.shape, x.strides))
        job.keep_cuda_route(key, route)

    call = CudaCall(x)
    source, positions = call.dense_address(x, route.order, route.is_dense), None
    if indices and job.index_use == "read":
        positions = call.dense_address(indices, route.order, indices.lies_in(route.order))
    targets, made = [], []
    for each, dtype in given:
        address = each and address_of_out(each, route.order, [(source, x), (positions, indices)])
        made.append(None if address else library.empty(route.shape, dtype, x.array))
        targets.append(address or library.address(made[-1]))
    route.operator.run(source, targets[0], targets[1] if len(targets) == 2 else positions, call.stream)
    call.finish()

    results = []
    for (each, dtype), array in zip(given, made, strict=True):
        if array is not None and route.back:
            array = library.transposed(array, route.back)
        if each and array is not None:
            library.assign(each.array, array)
        elif not each and route.wanted:
            array = library.converted(library.transposed(array, route.wanted), dtype, array)
            array = library.transposed(array, inverse_of(route.wanted))
        results.append(each.array if each else array)
    return tuple(results) if len(results) == 2 else results[0]
