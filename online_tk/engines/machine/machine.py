"""The kernel machine that an estimator owns."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.engines.machine import saving
from online_tk.engines.machine.budget import Budget
from online_tk.engines.machine.drift import Detector, DriftMonitor
from online_tk.engines.machine.eviction import Eviction, find_novelty
from online_tk.engines.machine.example import Example
from online_tk.engines.machine.reduction import within_budget
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.shedding import shed
from online_tk.engines.machine.snapshot import Snapshot
from online_tk.engines.machine.targets import Coding, Outcome
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.kernels.base import Kernel
from online_tk.utils.checks import MANY, within
from online_tk.utils.errors import check_number

# Under a half-life, a support goes once it has faded to this part of the strongest.
_FADED = 1e-4
# After a drift, a rule that does not revisit its supports goes over the recent examples this often.
_REPLAYS = 3


class Machine:
    """The function f(x) = Σ weight · (K(x, support) + bias), learned by a rule within a budget.

    `supports` scores examples. A step is `supports.meet`, which may refuse the example and changes
    nothing, then `learn`. Only one thread at a time may use a machine.
    """

    def __init__(
        self,
        kernel: Kernel,
        rule: Rule[Any, Any],
        coding: Coding,
        *,
        bias: float,
        budget: Budget,
        half_life: float | None,
        detector: Detector | None,
        seed: int | None,
    ) -> None:
        if half_life is not None:
            check_number("half_life", half_life, at_least=1)
        bias = check_number("bias", bias, at_least=0, at_most=1e12)
        self.rule = rule
        self.coding = coding
        self.half_life = half_life
        self.supports = WorkingSet(kernel, bias, rule.extras, budget)
        self.eviction = Eviction(seed)
        self.drift = None if detector is None else DriftMonitor(detector, coding)

    @property
    def is_closed(self) -> bool:
        """Whether a full budget has stopped the learning."""
        return self.eviction.is_closed(self.supports)

    def learn(self, arrival: Arrival, truth: Any, weight: float) -> None:
        """Learn an example, react to any drift that it reveals, and keep within the budget.

        Outputs may have been added since the example arrived.
        """
        supports = self.supports
        scores = arrival.scores
        for owner in self.coding.classes(truth):
            self.eviction.visit(owner, supports.seen)
        if missing := supports.n_outputs - len(scores):
            arrival = arrival._replace(scores=np.pad(scores, (0, missing)))
        self.rule.update(supports, arrival, self.coding.target(truth, weight, supports.n_outputs))
        if self.drift is not None:
            predicted, loss = self.coding.judge(scores, truth, supports.seen)
            if self.drift.record(Outcome(arrival.example, predicted, truth, loss, weight)):
                self._adapt(self.drift)
        self.finish_step()

    def learn_again(self, arrival: Arrival, truth: Any, weight: float) -> None:
        """Learn an example in a later pass. Its score is no news to the drift detector."""
        target = self.coding.target(truth, weight, self.supports.n_outputs)
        self.rule.update_again(self.supports, arrival, target)
        self.finish_step()

    def finish_step(self) -> None:
        """Evict and forget, after the rule's update."""
        supports = self.supports
        supports.changed()
        supports.seen += 1
        self.eviction.enforce(supports)
        decay = 1.0
        if self.half_life is not None:
            decay = 0.5 ** (1.0 / self.half_life)
            supports.decay(decay)
            if supports.size and supports.seen % max(1, int(self.half_life) // 8) == 0:
                self._drop_faded()
        self.rule.finish(supports, decay)

    def _drop_faded(self) -> None:
        state = self.supports.used
        sizes = np.abs(np.concatenate(state.coefficients())).max(axis=0) * np.sqrt(state.diagonal)
        for slot in np.flatnonzero(sizes <= _FADED * sizes.max())[::-1].tolist():
            self.supports.drop(slot)

    def _adapt(self, drift: DriftMonitor) -> None:
        """Shed what has stopped holding, then learn the examples since the change again."""
        window = list(drift.window)
        starts = [
            change.places[0]
            for change in drift.changes()
            if shed(self.supports, self.rule, self.coding, change, window)
        ]
        if starts:
            self.rule.repair(self.supports)
            for _ in range(1 if self.rule.revisits else _REPLAYS):
                self._replay(window[min(starts) :])

    def _replay(self, outcomes: list[Outcome]) -> None:
        supports = self.supports
        start = supports.seen + 1 - len(outcomes)
        for outcome in outcomes:
            self.eviction.enforce(supports)
            if self.is_closed:
                return
            equal = supports.equal_to(outcome.example.view)
            # A rule that revisits has this example already, and would count its cost twice.
            if not (self.rule.revisits and (supports.state.arrivals[equal] >= start).any()):
                target = self.coding.target(outcome.truth, outcome.weight, supports.n_outputs)
                self.rule.update(supports, supports.meet_again(outcome.example), target)

    def held(self) -> list[Example]:
        """The supports, then the recent examples that the drift monitor keeps."""
        recent = [] if self.drift is None else [outcome.example for outcome in self.drift.window]
        return self.supports.examples + recent

    def forget(self, example: Example) -> bool:
        """Take out every copy of an example, with its weights. Say whether there was one."""
        supports = self.supports
        found = [held for held in self.held() if example.is_same(held)]
        for held in found:
            for slot in sorted(supports.equal_to(held.view), reverse=True):
                supports.drop(slot)
                self.rule.restart()
            if self.drift is not None:
                self.drift.forget(held)
        supports.drop_probes()
        return bool(found)

    def snapshot(self) -> Snapshot:
        """A copy of the supports."""
        supports = self.supports
        state = supports.state.take(np.arange(supports.size))
        for values in state.decaying():
            values /= supports.unit
        return Snapshot(list(supports.examples), state, has_margins=True)

    def replace(self, snapshot: Snapshot, seen: int, threads: int | None = None) -> None:
        """Take these supports, as learned from `seen` examples, in place of those that are here.

        Those past the budget leave their weight to the rest.
        """
        weighted = np.flatnonzero(np.concatenate(snapshot.state.coefficients()).any(axis=0))
        snapshot = snapshot.take(weighted)._replace(has_margins=snapshot.has_margins)
        supports = self._empty()
        snapshot = within_budget(snapshot, supports, threads)
        size = len(snapshot.examples)
        state = snapshot.state._replace(keys=np.arange(size), diagonal=np.zeros(size))
        supports.load(snapshot.examples, state)
        supports.seen = seen
        if supports.extras.margins and not snapshot.has_margins:
            supports.used.margins[...] = supports.score_many(supports.views, threads).T
        if supports.budget.projects:
            find_novelty(supports)
        self.supports = supports
        self.rule.restart()
        self.eviction.restart(supports.n_outputs, seen)

    def rebudget(self) -> None:
        """Bring restored supports into a budget that may differ from the one that they had."""
        self.eviction.full_at = None
        if self.supports.budget.is_exceeded(self.supports):
            self.replace(self.snapshot(), self.supports.seen)

    def _empty(self) -> WorkingSet:
        old = self.supports
        return WorkingSet(old.kernel, old.bias, old.extras, old.budget)

    def state(self) -> dict[str, Any]:
        """All that was learned, as plain values, arrays and trees."""
        return self.rule.state() | {
            "supports": saving.saved(self.supports),
            "budget": self.eviction.state(self.supports),
            "seen": self.supports.seen,
            "watch": None if self.drift is None else self.drift.state(),
        }

    def check(self, state: dict[str, Any], n_outputs: int) -> None:
        """Raise ValueError if no machine like this one could have this state."""
        saving.check(state["supports"], self.supports, n_outputs)
        self.eviction.check(state["budget"])
        within(state["seen"], 0, MANY, "seen")
        self.rule.check(state, len(state["supports"]["examples"]))
        if self.drift is not None and state["watch"] is not None:
            self.drift.check(state["watch"], self.supports.kernel, n_outputs)

    def restore(self, state: dict[str, Any]) -> None:
        supports = self._empty()
        saving.restore(state["supports"], supports)
        supports.seen = int(state["seen"])
        self.supports = supports
        self.eviction.restore(state["budget"])
        self.rule.restore(state)
        if self.drift is not None and state["watch"] is not None:
            self.drift.restore(state["watch"])
