"""pyacl in the place of torch's functions, and what `torch.compile` traces in the place of `_core.dispatch`.

The compiler cannot follow the checks of arguments, so they run on its fake tensors, and reach the operator.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import _core
from .._arrays.devices import Device
from .._autograd import operator  # noqa: F401  (registers it, for exported programs)
from .._base.quant import Quant
from .._ops.function import Function
from . import functional

_OURS: dict[str, Callable[..., Any]] = {"interpolate": functional.interpolate}
for _rank in (1, 2, 3):
    for _stem in ("max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool"):
        _OURS[f"{_stem}{_rank}d"] = functools.partial(getattr(functional, _stem), _rank)
_WITH_INDICES = {f"{name}_with_indices": name for name in _OURS if "max" in name}
_NAMES = {getattr(F, name): name for name in (*_OURS, *_WITH_INDICES)}


def run_or_refuse(name: str, x: Any, *arguments: Any) -> Any:
    try:
        return _OURS[name](x, *arguments)
    except (ValueError, TypeError) as error:
        reason = error
    getattr(F, name)(
        torch.empty_like(x, device="meta") if isinstance(x, Tensor) and not x.is_quantized else x, *arguments
    )  # raises if torch refuses it too
    raise NotImplementedError(f"pyacl cannot do this {name}, which torch.nn.functional can: {reason}")


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _run_or_leave(name: str, *arguments: Any, **keywords: Any) -> Any:
    x = arguments[0] if arguments else keywords.get("input")
    is_plain = type(x) in (Tensor, torch.nn.Parameter) or type(x).__module__.startswith("torch._subclasses")
    if is_plain and not torch._C._is_tracing() and torch.autograd.forward_ad._current_level < 0:
        try:
            if name in _OURS:
                return _OURS[name](*arguments, **keywords)
            return _OURS[_WITH_INDICES[name]](*arguments, **keywords | {"return_indices": True})
        except (ValueError, TypeError):
            pass
    return getattr(F, name)(*arguments, **keywords)


class Substituting(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _NAMES:
            return _run_or_leave(_NAMES[func], *args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call_in_graph(name: str, x: Tensor, *others: Any) -> Any:
    return Function.by_name[name](x, None, *others)


@torch.compiler.substitute_in_graph(_core.dispatch, skip_signature_check=True)
def _dispatch(function: Any, x: Any, out: Any, device: Any, arguments: Any, *indices: Any) -> Any:
    has_objects = any(isinstance(each, Quant | Device) for each in (device, *arguments))
    if isinstance(x, Tensor) and out is None and not has_objects:
        return _call_in_graph(function.name, x, device, arguments, *indices)
    return function(x, out, device, arguments, *indices)
