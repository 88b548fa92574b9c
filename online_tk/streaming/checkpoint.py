"""A model file with one writer, which also holds where a run or a server had got to."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from online_tk.io.models import file as model_file
from online_tk.io.models.svmlight import is_svmlight_model
from online_tk.utils.atomic import remove_drafts
from online_tk.utils.errors import InputError, check_count, check_number
from online_tk.utils.text import printable

EVERY = 10_000
SECONDS = 30.0


class Checkpoint:
    """The right to write a model file, until it is closed. `extra` is saved with the model."""

    def __init__(self, path: model_file.Pathlike) -> None:
        self.path = os.fspath(path)
        self.extra: dict[str, Any] = {}
        check_resumable(self.path)
        self._held = contextlib.ExitStack()
        self._held.enter_context(sole_writer(self.path))
        self.existed = os.path.exists(self.path)

    def load(self, parts: Mapping[str, Any]) -> Any:
        model, extra = model_file.load_with(self.path, parts)
        self.extra = extra if isinstance(extra, dict) else {}
        return model

    def save(self, model: Any) -> None:
        model_file.save_with(model, self.path, self.extra)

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
        self._every = every or math.inf
        self._seconds = seconds or math.inf
        self.reset()

    def reset(self) -> None:
        self.unsaved = 0
        self._deadline = math.inf

    def count(self, *, urgent: bool = False) -> None:
        """Note a change. An urgent one makes a save due at once."""
        if urgent:
            self._deadline = -math.inf
        elif not self.unsaved:
            self._deadline = time.monotonic() + self._seconds
        self.unsaved += 1

    @property
    def is_due(self) -> bool:
        return self.unsaved >= self._every or time.monotonic() >= self._deadline


def check_resumable(path: str) -> None:
    """Refuse a model that can be loaded, but not written back in the format that it has."""
    if os.path.isfile(path) and is_svmlight_model(path):
        raise InputError(
            f"{printable(path)} is another program's model, and resuming would replace it: "
            "convert it first, with tk.save(tk.load(path), new_path)"
        )


@contextlib.contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold the right to write `path`, or raise `InputError`. The system frees it after a kill.

    The lock is on a hidden file beside it, because each save replaces the model file itself.
    """
    import filelock

    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"{printable(os.fspath(path))} is in use: another run is writing to it"
        ) from None
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    try:
        remove_drafts(path)
        yield
    finally:
        lock.release()
