"""The strings that arguments take, for type checkers. At run time `_core` has the lists."""

from typing import Literal

Border = Literal["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]
Fit = Literal["stretch", "crop", "letterbox"]
Library = Literal["pillow", "torch", "opencv", "acl"]
Method = Literal["nearest", "linear", "cubic", "lanczos", "area", "bilinear", "trilinear", "bicubic"]
Mode = Literal["max", "min", "avg", "l2", "majority", "sum"]
NamedPadding = Literal["valid", "same", "same_lower"]
Rounding = Literal["half_even", "half_away", "half_up"]
Sampling = Literal["center", "top_left", "align_corners"]
