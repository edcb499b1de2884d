"""Running a job on arrays in CUDA memory, where they lie."""

import math
from typing import Any, NamedTuple

from .. import _core
from .._arrays.cuda import ALIGNMENT, CudaArray, CudaCall, Order
from .._base.layout import Shape, inverse_of, memory_order
from .job import Job


class _Route(NamedTuple):
    """For inputs that lie alike."""

    operator: _core.DeviceOperator
    order: Order  # in which the kernels take the axes
    is_dense: bool  # whether the input lies so
    shape: Shape  # the result's, in that order
    back: Order | None  # unless that is row-major
    wanted: Order | None  # if results must lie in another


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
    )


def address_of_out(out: CudaArray | None, order: Order, inputs: list[tuple[int, int]]) -> int | None:
    """If kernels may write there. `inputs` are the addresses and sizes of what they read."""
    if out is None or not out.lies_in(order):
        return None
    start, size = out.library.address(out.array), math.prod(out.shape) * out.dtype.itemsize
    overlaps = any(start < address + length and address < start + size for address, length in inputs)
    return None if start % ALIGNMENT or overlaps else start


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
    count = math.prod(x.shape)
    inputs = [(source, count * x.dtype.itemsize)]
    if indices and job.index_use == "read":
        positions = call.dense_address(indices, route.order, indices.lies_in(route.order))
        inputs.append((positions, count * indices.dtype.itemsize))
    targets, made = [], []
    for each, dtype in given:
        address = address_of_out(each, route.order, inputs)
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
