"""Keeping a working set within a budget."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.arrays import Floats, Ints, resized
from online_tk.compiled import compiled, helper, reduction
from online_tk.errors import InputError, brief, check_count
from online_tk.machine import projection
from online_tk.machine.row_cache import CACHE_BYTES, RowCache, Singles
from online_tk.machine.working_set import Arrival, WorkingSet

POLICIES = ("projection", "weakest", "oldest", "random", "stop")
UNITS = ("examples", "nodes", "bytes")

# A class keeps at least this part of an equal share of the supports, and at least one.
_PROTECTED_SHARE = 0.25
# A class has vanished once it has stayed away for this many examples, and for this many times its
# usual gap. Those that have vanished are the first to go, while they hold more than this share.
_PATIENCE, _PATIENCE_IN_GAPS, _VANISHED_SHARE = 10_000, 20, 0.25
# What a DAG node takes with its part of the tables, the pool and the vocabulary, weights aside.
_NODE_BYTES = 170
# How many supports, at most, have their novelty brought up to date for one eviction.
_RECHECKS = 8


class Budget:
    """A limit on the supports, and the policy that picks which of them goes."""

    def __init__(self, limit: int | None, unit: str, policy: str, seed: int | None) -> None:
        self.limit = None if limit is None else check_count("budget", limit)
        self.unit = _one_of("budget_unit", unit, UNITS)
        self.policy = _one_of("eviction", policy, POLICIES)
        self._rng = np.random.default_rng(
            None if seed is None else check_count("seed", seed, at_least=0)
        )
        self._full_at = self.limit if unit == "examples" else None
        self._attendance = np.zeros((2, 0), np.int64)  # When each class last came, and how often.
        self._oversized: list[int] = []

    def cache(self) -> RowCache:
        """A row cache of a size that suits the budget."""
        if self.limit and self.unit == "examples":
            return RowCache(CACHE_BYTES, self.limit + 1)
        return RowCache()

    def attach(self, supports: WorkingSet) -> None:
        if self.limit and self.policy == "projection":
            supports.keeps_rows = True
            # An estimate of the part of ‖φ(x)‖² that the other supports cannot stand in for.
            supports.define("novelty", default=1.0)

    def is_closed(self, supports: WorkingSet) -> bool:
        """Whether learning has to stop."""
        return self.policy == "stop" and supports.size >= (self._full_at or np.inf)

    def attend(self, owner: int, now: int) -> None:
        """Take note of an example of a class, whether or not it becomes a support."""
        if owner >= self._attendance.shape[1]:
            self._attendance = resized(self._attendance, 2, owner + 1)
        self._attendance[0, owner] = now
        self._attendance[1, owner] += 1

    def admit(self, supports: WorkingSet, arrival: Arrival, owner: int, now: int) -> int:
        """Add a support, and give its slot. `enforce` makes room for it afterwards."""
        limit = self.limit if self.unit != "examples" else None
        before = self.usage(supports) if limit else 0
        if limit:  # The cache is square, so one that doubled would hold four times its due.
            supports.cache._expected = supports.size + supports.size // 8 + 8
        slot = supports.admit(arrival, owner, now)
        if limit and 2 * (self.usage(supports) - before) > limit:
            self._oversized.append(int(supports["key"][slot]))
        if "novelty" in supports.columns:
            _lower_novelty(supports["novelty"], supports["diagonal"], arrival.row)
        return slot

    def usage(self, supports: WorkingSet) -> int:
        """Bytes are reckoned from counts, since the arrays' spare room differs after a load."""
        if self.unit == "examples":
            return supports.size
        if self.unit == "nodes":
            # A support with no nodes of its own still takes room.
            return max(supports.index.n_nodes, supports.size)
        n_outputs = supports.n_outputs
        numbers = sum(n_outputs if c.ndim == 2 else 1 for c in supports.columns.values())
        nodes = supports.index.n_nodes * (_NODE_BYTES + 8 * n_outputs)
        rows = min(5 * supports.size**2, CACHE_BYTES) if supports.keeps_rows else 0
        return nodes + rows + 2 * supports.view_bytes + supports.size * (100 + 12 * numbers)

    def enforce(self, supports: WorkingSet) -> None:
        while self.limit and supports.size and self.usage(supports) > self.limit:
            if self._oversized:  # One huge tree must not push out all the rest.
                if (slot := supports.slots.get(self._oversized.pop())) is not None:
                    self._evict(supports, slot)
            elif self.policy == "stop":
                supports.drop(int(supports["key"].argmax()))
                self._full_at = supports.size
            else:
                self._evict(supports, self._choose(supports))
        self._oversized.clear()

    def _evict(self, supports: WorkingSet, slot: int) -> None:
        if self.policy == "projection":
            projection.absorb(supports, projection.project(supports, slot))
        else:
            supports.drop(slot)

    def _choose(self, supports: WorkingSet) -> int:
        losses = self._losses(supports)
        barred = _barred(supports["owner"], self._attendance)
        if self.policy != "projection":
            return _cheapest(losses, barred)
        # Projection loses a support's weight times its novelty. That is known from its nearest
        # neighbour, which may have gone since, so it is checked before the support is evicted.
        novelty = supports["novelty"]
        for _ in range(_RECHECKS):
            slot = _cheapest(losses * novelty, barred)
            believed = novelty[slot]
            novelty[slot] = _novelty(supports["diagonal"], supports.row_of(slot), slot)
            if novelty[slot] <= believed + 1e-6:
                break
        return slot

    def _losses(self, supports: WorkingSet) -> Floats:
        if self.policy == "oldest":
            return supports["arrived"].astype(float)
        if self.policy == "random":
            return self._rng.random(supports.size)
        # A new support has next to no weight yet in an average, so every set of weights counts.
        strengths = np.zeros(supports.size)
        for name in supports.linear:
            _add_strengths(strengths, supports.columns[name], supports.n_outputs)
        return strengths * supports["diagonal"]

    def state(self) -> dict[str, Any]:
        random = self._rng.bit_generator.state if self.policy == "random" else None
        return {"random": random, "full_at": self._full_at, "attendance": self._attendance.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        self._full_at = state["full_at"]
        self._attendance = np.array(state["attendance"], np.int64).reshape(2, -1)
        if state["random"] is not None:
            self._rng.bit_generator.state = state["random"]


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {brief(value)}")
    return value


@reduction
def _add_strengths(strengths: Floats, weights: Floats, n_outputs: int) -> None:
    for output in range(n_outputs):
        for slot in range(len(strengths)):
            strengths[slot] += weights[output, slot] ** 2


@compiled
def _barred(owners: Ints, attendance: Ints) -> Ints:
    """For each support, how strongly it is kept from eviction: 0, 1 or, in a small class, 2."""
    n_classes, now = attendance.shape[1], 0
    for owner in range(n_classes):
        now = max(now, attendance[0, owner])
    members = np.zeros(n_classes + 1, np.int64)  # The last counts those of no class.
    for owner in owners:
        members[min(owner, n_classes)] += 1
    vanished, left_behind, present = np.zeros(n_classes + 1, np.bool_), 0, 0
    for owner in range(n_classes):
        last, visits = attendance[0, owner], max(attendance[1, owner], 1)
        vanished[owner] = now - last > max(_PATIENCE, _PATIENCE_IN_GAPS * last // visits)
        left_behind += members[owner] * vanished[owner]
        present += members[owner] > 0 and not vanished[owner]
    protected = max(1.0, _PROTECTED_SHARE * len(owners) / max(present, 1))
    hogging = left_behind > _VANISHED_SHARE * len(owners)
    levels = np.ones(n_classes + 1, np.int64)
    for owner in range(n_classes):
        if vanished[owner]:
            levels[owner] = 0 if hogging else 1
        elif members[owner] <= protected:
            levels[owner] = 2
    barred = np.empty(len(owners), np.int64)
    for slot, owner in enumerate(owners):
        barred[slot] = levels[min(owner, n_classes)]
    return barred


@compiled
def _cheapest(losses: Floats, barred: Ints) -> int:
    """The slot with the least loss, among those that are barred least."""
    best, level, least = 0, barred[0], losses[0]
    for slot in range(1, len(losses)):
        if barred[slot] < level or (barred[slot] == level and losses[slot] < least):
            best, level, least = slot, barred[slot], losses[slot]
    return best


@helper
def _apart(product: float, diagonal: float, other: float) -> float:
    """The part of either example's squared norm that the other cannot stand in for."""
    return max(1.0 - product**2 / (diagonal * other), 0.0) if diagonal * other > 0.0 else 1.0


@compiled
def _novelty(diagonal: Floats, row: Singles, slot: int) -> float:
    """What is left of a support beside its nearest neighbour."""
    least = 1.0
    for other in range(len(row)):
        if other != slot:
            least = min(least, _apart(np.float64(row[other]), diagonal[slot], diagonal[other]))
    return least


@compiled
def _lower_novelty(novelty: Floats, diagonal: Floats, row: Singles) -> None:
    """Take in the row of a new last support."""
    new = len(row) - 1
    for slot in range(new):
        left = _apart(np.float64(row[slot]), diagonal[slot], diagonal[new])
        novelty[slot], novelty[new] = min(novelty[slot], left), min(novelty[new], left)
