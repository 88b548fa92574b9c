"""Finding a table's header in its first rows, or else what its columns hold."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from online_tk.io.formats import cells
from online_tk.io.formats.base import NAMING, Options, is_filler
from online_tk.io.formats.fields import TEXTS, listed, no_such
from online_tk.io.formats.label_lists import FASTTEXT
from online_tk.utils.errors import InputError, brief

LABELS = ("label", "labels", "class", "category", "target", "y")
MAX_TITLE = 20  # Rows.

Row = list[str]


class Layout(NamedTuple):
    columns: list[str]  # In lower case. An empty name is a column to ignore.
    titles: Sequence[str]  # The names as written.
    start: int  # The first row of data.
    has_header: bool = True
    doubt: str | None = None  # What was guessed, and the option that settles it.


def trimmed(row: Sequence[str]) -> Row:
    """The cells with no spaces around them, and without the empty ones at the end."""
    row = [cell.strip() for cell in row]
    while row and not row[-1]:
        row.pop()
    return row


def names_of(row: Sequence[str]) -> list[str]:
    names = (cells.read_cell(cell.strip(), typed=False) or "" for cell in row)
    return [re.sub(r"[\r\n]+", " ", name).lower() for name in names]


def column_of(path: str, columns: Sequence[str]) -> str | None:
    """The column that has this name, or that this path leads into."""
    path = path.lower()
    inside = (name for name in columns if name and path.startswith(f"{name}."))
    return path if path in columns else next(inside, None)


def roles(names: Sequence[str], options: Options) -> int:
    """How many of a label, a content and an id these names offer."""
    labels = (*LABELS, *options.names("label_from"))
    content = ("tree", *TEXTS, *(name for option in NAMING[1:] for name in options.names(option)))
    return sum(any(column_of(name, names) for name in kind) for kind in (labels, content, ["id"]))


def find_header(rows: Sequence[Row], options: Options, *, is_table: bool) -> int | None:
    """The row that has the usual names for columns, or those that the options give.

    Unless these are known to be a table's rows, they may be sentences with commas in them.
    """
    sure = ["label", "text", "tree", *(name for option in NAMING for name in options.names(option))]
    found = None
    widest = 0
    for i, row in enumerate(rows[:MAX_TITLE]):
        if any(_is_tree(cell) or FASTTEXT in cell for cell in row):
            break
        names = names_of(row)
        count = roles(names, options)
        if count > 1:
            return i
        # One name is enough in a row that is wider than any title, and is unlike the rows below.
        if count and found is None and _width(row) > widest and not _comes_again(rows[i:]):
            if _width(row) == 1:
                is_plain = is_table and not set(names).isdisjoint(TEXTS)
            else:
                is_plain = (is_table and len(row) > 2) or not re.search(r"[\s()]", "".join(names))
            if is_plain or any(column_of(name, names) for name in sure):
                found = i
        widest = max(widest, 0 if _is_comment(row) else _width(row))
    return found


def layout_of(rows: Sequence[Row], options: Options) -> Layout:
    if options.columns is not None:
        start = next((i for i, row in enumerate(rows) if row and not _is_comment(row)), 0)
        return named_layout(options.columns, start, options)
    at = find_header(rows, options, is_table=True)
    if at is None:
        return _without_known_names(rows, options)
    layout = named_layout(rows[at], at + 1, options)
    above = [row for row in rows[:at] if row and not _is_comment(row)]
    if len(above) > 5 or sum(_width(row) >= _width(rows[at]) for row in above) > 1:
        doubt = f"the {len(above)} rows above the header, {listed(rows[at])}, are skipped as titles"
        return layout._replace(doubt=doubt)
    return layout


def named_layout(titles: Sequence[str], start: int, options: Options) -> Layout:
    """The layout under this header. A name that comes again gets a number, unless it is read."""
    names = names_of(titles)
    for option in NAMING:
        for name in options.required(option):
            if column_of(name, names) is None:
                raise InputError(no_such("column", name, filter(None, names)))
    read = {"id", "label", "labels", "text", "tree"}
    read.update(column_of(name, names) or "" for each in NAMING for name in options.names(each))
    read.update(() if read & set(LABELS) & set(names) else LABELS)
    read.update(() if options.names("text_from") or "text" in names else TEXTS)
    columns = []
    seen = set()
    for number, name in enumerate(names, 1):
        if name in seen and name in read:
            raise InputError(f"two columns have the same name, {brief(name)}: rename one")
        columns.append(f"{name}_{number}" if name in seen else name)
        seen.update([name] if name else [])
    return Layout(columns, titles, start)


def label_column(rows: Sequence[Row]) -> int | None:
    """Which of two columns is surely the label: it is marked, is beside trees, or recurs."""
    sides = _sides(rows)
    for i, (own, other) in enumerate([sides, sides[::-1]] if sides else []):
        is_marked = all(cell.startswith(FASTTEXT) for cell in own)
        is_beside_trees = _mostly(map(_is_tree, other[1:] or other)) and not any(map(_is_tree, own))
        if is_marked or is_beside_trees:
            return i
    recurs = [
        2 * sum(_recurring(side)) >= len(side) and not any(map(_is_tree, side)) for side in sides
    ]
    return recurs.index(True) if sum(recurs) == 1 else None


def _without_known_names(rows: Sequence[Row], options: Options) -> Layout:
    start = next((i for i, row in enumerate(rows) if row and not _is_comment(row)), 0)
    rows = [row for row in rows[start:] if row] or [[""]]
    first = rows[0]
    if any(options.required(option) for option in NAMING):
        return named_layout(max(rows[:MAX_TITLE], key=_width), start + 1, options)  # It refuses.
    if all(len(row) == 1 for row in rows):
        [contents] = zip(*rows, strict=True)
        layout = _guessed([_kind(contents)], first, start, _is_above_values(rows, _is_tree))
        return layout if _is_above_sentences(contents) else layout._replace(doubt=None)
    label = label_column(rows) if len(first) == 2 else None
    is_numeric = all(map(cells.is_number, rows[-1]))
    if (label is None or is_numeric) and _is_above_values(rows, _is_number_or_tree):
        return named_layout(first, start + 1, options)
    return _of_two_columns(rows, label, start)


def _of_two_columns(rows: Sequence[Row], label: int | None, start: int) -> Layout:
    """A label beside a text or a tree. The first row is an example if its label comes again."""
    sides = _sides(rows) if len(rows[0]) == 2 else []
    is_sure = label is not None or len(rows) == 1
    if label is None:
        spaces = [sum(cell.count(" ") for cell in side) for side in sides]
        label = next((i for i in range(len(sides)) if spaces[1 - i] > 1.5 * spaces[i]), None)
    if label is None or all(map(cells.is_number, sides[1 - label])):
        raise InputError(
            f"cannot tell which column holds what in {listed(rows[0])}: if that is a header, name "
            "its columns with the text_from option and the label_from option; if not, give the "
            "columns option"
        )
    labels, contents = sides[label], sides[1 - label]
    recurs, *others = _recurring(labels)
    is_data = recurs or _is_tree(contents[0]) or FASTTEXT in labels[0] or cells.is_number(labels[0])
    is_header = not is_data and (
        _kind(contents) == "tree" or _mostly(others, 0.9) or _is_above_sentences(contents)
    )
    columns = [_kind(contents), "label"] if label else ["label", _kind(contents)]
    layout = _guessed(columns, rows[0], start, is_header)
    return (
        layout._replace(doubt=None) if recurs or (is_sure and (is_data or not others)) else layout
    )


def _guessed(columns: Row, first: Row, start: int, is_header: bool) -> Layout:
    if is_header:
        doubt = (
            f"the row {listed(first)} is taken for a header, over the {' and the '.join(columns)}: "
            "the text_from option and the label_from option settle that, or else the columns option"
        )
        return Layout(columns, first, start + 1, True, doubt)
    doubt = (
        f"the row {listed(first)} is taken for an example, as {','.join(columns)}: the columns "
        "option settles that, or for a header the text_from option and the label_from option"
    )
    return Layout(columns, columns, start, False, doubt)


def _kind(contents: Sequence[str]) -> str:
    return "tree" if _mostly(map(_is_tree, contents[1:] or contents)) else "text"


def _is_above_sentences(column: Sequence[str]) -> bool:
    """Whether the first cell is as short as a name, and shorter than nearly all below it."""
    first, *rest = (len(cell.split()) for cell in column)
    return first <= 3 and len(rest) > 1 and _mostly((words > first for words in rest), 0.9)


def _is_above_values(rows: Sequence[Row], is_value: Callable[[str], bool]) -> bool:
    """Whether the first row has no such value, and stands over a column of them."""
    below = [row for row in rows[1:] if len(row) == len(rows[0])]
    over_values = (all(map(is_value, column)) for column in zip(*below, strict=True))
    return not any(map(is_value, rows[0])) and any(over_values)


def _sides(rows: Sequence[Row]) -> list[Sequence[str]]:
    """The two columns, if most rows have two cells."""
    pairs = [row for row in rows if len(row) == 2]
    return list(zip(*pairs, strict=True)) if 2 * len(pairs) > len(rows) else []


def _recurring(column: Sequence[str]) -> list[bool]:
    counts = Counter(column)
    return [counts[cell] > 1 for cell in column]


def _mostly(facts: Iterable[bool], share: float = 0.5) -> bool:
    facts = list(facts)
    return sum(facts) > share * len(facts)


def _comes_again(rows: Sequence[Row]) -> bool:
    """Whether the first row's usual name is a value below it, as a class called `review` is."""
    first = rows[0]
    usual = [i for i, cell in enumerate(first) if cell.lower() in (*TEXTS[1:], *LABELS[1:])]
    return any(row != first and row[i : i + 1] == [first[i]] for i in usual for row in rows)


def _width(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    return is_filler(",".join(row))


def _is_number_or_tree(cell: str) -> bool:
    return cells.is_number(cell) or _is_tree(cell)


def _is_tree(cell: str) -> bool:
    return cell.startswith("(") and cell.endswith(")")
