"""CSV and TSV, as spreadsheets and scripts save them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from online_tk.errors import InputError, brief
from online_tk.io.formats import cells, columns
from online_tk.io.formats.base import IMPLIED, Example, Fault, Format, Options, label_texts
from online_tk.io.formats.jsonl import example_of
from online_tk.lines import MAX_LINE, Line

MAX_ROW_LINES = 1_000


class Csv(Format):
    has_names = True
    delimiters = ",;\t"

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._skip = 0
        self._fields: list[Any] | None = None  # Those of the first example written.

    def preview(self, texts: Sequence[str]) -> None:
        layout = columns.find_layout(texts, self.delimiters, self.options)
        self._skip = layout.skip
        self.state.update(delimiter=layout.delimiter, columns=layout.columns, header=layout.header)
        rows = (columns.row_of(text, layout.delimiter) for text in texts[layout.skip :])
        if layout.delimiter == ",":
            self.state["point"] = "."
        elif any(cells.has_decimal_comma(cell) for row in rows for cell in row):
            self.state["point"] = ","

    def frame(self, line: Line) -> Iterator[list[Line]]:
        if self._skip:
            self._skip -= 1
            return iter([[line]] if line.fault else [])
        return self._frame(deque([line]))

    def flush(self) -> Iterator[list[Line]]:
        while self._open:
            (first, *rest), self._open = self._open, []
            yield [first]
            yield from self._frame(deque(rest))

    def _frame(self, waiting: deque[Line]) -> Iterator[list[Line]]:
        """A row goes on while a quote is open. If that ends badly, its first line stands alone."""
        while waiting:
            line = waiting.popleft()
            rows = self._open
            rows.append(line)
            goes_on = not line.cut and self._ends_open(('"' if rows[1:] else "") + line.text)
            small = len(rows) < MAX_ROW_LINES and line.offset - rows[0].offset < MAX_LINE
            apart = len(rows) > 1 and self._is_unquoted_row(rows[0]) and self._is_unquoted_row(line)
            if goes_on and small and not apart:
                continue
            self._open = []
            if len(rows) > 1 and (goes_on or apart or not self._fits(self.join(rows))):
                waiting.extendleft(reversed(rows[1:]))
                del rows[1:]
            yield rows

    def _ends_open(self, text: str) -> bool:
        try:
            return '"' in text and not cells.split(text, self.state["delimiter"])
        except Fault as fault:
            return isinstance(fault, cells.Unclosed)

    def _is_unquoted_row(self, line: Line) -> bool:
        tabs = len(self.state["columns"]) - 1
        return self.state["delimiter"] == "\t" and 0 < tabs == line.text.count("\t")

    def _fits(self, text: str) -> bool:
        try:
            return not any(
                "\n" in cell and text[at:].lstrip(" ")[0] != '"' for cell, at in self._row(text)
            )
        except Fault:
            return False

    def join(self, lines: list[Line]) -> str:
        # A break in a cell is kept as it is, unless the whole file has other line endings.
        if lines[-1].ending != "\n":
            return super().join(lines)
        return "".join([line.text + line.ending for line in lines])[:-1]

    def _row(self, text: str) -> list[tuple[str, int]]:
        delimiter, width = self.state["delimiter"], len(self.state["columns"])
        row = cells.split(text, delimiter, literal=delimiter == "\t")
        if not any(cell for cell, _ in row):
            return []
        extra = [at for cell, at in row[width:] if cell]
        if extra or len(row) < width:
            hint = f": put a cell that holds {delimiter!r} in quotes" if extra else ""
            cause = f"expected {width} columns, found {len(row)}{hint}"
            raise Fault(cause, extra[0] if extra else len(text))
        return row[:width]

    def _is_header(self, row: list[tuple[str, int]]) -> bool:
        """After `cat`, the header comes again."""
        pairs = zip(row, self.state["columns"], strict=True)
        return all(columns.names_of([cell]) == [name] for (cell, _), name in pairs)

    def parse(self, text: str) -> Example | None:
        names, options = self.state["columns"], self.options
        row = self._row(text)
        if not row or (self.state["header"] and self._is_header(row)):
            return None
        label = next((name for name in columns.LABELS if name in names), None)
        if options.label_from not in (None, *IMPLIED):
            label = str(options.label_from).lower()
        texts = {"id", "text", "tree", label, (options.text_from or "text").lower()}
        fields = {}
        for name, (cell, at) in zip(names, row, strict=True):
            if name:
                try:
                    cell = cell if name in texts else cells.respell(cell, self.state.get("point"))
                except Fault as fault:
                    raise Fault(str(fault), at) from None
                cell = cell.strip() if name in ("id", label) else cell
                fields[name] = cells.read_cell(cell, typed=name not in texts)
        try:
            example = example_of(fields, label, options.text_from, options.documents)
        except InputError as error:
            raise Fault(str(error), row[names.index("tree")][1] if "tree" in names else 0) from None
        if (x := example.x) and "text" not in x and "tree" not in x:
            found = [name for name in columns.TEXTS if isinstance(x.get(name), str)]
            if len(found) == 1:
                x["text"] = x.pop(found[0])
        return example

    def write(self, example: Example) -> str:
        x = dict(example.x or {}) | ({} if example.id is None else {"id": example.id})
        delimiter, header = self.delimiters[0], ""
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
        if delimiter == "\t" and "\n" in line and any("\t" in cell for cell in row):
            raise InputError("TSV cannot hold both a tab and a line break in a row: try CSV")
        return f"{header}{line}\n"


class Tsv(Csv):
    delimiters = "\t"
