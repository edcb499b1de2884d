"""The operators in plain NumPy, written from their definitions. It shares no code with pyacl.

Each function takes pyacl's arguments, with `layout` or `axes` required, and returns an `Expected`.
"""

from .common import Expected, is_float, neighbours, spatial_axes
from .elementwise import dequantize, floor, quantize
from .pool import pad, pool1d, pool2d, pool3d, unpool2d, unpool3d
from .resize import scale

__all__ = [
    "Expected",
    "dequantize",
    "floor",
    "is_float",
    "neighbours",
    "pad",
    "pool1d",
    "pool2d",
    "pool3d",
    "quantize",
    "scale",
    "spatial_axes",
    "unpool2d",
    "unpool3d",
]
