"""`enabled()`: pyacl as the kernel of torch's operators, under a dispatch key as autocast is.

The key lies above autograd. So a call that pyacl took keeps its backward pass, wherever that is started.
"""

import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.compiler import allow_in_graph, assume_constant_result

from .._arrays import torch_internals
from .._arrays.torch_internals import DispatchKey, is_jit_tracing, is_transformed
from .._core import DeviceError
from . import gains, layers
from .functional import RANKS, refusal

Kernel = Callable[..., Any]
#: An operator's name and overload, and pyacl's function for it.
Replacement = tuple[str, str, Kernel]
_LENIENT, _STRICT = DispatchKey(torch_internals.LENIENT_KEY), DispatchKey(torch_internals.STRICT_KEY)
_KEYS = {"lenient": _LENIENT, "strict": _STRICT}
_REGISTERING = threading.Lock()


@assume_constant_result  # type: ignore[untyped-decorator]
def _state() -> str:
    return "lenient" if _LENIENT.is_on() else "strict" if _STRICT.is_on() else "off"


@allow_in_graph  # type: ignore[untyped-decorator]
@torch.fx.node.has_side_effect
def _set_state(state: str) -> None:
    _LENIENT.turn(state == "lenient")
    _STRICT.turn(state == "strict")
    if state == "lenient" and torch.are_deterministic_algorithms_enabled():
        with _REGISTERING:
            _take_global_means()


class Switch:
    def __init__(self, state: str) -> None:
        self._state = state
        self._earlier: list[str] = []

    def __enter__(self) -> None:
        self._earlier.append(_state())
        _set_state(self._state)

    def __exit__(self, *error: object) -> None:
        _set_state(self._earlier.pop())


def _kernel(state: str, name: str, ours: Kernel, theirs: Kernel, pays: Kernel) -> Kernel:
    turn, is_strict = _KEYS[state].turn, state == "strict"
    is_deterministic, is_exporting = torch.are_deterministic_algorithms_enabled, torch.compiler.is_exporting

    def kernel(*arguments: Any) -> Any:
        turn(False)  # for the operators that either calls in turn
        try:
            is_wanted = is_strict or is_deterministic() or pays(*arguments)
            if is_wanted and not (is_exporting() or is_jit_tracing()):
                try:
                    return ours(*arguments)
                except (ValueError, TypeError) as error:
                    if is_strict:
                        raise refusal(name, theirs, arguments, error) from None
                except DeviceError as error:
                    if is_strict:
                        raise NotImplementedError(f"pyacl cannot do this {name} here: {error}") from error
                    warnings.warn(f"pyacl leaves its calls to torch: {error}", RuntimeWarning, stacklevel=1)
            return theirs(*arguments)
        finally:
            turn(True)

    return kernel


def _nearest(mode: str, rank: int, x: Tensor, size: Any, factor: Any) -> Any:
    return layers.upsample(mode, rank, False, x, size, False, factor)


def _operators() -> Iterator[Replacement]:
    """Those that `torch.nn.functional` calls, but for adaptive averages."""
    partial = functools.partial
    yield "pad", "default", layers.pad
    for rank in (1, 2, 3):
        yield f"max_pool{rank}d", "default", partial(layers.max_pool, rank, False)
        yield f"max_pool{rank}d_with_indices", "default", partial(layers.max_pool, rank, True)
        yield f"avg_pool{rank}d", "default", partial(layers.avg_pool, rank)
        yield f"adaptive_max_pool{rank}d", "default", partial(layers.adaptive_pool, "max", rank, True)
        yield f"max_unpool{rank}d", "default", partial(layers.max_unpool, rank)
        for mode in ("nearest", "nearest-exact"):
            yield layers.upsample_name(mode, rank, False), "vec", partial(_nearest, mode, rank)
    for mode, rank in RANKS.items():
        for antialias in (False, True):
            yield (
                layers.upsample_name(mode, rank, antialias),
                "vec",
                partial(layers.upsample, mode, rank, antialias),
            )


def _averages() -> Iterator[Replacement]:
    for rank in (1, 2, 3):
        average = functools.partial(layers.adaptive_pool, "avg", rank, False)
        yield f"adaptive_avg_pool{rank}d", "default", average


def _inner_averages() -> Iterator[Replacement]:
    """What those call, but not for a global mean. Networks have many, and even a look at each costs time."""

    def average(rank: int, x: Tensor, size: Any) -> Any:
        layers.require(not is_transformed(), "a call that no transform has begun on")
        return layers.adaptive_pool("avg", rank, False, x, size)

    for rank in (2, 3):
        yield f"_adaptive_avg_pool{rank}d", "default", functools.partial(average, rank)


def _register(state: str, replacements: Iterable[Replacement]) -> None:
    for name, overload, ours in replacements:
        if theirs := torch_internals.binding_of(name):
            operator = getattr(getattr(torch.ops.aten, name), overload)
            _KEYS[state].register(operator, _kernel(state, name, ours, theirs, gains.rule_for(name)))


@functools.cache
def _take_global_means() -> None:
    _register("lenient", _averages())


def _detour(name: str, ours: Kernel) -> Kernel:
    def wrapper(theirs: Kernel, *arguments: Any) -> Any:
        state = _state()
        return (
            theirs(*arguments)
            if state == "off"
            else _kernel(state, name, ours, theirs, gains.never)(*arguments)
        )

    return wrapper


def _linear(x: Tensor, *arguments: Any) -> Any:
    return layers.upsample("bilinear" if x.ndim == 4 else "trilinear", x.ndim - 2, False, x, *arguments)


def _checkpoint(start: Kernel, owner: Any, function: Kernel, *others: Any, **named: Any) -> Any:
    """It runs its function again in the backward pass, which may be started in another state."""
    state = _state()

    def again(*arguments: Any) -> Any:
        with Switch(state):
            return function(*arguments)

    return start(owner, again, *others, **named)


def _cache_key(gather: Kernel, details: Any, *arguments: Any, **named: Any) -> None:
    """The compiler's caches on disk know nothing of dispatch keys."""
    gather(details, *arguments, **named)
    if (state := _state()) != "off":
        details.pyacl = state


def _install() -> None:
    _register("strict", [*_operators(), *_averages()])
    _register("lenient", [*_operators(), *_inner_averages()])
    wrap = torch_internals.wrap
    wrap(torch_internals.LINEAR_DETOUR, _detour("interpolate", _linear))
    wrap(torch_internals.REPLICATE_DETOUR, _detour("pad", functools.partial(layers.pad, mode="replicate")))
    wrap(torch_internals.CACHE_KEY, _cache_key)
    for place in torch_internals.CHECKPOINTS:
        wrap(place, _checkpoint)


_install()
