"""The shared DAG as one object: stored trees, their weights, and passes over them."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from online_tk.dag import extended, readout, store
from online_tk.dag.layout import ENTRIES, MAX_CELLS, POOL_HEAD, REFUSED, Graph, Words, new_store
from online_tk.dag.tables import pool_needed, regrown
from online_tk.dag.weights import accommodate, repack, spread
from online_tk.jit.bare import Bundle
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError

# Far enough under the largest float that no product or sum on the way to a score overflows.
MAX_SELF_KERNEL = 1e250


class Dag:
    """Packed trees in the slots 0, 1, 2, ..., with each distinct subtree stored once.

    `family` is the module of the pass, `subset` or `partial`, and `settings` its parameters.
    """

    def __init__(self, family: ModuleType, settings: Floats) -> None:
        self._family = family  # Not its function: River measures all that a model refers to.
        self._by_label: bool = family.BY_LABEL
        self.store = Bundle(new_store(settings))
        self.size = 0
        self.n_outputs = 0

    def run(
        self, tree: bytes, words: Bundle[Words], tasks: int, out: Floats
    ) -> tuple[float, Floats]:
        """K(x, x) and the sums of a Δ pass, as far as `tasks` asks. Either may have overflowed.

        A row or scores go into `out`.
        """
        try:
            result = self._family.run(self.store.handle, tree, words.handle, tasks, out)
        except SystemError as error:
            # What a signal handler raises, as for Ctrl-C, comes wrapped from numba's tuple result.
            raise error.__cause__ or error from None
        if result[0] == -1.0 or result[1].size == REFUSED:
            raise InputError(
                f"the tree has so many nodes with the same label as the supports' that comparing "
                f"them needs over {8 * MAX_CELLS >> 30} GiB, which is the limit: set a smaller "
                "`budget`, or cut the trees with `max_depth`"
            )
        return result

    def read(self, sums: Floats, task: int, scale: float, length: int) -> Floats:
        """A row or scores, times `scale`, from the sums of an earlier pass."""
        out = np.empty(length)
        readout.read(self.store.handle, sums, task, scale, out)
        return out

    def log_diagonal(self, tree: bytes, words: Bundle[Words]) -> float:
        """log K(x, x), for a tree whose value overflowed in `run`."""
        return extended.log_diagonal(self.store.handle, self._by_label, tree, words.handle)

    def log_row(self, tree: bytes, words: Bundle[Words], slots: Ints) -> Floats:
        """log K(x, z) for the trees in these slots, whose values overflowed in `run`."""
        trees = self.store.arrays.trees[slots]
        return extended.log_row(self.store.handle, self._by_label, tree, words.handle, trees)

    def append(self, tree: bytes, words: Bundle[Words], scale: float) -> None:
        slot = self.size
        while not store.insert(self.store.handle, self._by_label, tree, words.handle, scale, slot):
            self._make_room(store.tree_size(tree), len(tree))
        self.size += 1
        if self.n_outputs and not accommodate(self.store.handle, slot):
            self._repack(self.store.arrays.weights)

    def remove(self, slot: int) -> None:
        self.size -= 1
        store.remove(self.store.handle, self._by_label, slot, self.size)

    def reset(self, n_outputs: int) -> None:
        self.n_outputs = n_outputs
        self._repack(np.zeros((0, n_outputs)))

    def reweight(self, slots: Ints, changes: Floats) -> None:
        if self.n_outputs:
            spread(self.store.handle, self.store.arrays.trees[slots], np.ascontiguousarray(changes))

    @property
    def n_nodes(self) -> int:
        return self.store.arrays.graph.nodes.item(0, ENTRIES)

    @property
    def nbytes(self) -> int:
        (*tables, pool), *others = self.store.arrays
        return sum(array.nbytes for array in (*tables, pool[: POOL_HEAD + pool[0]], *others))

    def _repack(self, weights: Floats) -> None:
        old = self.store.arrays
        self.store = Bundle(old._replace(weights=repack(old.graph.groups, weights)))

    def _make_room(self, n_nodes: int, n_bytes: int) -> None:
        def roomy(table: Ints) -> Ints:
            needed = table.item(0, ENTRIES) + n_nodes
            return regrown(table, needed) if needed >= len(table) else table

        old = self.store.arrays
        nodes, groups, links, pool = old.graph
        used = pool.item(0)
        if (needed := pool_needed(used, n_nodes, n_bytes)) > len(pool):
            pool = np.zeros(needed * 3 // 2, np.int32)
            pool[: POOL_HEAD + used] = old.graph.pool[: POOL_HEAD + used]
        new = old._replace(
            graph=Graph(roomy(nodes), roomy(groups), roomy(links), pool),
            labels=roomy(old.labels),
            trees=with_room(old.trees, self.size + 1),
            scales=with_room(old.scales, self.size + 1),
        )
        self.store = Bundle(new)
