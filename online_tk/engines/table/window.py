"""The recent examples of a model that reads hashed features, to revisit, show and take back."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.base import RECENT
from online_tk.features.content import Content
from online_tk.features.rarity import MAX_FEATURES, Keys, Singles, Vector
from online_tk.jit.bare import bare
from online_tk.jit.compiled import compiled
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, resized
from online_tk.utils.checks import MANY, expect, within

SIZE = RECENT
# Large examples leave sooner, so that all together have no more features than this.
MAX_TOTAL = 1 << 21
_REMOVED = -1


class Features(NamedTuple):
    """An example with its features weighted by their rarity."""

    vector: Vector
    extras: dict[str, Any]  # What kernels read of it beside those: see `Content`.
    content: Content | None = None  # Only a new example has it.


class Window:
    """The places from `first` to before `end`. Place n is in slot n % SIZE.

    The examples' features lie in order in `keys` and `values`. One that was removed keeps its place
    until it leaves, with nothing but zeros.
    """

    def __init__(self) -> None:
        self.first = 0
        self.end = 0
        self.keys = np.zeros(0, np.int32)
        self.values = np.zeros(0, np.float32)
        self.extents = np.zeros((SIZE, 2), np.int64)
        self.numbers = np.full(SIZE, _REMOVED)
        self.extras: list[dict[str, Any]] = [{}] * SIZE
        self.counted = np.zeros(SIZE, bool)  # Whether it is in the counts of rarity.
        self.slot_of: dict[int, int] = {}  # By number, oldest first.
        self._used = 0

    def __len__(self) -> int:
        return self.end - self.first

    def slots(self) -> NDArray[np.int64]:
        """From the oldest to the newest."""
        return np.arange(self.first, self.end) % SIZE

    def vector(self, slot: int) -> Vector:
        start, stop = self.extents[slot].tolist()
        return Vector(self.keys[start:stop], self.values[start:stop])

    def features(self, slot: int) -> Features:
        """A copy, which outlasts changes to the window."""
        keys, values = self.vector(slot)
        return Features(Vector(keys.copy(), values.copy()), self.extras[slot])

    def append(self, number: int, features: Features, counted: bool) -> None:
        keys, values = features.vector
        n = len(keys)
        while self.end - self.first == SIZE or self._used + n - self._start() > MAX_TOTAL:
            self._release(self.first % SIZE)
            self.first += 1
        if self._used + n > len(self.keys):
            self._compact(n)
        slot = self.end % SIZE
        start = self._used
        self._used += n
        self.keys[start : self._used] = keys
        self.values[start : self._used] = values
        self.extents[slot] = start, self._used
        self.numbers[slot] = number
        self.extras[slot] = features.extras
        self.counted[slot] = counted
        self.slot_of[number] = slot
        self.end += 1

    def remove(self, slot: int) -> None:
        for array in self.vector(slot):
            array[:] = 0
        self._release(slot)

    def _release(self, slot: int) -> None:
        self.slot_of.pop(self.numbers.item(slot), None)
        self.numbers[slot] = _REMOVED
        self.extras[slot] = {}

    def cosines(self, vector: Vector) -> Floats:
        """The cosine with the example in each slot."""
        cosines = np.zeros(SIZE)
        places = np.zeros(16 << len(vector.keys).bit_length(), np.int32)
        _find_cosines(self.keys, self.values, self.extents, self.slots(), *vector, places, cosines)
        return cosines

    def _start(self) -> int:
        return self.extents.item(self.first % SIZE, 0) if self.end > self.first else self._used

    def _compact(self, room: int) -> None:
        start = self._start()
        size = (self._used - start + room) * 5 // 4
        self.keys = resized(self.keys[start : self._used], size)
        self.values = resized(self.values[start : self._used], size)
        self.extents -= start
        self._used -= start

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.values.nbytes

    def state(self) -> dict[str, Any]:
        slots = self.slots()
        start = self._start()
        return {
            "first": self.first,
            "keys": self.keys[start : self._used].copy(),
            "values": self.values[start : self._used].copy(),
            "ends": self.extents[slots, 1] - start,
            "numbers": self.numbers[slots],
            "counted": self.counted[slots],
            "extras": [self.extras[slot] for slot in slots.tolist()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        size = len(state["extras"])
        within(state["first"], 0, MANY, "window")
        self.first = int(state["first"])
        self.end = self.first + size
        self.keys = np.array(state["keys"], np.int32)
        self.values = np.array(state["values"], np.float32)
        self._used = len(self.keys)
        bounds = np.array([0, *state["ends"]], np.int64)
        expect(size <= SIZE and bounds.shape == (size + 1,), "window")
        expect(self.keys.shape == self.values.shape == (bounds[-1],), "window")
        within(np.diff(bounds), 0, MAX_FEATURES, "number of features")
        within(self.values, -1.001, 1.001, "value of a feature")
        slots = self.slots()
        self.extents[slots] = np.column_stack([bounds[:-1], bounds[1:]])
        self.numbers[slots] = state["numbers"]
        self.counted[slots] = state["counted"]
        for slot, extras in zip(slots.tolist(), state["extras"], strict=True):
            expect(all(isinstance(v, Tree | np.ndarray | None) for v in extras.values()), "window")
            self.extras[slot] = extras
            if self.numbers[slot] != _REMOVED:
                self.slot_of[self.numbers.item(slot)] = slot


@compiled
def _find_cosines(
    keys: Keys,
    values: Singles,
    extents: NDArray[np.int64],
    slots: NDArray[np.int64],
    own_keys: Keys,
    own_values: Singles,
    places: Keys,
    cosines: Floats,
) -> None:
    """`places` is a hash table of zeros, for where each of the one example's own keys is."""
    keys = bare(keys)
    own_keys = bare(own_keys)
    places = bare(places)
    mask = len(places) - 1
    for i in range(len(own_keys)):
        at = own_keys[i] & mask
        while places[at]:
            at = (at + 1) & mask
        places[at] = i + 1
    for turn in range(len(slots)):
        slot = bare(slots)[turn]
        for i in range(bare(extents)[slot, 0], bare(extents)[slot, 1]):
            at = keys[i] & mask
            while places[at] and own_keys[places[at] - 1] != keys[i]:
                at = (at + 1) & mask
            if places[at]:
                bare(cosines)[slot] += bare(values)[i] * bare(own_values)[places[at] - 1]
