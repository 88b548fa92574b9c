"""From a label as a file spells it to the one that `read` gives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from online_tk.io.formats.base import IMPLIED, Example, Format
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

_SEPARATOR = re.compile(r"(?<=\w) ?([#|;]) ?(?=\w)")
_BARE_LIST = re.compile(r"\[([^\[\]]*+)\]|\{([^{}]*+)\}")  # As Spark and PostgreSQL export one.
_REMEMBERED = 1000


def is_declined(x: Mapping[str, Any] | None) -> bool:
    """Whether an annotator turned the record's label down, as Prodigy notes it."""
    answer = None if x is None else x.get("answer")
    return isinstance(answer, str) and answer in ("reject", "ignore")


class Labels:
    """Applies the options `label`, `multilabel` and `label_separator` to one file's labels."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._options = format.options
        self._seen: dict[frozenset[str], str] = {}  # The first label that had these parts.

    def of(self, example: Example) -> Any:
        if example.y is None:
            return None
        if is_declined(example.x) and self._options.label_from not in IMPLIED:
            self._format.warn('a record whose answer is "reject" or "ignore" has no label')
            return None
        y = self._split(example.y) if isinstance(example.y, str) else example.y
        try:
            labels = [self._converted(label) for label in (y if isinstance(y, tuple) else [y])]
        except (ValueError, LookupError, OverflowError) as error:
            raise InputError(f"the label {brief(y)} cannot be converted: {brief(error)}") from None
        if self._options.multilabel:
            return dict.fromkeys(labels, True)
        return tuple(labels) if isinstance(y, tuple) else labels[0]

    def _converted(self, label: Any) -> Any:
        if isinstance(label, str):
            label = nfc(label)
        return self._format.convert_label(label)

    def _split(self, label: str) -> str | tuple[str, ...]:
        separator = self._options.label_separator
        if separator is None:
            self._check_for_a_separator(label)
            if not self._options.multilabel:
                return label
        if bare := _BARE_LIST.fullmatch(label):
            label = bare[1] or bare[2] or ""
        parts = tuple(part.strip() for part in label.split(separator or ",") if part.strip())
        return parts[0] if len(parts) == 1 else parts

    def _check_for_a_separator(self, label: str) -> None:
        """A class may be called FOOD#PRICE. It is in doubt once FOOD or PRICE#FOOD is one too."""
        found = _SEPARATOR.search(label)
        parts = frozenset(map(str.strip, label.split(found[1])) if found else [label])
        if len(self._seen) < _REMEMBERED and len(label) < 200:
            self._seen.setdefault(parts, label)
        if found and (
            self._options.multilabel
            or self._seen.get(parts, label) != label
            or any(frozenset([part]) in self._seen for part in parts)
        ):
            self._format.warn(
                f"{found[1]!r} is read as part of a label: if it stands between two labels, give "
                "it as the label_separator option"
            )
