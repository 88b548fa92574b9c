"""An inverted index of hashed vectors, with no Python work for each feature."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from online_tk.arrays import Floats, with_room
from online_tk.compiled import compiled, lean_helper
from online_tk.kernels.hashed.rarity import Keys, Singles, Vector, unpacked
from online_tk.kernels.indexes.base import Probe, RowIndex

# A line of the directory: a key, and where its postings start, how many they are, and their room.
_KEY, _START, _LENGTH, _ROOM = range(4)


class HashedIndex(RowIndex):
    """The dot products of a vector with all the supports.

    Each key's postings lie together, and move to twice the room when they fill theirs. A posting
    names its support by a number that never changes, so a removal touches none. The index is built
    afresh when it is full, or when a third of its numbers are out of use.
    """

    def __init__(self) -> None:
        super().__init__()
        self._vectors: list[Vector] = []
        self._numbers = np.zeros(0, np.int64)  # Of the support in each slot.
        self._build(64, 256)

    def probe(self, view: bytes) -> Probe:
        return Probe(1.0 if view else 0.0, unpacked(view))

    def row(self, probe: Probe) -> Floats:
        if probe.result is None:
            dots = np.zeros(self._n_numbers)
            keys, values = probe.data
            _add_dots(self._directory, self._owners, self._values, keys, values, dots)
            probe.result = dots
        return probe.result.take(self._numbers[: self.size])

    def append(self, probe: Probe) -> None:
        super().append(probe)
        self._vectors.append(probe.data)
        self._numbers = with_room(self._numbers, self.size)
        if 2 * self._n_numbers > 3 * self.size + 64 or not self._post(self.size - 1):
            postings = sum(len(vector.keys) for vector in self._vectors)
            self._build(self._used[0] + len(probe.data.keys), postings)

    def remove(self, slot: int) -> None:
        super().remove(slot)
        self._numbers[slot] = self._numbers[self.size]
        self._vectors[slot] = self._vectors[-1]
        self._vectors.pop()

    def _build(self, n_keys: int, n_postings: int) -> None:
        # A list of n postings and the places that it outgrew take under 4 n.
        self._directory = np.zeros((2 << int(min(n_keys, n_postings)).bit_length(), 4), np.int32)
        self._owners = np.empty(4 * n_postings, np.uint32)
        self._values = np.empty(4 * n_postings, np.float32)
        self._used = np.zeros(2, np.int64)  # Lines of the directory, and places for postings.
        self._n_numbers = 0
        if not all(map(self._post, range(self.size))):
            self._build(2 * n_keys, 2 * n_postings)

    def _post(self, slot: int) -> bool:
        """Add a support's postings under a new number. Say whether there was room."""
        number = self._numbers[slot] = self._n_numbers
        self._n_numbers += 1
        keys, values = self._vectors[slot]
        return _post(self._directory, self._owners, self._values, self._used, keys, values, number)

    @property
    def nbytes(self) -> int:
        vectors = sum(8 * len(vector.keys) for vector in self._vectors)
        return super().nbytes + self._directory.nbytes + 8 * int(self._used[1]) + vectors


@lean_helper
def _line_of(directory: Keys, key: int) -> int:
    """The key's line, or the empty one where it would go."""
    line = key & (len(directory) - 1)
    while directory[line, _ROOM] and directory[line, _KEY] != key:
        line = (line + 1) & (len(directory) - 1)
    return line


@compiled
def _post(
    directory: Keys,
    owners: NDArray[np.uint32],
    stored: Singles,
    used: NDArray[np.int64],
    keys: Keys,
    values: Singles,
    number: int,
) -> bool:
    if 4 * (used[0] + len(keys)) > 3 * len(directory):
        return False
    for i in range(len(keys)):
        line = _line_of(directory, keys[i])
        start = directory[line, _START]
        length = directory[line, _LENGTH]
        if length == directory[line, _ROOM]:
            room = max(2 * length, 1)
            if used[1] + room > len(owners):
                return False
            for j in range(length):
                owners[used[1] + j] = owners[start + j]
                stored[used[1] + j] = stored[start + j]
            start = used[1]
            used[0] += length == 0
            used[1] += room
            directory[line, _KEY] = keys[i]
            directory[line, _START] = start
            directory[line, _ROOM] = room
        owners[start + length] = number
        stored[start + length] = values[i]
        directory[line, _LENGTH] = length + 1
    return True


@compiled
def _add_dots(
    directory: Keys,
    owners: NDArray[np.uint32],
    stored: Singles,
    keys: Keys,
    values: Singles,
    dots: Floats,
) -> None:
    for i in range(len(keys)):
        line = _line_of(directory, keys[i])
        value = np.float64(values[i])
        # Unsigned, so that no index is checked for being negative.
        start = np.uint32(directory[line, _START])
        for j in range(start, start + np.uint32(directory[line, _LENGTH])):
            dots[owners[j]] += value * stored[j]
