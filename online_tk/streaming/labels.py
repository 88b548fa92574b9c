"""From a label as a file has it to the one that is learned."""

from __future__ import annotations

import difflib
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

BOOLEANS = {"true": True, "+1": True, "1": True, "false": False, "-1": False}


@dataclass(frozen=True)
class Labels:
    """The flags `--label-before` and `--positive`, applied in that order.

    With any of its flags, a file's labels arrive here as written, and not as SVM-light's booleans.
    """

    label_before: str | None = None
    positive: Sequence[str] | None = None
    literal_labels: bool | None = None
    allowed: Sequence[Any] | None = None  # The classes of `--labels`.
    are_custom: bool = False  # A caller's own function makes them, so a tuple may be one class.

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

    @functools.cached_property
    def _allowed(self) -> set[str]:
        return set(map(_spelling, self.allowed or ()))

    def allows(self, label: Any) -> bool:
        return self.allowed is None or _spelling(label) in self._allowed

    def check(self, label: Any) -> Any:
        """The label, which has been through the other flags, if it is an allowed class."""
        if self.allows(label):
            return label
        near = difflib.get_close_matches(str(label)[:200], self._allowed, n=1)
        hint = f"did you mean {brief(near[0])}?" if near else f"they are {brief(self.allowed)}"
        raise InputError(f"{brief(label)} is not one of the allowed labels: {hint}")

    def number(self, label: Any) -> float:
        """The label as a target or a relevance."""
        label = self(label)
        try:
            value = float(BOOLEANS.get(str(label).lower(), label))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError("not a number")
        return value


def _spelling(label: Any) -> str:
    """One text for the ways to write a label: `+1` and `1`, or JSON's `true` and `True`."""
    text = nfc(str(label))
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[1:] if text[:1] == "+" and text[1:].isdigit() else text


def class_named(classes: Iterable[Any], name: Any) -> Any:
    """The class that is written so, whatever its type, or None."""
    matching = [label for label in classes if _spelling(label) == _spelling(name)]
    return name if name in matching else next(iter(matching), None)
