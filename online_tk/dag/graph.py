"""The shared DAG as one object: stored trees, their weights, and passes over them."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from online_tk.arrays import Floats, Ints, resized, with_room
from online_tk.dag import readout, store, tables
from online_tk.dag.layout import (
    ENTRIES,
    GROUP_COLUMNS,
    LINK_COLUMNS,
    MAX_CELLS,
    NODE_COLUMNS,
    Graph,
)
from online_tk.dag.readout import Weights
from online_tk.errors import InputError

# Far enough under the largest float that no product or sum on the way to a score overflows.
MAX_SELF_KERNEL = 1e250
NO_WORDS = np.zeros((0, 0))
_NO_WEIGHTS = Weights(np.zeros((1, 0)), np.zeros((0, 0)))


class Dag:
    """Encoded trees in the slots 0, 1, 2, ..., with each distinct subtree stored once.

    `family` is the module of the pass, `subset` or `partial`, and `settings` its parameters.
    """

    def __init__(self, family: ModuleType, settings: Floats) -> None:
        self._family, self._settings = family, settings
        self._by_label: bool = family.BY_LABEL
        nodes, groups, links = (
            np.zeros((64, columns), np.int32)
            for columns in (NODE_COLUMNS, GROUP_COLUMNS, LINK_COLUMNS)
        )
        self.graph = Graph(nodes, groups, links, np.zeros(4 * tables.POOL_HEAD, np.int32))
        self.size = 0
        self._contents = np.zeros((0, 2), np.int64)
        self.reset(0)

    def measure(self, tree: Ints, sigma: Floats) -> tuple[float, Any]:
        """K(x, x), and the tree in the form that `compare` takes."""
        value, compacted = self._family.measure(tree, self._settings, sigma)
        if value == -1.0:
            raise _too_large()
        if not value <= MAX_SELF_KERNEL:
            raise InputError(
                f"the tree's kernel with itself is above {MAX_SELF_KERNEL:g}: lower `lam`"
            )
        return value, compacted

    def compare(self, compacted: Any, sigma: Floats, weigh: bool) -> tuple[Floats, Floats]:
        """One Δ pass: its sums and, if asked for, the scores."""
        weights = self.weights if weigh else _NO_WEIGHTS
        done, sums, scores = self._family.compare(
            compacted, self.graph, self._settings, sigma, weights
        )
        if not done:
            raise _too_large()
        return sums, scores

    def scores(self, sums: Floats) -> Floats:
        return readout.rescore(self.graph, sums, self._by_label, self.weights)

    def row(self, sums: Floats) -> Floats:
        return readout.kernel_row(self.graph, sums, self._by_label, self._contents[: self.size])

    def append(self, tree: Ints) -> None:
        self._make_room(tree.shape[1])
        pool, start, length = store.insert(self.graph, tree, self._by_label)
        if len(pool) != len(self.graph.pool):
            self.graph = self.graph._replace(pool=pool)
        self._contents = with_room(self._contents, self.size + 1)
        self._contents[self.size] = start, length
        self.size += 1

    def remove(self, slot: int) -> None:
        start, length = self._contents[slot].tolist()
        readout.clear_unshared(self.graph, start, length, self.weights)
        store.remove(self.graph, start, length, self._by_label)
        self.size -= 1
        self._contents[slot] = self._contents[self.size]

    def reset(self, n_outputs: int) -> None:
        self.weights = Weights(*(np.zeros((rows, n_outputs)) for rows in self._weight_rows()))

    def reweight(self, slots: Ints, changes: Floats) -> None:
        changes = np.ascontiguousarray(changes)
        readout.spread(self.graph, self._contents[slots], changes, self._by_label, self.weights)

    @property
    def n_nodes(self) -> int:
        return int(self.graph.nodes[0, ENTRIES])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.graph, *self.weights, self._contents))

    def _weight_rows(self) -> tuple[int, int]:
        return len(self.graph.nodes), len(self.graph.groups) if self._by_label else 0

    def _make_room(self, n_nodes: int) -> None:
        for name in ("nodes", "groups", "links")[: 2 + self._by_label]:
            table = getattr(self.graph, name)
            needed = table.item(0, ENTRIES) + n_nodes
            if needed >= len(table):
                self.graph = self.graph._replace(**{name: tables.regrown(table, needed)})
                self.weights = Weights(*map(resized, self.weights, self._weight_rows()))


def _too_large() -> InputError:
    return InputError(
        f"the tree has so many nodes with the same label as the supports' that comparing them "
        f"needs over {8 * MAX_CELLS >> 30} GiB, which is the limit"
    )
