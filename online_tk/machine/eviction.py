"""Choosing which supports go when the budget is full."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.arrays import Floats, Ints, resized
from online_tk.checks import MANY, expect, within
from online_tk.compiled import compiled, lean_helper, linked, reduction
from online_tk.errors import check_count
from online_tk.machine import projection
from online_tk.machine.row_cache import Lines, Singles, use
from online_tk.machine.working_set import WorkingSet, novelty_beside

# A class keeps at least this part of an equal share of the supports, and at least one.
_PROTECTED_SHARE = 0.25
# A class has vanished once it has stayed away for this many examples, and for this many times its
# usual gap.
_PATIENCE = 10_000
_PATIENCE_IN_GAPS = 20
# The supports of vanished classes go first, while they are more than this share of all.
_VANISHED_SHARE = 0.25
# How many supports, at most, have their novelty brought up to date for one eviction.
_RECHECKS = 8

# The rows of `Eviction.visits`.
_LAST, _COUNT = range(2)


class Eviction:
    """Keeps a working set within its budget."""

    def __init__(self, seed: int | None) -> None:
        if seed is not None:
            check_count("seed", seed, at_least=0)
        self._rng = np.random.default_rng(seed)
        self.visits = np.zeros((2, 0), np.int64)  # When each class last came, and how often.
        # Under the policy "stop", the number of supports that filled a budget of nodes or bytes.
        self.full_at: int | None = None

    def is_closed(self, supports: WorkingSet) -> bool:
        """Whether learning has to stop."""
        budget = supports.budget
        if budget.policy != "stop":
            return False
        return supports.size >= (budget.max_size or self.full_at or np.inf)

    def visit(self, owner: int, now: int) -> None:
        """Take note of an example of a class, whether or not it becomes a support."""
        if owner >= self.visits.shape[1]:
            self.visits = resized(self.visits, 2, owner + 1)
        self.visits[_LAST, owner] = now
        self.visits[_COUNT, owner] += 1

    def restart(self, n_classes: int, now: int) -> None:
        """Start on new supports, as if every class had just come."""
        self.visits = np.array([[now] * n_classes, [1] * n_classes], np.int64)
        self.full_at = None

    def enforce(self, supports: WorkingSet) -> None:
        budget = supports.budget
        while budget.is_exceeded(supports):
            if supports.oversized:  # One huge tree must not push out all the rest.
                if (slot := supports.slots.get(supports.oversized.pop())) is not None:
                    _evict(supports, slot)
            elif budget.policy == "stop":
                supports.drop(int(supports.used.keys.argmax()))
                self.full_at = supports.size
            else:
                _evict(supports, self._choose(supports))
        supports.oversized.clear()

    def _choose(self, supports: WorkingSet) -> int:
        state = supports.state
        losses = self._losses(supports)
        protection = _protection(state.owners[: supports.size], self.visits)
        rechecks = _RECHECKS if supports.budget.projects else 0
        lines = supports.lines() if rechecks else supports.cache.lines
        while True:
            slot, rechecks = _least_missed(
                losses, protection, state.novelty, state.diagonal, lines, rechecks
            )
            if not rechecks:
                return slot
            supports.row_of(slot)

    def _losses(self, supports: WorkingSet) -> Floats:
        state = supports.state
        if supports.budget.policy == "oldest":
            return state.arrivals[: supports.size].astype(float)
        if supports.budget.policy == "random":
            return self._rng.random(supports.size)
        return _strengths(state.weights, state.current, state.diagonal, supports.size)

    def state(self, supports: WorkingSet) -> dict[str, Any]:
        random = self._rng.bit_generator.state if supports.budget.policy == "random" else None
        return {"random": random, "full_at": self.full_at, "attendance": self.visits.copy()}

    @staticmethod
    def check(state: dict[str, Any]) -> None:
        within(state["attendance"], 0, MANY, "budget")
        expect(state["full_at"] is None or type(state["full_at"]) is int, "budget")

    def restore(self, state: dict[str, Any]) -> None:
        self.full_at = state["full_at"]
        self.visits = np.array(state["attendance"], np.int64).reshape(2, -1)
        if state["random"] is not None:
            self._rng.bit_generator.state = state["random"]


def _evict(supports: WorkingSet, slot: int) -> None:
    if supports.budget.projects:
        projection.absorb(supports, projection.project(supports, slot))
    else:
        supports.drop(slot)


def find_novelty(supports: WorkingSet) -> None:
    """Work out every support's novelty anew."""
    state = supports.used
    for slot in range(supports.size):
        state.novelty[slot] = _novelty_of(state.diagonal, supports.row_of(slot), slot)


@reduction
def _strengths(weights: Floats, current: Floats, diagonal: Floats, size: int) -> Floats:
    """‖weight · φ(x)‖² for each support.

    A new support has next to no weight yet in an average, so its current weights count too.
    """
    strengths = np.zeros(size)
    for values in (weights, current):
        for output in range(len(values)):
            for slot in range(size):
                strengths[slot] += values[output, slot] ** 2
    for slot in range(size):
        strengths[slot] *= diagonal[slot]
    return strengths


@compiled
def _protection(owners: Ints, visits: Ints) -> Ints:
    """For each support, how strongly it is kept from eviction: 0, 1 or, in a small class, 2."""
    n_classes = visits.shape[1]
    now = 0
    for owner in range(n_classes):
        now = max(now, visits[_LAST, owner])
    members = np.zeros(n_classes + 1, np.int64)  # The last counts those of no class.
    for owner in owners:
        members[min(owner, n_classes)] += 1
    vanished = np.zeros(n_classes, np.int64)
    left_behind = 0
    present = 0
    for owner in range(n_classes):
        last = visits[_LAST, owner]
        usual_gaps = _PATIENCE_IN_GAPS * last // max(visits[_COUNT, owner], 1)
        vanished[owner] = now - last > max(_PATIENCE, usual_gaps)
        left_behind += members[owner] * vanished[owner]
        present += members[owner] > 0 and not vanished[owner]
    protected = max(1.0, _PROTECTED_SHARE * len(owners) / max(present, 1))
    levels = np.zeros(n_classes + 1, np.int64)
    levels[n_classes] = 1
    for owner in range(n_classes):
        if vanished[owner]:
            levels[owner] = left_behind <= _VANISHED_SHARE * len(owners)
        else:
            levels[owner] = 2 if members[owner] <= protected else 1
    protection = np.zeros(len(owners), np.int64)
    for slot in range(len(owners)):
        protection[slot] = levels[min(owners[slot], n_classes)]
    return protection


@lean_helper
def _novelty(diagonal: Floats, row: Singles, slot: int) -> float:
    """What is left of a support beside its nearest neighbour."""
    least = 1.0
    for other in range(len(row)):
        if other != slot:
            left = novelty_beside(np.float64(row[other]), diagonal[slot], diagonal[other])
            least = min(least, left)
    return least


@linked
def _novelty_of(diagonal: Floats, row: Singles, slot: int) -> float:
    return _novelty(diagonal, row, slot)


@linked
def _least_missed(
    losses: Floats, protection: Ints, novelty: Floats, diagonal: Floats, lines: Lines, rechecks: int
) -> tuple[int, int]:
    """The slot with the least loss among the least protected, and the rechecks that are left.

    Projection loses a support's strength times its novelty. That is known from its nearest
    neighbour, which may have gone since, so it is checked before the support is evicted. Rechecks
    are left only if the slot's row is missing: call again once it is there.
    """
    while True:
        best = 0
        level = protection[0]
        least = np.inf
        for slot in range(len(losses)):
            loss = losses[slot] * novelty[slot] if rechecks else losses[slot]
            if protection[slot] < level or (protection[slot] == level and loss < least):
                best = slot
                level = protection[slot]
                least = loss
        if not rechecks or not use(lines, best):
            return best, rechecks
        believed = novelty[best]
        novelty[best] = _novelty(diagonal, lines.matrix[lines.line_of[best], : len(losses)], best)
        rechecks -= 1
        if not rechecks or novelty[best] <= believed + 1e-6:
            return best, 0
