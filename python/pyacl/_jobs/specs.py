"""The operators' checked arguments. `_core.Plan` knows each by its class's name."""

from typing import Any, NamedTuple

from .._base.arguments import Margins
from .._base.layout import Shape
from .._base.quant import Quant

#: (start, stop) on each spatial axis, in pixels.
Box = tuple[tuple[float, float], ...]
#: One name for all spatial axes, or if they differ, one for each.
Borders = str | tuple[str, ...]


class PoolSpec(NamedTuple):
    """Either `bins` is empty, or `kernel`, `stride`, `dilation` and `padding` are."""

    mode: str
    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: str | Margins
    ceil_mode: bool
    bins: Shape
    border: Borders
    border_value: float
    with_indices: bool
    quant: Quant | None
    out_quant: Quant | None
    rounding: str
    dtype: str  # the result's
    nodata: float | None
    byte_indices: bool = False  # as cpp/plan/pool.h has it
    min_valid: float | None = None  # an int counts taps

    @classmethod
    def plain(cls, mode: str, dtype: str, **fields: Any) -> "PoolSpec":
        """Windows of one tap, and nothing else, but for `fields`."""
        blank = cls(
            mode, (), (), (), (), False, (), "exclude", 0, False, None, None, "half_even", dtype, None
        )
        return blank._replace(**fields)

    def border_on(self, index: int) -> str:
        return self.border if isinstance(self.border, str) else self.border[index]


class ScaleSpec(NamedTuple):
    """`like` decides the meaning of whatever is None."""

    dtype: str  # the result's
    size: Shape | None
    factor: tuple[float, ...] | None = None
    method: str = "linear"
    antialias: bool | None = None
    sampling: str | None = None
    box: Box | None = None
    cubic_a: float | None = None
    like: str | None = None
    border: Borders | None = None
    border_value: float = 0
    quant: Quant | None = None
    out_quant: Quant | None = None
    nodata: float | None = None
    alpha: bool | None = None
    alpha_axis: int | None = None
    alpha_channels: int = 0
    clip: tuple[float, float] | None = None  # values of `dtype`
    min_valid: float | None = None  # an int counts taps


class PadSpec(NamedTuple):
    padding: Margins
    border: str
    border_value: float


class UnpoolSpec(NamedTuple):
    size: Shape
    feeds_all: bool = (
        False  # whether the gradient reaches elements that an equal index overwrote, as torch's does
    )


class ElementwiseSpec(NamedTuple):
    operation: str
    dtype: str  # the result's
    quant: Quant | None = None
    rounding: str = "half_even"


class AdjointSpec(NamedTuple):
    """The way back through `forward`, whose input has those spatial sizes and that dtype."""

    forward: Any
    size: Shape
    dtype: str
