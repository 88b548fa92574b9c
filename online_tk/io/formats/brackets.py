"""Bracketed trees, on one line or over many, each with or without a label and a tab before it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from online_tk.io.formats import label_lists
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
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import MAX_LINE, Line

# A label before a tab may hold anything; one before a space is a single word.
LABEL = re.compile(r"[ \t]*+(?:(?=\()|([^\t\n]++)\t[ \t]*+(?=\()|([^ \t\n(]++) ++(?=\())")
_ESCAPE = re.compile(r"\\[()\\]")
# What treebanks put between trees: the sentence, a copyright notice, SGML tags.
_ASIDE = re.compile(r"\s*+(?:[;%]|\*x\*|\*\*|/[/*~]|\*[/~]|<[!?/]?[A-Za-z-].*>\s*+$)")
_BRACKET = re.compile(r"\\[()\\]|[()]")
_BETWEEN = re.compile(r"[ \n]*+(?:\n[\t \n]*+)?(?=\()")
# After this many one-line trees in a row, a whole tree on a line is never taken for a branch.
_HABIT = 3
_MAX_LINES = 80_000


class Brackets(Format):
    """A record ends where its brackets balance, or where the next tree plainly starts."""

    ends_itself = True

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._depth = 0
        self._indented = False

    def frame(self, line: Line) -> Iterator[list[Line]]:
        text = line.text
        if self._open and self._starts_another(text):
            yield self._take()
        if self._open:
            self._indented |= text[:1] in " \t" and bool(text.strip())
        elif (is_filler(text) or is_aside(text)) and not line.fault:
            return
        elif label := LABEL.match(text):
            text = text[label.end() :]
        else:
            yield [line]
            return
        opened, closed = _count(text)
        self._open.append(line)
        self._depth += opened - closed
        if self._depth <= 0 or line.cut:
            run = self.state.get("one_line", 0) + 1 if len(self._open) == 1 else 0
            self.state["one_line"] = min(run, _HABIT)
            yield self._take()
        elif len(self._open) > _MAX_LINES or line.offset - self._open[0].offset > MAX_LINE:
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
        lines = self._open
        self._open = []
        self._depth = 0
        self._indented = False
        return lines

    def pieces(self, text: str) -> list[str]:
        """Trees with no labels may share a line, if the brackets leave no doubt where each ends."""
        if not _is_whole(text.lstrip()):
            return [text]
        cuts = [0]
        depth = 0
        for bracket in _BRACKET.finditer(text):
            depth += (bracket[0] == "(") - (bracket[0] == ")")
            if depth == 0 and (gap := _BETWEEN.match(text, bracket.end())):
                cuts.append(gap.end())
            elif depth == 0 and bracket.end() < len(text.rstrip()):
                return [text]
        return [text[start:end] for start, end in itertools.pairwise([*cuts, len(text)])]

    def parse(self, text: str) -> Example:
        label = LABEL.match(text)
        if label is None:
            raise Fault(f"expected a tree, or a label, a tab and a tree, but found {brief(text)}")
        y: Any = (label[1] or label[2] or "").strip() or None
        if y and y.startswith(label_lists.FASTTEXT):
            y = label_lists.from_value(label_lists.from_cell(y))
        return Example({"tree": tree_at(text, label.end())}, y)

    def write(self, example: Example) -> str:
        tree = only_field(example.x, "tree", Tree, "tree")
        label = ",".join(label_texts(example.y))
        if example.y is None:
            return f"{tree}\n"
        if label != label.strip() or is_filler(label + "\t") or re.search(r"^\(|[\t\n\r]", label):
            raise InputError(f"this format cannot hold the label {brief(label)}: try JSON Lines")
        return f"{label}\t{tree}\n"


def is_aside(text: str) -> bool:
    """Whether a line between trees is a comment or markup. A label and a tree are neither."""
    if text.startswith("(") or not (text.startswith("#") or _ASIDE.match(text)):
        return False
    label = LABEL.match(text)
    if label is None or label[1] is not None:
        return label is None
    return text[0] in " ;" or not label[2].strip("%*/") or text.rstrip().endswith(">")


def _count(text: str) -> tuple[int, int]:
    if "\\" in text:
        text = _ESCAPE.sub("", text)
    return text.count("("), text.count(")")


def _is_whole(text: str) -> bool:
    opened, closed = _count(text)
    return text.startswith("(") and opened == closed
