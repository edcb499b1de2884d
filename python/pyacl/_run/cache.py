"""The Python side of the one cache of jobs, which `_core` holds and bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._base.layout import Shape

#: What the job is for, the input's shape and dtype, and the arguments.
Key = tuple[object, Shape, np.dtype[Any], tuple[Any, ...]]


class Cacheable(ABC):
    #: What `_core.dispatch` may run without Python's help.
    direct: _core.HostCall | None = None
    #: What the cache was last told of `table_bytes`.
    kept_bytes: int | None = None

    @property
    @abstractmethod
    def key(self) -> Key:
        """Made of the checked arguments."""

    @property
    @abstractmethod
    def table_bytes(self) -> int: ...


Kept = TypeVar("Kept", bound=Cacheable)


def find(key: Key, prepare: Callable[..., Kept]) -> tuple[Key, Kept]:
    """The kept job, or else `prepare(shape, dtype, *arguments)`, and the key to keep it under."""
    job, is_comparable = _core.find_job(*key)
    if job is not None:
        return key, job
    prepared = prepare(key[1], key[2], *key[3])
    return (key, prepared) if is_comparable else find_equal(prepared)


def find_equal(job: Kept) -> tuple[Key, Kept]:
    """The kept job whose checked arguments are those of `job`, or else `job`."""
    key = job.key
    return key, _core.find_job(*key)[0] or job


def keep(key: Key, job: Cacheable) -> None:
    """Records the job's size after a run, which may have added tables."""
    size = job.table_bytes
    if size != job.kept_bytes:
        job.kept_bytes = size
        _core.keep_job(*key, job, job.direct, size)
