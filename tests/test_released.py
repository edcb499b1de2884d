"""What earlier releases computed keeps its bits, and what they stored still opens."""

import functools
import inspect
import json
import pickle

import numpy as np
import pytest

import pyacl

from support import released
from support.process import run_python

CALLS = released.recorded_calls()


def stored(folder, name):
    """By the object's name, its pickle in each protocol."""
    return pickle.loads((folder / name).read_bytes())


FIRST, SECOND = (stored(folder, "pickles.pickle") for folder in (released.FIRST, released.SECOND))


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
    if isinstance(value, pyacl.YUV):
        return repr(value), released.digest(pyacl.preprocess(value, 5))
    if isinstance(value, pyacl.DeviceArray):
        return value.device, released.digest(value.numpy())
    return (type(value), value.args) if isinstance(value, Exception) else value


def assert_all_open(pickles, objects):
    assert pickles.keys() == objects.keys()
    for name, value in objects.items():
        for each in pickles[name].values():
            assert essence(pickle.loads(each)) == essence(value), name


def test_released_pickles_open():
    assert_all_open(FIRST, released.first_objects())
    assert_all_open(SECOND, released.second_objects())


@pytest.mark.opencl
def test_released_pickles_of_devices_open():
    x = pickle.loads((released.FIRST / "device_array.pickle").read_bytes())
    assert (x.device, x.numpy().tolist()) == (pyacl.devices()[0], [1, 2, 3])
    assert_all_open(stored(released.SECOND, "device_pickles.pickle"), released.device_objects())


@pytest.mark.native
@pytest.mark.parametrize("pickles", [FIRST, SECOND], ids=["first", "second"])
def test_a_released_pickle_opens_before_pyacl_is_imported(pickles):
    code = f"import pickle; print(pickle.loads({pickles['Quant'][5]!r}).zero_point)"
    assert run_python(code, prelude="").stdout == "3\n"


def test_new_pickles_name_no_private_module():
    assert b"pyacl._" not in pickle.dumps(released.second_objects())


@pytest.mark.opencl
def test_new_pickles_of_devices_name_no_private_module():
    objects = released.device_objects()
    assert b"pyacl._" not in pickle.dumps(objects)
    assert_all_open({name: {0: pickle.dumps(each)} for name, each in objects.items()}, objects)


def test_public_classes_show_their_source():
    for name in ("Quant", "TensorInfo", "Pool2d", "Placement", "YUV", "Device", "DeviceArray"):
        assert f"class {name}" in inspect.getsource(getattr(pyacl, name))


def test_a_released_placement_cannot_tell_how_its_image_was_stored():
    (name,) = [name for name, each in released.first_objects().items() if isinstance(each, pyacl.Placement)]
    with pytest.raises(ValueError, match="call placement anew"):
        pickle.loads(FIRST[name][5]).to_source([0, 0], stored=True)


def results_and_gradient(function):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(released.noise((2, 3, 9, 11), "float32")).requires_grad_()
    results = function(x)
    total = sum(y.square().sum() for y in results if y.requires_grad)
    return [released.digest(y.detach().numpy()) for y in (*results, *torch.autograd.grad(total, x))]


@pytest.mark.parametrize("release", ["release2", "release3"])
def test_a_released_exported_program_runs(release):
    torch = pytest.importorskip("torch")
    pytest.importorskip("pyacl.torch")
    program = torch.export.load(released.SECOND.with_name(release) / "program.pt2")
    assert results_and_gradient(program.module()) == results_and_gradient(released.exported_calls)


def test_an_exported_program_carries_its_version():
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def forward(self, x):
            return pyacl.pool2d(x, 2)

    program = torch.export.export(Model(), (torch.ones(4, 4),))
    (node,) = [node for node in program.graph.nodes if str(node.target).startswith("pyacl")]
    place, text = next(pair for pair in enumerate(node.args) if isinstance(pair[1], str))
    assert json.loads(text)["version"] == 4 and "pyacl._" not in text
    node.update_arg(place, json.dumps(json.loads(text) | {"version": 5}))
    with pytest.raises(ValueError, match=r"version 5.*upgrade"):
        program.module()(torch.ones(4, 4))
