"""The baseline with no DAG: a compiled sum over the supports, one pair of trees at a time.

It is meant to be fair. Trees are encoded beforehand, with their nodes indexed by production or
label so that pairs that cannot match are never visited, and PTK fills one table for all lengths.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from online_tk import Tree
from online_tk.jit.compiled import compiled, lean_routine
from online_tk.trees.tree import preorder


class Forest(NamedTuple):
    """The nodes of some trees, children first. Tree t has those from starts[t] to starts[t + 1]."""

    starts: np.ndarray
    keys: np.ndarray  # What two nodes must share to match, or -1 for one that never does.
    edges: np.ndarray  # Node n's children are children[edges[n]:edges[n + 1]], counted in its tree.
    children: np.ndarray


class PairwiseSum:
    def __init__(self, supports: Sequence[Tree], weights: np.ndarray, partial: bool) -> None:
        self._partial, self._keys = partial, {}
        self._supports = self.encode(supports)
        self._weights = weights * [self._scale(self.encode([tree])) for tree in supports]

    def encode(self, trees: Sequence[Tree]) -> Forest:
        starts, keys, edges, children = [0], [], [0], []
        for tree in trees:
            labels, arities = (part[::-1] for part in preorder(tree))
            finished: list[int] = []
            for node, (label, arity) in enumerate(zip(labels, arities, strict=True)):
                below = [finished.pop() for _ in range(arity)]
                key: Hashable = label if self._partial else (label, *(labels[n] for n in below))
                matches = self._partial or arity
                keys.append(self._keys.setdefault(key, len(self._keys)) if matches else -1)
                children += below
                edges.append(len(children))
                finished.append(node)
            starts.append(len(keys))
        return Forest(*(np.array(part, np.int32) for part in (starts, keys, edges, children)))

    def _scale(self, x: Forest) -> float:
        norm = _sum(x, x, np.ones(1), len(self._keys), self._partial) ** 0.5
        return 1 / norm if norm else 0.0

    def score(self, x: Forest) -> float:
        total = _sum(x, self._supports, self._weights, len(self._keys), self._partial)
        return total * self._scale(x)


LAM = MU = 0.4


@lean_routine
def _delta(x, n, z, m, start, deltas, table, partial):
    first, arity = x.edges[n], x.edges[n + 1] - x.edges[n]
    other, width = z.edges[m], z.edges[m + 1] - z.edges[m]
    if not partial:
        product = LAM
        for j in range(arity):
            a, b = x.children[first + j], z.children[other + j]
            if x.keys[a] >= 0 and x.keys[a] == z.keys[start + b]:
                product *= 1.0 + deltas[a, b]
        return product
    total = 0.0
    for i in range(arity):
        a, left = x.children[first + i], 0.0
        for j in range(width):
            b, above = z.children[other + j], table[j] if i else 0.0
            end = deltas[a, b] * (1.0 + above) if x.keys[a] == z.keys[start + b] else 0.0
            table[j] = LAM * above + left
            left = LAM * left + end
            total += end
    return MU * (LAM * LAM + total)


@compiled
def _sum(x, z, weights, n_keys, partial):
    size, largest = len(x.keys), 0
    for tree in range(len(weights)):
        largest = max(largest, z.starts[tree + 1] - z.starts[tree])
    deltas, table = np.empty((size, largest)), np.empty(largest)
    heads, following = np.zeros(n_keys + 1, np.int16), np.zeros(size, np.int16)
    for n in range(size):  # Chain the nodes of x that have one key; each is stored plus 1.
        if x.keys[n] >= 0:
            following[n], heads[x.keys[n] + 1] = heads[x.keys[n] + 1], n + 1
    score = 0.0
    for tree in range(len(weights)):
        start, value = z.starts[tree], 0.0
        for m in range(start, z.starts[tree + 1]):
            n = heads[z.keys[m] + 1] - 1
            while n >= 0:
                deltas[n, m - start] = _delta(x, n, z, m, start, deltas, table, partial)
                value += deltas[n, m - start]
                n = following[n] - 1
        score += weights[tree] * value
    return score
