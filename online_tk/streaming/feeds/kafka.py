"""A Kafka topic as a feed. The position has an offset for each partition."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from online_tk.io.formats import jsonl
from online_tk.io.formats.base import Options
from online_tk.io.records import Record, record_of
from online_tk.streaming.feeds.partitions import Event, Partition, Place, whose_turn
from online_tk.streaming.feeds.source import PATIENCE, Pause, Position, Source, identified, log
from online_tk.utils.errors import InputError, require
from online_tk.utils.text import printable

Settings = str | os.PathLike[str] | Mapping[str, Any] | None

LOOK_SECONDS = 10.0  # Between looks for new partitions, and for the first to succeed.
_URL = re.compile(r"kafka://([^/@?\s]+)/([\w.-]+)/?")
_PROPERTY = re.compile(r"([a-z][a-z0-9._]*)\s*[=:]\s*(.*)")
_SECRET = re.compile(r"password|secret|passphrase|key\.pem|config$")
_DEFAULTS = {"fetch.wait.max.ms": 100, "log_level": 0}
_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "allow.auto.create.topics": False,
    "session.timeout.ms": 3000,  # No group is joined, so this only limits the wait for a commit.
}


class KafkaSource(Source):
    """Reads every partition, outside any group: only the checkpoint knows what was learned."""

    can_resume = True

    def __init__(
        self,
        url: str,
        follow: bool,
        options: Options,
        settings: Settings,
        group: str,
        knows: Callable[[Any], Any],
    ) -> None:
        self._kafka = require("confluent_kafka", "kafka")
        if not (parts := _URL.fullmatch(url)):
            raise InputError("write kafka://HOST:PORT/TOPIC; a password goes in the Kafka config")
        self.name = printable(url.removesuffix("/"))
        brokers, self._topic = parts.groups()
        own = _FIXED | {"bootstrap.servers": brokers}
        self._settings = _DEFAULTS | {"group.id": group} | _properties(settings) | own
        self._follow = follow
        self._options = options
        self._knows = knows
        self._consumer: Any = None
        self._partitions: dict[int, Partition] = {}
        self._faults: list[Any] = []
        self._said: dict[Any, float] = {}

    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record | None, Position]]:
        try:
            cluster = self._connect(pause)
            same = [own for own in positions.values() if own.get("topic") == cluster]
            position: Position = {"partitions": {}, "lost": 0}
            position |= positions.get(self.name) or [{}, *same][-1]  # The brokers may have moved.
            position["topic"] = cluster
            look_at = 0.0
            while True:
                if time.monotonic() > look_at:
                    self._assign_new(position["partitions"])
                    look_at = time.monotonic() + (LOOK_SECONDS if self._partitions else 1)
                self._fetch()
                while (number := whose_turn(self._partitions, self._knows)) is not None:
                    event = self._partitions[number].take()
                    places = position["partitions"] | {number: tuple(event.place)}
                    position = position | {"partitions": places}
                    position["lost"] += event.lost
                    yield event.record and self._placed(event.record, number, event), position
                pause(0)
                is_over = all(own.is_at_end and not own.events for own in self._partitions.values())
                if is_over and not self._follow and self._partitions:
                    return
        except self._kafka.KafkaException as error:
            raise InputError(self._told(error.args[0])) from None

    def _connect(self, pause: Pause) -> list[str]:
        """Give what the topic is known by, at any address. Only now is a lost broker an error."""
        calls = {"error_cb": self._faults.append, "on_commit": self._on_commit}
        self._consumer = self._kafka.Consumer(self._settings | calls)
        deadline = time.monotonic() + LOOK_SECONDS
        while True:
            try:
                return [self._consumer.list_topics(self._topic, 1).cluster_id, self._topic]
            except self._kafka.KafkaException as error:
                self._consumer.poll(0)
                is_hopeless = any(own.name() == "_ALL_BROKERS_DOWN" for own in self._faults)
                if is_hopeless or time.monotonic() > deadline:
                    raise ConnectionError(self._told([*self._faults, *error.args][0])) from None
            pause(0)

    def _assign_new(self, saved: Mapping[int, Any]) -> None:
        try:
            topic = self._consumer.list_topics(self._topic, 2).topics[self._topic]
        except self._kafka.KafkaException as error:
            return self._warn(error.args[0], "trying again")
        if topic.error is not None:
            if "AUTHORIZATION" in topic.error.name() or not (self._follow or self._partitions):
                raise InputError(self._told(topic.error))
            self._warn(topic.error, "waiting for it")
        for number in topic.partitions.keys() - self._partitions.keys():
            # What expired before a checkpoint's first look at the topic is not its loss.
            place = Place(*saved.get(number, [0 if saved else self._kafka.OFFSET_BEGINNING]))
            calls = self._consumer.pause, self._consumer.resume
            pause, resume = (functools.partial(call, [self._at(number)]) for call in calls)
            self._partitions[number] = Partition(place, pause, resume)
            self._read_on(number)

    def _read_on(self, number: int) -> None:
        place = self._partitions[number].place
        offset = place.next if place.last is None else place.last
        if any(own.partition == number for own in self._consumer.assignment()):
            self._consumer.incremental_unassign([self._at(number)])
        self._consumer.incremental_assign([self._at(number, offset)])

    def _at(self, number: int, *offset: int) -> Any:
        return self._kafka.TopicPartition(self._topic, number, *offset)

    def _fetch(self) -> None:
        for count in range(500):
            if (message := self._consumer.poll(0 if count else PATIENCE / 4)) is None:
                break
            self._receive(message)
        while self._faults:
            self._warn(self._faults.pop(0), "trying again")

    def _receive(self, message: Any) -> None:
        number, offset, error = message.partition(), message.offset(), message.error()
        if error is None:
            self._add(number, offset, message.value(), message.timestamp()[1])
        elif error.name() == "_PARTITION_EOF":
            own = self._partitions[number]
            own.is_at_end = True
            if offset > own.place.next:  # A transaction's marker has an offset, but is no record.
                own.add(Event(own.place._replace(next=offset)))
        elif error.name() == "_AUTO_OFFSET_RESET":
            self._recover(number)
        elif error.fatal() or "AUTHORIZATION" in error.name():
            raise InputError(self._told(error))
        else:
            self._warn(error, "trying again")

    def _add(self, number: int, offset: int, value: bytes | None, milliseconds: int) -> None:
        own = self._partitions[number]
        own.is_at_end = False
        place = Place(offset + 1, offset, zlib.crc32(value or b"", milliseconds % 2**32))
        if own.place.next < 0:
            own.add(Event(Place(offset)))
        if offset >= own.place.next:
            read = functools.partial(_record, value, self._options)
            own.add(Event(place, read, milliseconds / 1000, 500 + len(value or b"")))
        elif offset == own.place.last and place.checksum != own.place.checksum:
            self._recover(number, is_another=True)

    def _recover(self, number: int, *, is_another: bool = False) -> None:
        """The partition does not have what it was asked for."""
        own = self._partitions[number]
        own.is_at_end = False
        try:
            first, end = self._consumer.get_watermark_offsets(self._at(number), 2)
        except (self._kafka.KafkaException, TypeError):  # After a time-out it may give None.
            return self._read_on(number)
        where = f"{self.name}, partition {number}"
        if is_another or own.place.next > end:
            log.warning(f"{where} was deleted or set back: reading from its start")
            own.add(Event(Place(first)))
        lost = max(0, first - own.place.next) if own.place.next >= 0 else 0
        if lost:
            log.warning(f"{where}: {lost:,} lost, since they expired before they were read")
        own.add(Event(Place(max(first, own.place.next)), lost=lost))
        return self._read_on(number)

    def _placed(self, record: Record, number: int, event: Event) -> Record:
        self.where = f"{self.name}, partition {number}, offset {event.place.last}"
        error = record.error and InputError(f"{self.where}: {record.error}")
        return identified(record, f"{number}:{event.place.last}")._replace(error=error)

    def saved(self, position: Position) -> None:
        """The group's offsets are only for whoever watches the lag."""
        offsets = [self._at(n, place[0]) for n, place in position["partitions"].items()]
        if self._consumer is not None and offsets:
            with contextlib.suppress(self._kafka.KafkaException):
                self._consumer.commit(offsets=offsets)

    def _on_commit(self, error: Any, partitions: list[Any]) -> None:
        if error := error or next((own.error for own in partitions if own.error), None):
            self._warn(error, "the group's offsets are not committed, but the checkpoint has them")

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()

    def _warn(self, error: Any, then: str) -> None:
        if time.monotonic() > self._said.get(error.name(), 0.0):
            self._said[error.name()] = time.monotonic() + LOOK_SECONDS
            log.warning(f"{self._told(error)}; {then}")

    def _told(self, error: Any) -> str:
        cause = error.str()
        for key, value in self._settings.items():
            if value and _SECRET.search(key):
                cause = cause.replace(str(value), "***")
        return f"{self.name}: {printable(cause)}"


def _record(value: bytes | None, options: Options) -> Record | None:
    if value is None:  # It tells the broker's compaction to delete a key.
        return None
    if value[:1] == b"\0" and value[5:6] == b"{":  # A schema registry's number comes first.
        value = value[5:]
    try:
        return record_of(jsonl.loads(value.decode("utf-8-sig")), options)
    except (InputError, UnicodeDecodeError) as error:
        return Record(None, None, None, value.decode(errors="replace"), 0, 0, InputError(error))


def _properties(settings: Settings) -> dict[str, Any]:
    """A faulty line is not quoted, since it may be part of a secret."""
    if settings is None or isinstance(settings, Mapping):
        return dict(settings or {})
    found = {}
    for number, line in enumerate(Path(settings).read_text("utf-8-sig", "replace").splitlines(), 1):
        if match := _PROPERTY.fullmatch(line.strip()):
            found[match[1]] = match[2]
        elif line.strip()[:1] not in "#!":
            raise InputError(f"{printable(settings)}, line {number}: expected name=value")
    return found
