"""The updates that never revisit a support: the perceptron's, and the passive-aggressive one."""

from __future__ import annotations

from typing import ClassVar

from online_tk.engines.coding import Target
from online_tk.engines.machine.eviction import evict
from online_tk.engines.machine.rules.base import Rule, for_and_against, rival_of
from online_tk.engines.machine.state import Extras
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.utils.checks import MANY
from online_tk.utils.errors import check_number

# Weights that only ever fade would underflow, so a lead that has faded to this counts as none.
_FADED_LEAD = 1e-3
# Under a half-life the mean is of the last perceptrons, over about this part of it. A longer mean
# would let an example in only when it has already faded.
_AVERAGED_PART = 0.25


class PerceptronRule(Rule[Arrival, Target]):
    """A mistake counts for its class and against the class that beat it.

    When averaging, the perceptron's own weights are the state's `current`, and `weights` is their
    mean over the steps.
    """

    FIELDS: ClassVar = {"averaged": (0, MANY), "can_rewind": (0, 1)}

    def __init__(self, average: bool, half_life: float | None) -> None:
        self.extras = Extras(current=bool(average))
        self.half_life = half_life
        self.averaged = 0.0  # How many perceptrons the mean is of.

    def update(self, supports: WorkingSet, arrival: Arrival, target: Target) -> None:
        scores = arrival.scores
        if self.extras.current:
            scores = supports.weigh(supports.state.current, arrival.row)
        rival, lead = rival_of(scores, target.owner)
        least = 0.0 if self.half_life is None else _FADED_LEAD * target.weight * arrival.diagonal
        if lead <= least and target.weight and arrival.diagonal:
            slot = supports.support_for(arrival, target.owner)
            changes = for_and_against(supports.n_outputs, target.owner, rival, target.weight)
            own = supports.state.current if self.extras.current else supports.state.weights
            own[:, slot] += changes * supports.unit
        if self.extras.current:
            self._average(supports)

    def _average(self, supports: WorkingSet) -> None:
        self.averaged += 1.0
        if self.half_life is not None:
            self.averaged = min(self.averaged, max(_AVERAGED_PART * self.half_life, 1.0))
        mean = supports.state.weights[:, : supports.size]
        mean += (supports.state.current[:, : supports.size] - mean) / self.averaged

    def finish(self, supports: WorkingSet, decay: float) -> None:
        """Evictions mix the supports' weights, and the mean can then no longer be taken apart."""
        budget = supports.budget
        if self.extras.current and budget.limit and supports.size >= (budget.max_size or 0):
            self.can_rewind = 0

    def withdraw(self, supports: WorkingSet, slot: int) -> None:
        """Past that point only what is its alone goes: its neighbours have made up for the rest."""
        if self.can_rewind or not supports.budget.projects:
            super().withdraw(supports, slot)
        else:
            evict(supports, slot)

    def repair(self, supports: WorkingSet) -> None:
        """Go on from what is left of the mean, and average only the perceptrons that follow."""
        if self.extras.current:
            supports.state.current[...] = supports.state.weights
            self.averaged = 0.0

    def rewind(self, supports: WorkingSet, n_steps: int, age: int) -> None:
        """The older supports' weights stood still meanwhile, so that part of the mean is known."""
        before = max(min(self.averaged - n_steps, supports.seen - 1.0 - age), 0.0)
        if before and self.half_life is None:
            mean, current = supports.used.coefficients()
            mean += (mean - current) * (self.averaged / before - 1.0)
            supports.changed()
        self.averaged = before


class PassiveAggressiveRule(Rule[Arrival, Target]):
    """The smallest change that puts the true class 1 ahead of its rival, with a step up to C."""

    def __init__(self, C: float) -> None:
        self.C = check_number("C", C, above=0, at_most=1e12)

    def update(self, supports: WorkingSet, arrival: Arrival, target: Target) -> None:
        rival, lead = rival_of(arrival.scores, target.owner)
        loss = 1.0 - lead
        if loss > 1e-6 and target.weight and arrival.diagonal:
            classes_moved = 1 if rival is None else 2
            step = min(self.C * target.weight, loss / (classes_moved * arrival.diagonal))
            changes = for_and_against(supports.n_outputs, target.owner, rival, step)
            supports.add_weights(supports.support_for(arrival, target.owner), changes)
