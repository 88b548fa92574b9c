"""What every word similarity shares."""

from __future__ import annotations

import abc
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from river import base

from online_tk.kernels.similarity.words import checked_word, part_of_speech
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError

_BYTES_PER_ENTRY = 100  # A dict entry and its int; the label's text belongs to the caller.


class WordIndex(abc.ABC):
    """The stored words of one part of speech, each in a column. Freed columns are used again."""

    def __init__(self) -> None:
        self.columns: dict[str, int] = {}
        self.size = 0
        self._free: list[int] = []

    def add(self, label: str) -> int:
        column = self._free.pop() if self._free else self.size
        self._put(column, label)
        self.columns[label] = column
        self.size = max(self.size, column + 1)
        return column

    def remove(self, label: str) -> None:
        self._free.append(self.columns.pop(label))

    @abc.abstractmethod
    def _put(self, column: int, label: str) -> None:
        """Store what the measure needs of a word. This cannot fail."""

    @abc.abstractmethod
    def compare(self, labels: Sequence[str], out: Floats, rows: Ints) -> None:
        """Write the measure of `labels[i]` into `out[rows[i], :size]`, always within [0, 1]."""

    @property
    def nbytes(self) -> int:
        return self.size * _BYTES_PER_ENTRY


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
    def word_index(self, tag: str) -> WordIndex:
        """An empty index for the words of one part of speech."""

    @abc.abstractmethod
    def among(self, labels: Sequence[str], groups: Ints) -> Floats:
        """σ among distinct labels. `groups` is equal where their parts of speech are."""

    @abc.abstractmethod
    def identity(self) -> Hashable:
        """Equal for two similarities of one class and threshold that give the same values."""

    def check_valid(self) -> None:
        """Refuse to be learned with, if this is known to be far from an inner product."""

    def matrix(self, labels: Sequence[str]) -> Floats:
        """σ among distinct labels."""
        tags: dict[str | None, int] = {}
        groups = [tags.setdefault(part_of_speech(label), len(tags)) for label in labels]
        return self.among(labels, np.array(groups, np.int64))

    def __call__(self, a: str, b: str) -> float:
        """σ(a, b)."""
        a = checked_word(a)
        b = checked_word(b)
        return 1.0 if a == b else float(self.matrix([a, b])[0, 1])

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

    def replaced(self, **attributes: Any) -> Self:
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
            and other.identity() == self.identity()
        )

    def __hash__(self) -> int:
        return hash(type(self))


class Lexicon:
    """The words of one index. Columns are numbered separately within each part of speech.

    A label with no tag is a word whose part of speech is "". The caller adds a label once and
    counts its uses. Threads may call `compare` and `among` together; `add` and `remove` need the
    lexicon to themselves, and never fail.
    """

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity
        self._indexes: dict[str, WordIndex] = {}

    def add(self, label: str) -> int:
        """Give a word a column, which is its own until it is removed."""
        tag = part_of_speech(label) or ""
        if tag not in self._indexes:
            self._indexes[tag] = self._similarity.word_index(tag)
        return self._indexes[tag].add(label)

    def remove(self, label: str) -> None:
        tag = part_of_speech(label) or ""
        self._indexes[tag].remove(label)
        if not self._indexes[tag].columns:
            del self._indexes[tag]

    def width(self, tag: str) -> int:
        """The columns of a part of speech that `compare` writes, freed ones included."""
        return self._indexes[tag].size if tag in self._indexes else 0

    def compare(self, labels: Sequence[str]) -> Floats:
        """Entry [i, c] is σ(labels[i], the word in column c of labels[i]'s part of speech).

        Entries past the `width` of that part of speech are not written.
        """
        width = max([index.size for index in self._indexes.values()], default=0)
        out = np.empty((len(labels), width))
        by_tag: dict[str, list[int]] = {}
        for row, label in enumerate(labels):
            by_tag.setdefault(part_of_speech(label) or "", []).append(row)
        for tag, rows in by_tag.items():
            index = self._indexes.get(tag)
            if index is None:
                continue
            index.compare([labels[row] for row in rows], out, np.array(rows))
            for row in rows:
                column = index.columns.get(labels[row])
                if column is not None:
                    out[row, column] = 1.0
        return out

    def among(self, labels: Sequence[str]) -> Floats:
        """σ among distinct labels, whether stored or not."""
        return self._similarity.matrix(labels)

    @property
    def nbytes(self) -> int:
        return sum(index.nbytes for index in self._indexes.values())
