"""What the loop needs from each kind of feed."""

from __future__ import annotations

import abc
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from online_tk.io.records import Record

# Where a feed stands after a record, in values that a model file can hold.
Position = dict[str, Any]
# Sleeps for so many seconds while the loop does its chores. It raises when the run is to stop.
Pause = Callable[[float], None]

# No source blocks for longer than this without a pause.
PATIENCE = 0.2

log = logging.getLogger("online_tk.feeds")


class Source(abc.ABC):
    name: str  # For messages, and the key of its position. It holds no password.
    is_live = True
    can_resume = False
    where = ""  # The place of the record that was last given.

    @abc.abstractmethod
    def records(
        self, positions: Mapping[str, Position], pause: Pause
    ) -> Iterator[tuple[Record | None, Position | None]]:
        """The records after this source's position, given those of all the feeds read before.

        With no record, only the position has moved.
        """

    def place(self, record: Record) -> str:
        """Where the record that was last given is, for a message."""
        return self.where

    def saved(self, position: Position) -> None:
        """A checkpoint with this position is on the disk."""
        return

    def close(self) -> None:
        """The last checkpoint has been written."""
        return


def identified(record: Record, id: str) -> Record:
    """The record, with this id if it is an example that has none."""
    if record.id is not None or record.x is None:
        return record
    return record._replace(id=id, x={"id": id} | record.x)
