"""CSV and TSV, as spreadsheets and scripts save them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from online_tk.io.formats import cells, columns
from online_tk.io.formats.base import Example, Fault, Options, is_filler, label_texts
from online_tk.io.formats.rows import CellFault, Table
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import MAX_LINE, Line

DELIMITERS = "\t|;,"  # The rarer in a text, the earlier.
_PATIENCE = 1_000  # Lines, after which an open quote is looked into.
_TOO_LONG = f"a quoted cell is longer than {MAX_LINE >> 20} MiB, the limit, or is never closed"


def rows_of(texts: Sequence[str], delimiter: str, count: int | None = None) -> list[columns.Row]:
    return [columns.trimmed(row) for _, row in islice(cells.rows_in(texts, delimiter), count)]


def header_delimiter(
    texts: Sequence[str], options: Options, delimiters: str = DELIMITERS, *, is_table: bool = False
) -> str | None:
    """The delimiter with which these lines have a header: the plainest, and then the earliest."""
    merits = {}
    for delimiter in reversed(delimiters):
        rows = rows_of(texts, delimiter, 2 * columns.MAX_TITLE)
        if (at := columns.find_header(rows, options, is_table=is_table)) is not None:
            roles = columns.roles(columns.names_of(rows[at]), options)
            merits[delimiter] = (roles > 1, len(rows[at]) > 1, -at, len(rows[at]))
    return max(merits, key=merits.__getitem__, default=None)


def has_open_header(texts: Sequence[str], options: Options) -> bool:
    """Whether these lines are only the start of a header, one of whose names has a line break."""
    delimiter = header_delimiter(texts, options)
    if delimiter is None or len(rows_of(texts, delimiter)) > 1:
        return False
    return cells.ends_open("\n".join(texts), delimiter)


def _even_delimiter(texts: Sequence[str], options: Options, delimiters: str) -> str:
    """The delimiter that cuts most rows into as many cells, which the options may have named."""

    def merit(delimiter: str) -> tuple[bool, bool, float]:
        rows = [row for _, row in cells.rows_in(texts, delimiter) if any(row)] or [[]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        return width == len(options.columns or ()), width > 1, count / len(rows)

    return max(delimiters, key=merit)


class Csv(Table):
    """Cells are as written, unless the first row has spaces around its own, as typed tables do."""

    delimiters = DELIMITERS

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._fields: list[Any] | None = None  # Those of the first example written.

    def preview(self, texts: Sequence[str]) -> None:
        options = self.options
        delimiter = None
        if options.columns is None:
            delimiter = header_delimiter(texts, options, self.delimiters, is_table=True)
        lines = [text for text in texts if not is_filler(text)]
        delimiter = delimiter or _even_delimiter(lines, options, self.delimiters)
        rows = rows_of(texts, delimiter)
        layout = columns.layout_of(rows, options)
        starts = [0, *(end for end, _ in cells.rows_in(texts, delimiter))]
        first = texts[starts[layout.start - (layout.has_header and options.columns is None)]]
        self.state.update(delimiter=delimiter, skip=starts[layout.start])
        self.state["padded"] = _is_padded(first, delimiter)
        if delimiter == ",":
            self.state["point"] = "."
        elif any(cells.has_decimal_comma(cell) for row in rows[layout.start :] for cell in row):
            self.state["point"] = ","
        self.lay_out(layout, rows[layout.start :])

    def frame(self, line: Line) -> Iterator[list[Line]]:
        """A row goes on while a quote is open. If that was a stray one, each line stands alone."""
        if self.state.get("skip"):
            self.state["skip"] -= 1
            yield from [[line]] if line.fault else []
            return
        lines = self._open
        lines.append(line)
        text = f'"{line.text}' if len(lines) > 1 or self.state.get("too_long") else line.text
        goes_on = not line.cut and cells.ends_open(text, self.state["delimiter"])
        is_full = len(lines) > 1 and line.offset - lines[0].offset > MAX_LINE
        is_stray = len(lines) > 1 and not self.state.get("too_long") and self._is_stray(goes_on)
        if goes_on and not is_full and not is_stray:
            return
        self._open = []
        if is_stray:
            yield from ([each] for each in lines[:-1])
            yield from self.frame(line)
        elif is_full or self.state.get("too_long"):
            self.state["too_long"] = goes_on
            yield [lines[0]._replace(fault=_TOO_LONG), *lines[1:]]
        else:
            if len(lines) > 1 and self._have_all_tabs(lines) and lines[0].ending == line.ending:
                self.warn(
                    "a quoted cell runs over lines that would each make a row: if the quotes are "
                    "part of the text, save the table with quoting, or as JSON Lines"
                )
            yield lines

    def flush(self) -> Iterator[list[Line]]:
        lines = self._open
        self._open = []
        if lines and self.state.get("too_long"):
            yield [lines[0]._replace(fault=_TOO_LONG), *lines[1:]]
        else:
            yield from ([line] for line in lines)

    def _is_stray(self, goes_on: bool) -> bool:
        """Whether the lines since a quote opened show that it did not open a cell."""
        lines = self._open
        if "unquoted" in self.state and self._have_all_tabs([lines[0], lines[-1]]):
            return True
        if goes_on:
            return len(lines) == _PATIENCE and 2 * sum(map(self._is_row, lines)) > len(lines)
        try:
            row = cells.split(self.join(lines), self.state["delimiter"])
        except Fault:
            return True
        return len(row) != len(self.state["columns"]) and self._have_all_tabs(lines)

    def _is_row(self, line: Line) -> bool:
        """Whether a line has all the cells of a row, and no label but one that is known."""
        row = line.text.split(self.state["delimiter"])
        if len(row) != len(self.state["columns"]):
            return False
        if not self.labels:
            return len(row) > 2 or "\t" in line.text
        return all(not cell or cell in self.options.spellings for cell in self.label_cells(row))

    def _have_all_tabs(self, lines: list[Line]) -> bool:
        tabs = len(self.state["columns"]) - 1
        if self.state["delimiter"] != "\t" or not tabs:
            return False
        return all(line.text.count("\t") == tabs for line in lines)

    def join(self, lines: list[Line]) -> str:
        breaks = [line.ending if "\n" in line.ending else "\n" for line in lines[:-1]]
        return "".join([line.text + end for line, end in zip(lines, [*breaks, ""], strict=True)])

    def parse(self, text: str) -> Example | None:
        if self.state["delimiter"] == "\t" and cells.has_stray_quote(text, "\t"):
            self.state["unquoted"] = True
        row = cells.split_loosely(text, self.state["delimiter"])
        try:
            return self.row_example(row)
        except CellFault as fault:
            raise Fault(str(fault), cells.offset_of(text, row, fault.offset)) from None

    def write(self, example: Example) -> str:
        x = dict(example.x or {}) | ({} if example.id is None else {"id": example.id})
        delimiter = self.delimiters[-1]
        header = ""
        if self._fields is None:
            names = ["label", *x]
            if len({str(name).strip().lower() for name in names} - {""}) < len(names):
                raise InputError(f"columns need names that differ in any case, not {brief(names)}")
            self._fields = list(x)
            header = delimiter.join(cells.write_cell(name, typed=False) for name in names) + "\n"
        if new := [name for name in x if name not in self._fields]:
            raise InputError(f"the first example has no field {brief(new[0])}: try JSON Lines")
        label = None if example.y is None else ",".join(label_texts(example.y))
        row = [cells.write_cell(label, typed=False)] + [
            cells.write_cell(x.get(name), typed=name not in ("id", "text", "tree"))
            for name in self._fields
        ]
        line = delimiter.join(row)
        if not any(row):
            raise InputError("a row cannot be empty")
        return f"{header}{line}\n"


class Tsv(Csv):
    delimiters = "\t"


def _is_padded(text: str, delimiter: str) -> bool:
    """Whether a row has spaces around a cell, outside any quotes."""
    return any(cell != cell.strip() for cell in "".join(text.split('"')[::2]).split(delimiter))
