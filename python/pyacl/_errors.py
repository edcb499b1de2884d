"""Helpers for error messages."""

import reprlib

from ._core import DeviceError, DeviceMemoryError

#: What an operator raises when it refuses a call.
REFUSALS = (ValueError, TypeError, DeviceMemoryError, MemoryError, DeviceError)


def named(operator: str, error: Exception) -> Exception:
    """One of `REFUSALS` again, with the operator's name in front of its message."""
    kind = next(kind for kind in REFUSALS if isinstance(error, kind))
    return kind(f"{operator}: {error}")


class _ShortRepr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return repr(x) if x.bit_length() < 128 else f"an integer of {x.bit_length()} bits"


def show(value: object) -> str:
    """`repr(value)`, cut short if it is long."""
    short = _ShortRepr()
    short.maxlevel, short.maxstring, short.maxother = 3, 60, 80
    return short.repr(value)
