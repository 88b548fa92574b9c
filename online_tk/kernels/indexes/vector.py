"""The index of the vector kernels: an inverted index for dicts, a matrix for dense vectors."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from online_tk.features.rarity import Keys
from online_tk.features.vectors import VectorView, unpack
from online_tk.kernels.indexes.base import CountingVocabulary, Probe, RowIndex, check_diagonal
from online_tk.kernels.indexes.postings import HashedIndex
from online_tk.utils.arrays import Floats, resized, with_room
from online_tk.utils.errors import InputError

_BLOCK = 1 << 16


class Vector(NamedTuple):
    names: tuple[Hashable, ...] | None  # None for a dense vector.
    values: Floats
    square: float


class VectorIndex(RowIndex):
    """A kernel that is a function of x · z. `formula` may overwrite the array that it is given.

    The supports are all dicts or all dense vectors of one length. An empty dict, which is the zero
    vector, and an absent one go with either.
    """

    def __init__(self, formula: Callable[[Floats], Floats]) -> None:
        super().__init__()
        self._formula = formula
        self._postings = HashedIndex(np.float64)
        self._vocabulary = CountingVocabulary()
        self._names: list[tuple[Hashable, ...] | None] = []  # None for a dense vector.
        self._matrix = np.zeros((0, 0))
        self._squares = np.zeros(0)
        self._is_absent = np.zeros(0, np.bool_)
        self._n_dense = 0

    def probe(self, view: VectorView) -> Probe:
        if view is None:
            return Probe(0.0, None)
        names, values = (
            (None, unpack(view)) if isinstance(view, bytes) else (view[0], unpack(view[1]))
        )
        self._check_shape(names, values)
        with np.errstate(over="ignore"):
            square = check_diagonal(float(values @ values), "scale the features down")
            diagonal = check_diagonal(self._diagonal(square), "scale the features down")
        return Probe(diagonal, Vector(names, values, square))

    def _check_shape(self, names: tuple[Hashable, ...] | None, values: Floats) -> None:
        width = self._matrix.shape[1]
        if names is None and self._vocabulary:
            raise InputError("this is a dense vector, but the others are dicts of features")
        if names and width:
            raise InputError("this is a dict of features, but the others are dense vectors")
        if names is None and width not in (0, len(values)):
            raise InputError(f"this vector has {len(values)} entries, but the others have {width}")

    def _diagonal(self, square: float) -> float:
        return float(self._formula(np.array([square]))[0])

    def _row(self, x: Vector) -> Floats:
        return self._formula(self._dots(x))

    def _dots(self, x: Vector) -> Floats:
        if x.names is not None:
            return self._postings.row(Probe(0.0, (self._keys_of(x.names), x.values)))
        return self._matrix[: self.size] @ x.values if self._n_dense else np.zeros(self.size)

    def _keys_of(self, names: tuple[Hashable, ...]) -> Keys:
        return _keys(self._vocabulary.number(names)[0])

    def row(self, probe: Probe) -> Floats:
        if probe.data is None:
            return np.zeros(self.size)
        if probe.result is None:
            probe.result = self._row(probe.data)
            probe.result[self._is_absent[: self.size]] = 0.0
        return probe.result.copy()

    def append(self, probe: Probe) -> None:
        slot = self.size
        super().append(probe)
        names, values, square = probe.data or Vector((), unpack(b""), 0.0)
        self._squares = with_room(self._squares, self.size)
        self._is_absent = with_room(self._is_absent, self.size)
        self._squares[slot] = square
        self._names.append(names)
        self._is_absent[slot] = probe.data is None
        self._n_dense += names is None
        self._postings.append(Probe(0.0, (_keys(self._vocabulary.acquire(names or ())), values)))
        if names is None and self._n_dense == 1:
            self._matrix = resized(self._matrix, self.size, len(values))
        if self._n_dense:
            self._matrix = with_room(self._matrix, self.size)
            self._matrix[slot] = values if names is None else 0.0

    def remove(self, slot: int) -> None:
        super().remove(slot)
        self._postings.remove(slot)
        self._vocabulary.release(self._names[slot] or ())
        self._n_dense -= self._names[slot] is None
        self._names[slot] = self._names[-1]
        self._names.pop()
        for column in (self._squares, self._is_absent):
            column[slot] = column[self.size]
        if self._n_dense:
            self._matrix[slot] = self._matrix[self.size]
        else:
            self._matrix = np.zeros((0, 0))

    @property
    def nbytes(self) -> int:
        parts = self._matrix, self._squares, self._is_absent, self._postings, self._vocabulary
        return super().nbytes + sum(part.nbytes for part in parts)


def _keys(numbers: list[int]) -> Keys:
    """A key of its own for each number, and far from that of the next."""
    return (np.array(numbers, np.uint32) * np.uint32(0x9E3779B1)).view(np.int32)


class GaussianIndex(VectorIndex):
    """exp(−γ · ‖x − z‖²)."""

    def __init__(self, gamma: float) -> None:
        super().__init__(lambda distances: np.exp(-gamma * distances))
        self._gamma = gamma

    def _diagonal(self, square: float) -> float:
        return 1.0

    def _row(self, x: Vector) -> Floats:
        # Far from the origin (a timestamp is enough), ‖x‖² + ‖z‖² − 2 x·z cancels to noise.
        if self._gamma * x.square > 1e4:
            distances = self._distances(x)
        else:
            distances = self._dots(x)
            distances *= -2.0
            distances += self._squares[: self.size]
            distances += x.square
            np.maximum(distances, 0.0, out=distances)
        with np.errstate(over="ignore", under="ignore"):
            return self._formula(distances)

    def _distances(self, x: Vector) -> Floats:
        if x.names is not None:
            return self._postings.distances(self._keys_of(x.names), x.values)
        distances = np.full(self.size, x.square)
        if self._n_dense:
            step = max(1, _BLOCK // len(x.values))
            for start in range(0, self.size, step):
                block = slice(start, min(start + step, self.size))
                differences = self._matrix[block] - x.values
                distances[block] = np.einsum("ij,ij->i", differences, differences)
        return distances
