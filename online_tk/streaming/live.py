"""A model in service: it answers records, and joins late labels to their examples."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from online_tk.io.records import Record
from online_tk.learners.preparation import steps_of
from online_tk.streaming.answers import Answer
from online_tk.streaming.observers import Observer
from online_tk.streaming.tasks import Ranking, Task, unfit_for_a_run
from online_tk.streaming.window import Waiting, Window, pack
from online_tk.trees import SpacyParser, Tree

_COUNTS = ("answered", "learned", "joined", "expired", "unmatched", "rejected")


class Answered(NamedTuple):
    """An answer that has changed nothing yet."""

    answer: Answer
    packed: str | None  # The example, if it is to wait for its label.
    seconds: float


class LiveModel:
    """A task's model, the examples that wait for labels, and the counts, which are saved together.

    A method that raises `InputError` has changed nothing.
    """

    def __init__(
        self, task: Task, state: dict[str, Any], window: int, observers: Sequence[Observer]
    ) -> None:
        if isinstance(task, Ranking):
            raise unfit_for_a_run(task.model)
        self.task = task
        self.observers = observers
        self.counts: dict[str, int] = dict.fromkeys(_COUNTS, 0) | state.get("counts", {})
        self.window = Window(window, state.get("waiting", []))
        self.counts["expired"] += self.window.trim()
        self._has_parsed = False

    def state(self) -> dict[str, Any]:
        return {"counts": dict(self.counts), "waiting": self.window.state()}

    def meet(self, x: dict[str, Any]) -> None:
        """Look at an example before the model does. An error here is no fault of the record."""
        for observer in self.observers:
            observer.on_example(x)
        # A spaCy model that has gone missing would otherwise get every record rejected.
        if not self._has_parsed and "text" in x and Tree not in map(type, x.values()):
            for step in steps_of(getattr(self.task.model, "prepare", None)):
                if isinstance(step, SpacyParser):
                    step.transform_one("It works.")
            self._has_parsed = True

    def answer(self, record: Record) -> Answered:
        """Predict a record that has an example."""
        assert record.x is not None
        waits = record.y is None and record.id is not None and self.task.needs_labels
        packed = pack(record.x) if waits and self.window.size else None
        n = self.counts["answered"] + 1
        started = time.perf_counter()
        label, probabilities = self.task.predict(record.x)
        answer = Answer(n, n if record.id is None else record.id, label, probabilities, record.x)
        return Answered(answer, packed, time.perf_counter() - started)

    def take(self, record: Record, answered: Answered) -> None:
        """Learn the record whose answer was given, or let it wait for its label."""
        answer, packed, seconds = answered
        for observer in self.observers:
            observer.on_answer(answer, packed is not None, seconds)
        if packed is not None:
            waiting = Waiting(answer.n, answer.label, packed)
            self.counts["expired"] += self.window.add(record.id, waiting)
        elif record.y is not None or not self.task.needs_labels:
            self._learn(answer, record.y)
            if record.id is not None:
                self.window.discard(record.id)

    def join(self, record: Record) -> bool:
        """Learn a label that came on its own. Give False if no example waits for it."""
        waiting = self.window.get(record.id)
        if waiting is None:
            return False
        self._learn(Answer(waiting.n, record.id, waiting.label, {}, waiting.x), record.y)
        self.window.discard(record.id)
        self.counts["joined"] += 1
        return True

    def _learn(self, answer: Answer, y: Any) -> None:
        y = self.task.target(y)
        started = time.perf_counter()
        self.task.learn(answer.x, y)
        seconds = time.perf_counter() - started
        self.counts["learned"] += 1
        for observer in self.observers:
            observer.on_label(answer, y, seconds)
