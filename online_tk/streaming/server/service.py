"""What the server's routes do, apart from HTTP."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from online_tk.fragments.explanation import explanation_values
from online_tk.io.records import Record
from online_tk.streaming.answers import Observer
from online_tk.streaming.checkpoint import Checkpoint, Schedule
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.feeds.source import PATIENCE, log
from online_tk.streaming.live import NotHeld, Result, Step
from online_tk.streaming.monitoring.monitor import Totals
from online_tk.streaming.ranking import in_service
from online_tk.streaming.rejects import default_path
from online_tk.streaming.server.requests import Body, Refusal
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Fields
from online_tk.utils.errors import InputError, brief

_RETRY_SECONDS = 5.0  # After a checkpoint has failed.
_WAIT_SECONDS = 0.02  # That an answer waits for the model, if there is a stand-in.
_STALE = 100  # The labels that a stand-in may lack.
_LONG = 32_000  # The characters of records that may hold the model for long.
_TOGETHER = 64  # The records that are scored in one turn.

Outcome = list[Fields] | Refusal  # Of a request: an answer for each of its records, or none at all.


class _Turns:
    """A lock that a busy loop cannot take again before a thread that was waiting."""

    def __init__(self) -> None:
        self._next = threading.Lock()
        self._lock = threading.Lock()

    def acquire(self, timeout: float = -1) -> bool:
        if not self._next.acquire(timeout=timeout):
            return False
        try:
            return self._lock.acquire(timeout=timeout)
        finally:
            self._next.release()

    def release(self, *error: object) -> None:
        self._lock.release()

    __enter__ = acquire
    __exit__ = release


class Service:
    """A live model that many threads can use, and whose acknowledged changes survive a kill.

    A route takes the requests that have waited together, and checks all the records of each before
    it changes anything. Threads take turns at the model a few records at a time. One record can
    still take seconds, as when forgetting learns a window again, so before such work the model is
    copied, and that stand-in gives the answers which would otherwise wait. Used as a context, the
    service saves at the start, in a thread of its own when that is due, and at the end.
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
        self.live = in_service(
            task,
            checkpoint.extra,
            window,
            doubt=doubt,
            unique_ids=True,
            journal=checkpoint.journal,
            rejects=default_path(checkpoint.path),
        )
        self.totals = Totals(task, self.counts)
        self.live.observers = [*observers, self.totals]
        self.schedule = schedule
        self.checkpoints = 0
        self.checkpoint_error: str | None = None
        self.checkpoint = checkpoint
        self._journal = checkpoint.journal
        self._stand_in: Task | None = None
        self._lacking = 0  # The labels since the stand-in was copied.
        # A thread takes these in this order, and then the live model's own. Answers need the last.
        self._saving = threading.RLock()
        self._changing = _Turns()
        self._using = _Turns()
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

    def classes(self) -> list[Any]:
        """They are read with no lock, so that they can be had while the model is busy."""
        return [label for label in self.live.task.model.coding.labels if label is not None]

    def figures(self) -> dict[str, float | None]:
        """How well the answers since the start have matched their labels."""
        with self.live.lock:
            return self.totals.tally.figures()

    # The routes.

    def predict(self, bodies: list[Body]) -> list[Outcome]:
        """They are scored together. If a record is refused, each request is taken alone."""
        try:
            turns = _turns([record for body in bodies for record in body.records])
            steps = iter([step for turn in turns for step in self._questions(turn)])
        except InputError:
            outcomes = each(self._predict_alone, bodies)
        else:
            outcomes = [[self._answer(next(steps)) for _ in body.records] for body in bodies]
        self._journal.flush()
        return outcomes

    def _predict_alone(self, body: Body) -> list[Fields]:
        steps = []
        for position, record in enumerate(body.records):
            with _blaming(body, position):
                steps += self._questions([record])
        return list(map(self._answer, steps))

    def _questions(self, records: list[Record]) -> list[Step]:
        if any(record.x is None for record in records):
            raise InputError("the record has no text, tree or features")
        steps = [Step("answer", record.x, None, record.id) for record in records]
        return self._predicted(steps, records[0].raw)

    def _answer(self, step: Step) -> Fields:
        answer: Any = self._apply(step).answer
        return self.live.task.answer_fields(answer, self.live.doubt)

    def learn(self, bodies: list[Body]) -> list[Outcome]:
        """They share one sync. A repeat waits for it too: its first may not have synced yet."""
        if self.checkpoint_error is not None:  # While the disk is full, nothing more is learned.
            self._secure()
        outcomes = each(self._learn, bodies)
        self._secure()
        return outcomes

    def _learn(self, body: Body) -> list[Fields]:
        results = []
        for position, step in enumerate(self._checked_labels(body)):
            with _blaming(body, position), self._changing:
                is_long = len(body.records[position].raw) > _LONG
                if is_long or self.live.outcome_of(self.live.completed(step)) == "corrected":
                    self._copy_model()
                with self._using:
                    results.append({"id": step.id, "status": self._apply(step).status})
                self._lacking += 1
                if self._lacking > _STALE:
                    self._stand_in = None
        with self._changing, self._using:
            self.live.finish()
        return results

    def _checked_labels(self, body: Body) -> list[Step]:
        """Of several records with one id the last counts, so a retry has nothing to change."""
        live = self.live
        steps = []
        last: dict[str, Step] = {}
        for position, record in enumerate(body.records):
            with _blaming(body, position):
                if record.y is None and (record.x is None or live.task.needs_labels):
                    raise InputError("the record has no label")
                step = Step("learn", record.x, live.task.target(record.y), record.id)
                if record.x is not None:
                    [step] = self._predicted([step], record.raw)
                elif str(record.id) in last:
                    step = last[str(record.id)]._replace(y=step.y)
                self._check_correction(live.completed(step))
            steps.append(step)
            if record.id is not None:
                last[str(record.id)] = step
        with _blaming(None, 0):
            live.task.check_room([step.y for step in steps])
        return [step if step.id is None else last[str(step.id)] for step in steps]

    def _check_correction(self, step: Step) -> None:
        if self.live.outcome_of(step) != "corrected":
            return
        if not self.live.task.can_correct:
            cause = f"the id {brief(step.id)} is learned, and this model cannot correct it"
            raise Refusal(409, cause)
        if step.x is None:
            self.live.example_with(step.id)

    def forget(self, bodies: list[Body]) -> list[Outcome]:
        outcomes = each(self._forget, bodies)
        if any(isinstance(outcome, list) for outcome in outcomes):
            self._secure(checkpoint=True)  # Until then, the file still holds the examples.
        return outcomes

    def _forget(self, body: Body) -> list[Fields]:
        steps = [Step("forget", record.x, None, record.id) for record in body.records]
        for position, step in enumerate(steps):
            with _blaming(body, position):
                self.live.check_forgettable(step)
        return [
            {"id": step.id, "forgotten": result.status == "forgotten", "weight": result.weight}
            for step, result in zip(steps, self._mend(steps), strict=True)
        ]

    def relabel(self, names: Any) -> Fields:
        with _blaming(None, 0):
            if not isinstance(names, dict) or not names:
                raise InputError(f'expected an object such as {{"old": "new"}}, not {brief(names)}')
            self._mend([Step("relabel", y=self.live.task.changes(names))])
        self._secure()
        return {"classes": self.classes()}

    def _mend(self, steps: list[Step]) -> list[Result]:
        """The stand-in goes at the end, since it has what these steps take out."""
        results = []
        try:
            for step in steps:
                with self._changing:
                    self._copy_model()
                    with self._using:
                        results.append(self._apply(step))
        finally:
            with self._changing:
                self._stand_in = None
        return results

    def explain(self, body: Body) -> list[Fields]:
        results = []
        for position, record in enumerate(body.records):
            with _blaming(body, position):
                x = record.x or self.live.example_with(record.id, is_needed_whole=True)
                self._meet(x)
                # Its own copy holds up nobody, however long the explanation takes.
                if len(record.raw if record.x else str(x)) > _LONG:
                    why = self._copied().require("explain_one")(x)
                else:
                    with self._using:
                        why = self.live.task.require("explain_one")(x)
            results.append({"id": record.id} | explanation_values(why))
        return results

    # Sharing the model.

    def _meet(self, x: dict[str, Any]) -> None:
        with self.live.lock:
            self.live.meet(x)

    def _predicted(self, steps: list[Step], first_raw: str) -> list[Step]:
        for step in steps:
            self._meet(step.x)
        if len(first_raw) > _LONG:
            with self._changing:
                self._copy_model()
        while not self._using.acquire(_WAIT_SECONDS):
            if (stand_in := self._stand_in) is not None:
                return self.live.predicted_together(steps, stand_in)
        try:
            return self.live.predicted_together(steps, self.live.task)
        finally:
            self._using.release()

    def _apply(self, step: Step) -> Result:
        result = self.live.apply(step)
        self.schedule.count()
        return result

    def _copied(self) -> Task:
        task = copy.copy(self.live.task)
        task.model = task.model.frozen()
        return task

    def _copy_model(self) -> None:
        """See that there is a stand-in. The caller holds `_changing`."""
        if self._stand_in is None:
            self._stand_in = self._copied()
            self._lacking = 0

    # Saving.

    def _secure(self, *, checkpoint: bool = False) -> None:
        """Wait until every change so far is on the disk."""
        changes = self._journal.changes
        if checkpoint or not self._journal.sync(changes):
            with self._saving:
                if self._journal.checkpointed < changes:
                    self.save()

    def save(self) -> None:
        """Labels wait while the model is encoded, and answers only while its state is copied."""
        with self._saving:
            try:
                with self.schedule.saving():
                    with self._changing:
                        with self.live.lock:
                            self.live.store(self.checkpoint.extra)
                            self._journal.begin_checkpoint()
                        write = self.checkpoint.writer(self.live.task.model)
                    write()
            except (OSError, InputError) as error:
                self.checkpoint_error = str(error)
                raise
            self.checkpoints += 1
            self.checkpoint_error = None

    def _save_when_due(self) -> None:
        while not self._closing.wait(PATIENCE / 4):
            try:
                with self._saving:
                    if self.schedule.is_due(pressing=self._journal.is_behind):
                        self.save()
            except (OSError, InputError) as error:
                log.warning(f"the checkpoint failed, and will be tried again: {error}")
                self._closing.wait(_RETRY_SECONDS)


def each(work: Callable[[Any], Any], requests: list[Any]) -> list[Any]:
    """For each request, what the work gives, or its `Refusal`."""
    outcomes = []
    for request in requests:
        try:
            outcomes.append(work(request))
        except Refusal as refusal:
            outcomes.append(refusal)
    return outcomes


def _turns(records: list[Record]) -> Iterator[list[Record]]:
    """Runs of records that hold the model only briefly. A long record is alone in its own."""
    turn: list[Record] = []
    size = 0
    for record in records:
        if turn and (size + len(record.raw) > _LONG or len(turn) == _TOGETHER):
            yield turn
            turn, size = [], 0
        turn.append(record)
        size += len(record.raw)
    if turn:
        yield turn


@contextlib.contextmanager
def _blaming(body: Body | None, position: int) -> Iterator[None]:
    """An error meanwhile is the fault of this record, or with no body, of the whole request."""
    try:
        yield
    except (InputError, Refusal) as error:
        status = getattr(error, "status", 404 if isinstance(error, NotHeld) else 422)
        refusal = Refusal(status, error) if body is None else body.refusal(position, error, status)
        raise refusal from None
