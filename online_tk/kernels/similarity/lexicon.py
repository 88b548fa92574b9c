"""The words that an index's supports use, laid out for comparison in bulk."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from online_tk.kernels.similarity.base import Similarity, WordIndex
from online_tk.kernels.similarity.words import part_of_speech
from online_tk.utils.arrays import Floats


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
            self._indexes[tag] = self._similarity._word_index(tag)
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
        return self._similarity._matrix(labels)

    @property
    def nbytes(self) -> int:
        return sum(index.nbytes for index in self._indexes.values())
