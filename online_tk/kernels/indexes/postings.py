"""An inverted index: for each feature, the supports that have it and their values."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence

import numpy as np

from online_tk.jit.compiled import compiled
from online_tk.utils.arrays import Floats, Ints, with_room

_START, _LENGTH, _CAPACITY = range(3)


class Postings:
    """Sparse vectors in the slots 0, 1, 2, ...

    Each feature's list is a run in two shared arrays. A full run moves to their end, and when
    that is reached the runs are packed again. A run's length is the feature's reference count:
    at zero the feature is forgotten, and its number is used again.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._names: list[Hashable] = []
        self._unused: list[int] = []
        self._features: list[Ints] = []
        self._n_entries = 0
        self._runs = np.zeros((0, 3), np.int64)
        self._slots = np.zeros(0, np.int32)
        self._values = np.zeros(0)
        self._end = 0

    @property
    def n_features(self) -> int:
        return len(self._numbers)

    def dots(self, names: Sequence[Hashable], values: Floats) -> Floats:
        """x · z for the vector z in each slot."""
        out = np.zeros(len(self._features))
        if self._numbers:
            _dots(self._runs, self._slots, self._values, self._find(names), values, out)
        return out

    def distances(self, names: Sequence[Hashable], values: Floats) -> Floats:
        """‖x − z‖² for each slot, from the differences. It reads the whole index."""
        out = np.zeros(len(self._features))
        _distances(self._runs, self._slots, self._values, self._find(names), values, out)
        return out

    def _find(self, names: Sequence[Hashable]) -> Ints:
        find = self._numbers.get
        return np.array([find(name, -1) for name in names], np.int64)

    def append(self, names: Sequence[Hashable], values: Floats) -> None:
        features = np.array([self._number(name) for name in names], np.int64)
        if len(features):
            self._runs = with_room(self._runs, len(self._names))
            needed = _room_needed(self._runs, features)
            if self._end + needed > len(self._slots):
                self._pack(needed)
            slot = len(self._features)
            self._end = _insert(
                self._runs, self._slots, self._values, self._end, features, values, slot
            )
        self._features.append(features)
        self._n_entries += len(features)

    def _number(self, name: Hashable) -> int:
        number = self._numbers.get(name)
        if number is None:
            if not self._unused:
                self._unused.append(len(self._names))
                self._names.append(None)
            number = self._numbers[name] = self._unused.pop()
            self._names[number] = name
        return number

    def _pack(self, spare: int) -> None:
        size = 3 * self._n_entries + spare + 64
        slots, values = np.zeros(size, np.int32), np.zeros(size)
        self._end = _copy_runs(self._runs, self._slots, self._values, slots, values)
        self._slots, self._values = slots, values

    def remove(self, slot: int) -> None:
        """Empty a slot, and move the last vector into it."""
        features, moved = self._features[slot], self._features.pop()
        last = len(self._features)
        if len(features):
            _delete(self._runs, self._slots, self._values, features, slot)
            self._n_entries -= len(features)
            for number in features[self._runs[features, _LENGTH] == 0].tolist():
                del self._numbers[self._names[number]]
                self._names[number] = None
                self._unused.append(number)
        if slot != last:
            self._features[slot] = moved
            if len(moved):
                _renumber(self._runs, self._slots, moved, last, slot)

    @property
    def nbytes(self) -> int:
        tables = (self._numbers, self._names, self._unused, self._features)
        arrays = (self._runs, self._slots, self._values)
        # About what the Python objects take: a name and its number, and a slot's small array.
        objects = 90 * len(self._numbers) + 112 * len(self._features) + 8 * self._n_entries
        return sum(map(sys.getsizeof, tables)) + sum(array.nbytes for array in arrays) + objects


@compiled
def _dots(runs: Ints, slots: Ints, values: Floats, features: Ints, x: Floats, out: Floats) -> None:
    for i, feature in enumerate(features):
        if feature >= 0:
            start = runs[feature, _START]
            for k in range(start, start + runs[feature, _LENGTH]):
                out[slots[k]] += x[i] * values[k]


@compiled
def _distances(
    runs: Ints, slots: Ints, values: Floats, features: Ints, x: Floats, out: Floats
) -> None:
    in_x = np.zeros(len(runs), np.bool_)
    column = np.zeros(len(out))
    for i, feature in enumerate(features):
        if feature >= 0:
            in_x[feature] = True
            start = runs[feature, _START]
            for k in range(start, start + runs[feature, _LENGTH]):
                column[slots[k]] = values[k]
        for slot in range(len(out)):
            difference = x[i] - column[slot]
            out[slot] += difference * difference
            column[slot] = 0.0
    for feature in range(len(runs)):
        if not in_x[feature]:
            start = runs[feature, _START]
            for k in range(start, start + runs[feature, _LENGTH]):
                out[slots[k]] += values[k] * values[k]


@compiled
def _room_needed(runs: Ints, features: Ints) -> int:
    """The places that `_insert` takes at the end. Packing never raises the number."""
    needed = 0
    for feature in features:
        if runs[feature, _LENGTH] == runs[feature, _CAPACITY]:
            needed += 2 * runs[feature, _LENGTH] + 1
    return needed


@compiled
def _insert(
    runs: Ints, slots: Ints, values: Floats, end: int, features: Ints, x: Floats, slot: int
) -> int:
    for i, feature in enumerate(features):
        start, length = runs[feature, _START], runs[feature, _LENGTH]
        if length == runs[feature, _CAPACITY]:
            for k in range(length):
                slots[end + k] = slots[start + k]
                values[end + k] = values[start + k]
            start = runs[feature, _START] = end
            runs[feature, _CAPACITY] = 2 * length + 1
            end += 2 * length + 1
        slots[start + length] = slot
        values[start + length] = x[i]
        runs[feature, _LENGTH] = length + 1
    return end


@compiled
def _copy_runs(runs: Ints, slots: Ints, values: Floats, new_slots: Ints, new_values: Floats) -> int:
    """Lay the runs end to end, with at most twice their length. One with room keeps some."""
    end = 0
    for feature in range(len(runs)):
        start, length = runs[feature, _START], runs[feature, _LENGTH]
        for k in range(length):
            new_slots[end + k] = slots[start + k]
            new_values[end + k] = values[start + k]
        runs[feature, _START] = end
        runs[feature, _CAPACITY] = min(runs[feature, _CAPACITY], 2 * length)
        end += runs[feature, _CAPACITY]
    return end


@compiled
def _delete(runs: Ints, slots: Ints, values: Floats, features: Ints, slot: int) -> None:
    for feature in features:
        k = runs[feature, _START]
        while slots[k] != slot:
            k += 1
        runs[feature, _LENGTH] -= 1
        last = runs[feature, _START] + runs[feature, _LENGTH]
        slots[k], values[k] = slots[last], values[last]
        if runs[feature, _LENGTH] == 0:
            runs[feature, _CAPACITY] = 0


@compiled
def _renumber(runs: Ints, slots: Ints, features: Ints, old: int, new: int) -> None:
    for feature in features:
        k = runs[feature, _START] + runs[feature, _LENGTH] - 1
        while slots[k] != old:
            k -= 1
        slots[k] = new
