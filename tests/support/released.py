"""What a release computed and stored, for later ones to repeat and to open."""

import functools
import hashlib
import math
from pathlib import Path

import numpy as np

import pyacl
from pyacl import Quant, TensorInfo

#: Written by commits 5ab3008 and c52b7aa. Never write these files again: add a folder for a new format.
FIRST, SECOND = (Path(__file__).parent.parent / "data" / name for name in ("release1", "release2"))


def noise(shape, dtype, labels=False):
    """Bytes from SHAKE-128, which no version of NumPy can change."""
    stream = hashlib.shake_128(repr(tuple(shape)).encode()).digest(math.prod(shape))
    levels = np.frombuffer(stream, np.uint8).reshape(shape)
    if np.dtype(dtype).kind == "f":
        return (levels.astype(dtype) - 128) / 8
    return (levels // 64 * 85 if labels else levels).astype(dtype)


def digest(results):
    arrays = results if isinstance(results, tuple) else (results,)
    described = b"".join(f"{y.shape}{y.dtype}".encode() + y.tobytes() for y in arrays)
    return hashlib.sha256(described).hexdigest()[:12]


def recorded_calls():
    """(digest, function's name, shape, dtype, keywords) for each line of each digests.txt."""
    lines = [
        line
        for path in sorted(FIRST.parent.glob("release*/digests.txt"))
        for line in path.read_text().splitlines()
    ]
    return [eval(line, {"Quant": Quant}) for line in lines]


def input_of(shape, dtype, keywords):
    return noise(shape, dtype, labels=keywords.get("mode", keywords.get("method")) in ("majority", "label"))


def first_objects():
    """What the first pickles.pickle holds, made anew."""
    quant, image = Quant(0.05, 3), TensorInfo((2, 9, 11, 3), "uint8", "NHWC", Quant(0.05, 3))
    keywords = {
        "pool2d": {"kernel": 3, "mode": "avg", "stride": 2, "quant": quant, "out_quant": Quant(0.1)},
        "pool3d": {"kernel": 2, "return_indices": True},
        "scale": {"size": (5, 20), "method": "cubic", "like": "pillow"},
        "floor": {"device": "cpu"},
        "unpool2d": {"size": 16},
        "unpool3d": {"size": (4, 8, 8)},
        "pad": {"padding": ((1, 2), 3), "border": "reflect"},
        "quantize": {"quant": quant, "dtype": "int8"},
        "dequantize": {"quant": quant, "dtype": np.float16},
        "preprocess": {"size": 8, "fit": "letterbox", "rescale": 1 / 255, "mean": (0.4, 0.5, 0.6)},
        "placement": {"size": 8, "fit": "crop"},
        "asarray": {"device": "cpu"},
        **{name: {} for name in ("devices", "synchronize", "set_num_threads", "get_num_threads", "cpu_isa")},
    }
    return {
        **{name: functools.partial(getattr(pyacl, name), **given) for name, given in keywords.items()},
        "Pool2d": pyacl.Pool2d(image, 3, mode="avg", padding="same", out_quant=Quant(0.1), device="cpu"),
        "Pool3d": pyacl.Pool3d(TensorInfo((4, 6, 8), "float32"), 2, return_indices=True),
        "Scale": pyacl.Scale(image, (4, 30), method="lanczos", antialias=True, box=((1, 8.5), (0, 11))),
        "Floor": pyacl.Floor(TensorInfo((7,), "float16")),
        "Quant": quant,
        "TensorInfo": image,
        "Status": pyacl.Status("no"),
        "Placement": pyacl.placement((720, 1280), 640, fit="letterbox"),
        "Quant.fixed_point": Quant.fixed_point,
        "classes": [pyacl.Pool2d, pyacl.Scale, pyacl.DeviceArray, pyacl.DeviceError],
    }


def second_objects():
    """What the second one holds."""
    signal = TensorInfo((40, 2), "int16", axes=0)
    return {
        **first_objects(),
        "pool1d": functools.partial(pyacl.pool1d, kernel=3, mode="sum", axes=0, nodata=-1),
        "Pool1d": pyacl.Pool1d(signal, 4, mode="avg", dtype="float32", nodata=-9999),
        "Scale with alpha": pyacl.Scale(TensorInfo((9, 11, 4), "uint8"), 5, alpha=True),
        "TensorInfo with axes": signal,
        "Quant per channel": Quant([0.5, 2], [3, 0], axis=1),
        "Placement of a turned image": pyacl.placement((720, 1280), 64, orientation=6),
        "YUV": pyacl.YUV.from_buffer(noise((9, 8), "uint8"), "nv12", matrix="bt709", full_range=True),
        "YUV.from_buffer": pyacl.YUV.from_buffer,
        "DeviceError": pyacl.DeviceError("lost"),
        "every class": [value for name in pyacl.__all__ if isinstance(value := getattr(pyacl, name), type)],
    }


def device_objects():
    """What its device_pickles.pickle holds."""
    device = pyacl.devices()[0]
    return {
        "Device": device,
        "DeviceArray": pyacl.asarray(noise((2, 3), "float16"), device),
        "Floor on a Device": pyacl.Floor(TensorInfo((7,), "float32"), device=device),
        "scale on a Device": functools.partial(pyacl.scale, size=3, device=device),
    }


def exported_calls(x):
    """The forward pass of its program.pt2, which has every kind of operator that torch can trace."""
    import torch

    import pyacl.torch

    pooled, indices = pyacl.pool2d(x, 3, stride=2, padding=1, layout="NCHW", return_indices=True)
    with pyacl.torch.enabled(strict=True):
        means = torch.nn.functional.adaptive_avg_pool2d(x, 5)
    return (
        pyacl.unpool2d(pooled, indices, (9, 11), layout="NCHW"),
        pyacl.pool1d(x, 4, mode="sum", axes=3, dtype="float64", padding="same", border="wrap"),
        pyacl.scale(x, (4, 30), method="lanczos", antialias=True, box=((1, 8.5), (0, 11)), layout="NCHW"),
        pyacl.pad(x, ((1, 2), 3), border="reflect", layout="NCHW"),
        pyacl.floor(x),
        pyacl.dequantize(pyacl.quantize(x.detach(), Quant([0.5, 2, 1], 3, axis=1), "int8"), Quant(0.25)),
        pyacl.torch.interpolate(x, scale_factor=1.5, mode="bicubic"),
        pyacl.torch.max_pool2d(x, 2),
        means,
    )
