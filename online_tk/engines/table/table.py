"""A linear SVM over hashed features, which keeps what it learned from examples long gone."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.base import Drift, Lesson, Part, Recall, nearest
from online_tk.engines.coding import Coding
from online_tk.engines.table import steps
from online_tk.engines.table.grid import LARGEST, Grid, mixing_of
from online_tk.engines.table.window import SIZE, Features, Window
from online_tk.features.rarity import Keys, Vector
from online_tk.utils.arrays import Floats, resized, sparse
from online_tk.utils.checks import within
from online_tk.utils.errors import check_count, check_number

# float32 cannot hold a larger dual variable beside the others, and a hinge needs none.
_MAX_COST = 1e4
_DRAWS = 256  # Steps for which the examples to revisit are drawn at once.
_NEIGHBORS = 30  # So many are solved for again when an example is taken back.
_REPLAYS = 2  # Further passes over the examples since a drift.


class Table(Grid):
    """The cells are weights, and `own` has the dual variables of the examples in the window.

    A step solves for the new example's dual variables, then for those of `revisits` examples drawn
    from the window, then for its own again. The hinge needs targets of ±1, so it takes labels.
    Each draw is as the latest of `recency` even ones, since older examples have had more visits.

    Where labels are rare and noisy, it is better to score from a `base` of -1, so that no weight
    goes into saying no, and to have the hinge `squared`.
    """

    def __init__(
        self,
        window: Window,
        coding: Coding,
        *,
        C: float,
        revisits: int,
        half_life: float | None = None,
        seed: int | None = None,
        base: float = 0.0,
        squared: bool = False,
        recency: float = 1.0,
    ) -> None:
        self.C = check_number("C", C, above=0, at_most=_MAX_COST)
        self.revisits = check_count("steps", revisits, at_least=0)
        self.base = check_number("base", base, at_least=-1, at_most=1)
        self._power = 1.0 / check_number("recency", recency, at_least=1, at_most=100)
        self.squared = bool(squared)
        self.targets = np.zeros((SIZE, 0), np.int8)
        self.costs = np.zeros(SIZE)
        self._seed = 0 if seed is None else check_count("seed", seed, at_least=0)
        self._draws: tuple[int, list[list[float]]] = (-1, [])
        super().__init__(window, coding, half_life)

    def scores(self, vector: Vector) -> Floats:
        scores = np.empty(self.n_outputs)
        steps.score(self.cells, *vector, self.unit, scores)
        return scores

    def contributions(self, vector: Vector) -> Floats:
        rows = self.cells[vector.keys & (len(self.cells) - 1), : self.n_outputs]
        return rows * (_signs(vector.keys) * vector.values / self.unit)[:, np.newaxis]

    def weights_of(self, keys: Keys, output: int) -> Floats:
        return self.cells[keys & (len(self.cells) - 1), output] * _signs(keys) / self.unit

    def _update(self, slot: int, lesson: Lesson) -> None:
        window = self.window
        self.targets[slot] = -1
        for output in self.coding.classes(lesson.truth):
            self.targets[slot, output] = 1
        cost = min(self.C * lesson.cost, _MAX_COST) * self.unit
        self.costs[slot] = cost * lesson.faded(self.half_life)
        # An example that is learned again revisits only those before it.
        first = window.first
        among = (slot - first) % SIZE + 1
        drawn = self._fractions(self.seen if lesson.age is None else lesson.number)[1:-1]
        self.solve(np.array([slot, *[(first + int(f * among)) % SIZE for f in drawn], slot]))

    def solve(self, slots: NDArray[np.int64]) -> None:
        """Solve for the dual variables of each of these examples in turn."""
        window = self.window
        steps.ascend(
            self.cells,
            window.keys,
            window.values,
            window.extents,
            self.own,
            self.targets,
            self.costs,
            slots,
            self.n_outputs,
            self.unit,
            self.base,
            self.squared,
        )

    def _fractions(self, step: int) -> list[float]:
        """Random numbers that depend only on the seed and the step, so that none need be saved."""
        block, step = divmod(step, _DRAWS)
        if self._draws[0] != block:
            generator = np.random.default_rng([self._seed, block])
            self._draws = (
                block,
                (generator.random((_DRAWS, self.revisits + 2)) ** self._power).tolist(),
            )
        return self._draws[1][step]

    def _widen(self, width: int) -> None:
        """An output that arrives late takes the earlier examples as negatives."""
        old = self.targets.shape[1]
        super()._widen(width)
        self.targets = resized(self.targets, SIZE, width)
        self.targets[:, old:] = -1

    def _shrink(self, factor: float) -> None:
        super()._shrink(factor)
        self.costs /= factor

    # Changing what was learned.

    def similar(self, view: Features, n: int) -> dict[int, float]:
        cosines = np.minimum(self.window.cosines(view.vector), 1.0)
        return {self.window.numbers.item(slot): cosines.item(slot) for slot in nearest(cosines, n)}

    def _subtract(self, slot: int) -> None:
        steps.subtract(self.cells, *self.window.vector(slot), self.own[slot], 1e-6 * self.unit)
        self.costs[slot] = 0.0

    def mend(self, view: Features) -> None:
        self._last = None
        self.solve(
            np.tile(nearest(self.window.cosines(view.vector), _NEIGHBORS), 2).astype(np.int64)
        )

    def adapt(self, drift: Drift, recall: Recall) -> None:
        super().adapt(drift, recall)
        self.solve(np.tile(self._slots_of(drift), _REPLAYS))

    def _slots_of(self, drift: Drift) -> NDArray[np.int64]:
        slots = (self.window.slot_of.get(lesson.number) for lesson in drift.lessons)
        return np.array([slot for slot in slots if slot is not None], np.int64)

    def _outdate(self, drift: Drift) -> None:
        old = np.setdiff1d(self.window.slots(), self._slots_of(drift))
        stale = old[(self.targets[old][:, drift.outputs] >= 0).any(axis=1)]
        self.targets[stale[:, np.newaxis], drift.outputs] = 0

    def renumber(self, outputs: list[int]) -> None:
        mixing = mixing_of(outputs)
        positive = (self.targets[:, : self.n_outputs] > 0) @ mixing > 0
        free = (self.targets[:, : self.n_outputs] == 0) @ mixing > 0
        # The sum of p outputs that should each be ±1 is p − 1 too low. If each example has one of
        # k classes, all k outputs add up to about 2 − k, which gives the constant that is missing.
        is_offset = self.coding.competes and self.n_outputs > 2
        self._mix(mixing + ((mixing.sum(axis=0) - 1) / (2 - self.n_outputs) if is_offset else 0.0))
        self.targets[:] = -1
        self.targets[:, : self.n_outputs] = np.where(positive, 1, np.where(free, 0, -1))
        if (mixing.sum(axis=0) > 1).any():
            self.solve(np.tile(self.window.slots(), 3))

    def merge(self, parts: list[Part]) -> None:
        for part, old, new in self._sum(parts, [part.factor for part in parts]):
            other = part.engine
            self.targets[np.ix_(new, part.outputs)] = other.targets[old, : len(part.outputs)]
            self.costs[new] = (part.factor > 0) * other.costs[old] / other.unit

    def take_heaviest(self, other: Table, n_rows: int) -> None:
        """Make this blank table the heaviest rows of another."""
        self._grow(other.cells.shape[1])
        self.n_outputs, self.unit, self.seen = other.n_outputs, other.unit, other.seen
        sizes = np.einsum("ij,ij->i", other.cells, other.cells)
        rows = np.argsort(-sizes, kind="stable")[:n_rows]
        self.cells[rows] = other.cells[rows]

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.targets.nbytes

    def state(self) -> dict[str, Any]:
        slots = self.window.slots()
        targets = sparse((self.targets[slots] + 1).astype(np.uint8))
        return super().state() | {"targets": targets, "costs": self.costs[slots]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        slots = self.window.slots()
        self.targets[slots] = self._by_slot(state["targets"], np.int8) - 1
        self.costs[slots] = state["costs"]
        within(self.targets, -1, 1, "target")
        within(self.costs, 0, LARGEST, "cost")


def _signs(keys: Keys) -> Floats:
    return np.where(keys & steps.SIGN_BIT, 1.0, -1.0)
