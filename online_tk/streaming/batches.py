"""Reading files as batches of records, in which a bad record keeps its place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from online_tk.io import sources
from online_tk.io.folders import File
from online_tk.io.formats.base import Options
from online_tk.io.reading import parts_of
from online_tk.io.records import Record
from online_tk.streaming.rejects import Rejects
from online_tk.utils.errors import InputError, brief

T = TypeVar("T")

BATCH = 256


class Batch(NamedTuple):
    """Records that arrived together. Each has an `x` or an `error`."""

    name: str
    records: list[Record]
    done: float | None  # About how much of all the input has been read, from 0 to 1.

    def examples(self) -> list[dict[str, Any]]:
        return [record.x for record in self.records if record.x is not None]

    def failed(self, record: Record, error: InputError) -> Record:
        """The record, as one that could be read but not used."""
        return record._replace(x=None, y=None, error=placed(self.name, record, error))


def placed(name: str, record: Record, cause: object) -> InputError:
    return InputError(f"{name}, line {record.line}: {cause}")


def read_batches(
    files: Sequence[File], options: Options, *, encoding: str | None = None
) -> Iterator[Batch]:
    """The records of the files in turn. A batch never waits for input that has yet to arrive."""
    paths = [str(file.source) for file in files]
    known = all(path != "-" and os.path.isfile(path) for path in paths)
    sizes = [os.path.getsize(path) if known else 0 for path in paths]
    total = sum(sizes)
    before = 0
    for file, size in zip(files, sizes, strict=True):
        name = sources.name_of(file.source)
        own = options.changed(documents=file.options.documents, folder=file.options.folder)
        for found, end in parts_of(file._replace(options=own), encoding):
            while records := [with_example(name, record) for record in islice(found, BATCH)]:
                share = min(1.0, records[-1].offset / end) if end else 1.0
                yield Batch(name, records, (before + share * size) / total if total else None)
        before += size


def with_example(name: str, record: Record) -> Record:
    """The record, or a bad one if it is only a label."""
    if record.x is not None or record.error is not None:
        return record
    cause = (
        f"the label of {brief(record.id)} comes without its example; online-tk run joins the two"
    )
    return record._replace(y=None, error=placed(name, record, cause))


def usable(
    batches: Iterable[Batch], use: Callable[[Record], T], rejects: Rejects
) -> Iterator[tuple[Batch, Record, T]]:
    """Each record with what `use` makes of it. The bad ones, and those it refuses, are rejected."""
    for batch in batches:
        for record in batch.records:
            if record.error is not None:
                rejects(record.raw, record.error)
                continue
            try:
                result = use(record)
            except InputError as error:
                rejects(record.raw, placed(batch.name, record, error))
            else:
                yield batch, record, result
