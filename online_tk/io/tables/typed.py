"""Rows whose cells have types, read just as the same table is from CSV."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from typing import Any

from online_tk.io.formats import cells, columns, jsonl
from online_tk.io.formats.base import Options
from online_tk.io.formats.rows import CellFault, Table
from online_tk.io.labels import Labels
from online_tk.io.records import Input, Record, record_from
from online_tk.utils.errors import InputError

PREVIEW = 200  # Rows.
_MAX_DEPTH = 100


class TypedRows(Input):
    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name)
        self._table = Table(options, {"delimiter": ",", "point": ".", "padded": False})
        self._labels = Labels(self._table, name)

    def lay_out(self, layout: columns.Layout, rows: Sequence[Sequence[Any]]) -> None:
        self._table.lay_out(layout, [list(map(cell_of, row)) for row in rows])

    def name_columns(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Lay out a table whose file says what its columns are called."""
        try:
            self.lay_out(columns.named_layout(names, 0, self._table.options), rows)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def record(self, values: Sequence[Any], line: int, offset: int) -> Record | None:
        """The record in a row, whose raw text is a row of CSV. None if the row holds no example."""
        row = list(map(cell_of, values))
        raw = ",".join(cells.quote(c if isinstance(c, str) else jsonl.dumps(c)) for c in row)
        try:
            example = self._table.row_example(row)
            found = example and self._labels.applied(example)
        except InputError as error:
            column = f", column {error.offset + 1}" if isinstance(error, CellFault) else ""
            error = InputError(f"{self.place(line)}{column}: {error}")
            return record_from(error, raw, line, offset, self._table.header())
        finally:
            self.pass_on_warnings(self._table, line)
        return found and record_from(found, raw, line, offset, self._table.header())


def cell_of(value: Any) -> Any:
    """The text that CSV has for a value. A list or a dict stays one."""
    value = _plain(value, _MAX_DEPTH)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return value if isinstance(value, list | dict) else "" if value is None else str(value)


def _plain(value: Any, depth: int) -> Any:
    """The value as JSON can hold it."""
    match value:
        case str() | int() | None:
            return value
        case float():
            return value if math.isfinite(value) else None
        case list() | tuple() if depth:
            return [_plain(item, depth - 1) for item in value]
        case dict() if depth:
            return {str(key): _plain(item, depth - 1) for key, item in value.items()}
        case list() | dict():
            return value
        case bytes():  # Some programs keep text so. A picture has no text.
            text = value.decode(errors="replace")
            return None if "\ufffd" in text or "\0" in text else text
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value)
