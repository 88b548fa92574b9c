"""The update of the support vector machines."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.engines.coding import NO_CLASS, Target
from online_tk.engines.machine import dual
from online_tk.engines.machine.eviction import CHOOSE, evict
from online_tk.engines.machine.row_cache import MIN_LINES
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import Extras, Mask, State
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.utils.errors import check_count, check_number

# After weights are taken away, the supports are revisited as much as in this many examples.
_REPAIR_EFFORT = 50
_MENDING_EFFORT = 5  # The same, after one support is withdrawn.
_NO_EXAMPLE: dual.Given = np.zeros(0, np.float32), np.zeros(0), np.zeros(0), 0.0, NO_CLASS


class SvmRule(Rule[Arrival, Target]):
    """An exact step on the example's dual variables, then `steps` on those that violate most.

    The loss is the hinge, or with an `epsilon` that of regression. Equal examples with equal
    targets share one support, and add up their costs. If each example has `one_class`, that class
    stands for its targets.
    """

    extras = Extras(duals=True, margins=True)
    revisits = True

    def __init__(
        self, C: float, steps: int, *, epsilon: float = dual.HINGE, one_class: bool = False
    ) -> None:
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.steps = check_count("steps", steps, at_least=0)
        self.epsilon = float(epsilon)
        self._one_class = one_class

    def update(self, supports: WorkingSet, arrival: Arrival, target: Target) -> None:
        slot = self._equal_support(supports, arrival, target)
        if slot is None:
            supports.make_room()
        else:
            supports.row_of(slot)
        cost = self.C * target.weight * supports.unit
        given = arrival.row, arrival.scores, target.values, cost, target.owner
        self.improve(supports, self.steps, given, -1 if slot is None else slot, arrival.example)

    def improve(
        self,
        supports: WorkingSet,
        steps: int,
        given: dual.Given = _NO_EXAMPLE,
        slot: int = -1,
        example: Any = None,
    ) -> None:
        """Call `dual.step` for up to so many steps, and remove the supports left idle."""
        budget = supports.budget
        full = None
        if supports.size == budget.max_size and budget.projects and steps <= MIN_LINES:
            full = supports.visits, supports.cache.holds_all(supports.size + 1)
        idle: list[int] = []
        turn = supports.seen
        found = CHOOSE
        while True:
            batch = steps if steps < MIN_LINES else MIN_LINES
            size, found, n_idle, evicted, rechecks = dual.step(
                supports.bundle.handle,
                supports.cache.bundle.handle,
                supports.size,
                supports.unit,
                self.epsilon,
                budget.projects,
                given,
                slot,
                found,
                batch,
                turn,
                full,
            )
            if size > supports.size:
                supports.enter(example)
                if evicted != dual.UNTRIED:
                    evict(supports, evicted, left=rechecks)
            elif evicted != dual.UNTRIED:
                supports.pass_over()
            given, slot = _NO_EXAMPLE, -1
            if n_idle == dual.MISSING_ROW:
                supports.fetch(supports.cache.lines.wanted[:found])
                continue
            if n_idle:
                idle += supports.cache.lines.wanted[:n_idle].tolist()
            steps -= batch
            if not (steps and found):
                break
            found = CHOOSE
            turn += 1
        if idle:
            for gone in sorted({*idle}, reverse=True):  # From the highest, so that none moves.
                if not supports.state.weights[:, gone].any():
                    supports.remove(gone)

    def update_again(self, supports: WorkingSet, arrival: Arrival, target: Target) -> None:
        """An example that is still a support does not add to its cost a second time."""
        slot = self._equal_support(supports, arrival, target)
        if slot is not None:
            costs = supports.state.costs
            costs[slot] = max(costs[slot] - self.C * target.weight * supports.unit, 0.0)
        self.update(supports, arrival, target)

    def _equal_support(self, supports: WorkingSet, arrival: Arrival, target: Target) -> int | None:
        if self._one_class:
            return supports.find(arrival.example.view, target.owner)
        for slot in supports.equal_to(arrival.example.view):
            if np.array_equal(supports.state.targets[:, slot], target.values):
                supports.state.arrivals[slot] = supports.seen
                return slot
        return None

    def shed(
        self, supports: WorkingSet, outputs: list[int], stale: Mask, old: Mask, share: float
    ) -> None:
        """Here the absorbed weight is known exactly: it is what has no dual variable behind it."""
        state = supports.used
        disputed = np.ix_(np.array(outputs), np.flatnonzero(stale))
        weights = state.weights.copy()
        weights[outputs[0]] -= share * (weights[outputs[0]] - state.duals[outputs[0]])
        weights[disputed] = 0.0
        state.duals[disputed] = 0.0
        state.targets[disputed] = 0.0  # This holds a hinge's dual variable at 0.
        changes = weights - state.weights
        for slot in np.flatnonzero(changes.any(axis=0)).tolist():
            supports.shift(slot, changes[:, slot])
        state.weights[...] = weights

    def withdraw(self, supports: WorkingSet, slot: int) -> None:
        """What it absorbed from evicted supports is not its own, and goes on to its neighbours."""
        supports.shift(slot, -supports.state.duals[:, slot])
        if supports.state.weights[:, slot].any():
            evict(supports, slot)
        else:
            supports.remove(slot)

    def mend(self, supports: WorkingSet) -> None:
        for _ in range(_MENDING_EFFORT):  # In rounds, since copies with other labels take turns.
            self.improve(supports, self.steps)

    def repair(self, supports: WorkingSet) -> None:
        self.improve(supports, _REPAIR_EFFORT * self.steps)

    def scale(self, state: State, factor: float) -> None:
        """Under a negative factor all the weight counts as absorbed, with no dual variable."""
        super().scale(state, factor)
        state.duals[...] *= max(factor, 0.0)
        state.costs[...] *= factor > 0.0
