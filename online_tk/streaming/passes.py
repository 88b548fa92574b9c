"""One pass of a model over files: learning from them, judging it on them, or answering them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from online_tk.features.reader import steps_of
from online_tk.io.records import Record
from online_tk.learners.base import Learner
from online_tk.streaming.batches import BATCH, Batch
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.examples import Example
from online_tk.streaming.live import LiveModel, Step
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.signals import Stop
from online_tk.streaming.tasks import MultiLabel, Task
from online_tk.streaming.tasks.base import Fields, Prediction, Tally
from online_tk.trees import SpacyParser
from online_tk.utils.errors import InputError

Answered = list[tuple[Record, Fields]]  # A bad record's fields are empty.


def learn(
    live: LiveModel, examples: Iterable[Example], tally: Tally, rejects: Rejects, stop: Stop
) -> Iterator[Example]:
    """Test, then train. Yields each example that was learned. A signal waits for the step."""
    for example in examples:
        with stop:
            try:
                answer: Any = live.apply(Step("learn", example.x, example.y)).answer
            except InputError as error:
                example.reject(rejects, error)
                continue
            tally.count(example.y, answer.label)
        yield example


def read_ahead(model: Learner, examples: Iterable[Example]) -> Iterator[Example]:
    """The same examples, with another thread one batch ahead. Not for a pipe, where it would wait.

    Only a parser or an encoder is worth the thread: other reading holds Python's lock throughout.
    """
    rest = iter(examples)
    first = list(islice(rest, 1))  # This settles the model's preparation.
    steps = steps_of(model.prepare)
    if not (model.reader.has_encoder or any(isinstance(step, SpacyParser) for step in steps)):
        yield from first
        yield from rest
        return

    def next_batch(start: list[Example]) -> list[Example]:
        batch = start + list(islice(rest, BATCH - len(start)))
        if model.reader.has_encoder:
            with contextlib.suppress(InputError):  # The example is refused again in its turn.
                model.reader.examples([example.x for example in batch])
        return batch

    with ThreadPoolExecutor(1) as pool:
        batch = next_batch(first)
        while batch:
            coming = pool.submit(next_batch, [])
            yield from batch
            batch = coming.result()


def evaluate(
    task: Task, examples: Iterable[Example], tally: Tally, rejects: Rejects, threads: int | None
) -> Iterator[tuple[Example, Prediction]]:
    """Judge the model without learning. Yields each example that was counted."""
    rest = iter(examples)
    while batch := list(islice(rest, BATCH)):
        found = predictions(task, [example.x for example in batch], threads)
        for example, prediction in zip(batch, found, strict=True):
            if isinstance(prediction, InputError):
                example.reject(rejects, prediction)
            else:
                tally.count(example.y, prediction.label)
                yield example, prediction


def predictions(
    task: Task, xs: Sequence[Any], threads: int | None
) -> Sequence[Prediction | InputError]:
    """For each example its prediction, or why it has none."""
    try:
        return task.predict_many(xs, threads)
    except InputError:
        return [_prediction(task, x) for x in xs]


def _prediction(task: Task, x: Any) -> Prediction | InputError:
    try:
        return task.predict(x)
    except InputError as error:
        return error


def answer(task: Task, batch: Batch, threads: int | None, doubt: Doubt | None = None) -> Answered:
    """Each record with its answer. A ranker's batch must have been through `candidates`."""
    found = iter(predictions(task, batch.examples(), threads))
    pairs: Answered = []
    for record in batch.records:
        if record.x is None:
            pairs.append((record, {}))
        elif isinstance(prediction := next(found), InputError):
            pairs.append((batch.failed(record, prediction), {}))
        else:
            pairs.append((record, _fields(task, prediction, doubt)))
    return pairs


def _fields(task: Task, prediction: Prediction, doubt: Doubt | None) -> Fields:
    if doubt is None:
        return task.fields(prediction)
    if isinstance(task, MultiLabel):
        return task.top_fields(prediction, doubt)
    verdict = doubt.judge(prediction.probabilities)
    fields = task.fields(Prediction(verdict.label, verdict.probabilities))
    return fields | doubt.fields(verdict.unsure, verdict.ask)


def ranked(batches: Iterable[Answered]) -> Iterator[Answered]:
    """The same answers, a group at a time, with rank 1 for the best of each."""
    group: Answered = []
    name = None
    for pairs in batches:
        for record, fields in pairs:
            if fields and record.id != name:
                yield _with_ranks(group)
                group = []
                name = record.id
            group.append((record, fields))
    yield _with_ranks(group)


def _with_ranks(group: Answered) -> Answered:
    scored = [fields for _, fields in group if fields]
    scored.sort(key=lambda fields: -fields["score"])
    for rank, fields in enumerate(scored, 1):
        fields["rank"] = rank
    return group
