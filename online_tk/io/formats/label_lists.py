"""Several labels in one value, as JSON, Python and annotation tools write them."""

from __future__ import annotations

import ast
import json
import re
import warnings
from typing import Any

from online_tk.utils.errors import InputError, brief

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
        value = _python_literal(cell)
    if isinstance(value, set):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else value


def _python_literal(cell: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
            return ast.literal_eval(cell)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return cell
