"""The shape that each view gives to the words of a dependency parse."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from online_tk.trees.tree import Tree, unfold
from online_tk.utils.errors import InputError, brief

UNKNOWN = "_"

# The first letter of the nearest Penn tag, so that a word has one name under both tag sets.
_LETTERS = {
    "NOUN": "n",
    "PROPN": "n",
    "VERB": "v",
    "AUX": "v",
    "ADJ": "j",
    "ADV": "r",
    "PRON": "p",
    "DET": "d",
    "ADP": "i",
    "SCONJ": "i",
    "CCONJ": "c",
    "CONJ": "c",
    "NUM": "c",
    "PART": "t",
    "INTJ": "u",
    "PUNCT": ".",
    "SYM": "s",
    "X": "x",
}
_PENN_PUNCTUATION = {".", ",", ":", "``", "''", "-LRB-", "-RRB-", "(", ")", "HYPH", "NFP"}


class Columns(Protocol):
    """What a view reads of a `DependencyParse`."""

    @property
    def words(self) -> Sequence[str]: ...
    @property
    def heads(self) -> Sequence[int]: ...
    @property
    def relations(self) -> Sequence[str]: ...
    @property
    def lemmas(self) -> Sequence[str]: ...
    @property
    def tags(self) -> Sequence[str]: ...
    @property
    def universal_tags(self) -> Sequence[str]: ...


class _Word(NamedTuple):
    place: int
    bare: str
    label: str
    tag: str
    relation: str
    dependents: list[_Word]


class _Node(NamedTuple):
    """A child that is a `_Word` stands for all that the view makes of that word."""

    label: str
    children: list[Any]
    carries: int | None = None


def _lpst(word: _Word) -> _Node:
    return _Node(word.tag, [_Node(word.label, [], word.place)])


def _grct(word: _Word) -> _Node:
    before = sum(dependent.place < word.place for dependent in word.dependents)
    return _Node(word.relation, [*word.dependents[:before], _lpst(word), *word.dependents[before:]])


def _lct(word: _Word) -> _Node:
    leaves = [_Node(word.tag, []), _Node(word.relation, [])]
    return _Node(word.label, [*word.dependents, *leaves], word.place)


_SHAPES: dict[str, Callable[[_Word], _Node]] = {
    "grct": _grct,
    "lct": _lct,
    "loct": lambda word: _Node(word.label, word.dependents, word.place),
    "lpst": _lpst,
    "bow": lambda word: _Node(word.bare, [_Node("*", [])], word.place),
    "bop": lambda word: _Node(word.tag, [_Node("*", [])], word.place),
}
_FLAT_ROOTS = {"lpst": "ROOT", "bow": "BOW", "bop": "BOP"}


def check_choices(view: str, word: str, tags: str) -> None:
    for name, value, choices in (
        ("view", view, tuple(_SHAPES)),
        ("word", word, ("lemma", "form")),
        ("tags", tags, ("penn", "universal")),
    ):
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {brief(value)}")


def arrange(
    parse: Columns, view: str, word: str, tags: str, punctuation: bool
) -> tuple[Tree, list[int | None]]:
    """A view, and for each word of the parse the number of the node that carries it."""
    check_choices(view, word, tags)
    words = {
        i: _word(parse, i, word, tags)
        for i in range(len(parse.words))
        if punctuation or not _is_punctuation(parse, i)
    }
    roots: list[_Word] = []
    for i, dependent in words.items():
        head = parse.heads[i] - 1
        while head >= 0 and head not in words:
            head = parse.heads[head] - 1
        (words[head].dependents if head >= 0 else roots).append(dependent)

    top: _Node | _Word
    if view in _FLAT_ROOTS:
        top = _Node(_FLAT_ROOTS[view], list(words.values()))
    else:
        top = roots[0] if len(roots) == 1 else _Node("ROOT", roots)
    carried: list[int | None] = []

    def split(item: Any) -> tuple[str, list[Any]]:
        node = _SHAPES[view](item) if isinstance(item, _Word) else item
        carried.append(node.carries)
        return node.label, node.children

    tree = unfold(top, split)
    nodes = {place: number for number, place in enumerate(carried)}
    return tree, [nodes.get(i) for i in range(len(parse.words))]


def _word(parse: Columns, i: int, word: str, tags: str) -> _Word:
    text = parse.lemmas[i] if word == "lemma" and parse.lemmas[i] != UNKNOWN else parse.words[i]
    tag, other = parse.tags[i], parse.universal_tags[i]
    if tags == "universal":
        tag, other = other, tag
    if tag == UNKNOWN:
        tag = other
    bare, letter = text.lower(), _LETTERS.get(tag) or tag[0].lower()
    return _Word(i, bare, f"{bare}::{letter}", tag, parse.relations[i], [])


def _is_punctuation(parse: Columns, i: int) -> bool:
    if parse.universal_tags[i] in _LETTERS:
        return parse.universal_tags[i] == "PUNCT"
    if parse.relations[i].lower() in ("punct", "p") or parse.tags[i] in _PENN_PUNCTUATION:
        return True
    unknown = parse.tags[i] == parse.relations[i] == UNKNOWN
    return unknown and all(unicodedata.category(c)[0] == "P" for c in parse.words[i])
