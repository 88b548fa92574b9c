"""How far a Redis stream has been read, and how many entries it lost before they could be."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from online_tk.streaming.feeds.source import Position, log

Entry = tuple[bytes, dict[bytes, bytes]]

_START = "0-0"
_CLOCK = 10**12  # An id that the server chose is the time in milliseconds, and so above this.


class _Extent(NamedTuple):
    """What a server says of a stream. Before Redis 7 it does not count the entries added."""

    first: tuple[int, ...] | None  # None for an empty stream.
    newest: tuple[int, ...] | None = None
    added: int | None = None
    length: int = 0


class Progress:
    """Each entry ever added is read, lost or still to come, which gives the count of the lost."""

    def __init__(self, name: str, stream: str, position: Position) -> None:
        self._name = name
        self._stream = stream
        self.last: str = position.get("id", _START)
        self._sum: int | None = position.get("sum")
        self._passed: int | None = position.get("passed")  # Entries read or lost, if that is known.
        self._lost: int = position.get("lost", 0)
        self._has_begun = bool(position)
        self._warned_at = ""

    def after(self, id: bytes, fields: Mapping[bytes, bytes]) -> Position:
        """Move past an entry."""
        self.last = id.decode()
        self._sum = checksum(fields)
        self._warned_at = ""
        if self._passed is not None:
            self._passed += 1
        return {
            "stream": self._stream,
            "id": self.last,
            "sum": self._sum,
            "passed": self._passed,
            "lost": self._lost,
        }

    def begin(self, client: Any) -> None:
        """What was trimmed before a checkpoint's first look at the stream is not its loss."""
        if not self._has_begun:
            extent = self._extent(client)
            if extent is not None and extent.added is not None:
                self._passed = extent.added - extent.length
            self._has_begun = True

    def account_for(self, client: Any, entries: list[Entry]) -> bool:
        """Report what is missing around the entries just read. False if they must be read again."""
        extent = self._extent(client)
        if extent is None:
            return True
        ids = [_number(id) for id, _ in entries]
        if self._was_made_again(client, extent):
            self._warn("was deleted or set back: the entries that had not been read are lost")
            # The server's own ids go on rising, but a producer's may start again.
            if _number(self.last)[0] < _CLOCK and self.last != _START:
                self.last = _START
                self._sum = None
                self._passed = None if extent.added is None else 0
                return False
            is_all_new = extent.first is None or extent.first > _number(self.last)
            self._passed = 0 if is_all_new and extent.added is not None else None
        is_past_last = extent.first is None or extent.first > _number(self.last)
        passed = None  # Before these entries, where the server's count tells.
        if extent.added is not None and (ids or [_number(self.last)])[-1] == extent.newest:
            passed = extent.added - len(ids)
        elif extent.added is not None and is_past_last:
            trimmed = sum(extent.first is None or id < extent.first for id in ids)
            passed = extent.added - extent.length - trimmed
        if passed is not None and self._passed is not None:
            self._count(passed - self._passed, is_past_last)
        elif is_past_last and entries and self.last != _START:
            self._warn(
                f"no longer has entry {self.last}, the last one read: later ones may be lost"
            )
        if passed is not None:
            self._passed = max(passed, self._passed or 0)
        return True

    def _was_made_again(self, client: Any, extent: _Extent) -> bool:
        last = _number(self.last)
        if self._passed is not None and extent.added is not None:
            is_past_last = extent.first is not None and extent.first > last
            gone = extent.added - (extent.length if is_past_last else 0)
            if gone < self._passed:
                return True
        if extent.newest is not None and extent.newest < last:
            return self._warned_at != self.last
        if last[0] >= _CLOCK or extent.first is None or extent.first > last:
            return False
        found = client.xrange(self._stream, self.last, self.last) if self._sum is not None else []
        return bool(found) and checksum(found[0][1]) != self._sum

    def _count(self, lost: int, is_past_last: bool) -> None:
        if lost <= 0:
            return
        self._lost += lost
        message = f"{self._name}: {lost} lost before they were read, {self._lost} in all"
        if is_past_last and self.last != _START:
            message += f". It no longer has entry {self.last}, the last one read"
        log.warning(f"{message}. Entries are trimmed or deleted faster than they are learned")

    def _warn(self, message: str) -> None:
        if self._warned_at != self.last:
            self._warned_at = self.last
            log.warning(f"{self._name} {message}")

    def _extent(self, client: Any) -> _Extent | None:
        """None if the server will not say."""
        from redis.exceptions import NoPermissionError, ResponseError

        try:
            info = client.xinfo_stream(self._stream)
        except NoPermissionError:
            return self._first_alone(client)
        except ResponseError as error:
            if "no such key" in str(error):
                return _Extent(None, (0, 0), 0)
            if "unknown command" in str(error):
                return self._first_alone(client)
            raise
        first = _number(info["first-entry"][0]) if info["length"] else None
        newest = _number(info["last-generated-id"])
        return _Extent(first, newest, info.get("entries-added"), info["length"])

    def _first_alone(self, client: Any) -> _Extent | None:
        from redis.exceptions import NoPermissionError

        try:
            found = client.xrange(self._stream, count=1)
        except NoPermissionError:
            return None
        return _Extent(_number(found[0][0]) if found else None)


def checksum(fields: Mapping[bytes, bytes]) -> int:
    return zlib.crc32(b"\0".join(part for field in fields.items() for part in field))


def _number(id: bytes | str) -> tuple[int, ...]:
    return tuple(map(int, (id.decode() if isinstance(id, bytes) else id).split("-")))
