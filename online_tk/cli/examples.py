"""From records to what a learner takes in one step: an example, or a ranker's group of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from online_tk.cli.models import Setup
from online_tk.cli.options.inputs import Batch, placed
from online_tk.cli.rejects import BadRecords
from online_tk.cli.tasks import Ranking
from online_tk.errors import InputError, brief
from online_tk.io.records import Record
from online_tk.kernels.fields import names
from online_tk.learners.ranker import MAX_CANDIDATES

NO_LABEL = "the record has no label; --label-from says where to find one"


class Example(NamedTuple):
    x: Any
    y: Any
    name: str  # Of its file.
    records: Sequence[Record]
    done: float | None

    def reject(self, bad: BadRecords, cause: object) -> None:
        for record in self.records:
            bad(record.raw, placed(self.name, record, cause))


def labelled(setup: Setup, paths: Sequence[str], bad: BadRecords) -> Iterator[Example]:
    """The examples of these files. Bad records, and those with no label, go to `bad`."""
    batches = setup.batches(paths)
    if setup.task is not Ranking:
        return _singles(setup, batches, bad)
    field = setup.flags.get("group")
    if field is None:
        raise InputError("a ranker needs --group, the field that a group's candidates share")
    return _groups(_singles(setup, (candidates(setup, b, field) for b in batches), bad))


def _singles(setup: Setup, batches: Iterable[Batch], bad: BadRecords) -> Iterator[Example]:
    for batch in batches:
        for record in batch.records:
            example = Example(record.x, record.y, batch.name, (record,), batch.done)
            if record.error is not None:
                bad(record.raw, record.error)
            elif record.y is None and setup.task.needs_labels:
                example.reject(bad, NO_LABEL)
            else:
                yield example


def candidates(setup: Setup, batch: Batch, field: str | None, *, needed: bool = True) -> Batch:
    """The batch with each record's group as its id, and no longer among its features."""
    records = []
    for record in batch.records:
        if record.x is not None:
            try:
                x, group = _without(record.x, field, needed)
                # One unusable candidate should not take its whole group with it.
                setup.model._preparation.view(x)
                record = record._replace(x=x, id=group)
            except InputError as error:
                record = batch.failed(record, error)
        records.append(record)
    return batch._replace(records=records)


def _without(x: dict[str, Any], field: str | None, needed: bool) -> tuple[dict[str, Any], Any]:
    key = next((key for key in x if key.lower() == str(field).lower()), None)
    if needed and (key is None or x[key] is None):
        raise InputError(f"the record has no group {brief(field)}; its fields are {names(x)}")
    rest = {name: value for name, value in x.items() if name != key}
    return rest, None if key is None else x[key]


def _groups(singles: Iterable[Example]) -> Iterator[Example]:
    """Neighbours in one file that are of one group."""
    group: list[Example] = []
    for example in singles:
        if group and (group[0].name, group[0].records[0].id) != (
            example.name,
            example.records[0].id,
        ):
            yield _joined(group)
            group = []
        group.append(example)
        if len(group) > MAX_CANDIDATES:
            cause = f"its group has more than {MAX_CANDIDATES:,} candidates, which is the limit"
            raise placed(example.name, example.records[0], cause)
    if group:
        yield _joined(group)


def _joined(group: list[Example]) -> Example:
    xs, ys = [example.x for example in group], [example.y for example in group]
    return Example(xs, ys, group[0].name, [one.records[0] for one in group], group[-1].done)
