"""Novelty as the distance to the nearest earlier examples."""

from __future__ import annotations

import math
from collections import deque
from typing import Any, ClassVar, NamedTuple

import numpy as np

from online_tk.engines.base import Engine, Lesson, nearest
from online_tk.features.content import Content
from online_tk.features.rarity import Rarity, unpacked
from online_tk.kernels.indexes.postings import HashedIndex
from online_tk.kernels.vector import is_packed_vector
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import MANY, expect, within
from online_tk.utils.errors import check_count, check_number

# Whatever the budget, the held vectors have at most this many features, which is about 200 MB.
MAX_FEATURES_HELD = 4_000_000
_MAX_SCORES = 10_000


class _Kept(NamedTuple):
    number: int
    vector: bytes
    tree: Tree | None


class _Met(NamedTuple):
    vector: bytes
    tree: Tree | None
    scores: Floats


def distance(similarities: Floats, n: int) -> float:
    """1 minus the mean of the n highest similarities, or of all if there are fewer."""
    if len(similarities) > n:
        similarities = np.partition(similarities, -n)[-n:]
    return max(1.0 - float(similarities.mean()), 0.0) if len(similarities) else 1.0


class Nearest(Engine):
    """Keeps the latest examples' features, and their scores from before they were learned."""

    FIELDS: ClassVar = {"seen": (0, MANY)}

    def __init__(
        self, rarity: Rarity, false_alarms: float, n_neighbors: int, budget: int | None
    ) -> None:
        self.seen = 0
        self._rarity = rarity
        self._false_alarms = check_number("false_alarms", false_alarms, at_least=0.001, at_most=0.5)
        self._n_neighbors = check_count("n_neighbors", n_neighbors)
        self._budget = MANY if budget is None else check_count("budget", budget)
        self._scores: deque[tuple[int, float]] = deque(maxlen=_MAX_SCORES)  # With their numbers.
        self._index = HashedIndex()
        self._by_slot: list[_Kept] = []
        self._slots: dict[int, int] = {}  # By each example's number, oldest first.
        self._n_features = 0

    @property
    def threshold(self) -> float:
        scores = np.array([score for _, score in self._scores])
        # A new score is as likely to fall in each of the gaps among these.
        above = math.floor(self._false_alarms * (len(scores) + 1))
        return float(np.partition(scores, -above)[-above]) if above else math.inf

    def meet(self, view: Content) -> _Met:
        vector = view.vector(self._rarity).packed()
        score = distance(self._index.compare(vector)[1], self._n_neighbors)
        return _Met(vector, view.extras["tree"], np.array([score]))

    def learn(self, met: _Met, lesson: Lesson) -> None:
        if not met.vector:
            return
        self._rarity.add(unpacked(met.vector))
        self._keep(_Kept(lesson.number, met.vector, met.tree))
        self.seen += 1
        self._scores.append((lesson.number, met.scores.item()))
        # Early scores are high, since there was little to compare with.
        if len(self._scores) > min((self.seen + 1) // 2, max(1000, 10 / self._false_alarms)):
            self._scores.popleft()

    def _keep(self, kept: _Kept) -> None:
        self._index.append(self._index.probe(kept.vector))
        self._slots[kept.number] = len(self._by_slot)
        self._by_slot.append(kept)
        self._n_features += len(kept.vector) // 8
        while len(self._slots) > self._budget or self._n_features > MAX_FEATURES_HELD:
            self._drop(next(iter(self._slots)))

    def _drop(self, number: int) -> None:
        slot = self._slots.pop(number)
        self._n_features -= len(self._by_slot[slot].vector) // 8
        self._index.remove(slot)
        last = self._by_slot.pop()
        if last.number != number:
            self._by_slot[slot] = last
            self._slots[last.number] = slot

    def holds(self, number: int) -> bool:
        return number in self._slots

    def tree_of(self, number: int) -> Tree | None:
        return self._by_slot[self._slots[number]].tree

    def similar(self, view: Content, n: int) -> dict[int, float]:
        numbers = list(self._slots)
        cosines = self._index.compare(view.vector(self._rarity).packed())[1]
        cosines = np.minimum(cosines[list(self._slots.values())], 1.0)
        return {numbers[place]: cosines.item(place) for place in nearest(cosines, n)}

    def remove(self, number: int) -> None:
        """Its own score goes too, since an odd example raises the threshold."""
        self._rarity.remove(unpacked(self._by_slot[self._slots[number]].vector))
        self._drop(number)
        self._scores = deque((pair for pair in self._scores if pair[0] != number), _MAX_SCORES)

    @property
    def steps(self) -> int:
        return self.seen

    @property
    def nbytes(self) -> int:
        return self._index.nbytes + self._rarity.counts.nbytes

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "kept": [tuple(self._by_slot[slot]) for slot in self._slots.values()],
            "rarity": self._rarity.state(),
            "scores": np.array(self._scores, float).reshape(-1, 2),
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._rarity.restore(state["rarity"])
        within(state["scores"][:, 0], -1, MANY, "score")
        within(state["scores"][:, 1], 0.0, 2.01, "score")
        self._scores.extend((int(number), score) for number, score in state["scores"].tolist())
        for kept in map(_Kept._make, state["kept"]):
            expect(type(kept.number) is int and kept.number not in self._slots, "number")
            expect(is_packed_vector(kept.vector) and isinstance(kept.tree, Tree | None), "example")
            self._keep(kept)
