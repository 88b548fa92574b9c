"""The flags that say how to read, and reading files by them."""

from __future__ import annotations

import argparse
import errno
import math
import os
from collections.abc import Sequence
from typing import Any

from online_tk.cli.display import terminal
from online_tk.cli.options import values as flags
from online_tk.io import folders
from online_tk.streaming.rejects import Rejects
from online_tk.trees.sources.documents import KINDS
from online_tk.utils.errors import InputError

_REPORTED = 5  # Bad records that get a line of their own.
_KEPT = {
    "attributes": "the attributes of XML and HTML",
    "text": "the words between tags, and in comments and docstrings",
    "values": "the values of attributes, of JSON and of literals",
    "identifiers": "the names in code",
}


def add_options(
    parser: argparse.ArgumentParser,
    *,
    labels: bool = True,
    bad: str | None = "stop",
    parsers: bool = True,
) -> None:
    """`labels` adds the flags that change labels. `bad` is what bad records do by default.

    `parsers` adds the flags for documents, without which a saved model's own parser reads them.
    """
    add = parser.add_argument_group("reading").add_argument
    add(
        "--format",
        choices=folders.FORMATS,
        metavar="NAME",
        help=f"{', '.join(folders.FORMATS)} (default: by mark, header or ending)",
    )
    add("--encoding", metavar="NAME", help="such as latin-1 (default: UTF-8, or as a mark says)")
    add(
        "--columns",
        type=flags.names,
        metavar="A,B",
        help="the names of the columns of a table that has no header",
    )
    if bad is not None:
        add(
            "--bad-records",
            choices=["stop", "skip"],
            help=f"stop at a record that cannot be used, or skip and count it (default: {bad})",
        )
        add("--rejects", metavar="FILE", help="skip bad records, and append them to this file")
    add_record_options(parser, labels=labels)
    if parsers:
        add_document_options(parser)


def add_record_options(parser: argparse.ArgumentParser, *, labels: bool = True) -> None:
    """The flags that say what a record means, wherever it comes from."""
    add = parser.add_argument_group("records").add_argument
    repeated: dict[str, Any] = {"action": "append", "metavar": "NAME"}
    add(
        "--text-from",
        **repeated,
        help="the column or JSON key that holds the text, or a path such as data.body; "
        "may be repeated",
    )
    add(
        "--field",
        **repeated,
        dest="field_from",
        help="a further column to learn from: a text, category, number or tree; may be repeated",
    )
    add(
        "--label-from",
        **repeated,
        help="the column, JSON key or CoNLL comment that holds the label; or @file, @folder, "
        "@root, @document, @document:NAME. Repeat it for several columns of labels",
    )
    if labels:
        add(
            "--label-separator",
            metavar="TEXT",
            help="what stands between several labels of one record, such as '#' (default: , ; |)",
        )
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
            help="keep each label as it is written: NULL, 1.0 beside 1, or SVM-light's +1",
        )


def add_document_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("documents").add_argument
    add(
        "--document",
        choices=KINDS,
        metavar="KIND",
        help=f"each record carries a document of this kind: {', '.join(KINDS)}",
    )
    add(
        "--document-from",
        metavar="NAME",
        help="the column or JSON key that holds it (default: the kind's name, document or text; "
        "for json, the whole record)",
    )
    add("--language", metavar="NAME", help="of code, such as java (default: by the file's ending)")
    add(
        "--functions",
        action="store_true",
        default=None,
        help="make an example of each function in a source file",
    )
    for name, what in _KEPT.items():
        add(f"--{name}", action=argparse.BooleanOptionalAction, help=f"keep {what} (default: yes)")


def check_files(paths: Sequence[str]) -> None:
    """Refuse now what would otherwise fail when its turn came."""
    if list(paths).count("-") > 1:
        raise InputError("standard input can be read only once")
    for path in paths:
        if path != "-" and not folders.stands_for_many(path):
            os.stat(path)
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


def rejects_of(args: argparse.Namespace) -> Rejects:
    """What becomes of the bad records of a command that reads whole files."""
    if args.rejects is not None and args.bad_records == "stop":
        raise InputError("--rejects keeps skipped records, but --bad-records stop skips none")
    rejects = Rejects(
        skips=args.rejects is not None or args.bad_records == "skip",
        path=args.rejects,
        report=lambda error: terminal.say(f"skipped {terminal.explain(error)}"),
        first=_REPORTED,
        interval=math.inf,
    )
    try:
        rejects.try_writing()
    except OSError:
        raise InputError(f"--rejects {args.rejects} cannot be written") from None
    return rejects
