"""The indexes of a tree kernel: one DAG for all the supports."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_tk.dag.graph import MAX_SELF_KERNEL, NO_WORDS, NOTHING, Dag
from online_tk.dag.layout import COMPARE, MEASURE
from online_tk.kernels.indexes.base import NormalizedIndex, Probe, RowIndex
from online_tk.kernels.indexes.encoding import Encoder, TreeProbe, pack
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError

# A weight for each DAG node and output takes gigabytes at 1,000 outputs. With more outputs than
# this, the DAG has no weights, and a score is the weighted kernel row.
MANY_OUTPUTS = 128
_ABSENT = pack([[], []])
_BOTH = MEASURE | COMPARE


class DagIndex(RowIndex):
    """Scores, and kernel rows, from one Δ pass over the DAG. An absent tree is the view None."""

    def __init__(self, dag: Dag, encoder: Encoder) -> None:
        super().__init__()
        self.dag = dag
        self.encoder = encoder
        self._trees: list[Tree | None] = []
        self.by_node = True  # Whether the DAG has the weights too.

    def run(
        self, view: Tree | None, tasks: int, scales: Floats = NOTHING, row: Floats = NOTHING
    ) -> TreeProbe:
        """Encode a tree, and make one call of `Dag.run`. Its values may have overflowed."""
        if view is None:
            row[:] = 0.0
            probe = TreeProbe(0.0, None)
            probe.result = NOTHING
            return probe
        probe = self.encoder.encode(view)
        if tasks == MEASURE:
            probe.diagonal = self.dag.run(probe.array, probe.among, NO_WORDS, tasks, scales, row)[0]
            return probe
        sigma = self.encoder.similarities(probe.words) if probe.words else NO_WORDS
        probe.diagonal, probe.result = self.dag.run(
            probe.array, probe.among, sigma, tasks, scales, row
        )
        return probe

    def probe(self, view: Tree | None) -> Probe:
        return _checked(self.run(view, MEASURE))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        probe = _checked(self.run(view, _BOTH))
        return probe, self.score(probe)

    def compare(self, view: Tree | None) -> tuple[Probe, Floats]:
        row = np.empty(self.size)
        return _checked(self.run(view, _BOTH, NOTHING, row)), row

    def row(self, probe: Any) -> Floats:
        if probe.result is not None:
            return self.dag.row(probe.result)
        row = np.empty(self.size)
        self._complete(probe, row)
        return row

    def score(self, probe: Any, scale: float = 1.0) -> Floats:
        if not self.by_node:
            return super().score(probe) * scale
        if probe.result is None:
            self._complete(probe, NOTHING)
        return self.dag.scores(probe.result, scale)

    def log_row(self, probe: TreeProbe) -> Floats:
        """The logarithm of the row, which does not overflow."""
        row = self.row(probe)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(row)
        overflowed = np.flatnonzero(~np.isfinite(row))
        if len(overflowed):
            sigma = self.encoder.similarities(probe.words)
            logs[overflowed] = self.dag.log_row(probe.array, sigma, overflowed)
        return logs

    def _complete(self, probe: TreeProbe, row: Floats) -> None:
        sigma = self.encoder.similarities(probe.words)
        probe.result = self.dag.run(probe.array, NO_WORDS, sigma, COMPARE, NOTHING, row)[1]

    def append(self, probe: Any) -> None:
        array = _ABSENT if probe.data is None else self.encoder.acquire(probe)
        self.dag.append(array, self.encoder.vocabulary.limit)
        self._trees.append(probe.data)
        super().append(probe)

    def remove(self, slot: int) -> None:
        freed = self.dag.remove(slot)
        if (tree := self._trees[slot]) is not None:
            self.encoder.release(tree, freed)
        self._trees[slot] = self._trees[-1]
        self._trees.pop()
        super().remove(slot)

    def reset(self, n_outputs: int) -> None:
        super().reset(n_outputs)
        self.by_node = n_outputs <= MANY_OUTPUTS
        self.dag.reset(n_outputs if self.by_node else 0)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        super().reweight(slots, changes)
        self.dag.reweight(slots, changes)

    @property
    def n_nodes(self) -> int:
        return self.dag.n_nodes

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.dag.nbytes + self.encoder.nbytes + sys.getsizeof(self._trees)


def _checked(probe: Probe) -> Probe:
    if not probe.diagonal <= MAX_SELF_KERNEL:
        raise InputError(
            f"the tree's kernel with itself is above {MAX_SELF_KERNEL:g} before it is normalised: "
            "lower `lam`"
        )
    return probe


@dataclass
class _Giant:
    """A support whose norm is too large to divide its weights by."""

    log_norm: float
    weights: Floats


class NormalizedDagIndex(NormalizedIndex):
    """A normalised tree kernel, in one compiled call, and for trees of any norm.

    A tree whose K(x, x) is above `MAX_SELF_KERNEL` has the scale 0, so the inner index gives it no
    weight. While one is compared or stored, values are normalised through their logarithms.
    """

    inner: DagIndex

    def __init__(self, inner: DagIndex) -> None:
        super().__init__(inner)
        self._giants: dict[int, _Giant] = {}
        self._n_outputs = 0

    def probe(self, view: Tree | None) -> Probe:
        return self._normalized(self.inner.run(view, MEASURE))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        probe = self._normalized(self.inner.run(view, _BOTH))
        if probe.scale and self.inner.by_node and not self._giants:
            return probe, self.inner.dag.scores(probe.result, probe.scale)
        return probe, self.score(probe)

    def compare(self, view: Tree | None) -> tuple[Probe, Floats]:
        row = np.empty(self._size)
        probe = self._normalized(self.inner.run(view, _BOTH, self._scales, row))
        if self._giants or probe.log_norm:
            return probe, self.row(probe)
        return probe, row

    def _normalized(self, probe: TreeProbe) -> TreeProbe:
        diagonal = probe.diagonal
        if diagonal == 0.0:
            return probe
        if diagonal <= MAX_SELF_KERNEL:
            probe.scale = 1.0 / math.sqrt(diagonal)
        elif math.isfinite(diagonal):
            probe.log_norm = math.log(diagonal) / 2
        else:
            probe.log_norm = self.inner.dag.log_diagonal(probe.array, probe.among) / 2
        probe.diagonal = 1.0
        return probe

    def row(self, probe: Any) -> Floats:
        if not self._giants and not probe.log_norm:
            return self.inner.row(probe) * probe.scale * self.scales
        with np.errstate(divide="ignore", under="ignore"):
            log_scales = np.log(self.scales)
            for slot, giant in self._giants.items():
                log_scales[slot] = -giant.log_norm
            log_scale = -probe.log_norm if probe.log_norm else np.log(probe.scale)
            return np.exp(self.inner.log_row(probe) + log_scale + log_scales)

    def score(self, probe: Any) -> Floats:
        if not self._giants and not probe.log_norm:
            return self.inner.score(probe, probe.scale)
        row = self.row(probe)
        unscaled = np.divide(row, self.scales, np.zeros(self._size), where=self.scales > 0.0)
        scores = self.inner.weigh(unscaled)
        for slot, giant in self._giants.items():
            scores += row[slot] * giant.weights
        return scores

    def append(self, probe: Any) -> None:
        self.inner.append(probe)
        if probe.log_norm:
            self._giants[self._size] = _Giant(probe.log_norm, np.zeros(self._n_outputs))
        self._append_scale(probe.scale)

    def remove(self, slot: int) -> None:
        super().remove(slot)
        if self._giants:
            self._giants.pop(slot, None)
            if self._size in self._giants:
                self._giants[slot] = self._giants.pop(self._size)

    def reset(self, n_outputs: int) -> None:
        super().reset(n_outputs)
        self._n_outputs = n_outputs
        for giant in self._giants.values():
            giant.weights = np.zeros(n_outputs)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        super().reweight(slots, changes)
        if self._giants:
            for slot, change in zip(slots.tolist(), changes, strict=True):
                if slot in self._giants:
                    self._giants[slot].weights += change
