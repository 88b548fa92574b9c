"""The best fragments of weighted trees, and of a support set taken apart along its terms."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from online_tk.fragments import search
from online_tk.fragments.forest import CANCELLED, dag_weights, flatten
from online_tk.fragments.growth import SUBSET, WHOLE, factors_of, growth_in, has_fragments
from online_tk.kernels.base import Kernel, Sum
from online_tk.kernels.indexes.algebra import SumIndex
from online_tk.kernels.indexes.base import Index, NormalizedIndex, Probe
from online_tk.trees.tree import Tree, unchecked_tree
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, check_count

MAX_FRAGMENTS = 1_000_000  # In a result.
MAX_KEPT = 4_000_000  # Fragments met on the way.
MAX_OCCURRENCES = 12_000_000  # Of the fragments of one size.
# Nodes visited: this many, and some more for each node of the trees and each fragment asked for.
BASE_WORK = 100_000_000
WORK_PER_ITEM = 2_000
# When a list runs on past the last positive weight, this many more negative ones are looked at.
_SPARE = 10_000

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


class Supports(Protocol):
    """What is read of a kernel machine's supports. A true weight is the index's over `unit`."""

    kernel: Kernel
    index: Index
    size: int
    unit: float
    state: Any

    @property
    def views(self) -> list[Any]: ...

    @property
    def weights(self) -> Floats: ...

    def intercepts(self) -> Floats: ...

    def probe(self, view: Any) -> Probe: ...


class Part(NamedTuple):
    """One term of the kernel, in the order of `Kernel.terms`.

    It adds `weight` · x's scale · Σ `scales` · the supports' weights · k(x, support) to a score,
    where k is `kernel` before normalisation. `raw` gives that sum, in the supports' stored units,
    until they change.
    """

    weight: float
    kernel: Kernel
    raw: Index
    views: list[Any]
    scales: Floats

    def weighted_trees(self, weights: Floats) -> tuple[list[Tree], Floats]:
        """The trees that count, each with a row of coefficients, given a row of weights each."""
        coefficients = weights * self.scales[:, np.newaxis]
        slots = np.flatnonzero(coefficients.any(axis=1)).tolist()
        slots = [slot for slot in slots if self.views[slot] is not None]
        return [self.views[slot] for slot in slots], coefficients[slots]


def parts_of(supports: Supports) -> list[Part]:
    whole = Part(1.0, supports.kernel, supports.index, supports.views, np.ones(supports.size))
    return list(summands(whole))


def summands(whole: Part) -> Iterator[Part]:
    """The terms of a kernel and its index, with every sum opened."""
    weight, kernel, index, views, scales = whole
    if isinstance(index, NormalizedIndex):
        scales, index = scales * index.scales, index.inner
    if not (isinstance(kernel, Sum) and isinstance(index, SumIndex)):
        yield Part(weight, kernel, index, views, scales)
        return
    for i, inner in enumerate(index.parts):
        seen = [view[i] for view in views]
        yield from summands(
            Part(weight * kernel.weights[i], kernel.kernels[i], inner, seen, scales)
        )


def check_size(name: str, n: Any, at_least: int = 0) -> int:
    """How many fragments to look for. No list is longer than `MAX_FRAGMENTS`."""
    return min(check_count(name, n, at_least=at_least), MAX_FRAGMENTS)


def chosen_terms(term: Any, n_terms: int) -> range:
    """The position of one term, or for None those of all."""
    if term is None:
        return range(n_terms)
    if check_count("term", term, at_least=0) >= n_terms:
        raise InputError(f"the kernel has no term {term}: the last is {n_terms - 1}")
    return range(term, term + 1)


def top_fragments(
    parts: list[Part], weights: Floats, n: int, sign: float, term: Any
) -> list[Weighted]:
    """The n fragments with the greatest weight times `sign`, from one term or from all."""
    weights = weights[:, np.newaxis]
    parts = [parts[position] for position in chosen_terms(term, len(parts))]
    if not any(has_fragments(part.kernel) for part in parts):
        raise InputError(
            f"only ST, SST and PTK have fragments that can be listed, and {parts[0].kernel!r} is "
            "none of them; explain_one works with every kernel"
        )
    if not weights.size:
        return []
    miners = [
        Miner(part.kernel, *part.weighted_trees(part.weight * weights))
        for part in parts
        if has_fragments(part.kernel)
    ]
    best = [pair for miner in miners for pair in miner.best(n, sign)]
    if len(best) < n:
        best += [pair for miner in miners for pair in miner.best(n + _SPARE, -sign)]
    return sorted(best, key=lambda pair: -sign * pair[1])[:n]


def heaviest_fragments(parts: list[Part], weights: Floats, n: int) -> list[list[Tree]]:
    """For each term, its share of the n fragments whose weights for all outputs are longest.

    Of all choices of n, these leave the weights nearest to the model's in the kernel's space.
    """
    found = [
        (length, position, fragment)
        for position, part in enumerate(parts)
        if has_fragments(part.kernel) and weights.size
        for fragment, length in Miner(
            part.kernel, *part.weighted_trees(math.sqrt(part.weight) * weights)
        ).best(n, measure=search.LENGTH)
    ]
    chosen: list[list[Tree]] = [[] for _ in parts]
    for _, position, fragment in sorted(found, key=lambda item: -item[0])[:n]:
        chosen[position].append(fragment)
    return chosen
