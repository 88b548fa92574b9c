"""From a label as a file spells it, or as its place implies it, to the one that `read` gives."""

from __future__ import annotations

import re
from typing import Any

from online_tk.io.formats import cells
from online_tk.io.formats.base import Example, Format, only_field
from online_tk.io.sources import split_name
from online_tk.trees.tree import Tree, preorder, unchecked_tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

ROOT = "ROOT"

_SEPARATOR = re.compile(r"(?<=\w) ?([#|;]) ?(?=\w)")
_BARE_LIST = re.compile(r"\[([^\[\]]*+)\]|\{([^{}]*+)\}")  # As Spark and PostgreSQL export one.
_NO_VALUE = {"na", "n/a", *map(str.lower, cells.MISSING)}
_REMEMBERED = 1000
_HABIT = 2  # After this many labels that are words, a number is out of place.


class Labels:
    """Applies the options that concern labels to the examples of the file `name`."""

    def __init__(self, format: Format, name: str) -> None:
        self._format = format
        self._options = format.options
        self._name = name
        self._seen: dict[frozenset[str], str] = {}  # The first label that had these parts.
        self._words: int | None = 0  # The labels so far, until one is a number.

    def applied(self, example: Example) -> Example:
        example = self._with_implied(example)
        if example.y is None:
            return example
        y = self._split(example.y) if isinstance(example.y, str) else example.y
        try:
            labels = [self._converted(label) for label in (y if isinstance(y, tuple) else [y])]
        except (ValueError, LookupError, OverflowError) as error:
            raise InputError(f"the label {brief(y)} cannot be converted: {brief(error)}") from None
        if self._options.multilabel:
            return example._replace(y=dict.fromkeys(labels, True))
        return example._replace(y=tuple(labels) if isinstance(y, tuple) else labels[0])

    def _with_implied(self, example: Example) -> Example:
        implied = self._options.implied
        if implied == "@file":
            return example._replace(y=split_name(self._name)[0])
        if implied == "@folder":
            return example._replace(y=self._options.folder_of(self._name))
        if implied != "@root" or example.x is None:
            return example
        try:
            tree = only_field(example.x, "tree", Tree, "tree")
        except InputError:
            cause = "@root needs one tree in each record, whose root is the label"
            raise InputError(cause) from None
        labels, arities = preorder(tree)
        blanked = unchecked_tree((ROOT, *labels[1:]), arities)
        x = {field: blanked if value is tree else value for field, value in example.x.items()}
        return Example(x, tree.label, example.id)

    def _converted(self, label: Any) -> Any:
        if isinstance(label, str):
            label = nfc(label)
            spelled = self._options.spellings.of(label)
            if not self._options.keeps_spelling:
                label = spelled
                self._check_for_a_number(label)
                if label.lower() in _NO_VALUE:
                    cause = f"{brief(label)} is read as a class: for no label, leave it empty"
                    self._format.warn_if_labelled(cause)
        return self._format.convert_label(label)

    def _split(self, label: str) -> str | tuple[str, ...]:
        separator = self._options.label_separator
        if separator is None and not self._options.multilabel:
            self._check_for_a_separator(label)
            return label
        if bare := _BARE_LIST.fullmatch(label):
            label = bare[1] or bare[2] or ""
        # A model's class may have one of the usual separators in its name.
        is_known = separator is None and "," not in label and label in self._options.spellings
        cut = [label] if is_known else re.split(re.escape(separator or "") or "[,;|]", label)
        parts = tuple(part.strip() for part in cut if part.strip())
        for part in parts if separator is None else ():
            self._check_for_a_separator(part)
        return parts[0] if len(parts) == 1 else parts

    def _check_for_a_separator(self, label: str) -> None:
        """A class may be called FOOD#PRICE. It is in doubt once FOOD or PRICE#FOOD is one too."""
        found = _SEPARATOR.search(label)
        parts = frozenset(map(str.strip, label.split(found[1])) if found else [label])
        if len(self._seen) < _REMEMBERED and len(label) < 200:
            self._seen.setdefault(parts, label)
        if found and (
            self._seen.get(parts, label) != label
            or any(frozenset([part]) in self._seen for part in parts)
        ):
            self._format.warn_if_labelled(
                f"{found[1]!r} is read as part of a label: if it stands between two labels, give "
                "it as the label_separator option"
            )

    def _check_for_a_number(self, label: str) -> None:
        """Such as the count in a row of totals, or a cell that has slipped from another column."""
        if self._words is None:
            return
        if not cells.is_number(label):
            self._words += 1
            return
        if self._words >= _HABIT and self._format.header() is not None:
            cause = f"the label {brief(label)} is a number, unlike all above it"
            self._format.warn_if_labelled(f"{cause}: if this row is no example, remove it")
        self._words = None
