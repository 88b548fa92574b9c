"""What every word similarity shares."""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from online_tk.kernels.base import Frozen
from online_tk.kernels.similarity.words import checked_word, part_of_speech
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, check_number

_BYTES_PER_ENTRY = 250  # Two dict entries and their ints; the label's text belongs to the caller.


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


class Similarity(Frozen, abc.ABC):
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
    def word_index(self) -> WordIndex:
        """An empty index for the words of one part of speech."""

    @abc.abstractmethod
    def _among(self, labels: Sequence[str], groups: Ints) -> Floats:
        """σ among distinct labels. `groups` is equal where their parts of speech are."""

    @abc.abstractmethod
    def identity(self) -> Hashable:
        """Equal for two similarities of one class and threshold that give the same values."""

    def check_valid(self) -> None:
        """Refuse to be learned with, if this is known to be far from an inner product."""

    def among(self, labels: Sequence[str]) -> Floats:
        """σ among distinct labels."""
        tags: dict[str | None, int] = {}
        groups = [tags.setdefault(part_of_speech(label), len(tags)) for label in labels]
        return self._among(labels, np.array(groups, np.int64))

    def __call__(self, a: str, b: str) -> float:
        """σ(a, b)."""
        a = checked_word(a)
        b = checked_word(b)
        return 1.0 if a == b else float(self.among([a, b])[0, 1])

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
        if changes.keys() == {"threshold"}:  # Nothing is read or decomposed again for it.
            return self.replaced(**changes)
        return type(self)(**{**self._get_params(), **changes})

    def replaced(self, **attributes: Any) -> Self:
        """A new object that shares all of this one's attributes but those given."""
        other = object.__new__(type(self))
        for name, value in (vars(self) | attributes).items():
            setattr(other, name, value)
        return other

    def __setattr__(self, name: str, value: object) -> None:
        if name == "threshold":
            value = check_number(name, value, at_least=0, at_most=1)
        super().__setattr__(name, value)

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

    A label with no tag is a word whose part of speech is "". Threads may call `compare` together;
    `add` and `remove` need the lexicon to themselves, and never fail.
    """

    def __init__(self, similarity: Similarity) -> None:
        self.similarity = similarity
        self._indexes: dict[str, WordIndex] = {}
        self._uses: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._uses)

    def add(self, label: str) -> int:
        """Count a use of a word. Give its column, which is its own until each use is removed."""
        tag = part_of_speech(label) or ""
        if tag not in self._indexes:
            self._indexes[tag] = self.similarity.word_index()
        self._uses[label] += 1
        index = self._indexes[tag]
        return index.columns[label] if label in index.columns else index.add(label)

    def remove(self, label: str) -> None:
        self._uses[label] -= 1
        if self._uses[label]:
            return
        del self._uses[label]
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

    @property
    def nbytes(self) -> int:
        return sum(index.nbytes for index in self._indexes.values())
