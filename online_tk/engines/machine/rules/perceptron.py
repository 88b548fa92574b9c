"""The perceptron's update, plain or averaged."""

from __future__ import annotations

from typing import Any

from online_tk.engines.machine.rules.base import Rule, for_and_against, rival_of
from online_tk.engines.machine.state import Extras
from online_tk.engines.machine.targets import Target
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.utils.checks import MANY, within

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

    def __init__(self, average: bool, half_life: float | None) -> None:
        self.extras = Extras(current=bool(average))
        self.half_life = half_life
        self._averaged = 0.0  # How many perceptrons the mean is of.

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
        self._averaged += 1.0
        if self.half_life is not None:
            self._averaged = min(self._averaged, max(_AVERAGED_PART * self.half_life, 1.0))
        mean = supports.state.weights[:, : supports.size]
        mean += (supports.state.current[:, : supports.size] - mean) / self._averaged

    def repair(self, supports: WorkingSet) -> None:
        """Go on from what is left of the mean, and average only the perceptrons that follow."""
        if self.extras.current:
            supports.state.current[...] = supports.state.weights
            self._averaged = 0.0

    def state(self) -> dict[str, Any]:
        return {"averaged": self._averaged}

    def check(self, state: dict[str, Any], size: int) -> None:
        within(state["averaged"], 0, MANY, "averaged")

    def restore(self, state: dict[str, Any]) -> None:
        self._averaged = float(state["averaged"])
