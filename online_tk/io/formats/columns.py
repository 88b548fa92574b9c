"""Working out a table's delimiter, header and columns from its first lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from online_tk.io.formats import cells
from online_tk.io.formats.base import IMPLIED, Fault, Options, is_filler
from online_tk.io.formats.jsonl import TEXTS
from online_tk.io.formats.label_lists import FASTTEXT
from online_tk.utils.errors import brief

LABELS = ("label", "labels", "class", "category", "target", "y")
DELIMITERS = "\t,;"
_MAX_TITLE = 20
_MAX_HEADER = 10  # Lines.
_OPEN = re.compile(r'(?:^|[\t,;])"[^"]*+$')


class Layout(NamedTuple):
    delimiter: str
    columns: list[str]  # In lower case. An empty name is a column to ignore.
    skip: int  # The lines above the first row of data.
    header: bool = True
    is_open: bool = False  # Whether the header goes on in lines that have yet to come.
    titles: Sequence[str] = ()  # The names as written, if they were.


def row_of(text: str, delimiter: str) -> list[str]:
    """The cells of a line, without the empty ones at its end, or none if it is not a row."""
    try:
        closed = text + '"' if ends_open(text, delimiter) else text
        row = [cell.strip() for cell in cells.split_loosely(closed, delimiter)]
    except Fault:
        return []
    while row and not row[-1]:
        row.pop()
    return row


def ends_open(text: str, delimiter: str) -> bool:
    """Whether the text ends inside a quoted cell."""
    try:
        cells.split(text, delimiter)
    except Fault as fault:
        return isinstance(fault, cells.Unclosed)
    return False


def rejoined(texts: Sequence[str]) -> list[str]:
    """The lines, with those that a quoted cell runs over put together again."""
    rows: list[str] = []
    for text in texts:
        if rows and rows[-1].count('"') % 2 and _OPEN.search(rows[-1].replace('""', "")):
            rows[-1] += " " + text
        else:
            rows.append(text)
    return rows


def names_of(row: Sequence[str]) -> list[str]:
    names = (cells.read_cell(cell.strip(), typed=False) or "" for cell in row)
    return [re.sub(r"[\r\n]+", " ", name).lower() for name in names]


def find_header(texts: Sequence[str], delimiters: str, options: Options) -> Layout | None:
    """The row that most plainly names columns, of those with nothing but a title above them."""
    best = None
    best_merit = (0, 0)
    quoted = _inside_cells(texts)
    for delimiter in delimiters:
        widest = 0  # Of the rows above.
        for start, text in enumerate(texts[:_MAX_TITLE]):
            if start in quoted or len(text) >= 1 << 18:
                continue
            layout = _header_at(texts, start, delimiter)
            width = sum(map(bool, layout.columns))
            if _could_be_header(layout.columns, widest, options):
                merit = (_roles(layout.columns, options), width)
                if merit > best_merit:
                    best = layout
                    best_merit = merit
                if width > 1:
                    break
            widest = max(widest, 0 if is_filler(text) else width)
    return best


def _inside_cells(texts: Sequence[str]) -> set[int]:
    """The lines that start inside a quoted cell, whatever the delimiter is."""
    inside: set[int] = set()
    opened = None
    for i, text in enumerate(texts):
        if text.count('"') % 2 == 0:
            continue
        if opened is not None:
            inside.update(range(opened + 1, i + 1))
            opened = None
        elif _OPEN.search(text.replace('""', "")):
            opened = i
    return inside


def _header_at(texts: Sequence[str], start: int, delimiter: str) -> Layout:
    """The layout, were the header to start at this line. A name may hold line breaks."""
    for end in range(start + 1, min(start + _MAX_HEADER, len(texts)) + 1):
        text = "\n".join(texts[start:end])
        if not ends_open(text, delimiter):
            if row := row_of(text, delimiter):
                return Layout(delimiter, names_of(row), end, titles=row)
            break
    is_open = end == len(texts) < start + _MAX_HEADER and ends_open(text, delimiter)
    row = row_of(texts[start], delimiter)
    return Layout(delimiter, names_of(row), start + 1, is_open=is_open, titles=row)


def _roles(names: list[str], options: Options) -> int:
    """How many of a label, a content and an id these names offer."""
    labels = {*LABELS, (options.label_from or "label").lower()}
    content = {"tree", *TEXTS, (options.text_from or "text").lower()}
    return sum(not kind.isdisjoint(names) for kind in (labels, content, {"id"}))


def _could_be_header(names: list[str], widest: int, options: Options) -> bool:
    filled = [name for name in names if name]
    if any(_is_tree(name) or FASTTEXT in name for name in names):
        return False
    if len(filled) == 1:
        return not widest and filled[0] in ("text", "tree", (options.text_from or "").lower())
    roles = _roles(names, options)
    if roles != 1:
        return roles > 1
    sure = {"label", *(name.lower() for name in (options.label_from, options.text_from) if name)}
    plain = not any(re.search(r"[\s()]", name) for name in names)
    return len(filled) > widest and (plain or not sure.isdisjoint(names))


def find_layout(texts: Sequence[str], delimiters: str, options: Options) -> Layout:
    layout = find_header(texts, delimiters, options)
    if options.columns is not None:
        names = names_of(options.columns)
        start = next((i for i, text in enumerate(texts) if not is_filler(text)), 0)
        delimiter = min(delimiters, key=lambda d: abs(len(row_of(texts[start], d)) - len(names)))
        layout = Layout(delimiter, names, start, titles=options.columns)
    layout = layout or _without_known_names(texts, delimiters)
    at = sum(len(text) + 1 for text in texts[: max(layout.skip - 1, 0)])
    named = [name for name in layout.columns if name]
    if len(set(named)) < len(named):
        raise Fault(f"two columns have the same name, in {brief(named)}", at)
    if not layout.header:  # The names were guessed, and the user has never seen them.
        named = [name for name in names_of(row_of(texts[layout.skip], layout.delimiter)) if name]
    for name in (options.label_from, options.text_from):
        if name not in (None, *IMPLIED) and str(name).lower() not in layout.columns:
            raise Fault(f"no column is called {brief(name)}; there are {brief(named)}", at)
    return layout


def _without_known_names(texts: Sequence[str], delimiters: str) -> Layout:
    start = next((i for i, text in enumerate(texts) if not is_filler(text)), 0)
    lines = [text for text in texts[start : start + 50] if text.strip(DELIMITERS + " ")]
    sample = rejoined(lines) or [""]

    def merit(delimiter: str) -> tuple[bool, int, bool]:
        widths = [len(row_of(text, delimiter)) for text in sample]
        early = re.match(rf'"?[^\s,;"]*"?{delimiter}', sample[0]) is not None
        return widths[0] > 1, widths.count(widths[0]), early or delimiter == "\t"

    delimiter = max(delimiters, key=merit)
    rows = [row_of(text, delimiter) for text in sample]
    first = rows[0]
    at = sum(len(text) + 1 for text in texts[:start])
    if not any(map(_is_tree, first)) and any(map(_is_tree, rows[1] if rows[1:] else [])):
        if len(first) == len(rows[1]) and not any(" " in cell for cell in first):
            names = names_of(first)
            if len(names) == 2:
                names = ["tree" if _is_tree(cell) else "label" for cell in rows[1]]
            return Layout(delimiter, names, start + 1, titles=first)
    elif len(first) == 1 and all(len(row) <= 1 for row in rows):
        if names_of(first)[0] in TEXTS:
            return Layout(delimiter, names_of(first), start + 1, titles=first)
        return Layout(delimiter, ["tree" if _is_tree(first[0]) else "text"], start, False)
    elif len(first) == 2 and _is_tree(first[0]) != _is_tree(first[1]):
        return Layout(delimiter, ["tree" if _is_tree(c) else "label" for c in first], start, False)
    elif len(first) == 2 and any(cell.startswith(FASTTEXT) for cell in first):
        names = ["label", "text"] if first[0].startswith(FASTTEXT) else ["text", "label"]
        return Layout(delimiter, names, start, False)
    elif len(first) == 2 and not _is_tree(first[0]):
        pairs = [row for row in rows if len(row) == 2]
        spaces = [sum(row[i].count(" ") for row in pairs) for i in (0, 1)]
        text = int(spaces[1] > spaces[0])
        # A first row with a one-word text may be a header, unless its label comes again.
        is_data = " " in first[text] or any(row[1 - text] == first[1 - text] for row in pairs[1:])
        if is_data and spaces[text] > 1.5 * spaces[1 - text]:
            return Layout(delimiter, ["label", "text"] if text else ["text", "label"], start, False)
    raise Fault(
        f"cannot tell which column holds what in {brief(sample[0])}: if that is a header, name its "
        "columns with the text_from option and the label_from option; if not, give the columns "
        "option",
        at,
    )


def _is_tree(cell: str) -> bool:
    return cell.startswith("(") and cell.endswith(")")
