"""Fast, exact pooling, scale and floor for NumPy and array-API arrays, on the CPU and on GPUs.

>>> image = np.zeros((480, 640, 3), np.uint8)
>>> pyacl.pool2d(pyacl.scale(image, (224, 224), antialias=True), 2).shape
(112, 112, 3)
"""

import os as _os
import sys as _sys

from . import _core, _former_modules
from ._arrays.device_array import DeviceArray, asarray
from ._arrays.devices import Device, devices, synchronize
from ._base.info import Status, TensorInfo
from ._base.quant import Quant
from ._core import DeviceError
from ._ops.configured import Floor, Pool1d, Pool2d, Pool3d, Scale
from ._ops.elementwise import dequantize, floor, quantize
from ._ops.pad import pad
from ._ops.pool import pool1d, pool2d, pool3d
from ._ops.preprocess.function import preprocess
from ._ops.preprocess.placement import Placement, placement
from ._ops.preprocess.yuv import YUV
from ._ops.scale import scale
from ._ops.unpool import unpool2d, unpool3d
from ._run.settings import cpu_isa, get_num_threads, set_num_threads

__version__ = "0.2.0"

__all__ = [
    "YUV",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Floor",
    "Placement",
    "Pool1d",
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
    "pool1d",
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

_public = {name: globals()[name] for name in __all__}
_former_modules.register(_public)
for _value in _public.values():
    if not isinstance(_value, type):
        _value.__module__ = __name__  # which pickles then name. For classes, see _base/public.py
if not getattr(_sys, "_is_gil_enabled", lambda: True)():
    raise ImportError("pyacl needs the GIL, which guards its caches; leave PYTHON_GIL and -X gil unset")
_core.force_isa(_os.environ.get("PYACL_ISA", ""))
