"""What the rows of a table mean, in whatever kind of file the table is kept."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from online_tk.io.formats import cells, columns, label_lists
from online_tk.io.formats.base import Example, Fault, Header, Options
from online_tk.io.formats.fields import TEXTS, Fields, listed, texts_among
from online_tk.utils.errors import InputError, brief

_LABELS = set(columns.LABELS) - {"y"}  # Which is also an answer.
_CONTENTS = {"tree", *TEXTS}
_USUAL = {"id", *_LABELS, *_CONTENTS}
_DIGIT = re.compile("[0-9]")
_RULE = re.compile(r"[-=:+]{3,}")  # Under the header of a table that was drawn as text.
_TOTAL = re.compile(
    r"(?i)(?:grand |sub-? ?)?(?:totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计|总计):?"
)


class CellFault(Fault):
    """Its offset is the number of the cell in its row, from 0."""


class Table(Fields):
    """Takes rows whose cells are text, or else lists and dicts."""

    noun = "column"
    is_table = True

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        if "columns" in state:
            self._find_roles()

    def lay_out(self, layout: columns.Layout, rows: Sequence[Sequence[Any]] = ()) -> None:
        """Use these columns from now on. `rows` are the first rows of data."""
        names = layout.columns
        self.state.update(columns=names, titles=list(layout.titles), header=layout.has_header)
        if layout.doubt:
            self.warn(layout.doubt)
        sample = [dict(zip(names, row, strict=False)) for row in rows if any(row)]
        # Of several columns with usual names for a text, one may count reviews or messages.
        if sample and len(usual := texts_among(names, self.options)) > 1:
            self.state["numeric"] = [
                name
                for name in usual
                if all(cells.is_number(str(row.get(name) or 0)) for row in sample)
            ]
        self._find_roles()
        for row in sample if len(self.named["label_from"]) > 1 else ():
            self.preview_labels({k: v for k, v in row.items() if str(v) not in cells.MISSING})

    def _find_roles(self) -> None:
        names = self.state["columns"]
        present = {
            option: [column for name in given if (column := columns.column_of(name, names))]
            for option, given in self.named.items()
        }
        usual = [name for name in columns.LABELS if name in names][:1]
        self.labels = present["label_from"] or usual
        self._usual_label = (usual or ["label"])[0]
        numeric = self.state.get("numeric", ())
        self._usual_texts = [n for n in texts_among(names, self.options) if n not in numeric]
        self._texts = present["text_from"] or self._usual_texts
        self._contents = [*self._texts, *present["fields"], *present["spans"]]
        self._contents += {"tree"} & set(names)
        self._titles = dict(zip(columns.names_of(self.header().titles), names, strict=False))
        # A column that a path leads into holds JSON.
        paths = {name.lower() for given in self.named.values() for name in given}
        nested = {column for found in present.values() for column in found} - paths
        self._label_cells = set(self.labels) - nested
        self._text_cells = {"id", "text", "tree", *self._texts} - nested

    def usual_label(self, x: Mapping[str, Any]) -> str:
        return self._usual_label

    def usual_texts(self, x: Mapping[str, Any]) -> list[str]:
        return ["text"] if "text" in x else [name for name in self._usual_texts if name in x]

    def header(self) -> Header:
        titles = self.state.get("titles", self.state["columns"])
        return Header(self.state["delimiter"], titles, self.state.get("point"))

    def row_example(self, row: Sequence[Any]) -> Example | None:
        """None for a row that is empty, a header, a rule or a total."""
        filled = [cell for text in row if (cell := str(text).strip())]
        if not filled or self._took_as_header(row, filled):
            return None
        if len(filled) > 1 and all(map(_RULE.fullmatch, filled)):
            return None
        if self._is_total(row, filled):
            self.warn(f"the row {listed(filled)} is skipped as a total")
            return None
        self.check_width(row)
        names = self.state["columns"]
        if len(row) < len(names):
            self.warn("a row has fewer cells than the header: the missing ones are read as empty")
        values = {}
        for index, (name, cell) in enumerate(zip_longest(names, row[: len(names)], fillvalue="")):
            try:
                if name:
                    values[name] = self._value(name, cell) if isinstance(cell, str) else cell
            except Fault as fault:
                if not (self.options.only_named and self._contents) or name in self._contents:
                    raise CellFault(str(fault), index) from None
        try:
            example = self.example(values)
        except InputError as error:
            raise CellFault(str(error), names.index("tree") if "tree" in names else 0) from None
        if example.y is None and any(cell in cells.MISSING for cell in self.label_cells(row)):
            return example._replace(no_label=None)
        return example

    def label_cells(self, row: Sequence[Any]) -> list[str]:
        pairs = zip(self.state["columns"], row, strict=False)
        return [str(cell).strip() for name, cell in pairs if name in self.labels]

    def check_width(self, row: Sequence[Any]) -> None:
        """A row may stop before columns that only pass through."""
        names = self.state["columns"]
        cause = f"expected {len(names)} columns, found {len(row)}"
        for index in range(len(names), len(row)):
            if str(row[index]).strip():
                hint = f"put a cell that holds {self.state['delimiter']!r} in quotes"
                raise CellFault(f"{cause}: {hint}", index)
        lacking = set(names[len(row) :])
        if lacking and (not self._contents or lacking & {*self._contents, *self.labels}):
            raise CellFault(cause, len(row))

    def _took_as_header(self, row: Sequence[Any], filled: list[str]) -> bool:
        """Where files were joined, a header comes again, perhaps with other columns."""
        words = {cell.lower().lstrip("'") for cell in filled}
        is_same = self.state["header"] and words == self._titles.keys() - {""}
        has_ours = self.labels and self._contents and words >= {*self.labels, *self._contents}
        is_usual = words & _LABELS and words & _CONTENTS and words <= {*_USUAL, *self._titles}
        if not (is_same or has_ours or is_usual):
            return False
        titles = columns.trimmed([str(cell) for cell in row])
        names = columns.names_of(titles)
        if sorted(names) == sorted(self._titles):  # Also where the columns go by other names.
            self.lay_out(columns.Layout([self._titles[name] for name in names], titles, 0))
        else:
            self.lay_out(columns.named_layout(titles, 0, self.options))
        return True

    def _is_total(self, row: Sequence[Any], filled: list[str]) -> bool:
        if len(filled) < 2 or not _TOTAL.fullmatch(filled[0]):
            return False
        is_class = any(cell in self.options.spellings for cell in self.label_cells(row))
        is_new_class = filled[0] in self.label_cells(row) and not self._texts
        return not is_class and not is_new_class and all(map(_DIGIT.search, filled[1:]))

    def _value(self, name: str, cell: str) -> Any:
        bare = cell.strip()
        if name in self._label_cells:
            return self._label_in(bare)
        if name == "id" or self.state.get("padded", True) or (name == "tree" and not bare):
            cell = bare
        if name in self._text_cells:
            return cells.read_cell(cell, typed=False)
        number = cells.amount(bare) if name in self._contents else bare
        value = cells.read_cell(cells.respell(number, self.state.get("point")), typed=True)
        is_text = isinstance(value, str) if bare else bool(cell.strip(" "))
        if is_text and cell != bare and not bare.startswith("("):
            return cells.read_cell(cell, typed=True)
        return value

    def _label_in(self, cell: str) -> Any:
        if cell in cells.MISSING and not self.options.keeps_spelling:
            self.warn_if_labelled(
                f"{brief(cell)} is read as no label; label=str keeps it as a class"
            )
            return None
        return label_lists.from_cell(cells.read_cell(cell, typed=False))
