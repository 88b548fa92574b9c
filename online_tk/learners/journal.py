"""Making each change to a learner whole or undone, whatever stops it: Ctrl-C, or a lack of memory.

A step writes to many arrays and tables, so there is no cheap way to take it back. Instead a learner
keeps a copy of a recent state and the changes since. Learning is deterministic, so restoring the
copy and making those changes again gives the model as it was.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

MAX_SIZE = 4_000_000  # The bytes of the examples in a journal.


class Journal:
    def __init__(self, state: dict[str, Any], limit: int) -> None:
        self._state = state
        self._changes: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self._steps_left = limit
        self._room = MAX_SIZE
        self.is_full = False  # Then it is time for a new copy.

    def add(
        self, change: Callable[..., Any], values: tuple[Any, ...], steps: int, size: int
    ) -> None:
        """Note a change that took as long as so many `steps`, and whose values have this `size`."""
        self._steps_left -= steps
        self._room -= size
        self.is_full = self._steps_left <= 0 or self._room <= 0
        self._changes.append((change, values))

    def branch(self) -> Journal:
        """A journal that stays as this one is now."""
        twin = copy.copy(self)
        self._changes = self._changes.copy()
        return twin

    def replay(self, restore: Callable[[dict[str, Any]], None]) -> None:
        """A second Ctrl-C starts it over, since a half-restored model is of no use."""
        while True:
            try:
                restore(self._state)
                for change, values in self._changes:
                    change(*values)
                return
            except KeyboardInterrupt:
                continue
