"""The best fragments of weighted trees, as trees."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from online_tk.fragments import search
from online_tk.fragments.factors import PARTIAL, SUBSET, factors_of
from online_tk.fragments.forest import CANCELLED, FlatForest, dag_weights, flatten
from online_tk.fragments.growth import growth_in
from online_tk.kernels.base import Kernel
from online_tk.trees.tree import Tree, unchecked_tree
from online_tk.utils.arrays import Floats, Ints

MAX_FRAGMENTS = 1_000_000  # In a result.
MAX_KEPT = 4_000_000  # Fragments met on the way.
MAX_OCCURRENCES = 12_000_000  # Of the fragments of one size.
# Nodes visited: this many, and some more for each node of the trees and each fragment asked for.
BASE_WORK = 100_000_000
WORK_PER_ITEM = 2_000

Weighted = tuple[Tree, float]


class Miner:
    """Finds fragments by their weights w_f = Σ coefficient · φ_f(tree), one for each column.

    Weights are always exact. So is the choice of fragments, unless a warning says that the search
    met its limits.

    References
    ----------
    Pighin and Moschitti (2009). Efficient linearization of tree kernel functions. CoNLL.
    """

    def __init__(self, kernel: Kernel, trees: Sequence[Tree], coefficients: Floats) -> None:
        self._factors = factors_of(kernel)
        self._forest = flatten(trees)
        self._growth = growth_in(self._forest, self._factors)
        roots, self._weights = dag_weights(self._forest, coefficients)
        self._row_of = np.full(len(self._forest.label), -1)
        self._row_of[roots] = np.arange(len(roots))

    def highest(self, n: int, sign: float = 1.0) -> list[Weighted]:
        """At most n fragments whose first weight has this sign, with it; the strongest first."""
        return self._signed(search.FIRST, n, sign)

    def highest_products(self, n: int, sign: float = 1.0) -> list[Weighted]:
        """The same for the first weight times the second, which must not be negative."""
        return self._signed(search.PRODUCT, n, sign)

    def longest(self, n: int) -> list[Weighted]:
        """At most n fragments with the Euclidean length of their weights, the longest first."""
        return self._best(search.LENGTH, n, self._weights)

    def _signed(self, measure: int, n: int, sign: float) -> list[Weighted]:
        weights = self._weights.copy()
        weights[:, 0] *= sign
        return [(fragment, sign * score) for fragment, score in self._best(measure, n, weights)]

    def _best(self, measure: int, n: int, weights: Floats) -> list[Weighted]:
        if not n or not weights.size:
            return []
        goal = search.Goal(measure, n, self._row_of, weights, CANCELLED)
        # Only the part of these arrays that gets used takes memory.
        steps = np.empty((MAX_KEPT, 7), np.int32)
        counts = np.zeros(4, np.int64)
        found = search.Found(steps, np.empty(MAX_KEPT), np.empty(MAX_KEPT), counts)
        old, new = (
            search.Occurrences(np.empty(MAX_OCCURRENCES, np.int32), np.empty(MAX_OCCURRENCES))
            for _ in range(2)
        )
        max_work = BASE_WORK + WORK_PER_ITEM * (len(self._row_of) + n)
        search.search(self._growth, goal, found, old, new, max_work)
        if counts[search.CUT]:
            warnings.warn(
                "the search for fragments met its limit: the weights are exact, but a larger "
                "fragment that it did not reach may weigh more. A lower `lam` or `mu` helps",
                RuntimeWarning,
                stacklevel=2,
            )
        scores = found.scores[: counts[search.FRAGMENTS]]
        chosen = np.argsort(-scores, kind="stable")[:n]
        chosen = chosen[scores[chosen] > 0.0]
        return [(self._tree(steps, number), scores.item(number)) for number in chosen.tolist()]

    def _tree(self, steps: Ints, number: int) -> Tree:
        path = []
        while number >= 0:
            number, depth, witness = steps[number, : search.ABOVE].tolist()
            path.append((depth, witness))
        forest = self._forest
        family = self._factors.family
        if family == PARTIAL:
            nodes, arities = _of_nodes(path[::-1])
        elif family == SUBSET:
            nodes, arities = _of_productions(forest, path[::-1])
        else:
            nodes = list(range(witness, forest.stop[witness]))
            arities = forest.arity[nodes].tolist()
        return unchecked_tree([forest.names[forest.label.item(node)] for node in nodes], arities)


def _of_nodes(path: list[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """A fragment's nodes and arities in preorder, from the depth and the node of each step."""
    arities = [0] * len(path)
    ancestors: list[int] = []
    for place, (depth, _) in enumerate(path):
        ancestors[depth:] = [place]
        if depth:
            arities[ancestors[-2]] += 1
    return [node for _, node in path], arities


def _of_productions(forest: FlatForest, path: list[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """The same when a step brings the node's children too, as leaves until a step opens them."""
    nodes: list[int] = []
    arities: list[int] = []
    unwritten: list[list[int]] = []  # For each open node, its children that are to come, reversed.

    def write_leaves(rank: int) -> None:
        while unwritten[-1] and forest.rank[unwritten[-1][-1]] < rank:
            nodes.append(unwritten[-1].pop())
            arities.append(0)

    def close(depth: int) -> None:
        while len(unwritten) > depth:
            write_leaves(len(forest.rank))
            unwritten.pop()

    for depth, node in path:
        close(depth)
        if depth:
            write_leaves(forest.rank[node])
            unwritten[-1].pop()
        children = []
        child = node + 1
        while child < forest.stop[node]:
            children.append(child)
            child = forest.stop.item(child)
        nodes.append(node)
        arities.append(len(children))
        unwritten.append(children[::-1])
    close(0)
    return nodes, arities
