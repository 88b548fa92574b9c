"""A kernel over lists, from a kernel over their items."""

from __future__ import annotations

import numbers
from array import array
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.kernels.base import Kernel, check_parts, read_field
from online_tk.kernels.indexes.base import Index, Probe, View, check_diagonal
from online_tk.trees.tree import is_nltk
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, check_choice, located

MAX_ITEMS = 1_000


class Forest(Kernel):
    """A kernel over two lists of trees, or of vectors: the sum of `kernel` over pairs of items.

    The items stay in `kernel`'s own index, so a forest of trees is still scored through the DAG.
    A list has at most 1,000 items, and anything that is not a list counts as a list of one.
    An item that is None keeps its position and contributes 0.

    Parameters
    ----------
    kernel
        The kernel between two items. It normalises each item or not, as it was told.
    pairs
        `"position"` pairs the first items, the second items and so on, as far as the shorter list
        goes. `"all"` pairs every item with every item.
    normalize, on
        As for every `Kernel`.

    References
    ----------
    Haussler (1999). Convolution kernels on discrete structures. UCSC-CRL-99-10.

    Examples
    --------
    >>> from online_tk.kernels import Linear
    >>> a, b = [{"who": 1}, {"hamlet": 2}], [{"hamlet": 3}, {"hamlet": 1}, {"who": 5}]
    >>> Forest(Linear())(a, b), Forest(Linear(), pairs="all")(a, b)
    (2.0, 13.0)
    """

    def __init__(
        self,
        kernel: Kernel,
        *,
        pairs: str = "position",
        normalize: bool = False,
        on: Hashable = None,
    ) -> None:
        (self.kernel,) = check_parts([kernel])
        self.pairs = check_choice("pairs", pairs, ("position", "all"))
        self.normalize = normalize
        self.on = on

    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def view(self, x: Any) -> tuple[View, ...]:
        if self.on is None and isinstance(x, Mapping) and not any(map(_is_list, x.values())):
            return (self.kernel.view(x),)
        return read_field(x, self.on, self._item_views, _is_list, "lists") or ()

    def _item_views(self, items: Any) -> tuple[View, ...]:
        if not _is_list(items):
            return (self.kernel.view(items),)
        if len(items) > MAX_ITEMS:
            raise InputError(f"a forest has at most {MAX_ITEMS:,} items, not {len(items):,}")
        views = []
        for number, item in enumerate(items):
            with located(f"item {number}"):
                views.append(None if item is None else self.kernel.view(item))
        return tuple(views)

    def is_view(self, view: Any) -> bool:
        if type(view) is not tuple or len(view) > MAX_ITEMS:
            return False
        return all(item is None or self.kernel.is_view(item) for item in view)

    def raw_index(self) -> Index:
        return ForestIndex(self.kernel, by_position=self.pairs == "position")


def _is_list(value: object) -> bool:
    """Whether the value is a list of items. A list of numbers is one item, a vector."""
    if isinstance(value, (list, tuple)) and not is_nltk(value):
        return not value or not isinstance(value[0], numbers.Real)
    return isinstance(value, np.ndarray) and value.ndim == 2


class _Pool(NamedTuple):
    """Items that are all compared with each other, and the slot of the forest that owns each."""

    items: Index
    owners: array[int]


class ForestIndex(Index):
    """One pool for each position, or one for all items. An item has its forest's weights."""

    def __init__(self, kernel: Kernel, *, by_position: bool) -> None:
        self._kernel = kernel
        self._by_position = by_position
        self._pools: dict[int, _Pool] = {}
        self._size = 0
        self._n_outputs = 0

    def probe(self, view: tuple[View, ...]) -> Probe:
        """Its data has each item's view, position, pool and probe. A pool may be a new one."""
        items = []
        pools = self._pools.copy()
        for number, seen in enumerate(view):
            if seen is not None:
                place = number if self._by_position else 0
                if place not in pools:
                    pools[place] = _Pool(self._kernel.new_index(), array("q"))
                items.append((seen, place, pools[place], pools[place].items.probe(seen)))
        diagonal = sum(probe.diagonal for *_, probe in items)
        if not self._by_position and len(items) > 1:
            # This also finds any two items that do not go together.
            index = self._kernel.new_index()
            for seen, *_ in items:
                probe, row = index.compare(seen)
                diagonal += 2.0 * float(row.sum())
                index.append(probe)
        return Probe(check_diagonal(diagonal, "normalise the forest's items"), items)

    def row(self, probe: Probe) -> Floats:
        row = np.zeros(self._size)
        for *_, pool, inner in probe.data:
            if pool.owners:
                row += np.bincount(pool.owners, pool.items.row(inner), self._size)
        return row

    def score(self, probe: Probe) -> Floats:
        scores = (pool.items.score(inner) for *_, pool, inner in probe.data if pool.owners)
        return sum(scores, np.zeros(self._n_outputs))

    def append(self, probe: Probe) -> None:
        for number, (seen, place, pool, inner) in enumerate(probe.data):
            if not pool.owners:
                pool.items.reset(self._n_outputs)
                self._pools[place] = pool
            is_stale = number and not self._by_position  # The last item's arrival ended it.
            pool.items.append(pool.items.probe(seen) if is_stale else inner)
            pool.owners.append(self._size)
        self._size += 1

    def remove(self, slot: int) -> None:
        self._size -= 1
        for items, owners in self._pools.values():
            for place in reversed(np.flatnonzero(np.array(owners) == slot).tolist()):
                items.remove(place)
                owners[place] = owners[-1]
                owners.pop()
            np.asarray(owners)[np.array(owners) == self._size] = slot
        self._pools = {place: pool for place, pool in self._pools.items() if pool.owners}

    def reset(self, n_outputs: int) -> None:
        self._n_outputs = n_outputs
        for pool in self._pools.values():
            pool.items.reset(n_outputs)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        change_of = np.full(self._size, -1)
        change_of[slots] = np.arange(len(slots))
        for items, owners in self._pools.values():
            rows = change_of[np.array(owners)]
            if len(places := np.flatnonzero(rows >= 0)):
                items.reweight(places, changes[rows[places]])

    @property
    def nbytes(self) -> int:
        return sum(items.nbytes + 8 * len(owners) for items, owners in self._pools.values())

    @property
    def n_nodes(self) -> int:
        return sum(pool.items.n_nodes for pool in self._pools.values())
