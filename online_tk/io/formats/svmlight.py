"""SVM-light-TK's data files: `label |BT| tree |BT| tree |ET| vector |BV| vector |EV| # comment`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from online_tk.io.formats.base import (
    WORD,
    Example,
    Fault,
    Format,
    enclosed,
    label_texts,
    number_text,
    sparse_at,
    token,
    tree_at,
)
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief

_HEAD = re.compile(r"\s*+(?:([^\s|]++)(?:\s++qid:([^\s|]++))?)?\s*+")
_LONE_TREE = re.compile(r"[^|]*+\|BT\|\s*+\((?:(?!\|BT\|).)*?\|ET\|\s*+(?:\|EV\|\s*+)?(?:#|$)")
_MARK = re.compile(r"\|[BE][TV]\||[\r\n]")
_ONE = re.compile(
    r"([-+]?)0*+1(?:\.0*+)?(?:[eE][-+]?0++)?"
)  # That program reads labels as numbers.


def parse_line(text: str) -> tuple[str | None, str | None, list[Tree | None], list[dict]]:
    """A line's label as written, its query id, its trees (None if empty) and its vectors."""
    head = _HEAD.match(text)
    assert head is not None
    at = head.end()
    trees: list[Tree | None] = []
    if text.startswith("|BT|", at):
        end = text.find("|ET|", at + 4)
        if end < 0:
            raise Fault("no |ET| closes the trees", at)
        trees = [
            tree_at(text, start, stop) if WORD.search(text, start, stop) else None
            for start, stop in _parts(text, "|BT|", at + 4, end)
        ]
        at = end + 4
    comment = text.find("#", at)
    end = len(text) if comment < 0 else comment
    stop = end
    if "|EV|" in text[at:end]:
        stop = text.index("|EV|", at)
        if extra := WORD.search(text, stop + 4, end):
            raise Fault(f"{brief(extra[0])} follows |EV|", extra.start())
    vectors = [sparse_at(text, *part) for part in _parts(text, "|BV|", at, stop)]
    return head[1], head[2], trees, [] if vectors == [{}] else vectors


def _parts(text: str, mark: str, start: int, end: int) -> list[tuple[int, int]]:
    parts = []
    while (stop := text.find(mark, start, end)) >= 0:
        parts.append((start, stop))
        start = stop + len(mark)
    return [*parts, (start, end)]


class SvmLight(Format):
    """A file with one tree a line gives `tree`. Any other also gives lists and numbered fields."""

    def preview(self, texts: Sequence[str]) -> None:
        self.state["lists"] = any("|ET|" in text and not _LONE_TREE.match(text) for text in texts)

    def parse(self, text: str) -> Example:
        label, query, trees, vectors = parse_line(text)
        if not trees and not vectors and not re.fullmatch(r"[-+]?[0-9.]+", label or ""):
            raise Fault(f"expected a label and then |BT| or a vector, found {brief(text)}")
        x: dict[str, Any] = {"tree": trees[0] if trees else None}
        if x["tree"] is None or len(trees) > 1 or vectors or self.state.get("lists"):
            self.state["lists"] = True
            x["vector"] = vectors[0] if vectors else {}
            x.update({f"tree{i}": tree for i, tree in enumerate(trees[1:], 2)})
            x.update({f"vector{i}": vector for i, vector in enumerate(vectors[1:], 2)})
            x.update(trees=trees, vectors=vectors)
        if query is not None:
            x["qid"] = query
        return Example(x, label)

    def convert_label(self, label: Any) -> Any:
        one = _ONE.fullmatch(label) if self.options.label is None else None
        return one[1] != "-" if one else super().convert_label(label)

    def write(self, example: Example) -> str:
        x = example.x or {}
        y = example.y
        if isinstance(y, (bool, np.bool_)):
            y = "+1" if y else "-1"
        trees = x.get("trees", [value for value in x.values() if isinstance(value, Tree)])
        vectors = x.get("vectors", [value for value in x.values() if isinstance(value, Mapping)])
        if not (trees or vectors or x.get("tree", "") is None):
            raise InputError(f"there is no tree or vector among the fields {brief(list(x))}")
        parts = [] if y is None else [token(",".join(label_texts(y)), "label")]
        if parts and "qid" in x:
            parts.append(token(f"qid:{x['qid']}", "query id"))
        if re.search(r"\||^#", " ".join(parts)):
            raise InputError(f"this format cannot hold {brief(' '.join(parts))}: try JSON Lines")
        for tree in trees:
            parts += ["|BT|"] if tree is None else ["|BT|", _tree_text(tree)]
        if trees or y is None or not any(vectors):
            parts.append("|ET|" if trees else "|BT| |ET|")
        if vectors:
            parts += [" |BV| ".join(map(_vector_text, vectors)), "|EV|"]
        return " ".join(parts) + "\n"


def _tree_text(tree: Any) -> str:
    if not isinstance(tree, Tree) or _MARK.search(text := enclosed(tree, " ")):
        raise InputError(f"this format cannot hold the tree {brief(tree)}: try JSON Lines")
    return text


def _vector_text(vector: Any) -> str:
    if not isinstance(vector, Mapping) or not all(
        re.fullmatch("[0-9]{1,18}", str(index)) for index in vector
    ):
        raise InputError(f"this format's features are whole numbers, unlike {brief(vector)}")
    # The program refuses indexes that do not rise.
    return " ".join(f"{index}:{number_text(vector[index])}" for index in sorted(vector, key=int))
