"""The indexes of a tree kernel: one DAG for all the supports."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from online_tk.dag.graph import MAX_SELF_KERNEL, Dag
from online_tk.dag.layout import COMPARE, MEASURE, NO_WORDS, NORMALIZE, READ_ROW, READ_SCORES, Words
from online_tk.jit.bare import Bundle
from online_tk.kernels.indexes.base import NormalizedIndex, Probe, RowIndex
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError

# A weight for each DAG node and output takes gigabytes at 1,000 outputs. With more outputs than
# this, the DAG has no weights, and a score is the weighted kernel row.
MANY_OUTPUTS = 128
_ABSENT = bytes(4)  # A packed tree with no nodes.
_NOTHING = np.zeros(0)
_ROW = MEASURE | COMPARE | READ_ROW
_SCORES = MEASURE | COMPARE | READ_SCORES


class WordSource(Protocol):
    """Knows the words of the stored trees, where words match by similarity."""

    def read(self, tree: Tree) -> Any: ...

    def compare(self, reading: Any, tasks: int) -> Words: ...

    def acquire(self, reading: Any) -> Words: ...

    def release(self, tree: Tree) -> None: ...

    @property
    def nbytes(self) -> int: ...


class TreeProbe(Probe):
    """`data` is the tree, `result` the sums of its pass, and `reading` that of its words, if any.

    Under normalisation it has a `scale` or, if it is too large for one, a `log_norm`.
    """

    __slots__ = ("log_norm", "reading", "scale")

    def __init__(self, diagonal: float, tree: Tree | None, reading: Any, sums: Any) -> None:
        self.diagonal = diagonal
        self.data = tree
        self.result = sums
        self.reading = reading
        self.scale = self.log_norm = 0.0


class DagIndex(RowIndex):
    """Scores, and kernel rows, from one Δ pass over the DAG. An absent tree is the view None."""

    def __init__(self, dag: Dag, words: WordSource | None = None) -> None:
        super().__init__()
        self.dag = dag
        self._words: Any = words
        self._trees: list[Tree | None] = []  # Kept only if there are words to release.
        self.by_node = True  # Whether the DAG has the weights too.

    def run(self, view: Tree | None, tasks: int, out: Floats = _NOTHING) -> TreeProbe:
        """Make one call of `Dag.run`. Its values may have overflowed."""
        reading = None
        words = NO_WORDS
        if self._words is not None and view is not None:
            reading = self._words.read(view)
            words = self._words_of(reading, tasks)
        diagonal, sums = self.dag.run(_ABSENT if view is None else view.packed, words, tasks, out)
        return TreeProbe(diagonal, view, reading, sums if tasks & COMPARE else None)

    def _words_of(self, reading: Any, tasks: int) -> Bundle[Words]:
        return NO_WORDS if reading is None else Bundle(self._words.compare(reading, tasks))

    def probe(self, view: Tree | None) -> Probe:
        return _checked(self.run(view, MEASURE))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        scores = np.empty(self.dag.n_outputs)
        probe = _checked(self.run(view, _SCORES, scores))
        return probe, scores if self.by_node else self.score(probe)

    def compare(self, view: Tree | None) -> tuple[Probe, Floats]:
        row = np.empty(self.size)
        return _checked(self.run(view, _ROW, row)), row

    def row(self, probe: Any) -> Floats:
        return self.dag.read(self._sums(probe), READ_ROW, 1.0, self.size)

    def score(self, probe: Any, scale: float = 1.0) -> Floats:
        if not self.by_node:
            return super().score(probe) * scale
        return self.dag.read(self._sums(probe), READ_SCORES, scale, self.dag.n_outputs)

    def _sums(self, probe: TreeProbe) -> Floats:
        if probe.result is None:
            packed = _ABSENT if probe.data is None else probe.data.packed
            words = self._words_of(probe.reading, COMPARE)
            probe.result = self.dag.run(packed, words, COMPARE, _NOTHING)[1]
        return probe.result

    def log_diagonal(self, probe: TreeProbe) -> float:
        """log K(x, x), in numbers that do not overflow."""
        return self.dag.log_diagonal(probe.data.packed, self._words_of(probe.reading, MEASURE))

    def log_values(self, probe: TreeProbe, slots: Ints) -> Floats:
        """The same for the row's values in these slots."""
        return self.dag.log_row(probe.data.packed, self._words_of(probe.reading, COMPARE), slots)

    def append(self, probe: Any) -> None:
        tree = probe.data
        words = NO_WORDS if probe.reading is None else Bundle(self._words.acquire(probe.reading))
        self.dag.append(_ABSENT if tree is None else tree.packed, words, probe.scale)
        if self._words is not None:
            self._trees.append(tree)
        super().append(probe)

    def remove(self, slot: int) -> None:
        self.dag.remove(slot)
        if self._words is not None:
            if (tree := self._trees[slot]) is not None:
                self._words.release(tree)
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
        words = 0 if self._words is None else self._words.nbytes + sys.getsizeof(self._trees)
        return super().nbytes + self.dag.nbytes + words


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

    @property
    def scales(self) -> Floats:
        return self.inner.dag.store.arrays.scales[: self.inner.size]

    def probe(self, view: Tree | None) -> Probe:
        return self._normalized(self.inner.run(view, MEASURE))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        inner = self.inner
        scores = np.empty(inner.dag.n_outputs)
        probe = self._normalized(inner.run(view, _SCORES | NORMALIZE, scores))
        if self._giants or probe.log_norm or not inner.by_node:
            return probe, self.score(probe)
        return probe, scores

    def compare(self, view: Tree | None) -> tuple[Probe, Floats]:
        row = np.empty(self.inner.size)
        probe = self._normalized(self.inner.run(view, _ROW | NORMALIZE, row))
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
            probe.log_norm = self.inner.log_diagonal(probe) / 2
        probe.diagonal = 1.0
        return probe

    def row(self, probe: Any) -> Floats:
        row = self.inner.row(probe)
        if not self._giants and not probe.log_norm:
            return row * probe.scale * self.scales
        with np.errstate(divide="ignore", invalid="ignore", under="ignore"):
            logs = np.log(row)
            if len(overflowed := np.flatnonzero(~np.isfinite(row))):
                logs[overflowed] = self.inner.log_values(probe, overflowed)
            log_scales = np.log(self.scales)
            for slot, giant in self._giants.items():
                log_scales[slot] = -giant.log_norm
            log_scale = -probe.log_norm if probe.log_norm else np.log(probe.scale)
            return np.exp(logs + log_scale + log_scales)

    def score(self, probe: Any) -> Floats:
        if not self._giants and not probe.log_norm:
            return self.inner.score(probe, probe.scale)
        row = self.row(probe)
        unscaled = np.divide(row, self.scales, np.zeros(len(row)), where=self.scales > 0.0)
        scores = self.inner.weigh(unscaled)
        for slot, giant in self._giants.items():
            scores += row[slot] * giant.weights
        return scores

    def append(self, probe: Any) -> None:
        if probe.log_norm:
            self._giants[self.inner.size] = _Giant(probe.log_norm, np.zeros(self._n_outputs))
        self.inner.append(probe)

    def remove(self, slot: int) -> None:
        self.inner.remove(slot)
        if self._giants:
            self._giants.pop(slot, None)
            if self.inner.size in self._giants:
                self._giants[slot] = self._giants.pop(self.inner.size)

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
