"""The shared DAG as one object: stored trees, their weights, and passes over them."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from online_tk.arrays import Floats, Ints, with_room
from online_tk.dag import readout, store
from online_tk.dag.layout import (
    CHUNK,
    CHUNK_COLUMNS,
    ENTRIES,
    GROUP_COLUMNS,
    LINK_COLUMNS,
    MAX_CELLS,
    NODE_COLUMNS,
    OWNER,
    REFUSED,
    Graph,
)
from online_tk.dag.tables import POOL_HEAD, pool_needed, regrown
from online_tk.dag.weights import accommodate, repack, spread
from online_tk.errors import InputError

# Far enough under the largest float that no product or sum on the way to a score overflows.
MAX_SELF_KERNEL = 1e250
NO_WORDS = np.zeros((0, 0))
_NO_WEIGHTS = np.zeros((0, 0))


class Dag:
    """Encoded trees in the slots 0, 1, 2, ..., with each distinct subtree stored once.

    `family` is the module of the pass, `subset` or `partial`, and `settings` its parameters.
    """

    def __init__(self, family: ModuleType, settings: Floats) -> None:
        self._run, self._settings = family.run, settings
        self._by_label: bool = family.BY_LABEL
        nodes, groups, links = (
            np.zeros((64, columns), np.int32)
            for columns in (NODE_COLUMNS, GROUP_COLUMNS, LINK_COLUMNS)
        )
        self.graph = Graph(nodes, groups, links, np.zeros(POOL_HEAD, np.int32))
        self.size = 0
        self._chunks = np.zeros((1, CHUNK_COLUMNS), np.int32)
        self._firsts = np.zeros(0, np.int32)  # The first chunk of each tree.
        self.weights = _NO_WEIGHTS

    def run(
        self, tree: Ints, among: Floats, sigma: Floats, tasks: int, weigh: bool
    ) -> tuple[float, Floats, Floats]:
        """K(x, x), the sums of a Δ pass, and the scores: those of them that are asked for.

        `among` is σ among the tree's words, and `sigma` between them and the stored ones.
        """
        weights = self.weights if weigh else _NO_WEIGHTS
        result = diagonal, sums, _ = self._run(
            tree, self.graph, self._by_label, self._settings, among, sigma, weights, tasks
        )
        if diagonal == -1.0 or len(sums) == REFUSED:
            raise _too_large()
        if not diagonal <= MAX_SELF_KERNEL:
            raise InputError(
                f"the tree's kernel with itself is above {MAX_SELF_KERNEL:g}: lower `lam`"
            )
        return result

    def scores(self, sums: Floats) -> Floats:
        return readout.rescore(self.graph, sums, self.weights)

    def row(self, sums: Floats) -> Floats:
        return readout.kernel_row(self.graph, sums, self._by_label, self._chunks, self.size)

    def append(self, tree: Ints) -> None:
        self._make_room(tree.shape[1])
        first = store.insert(self.graph, tree, self._by_label, self._chunks, self.size)
        self._firsts[self.size] = first
        self.size += 1
        if self.weights.size and not accommodate(self.graph, self._chunks, first, self.weights):
            self.weights = repack(self.graph.groups, self.weights)

    def remove(self, slot: int) -> None:
        firsts = self._firsts[: self.size]
        store.remove(self.graph, self._by_label, self._chunks, firsts, slot, self.weights)
        self.size -= 1

    def reset(self, n_outputs: int) -> None:
        zeros = np.zeros((0, n_outputs))
        self.weights = repack(self.graph.groups, zeros) if n_outputs else zeros

    def reweight(self, slots: Ints, changes: Floats) -> None:
        firsts, changes = self._firsts[slots], np.ascontiguousarray(changes)
        spread(self.graph, self._chunks, firsts, changes, self.weights)

    @property
    def n_nodes(self) -> int:
        return int(self.graph.nodes[0, ENTRIES])

    @property
    def nbytes(self) -> int:
        *tables, pool = self.graph
        arrays = (*tables, pool[: POOL_HEAD + pool[0]], self.weights, self._chunks, self._firsts)
        return sum(array.nbytes for array in arrays)

    def _make_room(self, n_nodes: int) -> None:
        for name in ("nodes", "groups", "links")[: 2 + self._by_label]:
            table = getattr(self.graph, name)
            needed = table.item(0, ENTRIES) + n_nodes
            if needed >= len(table):
                self.graph = self.graph._replace(**{name: regrown(table, needed)})
        used = self.graph.pool.item(0)
        if pool_needed(used, n_nodes) > len(self.graph.pool):
            pool = np.zeros(pool_needed(used, n_nodes) * 3 // 2, np.int32)
            pool[: POOL_HEAD + used] = self.graph.pool[: POOL_HEAD + used]
            self.graph = self.graph._replace(pool=pool)
        self._chunks = with_room(self._chunks, self._chunks.item(0, OWNER) + n_nodes // CHUNK + 2)
        self._firsts = with_room(self._firsts, self.size + 1)


def _too_large() -> InputError:
    return InputError(
        f"the tree has so many nodes with the same label as the supports' that comparing them "
        f"needs over {8 * MAX_CELLS >> 30} GiB, which is the limit"
    )
