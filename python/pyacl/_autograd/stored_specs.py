"""A spec as the JSON that exported programs keep. Every version that a release wrote must stay readable."""

import json
from collections.abc import Sequence
from typing import Any, cast

from .._base.arguments import Symbolic
from .._base.quant import Quant
from .._jobs.specs import AdjointSpec, ElementwiseSpec, PadSpec, PoolSpec, ScaleSpec, UnpoolSpec
from .._run.job import Spec

#: Version 2, the first with exported programs, had no such field.
_VERSION = 4

_KINDS: dict[str, Any] = {
    "adjoint": AdjointSpec,
    "elementwise": ElementwiseSpec,
    "pad": PadSpec,
    "pool": PoolSpec,
    "quant": Quant,
    "scale": ScaleSpec,
    "unpool": UnpoolSpec,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
#: A field is stored under the name of the public argument that it comes from, where it has one.
_FIELD_NAMES = {"bins": "output_size", "with_indices": "return_indices"}
_FIELDS = {name: field for field, name in _FIELD_NAMES.items()}
_FROM_VERSION_2 = {
    "AdjointSpec": "adjoint",
    "ElementwiseSpec": "elementwise",
    "PadSpec": "pad",
    "PoolSpec": "pool",
    "Quant": "quant",
    "ScaleSpec": "scale",
    "UnpoolSpec": "unpool",
    "bins": "output_size",
    "with_indices": "return_indices",
    "marks_winners": "byte_indices",
}


def spec_to_text(spec: Spec) -> tuple[str, list[Any]]:
    """The text, and the symbolic sizes that it refers to by their places."""
    sizes: list[Any] = []

    def plain(value: Any) -> Any:
        if type(value) is Symbolic:
            sizes.append(value.symbol)
            return {"kind": "size", "place": len(sizes) - 1}
        if type(value) not in _KIND_NAMES:
            return [plain(entry) for entry in value] if type(value) is tuple else value
        fields = ("scale", "zero_point", "axis") if type(value) is Quant else value._fields
        stored = {_FIELD_NAMES.get(field, field): plain(getattr(value, field)) for field in fields}
        return {"kind": _KIND_NAMES[type(value)]} | stored

    return json.dumps({"version": _VERSION} | plain(spec)), sizes


def spec_from_text(text: str, sizes: Sequence[int] = ()) -> Spec:
    stored = json.loads(text)
    version = stored.pop("version", 2)
    if version > _VERSION:
        raise ValueError(
            f"this program has version {version} of pyacl's format, and this pyacl reads up to {_VERSION}; "
            "upgrade it"
        )
    renamed = _FROM_VERSION_2 if version == 2 else {}

    def restored(value: Any) -> Any:
        if type(value) is not dict:
            return tuple(map(restored, value)) if type(value) is list else value
        kind: str = value.pop("kind")
        if kind == "size":
            return sizes[value["place"]]
        fields = {renamed.get(name) or str(name): restored(field) for name, field in value.items()}
        return _KINDS[renamed.get(kind, kind)](
            **{_FIELDS.get(name, name): each for name, each in fields.items()}
        )

    return cast(Spec, restored(stored))
