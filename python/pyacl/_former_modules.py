"""The private modules that released pickles name. New pickles name `pyacl` itself."""

import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from ._arrays.device_array import upload
from ._arrays.devices import resolve  # the second release's pickles name it in that very module

_NAMES = ("_device_array", "_devices", "_elementwise", "_info", "_operators", "_pad", "_placement", "_pool",
          "_preprocess", "_quant", "_runtime", "_scale", "_unpool")  # fmt: skip


def _rebuild(kind: Callable[..., object], info: object, arguments: dict[str, Any]) -> object:
    return kind(info, **arguments)


def register(public: Mapping[str, Any]) -> None:
    former = ModuleType("pyacl._former")
    vars(former).update(public, _rebuild=_rebuild, resolve=resolve, upload=upload)
    sys.modules.update({f"pyacl.{name}": former for name in _NAMES})
