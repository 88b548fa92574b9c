"""The shape of a table. Its size is bounded, so more outputs mean fewer rows."""

from __future__ import annotations

import numpy as np

from online_tk.features.rarity import Singles

MAX_CELLS = 1 << 23
_MAX_ROWS = 1 << 19


def shape_for(n_outputs: int) -> tuple[int, int]:
    """A power of two of rows, and a width that leaves room for a few more outputs."""
    if not n_outputs:
        return 1, 0
    width = 1 << (n_outputs - 1).bit_length() if n_outputs <= 16 else -(-n_outputs // 16) * 16
    return min(_MAX_ROWS, 1 << (MAX_CELLS // width).bit_length() - 1), width


def folded(table: Singles, shape: tuple[int, int]) -> Singles:
    """A table with no more rows, as if every key had been hashed into those from the start."""
    result = np.zeros(shape, np.float32)
    width = min(table.shape[1], shape[1])
    if width:
        for part in table.reshape(-1, shape[0], table.shape[1]):
            result[:, :width] += part[:, :width]
    return result


def remixed(table: Singles, mixing: Singles) -> None:
    """Make column j the sum of mixing[i, j] times column i, and the columns past those 0."""
    square = np.zeros((table.shape[1], table.shape[1]), np.float32)
    square[: mixing.shape[0], : mixing.shape[1]] = mixing
    changed = np.flatnonzero((square != np.eye(len(square))).any(axis=0))
    table[:, changed] = table @ square[:, changed]
