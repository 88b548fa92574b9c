"""From a label as a file has it to the one that is learned."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from online_tk.errors import InputError

_BOOLEANS = {"true": True, "+1": True, "1": True, "false": False, "-1": False}


@dataclass(frozen=True)
class Labels:
    """The flags `--label-before` and `--positive`, applied in that order.

    With any of its flags, a file's labels arrive here as written, and not as SVM-light's booleans.
    """

    label_before: str | None = None
    positive: Sequence[str] | None = None
    literal_labels: bool | None = None

    def __post_init__(self) -> None:
        if self.label_before == "":
            raise InputError("--label-before needs a separator, such as :")

    def __bool__(self) -> bool:
        return bool(self.label_before or self.positive or self.literal_labels)

    def __call__(self, label: Any) -> Any:
        if self.label_before is not None and isinstance(label, str):
            label = label.partition(self.label_before)[0] or label
        if self.positive is None:
            return label
        return _spelling(label) in map(_spelling, self.positive)

    def number(self, label: Any) -> float:
        """The label as a target or a relevance."""
        label = self(label)
        try:
            value = float(_BOOLEANS.get(str(label).lower(), label))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError("not a number")
        return value


FLAGS = tuple(field.name for field in fields(Labels))


def _spelling(label: Any) -> str:
    """One text for the ways to write a label: `+1` and `1`, or JSON's `true` and `True`."""
    text = unicodedata.normalize("NFC", str(label))
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[1:] if text[:1] == "+" and text[1:].isdigit() else text


def class_weights(texts: Sequence[str], labels: Labels) -> Any:
    """The argument `class_weight`, from `balanced` or from several of `LABEL=WEIGHT`."""
    if list(texts) == ["balanced"]:
        return "balanced"
    weights: dict[Any, float] = {}
    for text in texts:
        label, _, number = unicodedata.normalize("NFC", text).rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            label = ""
        if not label:
            raise InputError(f"--class-weight takes balanced alone, or LABEL=WEIGHT, not {text!r}")
        boolean = _BOOLEANS.get(label.lower())
        if labels.positive is not None:
            weights[boolean if label.lower() in ("true", "false") else labels(label)] = weight
            continue
        weights[label] = weight
        if boolean is not None:  # SVM-light's 1 and -1 are read as booleans.
            weights[boolean] = weight
    return weights


def weighted_in_vain(weights: Mapping[Any, float], seen: Sequence[Any]) -> list[str]:
    """The labels that were given a weight, but that no example has."""
    booleans = [label for label in seen if isinstance(label, bool)]
    return [
        label
        for label in weights
        if isinstance(label, str)
        and label not in seen
        and _BOOLEANS.get(label.lower()) not in booleans
    ]


def look_alikes(labels: Iterable[Any]) -> list[tuple[str, str]]:
    """Pairs that differ only in case, in the width of their letters or in a final full stop."""
    first: dict[str, str] = {}
    pairs = [
        (
            first.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label),
            label,
        )
        for label in labels
        if isinstance(label, str)
    ]
    return [(one, other) for one, other in pairs if one != other]
