"""A file as a feed: resumed from a position, and followed as it grows and is rotated."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Literal

from online_tk.errors import InputError
from online_tk.io import sources
from online_tk.io.records import Reader, Record
from online_tk.streaming.feeds import rotation
from online_tk.streaming.feeds.rotation import HEAD, TAIL, Mark
from online_tk.streaming.feeds.source import Pause, Position, log
from online_tk.text import printable

_POLL = 0.05
_RECENT = 1 << 20  # How far back a record's end may lie and still get a mark with a tail.
_REMEMBERED = 8  # Finished files, which must not be read again under new names.

# Until its first record a file has too little to be known by, so a change leaves it in doubt
# whether it was copied and truncated meanwhile. The record before it settles that.
_Ending = Literal["end", "truncation", "doubt"]


class FileSource:
    can_resume = True

    def __init__(self, path: str, follow: bool, new_reader: Callable[..., Reader]) -> None:
        self._shown, self._path = printable(path), Path(os.path.abspath(path))
        self.name, self.is_live, self._new_reader = str(self._path), follow, new_reader
        os.stat(self._path.parent if follow else path)

    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record, Position]]:
        file, position = self._resume(positions)
        last = position  # Just after the last record, which may have been in an earlier file.
        while True:
            with file or self._await_file(pause) as opened:
                cursor = _Cursor(opened, position, self._new_reader, self._shown)
                ending = yield from self._read(cursor, pause)
                last = cursor.position if cursor.has_mark else last
                if (
                    ending != "end"
                    and last
                    and (file := rotation.find(self._path, Mark(*last["mark"])))
                ):
                    position = last
                    continue
                file = None
                if ending == "doubt":
                    continue
                if ending == "truncation":
                    log.warning(f"{self._shown} was truncated: reading from its start")
                yield from cursor.finish()
                last = cursor.position if cursor.has_mark else last
                if ending == "end":
                    if not self.is_live and not (cursor.resumed and self._was_replaced(opened)):
                        return
                    file = rotation.after(self._path, opened, cursor.marks())
            position = {"finished": [tuple(mark) for mark in cursor.marks()]}
            if file is None and not self.is_live and not self._path.exists():
                return

    def place(self, record: Record) -> str:
        return f"{self._shown}, line {record.line}"

    def _resume(self, positions: Mapping[str, Position]) -> tuple[BinaryIO | None, Position]:
        if position := positions.get(self.name):
            if file := rotation.find(self._path, Mark(*position["mark"])):
                return file, position
            log.warning(
                f"{self._shown} is not the file that was read before, and no rotated copy of that "
                "is beside it: reading from the start"
            )
        elif file := rotation.open_file(self._path):
            for name, position in reversed(list(positions.items())):  # It may have been moved.
                mark = Mark(*position["mark"]) if "mark" in position else None
                if (
                    mark
                    and (
                        Path(name).name == self._path.name or mark.inode == rotation.inode_of(file)
                    )
                    and rotation.holds(file, mark)
                ):
                    return file, position
            return file, {}
        return None, {}

    def _await_file(self, pause: Pause) -> BinaryIO:
        if self.is_live and not self._path.exists():
            log.warning(f"waiting for {self._shown} to appear")
            while not self._path.exists():
                pause(_POLL)
        return open(self._path, "rb", buffering=0)

    def _read(
        self, cursor: _Cursor, pause: Pause
    ) -> Generator[tuple[Record, Position], None, _Ending]:
        """Read a file for as long as it is the one to read, and say what ended that."""
        has_waited = False
        while True:
            # Asked before reading, so that nothing written up to the change is left behind.
            is_last = not self.is_live or self._was_replaced(cursor.file)
            if rotation.is_packed(cursor.file):
                if self.is_live and self._is_at_path(cursor.file):
                    raise InputError(f"{self._shown} is compressed, so it cannot be followed")
                for piece in rotation.unpacked(cursor.file, cursor.end, self._shown):
                    yield from cursor.feed(piece)
                return "end"
            while (more := cursor.next_piece()) != b"":
                if more is None:
                    return "truncation"
                if has_waited and not is_last and not cursor.has_mark:
                    return "doubt"
                yield from cursor.feed(more)
                pause(0)
            if is_last:
                return "end"
            pause(_POLL)
            has_waited = True

    def _is_at_path(self, file: BinaryIO) -> bool:
        try:
            return os.path.samestat(os.stat(self._path), os.fstat(file.fileno()))
        except FileNotFoundError:
            return False

    def _was_replaced(self, file: BinaryIO) -> bool:
        """Whether another file has the path. While that is empty, the writer may not have moved."""
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            return not self.is_live
        return status.st_ino != rotation.inode_of(file) and (status.st_size > 0 or not self.is_live)


class _Cursor:
    """Reads one open file, and keeps the bytes that a mark needs, since a truncation takes them."""

    def __init__(
        self, file: BinaryIO, position: Position, new_reader: Callable[..., Reader], name: str
    ) -> None:
        self.file, self.position, self.resumed = file, position, bool(position)
        self._inode, self._finished = rotation.inode_of(file), position.get("finished", [])
        self._reader = new_reader(name, position=position.get("reader"))
        _, self.end, self._head, self._recent = position.get("mark", (0, 0, b"", b""))

    @property
    def has_mark(self) -> bool:
        return "mark" in self.position

    def next_piece(self) -> bytes | None:
        """More bytes, or None if those just read are no longer there."""
        overlap = self._recent[-TAIL:]
        piece = rotation.read_at(self.file, self.end - len(overlap), len(overlap) + sources.CHUNK)
        return piece[len(overlap) :] if piece.startswith(overlap) else None

    def feed(self, piece: bytes) -> Iterator[tuple[Record, Position]]:
        if self.end < HEAD:
            self._head = (self._head + piece)[:HEAD]
        self._recent = self._recent[-_RECENT:] + piece
        self.end += len(piece)
        return self._placed(self._reader.feed(piece))

    def finish(self) -> Iterator[tuple[Record, Position]]:
        return self._placed(self._reader.finish())

    def marks(self) -> list[Mark]:
        """Those of the last few files, this one included."""
        own = [self.position["mark"]] if self.has_mark else []
        return [Mark(*mark) for mark in [*self._finished, *own][-_REMEMBERED:]]

    def _placed(self, records: Iterator[Record]) -> Iterator[tuple[Record, Position]]:
        for record in records:
            stop = max(0, len(self._recent) - (self.end - record.offset))
            tail = self._recent[max(0, stop - TAIL) : stop]
            self.position = {
                "mark": (self._inode, record.offset, self._head[: record.offset], tail),
                "reader": self._reader.position,
                "finished": self._finished,
            }
            yield record, self.position
