"""The cells of CSV and TSV: quoting, types, and keeping a spreadsheet from running text."""

from __future__ import annotations

import csv
import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from online_tk.io.formats import jsonl
from online_tk.io.formats.base import Fault
from online_tk.trees.tree import Tree
from online_tk.utils.unicode import plain

_QUOTED = re.compile(r' *+"(?:[^"]++|"")*+" *+')
# No leading zeros, and few enough digits: "007" and a long code are text.
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+|(?=[eE]))|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
)
_FORMULA = re.compile(r"[\t\r]|\s*+[-=+@]")
# What spreadsheets, databases and data frames write where they have no value.
MISSING = {
    *("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"),
    *("NULL", "null", "\\N", "NaN", "nan", "<NA>"),
}
_WORDS = {
    "true": True,
    "false": False,
    **dict.fromkeys(["", "n/a", *map(str.lower, MISSING)]),
}
_UNIT = re.compile(r"[$€£¥₹]\s?(?=[-0-9])|(?<=[0-9])\s?[$€£¥₹%]$")
_COMMA = re.compile(r"[-+−]?[0-9]+,[0-9]+")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}([,.\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*+([.,][0-9]+)?")


class Unclosed(Fault):
    """A quoted cell goes on in the next line, if there is one."""


def split(text: str, delimiter: str) -> list[str]:
    """A row's cells. Spaces around a quoted cell are dropped."""
    if '"' not in text:
        return text.split(delimiter)
    if ' "' in text or '" ' in text:
        text = _quoted_cell(delimiter).sub(r"\1", text)
    _allow(len(text))
    # csv.writer may leave a lone carriage return unquoted, and csv.reader would end the row there.
    reader = csv.reader([text.replace("\r", "\0")], delimiter=delimiter, strict=True)
    try:
        return [cell.replace("\0", "\r") for cell in next(reader)]
    except csv.Error as error:
        quotes = list(_opening(delimiter).finditer(text))
        if "end of data" in str(error):
            at = quotes[-1].start() if quotes else 0
            raise Unclosed("the quote that opens here is never closed", at) from None
        ends = [
            found.end() for found in quotes if text[found.end() : found.end() + 1] not in delimiter
        ]
        cause = 'text follows a closing quote: write a quote in a cell as ""'
        raise Fault(cause, ends[0] if ends else 0) from None


def _allow(size: int) -> None:
    if size > csv.field_size_limit():  # The module has one limit, of 128 KiB at first.
        csv.field_size_limit(size)


def rows_in(texts: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows in these lines, whatever their faults, each with the line that ends it."""
    _allow(sum(len(text) + 1 for text in texts))
    lines = (text.replace("\r", " ") + "\n" for text in texts)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def ends_open(text: str, delimiter: str) -> bool:
    """Whether the text ends inside a quoted cell."""
    try:
        split(text, delimiter)
    except Fault as fault:
        return isinstance(fault, Unclosed)
    return False


def split_loosely(text: str, delimiter: str) -> list[str]:
    """As `split`, but much TSV has no quoting, so there a stray quote is an ordinary character."""
    try:
        return split(text, delimiter)
    except Fault:
        if delimiter != "\t" or "\n" in text:
            raise
    return [split(cell, "\t")[0] if _QUOTED.fullmatch(cell) else cell for cell in text.split("\t")]


def has_stray_quote(text: str, delimiter: str) -> bool:
    """Whether a row has a quote where a program that quotes its cells would not write one."""
    return '"' in text and (
        text.count('"') % 2 == 1 or '"' in _quoted_cell(delimiter).sub("", text)
    )


def offset_of(text: str, row: list[str], index: int) -> int:
    """Where a cell starts in the text of its row."""
    at = 0
    for cell in row[:index]:
        at += len(cell) + 1 + (2 + cell.count('"') if text.startswith('"', at) else 0)
    return min(at, len(text))


@functools.cache
def _opening(delimiter: str) -> re.Pattern[str]:
    """A cell that opens with a quote, up to the closing one."""
    return re.compile(rf'(?:^|(?<=[{delimiter}])) *+("(?:[^"]++|"")*+(?:"|\Z)) *+')


@functools.cache
def _quoted_cell(delimiter: str) -> re.Pattern[str]:
    return re.compile(rf"{_opening(delimiter).pattern}(?=[{delimiter}]|\Z)")


def quote(cell: str) -> str:
    # Every delimiter is quoted, since a spreadsheet may split at any, depending on its locale.
    # csv.writer quotes only its own.
    if cell != cell.strip() or re.search(r'[",;\t\r\n]', cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def typed_value(cell: str) -> Any:
    """What a cell stands for, if that is not text; otherwise the cell itself."""
    if _INTEGER.fullmatch(cell):
        return int(cell)
    if _DECIMAL.fullmatch(cell) and math.isfinite(float(cell)):
        return float(cell)
    if cell[:1] + cell[-1:] in ("{}", "[]"):
        try:
            return jsonl.loads(cell)
        except Fault:
            return cell
    return None if cell == "NA" else _WORDS.get(cell.lower(), cell)


def has_decimal_comma(cell: str) -> bool:
    return bool(_COMMA.fullmatch(cell)) and not _GROUPED.fullmatch(cell)


def respell(cell: str, point: str | None) -> str:
    """A number as a spreadsheet shows it, in Python's spelling. `point` is the decimal mark."""
    plain = cell
    if grouped := _GROUPED.fullmatch(cell):
        mark, fraction = grouped.groups()
        either = mark in ",." and not fraction and cell.count(mark) == 1
        if either and point is None and mark == ",":
            raise Fault(f"{cell} may be a whole number or a fraction: write it without the comma")
        if not either or mark != (point or "."):
            plain = cell.replace(mark, "")
        plain = cell if fraction and fraction[0] == mark else plain.replace(",", ".")
    elif _COMMA.fullmatch(cell) and point != ".":
        plain = cell.replace(",", ".")
    plain = plain.replace("−", "-")
    return plain if _INTEGER.fullmatch(plain) or _DECIMAL.fullmatch(plain) else cell


def amount(cell: str) -> str:
    """The number in a cell such as `$1,200`, `12,5 %` or `１２`. Any other cell stays as it is."""
    bare = _UNIT.sub("", plain(cell))
    bare = bare.replace(",", ".") if has_decimal_comma(bare) else bare
    return bare if is_number(bare) else cell


def is_number(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in (_INTEGER, _DECIMAL, _COMMA, _GROUPED))


def _needs_guard(text: str, typed: bool) -> bool:
    """Whether an apostrophe goes before `text`. One that could pass for a guard gets one too."""
    bare = text.lstrip("'")
    value = bare.strip()
    if not bare or bare in MISSING or (typed and not isinstance(typed_value(value), str)):
        return True
    if typed and any(respell(value, point) != value for point in ".,"):
        return True
    return _FORMULA.match(bare) is not None and not re.fullmatch(r"-[0-9.]+", bare)


def harmless(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would run it. A signed number stays one."""
    is_signed = re.fullmatch(r" *+[-+][0-9.,]++(?:[eE][-+]?[0-9]++)?%? *+", cell)
    return f"'{cell}" if _FORMULA.match(cell) and not is_signed else cell


def read_cell(cell: str, *, typed: bool) -> Any:
    """None for an empty cell. With `typed`, numbers, booleans and JSON are not text."""
    if cell.startswith("'") and _needs_guard(cell[1:], typed):
        return cell[1:]
    return typed_value(cell) if typed else cell or None


def write_cell(value: Any, *, typed: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, Tree):
        return quote(str(value))
    if typed and not isinstance(value, str):
        return quote(jsonl.dumps(value))
    text = str(value)
    return quote("'" + text if _needs_guard(text, typed) else text)
