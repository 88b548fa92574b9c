"""The kernel machine."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

import numpy as np

from online_tk.engines.base import GONE, Change, Drift, Engine, Lesson, Part, Recall, nearest
from online_tk.engines.coding import Coding
from online_tk.engines.machine.eviction import Eviction, find_novelty
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.snapshot import Snapshot, renumbered, summed, within_budget
from online_tk.engines.machine.state import NO_CLASS, Mask
from online_tk.engines.machine.supports import Budget, Example, restore, saved
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.fragments.attribution import explain_supports
from online_tk.fragments.explainer import Explainer, Query
from online_tk.kernels.base import Kernel, is_view
from online_tk.kernels.indexes.base import View
from online_tk.kernels.views import trees_in
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, resized
from online_tk.utils.checks import MANY, expect, within
from online_tk.utils.errors import check_number

# Under a half-life, a support goes once it has faded to this part of the strongest.
_FADED = 1e-4
# After a drift, a rule that does not revisit its supports goes over the recent examples this often.
_REPLAYS = 3
# A support is judged by this many of the recent examples that made its claim: those most like it.
_NEIGHBOURS = 7
# It is contradicted if among them the claim holds less than this part as often as it used to.
_CONTRADICTED = 0.5


class Machine(Engine):
    """The function f(x) = Σ weight · (K(x, support) + bias), learned by a rule within a budget.

    Beside its supports it `keeps` the views of so many of the latest examples, to learn them again.
    """

    def __init__(
        self,
        kernel: Kernel,
        rule: Rule[Any, Any],
        coding: Coding,
        budget: Budget,
        *,
        bias: float = 0.0,
        half_life: float | None = None,
        seed: int | None = None,
        keeps: int = 0,
    ) -> None:
        if half_life is not None:
            check_number("half_life", half_life, at_least=1)
        bias = check_number("bias", bias, at_least=0, at_most=1e12)
        kernel.check_valid()
        self.rule = rule
        self.coding = coding
        self.half_life = half_life
        self.supports = WorkingSet(kernel, bias, rule.extras, budget)
        self.eviction = Eviction(seed)
        self._keeps = keeps
        self._recent: OrderedDict[int, View] = OrderedDict()
        self._grow()

    # Scoring and learning.

    def score(self, view: View) -> Floats:
        return self.supports.predict(view)

    def score_many(self, views: list[View], threads: int | None) -> Floats:
        return self.supports.score_many(views, threads)

    def explain(self, why: Explainer, query: Query) -> None:
        explain_supports(why, query, self.supports, self.coding.labels)

    @property
    def is_closed(self) -> bool:
        budget = self.supports.budget
        if budget.policy != "stop":
            return False
        return self.supports.size >= (budget.max_size or self.eviction.full_at or np.inf)

    def meet(self, view: View) -> Arrival:
        return self.supports.meet(Example(view))

    def learn(self, met: Arrival, lesson: Lesson) -> None:
        supports = self.supports
        view = met.example.view
        met.example = Example(view, lesson.number, lesson.beside)
        if len(met.scores) < len(self.coding.labels):
            self._grow()
            met = Arrival(met.example, met.row, resized(met.scores, supports.n_outputs))
        if lesson.age is not None:
            cost = lesson.cost * lesson.faded(self.half_life)
            self.rule.update(supports, met, self.coding.target(lesson.truth, cost))
            self._settle()
            self.rule.finish(supports, 1.0)
            return
        target = self.coding.target(lesson.truth, lesson.cost)
        if lesson.weight:
            for owner in self.coding.classes(lesson.truth):
                supports.visit(owner)
            self.rule.update(supports, met, target)
        else:
            self.rule.update_again(supports, met, target)
        if self._keeps:
            self._recent[lesson.number] = view
            if len(self._recent) > self._keeps:
                self._recent.popitem(last=False)
        self.finish_step()

    def skip(self) -> None:
        self._grow()
        if self.half_life is None:
            self.supports.seen += 1
        else:
            self.finish_step()

    def _grow(self) -> None:
        while self.supports.n_outputs < len(self.coding.labels):
            self.supports.add_output()

    def _settle(self) -> None:
        self.supports.changed()
        self.eviction.enforce(self.supports)

    def finish_step(self) -> None:
        """Evict and forget, after the rule's update."""
        supports = self.supports
        supports.seen += 1
        self._settle()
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

    # The examples that are held.

    def holds(self, number: int) -> bool:
        return number in self._recent or number in self.supports.numbered

    def recall(self, number: int) -> Any:
        supports = self.supports
        if keys := supports.numbered.get(number):
            return supports.examples[supports.slots[keys[0]]].view
        return self._recent.get(number, GONE)

    def tree_of(self, number: int) -> Tree | None:
        return next(trees_in(self.recall(number)), None)

    def similar(self, view: View, n: int) -> dict[int, float]:
        cosines = self.supports.cosines(view)
        examples = self.supports.examples
        return {examples[slot].number: cosines.item(slot) for slot in nearest(cosines, n)}

    def reaches(self, number: int) -> bool:
        return self.holds(number) and (
            bool(self.rule.can_rewind) or number not in self.supports.numbered
        )

    def withdraw(self, number: int) -> None:
        supports = self.supports
        while keys := supports.numbered.get(number):
            self.rule.withdraw(supports, supports.slots[keys[0]])
            supports.changed()

    def remove(self, number: int) -> None:
        self._recent.pop(number, None)
        self.supports.drop_probes()

    def mend(self, view: View) -> None:
        self.rule.mend(self.supports)
        self.supports.changed()

    def recent(self) -> set[int]:
        return set(self._recent) if self.rule.can_rewind else set()

    def relearn(self, lessons: list[Lesson]) -> list[tuple[Floats, Lesson]]:
        """Without a fresh start, a copy of an older support keeps the weight that it gave that."""
        if not self.rule.revisits:
            older = {own.view for own in self.supports.examples if own.number not in self._recent}
            lessons = [own for own in lessons if self._recent.get(own.number, GONE) not in older]
        return super().relearn(lessons)

    def rewind(self, older: list[Lesson], recent: list[Lesson]) -> None:
        """A rule that revisits has opposed what is gone with all its supports: it starts afresh."""
        if not self.rule.revisits:
            for lesson in reversed(recent):  # Latest first, so that none is left to share a weight.
                self.withdraw(lesson.number)
            self.rule.rewind(self.supports, len(recent), recent[0].age or 0)
            return
        views = [self.recall(lesson.number) for lesson in older]
        seen, visits = self.supports.seen, self.supports.visits
        self.supports = self._empty()
        self.supports.seen, self.supports.visits = seen, visits
        self._grow()
        for view, lesson in zip(views, older, strict=True):
            self.teach(view, lesson)

    # Changes to the whole.

    def adapt(self, drift: Drift, recall: Recall) -> None:
        """Shed what has stopped holding, then learn the examples since the change again."""
        starts = []
        for change in drift.changes:
            views = list(map(recall, change.numbers))
            kept = [view is not GONE for view in views]
            views = [view for view in views if view is not GONE]
            n_since = sum(lesson.number >= change.numbers[0] for lesson in drift.lessons)
            own = change._replace(hits=change.hits[kept])
            if views and self._shed(own, views, n_since):
                starts.append(change.numbers[0])
        if starts:
            self.rule.repair(self.supports)
            lessons = [lesson for lesson in drift.lessons if lesson.number >= min(starts)]
            for _ in range(1 if self.rule.revisits else _REPLAYS):
                self._replay(lessons, recall)
            self._settle()

    def _shed(self, change: Change, views: list[View], n_since: int) -> bool:
        """Take away the weights that a claim rested on before it changed. Say if there were any.

        `views` are those of the change's examples, and it began `n_since` steps ago. A support
        keeps its weights for the outputs that are not in dispute: if classes A and B swap, an old
        example of A is still a valid negative for C.
        """
        supports, coding = self.supports, self.coding
        state = supports.used
        outputs = change.outputs
        if coding.competes:
            backers = state.owners == outputs[0]
        elif coding.labels == [None]:
            backers = np.ones(supports.size, bool)
        else:
            backers = state.targets[outputs[0]] == (1.0 if change.applies else -1.0)
            outputs = outputs[:1]
        old = state.arrivals < supports.seen - n_since
        backers = backers & old
        if not backers.any():
            return False
        stale = backers.copy()
        rates = _hit_rates(supports, backers, views, change)
        stale[backers] = rates < _CONTRADICTED * change.usual
        if not stale.any():
            return False
        share = stale.sum() / backers.sum()
        state.owners[stale & (state.owners == outputs[0])] = NO_CLASS
        if coding.competes:  # Nothing is known any more of those that lost their class.
            stale |= (state.owners == NO_CLASS) & old

        before = state.weights.copy()
        self.rule.shed(supports, outputs, stale, old, share)
        supports.changed()
        touched = stale | (state.weights != before).any(axis=0)
        idle = ~np.concatenate(state.coefficients()).any(axis=0)
        for slot in np.flatnonzero(idle & touched)[::-1].tolist():
            supports.remove(slot)
        return True

    def _replay(self, lessons: list[Lesson], recall: Recall) -> None:
        supports = self.supports
        start = supports.seen - len(lessons)
        for lesson in lessons:
            if (view := recall(lesson.number)) is not GONE:
                arrivals = supports.state.arrivals[supports.equal_to(view)]
                # A rule that revisits has this example already, and would count its cost twice.
                if not (self.rule.revisits and (arrivals >= start).any()):
                    self.teach(view, lesson)

    def renumber(self, outputs: list[int]) -> None:
        self.replace(renumbered(self.snapshot(), self.rule.extras, outputs), self.steps)
        if self.rule.revisits:
            self.rule.repair(self.supports)
            self.supports.changed()

    def merge(self, parts: list[Part]) -> None:
        seen = sum(part.times * part.engine.steps for part in parts)
        own = [part for part in parts if part.times > 0]
        self.replace(summed(own, self.rule, len(self.coding.labels), seen), seen)

    def retune(self, name: str) -> None:
        if name == "seed":
            self.eviction.reseed()
        elif name in ("budget", "budget_unit", "eviction"):
            self.eviction.full_at = None
            if self.supports.budget.is_exceeded(self.supports):
                self.replace(self.snapshot(), self.steps)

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
        self.eviction.restart(supports)

    def _empty(self) -> WorkingSet:
        old = self.supports
        return WorkingSet(old.kernel, old.bias, old.extras, old.budget)

    # Size and state.

    @property
    def steps(self) -> int:
        return self.supports.seen

    @property
    def nbytes(self) -> int:
        return self.supports.nbytes

    def worth_of_a_copy(self) -> int:
        return 8 + self.supports.size // 2 + min(self.supports.size, 1000)

    def state(self) -> dict[str, Any]:
        numbered = self.supports.numbered
        return self.rule.state() | {
            "supports": saved(self.supports),
            "budget": self.eviction.state(self.supports),
            "seen": self.supports.seen,
            "recent": list(self._recent),
            "views": [view for number, view in self._recent.items() if number not in numbered],
        }

    def restore(self, state: dict[str, Any]) -> None:
        supports = self.supports = self._empty()
        restore(state["supports"], supports, len(self.coding.labels))
        within(state["seen"], 0, MANY, "seen")
        supports.seen = int(state["seen"])
        self.eviction.restore(state["budget"], supports)
        self.rule.restore(state)
        self.rule.check(supports.size)
        expect(all(is_view(supports.kernel, view) for view in state["views"]), "recent example")
        others = [number for number in state["recent"] if number not in supports.numbered]
        views = dict(zip(others, state["views"], strict=True))
        for number in state["recent"][max(len(state["recent"]) - self._keeps, 0) :]:
            self._recent[number] = views[number] if number in views else self.recall(number)


def _hit_rates(supports: WorkingSet, judged: Mask, views: list[View], change: Change) -> Floats:
    """How often the claim now holds near each of these supports."""
    similarities = np.empty((len(views), judged.sum()))
    for line, view in zip(similarities, views, strict=True):
        row = supports.meet_again(Example(view)).row.astype(float) - supports.bias
        line[:] = row[:-1][judged] / np.sqrt(max(row[-1], 1e-30))
    # Among equally near examples the later ones count, as they are surest to follow the change.
    nearest = np.argsort(similarities, axis=0, kind="stable")[-_NEIGHBOURS:]
    return (change.hits[nearest].sum(axis=0) + change.hits.mean()) / (len(nearest) + 1)
