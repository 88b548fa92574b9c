"""Undoing a change that was cut short, as by Ctrl-C or a lack of memory.

A step writes to many arrays and tables, so there is no cheap way to take it back. Instead a learner
keeps a copy of a recent state and the steps since. Learning is deterministic, so restoring the copy
and taking those steps again gives the model as it was.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Journal(NamedTuple):
    state: dict[str, Any]
    steps: list[tuple[Any, ...]]
    limit: int  # After this many steps a new copy is taken.

    def replay(self, restore: Callable[[dict[str, Any]], None], learn: Callable[..., None]) -> None:
        """A second Ctrl-C starts it over, since a half-restored model is of no use."""
        while True:
            try:
                restore(self.state)
                for step in self.steps:
                    learn(*step)
                return
            except KeyboardInterrupt:
                continue
