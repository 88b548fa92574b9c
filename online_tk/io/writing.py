"""Writing examples in a format that `read` reads, and a table with its answers."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import lzma
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from online_tk.io import detect, sources
from online_tk.io.formats import cells
from online_tk.io.formats.base import Example, Fault, Format, Header, Options
from online_tk.io.records import Record
from online_tk.trees.dependency import DependencyParse, is_spacy
from online_tk.trees.tree import Tree
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError, brief, check_choice, located
from online_tk.utils.lines import MAX_LINE

_NO_TABLE = Header(",", ["id", "text"], None)
_COMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115
}


def write(
    examples: Iterable[tuple[Any, Any]], target: sources.Source, *, format: str | None = None
) -> int:
    """Write `(x, y)` pairs as UTF-8, in constant memory, and return how many there were.

    A path is replaced only when all is written, so an error leaves the old file as it was.

    Parameters
    ----------
    examples
        Each `x` is a dict, a `Tree`, a dependency parse, bracketed text or raw text.
    target
        A path, compressed if it ends in `.gz`, `.bz2` or `.xz`; an open file; or `"-"` for
        standard output.
    format
        One of `read`'s. By default the path's ending decides.

    Examples
    --------
    >>> write([(Tree.parse("(S (N cats) (V purr))"), "fact")], "-", format="kelp")
    fact |BT:tree| (S(N(cats))(V(purr))) |ET|
    1
    """
    name = "standard output" if target == "-" else sources.name_of(target)
    format = format or detect.ENDINGS.get(sources.split_name(name)[1])
    if format is None:
        raise InputError(f"give the format for {name}: one of {', '.join(detect.FORMATS)}")
    writer = detect.FORMATS[check_choice("format", format, detect.FORMATS)](Options(), {})
    count = 0
    with opened(target) as put:
        for count, pair in enumerate(examples, 1):
            with located(f"{name}, example {count}"):
                put(_record(writer, pair))
    return count


def _record(writer: Format, pair: Any) -> bytes:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise InputError(f"expected a pair (x, y), found {brief(pair)}")
    text = writer.write(Example(_fields(pair[0]), pair[1]))
    try:
        record = text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the text is not valid Unicode: {brief(text)}") from None
    if b"\0" in record or len(record) > MAX_LINE:
        raise InputError(f"a record cannot hold a NUL character, or over {MAX_LINE >> 20} MiB")
    return record


def _fields(x: Any) -> dict[str, Any]:
    if isinstance(x, str):
        with contextlib.suppress(InputError):
            x = Tree.parse(x)
    if not isinstance(x, Mapping):
        if not isinstance(x, (Tree, str, DependencyParse)) and not is_spacy(x):
            raise InputError(f"expected a dict, a tree, a parse or text, found {brief(x)}")
        x = {"tree" if isinstance(x, Tree) else "text" if isinstance(x, str) else "parse": x}
    fields = {k: DependencyParse.from_spacy(v) if is_spacy(v) else v for k, v in x.items()}
    if isinstance(text := fields.get("tree"), str):
        fields["tree"] = Tree.parse(text)
    return fields


@contextlib.contextmanager
def opened(target: Any) -> Iterator[Callable[[bytes], object]]:
    """A function that writes UTF-8 to the target. A path is replaced only when all is written."""
    if not sources.is_path(target):
        file: Any = sys.stdout if target == "-" else target
        if not hasattr(file, "write"):
            raise InputError(f'expected a path, an open file or "-", found {brief(target)}')
        if target == "-" and hasattr(file, "buffer"):
            file.flush()
            file = file.buffer
        yield (lambda data: file.write(data.decode())) if sources.is_decoded(file) else file.write
        file.flush()
        return
    compress = _COMPRESSORS.get(os.path.splitext(target)[1].lower(), contextlib.nullcontext)
    with replacing(target) as file, compress(file) as stream:
        yield stream.write


class ExtendedTable:
    """A table written back with more columns, safe to open in a spreadsheet.

    It has the columns of the first record, or `id` and `text` if that is not a table's row. The
    delimiter is that record's if it is among the `delimiters`, or else the first of them.
    """

    def __init__(self, delimiters: str) -> None:
        self._delimiters = delimiters
        self._header: Header | None = None

    def rows(self, record: Record, added: Mapping[str, object]) -> list[list[str]]:
        """The record's row with these cells after its own. The first comes under the header."""
        header = record.header or _NO_TABLE
        rows = []
        if self._header is None:
            self._header = header
            rows.append([*header.titles, *(_unused(name, header.titles) for name in added)])
        elif _names(header.titles) != _names(self._header.titles):
            raise InputError(
                f"one table cannot hold the columns {brief(header.titles)} under "
                f"{brief(self._header.titles)}: give one file at a time"
            )
        rows.append([*_cells_of(record), *map(self._text, added.values())])
        return [list(map(cells.harmless, row)) for row in rows]

    def line(self, row: list[str]) -> str:
        own = (self._header or _NO_TABLE).delimiter
        delimiter = own if own in self._delimiters else self._delimiters[0]
        return delimiter.join(map(cells.quote, row)) + "\n"

    def _text(self, value: object) -> str:
        if isinstance(value, float):
            point = self._header.point if self._header else None
            return f"{value:.9g}".replace(".", point or ".")
        return "" if value is None else str(value)


def _cells_of(record: Record) -> list[str]:
    """As many cells as the header has, even of a bad row."""
    if record.header is None:
        text = (record.x or {}).get("text")
        return ["" if record.id is None else str(record.id), text or record.raw]
    delimiter, titles, _ = record.header
    try:
        row = cells.split_loosely(record.raw, delimiter)
    except Fault:
        row = [record.raw]
    last = len(titles) - 1
    row[last:] = [delimiter.join(row[last:]) if any(row[last + 1 :]) else "".join(row[last:])]
    return row + [""] * (len(titles) - len(row))


def _names(titles: list[str]) -> list[str]:
    return [title.lower() for title in titles]


def _unused(name: str, titles: list[str]) -> str:
    """A table may have been through this before."""
    choices = [name, *(f"{name}_{number}" for number in range(2, len(titles) + 2))]
    return next(choice for choice in choices if choice not in _names(titles))
