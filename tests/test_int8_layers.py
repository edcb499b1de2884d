"""The table of docs/quantization.md: which call gives each int8 layer of LiteRT and ONNX Runtime."""

from pathlib import Path

import numpy as np
import pytest

import pyacl

X = np.random.default_rng(0).integers(-128, 128, (2, 12, 14, 16), np.int8)
QUANT, OUT_QUANT = pyacl.Quant(0.05, -7), pyacl.Quant(0.04, 3)
SAME = {"stride": 2, "padding": "same"}
WINDOW = {"filterHeight": 3, "filterWidth": 3, "strideH": 2, "strideW": 2}
CENTRES = {"halfPixelCenters": True}


def pool(**arguments):
    return pyacl.pool2d(X, layout="NHWC", quant=QUANT, **arguments)


def scale(**arguments):
    return pyacl.scale(X, (18, 35), layout="NHWC", quant=QUANT, **arguments)


def levels_apart(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return np.abs(ours.astype(int) - theirs).max()


@pytest.mark.parametrize(
    ("layer", "kind", "options", "call", "levels"),
    [
        ("MAX_POOL_2D", "Pool2D", WINDOW, lambda: pool(kernel=3, **SAME), 0),
        (
            "AVERAGE_POOL_2D",
            "Pool2D",
            WINDOW,
            lambda: pool(kernel=3, mode="avg", rounding="half_away", **SAME),
            0,
        ),
        ("MEAN", "Reducer", {"keepDims": True}, lambda: pool(output_size=1, mode="avg"), 1),
        ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", CENTRES, lambda: scale(method="nearest"), 0),
        (
            "RESIZE_NEAREST_NEIGHBOR",
            "ResizeNearestNeighbor",
            {},
            lambda: scale(method="nearest", sampling="top_left"),
            0,
        ),
        ("RESIZE_BILINEAR", "ResizeBilinear", CENTRES, scale, 1),
    ],
)
def test_litert(layer, kind, options, call, levels, monkeypatch):
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from litert_layer import make, one_layer

    ours = call()
    size = list(ours.shape[1:3])
    constant = {"Pool2D": None, "Reducer": [1, 2]}.get(kind, size)
    code, quant = getattr(schema.BuiltinOperator, layer), (QUANT.scale, QUANT.zero_point)
    interpreter = one_layer(code, kind, make(f"{kind}Options", **options), X, size, constant, quant)
    interpreter.set_tensor(0, X)
    interpreter.invoke()
    assert levels_apart(ours, interpreter.get_tensor(1)) <= levels


def onnx_runtime(layer, constants, **attributes):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    helper, names = onnx.helper, ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
    node = helper.make_node(
        layer, ["x", *names], ["y"], domain="com.microsoft" * ("QLinear" in layer), **attributes
    )
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.INT8, None)] for name in "xy"]
    given = [
        onnx.numpy_helper.from_array(np.asarray(value), name)
        for name, value in zip(names, constants, strict=True)
        if name
    ]
    sets = [helper.make_opsetid("", 19), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "layer", *ends, given), opset_imports=sets, ir_version=9
    )
    session = runtime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, {"x": X.transpose(0, 3, 1, 2).copy()})[0].transpose(0, 2, 3, 1)


SCALES = [
    each for quant in (QUANT, OUT_QUANT) for each in (np.float32(quant.scale), np.int8(quant.zero_point))
]
SIZES = [None, None, np.array([2, 16, 18, 35])]
PADDED = {"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}


def mirrored_nearest():
    return pyacl.scale(X[:, ::-1, ::-1], (18, 35), method="nearest", layout="NHWC")[:, ::-1, ::-1]


@pytest.mark.parametrize(
    ("layer", "constants", "attributes", "call", "levels"),
    [
        ("MaxPool", [], PADDED, lambda: pool(kernel=3, **SAME), 0),
        (
            "QLinearAveragePool",
            SCALES,
            PADDED,
            lambda: pool(kernel=3, mode="avg", out_quant=OUT_QUANT, **SAME),
            1,
        ),
        (
            "QLinearGlobalAveragePool",
            SCALES,
            {},
            lambda: pool(output_size=1, mode="avg", out_quant=OUT_QUANT),
            1,
        ),
        ("Resize", SIZES, {}, mirrored_nearest, 0),
        ("Resize", SIZES, {"mode": "linear"}, scale, 1),
    ],
)
def test_onnx_runtime(layer, constants, attributes, call, levels):
    assert levels_apart(call(), onnx_runtime(layer, constants, **attributes)) <= levels
