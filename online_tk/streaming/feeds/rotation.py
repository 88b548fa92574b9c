"""A feed's rotated parts: which one holds a position, and which one comes next.

A name alone does not make a file a part, and a time of change does not make it new. So whenever
the feed's own file is opened, the files beside it are noted in a `History`. Only a file that has
appeared since can be a later part: if its name extends the feed's, or is like the last part's.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from online_tk.streaming.feeds import marks
from online_tk.streaming.feeds.marks import Digest, Mark
from online_tk.streaming.feeds.source import log
from online_tk.utils import compression
from online_tk.utils.text import printable

_START = 1 << 14  # Two files that agree on so many bytes are copies.
_FINISHED = 8
_SEEN = 10_000
_STAMP = r"([._-])([0-9][-0-9_.:T]*)"
_YEAR_FIRST = re.compile(r"(?:19|20)[0-9]{2}|[0-9]{9}")
# An editor saves by renaming the original to one of these, and that is no rotation.
_BACKUPS = ("~", ".bak", ".orig")


class History(NamedTuple):
    """The files that are not to be read, because they were read already or are not the feed's."""

    finished: Sequence[Mark] = ()  # The last few parts, which a slow writer may have added to.
    seen: Sequence[str] | None = None  # The hash of each file's start. Format 1 has none.
    beside: Sequence[tuple[str, int, Digest]] = ()  # What may be another feed, and so may grow.

    @classmethod
    def from_saved(cls, position: Mapping[str, Any]) -> History:
        finished = [Mark.from_saved(mark) for mark in position.get("finished", ())]
        beside = [
            (name, inode, (size, hash)) for name, inode, (size, hash) in position.get("beside", ())
        ]
        return cls(finished, position.get("seen"), beside)

    def saved(self) -> dict[str, Any]:
        finished = [tuple(mark) for mark in self.finished]
        return {"finished": finished, "seen": self.seen, "beside": self.beside}

    def with_finished(self, mark: Mark | None) -> History:
        return self._replace(finished=[*self.finished, mark][-_FINISHED:]) if mark else self


class _Part(NamedTuple):
    """A file with a name such as feed.jsonl.2, feed-2.jsonl or feed-20250131.jsonl.gz."""

    path: Path
    inode: int
    changed: int
    is_suffixed: bool  # The stamp follows the feed's whole name. Another feed's name seldom does.
    opening: str  # How the stamp starts: its separator, and for a date a 0 for each first digit.
    is_counted: bool  # The stamp is a count, not a date.
    order: tuple[int, ...]

    @property
    def naming(self) -> tuple[bool, str, bool]:
        return self.is_suffixed, self.opening, self.is_counted

    @property
    def is_packed(self) -> bool:
        return self.path.suffix in compression.ENDINGS


class Rotation:
    """Looks in the folder of the feed at `path`, and logs each rotated part that it opens."""

    def __init__(self, path: Path) -> None:
        self._path = path
        name, stem, ending = map(re.escape, (path.name, path.stem, path.suffix))
        packed = "|".join(map(re.escape, compression.ENDINGS))
        self._pattern = re.compile(f"(?:{name}{_STAMP}|{stem}{_STAMP}{ending})(?:{packed})?")
        self._said: dict[Path, tuple[int, str]] = {}

    def find(self, mark: Mark) -> BinaryIO | None:
        """Open the marked file: at the feed's path, or under the name that a rotation gave it."""
        while True:
            before = self._names()
            renamed = [path for path, status in self._statuses() if status.st_ino == mark.inode]
            found = _holder([*renamed, self._path], mark) or self._longest_copy(mark)
            if found is not None:
                self._announce(*found)
                return found[1]
            if self._names() == before:  # Otherwise it may have been renamed during the search.
                return None

    def start(self) -> tuple[BinaryIO | None, History]:
        """Open the feed's own file for the first time. Older parts are none of its business."""
        return self.after(None, None)

    def after(
        self, finished: BinaryIO | None, history: History | None
    ) -> tuple[BinaryIO | None, History]:
        """Open what follows a file that has been read: the next part, or else the feed's own file.

        With no `finished` file, it is gone, and the next part is the oldest that is new.
        """
        while True:
            with contextlib.ExitStack() as stack:
                before = self._names()
                current = _opened(self._path, stack)
                start = _start_of(current)
                parts = self._parts()
                own = self._own(parts, finished)
                later = history and self._later(parts, own, history, [start, _start_of(finished)])
                if not history or not later:
                    path = self._path
                    noted = _with_neighbours(history or History(), parts, start)
                else:
                    path = later.path
                    noted = _with_part(history, _start_of(finished))
                file = marks.open_file(path)
                if self._names() == before and _start_of(current).startswith(start):
                    if file is not None:
                        self._announce(path, file)
                    return file, noted
                if file is not None:  # A rotation is under way: look again.
                    file.close()

    def noted(self, file: BinaryIO, mark: Mark | None, history: History) -> History:
        """The history with all the files that are beside the feed, if `file` still is the feed."""
        start = _start_of(file)
        noted = _with_neighbours(history, self._parts(), start)
        is_same = _start_of(file).startswith(start) and (not mark or marks.holds(file, mark))
        return noted if is_same and is_at(file, self._path) else history

    def _own(self, parts: list[_Part], finished: BinaryIO | None) -> _Part | None:
        """The part that the finished file has become. Of copies, one named as most parts are."""
        if finished is None:
            return None
        inode = marks.inode_of(finished)
        start = _start_of(finished)
        same = [p for p in parts if p.inode == inode or (start and _start_at(p.path) == start)]
        if renamed := [part for part in same if part.inode == inode]:
            self._announce(renamed[0].path, finished)
        namings = Counter(part.naming for part in parts)
        return min(same, key=lambda part: (-namings[part.naming], part.order), default=None)

    def _later(
        self, parts: list[_Part], own: _Part | None, history: History, originals: list[bytes]
    ) -> _Part | None:
        """The oldest part written after `own` that is no early copy of one of the `originals`."""
        seen = set(history.seen or ())
        for part in sorted(parts, key=lambda part: _precedence(part, own)):
            start = _start_at(part.path)
            if marks.digest(start)[1] in seen or any(o.startswith(start) for o in originals):
                continue
            if _is_known(part, history) or (part.is_packed and part.path.with_suffix("").exists()):
                continue
            if _follows(part, own, history):
                return part
            if _might_follow(part, own):
                self._say(part.path, part.inode, "is not read: it cannot be told to be a part of")
        return None

    def _longest_copy(self, mark: Mark) -> tuple[Path, BinaryIO] | None:
        """A copy may have been made before the last write, or be only half compressed."""
        copies = []
        for part in self._parts():
            if found := _holder([part.path], mark):
                found[1].close()
                copies.append(part.path)
        if len(copies) > 1:
            copies.sort(key=_size_at, reverse=True)
        return _holder(copies, mark)

    def _parts(self) -> list[_Part]:
        """The files that are named as parts are, the likeliest first."""
        parts = []
        for path, status in self._statuses():
            if match := self._pattern.fullmatch(path.name):
                stamp = match[2] or match[4]
                is_counted = int(re.sub(r"\D", "", stamp)) < 100_000
                order = tuple(map(int, re.findall("[0-9]+", stamp)))
                if not is_counted and not _YEAR_FIRST.match(stamp):
                    order = (status.st_mtime_ns,)  # 01-02-2025 may be in either month.
                digits = 0 if is_counted else len(re.split(r"\D", stamp)[0])
                naming = (bool(match[1]), (match[1] or match[3]) + "0" * digits, is_counted)
                parts.append(_Part(path, status.st_ino, status.st_mtime_ns, *naming, order))
        return sorted(parts, key=lambda part: (not part.is_suffixed, part.is_packed))

    def _names(self) -> list[tuple[Path, int]]:
        """The feed and what is named as a part, with their inodes. Any rotation changes this."""
        return [
            (path, status.st_ino)
            for path, status in self._statuses()
            if path == self._path or self._pattern.fullmatch(path.name)
        ]

    def _statuses(self) -> Iterator[tuple[Path, os.stat_result]]:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            for path in sorted(self._path.parent.iterdir()):
                with contextlib.suppress(OSError):
                    if path.is_file() and not path.name.endswith(_BACKUPS):
                        yield path, path.stat()

    def _announce(self, path: Path, file: BinaryIO) -> None:
        if path != self._path:
            self._say(path, marks.inode_of(file), "is read as a rotated part of")

    def _say(self, path: Path, inode: int, what: str) -> None:
        if self._said.get(path) != (inode, what):
            self._said[path] = (inode, what)
            log.warning(printable(f"{path} {what} {self._path.name}"))


def is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False


def _with_neighbours(history: History, parts: list[_Part], current: bytes) -> History:
    seen = dict.fromkeys(history.seen or ())
    beside = []
    for part in parts:
        start = _start_at(part.path)
        if not current.startswith(start):  # Not a copy of the feed that awaits the truncation.
            seen[marks.digest(start)[1]] = None
        if not part.is_suffixed:
            beside.append((part.path.name, part.inode, marks.digest(start)))
    return History(history.finished, list(seen)[-_SEEN:], beside)


def _with_part(history: History, start: bytes) -> History:
    if history.seen is None:
        return history
    return history._replace(seen=[*history.seen, marks.digest(start)[1]][-_SEEN:])


def _precedence(part: _Part, own: _Part | None) -> tuple[int, ...]:
    """A key that puts first the part that most likely comes after `own`.

    logrotate gives its newest part the lowest count, and some loggers give it the highest.
    """
    if own is None or part.naming != own.naming:
        return 2, part.changed, *((-n if part.is_counted else n) for n in part.order)
    if part.is_counted and part.order < own.order:
        return 0, *(-number for number in part.order)
    return 1, *part.order


def _follows(part: _Part, own: _Part | None, history: History) -> bool:
    """Whether a file that is not in the history is a part that was written after `own`."""
    is_sure = part.is_suffixed and history.seen is not None
    if own is None or part.naming != own.naming:
        return is_sure
    if not part.is_counted:
        return part.order > own.order
    if part.order < own.order:
        return history.seen is not None or part.changed >= own.changed
    return is_sure  # feed-2.jsonl after feed-1.jsonl may as well be another feed.


def _might_follow(part: _Part, own: _Part | None) -> bool:
    if own is None:
        return part.is_suffixed or not part.is_counted
    is_newer = part.changed > own.changed or (part.is_counted and part.order < own.order)
    return is_newer and (part.is_suffixed or part.naming == own.naming)


def _is_known(part: _Part, history: History) -> bool:
    """Whether this is a file that has grown since it was read, or since it was noted."""
    with contextlib.ExitStack() as stack:
        file = _opened(part.path, stack)
        if file is None or any(marks.holds(file, mark) for mark in history.finished):
            return True
        return any(
            (name, inode) == (part.path.name, part.inode) and marks.starts_as(file, start)
            for name, inode, start in history.beside
        )


def _holder(paths: Sequence[Path], mark: Mark) -> tuple[Path, BinaryIO] | None:
    """The first of these files that holds the mark, opened."""
    for path in paths:
        if file := marks.open_file(path):
            if marks.holds(file, mark):
                return path, file
            file.close()
    return None


def _opened(path: Path, stack: contextlib.ExitStack) -> BinaryIO | None:
    file = marks.open_file(path)
    return file and stack.enter_context(file)


def _start_of(file: BinaryIO | None) -> bytes:
    return b"" if file is None else marks.content_at(file, 0, _START)


def _start_at(path: Path) -> bytes:
    """A file that may not be read is as good as empty."""
    with contextlib.suppress(PermissionError), contextlib.ExitStack() as stack:
        return _start_of(_opened(path, stack))
    return b""


def _size_at(path: Path) -> int:
    with contextlib.ExitStack() as stack:
        file = _opened(path, stack)
        return 0 if file is None else marks.content_size(file)
