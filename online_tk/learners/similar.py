"""Comparing examples with a fixed collection: neighbours, near-duplicates and the odd ones out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from online_tk.features.content import content_of
from online_tk.features.rarity import Rarity
from online_tk.kernels.base import Kernel, new_index, view_of
from online_tk.kernels.indexes.base import Index
from online_tk.kernels.indexes.hashed import HashedIndex
from online_tk.learners.neighbors import distance
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError

ODD_NEIGHBORS = 3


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

    def __init__(self, kernel: Kernel | None = None) -> None:
        self._kernel = kernel
        self._examples: list[Any] = []
        self._rarity = Rarity()
        self._index: Index | None = None if kernel is None else new_index(kernel)

    def __len__(self) -> int:
        return len(self._examples)

    def add(self, x: Any) -> None:
        if self._kernel is not None and self._index is not None:
            self._index.append(self._index.probe(view_of(self._kernel, x)))
        else:
            self._rarity.add(content_of(x).vector(self._rarity))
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

    def duplicates(self, threshold: float) -> Iterator[tuple[int, int, float]]:
        """Each pair that is at least this similar, once."""
        for number in range(len(self)):
            row = self.to_others(number)
            # Features are single precision, so a copy may fall just short of 1.
            for other in np.flatnonzero(row[number:] >= threshold - 1e-6) + number:
                yield number, int(other), float(row[other])

    def oddness(self) -> Floats:
        """For each example, its `distance` from the others."""
        if len(self) < 2:
            raise InputError("it takes at least two examples for one to be odd")
        rows = (np.delete(self.to_others(number), number) for number in range(len(self)))
        return np.array([distance(row, ODD_NEIGHBORS) for row in rows])

    def _view(self, x: Any) -> Any:
        if self._kernel is not None:
            return view_of(self._kernel, x)
        return content_of(x).vector(self._rarity).packed()
