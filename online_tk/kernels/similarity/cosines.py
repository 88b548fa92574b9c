"""Compiled cosines. Unit vectors are stored as float32, and every sum is taken in float64."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from online_tk.arrays import Floats, Ints
from online_tk.compiled import compiled, reduction

Singles = NDArray[np.float32]

TILE = 4  # `sweep` reads the stored vectors this many at a time.
LANES = 16  # Vectors are padded with zeros to a multiple of this, so loops have no scalar tail.


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@compiled
def unit_vectors(matrix: Singles, rows: Ints, mean: Floats) -> Floats:
    """The given rows, centred, scaled to length 1, rounded to float32 and padded.

    An unknown word (row -1) gives zeros, as does a vector that is zero before or after centring.
    """
    size = matrix.shape[1]
    units = np.zeros((len(rows), (size + LANES - 1) // LANES * LANES))
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        vector = matrix[rows[i]]
        before = after = 0.0
        for d in range(size):
            value = np.float64(vector[d])
            before += value * value
            after += (value - mean[d]) * (value - mean[d])
        if before > 0.0 and 1e-20 * before < after < np.inf:
            scale = 1.0 / np.sqrt(after)
            for d in range(size):
                units[i, d] = np.float32((vector[d] - mean[d]) * scale)
    return units


@reduction
def among(units: Floats, groups: Ints, threshold: float) -> Floats:
    """Clipped cosines within each group, 0 across groups, and 1 on the diagonal."""
    values = np.zeros((len(units), len(units)))
    for i in range(len(units)):
        values[i, i] = 1.0
        for j in range(i):
            if groups[i] == groups[j]:
                total = 0.0
                for d in range(units.shape[1]):
                    total += units[i, d] * units[j, d]
                values[i, j] = values[j, i] = min(total, 1.0) if total >= threshold else 0.0
    return values


@reduction
def sweep(
    queries: Floats, stored: Singles, size: int, threshold: float, out: Floats, rows: Ints
) -> None:
    """out[rows[i], c] = the clipped cosine of queries[i] and stored[c], for each c below `size`.

    `stored` has whole tiles. It is read from memory once: a tile stays in the nearest cache
    while all the queries meet it, two at a time, which halves the conversions to float64.
    """
    n = len(queries)
    sums = np.empty((n, TILE))
    for c in range(0, size, TILE):
        for i in range(0, n - 1, 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for d in range(stored.shape[1]):
                a, b = queries[i, d], queries[i + 1, d]
                s0, s1, s2, s3 = stored[c, d], stored[c + 1, d], stored[c + 2, d], stored[c + 3, d]
                a0, a1, a2, a3 = a0 + a * s0, a1 + a * s1, a2 + a * s2, a3 + a * s3
                b0, b1, b2, b3 = b0 + b * s0, b1 + b * s1, b2 + b * s2, b3 + b * s3
            sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 3] = a0, a1, a2, a3
            sums[i + 1, 0], sums[i + 1, 1], sums[i + 1, 2], sums[i + 1, 3] = b0, b1, b2, b3
        if n % 2:
            i = n - 1
            a0 = a1 = a2 = a3 = 0.0
            for d in range(stored.shape[1]):
                a = queries[i, d]
                s0, s1, s2, s3 = stored[c, d], stored[c + 1, d], stored[c + 2, d], stored[c + 3, d]
                a0, a1, a2, a3 = a0 + a * s0, a1 + a * s1, a2 + a * s2, a3 + a * s3
            sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 3] = a0, a1, a2, a3
        for i in range(n):
            for k in range(min(TILE, size - c)):
                out[rows[i], c + k] = sums[i, k]
    for i in range(n):  # Apart from the loop above, the test is a vector select, not a branch.
        row = out[rows[i]]
        for c in range(size):
            row[c] = min(row[c], 1.0) if row[c] >= threshold else 0.0
