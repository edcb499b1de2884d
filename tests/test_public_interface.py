"""The public names and signatures are a promise. Changing this file means breaking or extending it."""

import ast
import graphlib
import inspect
import re
from pathlib import Path
from typing import get_args

import pytest

import pyacl
from pyacl import _core
from pyacl._base import names

from support.process import run_python

WINDOWS = "kernel=None, *, mode='max', stride=None, padding=0, dilation=1, ceil_mode=False, output_size=None"
POOL = (
    f"(x, {WINDOWS}, layout=None, axes=None, border='exclude', border_value=0, return_indices=False, "
    "quant=None, out_quant=None, rounding='half_even', dtype=None, nodata=None, min_valid=None, "
    "out=None, device=None)"
)
CONFIGURED_POOL = (
    f"(info, {WINDOWS}, border='exclude', border_value=0, return_indices=False, out_quant=None, "
    "rounding='half_even', dtype=None, nodata=None, min_valid=None, device=None)"
)
FILTER = (
    "size=None, *, factor=None, method='linear', antialias=None, sampling=None, box=None, "
    "cubic_a=None, like=None"
)
UNPOOL = "(y, indices, size, *, layout=None, axes=None, out=None, device=None)"

SIGNATURES = {
    "pool1d": POOL,
    "pool2d": POOL,
    "pool3d": POOL,
    "scale": f"(x, {FILTER}, layout=None, axes=None, border=None, border_value=0, quant=None, "
    "out_quant=None, dtype=None, nodata=None, min_valid=None, alpha=None, clip=None, "
    "out=None, device=None)",
    "floor": "(x, /, *, out=None, device=None)",
    "unpool2d": UNPOOL,
    "unpool3d": UNPOOL,
    "pad": "(x, padding, *, layout=None, axes=None, border='constant', border_value=0, quant=None, "
    "out=None, device=None)",
    "quantize": "(x, quant, dtype, *, rounding='half_even', out=None, device=None)",
    "dequantize": "(x, quant, dtype='float32', *, out=None, device=None)",
    "preprocess": "(images, size, *, fit='stretch', resize=None, box=None, method='linear', antialias=None, "
    "like=None, border_value=0, rescale=None, mean=0, std=1, swap_rb=False, dtype='float32', out_quant=None, "
    "layout=None, out_layout='NCHW', channels=None, orientation=None, fit_like=None, out=None, device=None)",
    "placement": "(source_size, size, *, fit='stretch', resize=None, box=None, like=None, "
    "orientation=None, fit_like=None)",
    "YUV": "(y, u, v, *, matrix='bt601', full_range=False, bits=None, chroma='repeated')",
    "Pool1d": CONFIGURED_POOL,
    "Pool2d": CONFIGURED_POOL,
    "Pool3d": CONFIGURED_POOL,
    "Scale": f"(info, {FILTER}, border=None, border_value=0, out_quant=None, dtype=None, nodata=None, "
    "min_valid=None, alpha=None, clip=None, device=None)",
    "Floor": "(info, *, device=None)",
    "TensorInfo": "(shape, dtype, layout=None, quant=None, *, axes=None)",
    "Quant": "(scale, zero_point=0, *, axis=None)",
    "asarray": "(x, device=None)",
    "devices": "()",
    "synchronize": "()",
    "set_num_threads": "(n)",
    "get_num_threads": "()",
    "cpu_isa": "()",
}
OPERATOR = {"border_size", "kernel_name", "output", "tune", "validate"}
MEMBERS = {
    **dict.fromkeys(["Pool1d", "Pool2d", "Pool3d", "Scale", "Floor"], OPERATOR),
    "TensorInfo": {"shape", "dtype", "layout", "quant", "axes"},
    "Quant": {"scale", "zero_point", "axis", "fixed_point"},
    "Device": set(),
    "Placement": {"to_source", "to_output"},
    "YUV": {"from_buffer", "from_frame"},
    "Status": {"message"},
    "DeviceArray": {"shape", "dtype", "device", "ndim", "size", "nbytes", "numpy"},
}


def public_names(namespace):
    return {name for name in dir(namespace) if not name.startswith("_")}


def plain_signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def test_names():
    names = public_names(pyacl) - {"torch"}  # a module, which is there once any test has imported it
    assert names == set(pyacl.__all__) == {*SIGNATURES, *MEMBERS, "DeviceError"}
    assert {name: public_names(getattr(pyacl, name)) for name in MEMBERS} == MEMBERS
    assert issubclass(pyacl.DeviceError, RuntimeError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    assert plain_signature(getattr(pyacl, name)) == SIGNATURES[name]


def test_signatures_of_methods():
    assert plain_signature(pyacl.Pool2d.__call__) == "(self, x, out=None)"
    assert plain_signature(pyacl.Quant.fixed_point) == "(fraction_bits)"
    assert (
        plain_signature(pyacl.YUV.from_buffer)
        == "(buffer, format, *, size=None, matrix='bt601', full_range=False, bits=None, chroma='repeated')"
    )
    assert plain_signature(pyacl.YUV.from_frame) == "(frame, *, chroma='repeated')"
    assert plain_signature(pyacl.Placement.to_source) == "(self, points, *, stored=False)"


@pytest.mark.parametrize(
    ("literal", "table"),
    [
        (names.Border, _core.BORDERS),
        (names.Fit, _core.FITS),
        (names.FitLibrary, _core.FIT_LIBRARIES),
        (names.Matrix, _core.MATRICES),
        (names.Library, _core.LIBRARIES),
        (names.Method, (*_core.METHODS, "bilinear", "trilinear", "bicubic")),
        (names.Mode, _core.MODES),
        (names.NamedPadding, _core.PADDINGS),
        (names.Rounding, _core.ROUNDINGS),
        (names.Sampling, _core.SAMPLINGS),
    ],
)
def test_type_checkers_know_the_names_that_the_core_has(literal, table):
    assert get_args(literal) == table


def test_the_stub_of_the_core_has_its_arguments():
    """stubtest compares the names. It cannot read pybind11's signatures, which are in the docstrings."""

    def compare(definitions, owner):
        for node in definitions:
            if isinstance(node, ast.ClassDef):
                yield from compare(node.body, getattr(owner, node.name))
            elif isinstance(node, ast.FunctionDef) and (signature := getattr(owner, node.name).__doc__):
                theirs = re.findall(r"(?:\(|, )\w+: ", signature.splitlines()[0])
                yield node.name, len(node.args.posonlyargs + node.args.args), len(theirs)

    stub = ast.parse(Path(pyacl.__file__).with_name("_core.pyi").read_text())
    counts = list(compare(stub.body, _core))
    assert len(counts) > 40
    assert [entry for entry in counts if entry[1] != entry[2]] == []


def test_modules_import_only_from_their_own_layer_and_those_below():
    package = Path(pyacl.__file__).parent
    imports = {}
    for path in package.rglob("*.py"):
        imports[path] = set()
        for node in ast.walk(ast.parse(path.read_text())):  # imports within functions too
            if isinstance(node, ast.ImportFrom) and node.level:
                base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                imports[path] |= {base.with_suffix(".py"), *(base / f"{name.name}.py" for name in node.names)}
    assert package / "_run" / "lazy.py" in imports[package / "_run" / "call.py"]
    graphlib.TopologicalSorter(imports).prepare()
    layers = ["_base", "_arrays", "_run", "_jobs", "_autograd", "_ops", "_torch"]
    heights = {
        path: layers.index(top) for path in imports if (top := path.relative_to(package).parts[0]) in layers
    }
    assert [
        (path, used) for path in heights for used in imports[path] if heights.get(used, 0) > heights[path]
    ] == []


@pytest.mark.uninstrumented
def test_python_m_pyacl():
    code = "import runpy; runpy.run_module('pyacl', run_name='__main__')"
    report = run_python(code, PYACL_ISA="scalar", PYACL_NUM_THREADS="3").stdout
    for line in (f"pyacl {pyacl.__version__}\n", "instruction set: scalar", "threads: 3\n", "devices:"):
        assert line in report
