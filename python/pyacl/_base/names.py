"""The strings that arguments take, for type checkers. At run time `_core` has the lists."""

from collections.abc import Sequence
from typing import Literal

Border = Literal["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]
#: One for all spatial axes, or one for each.
Borders = Border | Sequence[Border]
Fit = Literal["stretch", "crop", "letterbox"]
FitLibrary = Literal["torchvision", "transformers", "ultralytics"]
Library = Literal["pillow", "pillow12", "torch", "opencv", "acl"]
Matrix = Literal["bt601", "bt709", "bt2020"]
ChromaRule = Literal["repeated", "scaled"]
BufferFormat = Literal["nv12", "nv21", "i420", "yuyv", "uyvy", "p010"]
Method = Literal[
    "nearest",
    "linear",
    "cubic",
    "lanczos",
    "area",
    "spline",
    "label",
    "majority",
    "bilinear",
    "trilinear",
    "bicubic",
]
Mode = Literal["max", "min", "avg", "l2", "majority", "sum", "median", "var", "std"]
NamedPadding = Literal["valid", "same", "same_lower"]
Rounding = Literal["half_even", "half_away", "half_up"]
Sampling = Literal["center", "top_left", "align_corners"]
