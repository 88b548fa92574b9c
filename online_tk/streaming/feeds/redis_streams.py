"""A Redis or Valkey stream as a feed. The position is the id of the last entry."""

from __future__ import annotations

import random
import urllib.parse
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from online_tk.errors import InputError, require
from online_tk.io.formats.base import Options
from online_tk.io.records import Record, parse_entry
from online_tk.streaming.feeds.source import PATIENCE, Pause, Position, log
from online_tk.text import printable

SCHEMES = ("redis://", "rediss://", "valkey://", "valkeys://", "unix://")
FIRST_DELAY, LONGEST_DELAY = 0.1, 10.0
_BATCH = 200
_TIMEOUT = 5.0


class RedisSource:
    """Reads with XREAD, not in a consumer group: only the checkpoint knows what was learned."""

    is_live = can_resume = True

    def __init__(self, url: str, follow: bool, options: Options) -> None:
        self._redis = require("redis", "redis")
        self._follow, self._options = follow, options
        try:
            self._url, self._stream, self.name = _split(url)
            self._connect().close()
        except InputError:
            raise
        except (ValueError, TypeError):  # Their messages may quote a password.
            raise InputError("the server's URL is not valid: see its port and options") from None
        self._place = self.name

    def _connect(self) -> Any:
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        # The client's own retries would sleep where neither a signal nor a checkpoint is served.
        client = self._redis.Redis.from_url(
            self._url,
            protocol=2,
            socket_timeout=_TIMEOUT,
            socket_connect_timeout=_TIMEOUT,
            retry=Retry(NoBackoff(), 0),
        )
        client.connection_pool.make_connection()  # Refuses unknown options, and opens nothing.
        return client

    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record, Position]]:
        errors = self._redis.exceptions
        last, delay = None, 0.0
        while True:
            try:
                with self._connect() as client:
                    client.ping()
                    last = last or self._resume(client, positions)
                    self._check(client, last)
                    if delay:
                        log.warning(f"{self.name}: connected")
                    delay = 0.0
                    while entries := self._next_entries(client, last, pause):
                        for id, fields in entries:
                            last = id.decode()
                            position = {"stream": self._stream, "id": last, "sum": _sum(fields)}
                            yield self._record(last, fields), position
                    return
            except (errors.AuthenticationError, errors.ResponseError, errors.InvalidResponse) as e:
                raise InputError(f"{self.name}: {printable(e)}") from None
            except (errors.ConnectionError, errors.TimeoutError) as error:
                if last is None and not self._follow:
                    raise ConnectionError(f"{self.name}: {printable(error)}") from None
                delay = min(2 * delay or FIRST_DELAY, LONGEST_DELAY)
                cause = printable(error).rstrip(".")
                log.warning(f"{self.name}: {cause}; trying again within {delay:g} s")
                pause(delay * random.SystemRandom().uniform(0.5, 1.0))

    def place(self, record: Record) -> str:
        return self._place

    def _resume(self, client: Any, positions: Mapping[str, Position]) -> str:
        if self.name in positions:
            return positions[self.name]["id"]
        for position in reversed(list(positions.values())):  # The server may have a new address.
            if position.get("stream") == self._stream:
                found = client.xrange(self._stream, position["id"], position["id"])
                if found and _sum(found[0][1]) == position["sum"]:
                    return position["id"]
        return "0-0"

    def _check(self, client: Any, last: str) -> None:
        """Say so if the stream is not as it was left."""
        if not client.exists(self._stream):
            if not self._follow:
                raise InputError(f"{self.name}: the server has no such stream")
            log.warning(f"waiting for {self.name} to appear")
        elif last != "0-0" and not client.xrange(self._stream, last, last):
            log.warning(
                f"{self.name} no longer has entry {last}, the last one read: going on with the "
                "later entries that it has"
            )

    def _next_entries(self, client: Any, last: str, pause: Pause) -> list[Any]:
        block = int(1000 * PATIENCE) if self._follow else None
        while True:
            pause(0)
            if reply := client.xread({self._stream: last}, count=_BATCH, block=block):
                return reply[0][1]
            if not self._follow:
                return []

    def _record(self, id: str, fields: Mapping[bytes, bytes]) -> Record:
        self._place = f"{self.name}, entry {id}"
        record = parse_entry(fields, name=self._place, options=self._options)
        return record._replace(id=id) if record.id is None else record


def _split(url: str) -> tuple[str, str, str]:
    """The server's URL, the stream's name, and a name for both that holds no password."""
    parts = urllib.parse.urlsplit(url)
    query = dict(urllib.parse.parse_qsl(parts.query))
    stream, path = query.pop("stream", None), parts.path
    if parts.scheme != "unix":
        database, slash, rest = path.strip("/").partition("/")
        if not database.isdecimal():
            database, rest = query.pop("db", "0"), database + slash + rest
        stream, path = stream or urllib.parse.unquote(rest), f"/{database}"
    if not stream:
        raise InputError(
            "the URL names no stream: write redis://HOST:PORT/STREAM, or add ?stream=STREAM"
        )
    scheme = parts.scheme.replace("valkey", "redis")
    name = f"{scheme}://{parts.netloc.rpartition('@')[2]}{path}/{stream}"
    return (
        f"{scheme}://{parts.netloc}{path}?{urllib.parse.urlencode(query)}",
        stream,
        printable(name),
    )


def _sum(fields: Mapping[bytes, bytes]) -> int:
    return zlib.crc32(b"\0".join(part for field in fields.items() for part in field))
