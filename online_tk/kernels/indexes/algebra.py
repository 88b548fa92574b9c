"""The indexes of sums, products and powers, each made of its parts' indexes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.kernels.indexes.base import Index, Probe, RowIndex, check_diagonal
from online_tk.utils.arrays import Floats, Ints

_ADVICE = "normalise its parts, or lower their weights or exponents"
_CONSTANT = Probe(1.0, None)


class ConstantIndex(Index):
    """1 for every pair. The score is the total weight."""

    def __init__(self) -> None:
        self._size = 0
        self._totals = np.zeros(0)

    def probe(self, view: Any) -> Probe:
        return _CONSTANT

    def row(self, probe: Probe) -> Floats:
        return np.ones(self._size)

    def score(self, probe: Probe) -> Floats:
        return self._totals.copy()

    def append(self, probe: Probe) -> None:
        self._size += 1

    def remove(self, slot: int) -> None:
        self._size -= 1
        if not self._size:
            self._totals[:] = 0.0

    def reset(self, n_outputs: int) -> None:
        self._totals = np.zeros(n_outputs)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        self._totals += changes.sum(axis=0)

    @property
    def nbytes(self) -> int:
        return self._totals.nbytes


class SumIndex(Index):
    """Σ weight · K. Each part holds the supports' weights, so its own shortcut gives the score."""

    def __init__(self, parts: Sequence[Index], weights: Sequence[float]) -> None:
        self.parts = parts
        self._weights = weights

    def probe(self, view: Any) -> Probe:
        return self._probe([part.probe(seen) for part, seen in zip(self.parts, view, strict=True)])

    def evaluate(self, view: Any) -> tuple[Probe, Floats]:
        both = [part.evaluate(seen) for part, seen in zip(self.parts, view, strict=True)]
        probes, scores = zip(*both, strict=True)
        return self._probe(probes), self._total(scores)

    def compare(self, view: Any) -> tuple[Probe, Floats]:
        both = [part.compare(seen) for part, seen in zip(self.parts, view, strict=True)]
        probes, rows = zip(*both, strict=True)
        return self._probe(probes), self._total(rows)

    def _probe(self, probes: Sequence[Probe]) -> Probe:
        diagonal = 0.0
        for weight, probe in zip(self._weights, probes, strict=True):
            diagonal += weight * probe.diagonal
        return Probe(check_diagonal(diagonal, _ADVICE), probes)

    def row(self, probe: Probe) -> Floats:
        return self._total([part.row(p) for part, p in zip(self.parts, probe.data, strict=True)])

    def score(self, probe: Probe) -> Floats:
        return self._total([part.score(p) for part, p in zip(self.parts, probe.data, strict=True)])

    def _total(self, arrays: Sequence[Floats]) -> Floats:
        total = arrays[0]
        for weight, array in zip(self._weights, arrays, strict=True):
            if weight != 1.0:
                array *= weight
            if array is not total:
                total += array
        return total


class ProductIndex(RowIndex):
    """(Π K)^exponent, from the parts' rows. The parts hold no weights."""

    def __init__(self, parts: Sequence[Index], exponent: int) -> None:
        super().__init__()
        self.parts = parts
        self._exponent = exponent

    def probe(self, view: Any) -> Probe:
        return self._probe([part.probe(seen) for part, seen in zip(self.parts, view, strict=True)])

    def evaluate(self, view: Any) -> tuple[Probe, Floats]:
        probe, row = self.compare(view)
        probe.result = row
        return probe, self.weigh(row)

    def compare(self, view: Any) -> tuple[Probe, Floats]:
        both = [part.compare(seen) for part, seen in zip(self.parts, view, strict=True)]
        probes, rows = zip(*both, strict=True)
        return self._probe(probes), self._product(*rows)

    def _probe(self, probes: Sequence[Probe]) -> Probe:
        diagonal = 1.0
        for probe in probes:
            diagonal *= float(probe.diagonal)
        try:
            diagonal **= self._exponent
        except OverflowError:
            diagonal = math.inf
        return Probe(check_diagonal(diagonal, _ADVICE), probes)

    def row(self, probe: Probe) -> Floats:
        if probe.result is None:
            rows = (part.row(p) for part, p in zip(self.parts, probe.data, strict=True))
            probe.result = self._product(*rows)
        return probe.result.copy()

    def _product(self, row: Floats, *others: Floats) -> Floats:
        for other in others:
            row *= other
        return row if self._exponent == 1 else power(row, self._exponent)


def power(values: Floats, exponent: int) -> Floats:
    """`values ** exponent` by squaring, which is many times quicker than numpy's call to pow."""
    result = values
    for bit in f"{exponent:b}"[1:]:
        result = result * result
        if bit == "1":
            result *= values
    return result
