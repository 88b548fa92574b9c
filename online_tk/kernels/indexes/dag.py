"""The indexes of a tree kernel: one DAG for all the supports."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from online_tk.dag import extended, layout, passes, store
from online_tk.dag.layout import COMPARE, MEASURE, NO_WORDS, NORMALIZE, READ_ROW, READ_SCORES, Words
from online_tk.jit.bare import Bundle
from online_tk.kernels.indexes.base import MAX_SELF_KERNEL, NormalizedIndex, Probe, RowIndex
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


@dataclass(slots=True, eq=False)
class TreeProbe(Probe):
    """`data` is the tree, `result` the sums of its pass, and `reading` that of its words, if any.

    Under normalisation it has a `scale`, as the stored trees do.
    """

    reading: Any = None
    scale: float = 0.0


class DagIndex(RowIndex):
    """Scores, and kernel rows, from one Δ pass over the DAG. An absent tree is the view None.

    `family` is the module of the pass, `subset` or `partial`, and `settings` its parameters.
    """

    def __init__(self, family: ModuleType, settings: Floats, words: WordSource | None) -> None:
        super().__init__()
        self.dag = Bundle(layout.new_store(settings))
        self.n_weights = 0  # Of each node.
        self._family = family  # Not its function: River measures all that a model refers to.
        self._by_label: bool = family.BY_LABEL
        self._words: Any = words
        self._trees: list[Tree | None] = []  # Kept only if there are words to release.

    def run(
        self, view: Tree | None, tasks: int, out: Floats = _NOTHING, reading: Any = None
    ) -> TreeProbe:
        """One compiled call, with a row or scores into `out`. Its values may have overflowed."""
        words = NO_WORDS
        if self._words is not None and view is not None:
            reading = reading or self._words.read(view)
            words = Bundle(self._words.compare(reading, tasks))
        packed = _ABSENT if view is None else view.packed
        try:
            diagonal, sums = self._family.run(self.dag.handle, packed, words.handle, tasks, out)
        except SystemError as error:
            # What a signal handler raises, as for Ctrl-C, comes wrapped from numba's tuple result.
            raise error.__cause__ or error from None
        if diagonal == -1.0 or sums.size == layout.REFUSED:
            raise InputError(
                f"the tree has so many nodes with the same label as the supports' that comparing "
                f"them needs over {8 * layout.MAX_CELLS >> 30} GiB, which is the limit: set a "
                "smaller `budget`, or cut the trees with `max_depth`"
            )
        return TreeProbe(diagonal, view, sums if tasks & COMPARE else None, reading)

    def probe(self, view: Tree | None) -> Probe:
        return _checked(self.run(view, MEASURE))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        scores = np.empty(self.n_weights)
        probe = _checked(self.run(view, _SCORES, scores))
        return probe, scores if self.n_weights else self.score(probe)

    def compare(self, view: Tree | None) -> tuple[Probe, Floats]:
        row = np.empty(self.size)
        return _checked(self.run(view, _ROW, row)), row

    def row(self, probe: Any) -> Floats:
        return self._read(probe, READ_ROW, np.empty(self.size))

    def score(self, probe: Any) -> Floats:
        if not self.n_weights:
            return super().score(probe)
        return self._read(probe, READ_SCORES, np.empty(self.n_weights))

    def _read(self, probe: TreeProbe, task: int, out: Floats) -> Floats:
        if probe.result is None:
            probe.result = self.run(probe.data, COMPARE | task, out, probe.reading).result
        else:
            passes.read(self.dag.handle, probe.result, task, out)
        return out

    def log_row(self, probe: TreeProbe, slots: Ints) -> Floats:
        """log K(x, z) for the trees in these slots, in numbers that do not overflow."""
        return self.logs(probe.data.packed, self._words_of(probe, COMPARE), slots)

    def log_diagonal(self, probe: TreeProbe) -> float:
        """The same for K(x, x), from a DAG of x alone."""
        alone = DagIndex(self._family, self.dag.arrays.settings, None)
        words = self._words_of(probe, MEASURE)
        alone.insert(probe.data.packed, words, 0.0)
        return alone.logs(probe.data.packed, words, np.zeros(1, np.int64)).item()

    def logs(self, tree: bytes, words: Bundle[Words], slots: Ints) -> Floats:
        trees = self.dag.arrays.trees[slots]
        return extended.log_row(self.dag.handle, self._by_label, tree, words.handle, trees)

    def _words_of(self, probe: TreeProbe, task: int) -> Bundle[Words]:
        return Bundle(self._words.compare(probe.reading, task)) if probe.reading else NO_WORDS

    def append(self, probe: Any) -> None:
        tree = probe.data
        words = NO_WORDS if probe.reading is None else Bundle(self._words.acquire(probe.reading))
        self.insert(_ABSENT if tree is None else tree.packed, words, probe.scale)
        if self._words is not None:
            self._trees.append(tree)
        super().append(probe)

    def insert(self, tree: bytes, words: Bundle[Words], scale: float) -> None:
        slot = self.size
        while not store.insert(self.dag.handle, self._by_label, tree, words.handle, scale, slot):
            self.dag = Bundle(store.roomier(self.dag.arrays, tree, slot))
        if self.n_weights and not store.accommodate(self.dag.handle, slot):
            self._repack(self.dag.arrays.weights)

    def remove(self, slot: int) -> None:
        super().remove(slot)
        store.remove(self.dag.handle, self._by_label, slot, self.size)
        if self._words is not None:
            if (tree := self._trees[slot]) is not None:
                self._words.release(tree)
            self._trees[slot] = self._trees[-1]
            self._trees.pop()

    def reset(self, n_outputs: int) -> None:
        super().reset(n_outputs)
        self.n_weights = n_outputs if n_outputs <= MANY_OUTPUTS else 0
        self._repack(np.zeros((0, self.n_weights)))

    def _repack(self, weights: Floats) -> None:
        old = self.dag.arrays
        self.dag = Bundle(old._replace(weights=store.repack(old.graph.groups, weights)))

    def reweight(self, slots: Ints, changes: Floats) -> None:
        super().reweight(slots, changes)
        if self.n_weights:
            store.spread(
                self.dag.handle, np.ascontiguousarray(slots), np.ascontiguousarray(changes)
            )

    @property
    def n_nodes(self) -> int:
        return self.dag.arrays.graph.nodes.item(0, layout.ENTRIES)

    @property
    def nbytes(self) -> int:
        (*tables, pool), *others = self.dag.arrays
        arrays = *tables, pool[: layout.POOL_HEAD + pool[0]], *others
        words = 0 if self._words is None else self._words.nbytes + sys.getsizeof(self._trees)
        return super().nbytes + sum(array.nbytes for array in arrays) + words


def _checked(probe: Probe) -> Probe:
    if not probe.diagonal <= MAX_SELF_KERNEL:
        raise InputError(
            f"the tree's kernel with itself is above {MAX_SELF_KERNEL:g} before it is normalised: "
            "lower `lam`"
        )
    return probe


class NormalizedDagIndex(NormalizedIndex):
    """A normalised tree kernel, in one compiled call, and for trees of any norm.

    A tree whose K(x, x) is above `MAX_SELF_KERNEL` is a giant. Its weights are not divided by its
    norm, and do not reach the nodes. While one is compared or stored, values are normalised through
    their logarithms.
    """

    inner: DagIndex

    def __init__(self, inner: DagIndex) -> None:
        super().__init__(inner)
        self._n_giants = 0

    @property
    def scales(self) -> Floats:
        return np.maximum(self._stored_scales(), 0.0)

    def _stored_scales(self) -> Floats:
        return self.inner.dag.arrays.scales[: self.inner.size]

    def probe(self, view: Tree | None) -> Probe:
        return self._normalized(self.inner.run(view, MEASURE))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        inner = self.inner
        scores = np.empty(inner.n_weights)
        probe = self._normalized(inner.run(view, _SCORES | NORMALIZE, scores))
        if self._n_giants or probe.scale < 0.0 or not inner.n_weights:
            return probe, self.score(probe)
        return probe, scores

    def compare(self, view: Tree | None) -> tuple[Probe, Floats]:
        row = np.empty(self.inner.size)
        probe = self._normalized(self.inner.run(view, _ROW | NORMALIZE, row))
        return probe, self.row(probe) if self._n_giants or probe.scale < 0.0 else row

    def _normalized(self, probe: TreeProbe) -> TreeProbe:
        diagonal = probe.diagonal
        if diagonal == 0.0:
            return probe
        if diagonal <= MAX_SELF_KERNEL:
            probe.scale = 1.0 / math.sqrt(diagonal)
        elif math.isfinite(diagonal):
            probe.scale = -math.log(diagonal) / 2
        else:
            probe.scale = -self.inner.log_diagonal(probe) / 2
        probe.diagonal = 1.0
        return probe

    def row(self, probe: Any) -> Floats:
        row = self.inner.row(probe)
        if not self._n_giants and probe.scale >= 0.0:
            return row * probe.scale * self._stored_scales()
        with np.errstate(divide="ignore", invalid="ignore", under="ignore"):
            logs = np.log(row)
            if len(overflowed := np.flatnonzero(~np.isfinite(row))):
                logs[overflowed] = self.inner.log_row(probe, overflowed)
            for scales in probe.scale, self._stored_scales():
                logs += np.where(scales < 0.0, scales, np.log(scales))
            return np.exp(logs)

    def score(self, probe: Any) -> Floats:
        if not self._n_giants and probe.scale >= 0.0:
            return self.inner.score(probe) * probe.scale
        return self.inner.weigh(self.row(probe) / _factors(self._stored_scales()))

    def append(self, probe: Any) -> None:
        self.inner.append(probe)
        self._n_giants += probe.scale < 0.0

    def remove(self, slot: int) -> None:
        if self._n_giants:
            self._n_giants -= self._stored_scales().item(slot) < 0.0
        self.inner.remove(slot)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        self.inner.reweight(slots, changes * _factors(self._stored_scales()[slots, np.newaxis]))


def _factors(scales: Floats) -> Floats:
    """What the supports' weights are multiplied by in the inner index."""
    return np.where(scales > 0.0, scales, 1.0)
