"""A mixture of engines that each have their own reading, classes and recent examples."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np

from online_tk.engines.base import GONE, Adapter, Drift, Engine, Lesson, Met, Part, Recall
from online_tk.engines.blend import Mixture
from online_tk.engines.coding import NO_CLASS
from online_tk.engines.held import Held
from online_tk.engines.labels import ClassCoding
from online_tk.engines.table.hashed import Hashed
from online_tk.features.reader import Reading
from online_tk.fragments.explainer import Explainer, Query
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import MANY, expect


class Apart(Mixture):
    """Its view has a reading for each `Member`."""

    def recall(self, number: int) -> Any:
        views = [member.recall(number) for member in self.members]
        return GONE if all(view is GONE for view in views) else tuple(map(Reading, views))

    def reaches(self, number: int) -> bool:
        """A table keeps the weight of an example that it no longer holds."""
        tables = [m for m in self.members if any(isinstance(e, Hashed) for e in m.engines())]
        return all(member.reaches(number) for member in tables)

    def recent(self) -> set[int]:
        return set().union(*(member.recent() for member in self.members))

    def relearn(self, lessons: list[Lesson]) -> list[tuple[Floats, Lesson]]:
        """The weights take steps on the examples that all the members learn again."""
        rows = [{own.number: s for s, own in member.relearn(lessons)} for member in self.members]
        scored = []
        for lesson in lessons:
            if all(lesson.number in row for row in rows):
                stacked = self._stacked([row[lesson.number] for row in rows])
                scored.append((self.weights @ stacked, lesson))
                if lesson.weight and lesson.truth < stacked.shape[1]:
                    self.step(stacked, lesson.truth, lesson.weight)
        return scored


class _Arrival(NamedTuple):
    inner: Met | None
    scores: Floats


class Member(Adapter):
    """An engine with its own classes, in its own order, as the `whole` sees it.

    It may have learned before it joined, so an example's number here is the whole's less `offset`.
    """

    FIELDS: ClassVar = {"offset": (0, MANY)}

    def __init__(self, place: int, engine: Engine, coding: Any, whole: ClassCoding) -> None:
        super().__init__(engine)
        self.coding = coding
        self.outputs: list[int] = []  # The whole's number for each of its classes.
        self.offset = 0
        self._place = place
        self._whole = whole

    def seen_as(self, view: tuple[Reading, ...]) -> Any:
        return view[self._place].view

    def _spread(self, scores: Floats) -> Floats:
        """A class that it lacks scores as low as its lowest."""
        if not len(scores):
            return scores
        spread = np.full(len(self._whole.labels), scores.min())
        spread[self.outputs[: len(scores)]] = scores
        return spread

    def score(self, view: Any) -> Floats:
        return self._spread(super().score(view))

    def score_many(self, views: list[Any], threads: int | None) -> list[Floats]:
        return list(map(self._spread, super().score_many(views, threads)))

    def meet(self, view: Any) -> _Arrival:
        if self.seen_as(view) is GONE:
            return _Arrival(None, np.zeros(0))
        met = super().meet(view)
        return _Arrival(met, self._spread(met.scores))

    def learn(self, met: _Arrival, lesson: Lesson) -> None:
        if met.inner is None:
            return
        if lesson.is_new and lesson.weight:
            truth, _ = self.coding.count(self._whole.labels[lesson.truth], lesson.weight)
            self.coding.calibrate(met.inner.scores, truth, lesson.weight)
        self.inner.learn(met.inner, self._own(lesson))

    def _own(self, lesson: Lesson) -> Lesson:
        truth = self.coding.enrol(self._whole.labels[lesson.truth])
        if len(self.outputs) < len(self.coding.labels):
            self._match()
        # A later pass has only the cost, which the whole's class weights are part of.
        w = lesson.weight or lesson.cost / (self._whole.weigh(lesson.truth, 1.0) or 1.0)
        cost = self.coding.weigh(truth, w)
        return lesson._replace(number=lesson.number - self.offset, truth=truth, cost=cost)

    def _known(self, lessons: list[Lesson]) -> list[Lesson]:
        return [self._own(lesson) for lesson in lessons if lesson.truth in self.outputs]

    def _match(self) -> None:
        self.outputs = [self._whole.numbers[label] for label in self.coding.labels]

    def explain(self, why: Explainer, query: Query) -> None:
        scores = super().score(query.view)
        if len(scores):
            super().explain(why, query)
            lacking = [label for label in self._whole.labels if label not in self.coding.numbers]
            why.add_bias(lacking, np.full(len(lacking), query.weight * scores.min()))

    def holds(self, number: int) -> bool:
        return self.inner.holds(number - self.offset)

    def recall(self, number: int) -> Any:
        return self.inner.recall(number - self.offset)

    def tree_of(self, number: int) -> Tree | None:
        return self.inner.tree_of(number - self.offset)

    def reaches(self, number: int) -> bool:
        return self.inner.reaches(number - self.offset)

    def similar(self, view: Any, n: int) -> dict[int, float]:
        return {own + self.offset: cosine for own, cosine in super().similar(view, n).items()}

    def withdraw(self, number: int) -> None:
        self.inner.withdraw(number - self.offset)

    def remove(self, number: int) -> None:
        self.inner.remove(number - self.offset)

    def mend(self, view: Any) -> None:
        if self.seen_as(view) is not GONE:
            super().mend(view)

    def recent(self) -> set[int]:
        return {own + self.offset for own in self.inner.recent()}

    def relearn(self, lessons: list[Lesson]) -> list[tuple[Floats, Lesson]]:
        return [
            (self._spread(scores), own._replace(number=own.number + self.offset))
            for scores, own in self.inner.relearn(self._known(lessons))
        ]

    def adapt(self, drift: Drift, recall: Recall) -> None:
        def outputs(of_whole: list[int]) -> list[int]:
            return [self.outputs.index(output) for output in of_whole if output in self.outputs]

        changes = [
            own._replace(
                outputs=outputs(own.outputs), numbers=[n - self.offset for n in own.numbers]
            )
            for own in drift.changes
            if own.outputs[0] in self.outputs
        ]
        if disputed := outputs(drift.outputs):
            self.inner.adapt(
                Drift(disputed, changes, self._known(drift.lessons)), self.inner.recall
            )

    def renumber(self, outputs: list[int]) -> None:
        labels = [self._whole.label_of(outputs[output]) for output in self.outputs]
        own = self.coding.relabel(dict(zip(self.coding.labels, labels, strict=True)))
        if own != list(range(len(own))):
            self.inner.renumber(own)
        self._match()

    def retune(self, name: str) -> None:
        if name == "labels":
            self.renumber(list(range(len(self._whole.labels))))
        super().retune(name)

    def merge(self, parts: list[Part]) -> None:
        self.coding.merge([(part.engine.coding, part.factor, part.times) for part in parts])
        self._match()
        self.offset = parts[0].engine.offset
        own = []
        for member, factor, times, _, offset, shared in parts:
            outputs = [self.coding.numbers[label] for label in member.coding.labels]
            offset += member.offset - self.offset
            own.append(
                Part(member.inner, factor, times, outputs, offset, shared and shared - self.offset)
            )
        self.inner.merge(own)

    def start_from(self, state: dict[str, Any], offset: int) -> None:
        """Take on the state of a learner."""
        self.restore({"offset": offset, "coding": state["coding"], "members": [state["engine"]]})

    def alone(self, held: Held, recipe: dict[str, Any]) -> dict[str, Any]:
        """The state of a learner that is just this member."""
        own = {whole: own for own, whole in enumerate(self.outputs)}
        entries = [
            tuple(e._replace(number=e.number - self.offset, truth=own.get(e.truth, NO_CLASS)))
            for e in held.entries()
            if self.holds(e.number)
        ]
        return {
            "recipe": recipe,
            "coding": self.coding.state(),
            "engine": self.inner.state(),
            "held": {"next": held.next - self.offset, "entries": entries, "unsettled": (0, 0)},
            "drift": None,
        }

    def state(self) -> dict[str, Any]:
        return super().state() | {"coding": self.coding.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.coding.restore(state["coding"])
        expect(self.coding.numbers.keys() <= self._whole.numbers.keys(), "member's label")
        self._match()
        super().restore(state)
