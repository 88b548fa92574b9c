"""Comparing examples with a fixed collection: neighbours, near-duplicates and the odd ones out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from online_tk.engines.nearest import distance
from online_tk.features.content_reader import ContentReader, content_recipe, layout_of
from online_tk.features.rarity import Rarity
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Index
from online_tk.kernels.indexes.postings import HashedIndex
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import folded

ODD_NEIGHBORS = 3
_OWN_WORDS = 4  # Fewer words are a variation, such as a name or a date, and not a text of its own.
_IN_COMMON = 0.4  # Texts that share less of their words than this are different.

Pair = tuple[int, int, float]
Words = tuple[str, ...]


class Collection:
    """Examples, numbered from 0, and the similarity of any example to each of them.

    With a kernel, that is one pass over the DAG that they share. Without one it is the cosine of
    the features that `Classifier` reads, weighted by their rarity in the whole collection.

    >>> collection = Collection()
    >>> for text in ["the card is lost", "my card is lost", "rates for euros"]:
    ...     collection.add(text)
    >>> [(i, j) for i, j, _ in collection.duplicates(0.4)], int(collection.oddness().argmax())
    ([(0, 1)], 2)
    """

    def __init__(self, kernel: Kernel | None = None, fields: Sequence[str] | None = None) -> None:
        reader = ContentReader(None, content_recipe(), layout=layout_of(fields, None, None))
        self._read = lambda x: reader.example(x).view
        self._kernel = kernel
        self._examples: list[Any] = []
        self._rarity = Rarity()
        self._index: Index | None = None if kernel is None else kernel.new_index()

    def __len__(self) -> int:
        return len(self._examples)

    def add(self, x: Any) -> None:
        if self._kernel is not None and self._index is not None:
            self._index.append(self._index.probe(self._kernel.view(x)))
        else:
            self._rarity.add(self._read(x).vector(self._rarity))
            self._index = None  # Every weight has changed.
        self._examples.append(x)

    def similarities(self, x: Any) -> Floats:
        if self._index is None:
            self._index = HashedIndex()
            for example in self._examples:
                self._index.append(self._index.probe(self._view(example)))
        return self._index.compare(self._view(x))[1]

    def to_others(self, number: int) -> Floats:
        """The similarities of one of the examples, with minus infinity for itself."""
        row = self.similarities(self._examples[number])
        row[number] = -np.inf
        return row

    def duplicates(self, threshold: float) -> Iterator[Pair]:
        """Each pair that is at least this similar, once."""
        for number in range(len(self)):
            row = self.to_others(number)
            # Features are single precision, so a copy may fall just short of 1.
            for other in np.flatnonzero(row[number:] >= threshold - 1e-6) + number:
                yield number, int(other), float(row[other])

    def without_boilerplate(self, pairs: Sequence[Pair]) -> list[Pair]:
        """The pairs, less those of different texts that share only a header or a footer.

        Those are an opening and an ending that at least three different texts have. Rarity alone
        cannot discount them, since a footer that few texts have consists of rare words.
        """
        if not pairs:
            return []
        texts = [tuple(re.findall(r"\w+", folded(self._read(x).words))) for x in self._examples]
        headers = _common_openings(texts)
        footers = _common_openings([text[::-1] for text in texts])

        def are_different(i: int, j: int) -> bool:
            one, other = texts[i], texts[j]
            start = min(headers[i], headers[j], _shared(one, other))
            end = min(footers[i], footers[j], _shared(one[::-1], other[::-1]))
            own = [Counter(text[start : max(start, len(text) - end)]) for text in (one, other)]
            fewer, more = sorted(words.total() for words in own)
            is_framed = start + end > more
            return (
                is_framed and fewer >= _OWN_WORDS and (own[0] & own[1]).total() < _IN_COMMON * more
            )

        return [pair for pair in pairs if not are_different(*pair[:2])]

    def oddness(self) -> Floats:
        """For each example, its `distance` from the others."""
        if len(self) < 2:
            raise InputError("it takes at least two examples for one to be odd")
        rows = (np.delete(self.to_others(number), number) for number in range(len(self)))
        return np.array([distance(row, ODD_NEIGHBORS) for row in rows])

    def _view(self, x: Any) -> Any:
        if self._kernel is not None:
            return self._kernel.view(x)
        return self._read(x).vector(self._rarity).packed()


def _common_openings(texts: Sequence[Words]) -> list[int]:
    """For each text, how many of its first words at least two other, different texts begin with."""
    ordered = sorted(set(texts))
    lengths = dict.fromkeys(ordered, 0)
    for three in zip(ordered, ordered[1:], ordered[2:], strict=False):
        shared = _shared(three[0], three[2])
        for text in three:
            lengths[text] = max(lengths[text], shared)
    return [lengths[text] for text in texts]


def _shared(one: Words, other: Words) -> int:
    """How many words the two have in common before their first difference."""
    return next(
        (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b),
        min(len(one), len(other)),
    )
