"""Every private name of torch's that pyacl uses.

Nothing here runs before the caller has imported torch, so a plain call needs only the first two parts.
"""

import functools
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

# --- Plain calls ---


def is_jit_tracing() -> bool:
    return bool(sys.modules["torch"]._C._is_tracing())


def current_stream(ordinal: int) -> int:
    handle: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal)  # the public way takes 5 us
    return handle


def is_traced(x: Any) -> bool:
    """Whether a tensor has no values of its own to read, or torch records what is done to it."""
    native = sys.modules["torch"]._C
    # Older batched tensors are the gradients of a vectorised Jacobian.
    if x._python_dispatch or x.is_meta or native._functorch.is_legacy_batchedtensor(x):
        return True
    if native._are_functorch_transforms_active() and "Functionalize" in transforms():
        return True
    has_modes = native._len_torch_dispatch_stack() or native._is_torch_function_mode_enabled()
    if has_modes and native._get_dispatch_mode(native._TorchDispatchModeKey.FAKE):
        return True
    proxies = has_modes and sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(proxies and proxies.get_proxy_mode())


def is_transformed() -> bool:
    """Whether a transform of torch.func is under way."""
    return bool(sys.modules["torch"]._C._are_functorch_transforms_active())


def transforms() -> list[str]:
    """The names of those transforms, such as "Grad" and "Vmap"."""
    return [each.key().name for each in sys.modules["torch"]._C._functorch.get_interpreter_stack() or ()]


def is_forward_mode() -> bool:
    return bool(sys.modules["torch"].autograd.forward_ad._current_level >= 0)


# --- Gradients and traces ---


def native_library() -> bytes:
    """The path of one that depends on torch's OpenMP runtime."""
    return os.fsencode(sys.modules["torch"]._C.__file__)


def is_view(x: Any) -> bool:
    return bool(x._is_view())


def is_implicit_zero(x: Any) -> bool:
    """Autograd stands such a tensor, which has no memory, for a derivative that vanishes."""
    return bool(x._is_zerotensor())


def hint_of(size: Any) -> int:
    """A symbolic size as it is in this run. That ties the trace to nothing."""
    return 1 if size.node.hint is None else int(size.node.hint)


# --- pyacl.torch ---

#: Dispatch keys that torch leaves free, above those of torch.func, autocast and autograd.
LENIENT_KEY, STRICT_KEY = "TESTING_ONLY_GenericMode", "TESTING_ONLY_GenericWrapper"
#: Where `torch.nn.functional` turns off before its operators, on GPUs under deterministic algorithms.
LINEAR_DETOUR = "torch._decomp.decompositions", "_upsample_linear_vec"
REPLICATE_DETOUR = "torch._decomp.decompositions", "_replication_pad"
#: Gathers what the compiler's caches on disk are keyed by. All its attributes count.
CACHE_KEY = "torch._inductor.codecache:FxGraphHashDetails", "__init__"
#: Each gets the function that a checkpoint runs again as its second argument.
CHECKPOINTS = [
    ("torch.utils.checkpoint:_CheckpointFrame", "__init__"),
    ("torch.utils.checkpoint:CheckpointFunction", "forward"),
]


class DispatchKey:
    """A switch that torch keeps for each thread, hands on to autograd's, and guards compiled code by."""

    def __init__(self, name: str) -> None:
        torch = sys.modules["torch"]
        native, key = torch._C, torch._C._parse_dispatch_key(name)
        self._name, self._kernels = name, torch.library.Library("aten", "IMPL")
        self.is_on: Callable[[], bool] = functools.partial(native._dispatch_tls_is_dispatch_key_included, key)
        self.turn: Callable[[bool], None] = functools.partial(
            native._dispatch_tls_set_dispatch_key_included, key
        )
        # Other operators pass it at no cost. Those that take functions, such as `cond`, are dispatched apart.
        self._others = torch.library.Library("_", "IMPL")
        self._others.fallback(torch.library.fallthrough_kernel, name)
        torch._ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(key)
        for operator in torch._ops._higher_order_ops.values():
            operator.fallthrough(key)

    def register(self, operator: Any, kernel: Callable[..., Any]) -> None:
        self._kernels.impl(operator, kernel, self._name)


def binding_of(name: str) -> Callable[..., Any] | None:
    """How `torch.nn.functional` calls the operator. That costs a third less than `torch.ops` does."""
    torch = sys.modules["torch"]
    return getattr(torch._C._nn, name, None) or getattr(torch, name, None)


def wrap(place: tuple[str, str], wrapper: Callable[..., Any]) -> None:
    """From now on, torch's calls of that function are `wrapper(function, *arguments)`."""
    owner = pkgutil.resolve_name(place[0])
    function = getattr(owner, place[1])

    @functools.wraps(function)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(function, *arguments, **keywords)

    setattr(owner, place[1], wrapped)


def has_autocast_rule(name: str, device_type: str) -> bool:
    torch = sys.modules["torch"]
    return hasattr(torch.ops.aten, name) and torch._C._dispatch_has_kernel_for_dispatch_key(
        f"aten::{name}", f"Autocast{device_type.upper()}"
    )


def is_wrapper_subclass(x: Any) -> bool:
    """Whether its class runs torch's operators itself, as DTensor does, and so knows none of pyacl's."""
    return x._python_dispatch and not type(x).__module__.startswith("torch._subclasses")
