"""The words that an index's supports use, laid out for comparison in bulk."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.kernels.similarity.words import part_of_speech

if TYPE_CHECKING:
    from online_tk.kernels.similarity.base import Similarity

_BYTES_PER_ENTRY = 100  # A dict entry and its int; the label's text belongs to the caller.


class Shelf(abc.ABC):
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


class Lexicon:
    """The words of one index. Columns are numbered separately within each part of speech.

    A label with no tag is a word whose part of speech is "". The caller adds a label once and
    counts its uses. Threads may call `compare` and `among` together; `add` and `remove` need the
    lexicon to themselves, and never fail.
    """

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity
        self._shelves: dict[str, Shelf] = {}

    def add(self, label: str) -> int:
        """Give a word a column, which is its own until it is removed."""
        tag = part_of_speech(label) or ""
        if tag not in self._shelves:
            self._shelves[tag] = self._similarity._shelf(tag)
        return self._shelves[tag].add(label)

    def remove(self, label: str) -> None:
        tag = part_of_speech(label) or ""
        self._shelves[tag].remove(label)
        if not self._shelves[tag].columns:
            del self._shelves[tag]

    def width(self, tag: str) -> int:
        """The columns of a part of speech that `compare` writes, freed ones included."""
        return self._shelves[tag].size if tag in self._shelves else 0

    def compare(self, labels: Sequence[str]) -> Floats:
        """Entry [i, c] is σ(labels[i], the word in column c of labels[i]'s part of speech).

        Entries past the `width` of that part of speech are not written.
        """
        width = max([shelf.size for shelf in self._shelves.values()], default=0)
        out = np.empty((len(labels), width))
        by_tag: dict[str, list[int]] = {}
        for row, label in enumerate(labels):
            by_tag.setdefault(part_of_speech(label) or "", []).append(row)
        for tag, rows in by_tag.items():
            shelf = self._shelves.get(tag)
            if shelf is None:
                continue
            shelf.compare([labels[row] for row in rows], out, np.array(rows))
            for row in rows:
                column = shelf.columns.get(labels[row])
                if column is not None:
                    out[row, column] = 1.0
        return out

    def among(self, labels: Sequence[str]) -> Floats:
        """σ among distinct labels, whether stored or not."""
        tags: dict[str | None, int] = {}
        groups = [tags.setdefault(part_of_speech(label), len(tags)) for label in labels]
        return self._similarity._among(labels, np.array(groups, np.int64))

    @property
    def nbytes(self) -> int:
        return sum(shelf.nbytes for shelf in self._shelves.values())
