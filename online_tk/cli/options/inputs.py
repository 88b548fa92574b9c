"""The flags that say how to read, and reading files by them."""

from __future__ import annotations

import argparse
import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from online_tk.cli.labels import FLAGS, Labels
from online_tk.cli.options import values as flags
from online_tk.errors import InputError, brief
from online_tk.io import detect, sources
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record

BATCH = 256
_SAMPLE = 20


def add_options(parser: argparse.ArgumentParser, *, labels: bool = True, bad: str = "stop") -> None:
    """`labels` adds the flags that change labels; `bad` says what bad records do by default."""
    add = parser.add_argument_group("reading").add_argument
    add(
        "--format",
        choices=list(detect.FORMATS),
        metavar="NAME",
        help=f"{', '.join(detect.FORMATS)} (default: detected)",
    )
    add("--encoding", metavar="NAME", help="such as latin-1 (default: UTF-8, or as a mark says)")
    add(
        "--columns",
        type=flags.names,
        metavar="A,B",
        help="the names of the columns of a table that has no header",
    )
    add("--text-from", metavar="NAME", help="the column or JSON key that holds the raw text")
    add(
        "--label-from",
        metavar="NAME",
        help="the column, JSON key or CoNLL comment that holds the label; "
        "or @file, @document, @document:NAME",
    )
    if labels:
        add(
            "--label-before",
            metavar="TEXT",
            help="cut each label at this separator: with ':', HUM:ind is HUM",
        )
        add(
            "--positive",
            action="append",
            metavar="LABEL",
            help="this label is True and all others are False; may be repeated",
        )
        add(
            "--literal-labels",
            action="store_true",
            default=None,
            help="keep SVM-light's 1, +1 and -1 as text, as for classes 1, 2, 3",
        )
    add(
        "--bad-records",
        choices=["stop", "skip"],
        help=f"stop at a record that cannot be used, or skip and count it (default: {bad})",
    )
    add("--rejects", metavar="FILE", help="skip bad records, and append them to this file")


def labels_of(args: argparse.Namespace) -> Labels:
    return Labels(*(flags.given(args, name) for name in FLAGS))


def options_of(args: argparse.Namespace, **changes: Any) -> Options:
    """The reader's options. A dependency parse stays one, unless `changes` has a `view`."""
    chosen: dict[str, Any] = {
        "label": labels_of(args) or None,
        "label_from": args.label_from,
        "text_from": args.text_from,
        "columns": args.columns,
        "view": None,
    }
    return Options(**chosen | changes)


def check_files(paths: Sequence[str]) -> None:
    """Refuse now what would otherwise fail when its turn came."""
    if list(paths).count("-") > 1:
        raise InputError("standard input can be read only once")
    for path in paths:
        if path != "-":
            os.stat(path)
            if os.path.isdir(path):
                raise IsADirectoryError(errno.EISDIR, "this is a folder; name its files", path)
            if not os.access(path, os.R_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def check_apart(flag: str, path: str | None, others: Sequence[str | None]) -> None:
    """Refuse to write, as `flag`, a file that the command also uses for something else."""
    for other in others:
        if path not in (None, "-") and other not in (None, "-") and _same(str(path), str(other)):
            raise InputError(f"{flag} {path} is a file that this command also uses: name another")


def check_output(args: argparse.Namespace, read: Sequence[str]) -> None:
    """For a command with `--output` and `--overwrite`, which reads these files."""
    check_files(read)
    check_apart("--output", args.output, read)
    check_apart("--rejects", args.rejects, [*read, args.output])
    if args.output != "-" and os.path.isfile(args.output) and not args.overwrite:
        raise InputError(f"{args.output} exists: add --overwrite to replace it")


def _same(a: str, b: str) -> bool:
    if os.path.exists(a) and os.path.exists(b):
        return os.path.isfile(a) and os.path.samefile(a, b)
    return os.path.realpath(a) == os.path.realpath(b)


class Batch(NamedTuple):
    """Records that arrived together. Each has an `x` or an `error`."""

    name: str
    records: list[Record]
    done: float | None  # About how much of all the input has been read, from 0 to 1.

    def failed(self, record: Record, error: InputError) -> Record:
        """The record, as one that could be read but not used."""
        return record._replace(x=None, y=None, error=placed(self.name, record, error))


def placed(name: str, record: Record, cause: object) -> InputError:
    return InputError(f"{name}, line {record.line}: {cause}")


def batches(
    paths: Sequence[str],
    args: argparse.Namespace,
    options: Callable[[bytes], Options],
    is_label: Callable[[str], bool] | None = None,
) -> Iterator[Batch]:
    """The records of the files in turn. A batch never waits for input that has yet to arrive.

    `options` gives the reader's options for a file that starts with the given bytes. `is_label`
    tells plain text from labelled text, for a caller who knows what the labels can be.
    """

    def reader_for(name: str, start: bytes, encoding: str | None) -> Reader:
        format, chosen = args.format, options(start)
        if format is None and is_label is not None:
            trial = Reader(name, encoding=encoding, options=chosen)
            words = []
            with contextlib.suppress(InputError):  # The real reader will see more, and say.
                words = [record.y for record in islice(trial.records([start]), _SAMPLE)]
            if (
                words
                and trial.format == "labelled"
                and not any(isinstance(word, tuple) or (word and is_label(word)) for word in words)
            ):
                format = "text"
        return Reader(name, format=format, encoding=encoding, options=chosen)

    known = all(path != "-" and os.path.isfile(path) for path in paths)
    sizes = [os.path.getsize(path) if known else 0 for path in paths]
    total = sum(sizes)
    for number, path in enumerate(paths):
        before = sum(sizes[:number])
        for name, records, taken in _file_batches(path, args.encoding, reader_for):
            yield Batch(name, records, min(1.0, (before + taken) / total) if total else None)


def _file_batches(
    path: str, encoding: str | None, reader_for: Callable[[str, bytes, str | None], Reader]
) -> Iterator[tuple[str, list[Record], float]]:
    name = sources.name_of(path)
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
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
