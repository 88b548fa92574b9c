"""Reading one open file of a feed, with a position after each record."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import BinaryIO

from online_tk.io import detect
from online_tk.io.records import Reader, Record
from online_tk.streaming.feeds import marks
from online_tk.streaming.feeds.marks import HEAD, TAIL, Mark
from online_tk.streaming.feeds.rotation import History
from online_tk.streaming.feeds.source import Position, log
from online_tk.utils.compression import CHUNK
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import nfc

Placed = tuple[Record, Position]

_RECENT = 1 << 20  # How far back a record's end may lie and still get a mark with a tail.
_LABELS = 1000


class Cursor:
    """Keeps the bytes that a mark needs, since a truncation takes them from the file.

    A record that only the end of the file has closed may yet grow. Its position has `again`: where
    it starts, and its digest. It is read again from there, and given again only if it has changed:
    then its position has the old `again` as `regrown`.
    """

    def __init__(
        self,
        file: BinaryIO,
        position: Position,
        history: History,
        new_reader: Callable[..., Reader],
        name: str,
    ) -> None:
        self.file = file
        self.history = history
        self.position = position
        self.mark = Mark.from_saved(position["mark"]) if position else None
        self._name = name
        self._inode = marks.inode_of(file)
        self._saved_history = history.saved()
        self._size = os.fstat(file.fileno()).st_size
        self._again = position.get("again") or _again_in_format_1(position)
        # Whether the file is known to be added to, by a writer who ends each line.
        has_grown = position.get("size", self._size) != self._size
        self.has_writer = not self._again and (has_grown or position.get("has_writer", False))
        self._labels: set[str] = set()
        self._before = self._again["reader"] if self._again else position.get("reader")
        self._new_reader = new_reader
        self._reader = new_reader(name, position=self._before)
        self._base = 0  # The reader's offset at the start of this file.
        self.end = self._before["offset"] if self._before else 0
        self._head = marks.content_at(file, 0, min(self.end, HEAD))
        self._recent = marks.content_at(file, max(0, self.end - TAIL), min(self.end, TAIL))

    def has_open_line(self) -> bool:
        """Whether what has been read ends in the middle of a line."""
        return bool(self._recent) and not self._recent.rstrip(b"\0").endswith((b"\n", b"\r"))

    def goes_on_with(self, line: bytes) -> bool:
        """Whether the next file's first line is the rest of this one's last."""
        left = self.end - (self._before["offset"] if self._before else 0)
        if not 0 < left <= len(self._recent):
            return False
        rest = self._recent[-left:]

        def last_of(data: bytes) -> Record | None:
            with contextlib.suppress(InputError):
                reader = self._new_reader(self._name, position=self._before)
                return [None, *reader.records([data])][-1]
            return None

        own, joined, apart = map(last_of, (rest, rest + line, rest + b"\n" + line))
        is_whole = own is not None and own.error is None
        if joined is not None and joined.error is None and not is_whole:
            return True
        if apart is not None and own is not None and apart.line == own.line:  # Blank, or a header.
            return not line.strip()
        if apart is not None and apart.error is None and apart.y is not None:
            return False
        return not is_whole or (joined is not None and joined.error is None)

    def pass_on(self) -> tuple[Reader, int]:
        return self._reader, self._base + self.end

    def go_on_from(self, earlier: Cursor) -> None:
        """Read this file, from its start, as the rest of another."""
        self._reader, self._base = earlier.pass_on()

    def next_piece(self) -> bytes | None:
        """More bytes, or None if those just read are no longer there."""
        overlap = self._recent[-TAIL:]
        piece = marks.read_at(self.file, self.end - len(overlap), len(overlap) + CHUNK)
        return piece[len(overlap) :] if piece.startswith(overlap) else None

    def unpack(self) -> Iterator[Placed]:
        """The records of a compressed file."""
        skip = self.end
        for piece in marks.unpacked(self.file, self._name):
            yield from self.feed(piece[skip:])
            skip = max(0, skip - len(piece))

    def feed(self, piece: bytes) -> Iterator[Placed]:
        if self.end < HEAD:
            self._head = (self._head + piece)[:HEAD]
        self._recent = self._recent[-_RECENT:] + piece
        self.end += len(piece)
        for record in map(self._in_this_file, self._reader.feed(piece)):
            if self._move_past(record, may_grow=False):
                yield record, self.position
            if len(self._labels) < _LABELS and isinstance(record.y, str | None):
                self._labels.add(record.y or "")

    def finish(self) -> Iterator[Placed]:
        """The records that the end of the file closes."""
        for record in map(self._in_this_file, self._reader.finish()):
            is_whole = record.error is None and _ends_itself(self._reader.format)
            if self._move_past(record, may_grow=record.offset == self.end and not is_whole):
                yield record, self.position

    def _in_this_file(self, record: Record) -> Record:
        return record._replace(offset=record.offset - self._base) if self._base else record

    def seems_cut(self, record: Record) -> bool:
        """Whether there is a sign that the record which ends the file is not yet whole."""
        if self.has_writer or os.fstat(self.file.fileno()).st_size > self.end:
            return True
        if not self.has_open_line():
            return False
        label = record.y or ""
        if record.error is not None or not isinstance(record.y, str | None):
            return record.error is not None
        is_new = record.raw.endswith(label) and label not in self._labels
        return is_new and any(other.startswith(label) for other in self._labels)

    def _move_past(self, record: Record, may_grow: bool) -> bool:
        """Make the position after this record. False if an earlier run has had the record."""
        stop = max(0, len(self._recent) - (self.end - record.offset))
        head = marks.digest(self._head[: record.offset])
        tail = marks.digest(self._recent[max(0, stop - TAIL) : stop])
        self.mark = Mark(self._inode, record.offset, head, tail)
        reader = self._reader.position
        reader["offset"] -= self._base
        self.position = {
            "mark": tuple(self.mark),
            "reader": reader,
            "size": self._size,
            "has_writer": self.has_writer,
            **self._saved_history,
        }
        if may_grow:
            self.position["again"] = {"reader": self._before, "hash": _hash(record.raw)}
        self._before = reader
        again = self._again
        self._again = None
        if again and again["hash"] == _hash(record.raw):
            if may_grow:
                self.position["again"] = again
            return False
        if again:
            self.position["regrown"] = again
            self.has_writer = True
            log.warning(
                f"{self._name}, line {record.line} was still being written when it was last read: "
                "it is read again, whole"
            )
        return True


def _hash(raw: str) -> str:
    return marks.digest(raw.strip().encode(errors="replace"))[1]


def _ends_itself(format: str | None) -> bool:
    return format is not None and detect.FORMATS[format].ends_itself


def _again_in_format_1(position: Position) -> Position | None:
    """Such a position does not say where a last line with no ending starts, but its tail does."""
    tail = position["mark"][3] if position else None
    if not isinstance(tail, bytes) or b"\0" in tail:
        return None
    reader = position["reader"]
    _, newline, line = tail.rpartition(b"\n")
    if not newline or not line or reader["cut"] or _ends_itself(reader["format"]):
        return None
    start = reader | {"offset": reader["offset"] - len(line), "line": reader["line"] - 1}
    text = nfc(line.decode(reader["encoding"], "replace"))
    return {"reader": start, "hash": _hash(text)}
