"""Small integers for the labels in use, for the indexes that number them in Python."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable, Sequence

_LABEL_BYTES = 90  # About what a label and its number take.


class CountingVocabulary:
    """Numbers from 1. Once each use of a label is released, its number is given out again."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._uses: Counter[int] = Counter()
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def limit(self) -> int:
        """Every known label's number is under this."""
        return 1 + len(self._numbers) + len(self._free)

    def number(self, labels: Sequence[Hashable]) -> tuple[list[int], dict[Hashable, int]]:
        """Each label's number, and the unknown labels with those that `acquire` would give."""
        known = self._numbers.get
        unknown: dict[Hashable, int] = {}
        numbers = []
        for label in labels:
            number = known(label)
            if number is None:
                left = len(self._free) - len(unknown)
                spare = self._free[left - 1] if left > 0 else self.limit - left
                number = unknown.setdefault(label, spare)
            numbers.append(number)
        return numbers, unknown

    def acquire(self, labels: Sequence[Hashable]) -> list[int]:
        """Count a use of each label, and give their numbers."""
        numbers, unknown = self.number(labels)
        del self._free[max(len(self._free) - len(unknown), 0) :]
        self._numbers.update(unknown)
        self._uses.update(numbers)
        return numbers

    def release(self, labels: Sequence[Hashable]) -> None:
        for label in labels:
            number = self._numbers[label]
            self._uses[number] -= 1
            if not self._uses[number]:
                self._free.append(self._numbers.pop(label))

    @property
    def nbytes(self) -> int:
        parts = self._numbers, self._uses, self._free
        return sum(map(sys.getsizeof, parts)) + _LABEL_BYTES * len(self)
