"""Ways into the OpenCL back end: devices with other limits, and kernels that small inputs never get."""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np

import pyacl
from pyacl import _core

from .accuracy import assert_identical


def imitation(**limits):
    """The default device under other limits, with a pool and programs of its own."""
    device = pyacl.asarray([False], device="opencl").device
    has_float64 = limits.get("has_float64", device.has_float64)
    return replace(device, has_float64=has_float64, _native=device._native.imitate(**limits))


@cache
def discrete_gpu():
    return imitation(
        shares_host_memory=False,
        has_local_memory=True,
        local_bytes=32 << 10,
        max_group_size=256,
        compute_units=16,
    )


@cache
def phone_gpu():
    return imitation(
        shares_host_memory=True,
        has_local_memory=True,
        local_bytes=8 << 10,
        max_group_size=32,
        has_float64=False,
    )


def usage(device):
    return device._native.usage() | device._native.programs()


def operators_of(call, maker="configure_on"):
    """Makes `call()` afresh. Gives its result, and the device operators that later such calls will use."""
    made = []

    def configure(*arguments):
        made.append(make(*arguments))
        return made[-1]

    make = getattr(_core, maker)
    _core.clear_cache()
    with mock.patch.object(_core, maker, configure):
        return call(), made


def verify_candidates(case, device, choose, of_family=False):
    """Checks the specialised kernels of `case`, or its family's, that `choose` picks by name.

    Each must give the general kernel's bits. Returns their names.
    """
    with case.named():
        general, (operator,) = operators_of(lambda: case.run(device))
        case.check(general)
        names = operator.candidates(of_family)
        chosen = list(choose(names))
        for name in chosen:
            operator.select(names.index(name), of_family)
            assert operator.name == name
            # Otherwise the pool would hand over a buffer that holds the right answer already.
            litter = [pyacl.asarray(np.invert(y.copy().view(np.uint8)), device) for y in (*general, *general)]
            del litter
            for result, expected in zip(case.run(device), general, strict=True):
                try:
                    assert_identical(result, expected)
                except AssertionError as error:
                    raise AssertionError(f"{name}: {error}") from None
        return chosen
