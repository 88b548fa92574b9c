"""Parquet and workbooks, whose cells have types, read just as the same table is from CSV."""

from __future__ import annotations

import datetime
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from online_tk.io.formats import cells, columns, jsonl
from online_tk.io.formats.base import Options
from online_tk.io.formats.fields import listed
from online_tk.io.formats.rows import CellFault, Table
from online_tk.io.labels import Labels
from online_tk.io.records import Input, Record, record_from
from online_tk.utils.compression import check_expansion
from online_tk.utils.errors import InputError, brief, located, require

PREVIEW = 200  # Rows.
_MAX_DEPTH = 100
_BATCH = 256
_BUFFER = 1 << 16  # Without it, all of a row group is read at once.
_INDEX = re.compile(r"__index_level_[0-9]+__")  # pandas's row numbers, which in CSV have no name.

Sheet = list[list[Any]]


class TypedRows(Input):
    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name)
        self.options = options
        self._table = Table(options, {"delimiter": ",", "point": ".", "padded": False})
        self._labels = Labels(self._table, name)

    def lay_out(self, layout: columns.Layout, rows: Sequence[Sequence[Any]]) -> None:
        self._table.lay_out(layout, [list(map(cell_of, row)) for row in rows])

    def name_columns(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Lay out a table whose file says what its columns are called."""
        with located(self.name):
            self.lay_out(columns.named_layout(names, 0, self.options), rows)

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


def parquet_records(file: IO[bytes], name: str, options: Options) -> tuple[Iterator[Record], int]:
    """The records and their count. Each has the line that it would have in CSV."""
    arrow = require("pyarrow", "parquet")
    parquet = require("pyarrow.parquet", "parquet")

    def rows() -> Iterator[Any]:
        """The table, and then its rows."""
        try:
            yield (table := parquet.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False))
            for batch in table.iter_batches(_BATCH, use_threads=False):
                yield from zip(*(_values(arrow, column) for column in batch.columns), strict=True)
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{name} is damaged, or is not Parquet ({cause})") from None

    rest = rows()
    table = next(rest)
    names = ["" if _INDEX.fullmatch(name) else name for name in table.schema_arrow.names]
    first = list(islice(rest, PREVIEW))
    reader = TypedRows(name, options)
    reader.name_columns(names, first)
    found = (reader.record(row, i + 1, i) for i, row in enumerate(chain(first, rest), 1))
    return filter(None, found), table.metadata.num_rows


def _values(arrow: Any, column: Any) -> list[Any]:
    if arrow.types.is_float32(column.type):  # So that 0.1 does not become 0.10000000149.
        column = column.cast(arrow.string()).cast(arrow.float64())
    elif arrow.types.is_timestamp(column.type):  # Python's times have no nanoseconds.
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    return column.to_pylist()


def workbook_records(file: IO[bytes], name: str, options: Options) -> tuple[Iterator[Record], int]:
    """The records of the first sheet that has a header, or else any rows, and their count."""
    sheets = _sheets(file, name)
    if not sheets:
        return iter(()), 0

    def merit(title: str) -> int:
        rows = _texts(sheets[title])
        at = columns.find_header(rows, options, is_table=True)
        return 0 if at is None else min(2, columns.roles(columns.names_of(rows[at]), options))

    chosen = max(sheets, key=merit)
    rows = sheets.pop(chosen)
    reader = TypedRows(name, options)
    with located(f"{name}, sheet {brief(chosen)}"):
        layout = columns.layout_of(_texts(rows), options)
    if sheets:
        cause = f"reading the sheet {brief(chosen)}, and leaving out {listed(sheets)}"
        reader.warn(f"{cause}: to read another, save it as a file of its own", layout.start + 1)
    reader.lay_out(layout, rows[layout.start : PREVIEW])
    found = (reader.record(row, i, i) for i, row in enumerate(rows, 1) if i > layout.start)
    return filter(None, found), len(rows)


def _texts(rows: Sheet) -> list[columns.Row]:
    return [columns.trimmed([cell_of(value) for value in row]) for row in rows[:PREVIEW]]


def _sheets(file: IO[bytes], name: str) -> dict[str, Sheet]:
    """The visible sheets that hold anything."""
    calamine = require("python_calamine", "excel")
    sheets = {}
    try:
        if zipfile.is_zipfile(file):
            parts = zipfile.ZipFile(file).infolist()
            check_expansion(name, file.seek(0, 2), sum(part.file_size for part in parts))
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            is_shown = sheet.visible == calamine.SheetVisibleEnum.Visible
            if is_shown and sheet.typ == calamine.SheetTypeEnum.WorkSheet:
                sheets[sheet.name] = book.get_sheet_by_name(sheet.name).to_python(False)
    except calamine.PasswordError:
        raise InputError(f"{name} is a workbook with a password: save it without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is a damaged workbook, or another kind of file ({error}): unpack a zip "
            "archive, and for text give the format option"
        ) from None
    return {title: rows for title, rows in sheets.items() if rows}
