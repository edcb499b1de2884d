"""The public names and signatures are a promise. Changing this file means breaking or extending it."""

import inspect
from importlib.resources import files

import pytest

import pyacl

from support.process import run_python

WINDOWS = "kernel=None, *, mode='max', stride=None, padding=0, dilation=1, ceil_mode=False, output_size=None"
POOL = (
    f"(x, {WINDOWS}, layout=None, border='exclude', border_value=0, return_indices=False, quant=None, "
    "out_quant=None, rounding='half_even', out=None, device=None)"
)
CONFIGURED_POOL = (
    f"(info, {WINDOWS}, border='exclude', border_value=0, return_indices=False, out_quant=None, "
    "rounding='half_even', device=None)"
)
FILTER = (
    "size=None, *, factor=None, method='linear', antialias=None, sampling=None, box=None, "
    "cubic_a=None, like=None"
)
UNPOOL = "(y, indices, size, *, layout=None, out=None, device=None)"

SIGNATURES = {
    "pool2d": POOL,
    "pool3d": POOL,
    "scale": f"(x, {FILTER}, layout=None, border=None, border_value=0, quant=None, out_quant=None, out=None, "
    "device=None)",
    "floor": "(x, /, *, out=None, device=None)",
    "unpool2d": UNPOOL,
    "unpool3d": UNPOOL,
    "pad": "(x, padding, *, layout=None, border='constant', border_value=0, quant=None, "
    "out=None, device=None)",
    "quantize": "(x, quant, dtype, *, rounding='half_even', out=None, device=None)",
    "dequantize": "(x, quant, dtype='float32', *, out=None, device=None)",
    "preprocess": "(images, size, *, fit='stretch', resize=None, box=None, method='linear', antialias=None, "
    "like=None, border_value=0, rescale=None, mean=0, std=1, swap_rb=False, dtype='float32', out_quant=None, "
    "layout='HWC', out_layout='NCHW', out=None, device=None)",
    "placement": "(source_size, size, *, fit='stretch', resize=None, box=None, like=None)",
    "Pool2d": CONFIGURED_POOL,
    "Pool3d": CONFIGURED_POOL,
    "Scale": f"(info, {FILTER}, border=None, border_value=0, out_quant=None, device=None)",
    "Floor": "(info, *, device=None)",
    "TensorInfo": "(shape, dtype, layout=None, quant=None)",
    "Quant": "(scale, zero_point=0)",
    "asarray": "(x, device=None)",
    "devices": "()",
    "synchronize": "()",
    "set_num_threads": "(n)",
    "get_num_threads": "()",
    "cpu_isa": "()",
}
OPERATOR = {"border_size", "kernel_name", "output", "tune", "validate"}
MEMBERS = {
    **dict.fromkeys(["Pool2d", "Pool3d", "Scale", "Floor"], OPERATOR),
    "TensorInfo": {"shape", "dtype", "layout", "quant"},
    "Quant": {"scale", "zero_point", "fixed_point"},
    "Status": {"message"},
    "DeviceArray": {"shape", "dtype", "device", "ndim", "size", "nbytes", "numpy"},
}


def public_names(namespace):
    return {name for name in dir(namespace) if not name.startswith("_")}


def plain_signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def test_names():
    assert public_names(pyacl) == set(pyacl.__all__) == {*SIGNATURES, *MEMBERS, "DeviceError"}
    assert {name: public_names(getattr(pyacl, name)) for name in MEMBERS} == MEMBERS
    assert issubclass(pyacl.DeviceError, RuntimeError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    assert plain_signature(getattr(pyacl, name)) == SIGNATURES[name]


def test_signatures_of_methods():
    assert plain_signature(pyacl.Pool2d.__call__) == "(self, x, out=None)"
    assert plain_signature(pyacl.Quant.fixed_point) == "(fraction_bits)"


def test_the_package_is_typed():
    assert (files(pyacl) / "py.typed").is_file() and (files(pyacl) / "_core.pyi").is_file()


@pytest.mark.uninstrumented
def test_python_m_pyacl():
    code = "import runpy; runpy.run_module('pyacl', run_name='__main__')"
    report = run_python(code, PYACL_ISA="scalar", PYACL_NUM_THREADS="3").stdout
    for line in (f"pyacl {pyacl.__version__}\n", "instruction set: scalar", "threads: 3\n", "devices:"):
        assert line in report
