"""What a server has acknowledged since its last checkpoint, in files beside the model."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import secrets
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from online_tk.io.models.values import Reader, Writer
from online_tk.streaming.feeds.source import log
from online_tk.utils.atomic import sync_folder
from online_tk.utils.text import printable


class Journal:
    """A write-ahead log, with one line for the changes of each request.

    It is kept in numbered segments. A checkpoint starts a new one and holds its number, so each
    line is either in the checkpoint or replayed, and never both. The caller lets only one thread
    at a time `append` or `start_segment`.
    """

    def __init__(self, model_path: str) -> None:
        self._prefix = _prefix(model_path)
        self._name = secrets.token_hex(4)  # Ties the segments to one model file.
        self._segment = 0
        self._files: dict[int, int] = {}  # The descriptor of each segment that has been written.
        self._appended = 0
        self._synced = 0
        self._syncing = threading.Lock()

    def append(self, changes: list[Any]) -> None:
        """Write a line, which then survives a kill. After `sync` it survives a power cut too."""
        line = json.dumps(Writer().write(changes), separators=(",", ":")).encode() + b"\n"
        try:
            file = self._current_file()
            while line:
                line = line[os.write(file, line) :]
        except OSError:
            self._segment += 1  # Half a line must stay the last of its segment.
            raise
        self._appended += 1

    def _current_file(self) -> int:
        if self._segment not in self._files:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
            self._files[self._segment] = os.open(self._path(self._segment), flags, 0o600)
            sync_folder(self._prefix.parent)
        return self._files[self._segment]

    def sync(self) -> None:
        """Wait until every line so far is on the disk. Threads that wait together share a sync."""
        needed = self._appended
        with self._syncing:
            if self._synced < needed:
                reached = self._appended
                for file in list(self._files.values()):
                    os.fsync(file)
                self._synced = reached

    def start_segment(self) -> dict[str, Any]:
        """Give the position to be saved by a checkpoint that has all the lines so far."""
        self._segment += 1
        return {"name": self._name, "segment": self._segment}

    def drop_before(self, position: Mapping[str, Any]) -> None:
        """Delete the segments that a saved checkpoint has made needless."""
        with self._syncing:
            for segment in [n for n in list(self._files) if n < position["segment"]]:
                os.close(self._files.pop(segment))
                self._path(segment).unlink(missing_ok=True)

    def _path(self, segment: int) -> Path:
        return Path(f"{self._prefix}{self._name}-{segment}")


def segments_of(model_path: str, position: Mapping[str, Any] | None) -> dict[int, Path]:
    """The segments that a killed server left for this model file, by number and in order."""
    prefix = _prefix(model_path)
    found = {}
    for path in prefix.parent.glob(f"{glob.escape(prefix.name)}*-*"):
        name, _, number = path.name.removeprefix(prefix.name).partition("-")
        if position and name == position["name"] and number.isdecimal():
            found[int(number)] = path
        else:
            log.warning(
                f"{printable(path)} is the journal of a model that has since been replaced: "
                "it is not used, and can be deleted"
            )
    return dict(sorted(found.items()))


def changes_in(segment: Path) -> Iterator[Any]:
    """A line that was cut short was never acknowledged, and is left out."""
    with open(segment, "rb") as file:
        for line in file:
            changes = []
            with contextlib.suppress(ValueError):
                if line.endswith(b"\n"):
                    changes = Reader(memoryview(b""), {}).read(json.loads(line))
            yield from changes


def _prefix(model_path: str) -> Path:
    return Path(f"{os.path.realpath(model_path)}.journal-")
