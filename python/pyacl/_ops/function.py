"""The way of a call that `_core.dispatch` cannot finish alone."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

from .._arrays.containers import operand
from .._arrays.operand import Operand
from .._arrays.tensors import Recorded, is_being_compiled, symbolic, uncompiled
from .._base.arguments import one_or_many
from .._base.errors import Naming, show
from .._jobs.kinds import job_for
from .._run import cache
from .._run.call import execute
from .._run.job import Job


class Function:
    """An operator as a function, whose jobs are cached.

    `prepare(shape, dtype, *arguments)` checks the arguments and makes the job. With `takes_axes`, the last
    of them is `axes`. An operator that reads indices checks them with `read_indices(indices, y)`.
    """

    by_name: ClassVar[dict[str, "Function"]] = {}

    def __init__(
        self,
        name: str,
        prepare: Callable[..., Job],
        takes_axes: bool = False,
        read_indices: Callable[[Operand, Operand], Operand] | None = None,
    ) -> None:
        self.name, self.naming, self.prepare = name, Naming(name), prepare
        self.takes_axes, self.read_indices = takes_axes, read_indices
        self.by_name[name] = self

    def __call__(self, x: Any, out: Any, device: Any, arguments: tuple[Any, ...], indices: Any = None) -> Any:
        if is_being_compiled():
            return uncompiled(self.__call__, x, out, device, arguments, indices)
        with self.naming:
            given = operand(x, "y" if self.read_indices else "x")
            named = given.metadata and self.takes_axes and _named_axes(arguments[-1], given.metadata.dims)
            if named:
                arguments = (*arguments[:-1], named)
            elif type(given) is Recorded and given.is_traced:
                arguments = symbolic(arguments)
            if self.read_indices:
                indices = self.read_indices(operand(indices, "indices"), given)
            key, job = cache.find((self, given.shape, given.dtype, arguments), self.prepare)
            result = run(job, given, out, device, indices, is_labelled=bool(named) and out is None)
            cache.keep(key, job)
            return result


def _named_axes(axes: object, dims: tuple[Hashable, ...]) -> tuple[Any, ...] | None:
    """The positions of `axes`, if they hold any name."""
    entries = one_or_many(axes)
    # Too many are for the check of axes to refuse.
    if len(entries) > len(dims) or not any(isinstance(entry, str) for entry in entries):
        return None
    for entry in entries:
        if isinstance(entry, str) and entry not in dims:
            raise ValueError(f"axes has {show(entry)}, but the dimensions of the input are {dims}")
    return tuple([dims.index(entry) if isinstance(entry, str) else entry for entry in entries])


def run(
    job: Job, x: Operand, out: Any, device: Any, indices: Operand | None = None, is_labelled: bool = False
) -> Any:
    """Runs the job, or the one that suits what the container says of its elements."""
    spec = job.spec if x.metadata is None else job.spec_for(x.metadata)
    if job.lacks_nodata and spec is job.spec:
        raise ValueError("min_valid needs nodata, which it gives where too few taps are present; pass nodata")
    if x.metadata is None:
        return (_recorder() if x.place == "autograd" else execute)(job, x, out, device, indices)
    x.metadata.check_use(job.axes, job.blends)
    suited = job if spec is job.spec else job_for(spec, job.shape, job.dtype, job.axes)
    suited.expected_calls = max(suited.expected_calls, job.expected_calls)
    label = x.metadata.labeller(suited) if is_labelled else None
    result = execute(suited, x, out, device, indices)
    if suited is not job:
        cache.keep(suited.key, suited)
    return label(result) if label else result


@functools.cache
def _recorder() -> Callable[..., Any]:
    from .._autograd.entry import record  # which imports torch

    return record
