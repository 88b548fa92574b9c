"""Many trees laid end to end in flat arrays, with their equal parts found."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from online_tk.jit.compiled import compiled, helper
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints

# A sum that is this small beside its terms is what rounding leaves of terms that cancel.
CANCELLED = 1e-12


class FlatForest(NamedTuple):
    """The nodes of some trees, numbered in preorder from one tree to the next."""

    names: list[str]  # The text of each label's number.
    label: Ints
    arity: Ints
    parent: Ints  # -1 for a root.
    stop: Ints  # The node after the subtree. For a child, that is its next sibling.
    rank: Ints  # The number of siblings to the left.
    owner: Ints  # The node's tree.

    def name(self, node: int) -> str:
        return self.names[self.label.item(node)]

    def children(self, node: int) -> list[int]:
        return (node + np.flatnonzero(self.parent[node : self.stop[node]] == node)).tolist()

    def subtrees(self) -> Ints:
        """For each node, one node that stands for all those with an equal subtree."""
        return _representatives(self.label, self.stop, True)

    def productions(self) -> Ints:
        """For each node, one node that stands for all those with the same production."""
        return _representatives(self.label, self.stop, False)


def flatten(trees: Sequence[Tree]) -> FlatForest:
    texts = list(chain.from_iterable(tree.labels for tree in trees))
    names = list(dict.fromkeys(texts))
    numbers = {name: number for number, name in enumerate(names)}
    label = np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))
    arities = chain.from_iterable(tree.arities for tree in trees)
    arity = np.fromiter(arities, np.int64, len(texts))
    parent, stop, rank = _link(arity)
    return FlatForest(names, label, arity, parent, stop, rank, np.cumsum(parent < 0) - 1)


def dag_weights(forest: FlatForest, coefficients: Floats) -> tuple[Ints, Floats]:
    """One node for each distinct subtree, and its weights: the sums over where it occurs.

    `coefficients` has a row for each tree. Subtrees whose weights all cancel are left out.
    """
    representative = forest.subtrees()
    is_distinct = representative == np.arange(len(representative))
    rows = (np.cumsum(is_distinct) - 1)[representative]
    weights = np.empty((int(is_distinct.sum()), coefficients.shape[1]))
    for output, column in enumerate(coefficients.T):
        values = column[forest.owner]
        sums = np.bincount(rows, values)
        sizes = np.bincount(rows, np.abs(values))
        weights[:, output] = np.where(np.abs(sums) > CANCELLED * sizes, sums, 0.0)
    kept = weights.any(axis=1)
    return np.flatnonzero(is_distinct)[kept], weights[kept]


@compiled
def _link(arity: Ints) -> tuple[Ints, Ints, Ints]:
    size = len(arity)
    parent = np.full(size, -1)
    stop = np.empty(size, np.int64)
    rank = np.zeros(size, np.int64)
    for node in range(size - 1, -1, -1):
        child = node + 1
        for place in range(arity[node]):
            parent[child] = node
            rank[child] = place
            child = stop[child]
        stop[node] = child
    return parent, stop, rank


@helper
def _hash(code: int, value: int) -> int:
    product = ((code + value + 1) & 0x7FFFFFFF) * 0x9E3779B1
    return (product ^ product >> 29) & 0x7FFFFFFF


@helper
def _is_same(a: int, b: int, label: Ints, stop: Ints, of_child: Ints) -> bool:
    if label[a] != label[b]:
        return False
    i = a + 1
    j = b + 1
    while i < stop[a] and j < stop[b] and of_child[i] == of_child[j]:
        i = stop[i]
        j = stop[j]
    return bool(i == stop[a] and j == stop[b])


@compiled
def _representatives(label: Ints, stop: Ints, whole: bool) -> Ints:
    """Intern each node by its label with its children's subtrees, or else their labels."""
    representative = np.empty(len(label), np.int64)
    of_child = representative if whole else label
    size = 4
    while size < 2 * len(label):
        size *= 2
    table = np.full(size, -1)
    for node in range(len(label) - 1, -1, -1):
        code = _hash(0, label[node])
        child = node + 1
        while child < stop[node]:
            code = _hash(code, of_child[child])
            child = stop[child]
        at = code & (size - 1)
        while table[at] >= 0 and not _is_same(table[at], node, label, stop, of_child):
            at = (at + 1) & (size - 1)
        if table[at] < 0:
            table[at] = node
        representative[node] = table[at]
    return representative
