"""The records of a file that is read whole: a document, its functions, or a text."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from online_tk.io import sources
from online_tk.io.folders import File
from online_tk.io.formats import label_lists
from online_tk.io.formats.base import IMPLIED, Example, Format, Options
from online_tk.io.implied import with_implied_label
from online_tk.io.labels import Labels
from online_tk.io.records import Record
from online_tk.trees.sources import json
from online_tk.trees.sources.builder import MAX_BYTES, DocumentError, decoded
from online_tk.trees.sources.documents import functions_of, tree_of
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc


def whole_records(file: File, encoding: str | None) -> Iterator[Record]:
    """A file that cannot be read or parsed is one bad record, whose raw text is its path."""
    options = file.options
    # A name that is not valid Unicode could be neither printed nor saved.
    name = os.fsencode(sources.name_of(file.source)).decode(errors="backslashreplace")
    if options.label_from not in (None, *IMPLIED) and file.format != "json":
        raise InputError(
            f"{name}: {file.format or 'a text'} has no field {brief(options.label_from)} "
            f"to take the label from; there are {', '.join(IMPLIED)}"
        )
    try:
        for line, example in _examples(_content(file.source, encoding), name, options):
            example = with_implied_label(example, name, options)
            y = Labels(Format(options, {})).of(example)
            yield Record(example.x, y, example.id, str(example.id), line, 0)
    except (InputError, OSError) as error:
        shown = name if name.isprintable() else repr(name)
        cause = str(getattr(error, "strerror", error)).removeprefix(name).lstrip(": ")
        joint = ", " if isinstance(error, DocumentError) else ": "
        yield Record(None, None, name, name, 1, 0, InputError(f"{shown}{joint}{cause}"))


def _content(source: sources.Source, encoding: str | None) -> str | bytes:
    """Text if the encoding is known, and otherwise bytes, which may declare their own."""
    data = bytearray()
    for chunk in sources.chunks(source):
        data += chunk
        if len(data) > MAX_BYTES:
            raise InputError(f"the document is larger than {MAX_BYTES >> 20} MiB, the limit")
    encoding = "utf-8" if sources.is_decoded(source) else encoding
    return decoded(bytes(data), encoding) if encoding else bytes(data)


def _examples(content: str | bytes, name: str, options: Options) -> Iterator[tuple[int, Example]]:
    """Each example with its line."""
    parser = options.documents
    if parser is None:
        text = nfc(decoded(content).strip())
        yield 1, Example({"id": name, "text": text}, None, name)
    elif parser.functions:
        for function in functions_of(parser, content):
            id = f"{name}:{function.line}:{function.name}".removesuffix(":")
            yield function.line, Example({"id": id, "tree": function.tree}, None, id)
    elif options.label_from not in (None, *IMPLIED):
        value: Any = json.load(content)
        label = value.pop(options.label_from, None) if isinstance(value, dict) else None
        y = label_lists.from_value(label)
        yield (
            1,
            Example(
                {"id": name, "tree": tree_of(parser, content if isinstance(value, str) else value)},
                y,
                name,
            ),
        )
    else:
        yield 1, Example({"id": name, "tree": tree_of(parser, content)}, None, name)
