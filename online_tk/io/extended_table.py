"""A table written back with more columns, safe to open in a spreadsheet."""

from __future__ import annotations

from collections.abc import Mapping

from online_tk.io.formats import cells
from online_tk.io.formats.base import Fault, Header
from online_tk.io.records import Record
from online_tk.utils.errors import InputError, brief

_NO_TABLE = Header(",", ["id", "text"], None)


class ExtendedTable:
    """Gives the rows of one table, whose columns are those of the first record.

    A record that is not a table's row has the columns `id` and `text`. The delimiter is the first
    record's if that is among the `delimiters`, or else the first of them.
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
