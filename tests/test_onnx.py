"""ONNX's own node tests, from the installed package, wherever pyacl can express them."""

import math
import warnings

import numpy as np
import pytest

import pyacl

from support.arrays import QUANTIZED

onnx = pytest.importorskip("onnx")
loader = pytest.importorskip("onnx.backend.test.loader")

LEFT_OUT = {
    "norms other than l2": [
        "globallppool_1d_p3",
        "globallppool_3d",
        "lppool_1d_default",
        "lppool_2d_default",
        "lppool_2d_pads",
        "lppool_2d_same_lower",
        "lppool_3d_default",
    ],
    "column-major indices": ["maxpool_with_argmax_2d_precomputed_strides"],
    "nearest rounds as its sampling says, and in no other way": [
        "resize_upsample_sizes_nearest_ceil_half_pixel",
        "resize_upsample_sizes_nearest_floor_align_corners",
        "resize_upsample_sizes_nearest_round_prefer_ceil_asymmetric",
    ],
    "the expected values disagree with onnxruntime and torch": [
        "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    ],
}
AUTO_PADS = {"VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


def pool(x, *, mode, device, kernel_shape=None, **attributes):
    rank = x.ndim - 2
    options = {"output_size": 1}
    if kernel_shape:
        pads = attributes.get("pads", [0] * 2 * rank)
        pairs = list(zip(pads[:rank], pads[rank:], strict=True))
        options = {
            "kernel": kernel_shape,
            "stride": attributes.get("strides", [1] * rank),
            "dilation": attributes.get("dilations", [1] * rank),
            "padding": AUTO_PADS.get(attributes.get("auto_pad"), pairs),
            "ceil_mode": bool(attributes.get("ceil_mode")),
            "border": "constant" if attributes.get("count_include_pad") or mode == "l2" else "exclude",
            "return_indices": attributes["outputs"] == 2,
        }
    y = getattr(pyacl, f"pool{rank}d")(x, mode=mode, axes=range(2, x.ndim), device=device, **options)
    return y * math.sqrt(math.prod(kernel_shape or x.shape[2:])) if mode == "l2" else y


def resize_box(n, m, scale, roi, transformation):
    """The part of an axis of `n` that ONNX maps onto `m` outputs."""
    if transformation == "tf_crop_and_resize":
        return roi[0] * (n - 1), roi[1] * (n - 1) + 1
    if transformation == "align_corners":
        return 0, n
    if transformation == "pytorch_half_pixel" and m == 1:
        return 0, 1
    covered = min(n, m / scale)
    start = (n - covered) / 2 if transformation == "half_pixel_symmetric" else 0
    return start, start + covered


def resize(x, roi=None, scales=None, sizes=None, *, device, mode, axes=range(4), **attributes):
    def spatial(values):
        return [float(values[list(axes).index(axis)]) for axis in (2, 3)]

    source = x.shape[2:]
    if sizes is None:
        scales = spatial(scales)
        size = [math.floor(n * s) for n, s in zip(source, scales, strict=True)]
    else:
        scales = [m / n for n, m in zip(source, spatial(sizes), strict=True)]
        if policy := attributes.get("keep_aspect_ratio_policy"):
            scales = [min(scales) if policy == "not_larger" else max(scales)] * 2
        size = [math.floor(n * s + 0.5) for n, s in zip(source, scales, strict=True)]

    transformation = attributes.get("coordinate_transformation_mode")
    rois = [None] * 2 if roi is None else zip(*map(spatial, np.split(roi, 2)), strict=True)
    box = [resize_box(*axis, transformation) for axis in zip(source, size, scales, rois, strict=True)]
    options = {"method": mode, "layout": "NCHW", "device": device}
    if mode == "nearest":
        # ONNX breaks ties downwards, which is upwards in the mirror image.
        mirrored = [(n - stop, n - start) for n, (start, stop) in zip(source, box, strict=True)]
        return pyacl.scale(x[..., ::-1, ::-1], size, box=mirrored, **options)[..., ::-1, ::-1]
    samplings = {
        "asymmetric": "top_left",
        "align_corners": "align_corners",
        "tf_crop_and_resize": "align_corners",
    }
    y = pyacl.scale(
        x,
        size,
        box=box,
        sampling=samplings.get(transformation, "center"),
        antialias=bool(attributes.get("antialias")),
        cubic_a=attributes.get("cubic_coeff_a", -0.75) if mode == "cubic" else None,
        border="exclude" if attributes.get("exclude_outside") else "replicate",
        **options,
    )
    if "extrapolation_value" in attributes:
        # ONNX replaces a sample outside the array whole, where a constant border would be blended in.
        rows, columns = (np.linspace(start, stop - 1, m) for (start, stop), m in zip(box, size, strict=True))
        y[..., (rows < 0) | (rows > source[0] - 1), :] = attributes["extrapolation_value"]
        y[..., (columns < 0) | (columns > source[1] - 1)] = attributes["extrapolation_value"]
    return y


POOL_MODES = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "l2"}
OPERATORS = [*POOL_MODES, *(f"Global{name}" for name in POOL_MODES), "Resize", "Floor"]
OPERATORS += ["QuantizeLinear", "DequantizeLinear"]


def is_expressible(test):
    """Of quantizations, those of 8 and 16 bits with a scale for the array or for each index of an axis."""
    (node,), ((inputs, outputs), *_) = test.model.graph.node, test.data_sets
    if not node.op_type.endswith("uantizeLinear"):
        return True
    stored = outputs[0] if node.op_type == "QuantizeLinear" else inputs[0]
    return str(getattr(stored, "dtype", "")) in QUANTIZED and np.ndim(inputs[1]) <= 1


def convert(operator, x, scale, zero_point=None, *, device, axis=1):
    quant = pyacl.Quant(scale, 0 if zero_point is None else zero_point, axis=axis)
    if operator == "QuantizeLinear":
        return pyacl.quantize(x, quant, "uint8" if zero_point is None else zero_point.dtype, device=device)
    return pyacl.dequantize(x, quant, scale.dtype, device=device)


def run_node(node, arrays, device):
    given = iter(arrays)
    inputs = [next(given) if name else None for name in node.input]
    values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    attributes = {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}
    if node.op_type == "Floor":
        return pyacl.floor(*inputs, device=device)
    if node.op_type == "Resize":
        return resize(*inputs, device=device, **attributes)
    if node.op_type.endswith("uantizeLinear"):
        return convert(node.op_type, *inputs, device=device, **attributes)
    mode = POOL_MODES[node.op_type.removeprefix("Global")]
    return pool(*inputs, mode=mode, device=device, outputs=len(node.output), **attributes)


@pytest.fixture(scope="module")
def node_tests():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = loader.load_model_tests(kind="node")
    left_out = {f"test_{name}" for names in LEFT_OUT.values() for name in names}
    return [test for test in tests if len(test.model.graph.node) == 1 and test.name not in left_out]


@pytest.mark.parametrize("operator", OPERATORS)
def test_node_tests(operator, node_tests, backend):
    tests = [
        test for test in node_tests if test.model.graph.node[0].op_type == operator and is_expressible(test)
    ]
    assert tests
    for test in backend.sample(tests):
        for inputs, outputs in test.data_sets:
            results = run_node(test.model.graph.node[0], inputs, backend.device)
            for got, want in zip(results if len(outputs) == 2 else [results], outputs, strict=True):
                assert (got.shape, got.dtype) == (want.shape, want.dtype), test.name
                np.testing.assert_allclose(got, want, test.rtol, 1e-5, err_msg=test.name)
