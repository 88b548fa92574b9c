"""Small integers for the labels in use."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any


class Vocabulary:
    """Reference-counted numbers for labels. A number that falls out of use is given out again."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._labels: list[Any] = [None]  # No label has the number 0.
        self._uses = [0]
        self._free: list[int] = []
        self._text_bytes = 0

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, labels: Sequence[Hashable]) -> list[int]:
        """Each label's number. Unknown labels get passing ones, equal for equal labels."""
        known, spare = self._numbers.get, len(self._labels)
        passing: dict[Hashable, int] = {}
        return [known(label) or passing.setdefault(label, spare + len(passing)) for label in labels]

    def labels(self, numbers: Iterable[int]) -> tuple[Any, ...]:
        """The labels with these numbers, as the one copy of each that is kept here."""
        labels = self._labels
        return tuple([labels[number] for number in numbers])

    def acquire(self, labels: Iterable[Hashable]) -> list[int]:
        """Count a use of each label, and give their numbers."""
        known, uses = self._numbers.get, self._uses
        numbers = [known(label) or self._add(label) for label in labels]
        for number in numbers:
            uses[number] += 1
        return numbers

    def _add(self, label: Hashable) -> int:
        if not self._free:
            self._free.append(len(self._labels))
            self._labels.append(None)
            self._uses.append(0)
        number = self._numbers[label] = self._free.pop()
        self._labels[number] = label
        self._text_bytes += _size(label)
        return number

    def release(self, labels: Iterable[Hashable]) -> None:
        numbers, uses = self._numbers, self._uses
        for label in labels:
            number = numbers[label]
            uses[number] -= 1
            if not uses[number]:
                del numbers[label]
                self._labels[number] = None
                self._free.append(number)
                self._text_bytes -= _size(label)

    @property
    def nbytes(self) -> int:
        parts = self._numbers, self._labels, self._uses, self._free
        return sum(map(sys.getsizeof, parts)) + self._text_bytes


def _size(label: Hashable) -> int:
    """About what a label and its number take. `getsizeof` of one string can change over time."""
    return 80 + (len(label) if isinstance(label, str) else 0)
