"""The configured operators, and the cache behind the functions."""

import copy
import pickle
import weakref

import numpy as np
import pytest

import pyacl
from pyacl import Quant, TensorInfo, _core
from pyacl._ops import function

from support.accuracy import assert_identical
from support.backends import instruction_set

X = np.random.default_rng(0).integers(0, 256, (2, 9, 11, 5), np.uint8)
INFO = TensorInfo(X.shape, "uint8", layout="DHWC", quant=Quant(0.05, 3))
CONFIGURATIONS = [
    (pyacl.Pool2d, pyacl.pool2d, {"kernel": 3, "stride": 2, "padding": "same", "mode": "avg"}),
    (pyacl.Pool3d, pyacl.pool3d, {"output_size": [1, 2, 3], "out_quant": Quant(0.1)}),
    (pyacl.Scale, pyacl.scale, {"size": (4, 20), "method": "cubic", "border": "constant"}),
]


@pytest.mark.parametrize(("kind", "function", "arguments"), CONFIGURATIONS)
def test_an_operator_gives_what_its_function_does(kind, function, arguments, backend):
    wanted = function(X, **arguments, layout=INFO.layout, quant=INFO.quant)
    op = kind(INFO, **arguments, device=backend.device)
    assert kind.validate(INFO, **arguments, device=backend.device)
    assert op.output == TensorInfo(wanted.shape, "uint8", "DHWC", arguments.get("out_quant", INFO.quant))
    for each in (op, pickle.loads(pickle.dumps(op)), copy.deepcopy(op)):
        assert (repr(each), each.kernel_name) == (repr(op), op.kernel_name)
        for x in (X, np.asfortranarray(X), X.transpose(3, 0, 1, 2).copy().transpose(1, 2, 3, 0), X):
            assert_identical(each(x), wanted)
    out = np.empty_like(wanted)
    assert op(X, out=out) is out
    assert_identical(out, wanted)


def test_floor_and_indices():
    x = np.array([[1.5, -1.5]], ">f4")
    info = TensorInfo(x.shape, x.dtype)
    assert_identical(pyacl.Floor(info)(x), np.array([[1, -2]], np.float32))
    values, indices = pyacl.Pool2d(info, (1, 2), mode="min", return_indices=True)(x)
    assert (values.item(), indices.item()) == (-1.5, 1)


@pytest.mark.cpu
def test_the_kernel_is_named_for_its_instruction_set(backend):
    assert pyacl.Floor(TensorInfo((64,), "float32")).kernel_name.startswith(
        tuple(f"{isa}_f32_" for isa in backend.kernel_prefixes)
    )


def test_border_size():
    info = TensorInfo((8, 9), "float32")
    assert pyacl.Pool2d(info, 3, stride=2, padding=1).border_size == ((1, 0), (1, 1))
    assert pyacl.Pool2d(info, output_size=2).border_size == ((0, 0), (0, 0))
    assert pyacl.Scale(info, (16, 9), method="cubic").border_size == ((2, 2), (0, 0))
    assert pyacl.Floor(info).border_size == ()


@pytest.mark.parametrize("x", [X[1:], X.astype(np.int8), X.reshape(2, 11, 9, 5), X.astype(complex)])
def test_an_array_that_does_not_match_is_refused(x):
    with pytest.raises(ValueError, match=r"^Pool2d: x has shape .* must match TensorInfo"):
        pyacl.Pool2d(INFO, 2)(x)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((INFO, 30), {}, "no output"),
        ((INFO, "3"), {}, "kernel has '3'"),
        ((INFO, 3), {"layout": "NHWC"}, "Pool2d got an unexpected keyword argument 'layout'"),
        ((INFO, 3), {"device": "opencl:99"}, "opencl:99"),
        ((X, 3), {}, "TensorInfo"),
        ((), {}, "info"),
        ((TensorInfo((4, 4), "uint8"),), {"output_size": 2**30}, "bytes"),
    ],
)
def test_validate_never_raises(arguments, keywords, message):
    status = pyacl.Pool2d.validate(*arguments, **keywords)
    assert not status
    assert message in status.message and message in repr(status)


def test_an_operator_holds_no_arrays_and_no_mutable_arguments():
    kernel, x = [2, 2], X.copy()
    op, alive = pyacl.Pool2d(INFO, kernel), weakref.ref(x)
    wanted = op(x)
    kernel[0] = 3
    del x
    assert alive() is None
    assert_identical(pickle.loads(pickle.dumps(op))(X), wanted)


def test_reprs_rebuild_their_objects():
    op = pyacl.Pool2d(INFO, 3, stride=2)
    assert repr(op) == f"Pool2d({INFO!r}, kernel=3, stride=2)"
    assert eval(repr(INFO), vars(pyacl).copy()) == INFO
    assert eval(repr(op), vars(pyacl).copy()).output == op.output


def test_descriptions_are_immutable_values():
    assert Quant(0.1).scale == float(np.float32(0.1))
    assert Quant.fixed_point(4) == Quant(1 / 16, 0)
    for value, field in ((INFO, "shape"), (INFO.quant, "scale")):
        assert {value: 1}[pickle.loads(pickle.dumps(value))] == 1
        with pytest.raises(AttributeError):
            setattr(value, field, 1)


def test_the_cache_tells_close_calls_apart():
    x, kernel = np.array([[1, 2, 3, 4]], np.uint8), [1, 2]
    assert pyacl.pool2d(x, kernel).tolist() == [[2, 4]]
    assert pyacl.pool2d(-x.view(np.int8), kernel).tolist() == [[-1, -3]]
    kernel[1] = 4
    assert pyacl.pool2d(x, kernel).tolist() == [[4]]
    assert [pyacl.dequantize(x, Quant(2, zero))[0, 0] for zero in (0, 1, 0)] == [2, 0, 2]
    zeros = [pyacl.pad(x / 1, 1, border_value=zero)[0, 0] for zero in (0.0, -0.0)]
    assert np.signbit(zeros).tolist() == [False, True]
    for dtype in ("<u2", ">u2", "<u2"):
        assert pyacl.pool2d(np.array([[255, 256]], dtype), (1, 2)).item() == 256


@pytest.fixture
def plans(monkeypatch):
    """The plans that are made and then run, from an empty cache on."""
    _core.clear_cache()
    used, execute = set(), function.execute
    monkeypatch.setattr(function, "execute", lambda job, *rest: used.add(job.plan) or execute(job, *rest))
    return used


class Two:
    """An integer that the cache cannot compare."""

    def __index__(self):
        return 2


@pytest.mark.parametrize(
    "kernel",
    [2, [2, np.int64(2)], np.array([2, 2]), np.array([2, 0, 2])[::2], Two()],
    ids=lambda kernel: type(kernel).__name__,
)
def test_a_repeated_call_is_planned_once(plans, kernel):
    for x in (X.copy(), X[:, ::-1], np.asfortranarray(X), X[..., ::-1], X):
        pyacl.pool2d(x, kernel, layout="NHWC", quant=Quant(0.5))
    assert len(plans) == 1


@pytest.mark.parametrize("arrange", [np.array, np.asfortranarray, np.flip])
def test_a_repeated_call_does_not_enter_python(monkeypatch, arrange):
    x, size = arrange(X), np.array([5, 7])
    first = pyacl.scale(x, size, layout="NHWC")
    monkeypatch.delattr(function.Function, "__call__")
    assert np.array_equal(pyacl.scale(x, size, layout="NHWC"), first)
    size[0] = 6
    with pytest.raises(TypeError, match="not callable"):
        pyacl.scale(x, size, layout="NHWC")


def test_instruction_sets_are_forced_only_for_a_while():
    """Unless it is forced, AVX-512 leaves short rows to AVX2."""

    def chosen(width):
        return pyacl.Pool2d(pyacl.TensorInfo((64, width), "uint8"), 3).kernel_name.split("_")[0]

    richest = _core.supported_isas()[-1]
    with instruction_set("unforced"):
        with instruction_set(richest):
            assert (chosen(30), chosen(3000)) == (richest, richest)
        assert not _core.isa_is_forced()
        assert (chosen(30), chosen(3000)) == (richest.replace("avx512", "avx2"), richest)


def test_the_cache_is_bounded_in_entries_and_in_bytes():
    for size in range(1, 700):
        pyacl.floor(np.zeros(size))
    assert _core.cache_use()[0] == 512
    for size in range(200_000, 200_010):
        pyacl.scale(np.zeros((1, 2)), (1, size))
    assert 16 << 20 < _core.cache_use()[1] <= 32 << 20
