"""Labels that are named in flags, and likely slips among a file's labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from online_tk.streaming.labels import BOOLEANS, Labels
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import folded, nfc


def class_weights(texts: Sequence[str], labels: Labels) -> Any:
    """The argument `class_weight`, from `balanced` or from several of `LABEL=WEIGHT`."""
    if list(texts) == ["balanced"]:
        return "balanced"
    weights: dict[Any, float] = {}
    for text in texts:
        label, _, number = nfc(text).rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            label = ""
        if not label:
            raise InputError(f"--class-weight takes balanced alone, or LABEL=WEIGHT, not {text!r}")
        boolean = BOOLEANS.get(label.lower())
        if labels.positive is not None:
            weights[boolean if label.lower() in ("true", "false") else labels(label)] = weight
            continue
        weights[label] = weight
        if boolean is not None:  # SVM-light's 1 and -1 are read as booleans.
            weights[boolean] = weight
    return weights


def weighted_but_unseen(weights: Mapping[Any, float], seen: Sequence[Any]) -> list[str]:
    """The labels that were given a weight, but that no example has."""
    booleans = [label for label in seen if isinstance(label, bool)]
    return [
        label
        for label in weights
        if isinstance(label, str)
        and label not in seen
        and BOOLEANS.get(label.lower()) not in booleans
    ]


def look_alikes(labels: Iterable[Any]) -> list[tuple[str, str]]:
    """Pairs that differ only in case, in the width of their letters or in a final full stop."""
    first: dict[str, str] = {}
    pairs = []
    for label in labels:
        if isinstance(label, str):
            key = folded(label).rstrip(".")
            if first.setdefault(key, label) != label:
                pairs.append((first[key], label))
    return pairs
