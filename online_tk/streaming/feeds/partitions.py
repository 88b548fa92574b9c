"""Merging a topic's partitions by their records' times, so that a backlog is read as it came."""

from __future__ import annotations

import functools
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from online_tk.io.records import Record

GRACE = 1.0  # The seconds by which a label may be ahead of its example in another partition.
AHEAD = 1 << 20  # The bytes of a partition that may wait for their turn.


class Place(NamedTuple):
    """The last record is read again on resuming, to tell that the topic is still the same."""

    next: int  # An offset, or a negative number for whichever is the first.
    last: int | None = None
    checksum: int = 0


@dataclass
class Event:
    """A record that waits for its turn, or only a move past offsets that have none."""

    place: Place
    read: Callable[[], Record | None] = lambda: None
    written: float = -1.0
    size: int = 0
    lost: int = 0
    arrived: float = field(default_factory=time.monotonic)

    @functools.cached_property
    def record(self) -> Record | None:
        return self.read()


class Partition:
    """Fetching is paused while it is far ahead of the others."""

    def __init__(self, place: Place, pause: Callable[[], None], resume: Callable[[], None]) -> None:
        self.place = place  # After the last event.
        self.events: deque[Event] = deque()
        self.is_at_end = False
        self._pause = pause
        self._resume = resume
        self._size = 0
        self._is_paused = False

    def add(self, event: Event) -> None:
        self.place = event.place
        self.events.append(event)
        self._size += event.size
        if self._size > AHEAD and not self._is_paused:
            self._is_paused = True
            self._pause()

    def take(self) -> Event:
        self._size -= self.events[0].size
        if self._is_paused and self._size <= AHEAD // 2:
            self._is_paused = False
            self._resume()
        return self.events.popleft()


def whose_turn(partitions: Mapping[int, Partition], knows: Callable[[Any], Any]) -> int | None:
    """The partition with the earliest event, or None while another may yet bring an earlier one.

    `knows` tells whether the example with some id has come. If not, its label gives way for a time.
    """
    turns = []
    for number, own in partitions.items():
        if own.events:
            first = own.events[0]
            if first.record is None:
                return number
            grace = GRACE if len(partitions) > 1 and _is_early(first.record, knows) else 0.0
            turns.append((first.written + grace, number, first.arrived + grace))
        elif not own.is_at_end:
            return None
    if not turns:
        return None
    _, number, due = min(turns)
    return number if due <= time.monotonic() else None


def _is_early(record: Record, knows: Callable[[Any], Any]) -> bool:
    is_about_another = record.x is None or record.x.get("forget") is True
    return is_about_another and record.id is not None and not knows(record.id)
