"""KeLP's data files: labels, then named fields such as `|BT:grct| (...) |ET|`, on one line."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from online_tk.io.formats.base import (
    SPACE,
    WORD,
    Example,
    Fault,
    Format,
    enclosed,
    label_texts,
    number,
    number_text,
    sparse_at,
    sparse_text,
    token,
    tree_at,
)
from online_tk.trees import syntax
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief

_START = re.compile(rf"[{SPACE}]*+(?:\|B([A-Z]++)(?::([^|]*+))?\||\|([<,>])\||\Z)")
_VALUE = re.compile(rf"[^{SPACE},;]+")
_MAX_NESTING = 16
_NAMED_NUMBER = re.compile(r"([^:]++):([-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)")
_FRACTION = re.compile(r"[-+]?[0-9]++(?:\.[0-9]++(?:[eE][-+]?[0-9]++)?|[eE][-+][0-9]++)")
_TOKEN = re.compile(rf"[{SPACE}]*+(?:\(((?:[^()\\]++|\\.?)++)\)|\Z)")


class Kelp(Format):
    """The two halves of a pair, `|<| ... |,| ... |>|`, become fields `left.NAME`, `right.NAME`.

    A regression label is `name:value`. Of several, `label_from` picks one by its name.
    """

    can_name = ("label_from",)

    def parse(self, text: str) -> Example:
        at = _skip_labels(text, 0)
        labels = self._chosen(WORD.findall(text, 0, at))
        x: dict[str, Any] = {}
        sides: list[str] = []
        counts = [0]  # A field without a name is called by its place in its own half.
        while (start := _START.match(text, at)) and start.lastindex:
            kind, name, mark = start.groups()
            if mark:
                _step(mark, sides, counts, start.start(3) - 1)
                at = start.end() if mark == ">" else _skip_labels(text, start.end())
                continue
            end = text.find(f"|E{kind}|", start.end())
            if end < 0 or kind not in _READERS:
                cause = f"no |E{kind}| closes this field"
                if kind not in _READERS:
                    cause = f"a field's type must be T, V, DV, S or SQ, not {brief(kind)}"
                raise Fault(cause, start.start(1) - 2)
            name = ".".join([*sides, name or str(counts[-1])])
            if name in x:
                raise Fault(f"two fields are called {brief(name)}", start.start(1) - 2)
            x[name] = _READERS[kind](text, start.end(), end)
            counts[-1] += 1
            at = end + len(kind) + 3
        if not start or not x:
            at = len(text) - len(text[at:].lstrip(SPACE))
            raise Fault(f"expected a field such as |BT:tree|, found {brief(text[at:] or text)}", at)
        if sides:
            raise Fault("no |>| closes the pair", len(text))
        return Example(x, tuple(labels) if len(labels) > 1 else labels[0] if labels else None)

    def _chosen(self, labels: list[str]) -> list[str]:
        name = self.label_name()
        if name is None:
            return labels
        found = [
            named[2] for named in map(_NAMED_NUMBER.fullmatch, labels) if named and named[1] == name
        ]
        if labels and not found and self.options.required("label_from"):
            raise Fault(f"no label is written as {brief(f'{name}:NUMBER')}, among {brief(labels)}")
        return found or labels

    def convert_label(self, label: Any) -> Any:
        """`r:1.5` is its value. `rating:5` may be a class, unless `label` refuses it."""
        named = _NAMED_NUMBER.fullmatch(label)
        if named is None:
            return super().convert_label(label)
        if self.options.label is None:
            return named[2] if _FRACTION.fullmatch(named[2]) else label
        try:
            return self.options.label(label)
        except ValueError:
            return self.options.label(named[2])

    def write(self, example: Example) -> str:
        parts = [token(label, "label") for label in label_texts(example.y)]
        if len(parts) == 1 and _FRACTION.fullmatch(parts[0]):
            parts = [f"target:{parts[0]}"]
        if not example.x:
            raise InputError("this format cannot hold an example with no fields")
        for name in (*parts, *example.x):
            if "|" in str(name) or name == "":
                raise InputError(f"this format cannot hold the name {brief(name)}: try JSON Lines")
        for name, value in example.x.items():
            kind, body = _field(name, value)
            if f"|E{kind}|" in body:
                raise InputError(f"field {brief(name)} holds |E{kind}|, which would end it")
            parts.append(f"|B{kind}:{name}| {body} |E{kind}|")
        line = " ".join(parts)
        if "\n" in line or "\r" in line or re.match("#( |#|.*=)", parts[0]):
            raise InputError("this format cannot hold a line break or a comment: try JSON Lines")
        return line + "\n"


def _skip_labels(text: str, at: int) -> int:
    bar = text.find("|", at)
    return bar if bar >= 0 else len(text)


def _step(mark: str, sides: list[str], counts: list[int], at: int) -> None:
    if mark == "<" and len(sides) < _MAX_NESTING:
        sides.append("left")
        counts.append(0)
    elif mark == "," and sides[-1:] == ["left"]:
        sides[-1] = "right"
        counts[-1] = 0
    elif mark == ">" and sides[-1:] == ["right"]:
        del sides[-1], counts[-1]
    else:
        raise Fault(f"|{mark}| is out of place: a pair is |<| ... |,| ... |>|", at)


def _tree(text: str, start: int, end: int) -> Tree | None:
    return tree_at(text, start, end) if WORD.search(text, start, end) else None


def _dense(text: str, start: int, end: int) -> tuple[float, ...]:
    values = []
    for match in _VALUE.finditer(text, start, end):
        try:
            values.append(number(match[0]))
        except ValueError:
            raise Fault(f"expected a number, found {brief(match[0])}", match.start()) from None
    return tuple(values)


def _string(text: str, start: int, end: int) -> str:
    return text[start:end].strip(SPACE)


def _sequence(text: str, start: int, end: int) -> tuple[str, ...]:
    tokens = []
    while (match := _TOKEN.match(text, start, end)) and match[1]:
        tokens.append(syntax.unescape(match[1]))
        start = match.end()
    if match is None:
        raise Fault(f"expected a token in brackets, found {brief(text[start:end])}", start)
    return tuple(tokens)


_READERS = {"T": _tree, "V": sparse_at, "DV": _dense, "S": _string, "SQ": _sequence}


def _field(name: str, value: Any) -> tuple[str, str]:
    if value is None or isinstance(value, Tree):
        return "T", "" if value is None else enclosed(value, "")
    if isinstance(value, str):
        return "S", value
    if isinstance(value, Mapping):
        return "V", sparse_text(value)
    if isinstance(value, (tuple, list)) and value and all(isinstance(v, str) and v for v in value):
        return "SQ", " ".join(f"({syntax.escape(item)})" for item in value)
    try:
        values = value if isinstance(value, (tuple, list, np.ndarray)) else [value]
        return "DV", " ".join(map(number_text, values))
    except (InputError, TypeError):
        raise InputError(f"this format cannot hold field {brief(name)}: {brief(value)}") from None
