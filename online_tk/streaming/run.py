"""`Run`: the loop that answers a feed, learns from it, and keeps a checkpoint."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

from online_tk.errors import InputError, brief, check_count, check_number
from online_tk.io import sources
from online_tk.io.models import file as model_file
from online_tk.io.records import Record
from online_tk.learners.preparation import steps_of
from online_tk.streaming import answers
from online_tk.streaming.answers import Answer
from online_tk.streaming.checkpoint import check_resumable, sole_writer
from online_tk.streaming.feeds.feed import Feed
from online_tk.streaming.feeds.source import PATIENCE, Position
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.stopping import Stop
from online_tk.streaming.window import Waiting, Window, pack
from online_tk.trees import SpacyParser, Tree

CHECKPOINT_EVERY, CHECKPOINT_SECONDS, WINDOW = 10_000, 30.0, 10_000
_COUNTS = ("answered", "learned", "joined", "expired", "unmatched", "rejected")
_FEEDS = 1000  # A checkpoint remembers its place in so many feeds.


class _Stopped(Exception):
    """Unwinds a feed that is waiting."""


class Run:
    """Answers each record of a feed at once, learns from the labels, and can be killed at any time.

    Iterate over it for the `Answer`s. A record counts as dealt with when the loop comes back for
    the next, so an answer is never lost, but after a kill or a `break` it may be given again. The
    model, the position in the feed and the examples that wait for labels are saved together, so
    no example is lost or learned twice. While the loop runs in the main thread, SIGINT and SIGTERM
    end it between two records. Warnings go to the logger `online_tk.feeds`.

    Parameters
    ----------
    feed
        A `Feed`, or the source of one.
    model
        The learner to start with. If the checkpoint exists, its learner is `self.model` instead.
    checkpoint
        The model file to resume from and to save to. No other run can use it until this one closes.
    checkpoint_every, checkpoint_seconds
        Save after so many records, and so long after an unsaved one. None turns either off.
    window
        How many unlabelled examples with ids are kept, for records that bring an id and a label.
    bad_records
        "stop" raises `InputError`, the default for a file that is not followed. "skip", the default
        for all other feeds, counts the record and copies it to `rejects`.
    rejects
        The file for skipped records. By default, the checkpoint's name with `.rejects` added.
    rewind
        Read the feed from its start, wherever the checkpoint had got to.
    parts
        What `load` needs to be handed again, such as `{"encoder": encode}`.

    Examples
    --------
    >>> import io
    >>> import online_tk as tk
    >>> feed = io.StringIO('''
    ... {"id": "a", "tree": "(S (WH who) (V wrote))"}
    ... {"id": "a", "label": "person"}
    ... {"id": "b", "tree": "(S (WH who) (V won))"}''')
    >>> run = tk.Run(feed, model=tk.OnlineSVM())
    >>> [(answer.id, answer.label) for answer in run]
    [('a', None), ('b', 'person')]
    >>> run.counts["joined"], run.counts["waiting"]
    (1, 1)
    """

    def __init__(
        self,
        feed: Feed | sources.Source,
        *,
        model: Any = None,
        checkpoint: model_file.Pathlike | None = None,
        checkpoint_every: int | None = CHECKPOINT_EVERY,
        checkpoint_seconds: float | None = CHECKPOINT_SECONDS,
        window: int = WINDOW,
        bad_records: str | None = None,
        rejects: model_file.Pathlike | None = None,
        rewind: bool = False,
        parts: Mapping[str, Any] | None = None,
    ) -> None:
        self.feed = feed if isinstance(feed, Feed) else Feed(feed)
        self.model, self.parts, self.rewind = model, parts, rewind
        self.checkpoint = None if checkpoint is None else os.fspath(checkpoint)
        self.checkpoint_every, self.checkpoint_seconds = checkpoint_every, checkpoint_seconds
        if checkpoint_every is not None:
            check_count("checkpoint_every", checkpoint_every)
        if checkpoint_seconds is not None:
            check_number("checkpoint_seconds", checkpoint_seconds, above=0)
        self.window = check_count("window", window, at_least=0)
        self.bad_records = bad_records
        self._rejects = Rejects(
            bad_records,
            None if rejects is None else os.fspath(rejects),
            is_live=self.feed._source.is_live,
            checkpoint=self.checkpoint,
        )
        self.rejects = self._rejects.path
        paths = [self.feed.source, self.checkpoint, self.rejects]
        files = [os.path.realpath(str(path)) for path in paths if sources.is_path(path)]
        if len(set(files)) < len(files):
            raise InputError("the feed, the checkpoint and the rejects must be different files")
        self._stop, self._has_parsed = Stop(), False
        self._unsaved, self._due = 0, math.inf
        self._is_whole, self._has_started, self._is_closed = True, False, False
        with contextlib.ExitStack() as held:
            if self.checkpoint is not None:
                check_resumable(self.checkpoint)
                held.enter_context(sole_writer(self.checkpoint))
            self._resume()
            self._held = held.pop_all()

    def _resume(self) -> None:
        self._is_resumed = self.checkpoint is not None and os.path.exists(self.checkpoint)
        self.model, self._extra = self._load(self.checkpoint if self._is_resumed else None)
        answers.check_model(self.model)
        state = self._extra.get("feed", {})
        self._positions: dict[str, Position] = state.get("positions", {})
        self._counts = dict.fromkeys(_COUNTS, 0) | state.get("counts", {})
        self._window = Window(self.window, state.get("waiting", []))
        self._counts["expired"] += self._window.trim()

    def _load(self, path: str | None) -> tuple[Any, dict[str, Any]]:
        if path is None:
            return self.model, {}
        model, extra = model_file.load_with(path, self.parts or {})
        return model, extra if isinstance(extra, dict) else {}

    @property
    def counts(self) -> dict[str, int]:
        """Totals over the checkpoint's whole life, and the number of examples `waiting` now.

        Examples `answered` and `learned`; late labels `joined`, or `unmatched` by any waiting
        example; examples `expired` from the window; and bad records `rejected`.
        """
        return self._counts | {"waiting": len(self._window)}

    @property
    def stopped(self) -> bool:
        """Whether a signal or `stop` has asked for the end, so that the feed may have more."""
        return self._stop.is_asked

    def stop(self) -> None:
        """End the loop after the record in hand. Any thread may call this."""
        self._stop.is_asked = True

    def close(self) -> None:
        """Save what is unsaved, and free the checkpoint. The end of the loop does this too."""
        if not self._is_closed:
            self._is_closed = True
            with self._held:
                if self._unsaved and self._is_whole:
                    self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Answer]:
        if self._has_started or self._is_closed:
            raise InputError("a run can be iterated over only once: make a new one to go on")
        self._has_started = True
        return self._answers()

    def _answers(self) -> Iterator[Answer]:
        with self._stop.on_signals(), self, contextlib.suppress(_Stopped):
            self._rejects.try_writing()
            self._save()
            try:
                yield from self._loop()
            except (InputError, OSError, ImportError):
                # An empty model would tie the next attempt to this one's options.
                if self.checkpoint and not self._is_resumed and not self._counts["answered"]:
                    self._unsaved = 0
                    with contextlib.suppress(OSError):
                        os.unlink(self.checkpoint)
                raise

    def _loop(self) -> Iterator[Answer]:
        source = self.feed._source
        if self.rewind:
            self._positions.pop(source.name, None)
        records: Any = source.records({} if self.rewind else self._positions, self._pause)
        with contextlib.closing(records):
            for record, position in records:
                if record.x is not None:
                    self._meet(record.x)
                try:
                    answer = self._answer(record)
                except InputError as error:
                    record, answer = self._failed(record, error), None
                if answer is not None:
                    yield answer[0]
                    if self._is_closed:
                        return
                self._finish(record, answer, position)
                self._chores()
                # What was taken from a pipe cannot be read again, so that stops when it pauses.
                if self._stop.is_asked and source.can_resume:
                    return

    def _meet(self, x: dict[str, Any]) -> None:
        """Look at an example before the model does. An error here is no fault of the record."""
        # A spaCy model that has gone missing would otherwise get every record rejected.
        if not self._has_parsed and "text" in x and Tree not in map(type, x.values()):
            for step in steps_of(getattr(self.model, "prepare", None)):
                if isinstance(step, SpacyParser):
                    step.transform_one("It works.")
            self._has_parsed = True

    def _answer(self, record: Record) -> tuple[Answer, str | None] | None:
        """The answer, and the packed example if it is to wait. Nothing changes yet."""
        if record.x is None:
            return None
        waits = record.y is None and record.id is not None and answers.is_supervised(self.model)
        packed = pack(record.x) if waits and self.window else None
        n = self._counts["answered"] + 1
        id = n if record.id is None else record.id
        return Answer(n, id, *self._predict(record.x), record.x), packed

    def _predict(self, x: dict[str, Any]) -> tuple[Any, dict[Any, Any]]:
        return answers.predict(self.model, x)

    def _finish(
        self, record: Record, answer: tuple[Answer, str | None] | None, position: Position | None
    ) -> None:
        """Move the model, the window and the position past a record: all of them, or none."""
        self._is_whole = False
        try:
            if answer is not None:
                self._take(record, *answer)
            elif record.error is None:
                self._join(record)
        except InputError as error:
            record = self._failed(record, error)
        if record.error is not None:
            self._is_whole = True
            if not self._rejects.skips:
                raise record.error
            self._rejects.keep(record.raw, record.error)
            self._is_whole = False
            self._counts["rejected"] += 1
        self._counts["answered"] += answer is not None
        if not self._unsaved and self.checkpoint_seconds is not None:
            self._due = time.monotonic() + self.checkpoint_seconds
        if position is not None:
            if self._positions.pop(self.feed._source.name, None) is None:
                self._due = 0.0  # Without a first position, a rotated file could not be found.
            self._positions[self.feed._source.name] = position  # The latest comes last.
        self._unsaved += 1
        self._is_whole = True

    def _take(self, record: Record, answer: Answer, packed: str | None) -> None:
        if packed is not None:
            waiting = Waiting(answer.n, answer.label, packed)
            self._counts["expired"] += self._window.add(record.id, waiting)
        elif record.y is not None or not answers.is_supervised(self.model):
            self._learn(answer.n, answer.x, answer.label, record.y)
            self._counts["learned"] += 1
            if record.id is not None:
                self._window.discard(record.id)

    def _join(self, record: Record) -> None:
        if waiting := self._window.get(record.id):
            self._learn(waiting.n, waiting.x, waiting.label, record.y)
            self._window.discard(record.id)
            self._counts["learned"] += 1
            self._counts["joined"] += 1
        else:  # Labels that come too late are a fact of life, and stop nothing.
            cause = f"no example with the id {brief(record.id)} is waiting for a label"
            self._rejects.keep(
                record.raw, InputError(f"{self.feed._source.place(record)}: {cause}")
            )
            self._counts["unmatched"] += 1

    def _learn(self, n: int, x: dict[str, Any], said: Any, y: Any) -> None:
        """Learn the example of answer `n`, in which the model said `said`."""
        if answers.is_supervised(self.model):
            self.model.learn_one(x, y)
        else:
            self.model.learn_one(x)

    def _failed(self, record: Record, error: InputError) -> Record:
        return record._replace(error=InputError(f"{self.feed._source.place(record)}: {error}"))

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while True:
            self._chores()
            if self._stop.is_asked:
                raise _Stopped
            if (left := until - time.monotonic()) <= 0:
                return
            time.sleep(min(left, PATIENCE))

    def _chores(self) -> None:
        if self._unsaved >= (self.checkpoint_every or math.inf) or time.monotonic() >= self._due:
            self._save()

    def _save(self) -> None:
        if self.checkpoint is not None:
            self._extra["feed"] = {
                "positions": dict(list(self._positions.items())[-_FEEDS:]),
                "counts": self._counts,
                "waiting": self._window.state(),
            }
            model_file.save_with(self.model, self.checkpoint, self._extra)
        self._unsaved, self._due = 0, math.inf
