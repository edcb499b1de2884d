"""One seeded call of an operator, and named groups of them."""

import math
import zlib
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

import pyacl

import reference
from .accuracy import assert_accurate, assert_identical
from .arrays import FLOAT_DATA, INTEGER_DATA, random_array, restrided
from .backends import by_every_kernel, instruction_set


@dataclass(eq=False)
class Case:
    """Its `repr` is a reproducer: `Case(...).verify()`."""

    op: str
    shape: tuple
    dtype: str
    arguments: dict
    data: str = "noise"
    strides: str = "dense"
    seed: int = 0

    @property
    def axes(self):
        """The two last spatial axes; without such, the two last."""
        last_two = range(max(len(self.shape) - 2, 0), len(self.shape))
        found = reference.spatial_axes(self.arguments.get("layout", ""), 2)
        return found if len(found) == 2 else tuple(last_two)

    @cached_property
    def inputs(self):
        rng = np.random.default_rng(self.seed)
        arrays = [random_array(rng, self.shape, self.dtype, self.data)]
        if (nodata := self.arguments.get("nodata")) is not None:
            arrays[0][rng.random(self.shape) < rng.choice([0, 0.02, 0.5, 0.95])] = nodata
        if self.op.startswith("unpool"):
            arrays.append(rng.integers(0, math.prod(self.arguments["size"]), self.shape))
        return arrays

    @cached_property
    def expected(self):
        with np.errstate(invalid="ignore", over="ignore"):
            return getattr(reference, self.op)(*self.inputs, **self.arguments)

    def run(self, device="cpu", inputs=None, out=None):
        """The results as a tuple: values, then indices if there are any."""
        if inputs is None:
            inputs = [restrided(x, self.strides, self.axes) for x in self.inputs]
        if out is not None:
            out = tuple(out) if len(out) == 2 else out[0]
        results = getattr(pyacl, self.op)(*inputs, **self.arguments, out=out, device=device)
        return results if isinstance(results, tuple) else (results,)

    def check(self, results):
        values, arguments = results[0], self.arguments
        default_dtype = "float32" if self.op == "dequantize" else self.dtype
        if arguments.get("mode") == "sum":
            default_dtype = np.zeros(1, self.dtype).sum().dtype
        if arguments.get("mode") in ("var", "std") and not reference.is_float(self.dtype):
            default_dtype = "float64"
        assert values.dtype == np.dtype(arguments.get("dtype", default_dtype))
        interpolated = self.op == "scale" and arguments.get("method") != "nearest"
        assert_accurate(
            values, self.expected, interpolated=interpolated, zero_sign=not self.op.startswith("pool")
        )
        if self.expected.indices is not None:
            assert_identical(results[1], self.expected.indices)

    def verify(self, device="cpu"):
        """Checks each kernel against the reference, and its inexact bytes against the scalar kernel's."""

        def checked():
            results = self.run(device)
            self.check(results)
            return results[0]

        with self.named():
            found = by_every_kernel(checked) if device == "cpu" else [checked()]
            if found[0].itemsize == 1 and self.expected.magnitude is not None:
                with instruction_set("scalar"):
                    want = self.run()[0]
                for values in found:
                    assert_identical(values, want)

    @contextmanager
    def named(self):
        """Puts the reproducer on any failure. With `pytest -s`, the last line names a case that crashed."""
        print(self, flush=True)
        try:
            yield
        except Exception as error:
            raise AssertionError(f"{error!r}\n{self!r}") from error


@dataclass(frozen=True)
class Group:
    """The cases that `generate(rng, *parameters)` yields."""

    generate: Callable
    parameters: tuple
    weight: int = 1  # how much each counts towards `--cases`

    def __str__(self):
        return "-".join([self.generate.__name__, *self.parameters])

    def cases(self, seed=0):
        return _generate(self, seed)


@lru_cache(maxsize=1)
def _generate(group, seed):
    rng = np.random.default_rng([zlib.crc32(str(group).encode()), seed])
    return list(group.generate(rng, *group.parameters))


def pick(rng, options):
    return options[rng.integers(len(options))]


def between(rng, low, high):
    return int(rng.integers(low, high + 1))


def random_case(rng, op, shape, dtype, arguments):
    """A case with data of some kind, dense more often than not."""
    data = pick(rng, FLOAT_DATA if reference.is_float(dtype) else INTEGER_DATA)
    if arguments.get("mode") == "majority":
        data = "labels"
    strides = pick(rng, ["dense", "dense", "dense", "dense", "crop", "upside_down"])
    return Case(op, tuple(shape), dtype, arguments, data, strides, between(rng, 0, 9999))
