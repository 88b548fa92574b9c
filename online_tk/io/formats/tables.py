"""CSV and TSV, as spreadsheets and scripts save them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from online_tk.io.formats import cells, columns, label_lists
from online_tk.io.formats.base import IMPLIED, Example, Fault, Format, Header, Options, label_texts
from online_tk.io.formats.jsonl import example_of, other_text_key
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import MAX_LINE, Line

MAX_ROW_LINES = 1_000


class Csv(Format):
    """Cells are as written, unless the first row has spaces around its own, as typed tables do."""

    has_names = True
    delimiters = ",;\t"

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._fields: list[Any] | None = None  # Those of the first example written.

    def preview(self, texts: Sequence[str]) -> None:
        layout = columns.find_layout(texts, self.delimiters, self.options)
        self.state["skip"] = layout.skip
        self.state["titles"] = list(layout.titles or layout.columns)
        self.state.update(delimiter=layout.delimiter, columns=layout.columns, header=layout.header)
        first = texts[layout.skip - layout.header : layout.skip - layout.header + 1]
        self.state["padded"] = any(_is_padded(text, layout.delimiter) for text in first)
        rows = (columns.row_of(text, layout.delimiter) for text in texts[layout.skip :])
        if layout.delimiter == ",":
            self.state["point"] = "."
        elif any(cells.has_decimal_comma(cell) for row in rows for cell in row):
            self.state["point"] = ","

    def header(self) -> Header:
        titles = self.state.get("titles", self.state["columns"])
        return Header(self.state["delimiter"], titles, self.state.get("point"))

    def frame(self, line: Line) -> Iterator[list[Line]]:
        if self.state.get("skip"):
            self.state["skip"] -= 1
            return iter([[line]] if line.fault else [])
        return self._frame(deque([line]))

    def flush(self) -> Iterator[list[Line]]:
        while self._open:
            first, *rest = self._open
            self._open = []
            yield [first]
            yield from self._frame(deque(rest))

    def _frame(self, waiting: deque[Line]) -> Iterator[list[Line]]:
        """A row goes on while a quote is open. If that ends badly, its first line stands alone."""
        while waiting:
            line = waiting.popleft()
            rows = self._open
            rows.append(line)
            text = line.text if len(rows) == 1 else f'"{line.text}'
            goes_on = not line.cut and columns.ends_open(text, self.state["delimiter"])
            small = len(rows) < MAX_ROW_LINES and line.offset - rows[0].offset < MAX_LINE
            # In a file that is known not to quote its cells, a whole row is never part of one.
            apart = len(rows) > 1 and "unquoted" in self.state and self._are_rows([rows[0], line])
            if goes_on and small and not apart:
                continue
            self._open = []
            if len(rows) > 1 and (goes_on or apart or not self._fits(self.join(rows))):
                waiting.extendleft(reversed(rows[1:]))
                del rows[1:]
            if len(rows) > 1 and self._are_rows(rows) and rows[0].ending == line.ending:
                self.warn(
                    "a quoted cell runs over lines that would each make a row: if the quotes are "
                    "part of the text, save the table with quoting, or as JSON Lines"
                )
            yield rows

    def _are_rows(self, lines: list[Line]) -> bool:
        """Whether each line has the tabs of a whole row of TSV."""
        tabs = len(self.state["columns"]) - 1
        if self.state["delimiter"] != "\t" or not tabs:
            return False
        return all(line.text.count("\t") == tabs for line in lines)

    def _fits(self, text: str) -> bool:
        try:
            self._row(text)
        except Fault:
            return False
        return True

    def join(self, lines: list[Line]) -> str:
        breaks = [line.ending if "\n" in line.ending else "\n" for line in lines[:-1]]
        return "".join([line.text + end for line, end in zip(lines, [*breaks, ""], strict=True)])

    def _label_column(self) -> str | None:
        if self.options.label_from not in (None, *IMPLIED):
            return str(self.options.label_from).lower()
        return next((name for name in columns.LABELS if name in self.state["columns"]), None)

    def _row(self, text: str) -> list[str]:
        """The cells, which may stop before columns that only pass through. A blank row has none."""
        delimiter = self.state["delimiter"]
        width = len(self.state["columns"])
        row = cells.split_loosely(text, delimiter)
        if not any(map(str.strip, row)):
            return []
        cause = f"expected {width} columns, found {len(row)}"
        for index in range(width, len(row)):
            if row[index].strip():
                hint = f"put a cell that holds {delimiter!r} in quotes"
                raise Fault(f"{cause}: {hint}", cells.offset_of(text, row, index))
        if len(row) < width and not self._may_stop_after(len(row)):
            raise Fault(cause, len(text))
        return row[:width]

    def _may_stop_after(self, count: int) -> bool:
        names = self.state["columns"]
        content = {"tree", *columns.TEXTS, (self.options.text_from or "text").lower()}
        needed = {*content, self._label_column()}
        return not content.isdisjoint(names[:count]) and needed.isdisjoint(names[count:])

    def parse(self, text: str) -> Example | None:
        names = self.state["columns"]
        if self.state["delimiter"] == "\t" and cells.has_stray_quote(text, "\t"):
            self.state["unquoted"] = True
        row = self._row(text)
        # After `cat`, the header comes again.
        if not row or (self.state["header"] and self._is_header(row)):
            return None
        if len(row) < len(names):
            self.warn("a row has fewer cells than the header: the missing ones are read as empty")
        label = self._label_column()
        fields = {}
        for index, (name, cell) in enumerate(zip_longest(names, row, fillvalue="")):
            try:
                fields[name] = self._value(name, cell, label) if name else None
            except Fault as fault:
                raise Fault(str(fault), cells.offset_of(text, row, index)) from None
        fields.pop("", None)
        try:
            example = example_of(fields, label, self.options.text_from, self.options.documents)
        except InputError as error:
            at = cells.offset_of(text, row, names.index("tree")) if "tree" in names else 0
            raise Fault(str(error), at) from None
        if example.x and (key := other_text_key(example.x)):
            example.x["text"] = example.x.pop(key)
        return example

    def _is_header(self, row: list[str]) -> bool:
        names = self.state["columns"]
        return columns.names_of(row[:1]) == names[:1] and columns.names_of(row) == names

    def _value(self, name: str, cell: str, label: str | None) -> Any:
        bare = cell.strip()
        if name == label:
            return label_lists.from_cell(cells.read_cell(bare, typed=False))
        if name == "id" or self.state.get("padded", True) or (name == "tree" and not bare):
            cell = bare
        if name in ("id", "text", "tree", (self.options.text_from or "text").lower()):
            return cells.read_cell(cell, typed=False)
        value = cells.read_cell(cells.respell(bare, self.state.get("point")), typed=True)
        is_text = isinstance(value, str) if bare else bool(cell.strip(" "))
        if is_text and cell != bare and not bare.startswith("("):
            return cells.read_cell(cell, typed=True)
        return value

    def write(self, example: Example) -> str:
        x = dict(example.x or {}) | ({} if example.id is None else {"id": example.id})
        delimiter = self.delimiters[0]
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
        if not any(row) or line.count("\n") >= MAX_ROW_LINES:
            raise InputError(f"a row cannot be empty, or have over {MAX_ROW_LINES:,} lines")
        return f"{header}{line}\n"


class Tsv(Csv):
    delimiters = "\t"


def _is_padded(text: str, delimiter: str) -> bool:
    """Whether a row has spaces around a cell, outside any quotes."""
    return any(cell != cell.strip() for cell in "".join(text.split('"')[::2]).split(delimiter))
