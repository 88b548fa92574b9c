"""Knowing a file by its content, since names move and inodes get reused.

A checkpoint holds only digests of that content, so that it keeps no record that was forgotten.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from online_tk.utils import compression
from online_tk.utils.errors import InputError

HEAD = 1024
TAIL = 256

Digest = tuple[int, str]  # The length of some bytes, and their hash.


def digest(data: bytes) -> Digest:
    return len(data), hashlib.blake2b(data, digest_size=10).hexdigest()


class Mark(NamedTuple):
    """A place in a file, known by what comes before it."""

    inode: int
    offset: int
    head: Digest  # Of the file's first bytes.
    tail: Digest  # Of those just before `offset`.

    @classmethod
    def from_saved(cls, saved: Sequence[Any]) -> Mark:
        """Format 1 saved the bytes themselves."""
        inode, offset, *parts = saved
        head, tail = (digest(p) if isinstance(p, bytes) else (p[0], p[1]) for p in parts)
        return cls(inode, offset, head, tail)


def open_file(path: Path) -> BinaryIO | None:
    try:
        return open(path, "rb", buffering=0)
    except FileNotFoundError:
        return None


def inode_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_ino


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def is_packed(file: BinaryIO) -> bool:
    return compression.is_compressed(read_at(file, 0, 16))


def unpacked(file: BinaryIO, name: str) -> Iterator[bytes]:
    file.seek(0)
    return compression.content_of(file, name)


def content_at(file: BinaryIO, offset: int, size: int) -> bytes:
    """As `read_at`, but of a compressed file's content."""
    if not is_packed(file):
        return read_at(file, offset, size)
    content = b""
    with contextlib.suppress(InputError):  # It may be in the middle of being compressed.
        for piece in unpacked(file, ""):
            content += piece[offset:]
            offset = max(0, offset - len(piece))
            if len(content) >= size:
                break
    return content[:size]


def content_size(file: BinaryIO) -> int:
    """The length of a file's content, or 0 if it is compressed and not whole."""
    if not is_packed(file):
        return os.fstat(file.fileno()).st_size
    try:
        return sum(map(len, unpacked(file, "")))
    except InputError:
        return 0


def starts_as(file: BinaryIO, head: Digest) -> bool:
    return digest(content_at(file, 0, head[0])) == head


def holds(file: BinaryIO, mark: Mark) -> bool:
    """Whether this file starts as the marked one did, and has the same bytes before the mark."""
    size = mark.tail[0]
    return (
        starts_as(file, mark.head)
        and digest(content_at(file, mark.offset - size, size)) == mark.tail
    )
