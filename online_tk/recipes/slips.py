"""What is allowed, but is more likely a slip. Each check gives a line for each that it finds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from online_tk.learners.base import Summary
from online_tk.recipes.describing import outline
from online_tk.recipes.job import Job
from online_tk.recipes.training import Training
from online_tk.streaming.labels import BOOLEANS
from online_tk.streaming.tasks.base import Tally
from online_tk.streaming.tasks.classification import ClassTally
from online_tk.utils.errors import brief
from online_tk.utils.unicode import folded

_LOOK_ALIKES = 3


def slips(job: Job, training: Training) -> Iterator[str]:
    """Those of a training that has come to its end."""
    summary = job.model.summary()
    yield from blindness(summary)
    if training.was_left_sorted:
        yield (
            "the examples came one class after another, which flatters the stream figures and "
            "favours the last class: name a file in place of the pipe, or give --shuffle"
        )
    if summary.task == "ranking" and not training.tally.figures()["groups"]:
        yield "no group has both relevant and other candidates"
    if summary.task == "classification":
        seen = [label for label, n in summary.classes.items() if n]
        yield from _missing_classes(job, seen)
        yield from islice(_look_alikes(seen), _LOOK_ALIKES)


def blindness(summary: Summary) -> Iterator[str]:
    """For a model that has had examples. One that its kernel can see would have been kept."""
    if summary.supports == 0 and not summary.reads_content:
        yield (
            f"the model has no supports: the kernel {outline(summary)['kernel']} "
            "may see nothing in these examples. For raw text, leave out --kernel"
        )


def foreign_labels(model: Any, test: Tally) -> Iterator[str]:
    if isinstance(test, ClassTally) and test.true and not test.true.keys() & model.classes:
        yield (
            f"no test label is a class of the model: the test has "
            f"{brief(list(test.true))}, and the model {brief(model.classes)}"
        )


def _missing_classes(job: Job, seen: Sequence[Any]) -> Iterator[str]:
    positive = job.labels.positive
    booleans = [label for label in seen if isinstance(label, bool)]
    if positive is not None and True not in booleans:
        yield f"no example has the label {' or '.join(positive)} of --positive"
    elif len(seen) == 1:
        yield f"every example has the same label, {brief(seen[0])}"
    elif booleans and len(booleans) < len(seen) and not job.labels:
        yield "some labels were read as booleans: for classes 1, 2, 3 give --literal-labels"
    elif isinstance(weights := job.model.arguments().get("class_weight"), dict):
        for label in weights:
            is_seen = label in seen or BOOLEANS.get(str(label).lower()) in booleans
            if isinstance(label, str) and not is_seen:
                yield f"no example has the label {brief(label)} of --class-weight"


def _look_alikes(labels: Sequence[Any]) -> Iterator[str]:
    """Labels that differ only in case, in the width of their letters or in a final full stop."""
    first: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str):
            other = first.setdefault(folded(label).rstrip("."), label)
            if other != label:
                yield f"{brief(other)} and {brief(label)} look alike, but are two classes"
