"""What `torch.compile` traces in the place of `_core.dispatch`.

It cannot follow the checks of arguments, so they run on its fake tensors, and reach the operator.
"""

from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._arrays.devices import Device
from .._autograd.function import operator
from .._base.quant import Quant
from .._ops.function import Function

operator()  # which exported programs need


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call_in_graph(name: str, x: Tensor, *others: Any) -> Any:
    return Function.by_name[name](x, None, *others)


@torch.compiler.substitute_in_graph(_core.dispatch, skip_signature_check=True)
def _dispatch(function: Any, x: Any, out: Any, device: Any, arguments: Any, *indices: Any) -> Any:
    has_objects = [each for each in (device, *arguments) if isinstance(each, (Quant, Device))]
    if isinstance(x, Tensor) and out is None and not has_objects:
        return _call_in_graph(function.name, x, device, arguments, *indices)
    return function(x, out, device, arguments, *indices)
