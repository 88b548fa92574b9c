"""The passive-aggressive update."""

from __future__ import annotations

from online_tk.engines.machine.rules.base import Rule, for_and_against, rival_of
from online_tk.engines.machine.targets import Target
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.utils.errors import check_number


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
