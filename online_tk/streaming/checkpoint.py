"""Opening and saving model files. Every reader applies the journal, and every writer locks."""

from __future__ import annotations

import contextlib
import glob
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from online_tk.io.models import file as model_file
from online_tk.io.models.file import Pathlike
from online_tk.io.models.journal import Journal, fault_in
from online_tk.io.models.svmlight import is_svmlight_model
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.feeds.source import log
from online_tk.streaming.labels import Labels
from online_tk.streaming.live import LiveModel, Step
from online_tk.streaming.ranking import in_service
from online_tk.streaming.tasks import task_of
from online_tk.streaming.window import Entry, bare, from_json
from online_tk.utils.atomic import sole_writer
from online_tk.utils.errors import InputError, brief, check_count, check_number
from online_tk.utils.text import printable

EVERY = 10_000
SECONDS = 30.0
_REST = 4  # Between saves that are only pressing, wait so many times as long as the last one took.


def save(model: Any, path: Pathlike) -> None:
    """Write a model to a file, from which `load` gives one that goes on learning just as it would.

    The file is replaced all at once, so an error, a kill or a full disk leaves the previous one
    whole. A new file is for its owner only. What cannot be saved, and a file that a run or a server
    is writing, raise `InputError` before the file is touched.
    """
    with Checkpoint(path) as checkpoint:
        checkpoint.save(model)


def load(path: Pathlike, /, **parts: Any) -> Any:
    """Open a saved model, or one of SVM-light-TK's. No code from the file is run.

    The model has every label that a server has acknowledged, even if that was then killed.

    A part that is code, such as a similarity function or an encoder, is not in the file. Hand it
    over again under the name of the argument that held it, as in `load(path, encoder=encode)`; a
    second one is `encoder_2`. Word vectors that have moved can be given as `similarity`.
    """
    return load_with(path, parts)[0]


def load_with(path: Pathlike, parts: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The model, and the extra values that were saved with it, as of the journal's last record."""
    try:
        model, extra, records = model_file.read(path, parts)
        if records:
            state = extra.get("feed", {})
            with _replaying(model, extra, state.get("window"), state.get("unique_ids")) as live:
                for number, (offset, record) in enumerate(records.items(), 1):
                    try:
                        live.apply(Step.from_record(record))
                    except (ValueError, TypeError, LookupError, AttributeError) as error:
                        cause = f"cannot be applied: {printable(error)}"
                        raise fault_in(number, offset, cause) from error
        if position := extra.pop("journal", None):
            _take_in_format_2(path, model, extra, position)
    except InputError as error:
        raise InputError(f"{printable(os.fspath(path))}: {error}") from None
    return model, extra


@contextlib.contextmanager
def _replaying(
    model: Any, extra: dict[str, Any], window: int | None, unique_ids: bool
) -> Iterator[LiveModel]:
    seen = extra.get("doubt")
    doubt = Doubt(precision=seen["precision"], ask=seen.get("ask")) if seen else None
    live = in_service(task_of(model, Labels()), extra, window, doubt=doubt, unique_ids=unique_ids)
    yield live
    live.store(extra)


def _take_in_format_2(
    path: Pathlike, model: Any, extra: dict[str, Any], position: Mapping[str, Any]
) -> None:
    """That format had its journal in numbered files beside the model, with a line a request."""
    segments = sorted((n, file) for name, n, file in _segments(path) if name == position["name"])
    with _replaying(model, extra, position["window"], True) as live:
        for file in [file for number, file in segments if number >= position["segment"]]:
            for step in _steps_in(file):
                if step.action == "answer":  # Answers that did not wait were not written.
                    live.counts["answered"] = max(live.counts["answered"], step.entry.n - 1)
                live.meet(step.x)
                try:
                    live.apply(step)
                except InputError as error:  # It was written first, and then refused.
                    log.warning(f"the journal's label for {brief(step.id)} is left out: {error}")


def _steps_in(segment: Path) -> Iterator[Any]:
    *lines, _ = segment.read_bytes().split(b"\n")  # A line with no end was never acknowledged.
    for number, line in enumerate(lines, 1):
        try:
            for kind, id, fields, *y in from_json(line):
                entry = Entry.restored(fields)
                action: Any = {"wait": "answer", "label": "learn"}[kind]
                yield Step(action, entry.x, y[0] if y else None, id, entry)
        except (ValueError, TypeError, LookupError):
            raise InputError(
                f"line {number:,} of its journal, {printable(segment)}, is damaged: "
                "delete that line to recover all the others"
            ) from None


def _segments(path: Pathlike) -> Iterator[tuple[str, int, Path]]:
    target = Path(os.path.realpath(path))
    for file in target.parent.glob(f"{glob.escape(target.name)}.journal-*"):
        if found := re.search(r"\.journal-([0-9a-f]{8})-([0-9]+)$", file.name):
            yield found[1], int(found[2]), file


def check_resumable(path: str) -> None:
    """Refuse a model that can be loaded, but not written back in the format that it has."""
    if os.path.isfile(path) and is_svmlight_model(path):
        raise InputError(
            f"{printable(path)} is another program's model, and resuming would replace it: "
            "convert it first, with tk.save(tk.load(path), new_path)"
        )


class Checkpoint:
    """The right to write a model file, until it is closed. `extra` is saved with the model."""

    def __init__(self, path: Pathlike) -> None:
        self.path = os.fspath(path)
        self.extra: dict[str, Any] = {}
        self.journal = Journal(self.path)
        self._held = contextlib.ExitStack()
        self._held.enter_context(sole_writer(self.path))
        self.existed = os.path.exists(self.path)

    def load(self, parts: Mapping[str, Any]) -> Any:
        """Open the model, to go on from it."""
        check_resumable(self.path)
        model, self.extra = load_with(self.path, parts)
        return model

    def save(self, model: Any) -> None:
        self.journal.begin_checkpoint()
        self.writer(model)()

    def writer(self, model: Any) -> Callable[[], None]:
        """What finishes the checkpoint that the journal has begun. The model may change again."""
        encode = model_file.encoder(model)
        keeps_text = getattr(model, "keep_text", True)

        def write() -> None:
            if not keeps_text and "feed" in self.extra:  # It may have been switched off just now.
                self.extra["feed"]["labelled"] = bare(self.extra["feed"].get("labelled", []))
            self.journal.write_checkpoint(encode(self.extra))
            for *_, segment in _segments(self.path):  # Taken in, or of a model that is replaced.
                segment.unlink()

        return write

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()


class Schedule:
    """When to save: after so many changes, and so many seconds after the first unsaved one."""

    def __init__(self, every: int | None, seconds: float | None) -> None:
        if every is not None:
            check_count("checkpoint_every", every)
        if seconds is not None:
            check_number("checkpoint_seconds", seconds, above=0)
        self.unsaved = 0
        self.last_seconds = 0.0  # That the last save took.
        self._every = every or math.inf
        self._seconds = seconds or math.inf
        self._deadline = math.inf
        self._rested_at = -math.inf

    def count(self, *, urgent: bool = False) -> None:
        """Note a change. An urgent one makes a save due at once."""
        due = -math.inf if urgent else time.monotonic() + self._seconds
        self._deadline = min(self._deadline, due)
        self.unsaved += 1

    def is_due(self, *, pressing: bool) -> bool:
        """A pressing save is due as soon as can be, while saves take a small share of the time."""
        deadline = min(self._deadline, self._rested_at) if pressing else self._deadline
        return self.unsaved >= self._every or time.monotonic() >= deadline

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Changes from now on are for the next save. If this one fails, that is due at once."""
        started = time.monotonic()
        self.unsaved = 0
        self._deadline = math.inf
        try:
            yield
        except BaseException:
            self.count(urgent=True)
            raise
        self.last_seconds = time.monotonic() - started
        self._rested_at = time.monotonic() + _REST * self.last_seconds
