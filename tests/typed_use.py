"""What a user's type checker sees. mypy checks this file, and reports an ignore that is not needed."""

from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from typing_extensions import assert_type

import pyacl

Bytes = NDArray[np.uint8]


def kinds(x: Bytes, lazy: dask.array.Array, image: Image, device: pyacl.Device) -> None:
    assert_type(pyacl.pool2d(x, 2), Bytes)
    assert_type(pyacl.pool3d(x, (1, 2, 2), return_indices=True), tuple[Bytes, NDArray[np.int64]])
    assert_type(pyacl.scale(x, np.array([32, 32]), method="bilinear"), Bytes)
    assert_type(pyacl.scale(lazy, factor=0.5), dask.array.Array)
    assert_type(pyacl.scale(image, 8), NDArray[Any])
    assert_type(pyacl.floor([1.5]), NDArray[Any])
    assert_type(pyacl.dequantize(x, pyacl.Quant(0.5), np.float16), NDArray[Any])
    assert_type(pyacl.preprocess([image, image], 224, fit="crop", mean=(0.4, 0.5, 0.6)), NDArray[Any])

    sent = pyacl.asarray(x, device)
    assert_type(pyacl.pad(sent, ((1, 2), 3)), pyacl.DeviceArray)
    assert_type(pyacl.pool2d(sent, 2, return_indices=True), tuple[pyacl.DeviceArray, pyacl.DeviceArray])
    assert_type(pyacl.floor(x, out=sent, device=device), pyacl.DeviceArray)
    assert_type(pyacl.placement((720, 1280), 640), pyacl.Placement)


def operators(x: Bytes, info: pyacl.TensorInfo) -> pyacl.Pool2d:
    assert_type(pyacl.Scale(info, 8)(x), Bytes)
    assert_type(pyacl.Pool3d(info, 2)(x), Bytes)
    assert_type(pyacl.Pool2d(info, 2, return_indices=True)(x), tuple[Bytes, NDArray[np.int64]])
    return pyacl.Pool2d(info, 2, mode="avg")


def mistakes(x: Bytes, info: pyacl.TensorInfo) -> None:
    pyacl.scale(x, 8, method="bilinar")  # type: ignore[call-overload]
    pyacl.scale(x, 8, antialiased=True)  # type: ignore[call-overload]
    pyacl.pool2d(x, 2, mode="mean")  # type: ignore[call-overload]
    pyacl.pool2d(x, 2.5)  # type: ignore[call-overload]
    pyacl.pad(x, 1, border="mirror")  # type: ignore[call-overload]
    pyacl.quantize(x, pyacl.Quant(1), "int8", rounding="up")  # type: ignore[call-overload]
    pyacl.preprocess(x, 8, fit="cover")  # type: ignore[call-overload]
    pyacl.Scale(info, 8, like="pil")  # type: ignore[arg-type]
