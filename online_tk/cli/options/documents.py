"""The flags that say how XML, HTML, JSON and code become trees."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from online_tk.cli.options import values as flags
from online_tk.io.folders import File
from online_tk.trees.sources.documents import KINDS, DocumentParser, changed
from online_tk.utils.errors import InputError

_KEPT = {
    "attributes": "the attributes of XML and HTML",
    "text": "the words between tags, and in comments and docstrings",
    "values": "the values of attributes, of JSON and of literals",
    "identifiers": "the names in code",
}


def add_options(parser: argparse.ArgumentParser) -> None:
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


def record_format(args: argparse.Namespace) -> str | None:
    """`--format` for a feed, where a kind of document can only mean what the records carry."""
    return None if args.format in KINDS else args.format


def parser_for(
    args: argparse.Namespace, saved: DocumentParser | None = None
) -> DocumentParser | None:
    """The parser that the flags ask for, if any. They cannot change how a model's makes trees."""
    asked: dict[str, Any] = {n: flags.given(args, n) for n in (*_KEPT, "language", "functions")}
    format = flags.given(args, "format")
    asked["format"] = flags.given(args, "document") or (format if format in KINDS else None)
    asked["on"] = flags.given(args, "document_from")
    asked = {name: value for name, value in asked.items() if value is not None}
    if saved is None:
        if "language" in asked:
            asked.setdefault("format", "code")
        if "on" in asked and "format" not in asked:
            raise InputError(f"--document-from needs --document, one of {', '.join(KINDS)}")
        return DocumentParser(**asked) if asked else None
    for name, value in asked.items():
        has = getattr(saved, name)
        if name != "on" and has not in (None, value):
            flag = f"--no-{name}" if value is False else f"--{name}"
            raise InputError(
                f"{flag} contradicts the model, which makes its trees with {name}={has}: "
                "leave the flag out, or start a new model"
            )
    return changed(saved, **asked)


def parser_among(steps: Sequence[Any]) -> DocumentParser | None:
    return next((step for step in steps if isinstance(step, DocumentParser)), None)


def common_parser(files: Sequence[File]) -> DocumentParser | None:
    """The parser of all these files, with the format and the language left open if they differ."""
    parsers = [file.options.documents for file in files if file.options.documents is not None]
    if not parsers:
        return None
    first = parsers[0]
    if any(parser.format != first.format for parser in parsers):
        return changed(first, format=None, language=None)
    if any(parser.language != first.language for parser in parsers):
        return changed(first, language=None)
    return first
