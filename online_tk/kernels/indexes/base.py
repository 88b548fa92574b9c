"""What stores supports for a kernel, and answers for a new example against all of them."""

from __future__ import annotations

import abc
import math
import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError

# What a kernel sees of an example: checked, immutable and equal by value. A model file stores it,
# so it is built of None (absent), trees, strings, bytes, numbers and tuples.
View = Hashable

# Far enough under the largest float that no product or sum on the way to a score overflows.
MAX_SELF_KERNEL = 1e250
_LABEL_BYTES = 90  # About what a label and its number take.


@dataclass(slots=True, eq=False)
class Probe:
    """One example, made ready for one index. It is valid until a support is added or removed.

    `diagonal` is K(x, x). The index keeps its encoding of the example in `data`, and the outcome
    of its pass in `result`, so that the score and the row share one pass.
    """

    diagonal: float
    data: Any
    result: Any = None


class Index(abc.ABC):
    """Supports in the slots 0, 1, 2, ..., each with a weight for every output.

    `probe`, `row` and `score` change nothing that affects a result, so threads may call them
    together. Only they may raise `InputError`; a change always succeeds. One that is made of
    `parts` passes changes on to them.
    """

    parts: Sequence[Index] = ()

    @abc.abstractmethod
    def probe(self, view: Any) -> Probe:
        """Encode an example and find K(x, x), without comparing it with the supports yet."""

    @abc.abstractmethod
    def row(self, probe: Probe) -> Floats:
        """K(x, support) for each slot, in a new array."""

    @abc.abstractmethod
    def score(self, probe: Probe) -> Floats:
        """Σ weight · K(x, support) for each output, in a new array."""

    def evaluate(self, view: Any) -> tuple[Probe, Floats]:
        """`probe` and `score` together, which an index may be able to do in less time."""
        probe = self.probe(view)
        return probe, self.score(probe)

    def compare(self, view: Any) -> tuple[Probe, Floats]:
        """`probe` and `row` together, which an index may be able to do in less time."""
        probe = self.probe(view)
        return probe, self.row(probe)

    def append(self, probe: Probe) -> None:
        """Put the example in a new last slot, with zero weights."""
        for number, part in enumerate(self.parts):
            part.append(probe.data[number])

    def remove(self, slot: int) -> None:
        """Drop a support whose weights are back at zero. The last support moves into its slot."""
        for part in self.parts:
            part.remove(slot)

    def reset(self, n_outputs: int) -> None:
        """Give every support `n_outputs` weights of zero. A new index has no outputs."""
        for part in self.parts:
            part.reset(n_outputs)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        """Add `changes[i]`, one number an output, to the weights of `slots[i]`. Slots differ."""
        for part in self.parts:
            part.reweight(slots, changes)

    @property
    def nbytes(self) -> int:
        """The memory that the index holds."""
        return sum(part.nbytes for part in self.parts)

    @property
    def n_nodes(self) -> int:
        """The distinct subtrees stored."""
        return sum(part.n_nodes for part in self.parts)


class RowIndex(Index):
    """An index with no shortcut to the score: it weights the row.

    A subclass stores the examples, and calls `super()` in `append`, `remove` and `nbytes`.
    """

    def __init__(self) -> None:
        self.size = 0
        self._weights = np.zeros((0, 0))

    def score(self, probe: Probe) -> Floats:
        return self.weigh(self.row(probe))

    def weigh(self, row: Floats) -> Floats:
        """Σ weight · the row's value, for each output."""
        return row @ self._weights[: self.size] if self._weights.shape[1] else np.zeros(0)

    def append(self, probe: Probe) -> None:
        super().append(probe)
        if self._weights.shape[1]:  # A learner that takes only rows gives the index no weights.
            self._weights = with_room(self._weights, self.size + 1)
            self._weights[self.size] = 0.0
        self.size += 1

    def remove(self, slot: int) -> None:
        super().remove(slot)
        self.size -= 1
        if self._weights.shape[1]:
            self._weights[slot] = self._weights[self.size]

    def reset(self, n_outputs: int) -> None:
        self._weights = np.zeros((self.size, n_outputs))

    def reweight(self, slots: Ints, changes: Floats) -> None:
        if self._weights.shape[1]:
            self._weights[slots] += changes

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._weights.nbytes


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


class PackedIndex(RowIndex):
    """Each support as a run of items in one array, for one compiled call a row.

    Items refer to labels by their numbers in a vocabulary, which forgets those that no run uses.
    """

    def __init__(self, no_items: NDArray[Any]) -> None:
        super().__init__()
        self.vocabulary = CountingVocabulary()
        self.labels: list[Sequence[Hashable]] = []  # Those that each support has acquired.
        self._items = no_items
        self._starts = np.zeros(1, np.int64)

    @abc.abstractmethod
    def against(self, x: Any, items: NDArray[Any], starts: Ints) -> Floats:
        """The kernel's value between a probe's data and each run."""

    def row(self, probe: Probe) -> Floats:
        if probe.result is None:
            probe.result = self.against(probe.data, self._items, self._starts[: self.size + 1])
        return probe.result.copy()

    def store(self, labels: Sequence[Hashable], items: NDArray[Any]) -> None:
        """Give the support that was just appended its run of items."""
        start = self._starts.item(self.size - 1)
        stop = start + len(items)
        self._items = with_room(self._items, stop)
        self._items[start:stop] = items
        self._starts = with_room(self._starts, self.size + 1)
        self._starts[self.size] = stop
        self.labels.append(labels)

    def remove(self, slot: int) -> None:
        super().remove(slot)
        start, stop, last, end = self._starts[[slot, slot + 1, self.size, self.size + 1]].tolist()
        if slot < self.size:  # Moving the runs in between costs less than one row does.
            moved = np.concatenate([self._items[last:end], self._items[stop:last]])
            self._items[start : start + len(moved)] = moved
            self._starts[slot + 1 : self.size + 1] += (end - last) - (stop - start)
        self.vocabulary.release(self.labels[slot])
        self.labels[slot] = self.labels[-1]
        self.labels.pop()

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._items.nbytes + self._starts.nbytes + self.vocabulary.nbytes


class NormalizedIndex(Index):
    """K(a, b) / √K(a, a) / √K(b, b) over another index, and 0 when either norm is 0."""

    def __init__(self, inner: Index) -> None:
        self.inner = inner
        self.parts = [inner]
        self._size = 0
        self._scales = np.zeros(0)

    @property
    def scales(self) -> Floats:
        """1 / √K(support, support) for each slot."""
        return self._scales[: self._size]

    def probe(self, view: Any) -> Probe:
        return self._around(self.inner.probe(view))

    def evaluate(self, view: Any) -> tuple[Probe, Floats]:
        inner, scores = self.inner.evaluate(view)
        probe = self._around(inner)
        return probe, scores * probe.data[1]

    def compare(self, view: Any) -> tuple[Probe, Floats]:
        inner, row = self.inner.compare(view)
        probe = self._around(inner)
        row *= probe.data[1]
        row *= self._scales[: self._size]
        return probe, row

    @staticmethod
    def _around(inner: Probe) -> Probe:
        if inner.diagonal > 0.0:
            return Probe(1.0, (inner, 1.0 / math.sqrt(inner.diagonal)))
        return Probe(0.0, (inner, 0.0))

    def row(self, probe: Probe) -> Floats:
        inner, scale = probe.data
        row = self.inner.row(inner)
        row *= scale
        row *= self._scales[: self._size]
        return row

    def score(self, probe: Probe) -> Floats:
        inner, scale = probe.data
        return self.inner.score(inner) * scale

    def append(self, probe: Probe) -> None:
        inner, scale = probe.data
        self.inner.append(inner)
        self._scales = with_room(self._scales, self._size + 1)
        self._scales[self._size] = scale
        self._size += 1

    def remove(self, slot: int) -> None:
        self.inner.remove(slot)
        self._size -= 1
        self._scales[slot] = self._scales[self._size]

    def reweight(self, slots: Ints, changes: Floats) -> None:
        self.inner.reweight(slots, changes * self.scales[slots, np.newaxis])

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self._scales.nbytes


def check_diagonal(diagonal: float, advice: str) -> float:
    """Refuse an example whose K(x, x) is too large. |K(x, z)| is at most the larger of the two."""
    if not abs(diagonal) <= MAX_SELF_KERNEL:
        raise InputError(f"the kernel of this example with itself overflows: {advice}")
    return diagonal
