"""What every word similarity shares."""

from __future__ import annotations

import abc
from collections.abc import Hashable, Sequence
from typing import Any, Self

from river import base

from online_tk.arrays import Floats, Ints
from online_tk.errors import InputError
from online_tk.kernels.similarity.lexicon import Lexicon, Shelf
from online_tk.kernels.similarity.words import checked_word


class Similarity(base.Base, abc.ABC):
    """σ, a number from 0 to 1 that says how alike two words are.

    σ is 1 for equal labels. It is 0 across parts of speech, for an unknown word, and below
    `threshold`. A word is `lemma::p`, `LEX##lemma::p`, or plain text with no part of speech.
    A similarity never changes, so clones and copies share it, however large its table.

    Examples
    --------
    >>> from online_tk.kernels import WordVectors
    >>> similarity = WordVectors({"cat": [1, 0], "dog": [1, 1]})
    >>> round(similarity("cat::n", "dog::n"), 3), similarity("cat::n", "dog::v")
    (0.707, 0.0)
    """

    threshold: float

    @abc.abstractmethod
    def _shelf(self, tag: str) -> Shelf:
        """An empty store for the words of one part of speech."""

    @abc.abstractmethod
    def _among(self, labels: Sequence[str], groups: Ints) -> Floats:
        """σ among distinct labels. `groups` is equal where their parts of speech are."""

    @abc.abstractmethod
    def _identity(self) -> Hashable:
        """Equal for two similarities of one class and threshold that give the same values."""

    def _lexicon(self) -> Lexicon:
        return Lexicon(self)

    def __call__(self, a: str, b: str) -> float:
        """σ(a, b)."""
        a, b = checked_word(a), checked_word(b)
        return 1.0 if a == b else float(self._lexicon().among([a, b])[0, 1])

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """This very object, or a new one if `new_params` changes a parameter."""
        params = self._get_params()
        changes = {
            name: value
            for name, value in (new_params or {}).items()
            if name not in params or value is not params[name]
        }
        if unknown := changes.keys() - params.keys():
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        return self._with(changes) if changes else self

    def _with(self, changes: dict[str, Any]) -> Self:
        return type(self)(**{**self._get_params(), **changes})

    def _replaced(self, **attributes: Any) -> Self:
        """A new object that shares all of this one's attributes but those given."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **attributes)
        return other

    def __str__(self) -> str:
        return repr(self)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"a similarity cannot be changed: use clone({{{name!r}: ...}})")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a similarity cannot be changed")

    def __eq__(self, other: object) -> bool:
        return other is self or (
            isinstance(other, Similarity)
            and type(other) is type(self)
            and other.threshold == self.threshold
            and other._identity() == self._identity()
        )

    def __hash__(self) -> int:
        return hash(type(self))
