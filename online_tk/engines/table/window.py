"""The recent examples of a table, which it can revisit, show and take back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.machine.example import Origin
from online_tk.features.rarity import MAX_FEATURES, Vector
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, dense, resized, sparse
from online_tk.utils.checks import expect, within

SIZE = 2000
# Large examples leave sooner, so that all together have no more features than this.
MAX_TOTAL = 1 << 21
# No weight, count or dual variable comes near this, and float32 has room for their sums.
LARGEST = 1e30


class Entry(NamedTuple):
    """What an example is known by."""

    fingerprint: bytes
    origin: Origin
    tree: Tree | None


class Window:
    """The examples numbered from `first` to before `end`. Number n is in slot n % SIZE.

    Their features lie in order in `keys` and `values`. An example that was removed keeps its place
    until it leaves, with no entry, no cost and nothing but zeros.
    """

    def __init__(self, width: int = 0) -> None:
        self.first = 0
        self.end = 0
        self.keys = np.zeros(0, np.int32)
        self.values = np.zeros(0, np.float32)
        self.extents = np.zeros((SIZE, 2), np.int64)
        self.duals = np.zeros((SIZE, width), np.float32)
        self.targets = np.zeros((SIZE, width), np.int8)
        self.costs = np.zeros(SIZE)
        self.counted = np.zeros(SIZE)  # What each added to the counts of naive Bayes.
        self.entries: list[Entry | None] = [None] * SIZE
        self._used = 0

    def __len__(self) -> int:
        return self.end - self.first

    def slots(self) -> NDArray[np.int64]:
        """From the oldest to the newest."""
        return np.arange(self.first, self.end) % SIZE

    def held(self) -> Iterator[tuple[int, Entry]]:
        for slot in self.slots().tolist():
            if (entry := self.entries[slot]) is not None:
                yield slot, entry

    def vector(self, slot: int) -> Vector:
        start, stop = self.extents[slot].tolist()
        return Vector(self.keys[start:stop], self.values[start:stop])

    def append(self, vector: Vector, entry: Entry, cost: float) -> int:
        """Give the new example's slot. Its dual variables are 0 and its targets −1."""
        n = len(vector.keys)
        while len(self) == SIZE or self._used + n - self._start() > MAX_TOTAL:
            self.entries[self.first % SIZE] = None
            self.first += 1
        if self._used + n > len(self.keys):
            self._compact(n)
        slot = self.end % SIZE
        start = self._used
        self._used += n
        self.keys[start : self._used] = vector.keys
        self.values[start : self._used] = vector.values
        self.extents[slot] = start, self._used
        self.duals[slot] = 0.0
        self.targets[slot] = -1
        self.costs[slot] = cost
        self.counted[slot] = 0.0
        self.entries[slot] = entry
        self.end += 1
        return slot

    def remove(self, slot: int) -> None:
        for array in (*self.vector(slot), self.duals[slot], self.targets[slot]):
            array[:] = 0
        self.costs[slot] = self.counted[slot] = 0.0
        self.entries[slot] = None

    def widen(self, width: int) -> None:
        """An output that arrives late takes the earlier examples as negatives."""
        old = self.duals.shape[1]
        self.duals = resized(self.duals, SIZE, width)
        self.targets = resized(self.targets, SIZE, width)
        self.targets[:, old:] = -1

    def similarities(self, vector: Vector) -> Floats:
        """The cosine with the example in each slot."""
        cosines = np.zeros(SIZE)
        if not (len(self) and len(vector.keys)):
            return cosines
        start = self._start()
        order = np.argsort(vector.keys)
        keys = self.keys[start : self._used]
        shared = np.flatnonzero(np.isin(keys, vector.keys))
        own = vector.values[order[np.searchsorted(vector.keys[order], keys[shared])]]
        slots = self.slots()
        owners = slots[np.searchsorted(self.extents[slots, 1], start + shared, side="right")]
        np.add.at(cosines, owners, own * self.values[start + shared])
        return cosines

    def _start(self) -> int:
        return self.extents.item(self.first % SIZE, 0) if len(self) else self._used

    def _compact(self, room: int) -> None:
        start = self._start()
        size = (self._used - start + room) * 5 // 4
        self.keys = resized(self.keys[start : self._used], size)
        self.values = resized(self.values[start : self._used], size)
        self.extents -= start
        self._used -= start

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.keys, self.values, self.duals, self.targets))

    def state(self) -> dict[str, Any]:
        slots = self.slots()
        start = self._start()
        entries = [self.entries[slot] for slot in slots.tolist()]
        return {
            "first": self.first,
            "keys": self.keys[start : self._used].copy(),
            "values": self.values[start : self._used].copy(),
            "ends": self.extents[slots, 1] - start,
            "duals": sparse(self.duals[slots]),
            "targets": sparse((self.targets[slots] + 1).astype(np.uint8)),
            "costs": self.costs[slots],
            "counted": self.counted[slots],
            "entries": [e and (e.fingerprint, *e.origin, e.tree) for e in entries],
        }

    @classmethod
    def restored(cls, state: dict[str, Any], width: int) -> Window:
        """Raise ValueError if the state is impossible."""
        window = cls(width)
        size = len(state["entries"])
        within(state["first"], 0, 2**53, "window")
        window.first = int(state["first"])
        window.end = window.first + size
        window.keys = np.array(state["keys"], np.int32)
        window.values = np.array(state["values"], np.float32)
        window._used = len(window.keys)
        bounds = np.array([0, *state["ends"]], np.int64)
        expect(size <= SIZE and bounds.shape == (size + 1,), "window")
        expect(window.keys.shape == window.values.shape == (bounds[-1],), "window")
        within(np.diff(bounds), 0, MAX_FEATURES, "number of features")
        within(window.values, -1.001, 1.001, "value of a feature")
        slots = window.slots()
        window.extents[slots] = np.column_stack([bounds[:-1], bounds[1:]])
        window.duals[slots] = dense(state["duals"], size * width, np.float32).reshape(size, width)
        targets = dense(state["targets"], size * width, np.int8).reshape(size, width)
        window.targets[slots] = targets - 1
        window.costs[slots] = state["costs"]
        window.counted[slots] = state["counted"]
        within(window.duals, -LARGEST, LARGEST, "dual variable")
        within(window.targets, -1, 1, "target")
        within([window.costs, window.counted], 0, LARGEST, "cost")
        for slot, saved in zip(slots.tolist(), state["entries"], strict=True):
            window.entries[slot] = saved and _entry(*saved)
        return window


def _entry(fingerprint: Any, id: Any, text: Any, tree: Any) -> Entry:
    expect(isinstance(text, str | None) and isinstance(tree, Tree | None), "recent example")
    hash((fingerprint, id))
    return Entry(fingerprint, Origin(id, text), tree)
