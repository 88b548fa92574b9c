"""Compiled cosines. Unit vectors are stored as float32, and every sum is taken in float64."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from online_tk.jit.compiled import compiled, reduction
from online_tk.utils.arrays import Floats, Ints

Singles = NDArray[np.float32]

TILE = 12  # `sweep` cuts the stored vectors into three or four equal runs.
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


@compiled
def sweep(
    queries: Floats, stored: Singles, size: int, threshold: float, out: Floats, rows: Ints
) -> None:
    """out[rows[i], c] = the clipped cosine of queries[i] and stored[c], for each c below `size`.

    `stored` has whole tiles. Up to three queries share each reading of it.
    """
    stored = stored[: (size + TILE - 1) // TILE * TILE]
    sums = np.empty((3, len(stored)))
    done = 0
    while done < len(queries):
        left = len(queries) - done
        count = 2 if left == 4 else min(left, 3)
        if count == 1:
            _sweep_one(queries[done], stored, sums[0])
        elif count == 2:
            _sweep_two(queries[done:], stored, sums)
        else:
            _sweep_three(queries[done:], stored, sums)
        for i in range(count):
            row = out[rows[done + i]]
            values = sums[i]
            for c in range(size):
                row[c] = min(values[c], 1.0) if values[c] >= threshold else 0.0
        done += count


# The three loops below take the same dot products, and are written out so that every running sum
# stays in a register. They follow several distant runs of `stored` side by side, because the
# processor fetches long runs ahead of their use, and does not do so for neighbouring rows.


@reduction
def _sweep_one(query: Floats, stored: Singles, sums: Floats) -> None:
    run = len(stored) // 4
    for c0 in range(run):
        c1, c2, c3 = c0 + run, c0 + 2 * run, c0 + 3 * run
        a0 = a1 = a2 = a3 = 0.0
        for d in range(stored.shape[1]):
            a = query[d]
            s0, s1, s2, s3 = stored[c0, d], stored[c1, d], stored[c2, d], stored[c3, d]
            a0, a1, a2, a3 = a0 + a * s0, a1 + a * s1, a2 + a * s2, a3 + a * s3
        sums[c0], sums[c1], sums[c2], sums[c3] = a0, a1, a2, a3


@reduction
def _sweep_two(queries: Floats, stored: Singles, sums: Floats) -> None:
    run = len(stored) // 4
    for c0 in range(run):
        c1, c2, c3 = c0 + run, c0 + 2 * run, c0 + 3 * run
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
        for d in range(stored.shape[1]):
            a, b = queries[0, d], queries[1, d]
            s0, s1, s2, s3 = stored[c0, d], stored[c1, d], stored[c2, d], stored[c3, d]
            a0, a1, a2, a3 = a0 + a * s0, a1 + a * s1, a2 + a * s2, a3 + a * s3
            b0, b1, b2, b3 = b0 + b * s0, b1 + b * s1, b2 + b * s2, b3 + b * s3
        sums[0, c0], sums[0, c1], sums[0, c2], sums[0, c3] = a0, a1, a2, a3
        sums[1, c0], sums[1, c1], sums[1, c2], sums[1, c3] = b0, b1, b2, b3


@reduction
def _sweep_three(queries: Floats, stored: Singles, sums: Floats) -> None:
    run = len(stored) // 3
    for c0 in range(run):
        c1, c2 = c0 + run, c0 + 2 * run
        a0 = a1 = a2 = b0 = b1 = b2 = e0 = e1 = e2 = 0.0
        for d in range(stored.shape[1]):
            a, b, e = queries[0, d], queries[1, d], queries[2, d]
            s0, s1, s2 = stored[c0, d], stored[c1, d], stored[c2, d]
            a0, a1, a2 = a0 + a * s0, a1 + a * s1, a2 + a * s2
            b0, b1, b2 = b0 + b * s0, b1 + b * s1, b2 + b * s2
            e0, e1, e2 = e0 + e * s0, e1 + e * s1, e2 + e * s2
        sums[0, c0], sums[0, c1], sums[0, c2] = a0, a1, a2
        sums[1, c0], sums[1, c1], sums[1, c2] = b0, b1, b2
        sums[2, c0], sums[2, c1], sums[2, c2] = e0, e1, e2
