"""The index of a tree kernel: one DAG for all the supports."""

from __future__ import annotations

import functools
import struct
import sys
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from online_tk.arrays import Floats, Ints, with_room
from online_tk.dag.graph import NO_WORDS, Dag
from online_tk.dag.layout import COMPARE, MEASURE
from online_tk.dag.vocabulary import Vocabulary
from online_tk.kernels.indexes.base import Index, Probe
from online_tk.trees.tree import Tree, preorder

_INT32 = np.dtype(np.int32)
# A weight for each DAG node and output takes gigabytes at 1,000 outputs. With more outputs than
# this, the weights stay with the supports, and a score is the weighted kernel row.
MANY_OUTPUTS = 128


def pack(rows: int, numbers: list[int]) -> Ints:
    """An encoded tree. For a few dozen numbers, `struct` is much quicker than `np.array`."""
    return np.ndarray((rows, len(numbers) // rows), _INT32, _packer(len(numbers))(*numbers))


@functools.lru_cache(1024)
def _packer(length: int) -> Callable[..., bytes]:
    return struct.Struct(f"{length}i").pack


class Encoder:
    """Turns a tree's labels into the DAG's numbers, and keeps those of the stored trees."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()

    def encode(self, tree: Tree) -> tuple[Ints, Floats, list[str]]:
        """The encoded tree, σ among its words, and those words. Nothing is remembered."""
        labels, arities = preorder(tree)
        numbers = self.vocabulary.number(labels)
        numbers += arities
        return pack(2, numbers), NO_WORDS, []

    def similarities(self, words: list[str]) -> Floats:
        """σ between these words and the stored ones."""
        return NO_WORDS

    def acquire(self, tree: Tree) -> Ints:
        """Remember the tree's labels, and encode it for storing."""
        labels, arities = preorder(tree)
        return pack(2, [*self._remember(tree, labels), *arities])

    def _remember(self, tree: Tree, names: Sequence[Hashable]) -> list[int]:
        """Number these names, which start with the tree's labels, for as long as it is stored."""
        numbers = self.vocabulary.acquire(names)
        # Equal strings in place of the tree's own, so that the supports hold each label once.
        object.__setattr__(tree, "_labels", self.vocabulary.labels(numbers[: len(tree)]))
        return numbers

    def release(self, tree: Tree) -> None:
        self.vocabulary.release(preorder(tree)[0])

    @property
    def nbytes(self) -> int:
        return self.vocabulary.nbytes


class DagIndex(Index):
    """Scores, and kernel rows, from one Δ pass over the DAG. An absent tree is the view None."""

    def __init__(self, dag: Dag, encoder: Encoder) -> None:
        self.dag, self.encoder = dag, encoder
        self._trees: list[Tree | None] = []
        self._by_slot: Floats | None = None  # The weights, if the DAG does not have them.

    def probe(self, view: Tree | None) -> Probe:
        if view is None:
            return Probe(0.0, (None, None, []))
        encoded, among, words = self.encoder.encode(view)
        diagonal = self.dag.run(encoded, among, NO_WORDS, MEASURE, False)[0]
        return Probe(diagonal, (view, encoded, words))

    def evaluate(self, view: Tree | None) -> tuple[Probe, Floats]:
        if view is None or self._by_slot is not None:
            return super().evaluate(view)
        encoded, among, words = self.encoder.encode(view)
        sigma = self.encoder.similarities(words) if words else NO_WORDS
        diagonal, sums, scores = self.dag.run(encoded, among, sigma, MEASURE | COMPARE, True)
        probe = Probe(diagonal, (view, encoded, words))
        probe.result = sums
        return probe, scores

    def row(self, probe: Probe) -> Floats:
        if probe.result is None:
            self._compare(probe, False)
        return self.dag.row(probe.result)

    def score(self, probe: Probe) -> Floats:
        if self._by_slot is not None:
            return self.row(probe) @ self._by_slot[: len(self._trees)]
        if probe.result is None:
            return self._compare(probe, True)
        return self.dag.scores(probe.result)

    def _compare(self, probe: Probe, weigh: bool) -> Floats:
        tree, encoded, words = probe.data
        if tree is None:
            probe.result = np.zeros(0)
            return self.dag.scores(probe.result)
        sigma = self.encoder.similarities(words)
        _, probe.result, scores = self.dag.run(encoded, NO_WORDS, sigma, COMPARE, weigh)
        return scores

    def append(self, probe: Probe) -> None:
        tree = probe.data[0]
        self.dag.append(pack(2, []) if tree is None else self.encoder.acquire(tree))
        self._trees.append(tree)
        if self._by_slot is not None:
            self._by_slot = with_room(self._by_slot, len(self._trees))
            self._by_slot[len(self._trees) - 1] = 0.0

    def remove(self, slot: int) -> None:
        self.dag.remove(slot)
        if (tree := self._trees[slot]) is not None:
            self.encoder.release(tree)
        self._trees[slot] = self._trees[-1]
        self._trees.pop()
        if self._by_slot is not None:
            self._by_slot[slot] = self._by_slot[len(self._trees)]

    def reset(self, n_outputs: int) -> None:
        many = n_outputs > MANY_OUTPUTS
        self._by_slot = np.zeros((len(self._trees), n_outputs)) if many else None
        self.dag.reset(0 if many else n_outputs)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        if self._by_slot is None:
            self.dag.reweight(slots, changes)
        else:
            self._by_slot[slots] += changes

    @property
    def n_nodes(self) -> int:
        return self.dag.n_nodes

    @property
    def nbytes(self) -> int:
        own = sys.getsizeof(self._trees) + (0 if self._by_slot is None else self._by_slot.nbytes)
        return self.dag.nbytes + self.encoder.nbytes + own
