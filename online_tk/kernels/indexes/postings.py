"""The inverted index: for each feature, the supports that have it and their values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.features.rarity import Keys, unpacked
from online_tk.jit.bare import bare, prefetch
from online_tk.jit.compiled import compiled, lean_helper
from online_tk.kernels.indexes.base import Probe, RowIndex
from online_tk.utils.arrays import Floats, with_room

# A line of the directory: a key, and where its postings start, how many they are, and their room.
_KEY, _START, _LENGTH, _ROOM = range(4)
_DENSE = -1  # In place of the room: the start is then the key's row of the dense matrix.
_COMMON = 3  # A key gets such a row if one support in this many has it.
_AHEAD = 4

# The directory, each posting's support and value, the dense matrix, and how much is in use.
_Values = NDArray[np.floating[Any]]
_Arrays = tuple[Keys, NDArray[np.uint32], _Values, _Values, NDArray[np.int64]]
_LINES, _PLACES = range(2)


class HashedIndex(RowIndex):
    """The dot products of sparse vectors, each as well-mixed keys and values of one `dtype`.

    Each key's postings lie together, and move to twice the room when they fill theirs. A common key
    has a value for every support instead, which is read in vector lanes. A support is named by a
    number that never changes, so a removal touches no key. The index is built afresh when it is
    full, or when a third of its numbers are out of use.
    """

    def __init__(self, dtype: type = np.float32) -> None:
        super().__init__()
        self._dtype = dtype
        self._vectors: list[tuple[Keys, _Values]] = []
        self._numbers = np.zeros(0, np.int64)  # Of the support in each slot.
        self._build(np.zeros(0, np.int32), 64, 256)

    def probe(self, view: bytes) -> Probe:
        return Probe(1.0 if view else 0.0, unpacked(view))

    def row(self, probe: Probe) -> Floats:
        if probe.result is None:
            probe.result = np.zeros(self._n_numbers)
            _add_dots(self._arrays, probe.data[0], probe.data[1], probe.result)
        return probe.result.take(self._numbers[: self.size])

    def distances(self, keys: Keys, values: _Values) -> Floats:
        """‖x − z‖² for each slot, from the differences. It reads the whole index."""
        distances = np.zeros(self._n_numbers)
        _add_distances(self._arrays, keys, values, distances)
        return distances.take(self._numbers[: self.size])

    def append(self, probe: Probe) -> None:
        super().append(probe)
        self._vectors.append(probe.data)
        self._numbers = with_room(self._numbers, self.size)
        if 2 * self._n_numbers > 3 * self.size + 64 or not self._post(self.size - 1):
            self._rebuild(len(probe.data[0]))

    def remove(self, slot: int) -> None:
        super().remove(slot)
        self._numbers[slot] = self._numbers[self.size]
        self._vectors[slot] = self._vectors[-1]
        self._vectors.pop()

    def _rebuild(self, n_new: int) -> None:
        """The old directory shows which keys are common, and about how much room the rest need."""
        keys, _, lengths, _ = self._arrays[0].T
        common = lengths > max(self._n_numbers // _COMMON, 8)
        in_use = self.size / self._n_numbers
        n_keys = int(in_use * np.count_nonzero(lengths))
        n_postings = int(in_use * lengths[~common].sum())
        self._build(keys[common], n_keys + n_new + int(common.sum()), n_postings + n_new)

    def _build(self, common: Keys, n_keys: int, n_postings: int) -> None:
        directory = np.zeros((2 << n_keys.bit_length(), 4), np.int32)
        for row, key in enumerate(common.tolist()):
            directory[_line_of(directory, key)] = key, row, 0, _DENSE
        # A list of n postings and the places that it outgrew take under 4 n, and most are short.
        self._arrays: _Arrays = (
            directory,
            np.empty(3 * n_postings, np.uint32),
            np.empty(3 * n_postings, self._dtype),
            np.zeros((len(common), 3 * self.size // 2 + 64), self._dtype),
            np.array([len(common), 0], np.int64),
        )
        self._n_numbers = 0
        if not all(map(self._post, range(self.size))):
            self._build(common, 2 * n_keys, 2 * n_postings + 256)

    def _post(self, slot: int) -> bool:
        """Add a support's postings under a new number. Say whether there was room."""
        number = self._numbers[slot] = self._n_numbers
        self._n_numbers += 1
        return _post(self._arrays, *self._vectors[slot], number)

    @property
    def nbytes(self) -> int:
        directory, _, stored, matrix, used = self._arrays
        entries = used.item(_PLACES) + sum(len(keys) for keys, _ in self._vectors)
        return super().nbytes + directory.nbytes + matrix.nbytes + (4 + stored.itemsize) * entries


@lean_helper
def _line_of(directory: Keys, key: int) -> int:
    """The key's line, or the empty one where it would go."""
    line = key & (len(directory) - 1)
    while directory[line, _ROOM] and directory[line, _KEY] != key:
        line = (line + 1) & (len(directory) - 1)
    return line


@lean_helper
def _prefetch_lines(directory: Keys, keys: Keys) -> None:
    for i in range(len(keys)):
        prefetch(directory, (keys[i] & (len(directory) - 1)) * directory.shape[1])


@compiled
def _post(arrays: _Arrays, keys: Keys, values: _Values, number: int) -> bool:
    directory = bare(arrays[0])
    owners = bare(arrays[1])
    stored = bare(arrays[2])
    matrix = bare(arrays[3])
    used = bare(arrays[4])
    keys = bare(keys)
    if 4 * (used[_LINES] + len(keys)) > 3 * len(directory) or number == matrix.shape[1]:
        return False
    _prefetch_lines(directory, keys)
    for i in range(len(keys)):
        line = _line_of(directory, keys[i])
        start = directory[line, _START]
        length = directory[line, _LENGTH]
        if directory[line, _ROOM] == _DENSE:
            matrix[start, number] += bare(values)[i]
            directory[line, _LENGTH] = length + 1
            continue
        if length == directory[line, _ROOM]:
            room = max(2 * length, 1)
            if used[_PLACES] + room > len(owners):
                return False
            for j in range(length):
                owners[used[_PLACES] + j] = owners[start + j]
                stored[used[_PLACES] + j] = stored[start + j]
            start = used[_PLACES]
            used[_LINES] += length == 0
            used[_PLACES] += room
            directory[line, _KEY] = keys[i]
            directory[line, _START] = start
            directory[line, _ROOM] = room
        owners[start + length] = number
        stored[start + length] = bare(values)[i]
        directory[line, _LENGTH] = length + 1
    return True


@compiled
def _add_dots(arrays: _Arrays, keys: Keys, values: _Values, dots: Floats) -> None:
    directory = bare(arrays[0])
    owners = bare(arrays[1])
    stored = bare(arrays[2])
    matrix = bare(arrays[3])
    keys = bare(keys)
    dots = bare(dots)
    _prefetch_lines(directory, keys)
    for i in range(len(keys)):
        later = directory[_line_of(directory, keys[min(i + _AHEAD, len(keys) - 1)]), _START]
        prefetch(owners, later)
        prefetch(stored, later)
        line = _line_of(directory, keys[i])
        value = bare(values)[i]
        start = directory[line, _START]
        if directory[line, _ROOM] == _DENSE:
            for number in range(len(dots)):
                dots[number] += value * matrix[start, number]
        else:
            for j in range(start, start + directory[line, _LENGTH]):
                dots[owners[j]] += value * stored[j]


@compiled
def _add_distances(arrays: _Arrays, keys: Keys, values: _Values, distances: Floats) -> None:
    directory, owners, stored, matrix, _ = arrays
    wanted = np.zeros(len(directory))  # The value of x for each line.
    for i in range(len(keys)):
        line = _line_of(directory, keys[i])
        if directory[line, _ROOM]:
            wanted[line] = values[i]
        else:
            distances += values[i] ** 2
    column = np.zeros(len(distances))
    for line in range(len(directory)):
        start = directory[line, _START]
        if directory[line, _ROOM] == _DENSE:
            for number in range(len(distances)):
                distances[number] += (wanted[line] - matrix[start, number]) ** 2
        elif wanted[line]:
            for j in range(start, start + directory[line, _LENGTH]):
                column[owners[j]] = stored[j]
            for number in range(len(distances)):
                distances[number] += (wanted[line] - column[number]) ** 2
                column[number] = 0.0
        else:
            for j in range(start, start + directory[line, _LENGTH]):
                distances[owners[j]] += stored[j] ** 2
