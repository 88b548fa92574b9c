"""The supports' kernel rows against one another, as many as fit in a number of bytes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from online_tk.jit.bare import Bundle, Handle, bare, opener
from online_tk.jit.compiled import compiled, lean_helper, lean_routine
from online_tk.utils.arrays import Ints, resized

Singles = NDArray[np.float32]

CACHE_BYTES = 256 << 20
MIN_LINES = 64  # However long the rows are, a step must be able to hold those that it works on.


class Lines(NamedTuple):
    """A matrix whose lines hold the rows of some slots. Every row held is complete and current."""

    matrix: Singles
    line_of: Ints  # For each slot, or -1.
    slot_of: Ints  # For each line, or -1.
    used: Ints  # When each line was last used, or 0 if it is free. The last number is the time.
    wanted: Ints  # Room to list the slots that a step works on.


def _no_lines() -> Lines:
    none = np.zeros(0, np.int64)
    wanted = np.zeros(MIN_LINES + 1, np.int64)
    return Lines(np.zeros((0, 0), np.float32), none, none, np.zeros(1, np.int64), wanted)


open_lines = opener(_no_lines())


class RowCache:
    """`Lines` that grow with the supports. The least recently used line is filled next."""

    def __init__(self) -> None:
        self.max_bytes = CACHE_BYTES
        self.width = 0
        self.lines = _no_lines()
        self.bundle = Bundle(self.lines)

    def holds_all(self, size: int) -> bool:
        return 4 * size * size <= self.max_bytes

    def reserve(self, size: int, expected: int | None = None) -> None:
        """Make the lines long enough for `size` slots, and no longer than is `expected`."""
        if size <= self.width:
            return
        width = max(size, 2 * self.width if self.holds_all(size) else size * 5 // 4, 40)
        if expected and size <= expected:
            width = min(width, expected)
        count = min(width, max(self.max_bytes // (4 * width), MIN_LINES))
        old = self.lines
        kept = min(count, len(old.matrix))
        line_of = resized(old.line_of + 1, width) - 1
        line_of[line_of >= kept] = -1
        slot_of = resized(old.slot_of[:kept] + 1, count) - 1
        used = np.append(resized(old.used[:kept], count), old.used[-1])
        matrix = resized(old.matrix[:kept], count, width)
        self.lines = Lines(matrix, line_of, slot_of, used, old.wanted)
        self.bundle = Bundle(self.lines)
        self.width = width


@lean_helper
def use(lines: Lines, slot: int) -> bool:
    """Whether the slot's row is there. If so, it counts as just used."""
    line = lines.line_of[slot]
    clock = len(lines.slot_of)
    if line >= 0:
        lines.used[clock] += 1
        lines.used[line] = lines.used[clock]
    return line >= 0


@lean_routine
def fill(lines: Lines, slot: int, row: Singles) -> None:
    oldest = lines.used[0]
    for other in range(len(lines.slot_of)):
        oldest = min(oldest, lines.used[other])
    line = 0
    while lines.used[line] != oldest:
        line += 1
    if lines.slot_of[line] >= 0:
        lines.line_of[lines.slot_of[line]] = -1
    lines.line_of[slot] = line
    lines.slot_of[line] = slot
    for other in range(len(row)):
        lines.matrix[line, other] = row[other]
    use(lines, slot)


@lean_helper
def append(lines: Lines, row: Singles) -> None:
    """Take in the row of a new last slot, which ends with its own diagonal."""
    last = len(row) - 1
    for line in range(len(lines.slot_of)):
        if lines.slot_of[line] >= 0:
            lines.matrix[line, last] = row[lines.slot_of[line]]
    fill(lines, last, row)


@lean_helper
def remove(lines: Lines, slot: int, last: int) -> None:
    """Free a slot's line, and move the last slot into its place."""
    matrix, line_of, slot_of, used, _ = lines
    if line_of[slot] >= 0:
        slot_of[line_of[slot]] = -1
        used[line_of[slot]] = 0
    if slot != last:
        line_of[slot] = line_of[last]
        if line_of[slot] >= 0:
            slot_of[line_of[slot]] = slot
        for line in range(len(slot_of)):
            if slot_of[line] >= 0:
                matrix[line, slot] = matrix[line, last]
    line_of[last] = -1


@compiled
def put(cache: Handle, slot: int, row: Singles) -> None:
    fill(open_lines(cache), slot, bare(row))
