"""Pooling's checked arguments."""

from typing import Any, NamedTuple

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
    dtype: str  # the result's
    nodata: float | None
    marks_winners: bool = False  # as cpp/plan/pool.h has it

    @classmethod
    def plain(cls, mode: str, dtype: str, **fields: Any) -> "PoolSpec":
        """Windows of one tap, and nothing else, but for `fields`."""
        blank = cls(
            mode, (), (), (), (), False, (), "exclude", 0, False, None, None, "half_even", dtype, None
        )
        return blank._replace(**fields)
