"""The supports' kernel rows against one another, as many as fit in a number of bytes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from online_tk.arrays import Ints, resized
from online_tk.compiled import compiled

Singles = NDArray[np.float32]

Lines = tuple[Singles, Ints, Ints, int]

CACHE_BYTES = 256 << 20
MIN_LINES = 64  # However long the rows are, a step must be able to hold those that it works on.


class RowCache:
    """A matrix whose lines hold the rows of some slots; the least recently used line is reused.

    `line_of[slot]` is a slot's line, or -1. Every line held is complete and current.
    """

    def __init__(self, max_bytes: int = CACHE_BYTES, expected: int | None = None) -> None:
        self.max_bytes, self._expected = max_bytes, expected
        self.matrix: Singles = np.zeros((0, 0), np.float32)
        self.line_of: Ints = np.zeros(0, np.int64)
        self._slot_of: Ints = np.zeros(0, np.int64)
        self._used: Ints = np.zeros(0, np.int64)  # When each line was last used; 0 if it is free.
        self._clock = 0

    def append(self, row: Singles) -> None:
        """Take in the row of a new last slot, which ends with its own diagonal."""
        self.reserve(len(row))
        _write_column(self.matrix, self._slot_of, row)
        self.put(len(row) - 1, row)

    def put(self, slot: int, row: Singles) -> None:
        line = int(self._used.argmin())
        if self._slot_of[line] >= 0:
            self.line_of[self._slot_of[line]] = -1
        self.matrix[line, : len(row)] = row
        self.line_of[slot], self._slot_of[line] = line, slot
        self.use(line)

    def use(self, lines: int | Ints) -> None:
        self._clock += 1
        self._used[lines] = self._clock

    def lines(self) -> Lines:
        """For compiled code: the matrix, `line_of`, when each line was last used, and the time."""
        self._clock += 1
        return self.matrix, self.line_of, self._used, self._clock

    def remove(self, slot: int, last: int) -> None:
        _move_column(self.matrix, self.line_of, self._slot_of, self._used, slot, last)

    def reserve(self, size: int) -> None:
        """Make the lines long enough for this many slots."""
        old_lines, old_width = self.matrix.shape
        if size <= old_width:
            return
        width = max(size, 2 * old_width if 4 * size * size < self.max_bytes else size * 5 // 4, 40)
        if self._expected and size <= self._expected:
            width = min(width, self._expected)
        lines = min(width, max(self.max_bytes // (4 * width), MIN_LINES))
        kept = min(lines, old_lines)
        self.matrix = resized(self.matrix[:kept], lines, width)
        self.line_of = resized(self.line_of + 1, width) - 1
        self.line_of[self.line_of >= kept] = -1
        self._slot_of = resized(self._slot_of[:kept] + 1, lines) - 1
        self._used = resized(self._used[:kept], lines)


@compiled
def _write_column(matrix: Singles, slot_of: Ints, row: Singles) -> None:
    for line in range(len(slot_of)):
        if slot_of[line] >= 0:
            matrix[line, len(row) - 1] = row[slot_of[line]]


@compiled
def _move_column(
    matrix: Singles, line_of: Ints, slot_of: Ints, used: Ints, slot: int, last: int
) -> None:
    if line_of[slot] >= 0:
        slot_of[line_of[slot]], used[line_of[slot]] = -1, 0
    if slot != last:
        line_of[slot] = line_of[last]
        for line in range(len(slot_of)):
            if slot_of[line] == last:
                slot_of[line] = slot
            if slot_of[line] >= 0:
                matrix[line, slot] = matrix[line, last]
    line_of[last] = -1
