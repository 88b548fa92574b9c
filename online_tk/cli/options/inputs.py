"""The flags that say how to read, and reading files by them."""

from __future__ import annotations

import argparse
import contextlib
import errno
import math
import os
from collections.abc import Iterator, Sequence

from online_tk.cli.display import terminal
from online_tk.cli.options.flags import Flags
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
    add = Flags(parser, "reading")
    formats = f"{', '.join(folders.FORMATS)} (default: by mark, header or ending)"
    add("--format NAME", formats, choices=folders.FORMATS)
    add("--encoding NAME", "such as latin-1 (default: UTF-8, or as a mark says)")
    add("--columns A,B", "the names of the columns of a table that has no header")
    if bad is not None:
        help = f"stop at a record that cannot be used, or skip and count it (default: {bad})"
        add("--bad-records stop|skip", help, choices=["stop", "skip"])
        add("--rejects FILE", "skip bad records, and append them to this file")
    add_record_options(parser, labels=labels)
    if parsers:
        add_document_options(parser)


def add_record_options(parser: argparse.ArgumentParser, *, labels: bool = True) -> None:
    """The flags that say what a record means, wherever it comes from."""
    add = Flags(parser, "records")
    add("--text-from NAME...", "the column or JSON key of the text, or a path such as data.body")
    add("--field NAME...", "a text, category, number or tree to learn from too", dest="field_from")
    add(
        "--label-from NAME...",
        "the column, key or comment of the label; or @file, @folder, @root, @document[:NAME]",
    )
    if labels:
        add("--label-separator TEXT", "what stands between a record's labels (default: , ; |)")
        add("--label-before TEXT", "cut each label at this separator: with ':', HUM:ind is HUM")
        add("--positive LABEL...", "this label is True and all others are False")
        add("--literal-labels", "keep each label as written, such as NULL or +1", default=None)


def add_document_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser, "documents")
    add("--document KIND", f"each record carries a document: {', '.join(KINDS)}", choices=KINDS)
    add(
        "--document-from NAME",
        "its column or key (default: the kind's name, document or text; for json, the record)",
    )
    add("--language NAME", "of code, such as java (default: by the file's ending)")
    add("--functions", "make an example of each function in a source file", default=None)
    for name, what in _KEPT.items():
        add(f"--[no-]{name}", f"keep {what} (default: yes)")


def add_output_options(add: Flags, help: str) -> None:
    add("-o/--output FILE", f"{help} (default: standard output)", default="-")
    add("--overwrite", "replace the output if it exists")


@contextlib.contextmanager
def reading(args: argparse.Namespace, paths: Sequence[str]) -> Iterator[Rejects]:
    """The frame of a command that reads these files: nothing that it writes may be in the way."""
    check_files(paths)
    given = vars(args)
    used = [*paths, given.get("model")]
    for name in ("output", "html", "rejects"):
        path = given.get(name)
        check_apart(f"--{name}", path, used)
        if name != "rejects" and path not in (None, "-"):
            check_free(f"--{name}", str(path), args.overwrite)
        used.append(path)
    rejects = rejects_of(args)
    yield rejects
    terminal.say_skipped(rejects)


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


def check_free(flag: str, path: str, overwrite: bool) -> None:
    if os.path.isfile(path) and not overwrite:
        raise InputError(f"{path} exists: add --overwrite to replace it")
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError(f"{flag} {path} must name a file in a folder that exists")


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
