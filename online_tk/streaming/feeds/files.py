"""A file as a feed: resumed from a position, and followed as it grows and is rotated."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Literal

from online_tk.io.records import Reader, Record
from online_tk.streaming.feeds import marks
from online_tk.streaming.feeds.cursor import Cursor, Placed
from online_tk.streaming.feeds.marks import Mark
from online_tk.streaming.feeds.rotation import History, Rotation, is_at
from online_tk.streaming.feeds.source import Pause, Position, Source, log
from online_tk.utils.errors import InputError
from online_tk.utils.lines import MAX_LINE
from online_tk.utils.text import printable

_POLL = 0.05
SETTLING = 0.5  # Seconds to see whether a last line that was written just now goes on.
QUIET = 300  # After so many seconds with no change, a file is taken to have no writer.

# "unsure" is for a file that may no longer be the one to read: it was closed for a while, or it
# changed before its first record, when it had too little to be known by.
_Ending = Literal["end", "truncation", "unsure"]


class FileSource(Source):
    can_resume = True

    def __init__(self, path: str, follow: bool, new_reader: Callable[..., Reader]) -> None:
        self._shown = printable(path)
        self._path = Path(os.path.abspath(path))
        self._new_reader = new_reader
        self._rotation = Rotation(self._path)
        self.name = str(self._path)
        self.is_live = follow
        os.stat(self._path.parent if follow else path)

    def records(self, positions: Mapping[str, Position], pause: Pause) -> Iterator[Placed]:
        cursor = self._resume(positions, pause)
        # A first run that does not follow reads the one file that it found, and no later part.
        is_first_read = cursor is not None and not cursor.position and self.name not in positions
        last: Position = {}  # Just after the last record, which may have been in an earlier file.
        while cursor is not None:
            with cursor.file:
                ending = yield from self._read(cursor, pause)
                last = cursor.position or last
                if ending != "end" and last and (resumed := self._reopen(last)):
                    cursor = resumed
                    continue
                may_stop = ending == "end" and not self.is_live
                if may_stop and (is_first_read or self._is_last(cursor)):
                    yield from self._finish_unless_cut(cursor, pause)
                    return
                if ending == "end" and (rest := self._rest_of_split_line(cursor, pause)):
                    cursor = rest
                    continue
                if ending != "end" and cursor.mark:
                    log.warning(f"{self._shown} was truncated: reading from its start")
                if ending != "unsure":
                    yield from cursor.finish()
                    last = cursor.position or last
                history = cursor.history.with_finished(cursor.mark)
                finished = cursor.file if ending == "end" else None
                file, history = self._rotation.after(finished, history)
            if cursor := self._open(file, history, pause):
                cursor.has_writer = True

    def _rest_of_split_line(self, cursor: Cursor, pause: Pause) -> Cursor | None:
        """A cursor that reads on in the next file, if a rotation has cut this one's last line."""
        if not cursor.has_open_line():
            return None
        file, history = self._rotation.after(cursor.file, cursor.history.with_finished(cursor.mark))
        if file is None:
            return None
        with contextlib.ExitStack() as unused:
            unused.enter_context(file)
            while b"\n" not in (start := marks.content_at(file, 0, MAX_LINE)):
                if not self.is_live or len(start) == MAX_LINE or not is_at(file, self._path):
                    break
                pause(_POLL)
            if not cursor.goes_on_with(b"".join(start.partition(b"\n")[:2])):
                return None
            unused.pop_all()
        rest = Cursor(file, {}, history, self._new_reader, self._shown)
        rest.go_on_from(cursor)
        rest.has_writer = True
        return rest

    def place(self, record: Record) -> str:
        return f"{self._shown}, line {record.line}"

    def _resume(self, positions: Mapping[str, Position], pause: Pause) -> Cursor | None:
        if position := positions.get(self.name):
            if cursor := self._reopen(position):
                return cursor
            log.warning(
                f"{self._shown} is not the file that was read before, and no rotated copy of that "
                "is beside it: reading from the start"
            )
            history = History.from_saved(position).with_finished(Mark.from_saved(position["mark"]))
            return self._open(*self._rotation.after(None, history), pause)
        if file := marks.open_file(self._path):
            for name, position in reversed(list(positions.items())):  # It may have been moved.
                if "mark" in position and self._was_at(file, name, position):
                    return self._cursor_at(file, position)
            file.close()
        elif not self.is_live:
            os.stat(self._path)
        return self._open(*self._rotation.start(), pause)

    def _was_at(self, file: BinaryIO, name: str, position: Position) -> bool:
        mark = Mark.from_saved(position["mark"])
        is_alike = Path(name).name == self._path.name or mark.inode == marks.inode_of(file)
        return is_alike and marks.holds(file, mark)

    def _reopen(self, position: Position) -> Cursor | None:
        file = self._rotation.find(Mark.from_saved(position["mark"]))
        return None if file is None else self._cursor_at(file, position)

    def _cursor_at(self, file: BinaryIO, position: Position) -> Cursor:
        history = History.from_saved(position)
        if is_at(file, self._path):
            history = self._rotation.noted(file, Mark.from_saved(position["mark"]), history)
        return Cursor(file, position, history, self._new_reader, self._shown)

    def _open(self, file: BinaryIO | None, history: History, pause: Pause) -> Cursor | None:
        """A cursor at the start of `file`, or of the first that a followed feed comes to have."""
        if file is None and self.is_live:
            log.warning(f"waiting for {self._shown} to appear")
        while file is None and self.is_live:
            pause(_POLL)
            if self._path.exists():
                file, history = self._rotation.after(None, history)
        return None if file is None else Cursor(file, {}, history, self._new_reader, self._shown)

    def _read(self, cursor: Cursor, pause: Pause) -> Generator[Placed, None, _Ending]:
        """Read a file for as long as it is the one to read, and say what ended that."""
        if cursor.mark and not marks.holds(cursor.file, cursor.mark):
            return "truncation"
        has_waited = False
        while True:
            # Asked before reading, so that nothing written up to the change is left behind.
            status = self._status()
            is_over = not self.is_live or self._was_replaced(cursor.file)
            if marks.is_packed(cursor.file):
                if self.is_live and is_at(cursor.file, self._path):
                    raise InputError(f"{self._shown} is compressed, so it cannot be followed")
                yield from cursor.unpack()
                return "end"
            while (more := cursor.next_piece()) != b"":
                if more is None:
                    return "truncation"
                if has_waited and not is_over and not cursor.mark:
                    return "unsure"
                yield from cursor.feed(more)
                pause(0)
            if is_over:
                return "end"
            if sys.platform == "win32":  # There an open file cannot be renamed or deleted.
                cursor.file.close()
                while self._status() == status:
                    pause(_POLL)
                return "unsure"
            pause(_POLL)
            has_waited = True

    def _finish_unless_cut(self, cursor: Cursor, pause: Pause) -> Iterator[Placed]:
        """End a run that does not follow, whose file may have a last line that is not yet whole."""
        for record, position in cursor.finish():
            age = time.time() - os.fstat(cursor.file.fileno()).st_mtime
            if "again" in position and abs(age) < QUIET and not marks.is_packed(cursor.file):
                if not cursor.seems_cut(record):
                    pause(min(SETTLING, max(0, SETTLING - age)))
                if cursor.seems_cut(record):
                    log.warning(
                        f"{self.place(record)} has no end, and seems to be still being written: "
                        "it is left for the next run. If it is whole, end it with a line break"
                    )
                    return
            yield record, position

    def _is_last(self, cursor: Cursor) -> bool:
        """Whether nothing has been written to the feed or its parts after this file."""
        if is_at(cursor.file, self._path):
            return True
        file, _ = self._rotation.after(cursor.file, cursor.history.with_finished(cursor.mark))
        if file is None:
            return True
        with file:
            return not marks.read_at(file, 0, 1)

    def _status(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _was_replaced(self, file: BinaryIO) -> bool:
        """Whether another file has the path. While that is empty, the writer may not have moved."""
        status = self._status()
        return status is not None and status[0] != marks.inode_of(file) and status[1] > 0
