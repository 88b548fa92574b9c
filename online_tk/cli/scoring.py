"""A model's answers for many examples, and how good they are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from online_tk.cli import examples, summary
from online_tk.cli.display.progress import progress
from online_tk.cli.models import Setup
from online_tk.cli.options.inputs import BATCH
from online_tk.cli.rejects import BadRecords
from online_tk.cli.summary import Tally
from online_tk.cli.tasks import Answer
from online_tk.errors import InputError


def answers(setup: Setup, xs: Sequence[Any], threads: int | None) -> list[Answer | InputError]:
    """For each example its answer, or why it has none."""
    try:
        return list(setup.task.answers(setup.model, xs, threads))
    except InputError:
        return [_answer(setup, x) for x in xs]


def _answer(setup: Setup, x: Any) -> Answer | InputError:
    try:
        return setup.task.answer(setup.model, x)
    except InputError as error:
        return error


def evaluate(setup: Setup, paths: Sequence[str], bad: BadRecords, threads: int | None) -> Tally:
    """Judge the model on labelled files, without learning from them."""
    tally = Tally(setup.task())
    rest = examples.labelled(setup, paths, bad)
    with progress("testing") as update:
        while batch := list(islice(rest, BATCH)):
            found = answers(setup, [example.x for example in batch], threads)
            for example, answer in zip(batch, found, strict=True):
                if isinstance(answer, InputError):
                    example.reject(bad, answer)
                else:
                    tally.count(example, answer)
            update(batch[-1].done, lambda: summary.so_far(tally))
    return tally
