"""The best fragments of weighted trees, as trees."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.fragments import search
from online_tk.fragments.forest import CANCELLED, dag_weights, flatten
from online_tk.fragments.growth import SUBSET, WHOLE, factors_of, growth_in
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

    def best(self, n: int, sign: float = 1.0, measure: int = search.FIRST) -> list[Weighted]:
        """At most n fragments whose measure has this sign, with it; the strongest first."""
        if not n or not self._weights.size:
            return []
        weights = self._weights.copy()
        weights[:, 0] *= sign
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
        return [(self._tree(steps, i), sign * scores.item(i)) for i in chosen.tolist()]

    def _tree(self, steps: Ints, number: int) -> Tree:
        path = []
        while number >= 0:
            number, depth, witness = steps[number, : search.ABOVE].tolist()
            path.append((depth, witness))
        forest = self._forest
        if self._factors.family == WHOLE:
            nodes = range(witness, forest.stop[witness])
            return unchecked_tree(list(map(forest.name, nodes)), forest.arity[nodes].tolist())
        # Under SST a step brings the node's children too, as leaves until a later step opens them.
        is_subset = self._factors.family == SUBSET
        ancestors: list[list[Any]] = []
        for depth, node in reversed(path):
            own = [forest.name(node), *map(forest.name, forest.children(node) if is_subset else ())]
            if depth:
                at = 1 + forest.rank[node] if is_subset else len(ancestors[depth - 1])
                ancestors[depth - 1][at : at + 1] = [own]
            ancestors[depth:] = [own]
        return Tree.from_tuple(ancestors[0])
