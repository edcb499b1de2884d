"""A refusal has the right type, names the operator and the argument, and leaves `out` alone."""

import inspect
import math

import numpy as np
import pytest

import pyacl
from pyacl import Quant, TensorInfo

F32, U8 = np.ones((6, 6), np.float32), np.ones((6, 6), np.uint8)
Q = Quant(0.5, 3)
NEEDED = {
    "pool2d": {"kernel": 2},
    "pool3d": {"kernel": 1},
    "scale": {"size": 3},
    "pad": {"padding": 1},
    "floor": {},
    "quantize": {"quant": Q, "dtype": "uint8"},
    "dequantize": {"quant": Q},
    "unpool2d": {"indices": np.zeros((6, 6), np.int64), "size": 7},
}
ADAPTIVE = {"kernel": None, "output_size": 2}

BAD_VALUES = [
    ("pool2d", F32, {"kernel": None}, "kernel and output_size"),
    ("pool2d", F32, {"kernel": 0}, "kernel has 0; .* from 1"),
    ("pool2d", F32, {"kernel": (2, 2, 2)}, r"kernel is \(2, 2, 2\); .* 2 spatial axes"),
    ("pool2d", F32, {"kernel": 7}, "no output: kernel 7"),
    ("pool2d", F32, {"stride": 2**31}, "stride has 2147483648"),
    ("pool2d", F32, {"dilation": 10**5000}, "dilation has an integer of"),
    ("pool2d", F32, {"padding": -1}, "padding has -1"),
    ("pool2d", F32, {"padding": [(1, 1, 1), 0]}, r"padding has \(1, 1, 1\)"),
    ("pool2d", F32, {"padding": "full"}, "padding is 'full'; .*'same_lower'"),
    ("pool2d", F32, {"padding": 2}, "padding .* no tap inside"),
    ("pool2d", F32, {"mode": "mean"}, "mode is 'mean'; .*'avg'"),
    ("pool2d", F32, {"border": "edge"}, "border is 'edge'; .*'replicate'"),
    ("pool2d", F32, {"border_value": 1}, "border_value is 1, .*'constant'"),
    ("pool2d", F32, {"rounding": "half_up"}, "rounding is 'half_up', .* float32"),
    ("pool2d", F32, {"mode": "avg", "return_indices": True}, "return_indices"),
    ("pool2d", F32, {"output_size": 2}, "kernel is 2, but output_size"),
    ("pool2d", F32, {**ADAPTIVE, "padding": 1}, "padding is 1, but output_size"),
    ("pool2d", F32, {**ADAPTIVE, "stride": 1}, "stride is 1, but output_size"),
    ("pool2d", F32, {**ADAPTIVE, "dilation": 2}, "dilation is 2, but output_size"),
    ("pool2d", F32, {**ADAPTIVE, "ceil_mode": True}, "ceil_mode is True, but output_size"),
    ("pool2d", F32, {**ADAPTIVE, "border": "wrap"}, "border is 'wrap', but .* output_size"),
    ("pool2d", U8, {"out_quant": Q}, "out_quant .* needs quant"),
    ("pool2d", U8, {"quant": Quant(1, -1)}, "zero_point must be from 0 to 255"),
    ("pool2d", F32, {"layout": "NHW"}, r"layout is 'NHW'; .* \(6, 6\)"),
    ("pool2d", F32, {"layout": "WC"}, "layout is 'WC'; .* must have HW"),
    ("pool2d", F32[None], {"layout": "YHW"}, "layout is 'YHW'; .* twice"),
    ("pool2d", F32[None], {"layout": "1HW"}, "layout is '1HW'; .* letter"),
    ("pool2d", F32[None], {}, "layout=, such as 'CHW', 'HWC'"),
    ("pool2d", F32[None, ..., None], {}, "layout=, such as 'NCHW' or 'NHWC'"),
    ("pool2d", F32[0], {}, r"shape \(6,\)"),
    ("pool2d", F32[:0], {}, "no spatial axis may be empty"),
    ("pool2d", [[1, 2], [3]], {}, "not a regular array"),
    ("pool2d", np.broadcast_to(U8, (2**31, 6, 6)), {"layout": "NHW"}, "longer than 2147483647"),
    ("pool3d", F32, {}, "at least 3 axes"),
    ("pool3d", F32[None], {"layout": "CHW"}, "must have DHW"),
    ("scale", F32, {"size": None}, "exactly one"),
    ("scale", F32, {"factor": 2}, "size is 3 and factor is 2"),
    ("scale", F32, {"size": (3,)}, "for one spatial axis"),
    ("scale", F32, {"size": None, "factor": math.nan}, "factor has nan"),
    ("scale", F32, {"size": None, "factor": -1}, "factor is -1"),
    ("scale", F32, {"method": "box"}, "method is 'box'; .*'area'"),
    ("scale", F32, {"method": "area", "sampling": "center"}, "sampling"),
    ("scale", F32, {"cubic_a": -0.75}, "cubic_a"),
    ("scale", F32, {"like": "PIL"}, "like is 'PIL'; .*'pillow'"),
    ("scale", F32, {"box": (0, 0, 4, 4)}, r"box is \(0, 0, 4, 4\); .*\(start, stop\)"),
    ("scale", F32, {"box": ((0, 17), (0, 6))}, r"box \(0, 17\).*border="),
    ("scale", F32, {"border_value": 1}, "border_value is 1"),
    ("pad", F32, {"padding": "same"}, "padding is 'same'"),
    ("pad", F32, {"border": "exclude"}, "border is 'exclude'"),
    ("pad", F32, {"border": "edge"}, "must be one of 'constant'"),
    ("pad", U8, {"border_value": 256}, "border_value is 256; .* 0 to 255"),
    ("pad", U8, {"border_value": 0.5}, "border_value is 0.5; .* whole"),
    ("pad", U8, {"border_value": math.nan}, "border_value is nan"),
    ("pad", U8, {"border_value": -2, "quant": Q}, "border_value is -2; .* from -1.5 to 126"),
    ("pad", F32.astype(np.float16), {"border_value": 1e5}, "range of float16"),
    ("quantize", F32, {"rounding": "down"}, "rounding is 'down'"),
    ("unpool2d", F32, {"indices": np.arange(14, 50).reshape(6, 6)}, "indices holds 49"),
    ("unpool2d", F32, {"indices": np.full((6, 6), 2**63, np.uint64)}, "indices has 9223372036854775808"),
    ("unpool2d", F32, {"indices": np.zeros((6, 5), np.int64)}, r"indices has shape \(6, 5\)"),
]
BAD_TYPES = [
    ("pool2d", F32, {"kernel": 2.0}, "kernel has 2.0 .* integer"),
    ("pool2d", F32, {"dilation": True}, "dilation has True"),
    ("pool2d", F32, {"kernel": "2"}, "kernel has '2'"),
    ("pool2d", F32, {"mode": np.max}, "mode is <function"),
    ("pool2d", F32, {"ceil_mode": "no"}, "ceil_mode is 'no'; .* True or False"),
    ("pool2d", F32, {"layout": ("H", "W")}, "layout is .* string"),
    ("pool2d", F32, {"mode": "majority"}, "majority.* float32"),
    ("pool2d", F32 > 0, {"mode": "avg"}, "avg.* bool"),
    ("pool2d", F32, {"quant": Q}, "quant is .* float32"),
    ("pool2d", U8, {"quant": (0.5, 3)}, r"quant is \(0.5, 3\); .*Quant"),
    ("scale", F32 > 0, {}, "bool"),
    ("scale", F32, {"size": None, "factor": "2"}, "factor has '2'"),
    ("pad", F32, {"border_value": (1, 2, 3)}, r"border_value has \(1, 2, 3\)"),
    ("floor", F32 > 0, {}, "bool"),
    ("floor", np.ma.masked_array(F32), {}, "masked array.* nodata"),
    ("floor", F32.astype(complex), {}, "complex128; pass the real and imaginary"),
    ("floor", F32.astype(object), {}, "object; convert it"),
    ("floor", F32.astype(str), {}, "<U32; convert it"),
    ("floor", np.zeros(2, "M8[s]"), {}, "datetime64"),
    ("floor", np.zeros(2, "u1,u1"), {}, "convert it"),
    ("floor", None, {}, "x is None; it must be an array"),
    ("floor", "cat.png", {}, "x is 'cat.png'; it must be an array"),
    ("quantize", F32, {"dtype": "int32"}, "dtype is int32; .* uint8"),
    ("quantize", F32, {"dtype": "byte8"}, "dtype is 'byte8'"),
    ("quantize", F32, {"quant": None}, "quant is None"),
    ("dequantize", F32, {}, "float32; it is for uint8"),
    ("dequantize", U8, {"dtype": None}, "dtype is None"),
    ("unpool2d", F32, {"indices": F32}, "indices has dtype float32"),
]
REFUSALS = [(ValueError, *case) for case in BAD_VALUES] + [(TypeError, *case) for case in BAD_TYPES]


@pytest.mark.parametrize(
    ("kind", "name", "x", "changes", "message"), REFUSALS, ids=[case[-1] for case in REFUSALS]
)
def test_refusal(kind, name, x, changes, message):
    function = getattr(pyacl, name)
    model = {"dequantize": U8, "pool3d": F32[None]}.get(name, F32)
    out = function(model, **NEEDED[name])  # and now a call much like it is in the cache
    out[...] = 99
    with pytest.raises(kind, match=f"^{name}: .*{message}"):
        function(x, **NEEDED[name] | changes, out=out)
    assert (out == 99).all()


@pytest.mark.parametrize(
    ("kind", "out", "message"),
    [
        (ValueError, np.zeros((3, 4), np.float32), r"shape \(3, 4\); .* \(3, 3\)"),
        (ValueError, np.zeros((1, 3, 3), np.float32), r"shape \(1, 3, 3\)"),
        (TypeError, np.zeros((3, 3), np.int32), "dtype int32; .* float32"),
        (ValueError, np.broadcast_to(np.zeros((3, 3), np.float32), (3, 3)), "read-only"),
        (ValueError, np.ndarray((3, 3), np.float32, bytearray(12), strides=(0, 4)), "share memory"),
        (TypeError, [[0.0] * 3] * 3, "writable array"),
        (TypeError, np.ma.zeros((3, 3), np.float32), "masked"),
    ],
)
def test_bad_out(kind, out, message):
    pyacl.pool2d(F32, 2)
    with pytest.raises(kind, match=f"^pool2d: out .*{message}"):
        pyacl.pool2d(F32, 2, out=out)
    assert not np.any(out)


def test_a_bad_second_out_leaves_the_first_alone():
    x, values = U8.astype(np.int64), np.zeros((3, 3), np.int64)
    for kind, rest in ((TypeError, [values.astype(np.int32)]), (ValueError, [values]), (ValueError, [])):
        with pytest.raises(kind, match=r"^pool2d: out"):
            pyacl.pool2d(x, 2, return_indices=True, out=(values, *rest))
    assert not values.any()


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [
        (ValueError, lambda: Quant(0), "Quant: scale is 0"),
        (ValueError, lambda: Quant(1e-50), "Quant: scale is 1e-50"),
        (ValueError, lambda: Quant(1e39), "Quant: scale is 1e"),
        (ValueError, lambda: Quant(math.nan), "Quant: scale is nan"),
        (TypeError, lambda: Quant("1"), "Quant: scale has '1'"),
        (TypeError, lambda: Quant(1, 0.5), "Quant: zero_point has 0.5"),
        (ValueError, lambda: Quant.fixed_point(200), "fraction_bits has 200"),
        (ValueError, lambda: TensorInfo((-1, 4), "uint8"), "TensorInfo: shape has -1"),
        (ValueError, lambda: TensorInfo((2**40, 2**40), "uint8"), "TensorInfo: shape is"),
        (ValueError, lambda: TensorInfo((4, 4), "uint8", "HWC"), "TensorInfo: layout is 'HWC'"),
        (TypeError, lambda: TensorInfo((4, 4), complex), "TensorInfo: dtype is"),
        (TypeError, lambda: TensorInfo((4, 4), "float32", quant=Q), "TensorInfo: quant is"),
        (ValueError, lambda: pyacl.set_num_threads(0), "set_num_threads: n .* 0"),
        (ValueError, lambda: pyacl.set_num_threads(2**70), "set_num_threads: n "),
        (TypeError, lambda: pyacl.set_num_threads(1.5), "set_num_threads: n has 1.5"),
    ],
)
def test_refusals_outside_the_operators(kind, call, message):
    with pytest.raises(kind, match=message):
        call()


def nested(depth):
    return [nested(depth - 1)] * 2 if depth else 1


ABSURD = [-1, 2**31, 2**70, -(2**63), math.nan, math.inf, 1e300, 1j, "", "\ud800", b"2", [], [None, None], {}]
ABSURD += [
    object(),
    int,
    nested(12),
    range(2**40),
    np.ones((2, 2, 2)),
    np.array([]),
    np.float32(1.5),
    np.str_("x"),
]


@pytest.mark.parametrize("name", NEEDED)
def test_an_absurd_value_is_refused_for_every_argument(name):
    function, x = getattr(pyacl, name), U8[None] if name == "pool3d" else U8
    for parameter in list(inspect.signature(function).parameters)[1:]:
        for value in ABSURD:
            if parameter == "indices" and isinstance(value, list | range):
                continue  # NumPy would try to make an array of it
            if (parameter == "axes" and value is ABSURD[0]) or (parameter == "dtype" and value is int):
                continue  # the last axis, and int64
            try:
                result = function(x, **NEEDED[name] | {parameter: value})
            except (ValueError, TypeError, pyacl.DeviceError) as error:
                assert str(error).startswith(f"{name}: ") and len(str(error)) < 400
            else:
                pytest.fail(f"{parameter}={value!r} gave {result}")
