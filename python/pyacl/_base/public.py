"""How pickles name the public classes, wherever those are defined."""

import copyreg
import pkgutil
import sys
from abc import ABCMeta
from typing import Any


class Public(ABCMeta):
    """The metaclass of a class that pickles find in `pyacl` itself, so that its module may move.

    Setting `__module__` would do that too, but `inspect` could then not find the class's source.
    """


def _reduce(kind: Public) -> Any:
    if getattr(sys.modules["pyacl"], kind.__name__, None) is not kind:  # a user's subclass
        return kind.__qualname__
    return pkgutil.resolve_name, (f"pyacl:{kind.__name__}",)


copyreg.pickle(Public, _reduce)
