"""A model in service: it answers records, and takes late labels, corrections and erasures."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from online_tk.io.records import Record
from online_tk.learners.preparation import steps_of
from online_tk.streaming import doubt as doubts
from online_tk.streaming.answers import Answer
from online_tk.streaming.doubt import Doubt, Verdict
from online_tk.streaming.observers import Observer
from online_tk.streaming.tasks import Classification, Ranking, Task, unfit_for_a_run
from online_tk.streaming.tasks.base import Prediction
from online_tk.streaming.window import Entry, Window, pack
from online_tk.trees import SpacyParser, Tree
from online_tk.utils.errors import InputError

# These are always counted. The rarer events join them once they have happened.
_COUNTS = ("answered", "learned", "joined", "expired", "unmatched", "rejected")

Outcome = Literal["learned", "corrected", "repeated"]


class Predicted(NamedTuple):
    prediction: Prediction
    packed: str  # The example as a window keeps it, or "" if none will.
    seconds: float


class Answered(NamedTuple):
    """An answer that has changed nothing yet."""

    answer: Answer
    entry: Entry
    verdict: Verdict | None
    waits: bool
    seconds: float


class LiveModel:
    """A task's model, its recent examples and its counts, which are saved together.

    `waiting` holds the examples that have no label yet, and `labelled` those whose label can still
    be replaced. With `unique_ids`, an id stands for one example: sent again, it is learned once.
    Without, as in a feed, ids may be reused. A method that raises `InputError` has changed nothing.
    """

    def __init__(
        self,
        task: Task,
        extra: Mapping[str, Any],
        window: int | None,
        *,
        observers: Sequence[Observer] = (),
        doubt: Doubt | None = None,
        unique_ids: bool = False,
    ) -> None:
        if isinstance(task, Ranking):
            raise unfit_for_a_run(task.model)
        self.task = task
        self.observers = observers
        self.doubt = doubts.restore(task.check_doubt(doubt), extra.get("doubt"))
        state = extra.get("feed", {})
        self.counts: dict[str, int] = dict.fromkeys(_COUNTS, 0) | state.get("counts", {})
        self.waiting = Window(window, state.get("waiting", []))
        self.labelled = Window(window, state.get("labelled", []))
        self.counts["expired"] += self.waiting.trim()
        self.labelled.trim()
        self._unique_ids = unique_ids
        self._keeps_labelled = window != 0 and (unique_ids or task.can_correct)
        self._has_parsed = False

    def store(self, extra: dict[str, Any]) -> None:
        """Put a copy of the state among the values that are saved with the model."""
        extra["feed"] = extra.get("feed", {}) | {
            "counts": dict(self.counts),
            "waiting": self.waiting.state(),
            "labelled": self.labelled.state(),
        }
        if isinstance(self.task, Classification):
            extra["doubt"] = doubts.state_of(self.doubt)

    def count(self, event: str) -> None:
        self.counts[event] = self.counts.get(event, 0) + 1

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

    def predict(self, record: Record) -> Predicted:
        """The model's prediction for a record that has an example. Nothing changes."""
        assert record.x is not None
        packed = ""
        if self._waits(record) or self._unique_ids:
            packed = pack(record.x)
        elif record.id is not None and self._keeps_labelled:
            with contextlib.suppress(InputError):  # It is learned, and cannot be corrected.
                packed = pack(record.x)
        started = time.perf_counter()
        prediction = self.task.predict(record.x)
        return Predicted(prediction, packed, time.perf_counter() - started)

    def _waits(self, record: Record) -> bool:
        has_room = self.waiting.size > 0
        return record.y is None and record.id is not None and self.task.needs_labels and has_room

    def answer(self, record: Record, predicted: Predicted) -> Answered:
        """The next answer, as the `Doubt` has it. Nothing changes until it is `given`."""
        assert record.x is not None
        (guess, probabilities), packed, seconds = predicted
        n = self.counts["answered"] + 1
        id = n if record.id is None else record.id
        if not isinstance(self.task, Classification):
            answer = Answer(n, id, guess, probabilities, record.x)
            return Answered(answer, Entry(n, guess, packed), None, self._waits(record), seconds)
        verdict = self.doubt._verdict(probabilities)
        answer = Answer(n, id, verdict.label, verdict.probabilities, record.x)
        answer.unsure = verdict.unsure
        answer.ask = verdict.ask
        entry = Entry(n, guess, packed, verdict.confidence)
        return Answered(answer, entry, verdict, self._waits(record), seconds)

    def given(self, record: Record, answered: Answered) -> None:
        """Count an answer, and keep its example if it is to wait for a label."""
        self.counts["answered"] += 1
        if answered.verdict is not None:
            self.doubt._note(answered.verdict)
        for observer in self.observers:
            observer.on_answer(answered.answer, answered.waits, answered.seconds)
        if answered.waits:
            self.wait(record.id, answered.entry)

    def wait(self, id: Any, entry: Entry) -> None:
        self.counts["expired"] += self.waiting.add(id, entry)

    def find(self, id: Any) -> Entry | None:
        """The latest example with this id, if it is still in a window."""
        return self.waiting.get(id) or self.labelled.get(id)

    def outcome_of(self, id: Any, entry: Entry, y: Any) -> Outcome:
        """What `learn` would do."""
        earlier = None if id is None or not entry.packed else self.labelled.get(id)
        if earlier is None:
            return "learned"
        is_same = earlier.has_example_of(entry)
        if is_same and earlier.y == y:
            return "repeated" if self._unique_ids else "learned"
        return "corrected" if is_same or self._unique_ids else "learned"

    def learn(self, id: Any, entry: Entry, x: dict[str, Any], y: Any) -> Outcome:
        """Learn the label `y`, from `Task.target`, of an example that was answered as `entry`.

        It takes the place of an earlier label for the same id.
        """
        outcome = self.outcome_of(id, entry, y)
        if outcome == "learned":
            self._learn_new(id, entry, x, y)
        elif outcome == "corrected":
            entry = self._replace_label(id, entry, x, y)
        if id is not None:
            self.waiting.discard(id)
            if entry.packed and self._keeps_labelled and outcome != "repeated":
                self.labelled.add(id, entry._replace(y=y))
        return outcome

    def _learn_new(self, id: Any, entry: Entry, x: dict[str, Any], y: Any) -> None:
        started = time.perf_counter()
        self.task.learn(x, y)
        seconds = time.perf_counter() - started
        self.counts["learned"] += 1
        self.counts["joined"] += id is not None and self.waiting.get(id) == entry
        if entry.confidence is not None:
            self.doubt._score(entry.guess, entry.confidence, y)
        answer = Answer(entry.n, entry.n if id is None else id, entry.guess, {}, x)
        for observer in self.observers:
            observer.on_label(answer, y, seconds)

    def _replace_label(self, id: Any, entry: Entry, x: dict[str, Any], y: Any) -> Entry:
        """Give the entry that stands for the example from now on."""
        earlier = self.labelled[id]
        if earlier.has_example_of(entry):
            self.task.correct(earlier.x, y)
            entry = earlier
            if earlier.confidence is not None:
                self.doubt._rescore(earlier.guess, earlier.confidence, earlier.y, y)
        else:
            self.task.forget(earlier.x)
            self.task.learn(x, y)
        self.count("corrected")
        return entry
