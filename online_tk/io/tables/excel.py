"""Excel and OpenDocument workbooks, through python-calamine, which holds a sheet in memory."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from typing import IO, Any

from online_tk.io.formats import columns
from online_tk.io.formats.base import Options
from online_tk.io.formats.fields import listed
from online_tk.io.records import Record
from online_tk.io.tables.typed import PREVIEW, TypedRows, cell_of
from online_tk.utils.compression import check_expansion
from online_tk.utils.errors import InputError, brief, require

Sheet = list[list[Any]]


def records(file: IO[bytes], name: str, options: Options) -> tuple[Iterator[Record], int]:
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
    try:
        layout = columns.layout_of(_texts(rows), options)
    except InputError as error:
        raise InputError(f"{name}, sheet {brief(chosen)}: {error}") from None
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
