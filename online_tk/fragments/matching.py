"""Finding a fixed list of fragments in a tree, in one bottom-up pass.

The fragments and their parts are entries of one table. An entry is a bare label, or an earlier
entry with one more child under its root. So a node's entries are found by starting from its label
and following, child by child, the edges that the child's own entries name.
"""

from __future__ import annotations

import struct
import sys
import threading
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from online_tk.fragments.growth import PARTIAL, Factors
from online_tk.jit.compiled import compiled, helper
from online_tk.trees.tree import Tree, fold, preorder
from online_tk.utils.arrays import Floats, Ints

# The columns of the entries: where its edges start, its place in the list or -1, and whether it is
# a child in another. Then those of the edges, which are sorted by entry and child.
_EDGES, _COLUMN, _IS_CHILD = range(3)
_CHILD, _TARGET = range(2)
# The rows of the scratch arrays. The first two are indexed by entry, and left all zero.
_PLACE, _FOUND_AT, _ACTIVE, _FRESH, _FOUND = range(5)
_OFFERED = _PLACE
_TOTAL = _FOUND_AT
_INT32 = np.dtype(np.int32)


class Matcher:
    """Gives φ_f(tree) for the listed fragments f, which must differ."""

    def __init__(self, factors: Factors, fragments: Sequence[Tree]) -> None:
        names = dict.fromkeys(label for tree in fragments for label in preorder(tree)[0])
        self._numbers = numbers = {name: number for number, name in enumerate(names)}
        targets: dict[tuple[int, int], int] = {}

        def enter(label: str, children: list[int]) -> int:
            entry = numbers[label]
            for child in children:
                entry = targets.setdefault((entry, child), len(numbers) + len(targets))
            return entry

        columns = {
            fold(fragment, enter): column
            for column, fragment in enumerate(fragments)
            if max(preorder(fragment)[1]) <= factors.max_length
        }
        size = max(len(numbers) + len(targets), len(fragments))
        stems, children = np.array(list(targets), np.int32).reshape(-1, 2).T
        order = np.lexsort((children, stems))
        self._edges = np.stack([children[order], order + len(numbers)], axis=1).astype(np.int32)
        self._entries = np.zeros((size + 1, 3), np.int32)
        self._entries[:, _EDGES] = np.searchsorted(stems[order], np.arange(size + 1))
        self._entries[:, _COLUMN] = -1
        self._entries[list(columns), _COLUMN] = list(columns.values())
        self._entries[children, _IS_CHILD] = 1

        ends = factors.inner_end, factors.leaf_end, factors.lone_leaf
        self._factors = np.array([factors.family == PARTIAL, factors.unit, factors.gap, *ends])
        self._ints = np.zeros((5, size + 1), np.int32)
        self._floats = np.zeros((5, size + 1))
        self._stack = np.empty((2, 256))
        self._lock = threading.RLock()

    def match(self, tree: Tree) -> tuple[Ints, Floats]:
        """The places in the list of the fragments that occur, and their values."""
        labels, arities = preorder(tree)
        numbers = map(self._numbers.get, labels, repeat(-1))
        packed = struct.pack(f"{2 * len(labels)}i", *numbers, *arities)
        nodes = np.ndarray((2, len(labels)), _INT32, packed)
        with self._lock:
            ints = self._ints
            floats = self._floats
            arguments = nodes, self._entries, self._edges, self._factors, ints, floats
            while (count := _match(*arguments, self._stack)) < 0:
                self._stack = np.empty((2, 4 * self._stack.shape[1]))
            return ints[_FOUND, :count].astype(np.intp), floats[_FOUND, :count].copy()

    @property
    def nbytes(self) -> int:
        arrays = self._entries, self._edges, self._ints, self._floats, self._stack
        names = sys.getsizeof(self._numbers) + sum(map(sys.getsizeof, self._numbers))
        return names + sum(array.nbytes for array in arrays)


@compiled
def _match(
    nodes: Ints,
    entries: Ints,
    edges: Ints,
    factors: Floats,
    ints: Ints,
    floats: Floats,
    stack: Floats,
) -> int:
    """The number of fragments put in the row `_FOUND`, or -1 if `stack` is too short.

    The stack holds the entries, with their values, of each node whose parent is yet to come.
    """
    skips, unit, gap, inner_end, leaf_end, lone_leaf = factors
    starts = np.zeros(nodes.shape[1] + 1, np.int64)
    height = n_found = 0
    fits = True
    for node in range(nodes.shape[1] - 1, -1, -1):
        label = nodes[0, node]
        arity = nodes[1, node]
        ints[_ACTIVE, 0] = label
        floats[_ACTIVE, 0] = unit
        n_active = 1 if label >= 0 else 0
        for child in range(height - 1, height - 1 - arity, -1):
            if not n_active:
                break
            low = starts[child]
            high = starts[child + 1]
            n_fresh = _follow(entries, edges, ints, floats, n_active, stack, low, high)
            if skips:
                n_active = _join(ints, floats, n_active, n_fresh, gap)
                continue
            n_active = n_fresh
            for i in range(n_fresh):
                ints[_ACTIVE, i] = ints[_FRESH, i]
                floats[_ACTIVE, i] = floats[_FRESH, i]

        height -= arity
        top = starts[height]
        # The bare label comes first, as -1. Under PTK it is also the first active entry.
        for i in range(-1, n_active if label >= 0 else -1):
            if i < 0:
                entry = label
                value = (inner_end if arity else leaf_end) * (unit if skips else 1.0)
                reported = value
                if not skips:  # Under ST and SST a bare label is a fragment only at a leaf.
                    reported = 0.0 if arity else lone_leaf
            else:
                entry = ints[_ACTIVE, i]
                if entry == label:
                    continue
                value = reported = floats[_TOTAL, entry] if skips else floats[_ACTIVE, i]
                ints[_PLACE, entry] = 0
                floats[_TOTAL, entry] = 0.0
            if reported and entries[entry, _COLUMN] >= 0:
                n_found = _report(ints, floats, n_found, entries[entry, _COLUMN], reported)
            if value and entries[entry, _IS_CHILD]:
                fits = fits and top < stack.shape[1]
                if fits:
                    stack[0, top] = entry
                    stack[1, top] = value
                    top += 1
        height += 1
        starts[height] = top
    for i in range(n_found):
        ints[_FOUND_AT, ints[_FOUND, i]] = 0
    return n_found if fits else -1


@helper
def _follow(
    entries: Ints,
    edges: Ints,
    ints: Ints,
    floats: Floats,
    n_active: int,
    stack: Floats,
    low: int,
    high: int,
) -> int:
    """Extend each active entry by each of one child's entries. Count the fresh ones."""
    for j in range(low, high):
        floats[_OFFERED, int(stack[0, j])] = stack[1, j]
    count = 0
    for i in range(n_active):
        first = entries[ints[_ACTIVE, i], _EDGES]
        stop = entries[ints[_ACTIVE, i] + 1, _EDGES]
        scans = stop - first <= 8 * (high - low)
        for k in range(stop - first if scans else high - low):
            edge = first + k if scans else _find(edges, first, stop, int(stack[0, low + k]))
            if edge >= 0 and floats[_OFFERED, edges[edge, _CHILD]]:
                ints[_FRESH, count] = edges[edge, _TARGET]
                floats[_FRESH, count] = floats[_ACTIVE, i] * floats[_OFFERED, edges[edge, _CHILD]]
                count += 1
    for j in range(low, high):
        floats[_OFFERED, int(stack[0, j])] = 0.0
    return count


@helper
def _find(edges: Ints, first: int, stop: int, child: int) -> int:
    length = stop - first
    while length > 1:
        half = length >> 1
        first += half if edges[first + half, _CHILD] <= child else 0
        length -= half
    return first if edges[first, _CHILD] == child else -1


@helper
def _join(ints: Ints, floats: Floats, n_active: int, n_fresh: int, gap: float) -> int:
    """Under PTK an entry stays active past a child, at the cost of a gap once it has begun."""
    for i in range(1, n_active):
        floats[_ACTIVE, i] *= gap
    for i in range(n_fresh):
        entry = ints[_FRESH, i]
        if not ints[_PLACE, entry]:
            ints[_PLACE, entry] = n_active
            ints[_ACTIVE, n_active] = entry
            floats[_ACTIVE, n_active] = 0.0
            n_active += 1
        floats[_ACTIVE, ints[_PLACE, entry]] += floats[_FRESH, i]
        floats[_TOTAL, entry] += floats[_FRESH, i]
    return n_active


@helper
def _report(ints: Ints, floats: Floats, n_found: int, column: int, value: float) -> int:
    if not ints[_FOUND_AT, column]:
        ints[_FOUND, n_found] = column
        floats[_FOUND, n_found] = 0.0
        n_found += 1
        ints[_FOUND_AT, column] = n_found
    floats[_FOUND, ints[_FOUND_AT, column] - 1] += value
    return n_found
