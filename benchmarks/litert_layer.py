"""A LiteRT (TensorFlow Lite) model of one layer, without TensorFlow."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


def make(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def one_layer(code, name, options, x, size, constant=None, quant=(1.0, 0), threads=1):
    """Tensor 0 is like the NHWC `x`, and tensor 1 the result. `name` is the kind of `options`."""
    scaling = make("QuantizationParameters", scale=[quant[0]], zeroPoint=[quant[1]])
    kind = getattr(schema.TensorType, x.dtype.name.upper())
    tensors = [
        make("Tensor", shape=shape, type=kind, quantization=None if x.dtype == np.float32 else scaling)
        for shape in (list(x.shape), [len(x), *size, x.shape[3]])
    ]
    tensors.append(make("Tensor", shape=[2], type=schema.TensorType.INT32, buffer=1))
    operator = make(
        "Operator",
        inputs=[0, 2] if constant else [0],
        outputs=[1],
        builtinOptions=options,
        builtinOptionsType=getattr(schema.BuiltinOptions, f"{name}Options"),
    )
    model = make(
        "Model",
        version=3,
        operatorCodes=[make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[make("SubGraph", tensors=tensors, inputs=[0], outputs=[1], operators=[operator])],
        buffers=[make("Buffer"), make("Buffer", data=np.array(constant or [0, 0], np.int32).view(np.uint8))],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=threads)
    interpreter.allocate_tensors()
    return interpreter
