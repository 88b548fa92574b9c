"""Similarity as a cosine. Unit vectors are stored as float32, and sums are taken in float64."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from online_tk.jit.compiled import compiled, reduction
from online_tk.kernels.similarity.base import Similarity, WordIndex
from online_tk.kernels.similarity.table import Singles, VectorTable
from online_tk.utils.arrays import Floats, Ints, resized

TILE = 3  # `_sweep` compares this many queries with this many stored vectors at once.
LANES = 16  # Vectors are padded with zeros to a multiple of this, so loops have no scalar tail.


class Cosine(Similarity):
    """The cosine of two rows of a table, after subtracting a fixed mean."""

    table: VectorTable
    mean: Floats

    def units(self, labels: Sequence[str]) -> Floats:
        rows = np.array([self.table.find(label) for label in labels], np.int64)
        return _unit_vectors(self.table.matrix, rows, self.mean)

    def _among(self, labels: Sequence[str], groups: Ints) -> Floats:
        return _cosines(self.units(labels), groups, self.threshold)

    def word_index(self) -> WordIndex:
        return _CosineIndex(self)

    def identity(self) -> Hashable:
        return self.table.fingerprint, self.mean.tobytes()

    def __contains__(self, word: object) -> bool:
        """Whether the table has a vector for the word."""
        return isinstance(word, str) and self.table.find(word) >= 0


class _CosineIndex(WordIndex):
    def __init__(self, similarity: Cosine) -> None:
        super().__init__()
        self._similarity = similarity
        size = _padded(len(similarity.mean), LANES)
        self._units = np.zeros((0, size), np.float32)

    def _put(self, column: int, label: str) -> None:
        if column >= len(self._units):
            self._units = resized(self._units, _padded(column * 3 // 2 + 1, TILE))
        self._units[column] = self._similarity.units([label])[0]

    def compare(self, labels: Sequence[str], out: Floats, rows: Ints) -> None:
        queries = resized(self._similarity.units(labels), _padded(len(labels), TILE))
        _sweep(queries, self._units, self.size, self._similarity.threshold, out, rows)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._units.nbytes


def _padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@compiled
def _unit_vectors(matrix: Singles, rows: Ints, mean: Floats) -> Floats:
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
def _cosines(units: Floats, groups: Ints, threshold: float) -> Floats:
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
def _sweep_tile(queries: Floats, stored: Singles, sums: Floats) -> None:
    """The dot products of three queries with each stored vector.

    It is written out so that nine running sums stay in registers, which more than doubles its
    speed. It follows three distant runs of `stored` side by side, because the processor fetches
    long runs ahead of their use, and does not do so for neighbouring rows.
    """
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


@compiled
def _sweep(
    queries: Floats, stored: Singles, size: int, threshold: float, out: Floats, rows: Ints
) -> None:
    """out[rows[i], c] = the clipped cosine of queries[i] and stored[c], for each c below `size`.

    Both come in whole tiles.
    """
    stored = stored[: (size + TILE - 1) // TILE * TILE]
    sums = np.empty((TILE, len(stored)))
    for i in range(len(rows)):
        if i % TILE == 0:
            _sweep_tile(queries[i:], stored, sums)
        row = out[rows[i]]
        values = sums[i % TILE]
        for c in range(size):
            row[c] = min(values[c], 1.0) if values[c] >= threshold else 0.0
