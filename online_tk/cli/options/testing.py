"""Judging a model on labelled examples, for `learn --test` and `predict --evaluate`."""

from __future__ import annotations

from collections.abc import Iterable

from online_tk.cli.display import summary
from online_tk.cli.display.progress import progress
from online_tk.streaming import passes
from online_tk.streaming.examples import Example
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Tally


def evaluate(
    task: Task, examples: Iterable[Example], rejects: Rejects, threads: int | None
) -> Tally:
    tally = task.tally()
    with progress("testing") as update:
        for example, _ in passes.evaluate(task, examples, tally, rejects, threads):
            update(example.done, lambda: summary.so_far(tally))
    return tally
