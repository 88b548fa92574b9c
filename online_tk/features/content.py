"""What is read of an example: a text, a tree or both, or else its numbers."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from online_tk.features.fields import as_tree, in_field, is_tree, names
from online_tk.features.identity import digest
from online_tk.features.occurrences import HASH_BITS, NUMBER, Found, in_text
from online_tk.features.rarity import (
    MAX_FEATURES,
    Rarity,
    Vector,
)
from online_tk.features.vectors import unpack, vector_view
from online_tk.trees.tree import Tree, preorder, unchecked_tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc, respelled

# The rest of a longer text is not read.
MAX_CHARACTERS = 1_000_000

# The roots of the trees that are made of a text's words, and of those that have hashes instead.
TEXT, WORDS, HASHES = "TEXT", "WORDS-OF-PAIR", "HASHES"


@dataclass(eq=False)
class Content:
    """An example, checked. Nothing in it depends on what a model has learned."""

    text: str | None  # In Unicode form NFC.
    tree: Tree | None
    words: str  # The text, or else the tree's leaves with a space between each two.
    matched: str  # The same in the spelling in which words are matched.
    origins: Found | None = None  # Where each character of that is in `words`, if they differ.
    numbers: Vector | None = None  # For an example with neither a text nor a tree.
    # What a reader adds for kernels, and a window keeps: a small "tree", and vectors.
    extras: dict[str, Any] = field(default_factory=dict)

    @functools.cached_property
    def found(self) -> Found:
        """The occurrences in the words, then those in the tree. A step does without this."""
        return in_text(self.matched, self.tree)[0]

    @functools.cached_property
    def spans(self) -> Found:
        """Where each word starts and ends in `words`."""
        spans, origins = in_text(self.matched)[1], self.origins
        if origins is None:
            return spans
        return np.stack([origins[spans[:, 0], 0], origins[spans[:, 1] - 1, 1]], 1)

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        if self.numbers is not None:
            return 8 * len(self.numbers.keys)
        return 10 * len(self.words) + (0 if self.tree is None else len(self.tree.packed))

    def vector(self, rarity: Rarity) -> Vector:
        """Its features, weighted by their rarity so far. Nothing is counted."""
        if self.numbers is not None:
            return Vector(*self.numbers)  # A new object each time, as caches expect.
        return rarity.weigh_text(self.matched, self.tree, self.text is None)

    def fingerprint(self) -> bytes:
        """The 62 bits by which files of format 2 know an example."""
        if self.numbers is not None:
            data = self.numbers.packed()
        else:
            data = self.found.tobytes() if self.text is None else self.text.encode()
        return (np.frombuffer(digest(data), "<i4") & 0x7FFFFFFF).tobytes()


def content_of(x: Any, fold: bool = True) -> Content:
    """Read raw text, a tree, bracketed text, a dict with `text`, `tree` or both, or numbers.

    A dict with no field `tree` gives whatever trees it has. Its `id` is never read. With
    `fold`, words match in spite of compatibility forms, invisible characters and all of letter
    case. Without it they are only put in lower case, letter by letter.

    >>> content_of("(NP (D a) (N cat))").words
    'a cat'
    """
    if isinstance(x, str):
        tree = _bracketed(x) if "(" in x else None
        return _content(x if tree is None else None, tree, fold)
    if not isinstance(x, (dict, Mapping)):
        if isinstance(x, (list, tuple, np.ndarray)) and not is_tree(x):
            return _numbers(x)
        if not is_tree(x):
            raise InputError(f"expected a text, a tree or a dict of fields, found {brief(x)}")
        return _content(None, as_tree(x), fold)
    text = x.get("text")
    if text is not None and not isinstance(text, str):
        raise InputError(f"field 'text': expected text, found {brief(text)}")
    tree = _tree_in(x)
    if tree is None and "text" not in x:
        fields = {name: value for name, value in x.items() if name != "id"}
        if any(isinstance(value, str) for value in fields.values()):
            raise InputError(
                f"no field holds a Tree or bracketed text, and none is called 'text'; "
                f"the example has {names(x)}"
            )
        return _numbers(fields)
    return _content(text, tree, fold)


def _bracketed(text: str) -> Tree | None:
    """A string is a tree only if its brackets nest: "(so it goes)" is text."""
    if not is_tree(text) or text.count("(") < 2:
        return None
    try:
        return Tree.parse(text)
    except InputError:
        return None


def _tree_in(x: Mapping[Hashable, Any]) -> Tree | None:
    """The field `tree`, or else all the trees in other fields, under one root if need be."""
    if "tree" in x:
        try:
            return None if x["tree"] is None else as_tree(x["tree"])
        except InputError as error:
            raise in_field(x, "tree", error) from None
    found = [
        _bracketed(value) if isinstance(value, str) else as_tree(value)
        for name, value in x.items()
        if name not in ("text", "id") and is_tree(value)
    ]
    trees = [tree for tree in found if tree is not None]
    if len(trees) < 2:
        return trees[0] if trees else None
    return Tree("ROOT", trees)


def _content(text: str | None, tree: Tree | None, fold: bool) -> Content:
    if text is not None:
        text = _checked(text[:MAX_CHARACTERS])
    if tree is not None and (text is None or text.isspace() or not text):
        text = None
        words = " ".join(tree.leaves())[:MAX_CHARACTERS]
    else:
        words = text or ""
    matched, origins = respelled(words) if fold else (words, None)
    return Content(text, tree, words, matched[:MAX_CHARACTERS], origins)


def _checked(text: str) -> str:
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the text is not valid Unicode: {brief(text)}") from None
    return nfc(text)


def _numbers(x: Any) -> Content:
    """Named or dense numbers, as they are but for their length."""
    view = vector_view(x, None) or ((), b"")
    names, packed = (range(len(view) // 8), view) if isinstance(view, bytes) else view
    keys, places = np.unique(np.array(list(map(key_of_number, names)), np.int32), False, True)
    values = unpack(packed)
    sums = np.bincount(places, values / (np.abs(values).max(initial=0.0) or 1.0), len(keys))
    present = sums != 0.0
    values = sums[present] / (np.linalg.norm(sums) or 1.0)
    vector = Vector(keys[present], values.astype(np.float32))
    return Content(None, None, "", "", None, vector.heaviest(MAX_FEATURES))


def key_of_number(name: Hashable) -> int:
    return NUMBER << HASH_BITS | zlib.crc32(repr(name).encode()) >> (32 - HASH_BITS)


def is_flat(tree: Tree | None) -> bool:
    """Whether this is no parse, but was made of the words of a text."""
    if tree is None or tree.label != TEXT:
        return tree is not None and tree.label in (WORDS, HASHES)
    return len(tree) == len(tree.leaves()) + 1


def concealed(tree: Tree) -> Tree:
    """A flat tree with a hash in place of each word. Any other tree stays as it is."""
    if tree.label == HASHES or not is_flat(tree):
        return tree
    labels, arities = preorder(tree)
    nodes = zip(labels[1:], arities[1:], strict=True)
    hidden = [label if arity else digest(label.encode()).hex() for label, arity in nodes]
    return unchecked_tree([HASHES, *hidden], arities)


def flat_tree(content: Content, max_words: int) -> Tree | None:
    """The first words of a text that has no parse, in lower case, under one root."""
    text, spans = content.matched, in_text(content.matched)[1]
    words = [text[start:end].lower() for start, end in spans[:max_words].tolist()]
    if not text.isascii():
        words = [nfc(word) for word in words]
    return unchecked_tree([TEXT, *words], [len(words)] + [0] * len(words)) if words else None
