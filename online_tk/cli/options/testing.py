"""Judging a model on labelled examples: `--test`, `--holdout` and `predict --evaluate`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from online_tk.cli.display import summary, terminal
from online_tk.cli.display.progress import progress
from online_tk.streaming import passes
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.examples import Example
from online_tk.streaming.monitoring.coverage import Coverage
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Tally
from online_tk.streaming.tasks.classification import ClassTally
from online_tk.utils.errors import brief


class Results(NamedTuple):
    tally: Tally
    coverage: Coverage  # Empty, unless there was a doubt.


def evaluate(
    task: Task,
    examples: Iterable[Example],
    rejects: Rejects,
    threads: int | None,
    doubt: Doubt | None = None,
    *,
    tells_doubt: bool = False,
) -> Results:
    """With `tells_doubt`, the doubt is updated with each label after it has judged the answer."""
    tally = task.tally()
    coverage = Coverage()
    with progress("testing") as update:
        for example, prediction in passes.evaluate(task, examples, tally, rejects, threads):
            if doubt is not None:
                verdict = doubt.judge(prediction.probabilities)
                coverage.count(verdict, example.y)
                if tells_doubt:
                    doubt.update(verdict, example.y)
            update(example.done, lambda: summary.so_far(tally))
    if isinstance(tally, ClassTally) and tally.true and not tally.true.keys() & task.model.classes:
        terminal.say(
            f"warning: no test label is a class of the model: the test has "
            f"{brief(list(tally.true))}, and the model {brief(task.model.classes)}"
        )
    return Results(tally, coverage)
