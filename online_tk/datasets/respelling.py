"""Replace part of a vocabulary with made-up words, the same way wherever a word occurs."""

from __future__ import annotations

import functools
import hashlib
import re
from typing import Any

from online_tk.datasets.grammar import coin
from online_tk.trees import Tree
from online_tk.trees.syntax import normalize
from online_tk.trees.tree import preorder, unchecked_tree
from online_tk.utils.errors import InputError

_LETTERS = re.compile(r"[^\W\d_]+")
# A dependency view writes a word as lemma::p. KeLP has LEX##lemma::p and COMP##rel<a::p,b::p>.
_PIECE = re.compile(r"[^#<,:]+(?P<before_tag>::)?")


class Respelling:
    """Gives a share of all words a new spelling. A hash decides, so no table of words grows."""

    def __init__(self, share: float, salt: int) -> None:
        self._share, self._salt = share, salt
        self._label = functools.lru_cache(maxsize=4096)(self._respell_label)

    def example(self, x: Any) -> Any:
        """A copy of `x` with its trees and texts respelled. Numbers and vectors stay."""
        if isinstance(x, dict):
            return {name: self._field(value) for name, value in x.items()}
        return self._field(x)

    def _field(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._item, value))
        return self._item(value)

    def _item(self, value: Any) -> Any:
        if isinstance(value, Tree):
            return self._tree(value)
        if not isinstance(value, str):
            return value
        if value.lstrip().startswith("("):
            try:
                return str(self._tree(Tree.parse(value)))
            except InputError:
                pass  # Plain text may start with a bracket too.
        return self._text(value)

    def _tree(self, tree: Tree) -> Tree:
        labels, arities = preorder(tree)
        is_word = [_is_tagged(label) for label in labels]
        if not any(is_word):
            is_word = [not arity for arity in arities]
        pairs = zip(labels, is_word, strict=True)
        return unchecked_tree((self._label(s) if word else s for s, word in pairs), arities)

    def _respell_label(self, label: str) -> str:
        new = _PIECE.sub(self._lemma, label) if _is_tagged(label) else self._text(label)
        return normalize(new)

    def _lemma(self, piece: re.Match[str]) -> str:
        return self._text(piece[0]) if piece["before_tag"] else piece[0]

    def _text(self, text: str) -> str:
        return _LETTERS.sub(self._word, text)

    def _word(self, match: re.Match[str]) -> str:
        word = match[0]
        digest = hashlib.blake2b(f"{self._salt} {word.lower()}".encode(), digest_size=8).digest()
        if int.from_bytes(digest[:4]) >= self._share * 2**32:
            return word
        new = coin(int.from_bytes(digest[4:]))
        return new.capitalize() if word[0].isupper() else new


def _is_tagged(label: str) -> bool:
    return "::" in label[1:-1]
