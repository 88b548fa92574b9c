"""A kernel over lists, from a kernel over their items."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.kernels.base import Kernel, check_parts, read_field
from online_tk.kernels.indexes.base import Index, Probe, View, check_diagonal
from online_tk.trees.tree import is_nltk
from online_tk.utils.arrays import Floats, Ints, with_room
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


class _Pool:
    """Items that are all compared with each other, and the slot of the forest that owns each."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.size = 0
        self._owners = np.zeros(0, np.intp)

    @property
    def owners(self) -> Ints:
        return self._owners[: self.size]

    def append(self, probe: Probe, owner: int) -> None:
        self.index.append(probe)
        self._owners = with_room(self._owners, self.size + 1)
        self._owners[self.size] = owner
        self.size += 1

    def remove(self, owner: int, last_owner: int) -> None:
        for slot in reversed(np.flatnonzero(self.owners == owner).tolist()):
            self.index.remove(slot)
            self.size -= 1
            self._owners[slot] = self._owners[self.size]
        self.owners[self.owners == last_owner] = owner

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self._owners.nbytes


class _Item(NamedTuple):
    view: View
    place: int
    pool: _Pool  # A new one, for a position that no support has yet.
    probe: Probe


class ForestIndex(Index):
    """One pool for each position, or one for all items. An item has its forest's weights."""

    def __init__(self, kernel: Kernel, *, by_position: bool) -> None:
        self._kernel = kernel
        self._by_position = by_position
        self._pools: dict[int, _Pool] = {}
        self._size = 0
        self._n_outputs = 0

    def probe(self, view: tuple[View, ...]) -> Probe:
        items = []
        pools = self._pools.copy()
        for number, seen in enumerate(view):
            if seen is None:
                continue
            place = number if self._by_position else 0
            if place not in pools:
                pools[place] = _Pool(self._kernel.new_index())
            items.append(_Item(seen, place, pools[place], pools[place].index.probe(seen)))
        diagonal = sum(item.probe.diagonal for item in items)
        if not self._by_position and len(items) > 1:
            diagonal += 2.0 * self._among([item.view for item in items])
        return Probe(check_diagonal(diagonal, "normalise the forest's items"), items)

    def _among(self, views: list[View]) -> float:
        """Σ K(item i, item j) over i < j. It also finds any two items that do not go together."""
        index, total = self._kernel.new_index(), 0.0
        index.append(index.probe(views[0]))
        for number, seen in enumerate(views[1:], 2):
            probe = index.probe(seen)
            total += float(index.row(probe).sum())
            if number < len(views):
                index.append(probe)
        return total

    def row(self, probe: Probe) -> Floats:
        row = np.zeros(self._size)
        for _, _, pool, inner in probe.data:
            if pool.size:
                row += np.bincount(pool.owners, pool.index.row(inner), self._size)
        return row

    def score(self, probe: Probe) -> Floats:
        scores = np.zeros(self._n_outputs)
        for _, _, pool, inner in probe.data:
            if pool.size:
                scores += pool.index.score(inner)
        return scores

    def append(self, probe: Probe) -> None:
        for number, (seen, place, pool, inner) in enumerate(probe.data):
            if not pool.size:
                pool.index.reset(self._n_outputs)
                self._pools[place] = pool
            if number and not self._by_position:  # The last item's arrival ended this probe.
                inner = pool.index.probe(seen)
            pool.append(inner, self._size)
        self._size += 1

    def remove(self, slot: int) -> None:
        self._size -= 1
        for pool in self._pools.values():
            pool.remove(slot, self._size)
        self._pools = {place: pool for place, pool in self._pools.items() if pool.size}

    def reset(self, n_outputs: int) -> None:
        self._n_outputs = n_outputs
        for pool in self._pools.values():
            pool.index.reset(n_outputs)

    def reweight(self, slots: Ints, changes: Floats) -> None:
        change_of = np.full(self._size, -1)
        change_of[slots] = np.arange(len(slots))
        for pool in self._pools.values():
            rows = change_of[pool.owners]
            items = np.flatnonzero(rows >= 0)
            if len(items):
                pool.index.reweight(items, changes[rows[items]])

    @property
    def nbytes(self) -> int:
        return sum(pool.nbytes for pool in self._pools.values())

    @property
    def n_nodes(self) -> int:
        return sum(pool.index.n_nodes for pool in self._pools.values())
