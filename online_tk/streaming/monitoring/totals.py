"""The counts and the measures of one run, apart from those of its checkpoint's whole life."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from online_tk.streaming.answers import Answer
from online_tk.streaming.observers import Observer
from online_tk.streaming.tasks import Task


class Totals(Observer):
    def __init__(self, task: Task, lifetime_counts: Callable[[], dict[str, int]]) -> None:
        self.tally = task.tally()
        self._lifetime_counts = lifetime_counts
        self._at_start = lifetime_counts()

    def on_label(self, answer: Answer, y: Any, seconds: float) -> None:
        self.tally.count(y, answer.label)

    def counts(self) -> dict[str, int]:
        """What has happened since the start, and how many examples are `waiting` now."""
        now = self._lifetime_counts()
        own = {name: n - self._at_start.get(name, 0) for name, n in now.items()}
        return own | {"waiting": now["waiting"]}

    def is_unchanged(self) -> bool:
        return self._lifetime_counts() == self._at_start
