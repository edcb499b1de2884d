"""Fast, exact pooling, scale and floor for NumPy and array-API arrays, on the CPU and on OpenCL.

>>> image = np.zeros((480, 640, 3), np.uint8)
>>> pyacl.pool2d(pyacl.scale(image, (224, 224), antialias=True), 2).shape
(112, 112, 3)
"""

import os as _os

from . import _core
from ._core import DeviceError
from ._device_array import DeviceArray, asarray
from ._devices import devices, synchronize
from ._elementwise import dequantize, floor, quantize
from ._info import Status, TensorInfo
from ._operators import Floor, Pool2d, Pool3d, Scale
from ._pad import pad
from ._placement import placement
from ._pool import pool2d, pool3d
from ._preprocess import preprocess
from ._quant import Quant
from ._runtime import cpu_isa, get_num_threads, set_num_threads
from ._scale import scale
from ._unpool import unpool2d, unpool3d

__version__ = "0.1.0"

__all__ = [
    "DeviceArray",
    "DeviceError",
    "Floor",
    "Pool2d",
    "Pool3d",
    "Quant",
    "Scale",
    "Status",
    "TensorInfo",
    "asarray",
    "cpu_isa",
    "dequantize",
    "devices",
    "floor",
    "get_num_threads",
    "pad",
    "placement",
    "pool2d",
    "pool3d",
    "preprocess",
    "quantize",
    "scale",
    "set_num_threads",
    "synchronize",
    "unpool2d",
    "unpool3d",
]

_core.force_isa(_os.environ.get("PYACL_ISA", ""))
