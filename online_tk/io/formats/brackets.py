"""Bracketed trees, on one line or over many, each with or without a label and a tab before it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from online_tk.errors import InputError, brief
from online_tk.io.formats.base import (
    Example,
    Fault,
    Format,
    Options,
    is_filler,
    label_texts,
    only_field,
    tree_at,
)
from online_tk.lines import MAX_LINE, Line
from online_tk.trees.syntax import MAX_NODES
from online_tk.trees.tree import Tree

# A label before a tab may hold anything; one before a space is a single word.
LABEL = re.compile(r"[ \t]*+(?:(?=\()|([^\t\n]++)\t[ \t]*+(?=\()|([^ \t\n(]++) ++(?=\())")
_ESCAPE = re.compile(r"\\[()\\]")
# After this many one-line trees in a row, a whole tree on a line is never taken for a branch.
_HABIT = 3


class Brackets(Format):
    """A record ends where its brackets balance, or where the next tree plainly starts."""

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._depth = self._nodes = 0
        self._indented = False

    def frame(self, line: Line) -> Iterator[list[Line]]:
        text = line.text
        if self._open and self._starts_another(text):
            yield self._take()
        if self._open:
            self._indented |= text[:1] in " \t" and bool(text.strip())
        elif is_filler(text) and not line.fault:
            return
        elif label := LABEL.match(text):
            text = text[label.end() :]
        else:
            yield [line]
            return
        opened, closed = _count(text)
        self._open.append(line)
        self._depth += opened - closed
        self._nodes += opened
        if self._depth <= 0 or line.cut:
            run = self.state.get("one_line", 0) + 1 if len(self._open) == 1 else 0
            self.state["one_line"] = min(run, _HABIT)
            yield self._take()
        elif (
            self._nodes > MAX_NODES
            or len(self._open) > 4 * MAX_NODES
            or line.offset - self._open[0].offset > MAX_LINE
        ):
            yield from self._give_up()

    def flush(self) -> Iterator[list[Line]]:
        while self._open:
            yield from self._give_up()

    def _starts_another(self, text: str) -> bool:
        before = self._open[-1].text
        if (len(before) - len(before.rstrip("\\"))) % 2 or text[:1] in " \t)":
            return False
        if text[0] != "(":
            label = LABEL.match(text)
            return label is not None and (label[1] is not None or self._is_labelled())
        if self._indented or self._is_labelled():
            return True
        return self.state.get("one_line") == _HABIT and _is_whole(text)

    def _is_labelled(self) -> bool:
        return not self._open[0].text.lstrip().startswith("(")

    def _give_up(self) -> Iterator[list[Line]]:
        """The open tree never closes. Whole trees that it swallowed are records after all."""
        lines = self._take()
        stop = next((i for i in range(1, len(lines)) if _is_whole(lines[i].text)), len(lines))
        self.state["one_line"] = _HABIT
        yield lines[:stop]
        for line in lines[stop:]:
            yield from self.frame(line)

    def _take(self) -> list[Line]:
        lines, self._open = self._open, []
        self._depth, self._nodes, self._indented = 0, 0, False
        return lines

    def parse(self, text: str) -> Example:
        label = LABEL.match(text)
        if label is None:
            raise Fault(f"expected a tree, or a label, a tab and a tree, but found {brief(text)}")
        y = (label[1] or label[2] or "").strip() or None
        return Example({"tree": tree_at(text, label.end())}, y)

    def write(self, example: Example) -> str:
        tree = only_field(example.x, "tree", Tree, "tree")
        label = ",".join(label_texts(example.y))
        if example.y is None:
            return f"{tree}\n"
        if label != label.strip() or is_filler(label + "\t") or re.search(r"^\(|[\t\n\r]", label):
            raise InputError(f"this format cannot hold the label {brief(label)}: try JSON Lines")
        return f"{label}\t{tree}\n"


def _count(text: str) -> tuple[int, int]:
    if "\\" in text:
        text = _ESCAPE.sub("", text)
    return text.count("("), text.count(")")


def _is_whole(text: str) -> bool:
    opened, closed = _count(text)
    return text.startswith("(") and opened == closed
