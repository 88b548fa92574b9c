"""Small integers for the labels in use."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from operator import itemgetter
from typing import Any

_LABEL_BYTES = 80  # About what a label and its number take, besides the text.


class Vocabulary:
    """Numbers from 1 for labels. The number of a label that is dropped is given out again.

    `version` changes whenever labels may have come or gone.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._labels: list[Any] = [None]
        self._free: list[int] = []
        self._text_bytes = 0
        self.version = 0

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def limit(self) -> int:
        """Every known label's number is under this."""
        return len(self._labels)

    def number(self, labels: Sequence[Hashable]) -> tuple[list[int], dict[Hashable, int]]:
        """Each label's number, and the unknown labels with the numbers that `add` would give."""
        known = self._numbers.get
        unknown: dict[Hashable, int] = {}
        numbers = []
        for label in labels:
            number = known(label)
            if number is None:
                left = len(self._free) - len(unknown)
                spare = self._free[left - 1] if left > 0 else len(self._labels) - left
                number = unknown.setdefault(label, spare)
            numbers.append(number)
        return numbers, unknown

    def add(self, unknown: dict[Hashable, int]) -> None:
        """Remember the unknown labels that `number` found in this `version`."""
        self.version += 1
        for label, number in unknown.items():
            if self._free:
                self._free.pop()
                self._labels[number] = label
            else:
                self._labels.append(label)
            self._numbers[label] = number
            self._text_bytes += len(label) if type(label) is str else 0

    def drop(self, numbers: Iterable[int]) -> None:
        self.version += 1
        for number in numbers:
            label = self._labels[number]
            self._labels[number] = None
            del self._numbers[label]
            self._free.append(number)
            self._text_bytes -= len(label) if type(label) is str else 0

    def labels(self, numbers: Sequence[int]) -> tuple[Any, ...]:
        """The labels with these numbers, as the one copy of each that is kept here."""
        labels = itemgetter(*numbers)(self._labels)
        return labels if len(numbers) > 1 else (labels,)

    @property
    def nbytes(self) -> int:
        parts = self._numbers, self._labels, self._free
        return sum(map(sys.getsizeof, parts)) + self._text_bytes + _LABEL_BYTES * len(self)


class CountingVocabulary(Vocabulary):
    """A vocabulary that drops a label when each use of it has been released."""

    def __init__(self) -> None:
        super().__init__()
        self._uses: Counter[int] = Counter()

    def acquire(self, labels: Sequence[Hashable]) -> list[int]:
        """Count a use of each label, and give their numbers."""
        numbers, unknown = self.number(labels)
        self.add(unknown)
        self._uses.update(numbers)
        return numbers

    def release(self, labels: Sequence[Hashable]) -> None:
        for number in self.number(labels)[0]:
            self._uses[number] -= 1
            if not self._uses[number]:
                self.drop([number])

    @property
    def nbytes(self) -> int:
        return super().nbytes + sys.getsizeof(self._uses)
