"""Pooling's checked arguments."""

from typing import NamedTuple

from ..._base.arguments import Margins
from ..._base.layout import Shape
from ..._base.quant import Quant


class PoolSpec(NamedTuple):
    """Either `bins` is empty, or `kernel`, `stride`, `dilation` and `padding` are."""

    mode: str
    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: str | Margins
    ceil_mode: bool
    bins: Shape
    border: str
    border_value: float
    with_indices: bool
    quant: Quant | None
    out_quant: Quant | None
    rounding: str
