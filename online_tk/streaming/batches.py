"""Reading files as batches of records, in which a bad record keeps its place."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from online_tk.io import sources
from online_tk.io.documents import whole_records
from online_tk.io.folders import File
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record
from online_tk.utils.errors import InputError, brief

BATCH = 256
_SAMPLE = 20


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
    files: Sequence[File],
    options: Callable[[bytes | None], Options],
    *,
    encoding: str | None = None,
    is_label: Callable[[str], bool] | None = None,
) -> Iterator[Batch]:
    """The records of the files in turn. A batch never waits for input that has yet to arrive.

    `options` gives the reader's options for a file that starts with the given bytes, or with None
    for one that may have any field. `is_label` tells plain text from labelled text, for a caller
    who knows what the labels can be.
    """

    def options_for(file: File, start: bytes | None) -> Options:
        return options(start).changed(documents=file.options.documents, folder=file.options.folder)

    def reader_for(file: File, name: str, start: bytes, encoding: str | None) -> Reader:
        chosen = options_for(file, start)
        if file.format is None and is_label is not None:
            trial = Reader(name, encoding=encoding, options=chosen, quiet=True)
            if _only_looks_labelled(trial, start, is_label):
                return Reader(name, format="text", encoding=encoding, options=chosen)
        return Reader(name, format=file.format, encoding=encoding, options=chosen)

    paths = [str(file.source) for file in files]
    known = all(path != "-" and os.path.isfile(path) for path in paths)
    sizes = [os.path.getsize(path) if known else 0 for path in paths]
    total = sum(sizes)
    before = 0
    for file, path, size in zip(files, paths, sizes, strict=True):
        if path == "-" and sys.stdin is None:
            raise InputError("standard input is closed")
        parts: Iterator[tuple[str, list[Record], float]]
        if file.whole:
            chosen = options_for(file, None if file.format == "json" else b"")
            found = whole_records(file._replace(options=chosen), encoding)
            parts = ((sources.name_of(path), records, size) for records in _in_batches(found))
        else:
            parts = _file_batches(path, encoding, functools.partial(reader_for, file))
        for name, records, taken in parts:
            yield Batch(name, records, min(1.0, (before + taken) / total) if total else None)
        before += size


def _in_batches(found: Iterator[Record]) -> Iterator[list[Record]]:
    while records := list(islice(found, BATCH)):
        yield records


def _only_looks_labelled(trial: Reader, start: bytes, is_label: Callable[[str], bool]) -> bool:
    """Whether the lines are read as a label and a text, though none starts with a label."""
    words = []
    with contextlib.suppress(InputError):  # The real reader will meet the fault, and report it.
        words = [record.y for record in islice(trial.records([start]), _SAMPLE)]
    if not words or trial.format != "labelled":
        return False
    return not any(isinstance(word, tuple) or (word and is_label(word)) for word in words)


def _file_batches(
    path: str, encoding: str | None, reader_for: Callable[[str, bytes, str | None], Reader]
) -> Iterator[tuple[str, list[Record], float]]:
    name = sources.name_of(path)
    with contextlib.nullcontext(path) if path == "-" else open(path, "rb") as source:
        chunks = filter(None, sources.chunks(source))
        chunk = next(chunks, b"")
        reader = reader_for(name, chunk, None if sources.is_decoded(source) else encoding)
        expanded = 0
        while True:
            expanded += len(chunk)
            stored = 0 if isinstance(source, str) or not source.seekable() else source.tell()
            found = reader.feed(chunk) if chunk else reader.finish()
            while records := [with_example(name, record) for record in islice(found, BATCH)]:
                yield name, records, stored * records[-1].offset / max(expanded, 1)
            if not chunk:
                return
            chunk = next(chunks, b"")


def with_example(name: str, record: Record) -> Record:
    """The record, or a bad one if it is only a label."""
    if record.x is not None or record.error is not None:
        return record
    cause = (
        f"the label of {brief(record.id)} comes without its example; online-tk run joins the two"
    )
    return record._replace(y=None, error=placed(name, record, cause))
