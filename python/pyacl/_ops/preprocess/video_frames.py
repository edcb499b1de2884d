"""The planes and colour tags of PyAV's frames."""

import re
from typing import Any

import numpy as np

from ..._arrays.operand import Array
from ..._base.errors import show

#: By the numbers of ITU-T H.273. FFmpeg tags a frame without a matrix 2, or one just allocated 0.
_MATRICES = {0: "bt601", 1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601", 9: "bt2020"}
_FULL_RANGE = 2
_PLANAR = re.compile(r"yuv(?P<jpeg>j)?a?(?:420|422|444)p(?:(?P<bits>10|12|16)(?P<order>le|be))?")
_SEMIPLANAR = re.compile(r"nv(?:12|21|16|24|42)|p[024]1[026](?P<order>le|be)")


def planes_and_colours(frame: Any) -> tuple[list[Array], str, bool, int]:
    """Views of the luma and the chroma, the matrix, whether the range is full, and the bits of a sample."""
    if not all(hasattr(frame, name) for name in ("format", "planes", "colorspace", "color_range")):
        raise TypeError(f"frame is {show(frame)}; it must be a VideoFrame of PyAV")
    name = frame.format.name
    match = _PLANAR.fullmatch(name) or _SEMIPLANAR.fullmatch(name)
    if not match and name not in ("yuyv422", "uyvy422"):
        raise ValueError(f"frame has the format {name!r}; convert it with frame.reformat(format='yuv420p')")
    if int(frame.colorspace) not in _MATRICES:
        raise ValueError(
            f"frame has the matrix {int(frame.colorspace)} of H.273; it must be BT.601, 709 or 2020 NCL"
        )
    parts = match.groupdict() if match else {}
    dtype = np.dtype({"le": "<u2", "be": ">u2"}.get(parts.get("order") or "", "u1"))

    def rows(plane: Any, length: int) -> Array:
        """A plane that is stored upside down has its first row last."""
        first = max(-plane.line_size, 0) * (plane.height - 1)
        return np.ndarray((plane.height, length), dtype, plane, first, (plane.line_size, dtype.itemsize))

    if not match:
        packed, luma = rows(frame.planes[0], 4 * ((frame.width + 1) // 2)), int(name == "uyvy422")
        planes = [packed[:, luma::2][:, : frame.width], packed[:, 1 - luma :: 4], packed[:, 3 - luma :: 4]]
    elif match.re is _PLANAR:
        planes = [rows(plane, plane.width) for plane in frame.planes[:3]]
    else:
        pairs, blue = rows(frame.planes[1], 2 * frame.planes[1].width), int(name in ("nv21", "nv42"))
        planes = [rows(frame.planes[0], frame.width), pairs[:, blue::2], pairs[:, 1 - blue :: 2]]
    is_full = int(frame.color_range) == _FULL_RANGE or bool(parts.get("jpeg"))
    return planes, _MATRICES[int(frame.colorspace)], is_full, int(parts.get("bits") or 8 * dtype.itemsize)
