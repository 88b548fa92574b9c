"""The shared DAG as one object: stored trees, their weights, and passes over them."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from online_tk.dag import extended, readout, store
from online_tk.dag.layout import (
    ENTRIES,
    FREED,
    GROUP_COLUMNS,
    LABEL_COLUMNS,
    LINK_COLUMNS,
    MAX_CELLS,
    NODE_COLUMNS,
    REFUSED,
    TREE_COLUMNS,
    Tables,
)
from online_tk.dag.tables import POOL_HEAD, pool_needed, regrown
from online_tk.dag.weights import accommodate, repack, spread
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError

# Far enough under the largest float that no product or sum on the way to a score overflows.
MAX_SELF_KERNEL = 1e250
NO_WORDS = np.zeros((0, 0))
NOTHING = np.zeros(0)


class Dag:
    """Encoded trees in the slots 0, 1, 2, ..., with each distinct subtree stored once.

    `family` is the module of the pass, `subset` or `partial`, and `settings` its parameters.
    """

    def __init__(self, family: ModuleType, settings: Floats) -> None:
        self._family = family  # Not its function: River measures all that a model refers to.
        self._by_label: bool = family.BY_LABEL
        self._settings = settings
        self.tables: Tables = (
            np.zeros((64, NODE_COLUMNS), np.int32),
            np.zeros((64, GROUP_COLUMNS), np.int32),
            np.zeros((64, LINK_COLUMNS), np.int32),
            np.zeros(POOL_HEAD, np.int32),
        )
        self.size = 0
        self._trees = np.zeros((0, TREE_COLUMNS), np.int32)
        self._labels = np.zeros((0, LABEL_COLUMNS), np.int32)
        self._set_weights(np.zeros((0, 0)))

    def run(
        self,
        tree: Ints,
        among: Floats,
        sigma: Floats,
        tasks: int,
        scales: Floats = NOTHING,
        row: Floats = NOTHING,
    ) -> tuple[float, Floats]:
        """K(x, x) and the sums of a Δ pass, as far as `tasks` asks. Either may have overflowed.

        `among` is σ among the tree's words, and `sigma` between them and the stored ones. If there
        is a `row` it is filled in, and normalised if there are the stored trees' `scales`.
        """
        try:
            result = self._family.run(
                self.tables, self._settings, tree, among, sigma, tasks, scales, row
            )
        except SystemError as error:
            # What a signal handler raises, as for Ctrl-C, comes wrapped from numba's tuple result.
            raise error.__cause__ or error from None
        if result[0] == -1.0 or len(result[1]) == REFUSED:
            raise InputError(
                f"the tree has so many nodes with the same label as the supports' that comparing "
                f"them needs over {8 * MAX_CELLS >> 30} GiB, which is the limit: set a smaller "
                "`budget`, or cut the trees with `max_depth`"
            )
        return result

    def scores(self, sums: Floats, scale: float) -> Floats:
        scores = np.empty(self._n_outputs)
        readout.weigh(self.tables[1], sums, self._flat_weights, scale, scores)
        return scores

    def row(self, sums: Floats) -> Floats:
        row = np.empty(self.size)
        readout.kernel_row(self.tables[1], self.tables[3], sums, row)
        return row

    def log_diagonal(self, tree: Ints, among: Floats) -> float:
        """log K(x, x), for a tree whose value overflowed in `run`."""
        return extended.log_diagonal(self._by_label, self._settings, tree, among)

    def log_row(self, tree: Ints, sigma: Floats, slots: Ints) -> Floats:
        """log K(x, z) for the trees in these slots, whose values overflowed in `run`."""
        trees = self._trees[slots]
        return extended.log_row(self.tables, self._by_label, self._settings, tree, sigma, trees)

    def append(self, tree: Ints, n_labels: int) -> None:
        """Store a tree, all of whose labels have numbers under `n_labels`."""
        slot = self.size
        if slot == len(self._trees) or n_labels > len(self._labels):
            self._trees = with_room(self._trees, slot + 1)
            self._labels = with_room(self._labels, n_labels)
        while not store.insert(self.tables, self._by_label, self._trees, self._labels, tree, slot):
            self._make_room(tree.shape[1])
        self.size += 1
        if self._n_outputs and not accommodate(self.tables, self._trees, slot, self._weights):
            self._set_weights(repack(self.tables[1], self._weights))

    def remove(self, slot: int) -> list[int]:
        """Take a tree out, and give the numbers of the labels that only it used."""
        self.size -= 1
        n_freed = store.remove(
            self.tables, self._by_label, self._trees, self._labels, self._weights, slot, self.size
        )
        return self._labels[:n_freed, FREED].tolist() if n_freed else []

    def reset(self, n_outputs: int) -> None:
        zeros = np.zeros((0, n_outputs))
        self._set_weights(repack(self.tables[1], zeros) if n_outputs else zeros)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        if self._n_outputs:
            spread(self.tables, self._trees[slots], np.ascontiguousarray(changes), self._weights)

    @property
    def n_nodes(self) -> int:
        return self.tables[0].item(0, ENTRIES)

    @property
    def nbytes(self) -> int:
        *tables, pool = self.tables
        arrays = (*tables, pool[: POOL_HEAD + pool[0]], self._weights, self._trees, self._labels)
        return sum(array.nbytes for array in arrays)

    def _set_weights(self, weights: Floats) -> None:
        self._weights = weights
        self._flat_weights = weights.ravel()
        self._n_outputs = weights.shape[1]

    def _make_room(self, n_nodes: int) -> None:
        def roomy(table: Ints) -> Ints:
            needed = table.item(0, ENTRIES) + n_nodes
            return regrown(table, needed) if needed >= len(table) else table

        nodes, groups, links, pool = self.tables
        used = pool.item(0)
        if pool_needed(used, n_nodes) > len(pool):
            larger = np.zeros(pool_needed(used, n_nodes) * 3 // 2, np.int32)
            larger[: POOL_HEAD + used] = pool[: POOL_HEAD + used]
            pool = larger
        self.tables = roomy(nodes), roomy(groups), roomy(links), pool
