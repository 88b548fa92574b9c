"""From records to what a learner takes in one step: an example, or a ranker's group of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from online_tk.io.records import Record
from online_tk.learners.ranker import MAX_CANDIDATES
from online_tk.streaming.batches import Batch, placed
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Ranking, Task
from online_tk.utils.errors import InputError

_GATHERED = 20_000  # A group's records are brought together if they are within so many.


class Example(NamedTuple):
    x: Any
    y: Any
    name: str  # Of its file.
    records: Sequence[Record]
    done: float | None

    def reject(self, rejects: Rejects, cause: object) -> None:
        for record in self.records:
            rejects(record.raw, placed(self.name, record, cause))


def labelled(
    task: Task, batches: Iterable[Batch], rejects: Rejects, group: str | None = None
) -> Iterator[Example]:
    """The examples of these batches. Bad records, and those with no label, go to `rejects`."""
    if not isinstance(task, Ranking):
        return _singles(task, batches, rejects)
    if group is None:
        raise InputError("a ranker needs --group, the field that a group's candidates share")
    batches = (candidates(task, batch, group) for batch in batches)
    return _groups(_singles(task, batches, rejects))


def _singles(task: Task, batches: Iterable[Batch], rejects: Rejects) -> Iterator[Example]:
    for batch in batches:
        for record in batch.records:
            if record.error is not None:
                rejects(record.raw, record.error)
                continue
            if record.y is None and task.needs_labels and record.no_label is None:
                continue  # The reader has said so.
            try:
                if record.y is None and task.needs_labels:
                    raise InputError(record.no_label)
                y = task.target(record.y)
            except InputError as error:
                rejects(record.raw, placed(batch.name, record, error))
            else:
                yield Example(record.x, y, batch.name, (record,), batch.done)


def candidates(task: Ranking, batch: Batch, field: str | None, *, needed: bool = True) -> Batch:
    """The batch with each record's group as its id, and among its fields only if named."""
    records = []
    task.group = field
    for record in batch.records:
        if record.x is not None:
            try:
                x = task.candidate(record.x)
                group = field and task.group_of(record.x, needed=needed)
                # One unusable candidate should not take its whole group with it.
                task.model.reader.example(x)
                record = record._replace(x=x, id=group)
            except InputError as error:
                record = batch.failed(record, error)
        records.append(record)
    return batch._replace(records=records)


def _groups(singles: Iterable[Example]) -> Iterator[Example]:
    """The records of one file that are of one group, in the order in which the groups begin."""
    groups: dict[tuple[str, str], list[Example]] = {}
    held = 0
    for example in singles:
        key = example.name, repr(example.records[0].id)
        while held > _GATHERED or (groups and next(iter(groups))[0] != example.name):
            group = groups.pop(next(iter(groups)))
            held -= len(group)
            yield _joined(group)
        groups.setdefault(key, []).append(example)
        held += 1
        if len(groups[key]) > MAX_CANDIDATES:
            cause = f"its group has more than {MAX_CANDIDATES:,} candidates, which is the limit"
            raise placed(example.name, example.records[0], cause)
    yield from map(_joined, groups.values())


def _joined(group: list[Example]) -> Example:
    return Example(
        x=[example.x for example in group],
        y=[example.y for example in group],
        name=group[0].name,
        records=[example.records[0] for example in group],
        done=group[-1].done,
    )
