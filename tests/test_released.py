"""What earlier releases computed keeps its bits, and what they stored still opens."""

import functools
import pickle

import numpy as np
import pytest

import pyacl

from support import released
from support.process import run_python

CALLS = released.recorded_calls()
PICKLES = pickle.loads((released.FOLDER / "pickles.pickle").read_bytes())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", sorted({call[1] for call in CALLS}))
def test_eight_bit_results_keep_their_bits(name, order, backend):
    for digest, _, shape, dtype, keywords in backend.sample(call for call in CALLS if call[1] == name):
        x = np.asarray(released.input_of(shape, dtype, keywords), order=order)
        results = getattr(pyacl, name)(x, **keywords, device=backend.device)
        assert released.digest(results) == digest, (shape, dtype, keywords)


def essence(value):
    """What must be equal in an object and its copy."""
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if hasattr(value, "kernel_name"):
        x = released.noise(value._info.shape, value._info.dtype)
        return type(value), repr(value), value.output, released.digest(value(x))
    return value


@pytest.mark.parametrize("name", PICKLES)
def test_released_pickles_open(name):
    for stored in PICKLES[name].values():
        assert essence(pickle.loads(stored)) == essence(released.objects()[name])


def test_new_pickles_name_no_private_module():
    assert b"pyacl._" not in pickle.dumps(released.objects())


@pytest.mark.native
def test_a_released_pickle_opens_before_pyacl_is_imported():
    code = f"import pickle; print(pickle.loads({PICKLES['Quant'][5]!r}).zero_point)"
    assert run_python(code, prelude="").stdout == "3\n"


@pytest.mark.opencl
def test_a_released_device_array_opens():
    x = pickle.loads((released.FOLDER / "device_array.pickle").read_bytes())
    assert (x.device, x.numpy().tolist()) == (pyacl.devices()[0], [1, 2, 3])
