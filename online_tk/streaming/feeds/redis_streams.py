"""A Redis or Valkey stream as a feed. The position is the id of the last entry."""

from __future__ import annotations

import random
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any

from online_tk.io.formats.base import Options
from online_tk.io.records import Record, parse_entry
from online_tk.streaming.feeds.redis_losses import Entry, Progress, checksum
from online_tk.streaming.feeds.source import PATIENCE, Pause, Position, Source, identified, log
from online_tk.utils.errors import InputError, require
from online_tk.utils.text import printable

SCHEMES = ("redis://", "rediss://", "valkey://", "valkeys://", "unix://")
FIRST_DELAY = 0.1
LONGEST_DELAY = 10.0
_BATCH = 200
_TIMEOUT = 5.0
# States that a server comes out of. The client gives some of them a class and drops their code.
_PASSING_CODES = ("UNBLOCKED", "MASTERDOWN", "BUSY ", "MISCONF", "LOADING", "NOREPLICAS")
_PASSING_CLASSES = ("MasterDownError", "ClusterDownError", "TryAgainError", "OutOfMemoryError")
# A URL that is shared with other programs may choose the form of replies. We need our own.
_REPLY_OPTIONS = ("protocol", "decode_responses", "encoding", "encoding_errors", "legacy_responses")


class RedisSource(Source):
    """Reads with XREAD, not in a consumer group: only the checkpoint knows what was learned."""

    can_resume = True

    def __init__(self, url: str, follow: bool, options: Options) -> None:
        self._redis = require("redis", "redis")
        self._follow = follow
        self._options = options
        try:
            self._url, self._stream, self.name = _split(url)
            self._connect().close()
        except InputError:
            raise
        except (ValueError, TypeError):  # Their messages may quote a password.
            raise InputError("the server's URL is not valid: see its port and options") from None
        self._was_reached = False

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
        progress = None
        delay = 0.0
        while True:
            try:
                with self._connect() as client:
                    progress = progress or self._resume(client, positions)
                    self._check_exists(client)
                    while True:
                        entries = self._next_entries(client, progress, pause)
                        if delay:
                            log.warning(f"{self.name}: connected")
                        delay = 0.0
                        for id, fields in entries:
                            yield self._record(id.decode(), fields), progress.after(id, fields)
                        if not entries and not self._follow:
                            return
            except errors.RedisError as error:
                if not self._is_passing(error):
                    raise InputError(f"{self.name}: {printable(error)}") from None
                is_absent = not isinstance(error, (errors.ResponseError, errors.BusyLoadingError))
                if is_absent and not self._was_reached and not self._follow:
                    raise ConnectionError(f"{self.name}: {printable(error)}") from None
                delay = min(2 * delay or FIRST_DELAY, LONGEST_DELAY)
                cause = printable(error).rstrip(".")
                log.warning(f"{self.name}: {cause}; trying again within {delay:g} s")
                pause(delay * random.SystemRandom().uniform(0.5, 1.0))

    def _is_passing(self, error: Exception) -> bool:
        errors = self._redis.exceptions
        if isinstance(error, errors.AuthenticationError):  # The client counts it a ConnectionError.
            return False
        if isinstance(error, (errors.ConnectionError, errors.TimeoutError)):
            return True
        return type(error).__name__ in _PASSING_CLASSES or str(error).startswith(_PASSING_CODES)

    def _resume(self, client: Any, positions: Mapping[str, Position]) -> Progress:
        if self.name in positions:
            return Progress(self.name, self._stream, positions[self.name])
        for position in reversed(list(positions.values())):  # The server may have a new address.
            if position.get("stream") == self._stream:
                found = client.xrange(self._stream, position["id"], position["id"])
                if found and checksum(found[0][1]) == position["sum"]:
                    return Progress(self.name, self._stream, position)
        return Progress(self.name, self._stream, {})

    def _check_exists(self, client: Any) -> None:
        try:
            exists = client.exists(self._stream)
        except self._redis.exceptions.NoPermissionError:  # XREAD is all that a user must have.
            exists = True
        self._was_reached = True
        if not exists and not self._follow:
            raise InputError(f"{self.name}: the server has no such stream")
        if not exists:
            log.warning(f"waiting for {self.name} to appear")

    def _next_entries(self, client: Any, progress: Progress, pause: Pause) -> list[Entry]:
        """The entries after the last one, or none if a short wait brings none."""
        block = int(1000 * PATIENCE) if self._follow else None
        while True:
            pause(0)
            progress.begin(client)
            reply = client.xread({self._stream: progress.last}, count=_BATCH, block=block)
            entries = reply[0][1] if reply else []
            if progress.account_for(client, entries):
                return entries

    def _record(self, id: str, fields: Mapping[bytes, bytes]) -> Record:
        self.where = f"{self.name}, entry {id}"
        return identified(parse_entry(fields, name=self.where, options=self._options), id)


def _split(url: str) -> tuple[str, str, str]:
    """The server's URL, the stream's name, and a name for both that holds no password."""
    parts = urllib.parse.urlsplit(url)
    query = {k: v for k, v in urllib.parse.parse_qsl(parts.query) if k not in _REPLY_OPTIONS}
    stream = query.pop("stream", None)
    path = parts.path
    if parts.scheme != "unix":
        database, slash, rest = path.strip("/").partition("/")
        if not database.isdecimal():
            rest = database + slash + rest
            database = query.pop("db", "0")
        stream = stream or urllib.parse.unquote(rest)
        path = f"/{database}"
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
