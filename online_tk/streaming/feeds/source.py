"""What the loop needs from each kind of feed."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from online_tk.io.records import Record

# Where a feed stands after a record, in values that a model file can hold.
Position = dict[str, Any]
# Sleeps for so many seconds while the loop does its chores. It raises when the run is to stop.
Pause = Callable[[float], None]

# No source blocks for longer than this without a pause.
PATIENCE = 0.2

log = logging.getLogger("online_tk.feeds")


class Source(Protocol):
    name: str  # For messages, and the key of its position. It holds no password.
    is_live: bool
    can_resume: bool

    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record, Position | None]]:
        """The records after this source's position, given those of all the feeds read before."""

    def place(self, record: Record) -> str:
        """Where the record that was last given is, for a message."""
