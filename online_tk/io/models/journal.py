"""The end of a model file: a record of each change since its checkpoint.

    0x1E | length (4 bytes) | CRC-32 of the content (4) | CRC-32 of these nine bytes (4) | content

The header has a checksum of its own, so that a damaged length is not taken for a torn record.
"""

from __future__ import annotations

import contextlib
import os
import struct
import threading
import zlib
from typing import BinaryIO

from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError

_DAMAGED = "has been altered or damaged"
_MARK = b"\x1e"
_FRONT = struct.Struct("<cII")
_HEADER_SIZE = _FRONT.size + 4


def _header(length: int, checksum: int) -> bytes:
    front = _FRONT.pack(_MARK, length, checksum)
    return front + zlib.crc32(front).to_bytes(4, "little")


def records_in(data: bytes, start: int) -> dict[int, bytes]:
    """The records of a journal that begins at the byte `start` of its file, by their places.

    A last record that was cut short was never acknowledged, and is left out. No record has a NUL.
    """
    if data.endswith(b"\0\0"):  # After a power cut, what had not reached the disk may read as NULs.
        data = data.rstrip(b"\0")
    records: dict[int, bytes] = {}
    offset = 0
    while header := data[offset : offset + _HEADER_SIZE]:
        if len(header) < _HEADER_SIZE and header.startswith(_MARK):
            break
        _, length, checksum = _FRONT.unpack_from(header.ljust(_HEADER_SIZE))
        if header != _header(length, checksum):
            raise fault_in(len(records) + 1, start + offset, _DAMAGED)
        content = data[offset + _HEADER_SIZE : offset + _HEADER_SIZE + length]
        if len(content) < length:
            break
        if zlib.crc32(content) != checksum:
            raise fault_in(len(records) + 1, start + offset, _DAMAGED)
        records[start + offset] = content
        offset += _HEADER_SIZE + length
    return records


def fault_in(number: int, offset: int, cause: str) -> InputError:
    return InputError(
        f"record {number:,} of its journal {cause}. The checkpoint and the records before that "
        f"one are whole: to recover them, copy the file's first {offset} bytes to a new file, as "
        f"with head -c {offset}"
    )


class Journal:
    """Writes one model file: its checkpoints, and a record of each change in between.

    Changes are counted. One that cannot be appended puts the file behind, and nothing more is
    appended until the next checkpoint, so the file always holds the changes up to some count.
    Any thread may append, flush or sync, while one at a time writes a checkpoint.
    """

    def __init__(self, path: str) -> None:
        self.changes = 0
        self.checkpointed = 0  # The changes that the file's checkpoint has.
        self._path = path
        self._written = 0  # The changes that the file has, once it is flushed.
        self._unflushed: list[bytes] = []
        self._synced = 0
        self._end: tuple[int, int] | None = None  # The inode and size that the file was left with.
        self._begun_at = 0
        self._meanwhile: list[bytes] | None = None  # The records since a checkpoint was begun.
        self._lock = threading.Lock()
        self._syncing = threading.Lock()

    @property
    def is_behind(self) -> bool:
        with self._lock:
            return self._written < self.changes

    def append(self, content: bytes | None) -> None:
        """Count a change, which None leaves to a checkpoint."""
        with self._lock:
            before = self.changes
            self.changes += 1
            if content is None:
                return
            record = _header(len(content), zlib.crc32(content)) + content
            if self._meanwhile is not None and self._begun_at + len(self._meanwhile) == before:
                self._meanwhile.append(record)
            if self._written == before:
                self._unflushed.append(record)
                self._written = self.changes

    def flush(self) -> None:
        """Make what has been appended survive a kill, with one write."""
        with self._lock:
            records, self._unflushed = self._unflushed, []
            if records:
                try:
                    with self._opened() as file:
                        file.write(b"".join(records))
                        file.flush()
                        self._end = _end_of(file)
                except OSError:  # The checkpoint that is now needed reports it.
                    self._written -= len(records)

    def _opened(self) -> BinaryIO:
        file = open(self._path, "r+b")  # noqa: SIM115
        if _end_of(file) != self._end:
            file.close()
            raise OSError("another program has changed the file")
        file.seek(0, os.SEEK_END)
        return file

    def sync(self, changes: int) -> bool:
        """Make so many changes survive a power cut. False means that it takes a checkpoint."""
        with self._syncing:
            self.flush()
            if self._synced < changes <= self._written:
                try:
                    with self._lock:
                        reached = self._written - len(self._unflushed)
                        file = self._opened()
                    with file:
                        os.fsync(file.fileno())
                except OSError:
                    reached = 0
                with self._lock:
                    self._synced = max(self._synced, reached)
                    if not reached:  # A second sync could succeed, and yet write nothing.
                        self._written = self._synced
                        self._unflushed = []
                        self._end = None
            return changes <= self._synced

    def begin_checkpoint(self) -> None:
        """The next checkpoint has the changes so far, and no later one."""
        with self._lock:
            self._begun_at = self.changes
            self._meanwhile = []

    def write_checkpoint(self, pieces: list[bytes]) -> None:
        """Replace the file with the checkpoint that was begun, and what has come in since."""
        with contextlib.ExitStack() as ending:
            with replacing(self._path, private=True) as file:
                file.writelines(pieces)
                file.flush()
                if self.changes:  # More may come, and should wait only for the sync of the rest.
                    os.fsync(file.fileno())
                ending.enter_context(self._lock)
                records = self._meanwhile or []
                file.writelines(records)
                file.flush()
                end = _end_of(file)
            self._end = end
            self._meanwhile = None
            self._unflushed = []
            self.checkpointed = self._begun_at
            self._written = self._synced = self._begun_at + len(records)


def _end_of(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size
