"""An explanation as the values that JSON can hold."""

from __future__ import annotations

from typing import Any

from online_tk.fragments.explanation import Explanation
from online_tk.kernels.base import Constant, Kernel
from online_tk.kernels.expression import kernel_text
from online_tk.trees.tree import Tree

_FIELDS = ("label", "rival", "text", "words", "lead", "rest", "probabilities", "neighbors")
_FIELDS_OF_PARTS = ("fragments", "parts", "scores", "bias", "terms", "supports")


def explanation_values(why: Explanation) -> dict[str, Any]:
    """The fields of an explanation, with trees as bracketed text."""
    return {name: _plain(getattr(why, name)) for name in _FIELDS + _FIELDS_OF_PARTS}


def _plain(value: Any) -> Any:
    match value:
        case Tree():
            return str(value)
        case Kernel():
            return "1" if isinstance(value, Constant) else kernel_text(value)
        case dict():
            return {_key(key): _plain(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return _plain(value._asdict())
        case (Tree() as fragment, contribution):
            return {"fragment": str(fragment), "contribution": contribution}
        case list():
            return list(map(_plain, value))
    return value


def _key(label: Any) -> Any:
    """The one output of a model without labels is called `score`."""
    if label is None:
        return "score"
    return str(label) if isinstance(label, tuple) else label
