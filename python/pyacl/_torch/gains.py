"""Which calls pyacl ends sooner than torch. `benchmarks/models.py` checks these rules.

A call from Python costs about 10 us more than torch's own, and 30 more with its gradient. Only a kernel
that saves more than that pays.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from .._arrays.torch_internals import hint_of, is_traced

Rule = Callable[..., bool]


class _Least(NamedTuple):
    """The elements from which an operator pays, in the larger of its input and its result."""

    channels_first: float
    channels_last: float  # where torch's kernels for the CPU are vectorised
    cuda: float = 1 << 24


_NEVER = _Least(math.inf, math.inf, math.inf)
#: By a part of the operator's name. The first that fits holds.
_LEAST = {
    "unpool": _NEVER,
    "pool": _Least(1 << 15, 1 << 19),
    "pad": _Least(1 << 16, 1 << 16),
    "nearest": _Least(1 << 15, math.inf),
    "cubic": _Least(1 << 12, 1 << 12, 1 << 21),
    "_aa": _Least(1 << 14, 1 << 14, 1 << 21),
    "linear": _Least(1 << 15, 1 << 18, 1 << 23),
}


def never(*arguments: Any) -> bool:
    return False


def _number(size: Any) -> int:
    """A comparison of a symbolic size would be one more reason to compile again."""
    return size if type(size) is int else hint_of(size)


def _scaled_elements(x: Tensor, size: Any, *others: Any) -> float:
    elements = _number(x.numel())
    if size is None:
        return elements * max(math.prod(others[-1] or ()), 1)
    return max(elements, _number(x.shape[:2].numel() * math.prod(size)))


def rule_for(name: str) -> Rule:
    """It takes the arguments of torch's operator of that name."""
    least = next(each for part, each in _LEAST.items() if part in name)
    scales, averages_bins = "upsample" in name, name.startswith("adaptive_avg")
    blends = scales and "nearest" not in name

    def pays(x: Tensor, *arguments: Any) -> bool:
        elements = _scaled_elements(x, *arguments) if scales else _number(x.numel())
        if elements < (least.cuda if x.is_cuda else least.channels_first) or not x.is_floating_point():
            return False
        if is_traced(x) and not (
            blends and x.requires_grad
        ):  # the compiler fuses the others with their neighbours
            return False
        if name == "pad":  # torch's others are a copy
            return arguments[1:2] == ("circular",)
        if averages_bins and all(_number(size) == 1 for size in arguments[0]):  # torch takes a mean
            return False
        is_last = x.ndim > 3 and not x.is_nested and _number(x.stride(1)) == 1 and _number(x.stride(-1)) > 1
        return x.is_cuda or not is_last or elements >= least.channels_last

    return pays
