"""Helpers for error messages."""

import reprlib

from .._core import DeviceError, DeviceMemoryError

_REFUSALS = (ValueError, TypeError, DeviceMemoryError, MemoryError, DeviceError)


class Naming:
    """Within `with Naming("scale"):`, a refusal gets that name in front of its message."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # The error itself goes on, with its cause. A subclass is another library's, and may need its `args`.
        if error is not None and type(error) in _REFUSALS:
            error.args = (f"{self._name}: {error}",)


class _ShortRepr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return repr(x) if x.bit_length() < 128 else f"an integer of {x.bit_length()} bits"


def show(value: object) -> str:
    """`repr(value)`, cut short if it is long."""
    short = _ShortRepr()
    short.maxlevel, short.maxstring, short.maxother = 3, 60, 80
    return short.repr(value)
