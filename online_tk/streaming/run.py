"""`Run`: the loop that answers a feed, learns from it, and keeps a checkpoint."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from online_tk.features.identity import Identity
from online_tk.io import sources
from online_tk.io.models.file import Pathlike
from online_tk.io.records import Record
from online_tk.streaming.answers import Answer, Observer
from online_tk.streaming.checkpoint import EVERY, SECONDS, Checkpoint, Schedule
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.feeds.feed import Feed
from online_tk.streaming.feeds.source import PATIENCE, Position, log
from online_tk.streaming.labels import Labels
from online_tk.streaming.live import Step
from online_tk.streaming.ranking import in_service
from online_tk.streaming.rejects import Rejects, default_path
from online_tk.streaming.signals import Stop, Stopped
from online_tk.streaming.tasks import Task, task_of
from online_tk.streaming.window import WINDOW
from online_tk.utils.errors import InputError, brief, check_count, check_list

_FEEDS = 1000  # A checkpoint remembers its place in so many feeds.


class Run:
    """Answers each record of a feed at once, learns from the labels, and can be killed at any time.

    Iterate over it for the `Answer`s. A record counts as dealt with when the loop comes back for
    the next, so an answer is never lost, but after a kill or a `break` it may be given again. The
    model, the position in the feed and the examples that wait for labels are saved together, so
    no example is lost or learned twice. What cannot be read again, such as a pipe or an iterator,
    goes to the checkpoint's journal as it is dealt with. While the loop runs in the main thread,
    SIGINT and SIGTERM end it between two records. Warnings go to the logger `online_tk.feeds`.

    Parameters
    ----------
    feed
        A `Feed`, or the source of one: a path, a URL, an open file or any iterable of dicts.
    model
        The learner to start with. If the checkpoint exists, its learner is `self.model` instead.
    checkpoint
        The model file to resume from and to save to. No other run can use it until this one closes.
    checkpoint_every, checkpoint_seconds
        Save after so many records, and so long after an unsaved one. None turns either off.
    window
        How many unlabelled examples with ids are kept, for records that bring an id and a label.
        As many labelled ones are kept, whose labels a later record can replace.
    bad_records
        "stop" raises `InputError`, the default for a file that is not followed. "skip", the default
        for all other feeds, counts the record and copies it to `rejects`.
    rejects
        The file for skipped records. By default, the checkpoint's name with `.rejects` added.
    rewind
        Read the feed from its start, wherever the checkpoint had got to.
    parts
        What `load` needs to be handed again, such as `{"encoder": encode}`.
    labels
        The allowed classes. A record with any other label is a bad record.
    doubt
        A `Doubt`, which judges each answer. What it has seen is saved in the checkpoint.
    observers
        `Observer`s, which are told of each answer and each label.

    Examples
    --------
    >>> import online_tk as tk
    >>> feed = [
    ...     {"id": "a", "tree": "(S (WH who) (V wrote))"},
    ...     {"id": "a", "label": "person"},
    ...     {"id": "b", "tree": "(S (WH who) (V won))"},
    ... ]
    >>> run = tk.Run(feed, model=tk.OnlineSVM())
    >>> [(answer.id, answer.label) for answer in run]
    [('a', None), ('b', 'person')]
    >>> run.counts["joined"], run.counts["waiting"]
    (1, 1)
    """

    def __init__(
        self,
        feed: Feed | sources.Source | Iterable[Mapping[str, Any]],
        *,
        model: Any = None,
        checkpoint: Pathlike | Checkpoint | None = None,
        checkpoint_every: int | None = EVERY,
        checkpoint_seconds: float | None = SECONDS,
        window: int = WINDOW,
        bad_records: str | None = None,
        rejects: Pathlike | None = None,
        rewind: bool = False,
        parts: Mapping[str, Any] | None = None,
        labels: Iterable[Any] | None = None,
        doubt: Doubt | None = None,
        observers: Iterable[Observer] = (),
    ) -> None:
        self.feed = copy.copy(feed) if isinstance(feed, Feed) else Feed(feed)
        self.model = model
        self.checkpoint = _path_of(checkpoint)
        self._stop = Stop()
        self.window = check_count("window", window, at_least=0)
        self.bad_records = bad_records
        self.rewind = rewind
        self.labels = None if labels is None else check_list("labels", labels, "classes")
        self.doubt = doubt
        self.observers = list(observers)
        self._schedule = Schedule(checkpoint_every, checkpoint_seconds)
        self._is_whole = True  # False while a record is half dealt with.
        self._process: int | None = None  # The one that iterates.
        self._is_closed = False
        self._synced_at = -math.inf
        with contextlib.ExitStack() as held:
            # A command opens the checkpoint itself, and has loaded its model by its flags.
            self._file = checkpoint if isinstance(checkpoint, Checkpoint) else None
            if self._file is None and self.checkpoint is not None:
                self._file = held.enter_context(Checkpoint(self.checkpoint))
                if self._file.existed:
                    self.model = self._file.load(parts or {})
            task = self._new_task()
            group = f"online-tk.{os.path.basename(self.checkpoint or '')}"
            self._source = self.feed.opened(self._stop, group, lambda id: self._live.find(id))
            held.callback(self._source.close)
            self._rejects = self._new_rejects(_path_of(rejects), task)
            self.rejects = self._rejects.path
            self._resume(task, self._file.extra if self._file else {})
            self._held = held.pop_all()

    def _new_rejects(self, path: str | None, task: Task) -> Rejects:
        policy = self.bad_records
        if policy not in (None, "stop", "skip"):
            raise InputError(f'bad_records must be "stop", "skip" or None, not {brief(policy)}')
        if policy == "stop" and path is not None:
            raise InputError("a rejects file keeps skipped records, but stopping skips none")
        if policy is None:
            policy = "skip" if self._source.is_live or path is not None else "stop"
        if policy == "skip" and path is None and self.checkpoint is not None:
            path = default_path(self.checkpoint)
        paths = [self.feed.source, self.checkpoint, path]
        files = [os.path.realpath(str(path)) for path in paths if sources.is_path(path)]
        if len(set(files)) < len(files):
            raise InputError("the feed, the checkpoint and the rejects must be different files")
        return Rejects(skips=policy == "skip", path=path, identify=task.identify)

    def _new_task(self) -> Task:
        """What the feed's options leave open is read as the model needs it."""
        options = self.feed.options
        labels = options.label
        if not isinstance(labels, Labels):
            labels = Labels(are_custom=labels is not None)
        task = task_of(self.model, dataclasses.replace(labels, allowed=self.labels))
        needed = {name: own for name, own in task.reading().items() if not getattr(options, name)}
        names: list[Any] = task.named_fields
        if names and not options.selects and all(isinstance(name, str) for name in names):
            spans = getattr(self.model, "spans", None)
            fields = [name for name in names if not (spans and name in ("text", spans))]
            needed |= {"fields": fields, "spans": spans, "group": options.group or "group"}
        self.feed.options = options.changed(**needed)
        return task

    def _resume(self, task: Task, extra: dict[str, Any]) -> None:
        # A feed that can be read again from a position is its own journal.
        self._journal = self._file.journal if self._file and not self._source.can_resume else None
        self._live = in_service(
            task,
            extra,
            self.window,
            observers=self.observers,
            doubt=self.doubt,
            journal=self._journal,
            rejects=self.rejects or (self.checkpoint and default_path(self.checkpoint)),
        )
        self._counts = self._live.counts
        self._positions: dict[str, Position] = extra.get("feed", {}).get("positions", {})

    @property
    def counts(self) -> dict[str, int]:
        """Totals over the checkpoint's whole life, and the number of examples `waiting` now.

        Examples `answered` and `learned`; late labels `joined`, or `unmatched` by any waiting
        example; examples `expired` from the window; and bad records `rejected`. Once they have
        happened, also examples `corrected` and `forgotten`, the times that it was `relabelled`,
        and the unread entries that a Kafka topic or a Redis stream `lost`.
        """
        counts = self._counts | {"waiting": len(self._live.waiting)}
        lost = sum(position.get("lost", 0) for position in list(self._positions.values()))
        return counts | {"lost": lost} if lost else counts

    @property
    def stopped(self) -> bool:
        """Whether a signal or `stop` has asked for the end, so that the feed may have more."""
        return self._stop.is_asked

    def stop(self) -> None:
        """End the loop after the record in hand. Any thread may call this."""
        self._stop.is_asked = True

    def close(self) -> None:
        """Save what is unsaved, and free the checkpoint. The end of the loop does this too."""
        # A forked child that leaves the loop must not save over its parent's work.
        if not self._is_closed and self._process in (None, os.getpid()):
            self._is_closed = True
            with self._held:
                if self._schedule.unsaved and self._is_whole:
                    self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Answer]:
        if self._process is not None or self._is_closed:
            raise InputError("a run can be iterated over only once: make a new one to go on")
        self._process = os.getpid()
        return self._answers()

    def _answers(self) -> Iterator[Answer]:
        with self._stop.on_signals(), self, contextlib.suppress(Stopped):
            self._rejects.try_writing()
            self._save()
            try:
                yield from self._loop()
            except (InputError, OSError, ImportError):
                # An empty model would tie the next attempt to this one's options.
                if self._file and not self._file.existed and not self._counts["answered"]:
                    self._schedule.unsaved = 0
                    with contextlib.suppress(OSError):
                        os.unlink(self._file.path)
                raise

    def _loop(self) -> Iterator[Answer]:
        source = self._source
        if self.rewind:
            self._positions.pop(source.name, None)
        records: Any = source.records({} if self.rewind else self._positions, self._pause)
        with contextlib.closing(records):
            for record, position in records:
                if record is None:
                    self._move(position)
                    continue
                step = None
                if record.x is not None and not _is_instruction(record):
                    self._live.meet(record.x)
                    try:
                        step = self._live.predicted(Step("answer", record.x, record.y, record.id))
                    except InputError as error:
                        record = self._failed(record, error)
                if step is not None:
                    yield self._live.answer_to(step)
                    if self._is_closed:
                        return
                self._finish(record, step, position)
                self.keep_up()
                # What was taken from a pipe cannot be read again, so that stops when it pauses.
                if self._stop.is_asked and source.can_resume:
                    return
        self._is_whole = False
        if self._live.finish():
            self._schedule.count()
        self._is_whole = True

    def _finish(self, record: Record, answered: Step | None, position: Position | None) -> None:
        """Move the model, the window and the position past a record: all of them, or none."""
        self._is_whole = False
        is_urgent = False
        try:
            if position is not None and "regrown" in position:
                self._take_back(position.pop("regrown"))
            if answered is not None:
                self._take(answered, position and position.get("again"))
            elif _is_instruction(record):
                self._obey(record)
                is_urgent = True  # What is forgotten should not stay on the disk.
            elif record.error is None:
                self._join(record)
        except InputError as error:
            record = self._failed(record, error)
        if record.error is not None:
            if answered is not None and not self._rejects.skips:
                self._counts["answered"] -= 1  # The next run answers it again.
            self._is_whole = True
            self._rejects(record.raw, record.error, record)
            self._is_whole = False
            self._counts["rejected"] += 1
        self._move(position, is_urgent)
        self._is_whole = True

    def _move(self, position: Position | None, is_urgent: bool = False) -> None:
        if position is not None:
            # Without a first position in the checkpoint, a rotated file could not be found.
            is_urgent |= self._positions.pop(self._source.name, None) is None
            self._positions[self._source.name] = position  # The latest comes last.
        self._schedule.count(urgent=is_urgent)

    def _take(self, step: Step, may_grow: dict[str, Any] | None) -> None:
        live = self._live
        live.apply(step)
        if step.entry is not None and (step.y is not None or not live.task.needs_labels):
            entry = step.entry._replace(n=self._counts["answered"])
            known = live.task.class_counts() if may_grow else {}
            live.apply(step._replace(action="learn", y=live.task.target(step.y), entry=entry))
            if may_grow:
                may_grow["new"] = [own for own in live.task.class_counts() if own not in known]
                may_grow["content"] = live.task.identify(step.x)[1:]

    def _take_back(self, cut: dict[str, Any]) -> None:
        """Undo the learning of a last line that has turned out to be only the start of one."""
        if "content" in cut:
            self._live.take_back(Identity(None, *cut.pop("content")), cut["new"])

    def _join(self, record: Record) -> None:
        """Learn a label that came on its own, or put it in the place of an earlier one."""
        live = self._live
        entry = live.find(record.id)
        if entry is not None and entry.y != (y := live.task.target(record.y)):
            live.apply(Step("learn", None, y, record.id))
            return
        # A label that comes too late, or twice, is kept with the rejects but stops no run.
        cause = f"no example with the id {brief(record.id)} is waiting for a label"
        self._rejects.keep(record.raw, self._placed(record, cause), record)
        self._counts["unmatched"] += 1

    def _obey(self, record: Record) -> None:
        live = self._live
        x = dict(record.x or {})
        if x.pop("forget", None) is not True:
            live.apply(Step("relabel", y=live.task.changes(x["relabel"])))
            return
        result = live.apply(Step("forget", x or None))
        if result.weight != "removed":
            log.warning(f"{self._placed(record, result.told())}")

    def _failed(self, record: Record, error: InputError) -> Record:
        return record._replace(error=self._placed(record, error))

    def _placed(self, record: Record, cause: object) -> InputError:
        return InputError(f"{self._source.place(record)}: {cause}")

    def _pause(self, seconds: float) -> None:
        self._flush()
        until = time.monotonic() + seconds
        while True:
            self.keep_up()
            if self._stop.is_asked:
                raise Stopped
            if (left := until - time.monotonic()) <= 0:
                return
            time.sleep(min(left, PATIENCE))

    def keep_up(self) -> None:
        """Save if that is due. The loop calls this, and so may a caller that holds it up."""
        journal = self._journal
        if journal is not None:
            journal.flush()
            if time.monotonic() > self._synced_at + PATIENCE:
                journal.sync(journal.changes)
                self._synced_at = time.monotonic()
        if self._schedule.is_due(pressing=journal is not None and journal.is_behind):
            self._save()
        for observer in self.observers:
            observer.on_tick()

    def _flush(self) -> None:
        for observer in self.observers:
            observer.on_flush()

    def _save(self) -> None:
        self._flush()
        with self._schedule.saving():
            if self._file is not None:
                extra = self._file.extra
                self._live.store(extra)
                extra["feed"]["positions"] = dict(list(self._positions.items())[-_FEEDS:])
                self._file.save(self.model)
                if position := self._positions.get(self._source.name):
                    self._source.saved(position)


def _is_instruction(record: Record) -> bool:
    """Whether a record asks to forget an example or to relabel, and so gets no answer."""
    if record.x is None or record.error is not None:
        return False
    if record.x.get("forget") is True:
        return True
    return record.x.keys() - {"id"} == {"relabel"} and isinstance(record.x["relabel"], dict)


def _path_of(file: Pathlike | Checkpoint | None) -> str | None:
    if isinstance(file, Checkpoint):
        return file.path
    return None if file is None else os.fspath(file)
