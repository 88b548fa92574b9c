"""Labels as they are written: several in one value, or one in several spellings."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any

from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import plain

FASTTEXT = "__label__"
# A label ends at white space, or at the comma or semicolon before white space or another label.
FASTTEXT_LABEL = re.compile(
    rf"(?:^|(?<=[\s,;])){FASTTEXT}(\S+?)(?:[,;]?(?:[ \t]++|$)|[,;](?={FASTTEXT})|(?=\s))"
)
_STRING = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_NUMPY_LIST = re.compile(rf"\[{_STRING}(?:\s++{_STRING})++\]")
_LITERAL = re.compile(r"""(?s)[\[({][\[{\s]*+['"].*[\])}]""")
_LONGEST_LITERAL = 100_000
# The keys under which Label Studio and its like keep what was chosen.
_CHOSEN = ("choices", "labels", "label", "value")
_MAX_DEPTH = 8
_WHOLE_NUMBER = re.compile(r"(?:\+|(-))?([0-9]+)(?:\.0*|,00?)?")
_BLANKS = " \xad\u200b\u200e\u200f\u2060\ufeff"
_MAX_SPELLINGS = 10_000
_FLAGS = {
    **dict.fromkeys(["true", "yes", "y", "x"], True),
    **dict.fromkeys(["false", "no", "n", ""], False),
}


class Spellings:
    """Gives each class the spelling in which it was first met, or that a model knows it by.

    >>> spellings = Spellings()
    >>> [spellings.of(label) for label in ("1", "1.0", "2.1", "2.10", "bed\\u200b", "bed")]
    ['1', '1', '2.1', '2.10', 'bed', 'bed']
    """

    def __init__(self, known: Iterable[Any] = ()) -> None:
        self._spelled = {label: label for label in known if isinstance(label, str)}
        self._first = {_essence(label): label for label in reversed(self._spelled)}

    def __contains__(self, label: str) -> bool:
        return _essence(label) in self._first

    def of(self, label: str) -> str:
        if label in self._spelled:
            return self._spelled[label]
        essence = _essence(label)
        spelled = self._first.get(essence) or label.strip(_BLANKS) or label
        if len(self._spelled) < _MAX_SPELLINGS and len(label) < 200:
            self._spelled[label] = self._first[essence] = spelled
        return spelled


def _essence(label: str) -> str:
    """What is the same in all the spellings of a label."""
    label = " ".join(plain(label).split())
    if whole := _WHOLE_NUMBER.fullmatch(label):
        return (whole[1] or "") + whole[2]
    return label.lower() if label.lower() in ("true", "false") else label


def as_flag(value: Any) -> bool | None:
    """Whether the value in a label's own column says that it applies. None if it is no answer."""
    word = "" if value is None else str(value).strip().lower()
    try:
        score = float(word)
    except ValueError:
        return _FLAGS.get(word)
    return score >= 0.5 if _is_score(score) else None


def from_value(value: Any) -> Any:
    """The label in a JSON value: None, text, a boolean, or a tuple of several."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    labels = _flattened(value, _MAX_DEPTH)
    return labels[0] if len(labels) == 1 and not isinstance(value, list) else tuple(labels)


def _flattened(value: Any, depth: int) -> list[Any]:
    if isinstance(value, (str, int, float)):
        return [value if isinstance(value, bool) else str(value).strip()]
    if depth and isinstance(value, list) and not any(isinstance(item, list) for item in value):
        return [label for item in value for label in _flattened(item, depth - 1)]
    if depth and value and isinstance(value, dict):
        if all(map(_is_score, value.values())):  # As spaCy's cats.
            return [str(label).strip() for label, score in value.items() if score >= 0.5]
        if isinstance(paths := value.get("taxonomy"), list):  # Each leads to what was chosen.
            return _flattened([p[-1] if p and isinstance(p, list) else p for p in paths], depth - 1)
        if key := next((key for key in _CHOSEN if key in value), None):
            return _flattened(value[key], depth - 1)
    raise InputError(
        "a label must be text, a number, a boolean, a list of these, or an object with "
        f"a score for each label or with choices, not {brief(value)}"
    )


def _is_score(value: Any) -> bool:
    return isinstance(value, (int, float)) and 0 <= value <= 1


def from_cell(cell: str | None) -> Any:
    """The list or object that a table's cell spells with quoted labels, or else the cell."""
    if cell is None:
        return None
    if cell.startswith(FASTTEXT) and not FASTTEXT_LABEL.sub("", cell):
        labels = FASTTEXT_LABEL.findall(cell)
        return labels if len(labels) > 1 else labels[0]
    if len(cell) > _LONGEST_LITERAL or not _LITERAL.fullmatch(cell):
        return cell
    if _NUMPY_LIST.fullmatch(cell):  # Python would join its strings, which have no commas.
        cell = f"[{','.join(re.findall(_STRING, cell))}]"
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        value = python_literal(cell)
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else value


def python_literal(cell: str) -> Any:
    """The value that Python would write so, or else the cell."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
            return ast.literal_eval(cell) if len(cell) <= _LONGEST_LITERAL else cell
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return cell
