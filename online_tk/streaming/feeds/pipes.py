"""Feeds that can be read only once: standard input, named pipes, open files and iterables."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import select
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from online_tk.io import sources
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record, record_of
from online_tk.streaming.feeds.source import PATIENCE, Pause, Position, Source
from online_tk.streaming.signals import Stop
from online_tk.utils.errors import InputError, brief
from online_tk.utils.frames import rows_of
from online_tk.utils.text import printable

_END: Any = object()


class IterableSource(Source):
    """It is read in the run's own thread, as a database's cursor must be."""

    name = "the records"

    def __init__(self, items: Iterable[Any], options: Options, stop: Stop) -> None:
        self._items = items
        self._options = options
        self._stop = stop

    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record, None]]:
        rows = rows_of(self._items)
        items = iter(self._items if rows is None else rows)
        for number in itertools.count(1):
            pause(0)
            with self._stop.waiting():
                item = next(items, _END)
            if item is _END:
                return
            self.where = f"record {number}"
            record = self._record(item)
            error = record.error and InputError(f"{self.where}: {record.error}")
            yield record._replace(error=error), None

    def _record(self, item: Any) -> Record:
        if hasattr(item, "_asdict"):  # A named tuple, or a row of SQLAlchemy's.
            item = item._asdict()
        elif isinstance(item, tuple) and (columns := getattr(self._items, "description", None)):
            item = {column[0]: value for column, value in zip(columns, item, strict=True)}
        elif isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], Mapping):
            item = {**item[0], "label": item[1]}  # As `read` and River's streams give them.
        if hasattr(item, "keys"):  # A database's row need not be a Mapping.
            return record_of({k: _plain(v) for k, v in dict(item).items()}, self._options)
        cause = InputError(f'expected a dict such as {{"text": "..."}}, found {brief(item)}')
        return Record(None, None, None, brief(item), 0, 0, cause)


def _plain(value: Any) -> Any:
    """What a database or a data frame gives, as JSON would have it."""
    if isinstance(value, Decimal | float):
        return None if math.isnan(value) else float(value)
    return str(value) if isinstance(value, (date, time, UUID)) else value


class PipeSource(Source):
    def __init__(self, source: Any, follow: bool, new_reader: Callable[..., Reader]) -> None:
        self.name = sources.name_of(source)
        self._source = source
        self._follow = follow
        self._new_reader = new_reader

    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record, None]]:
        with self._opened() as file:
            is_text = sources.is_decoded(file)
            reader = self._new_reader(self.name, is_text=is_text)
            # A text layer holds lines back where `select` cannot see them.
            patient: Any = _Patient(file, self.name, pause, can_select=not is_text)
            for record in reader.records(sources.chunks(patient)):
                yield record, None

    def place(self, record: Record) -> str:
        return f"{printable(self.name)}, line {record.line}"

    def _opened(self) -> contextlib.AbstractContextManager[Any]:
        if self._source == "-":
            return contextlib.nullcontext(getattr(sys.stdin, "buffer", sys.stdin))
        if not sources.is_path(self._source):
            return contextlib.nullcontext(self._source)
        # A named pipe that we could write to ourselves does not end when its writers leave.
        mode = "r+b" if self._follow else "rb"
        return open(self._source, mode, buffering=0, opener=_without_waiting)


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


class _Patient:
    """A file that pauses, rather than blocks, while it has nothing to give."""

    def __init__(self, file: Any, name: str, pause: Pause, can_select: bool) -> None:
        self.name = name
        self._file = file
        self._pause = pause
        self._can_select = can_select
        self._in_a_line = False
        self._read = getattr(file, "read1", None) or (file.read if can_select else file.readline)

    def read1(self, size: int) -> Any:
        if self._in_a_line and self._is_ready(0):
            # What was read cannot be put back, so a stop must not fall in the middle of a line.
            piece = self._rest_of_line(size)
        else:
            self._pause(0)
            while not self._is_ready(PATIENCE):
                self._pause(0)
            piece = self._read(size)
        self._in_a_line = isinstance(piece, bytes) and b"\n" in piece and piece[-1:] != b"\n"
        return piece

    def _rest_of_line(self, size: int) -> bytes:
        piece = bytearray()
        while byte := self._read(1):
            piece += byte
            if byte == b"\n" or len(piece) == size or not self._is_ready(0):
                break
        return bytes(piece)

    def _is_ready(self, timeout: float) -> bool:
        if self._can_select:
            try:
                return bool(select.select([self._file], [], [], timeout)[0])
            except (OSError, TypeError, ValueError):  # A file in memory, or a pipe on Windows.
                self._can_select = False
        return True
