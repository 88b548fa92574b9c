"""Finding the file that a position belongs to, after it was renamed, copied or compressed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from online_tk import compression
from online_tk.errors import InputError

HEAD, TAIL = 1024, 256
_STAMP = r"[._-]([0-9][-0-9_.:T]*)"
_PACKED = r"(?:\.(?:gz|bz2|xz))?"
# An editor saves by renaming the original to one of these, and that is no rotation.
_BACKUPS = ("~", ".bak", ".orig")


class Mark(NamedTuple):
    """A place in a file, known by what comes before it: names move, and inodes get reused."""

    inode: int
    offset: int
    head: bytes  # The file's first bytes.
    tail: bytes  # Those just before `offset`.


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


def unpacked(file: BinaryIO, offset: int, name: str) -> Iterator[bytes]:
    """The content of a compressed file, from `offset` on."""
    file.seek(0)
    for piece in compression.content_of(file, name):
        if offset < len(piece):
            yield piece[offset:]
        offset = max(0, offset - len(piece))


def holds(file: BinaryIO, mark: Mark) -> bool:
    """Whether this file starts as the marked one did, and has the same bytes before the mark."""
    parts = (0, mark.head), (mark.offset - len(mark.tail), mark.tail)
    return all(_content_at(file, offset, len(part)) == part for offset, part in parts)


def _content_at(file: BinaryIO, offset: int, size: int) -> bytes:
    if not is_packed(file):
        return read_at(file, offset, size)
    content = b""
    with contextlib.suppress(InputError):  # It may be in the middle of being compressed.
        for piece in unpacked(file, offset, ""):
            content += piece
            if len(content) >= size:
                break
    return content[:size]


def find(path: Path, mark: Mark) -> BinaryIO | None:
    """Open the marked file: at `path`, or under the name that a rotation gave it."""
    others = [(other, status) for other, status in _neighbours(path) if other != path]
    renamed = [other for other, status in others if status.st_ino == mark.inode]
    copies = [other for other, _ in others if _rank(path, other) is not None]
    # Of a file and its compressed twin, the twin may not be whole yet.
    copies.sort(key=lambda copy: copy.suffix in (".gz", ".bz2", ".xz"))
    for candidate in (*renamed, path, *copies):
        if file := open_file(candidate):
            if holds(file, mark):
                return file
            file.close()
    return None


def after(path: Path, finished: BinaryIO, read: Sequence[Mark]) -> BinaryIO | None:
    """Open what follows a rotated file: the next to be rotated, or else the one at `path`."""
    while True:
        current = open_file(path)  # First, so that a rotation from now on cannot slip between.
        for other, inode in _rotated_since(path, os.fstat(finished.fileno())):
            file = open_file(other)
            has_moved = file is None or inode_of(file) != inode
            if file and not has_moved and not any(holds(file, mark) for mark in read):
                _close(current)
                return file
            _close(file)
            if has_moved:
                _close(current)
                break
        else:
            return current


def _rotated_since(path: Path, finished: os.stat_result) -> list[tuple[Path, int]]:
    """The rotated files that were written later, oldest first. Names settle ties in time."""
    ages = {
        (other, status.st_ino): (status.st_mtime_ns, rank)
        for other, status in _neighbours(path)
        if (rank := _rank(path, other)) is not None and status.st_size
    }
    own = [age for (_, inode), age in ages.items() if inode == finished.st_ino]
    since = own[0] if own else (finished.st_mtime_ns + 1,)
    return sorted((key for key in ages if ages[key] > since), key=lambda key: ages[key])


def _rank(path: Path, other: Path) -> int | None:
    """For a name such as feed.jsonl.2 or feed-20250131.jsonl.gz, a number that grows with time."""
    name, stem, ending = map(re.escape, (path.name, path.stem, path.suffix))
    match = re.fullmatch(f"(?:{name}{_STAMP}|{stem}{_STAMP}{ending}){_PACKED}", other.name)
    if match is None:
        return None
    number = int(re.sub(r"\D", "", match[1] or match[2]))
    return number if number >= 100_000 else -number  # A date, or a count of rotations since.


def _neighbours(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        for other in sorted(path.parent.iterdir()):
            with contextlib.suppress(OSError):
                if other.is_file() and not other.name.endswith(_BACKUPS):
                    yield other, other.stat()


def _close(file: BinaryIO | None) -> None:
    if file is not None:
        file.close()
