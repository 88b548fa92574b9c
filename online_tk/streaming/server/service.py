"""What the server's routes do, apart from HTTP."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from online_tk.fragments.values import explanation_values
from online_tk.io.models import file as model_file
from online_tk.io.records import Record
from online_tk.streaming import corrections
from online_tk.streaming.checkpoint import Checkpoint, Schedule
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.feeds.source import PATIENCE, log
from online_tk.streaming.journal import Journal
from online_tk.streaming.live import LiveModel, Predicted
from online_tk.streaming.monitoring.totals import Totals
from online_tk.streaming.observers import Observer
from online_tk.streaming.rejects import default_path
from online_tk.streaming.server.requests import MAX_BATCH, Body, Refusal
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Fields
from online_tk.streaming.window import Entry
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError, brief

_RETRY_SECONDS = 5.0  # After a checkpoint has failed.


class _Label(NamedTuple):
    """A record of /learn that has passed every check."""

    id: Any
    entry: Entry
    x: dict[str, Any]
    y: Any


class Service:
    """A live model that many threads can use, and whose acknowledged changes survive a kill.

    Each route checks all its records before it changes anything, and raises `Refusal` for a bad
    one. Labels go to a journal before they are learned. Used as a context, it saves at the start,
    in a thread of its own when that is due, and at the end.
    """

    def __init__(
        self,
        task: Task,
        checkpoint: Checkpoint,
        schedule: Schedule,
        *,
        window: int,
        doubt: Doubt | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        self._window = max(window, MAX_BATCH)  # A batch that is retried must be recognised.
        self.live = LiveModel(
            task, checkpoint.extra, self._window, observers=observers, doubt=doubt, unique_ids=True
        )
        self.totals = Totals(task, self.counts)
        self.live.observers = [*observers, self.totals]
        self.checkpoints = 0
        self.checkpoint_seconds = 0.0  # That the last one took.
        self.checkpoint_error: str | None = None
        self._checkpoint = checkpoint
        self._schedule = schedule
        self._journal = Journal(checkpoint.path)
        # A thread takes these in this order. Answers need only the last, for one record at a time.
        self._saving = threading.Lock()
        self._changing = threading.Lock()
        self._stepping = threading.Lock()
        self._closing = threading.Event()
        self._saver = threading.Thread(target=self._save_when_due, name="checkpoints", daemon=True)

    def __enter__(self) -> Service:
        self.save()
        self._saver.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        self._saver.join()
        self.save()

    def counts(self) -> dict[str, int]:
        return self.live.counts | {"waiting": len(self.live.waiting)}

    def figures(self) -> dict[str, float | None]:
        """How well the answers since the start have matched their labels."""
        with self._stepping:
            return self.totals.tally.figures()

    def predict(self, body: Body) -> list[Fields]:
        for position, record in enumerate(body.records):
            if record.x is None:
                raise body.refusal(position, "the record has no text, tree or features")
        self._meet(body)
        found = []
        for position, record in enumerate(body.records):
            with _blaming(body, position), self._stepping:
                found.append(self.live.predict(record))
        return list(map(self._answer, body.records, found))

    def _answer(self, record: Record, predicted: Predicted) -> Fields:
        with self._stepping:
            answered = self.live.answer(record, predicted)
            self.live.given(record, answered)
            self._schedule.count()
            if answered.waits:
                with contextlib.suppress(OSError):  # A full disk is no reason not to answer.
                    self._journal.append([["wait", record.id, list(answered.entry)]])
        return self.live.task.answer_fields(answered.answer, self.live.doubt)

    def learn(self, body: Body) -> list[Fields]:
        self._meet(body)
        with self._changing:
            labels = self._checked_labels(body)
            with self._stepping:
                news = [label for label in labels if self._outcome(label) != "repeated"]
                if news:
                    self._journal.append([["label", id, list(e), y] for id, e, _, y in news])
            results = []
            for position, label in enumerate(labels):
                with _blaming(body, position), self._stepping:
                    outcome = self.live.learn(*label)
                    self._schedule.count()
                results.append({"id": label.id, "status": outcome})
        self._journal.sync()  # A repeat waits too: the first request may not have synced yet.
        return results

    def _outcome(self, label: _Label) -> str:
        return self.live.outcome_of(label.id, label.entry, label.y)

    def _checked_labels(self, body: Body) -> list[_Label]:
        """Of several records with one id the last counts, so a retry has nothing to change."""
        labels = []
        last: dict[str, _Label] = {}
        for position, record in enumerate(body.records):
            with _blaming(body, position), self._stepping:
                label = self._checked_label(record, last.get(str(record.id)))
            labels.append(label)
            if record.id is not None:
                last[str(record.id)] = label
        try:
            self.live.task.check_room([label.y for label in labels])
        except InputError as error:
            raise Refusal(422, error) from None
        labels = [label if label.id is None else last[str(label.id)] for label in labels]
        for position, label in enumerate(labels):
            if not self.live.task.can_correct and self._outcome(label) == "corrected":
                cause = f"the id {brief(label.id)} is learned, and this model cannot correct it"
                raise body.refusal(position, cause, 409)
        return labels

    def _checked_label(self, record: Record, before: _Label | None) -> _Label:
        live = self.live
        if record.y is None and (record.x is None or live.task.needs_labels):
            raise InputError("the record has no label")
        entry = live.find(record.id) if before is None else before.entry
        if record.x is not None:
            fresh = live.answer(record, live.predict(record)).entry
            # A label judges the answer that was given at the time, if there was one.
            is_answered = entry is not None and entry.has_example_of(fresh)
            entry = entry._replace(packed=fresh.packed) if entry and is_answered else fresh
        if entry is None:
            raise _unknown(record.id)
        x = entry.x if record.x is None else record.x
        return _Label(record.id, entry, x, live.task.target(record.y))

    def forget(self, body: Body) -> list[Fields]:
        live = self.live
        with self._changing:
            for position, record in enumerate(body.records):
                with _blaming(body, position), self._stepping:
                    corrections.check_forgettable(live, record.x or {})
            results = []
            for record in body.records:
                with self._stepping:
                    x = record.x or {"id": str(record.id)}
                    was_held = corrections.forget(live, x, default_path(self._checkpoint.path))
                    self._schedule.count()
                results.append({"id": record.id, "forgotten": was_held})
        self.save()  # The last checkpoint and the journal still hold the example.
        return results

    def explain(self, body: Body) -> list[Fields]:
        self._meet(body)
        results = []
        for position, record in enumerate(body.records):
            with _blaming(body, position), self._stepping:
                x = record.x or corrections.example_with(self.live, record.id)
                if x is None:
                    raise _unknown(record.id)
                why = self.live.task.require("explain_one")(x)
            results.append({"id": record.id} | explanation_values(why))
        return results

    def _meet(self, body: Body) -> None:
        """A new model's first example settles its preparation, which the journal relies on."""
        model = self.live.task.model
        for position, record in enumerate(body.records):
            if record.x is not None:
                with _blaming(body, position), self._stepping:
                    preparation = getattr(model, "prepare", None)
                    self.live.meet(record.x)
                if getattr(model, "prepare", None) is not preparation:
                    self.save()

    def save(self) -> None:
        """Labels wait while the model is encoded. Answers wait only while its state is copied."""
        with self._saving:
            started = time.perf_counter()
            extra = self._checkpoint.extra
            try:
                with self._changing:
                    with self._stepping:
                        self.live.store(extra)
                        extra["journal"] = self._journal.start_segment() | {"window": self._window}
                        self._schedule.reset()
                    pieces = model_file.encode(self.live.task.model, extra)
                with replacing(self._checkpoint.path) as file:
                    file.writelines(pieces)
                self._journal.drop_before(extra["journal"])
            except (OSError, InputError) as error:
                self.checkpoint_error = str(error)
                self._schedule.count(urgent=True)
                raise
            self.checkpoints += 1
            self.checkpoint_seconds = time.perf_counter() - started
            self.checkpoint_error = None

    def _save_when_due(self) -> None:
        while not self._closing.wait(PATIENCE / 4):
            try:
                if self._schedule.is_due:
                    self.save()
            except (OSError, InputError) as error:
                log.warning(f"the checkpoint failed, and will be tried again: {error}")
                self._closing.wait(_RETRY_SECONDS)


@contextlib.contextmanager
def _blaming(body: Body, position: int) -> Iterator[None]:
    """An error meanwhile is the fault of this record."""
    try:
        yield
    except InputError as error:
        raise body.refusal(position, error) from None
    except Refusal as refusal:
        raise body.refusal(position, refusal, refusal.status) from None


def _unknown(id: Any) -> Refusal:
    return Refusal(404, f"no recent example has the id {brief(id)}: send the whole record")
