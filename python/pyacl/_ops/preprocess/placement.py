"""Where `preprocess` puts an image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._arrays.containers import operand
from ..._base.arguments import BoxLike, Sizes, choice, flag, integer, per_axis
from ..._base.dtypes import dtype_name
from ..._base.errors import Naming
from ..._base.layout import Shape
from ..._base.names import Fit, FitLibrary, Library
from ..._base.public import Public
from ..scale import box_intervals


class Framing(NamedTuple):
    size: Shape
    fit: str
    resize: int | None
    like: str | None
    fit_like: str | None


def checked_framing(size: object, fit: object, resize: object, like: object, fit_like: object) -> Framing:
    return Framing(
        per_axis("size", size, 2, integer),
        choice("fit", fit, _core.FITS),
        None if resize is None else integer("resize", resize),
        None if like is None else choice("like", like, _core.LIBRARIES),
        None if fit_like is None else choice("fit_like", fit_like, _core.FIT_LIBRARIES),
    )


@dataclass(frozen=True)
class Placement(metaclass=Public):
    """Output coordinate = source coordinate * `scale` + `offset`, each for (y, x).

    Pixel `i` spans the coordinates from `i` to `i + 1`, as a detector's boxes count them.

    >>> pyacl.placement((100, 400), 200).scale
    (2.0, 0.5)
    """

    scale: tuple[float, float]
    offset: tuple[float, float]

    def to_source(self, points: Any, *, stored: bool = False) -> Any:
        """Maps points, (..., 2) as (y, x), from the output to the source. Those in a margin land outside it.

        The source is the upright image, or with `stored` the image as it is stored. The result is float64
        for float64 and integer points, and otherwise float32.
        """
        with Naming("to_source"):
            orientation = self._orientation(stored)
            return _mapped(
                points, lambda array: orientation.to_stored((array - np.array(self.offset)) / self.scale)
            )

    def to_output(self, points: Any, *, stored: bool = False) -> Any:
        """The other way: from the source to the output."""
        with Naming("to_output"):
            orientation = self._orientation(stored)
            return _mapped(
                points, lambda array: orientation.to_upright(array) * np.array(self.scale) + self.offset
            )

    def _orientation(self, stored: object) -> "_Orientation":
        orientation: _Orientation | None = (
            vars(self).get("_source") if flag("stored", stored) else _Orientation(1, (0, 0))
        )
        if orientation is None:
            raise ValueError("stored is True, but this placement lacks the orientation; call placement anew")
        return orientation

    def __getstate__(self) -> dict[str, Any]:
        orientation = vars(self).get("_source")
        return {"scale": self.scale, "offset": self.offset, **(orientation._asdict() if orientation else {})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(scale=state["scale"], offset=state["offset"])
        if "orientation" in state:
            vars(self)["_source"] = _Orientation(state["orientation"], state["source_size"])


class _Orientation(NamedTuple):
    orientation: int
    source_size: Shape  # as it is stored

    def to_stored(self, points: Any) -> Any:
        return self._flipped(points[..., ::-1] if self.orientation >= 5 else points)

    def to_upright(self, points: Any) -> Any:
        flipped = self._flipped(points)
        return flipped[..., ::-1] if self.orientation >= 5 else flipped

    def _flipped(self, points: Any) -> Any:
        flips = self.orientation in (3, 4, 6, 7), self.orientation in (2, 3, 7, 8)
        return np.where(flips, np.array(self.source_size, np.float64) - points, points)


def _mapped(points: Any, function: Callable[[Any], Any]) -> Any:
    given = operand(points, "points").unrecorded()
    array, name = given.read(), dtype_name(given.dtype, "points")
    if array.shape == (0,):
        array = array.reshape(0, 2)
    if array.shape[-1:] != (2,):
        raise ValueError(f"points has shape {array.shape}; its last axis must be (y, x)")
    if name == "bfloat16":
        array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    is_narrow = name in ("float16", "bfloat16", "float32")
    return given.wrap(np.ascontiguousarray(function(array), np.float32 if is_narrow else np.float64))


def placement(
    source_size: Sizes,
    size: Sizes,
    *,
    fit: Fit = "stretch",
    resize: int | None = None,
    box: BoxLike | None = None,
    like: Library | None = None,
    orientation: int | None = None,
    fit_like: FitLibrary | None = None,
) -> Placement:
    """Where `preprocess`, given the same arguments, puts an image of `source_size`, which is (h, w).

    The result has `scale` and `offset`, such that output coordinate = source coordinate * scale + offset,
    and `to_source(points)`, which takes (y, x) rows such as a detector's corners back to the source.
    `source_size` is the size as stored, and the source's coordinates are the upright image's, unless
    a map is given `stored=True`.

    >>> where = pyacl.placement((720, 1280), 640, fit="letterbox")
    >>> where
    Placement(scale=(0.5, 0.5), offset=(140.0, 0.0))
    >>> where.to_source([[140, 0], [320, 320]])
    array([[  0.,   0.],
           [360., 640.]])
    """
    with Naming("placement"):
        framing = checked_framing(size, fit, resize, like, fit_like)
        source = per_axis("source_size", source_size, 2, integer)
        code = 1 if orientation is None else integer("orientation", orientation, 1, 8)
        shown = None if box is None else box_intervals(box, 2)
        placed = Placement(*_core.placement(framing, source[::-1] if code >= 5 else source, shown))
        vars(placed)["_source"] = _Orientation(
            code, source
        )  # no field, as it changes neither scale nor offset
        return placed
