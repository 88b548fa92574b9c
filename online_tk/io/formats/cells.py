"""The cells of CSV and TSV: quoting, types, and keeping a spreadsheet from running text."""

from __future__ import annotations

import math
import re
from typing import Any

from online_tk.io.formats import jsonl
from online_tk.io.formats.base import Fault
from online_tk.trees.tree import Tree

_QUOTED = re.compile(r' *+"((?:[^"]++|"")*+)("?) *+')
# No leading zeros, and few enough digits: "007" and a long code are text.
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+|(?=[eE]))|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
)
_FORMULA = re.compile(r"[\t\r]|\s*+[-=+@]")
_WORDS = {"true": True, "false": False, **dict.fromkeys(["", "nan", "n/a", "#n/a", "null"])}
_COMMA = re.compile(r"[-+−]?[0-9]+,[0-9]+")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}([,.\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*+([.,][0-9]+)?")


class Unclosed(Fault):
    """A quoted cell goes on in the next line, if there is one."""


def split(text: str, delimiter: str, *, literal: bool = False) -> list[tuple[str, int]]:
    """A row's cells, each with its offset.

    Much TSV is written with no quoting at all, so there a quote that does not enclose its whole
    cell is an ordinary character. With `literal`, so is one that is never closed.
    """
    cells, at = [], 0
    while at <= len(text):
        quoted = _QUOTED.match(text, at)
        if quoted and quoted[2] and text[quoted.end() : quoted.end() + 1] in ("", delimiter):
            cell, end = quoted[1].replace('""', '"'), quoted.end()
        elif quoted and not quoted[2] and not literal:
            raise Unclosed("the quote that opens here is never closed", at)
        elif quoted and delimiter != "\t":
            raise Fault('text follows a closing quote: write a quote in a cell as ""', quoted.end())
        else:
            end = text.find(delimiter, at)
            end = len(text) if end < 0 else end
            cell = text[at:end].strip()
        cells.append((cell, at))
        at = end + 1
    return cells


def quote(cell: str) -> str:
    # Every delimiter is quoted, since a spreadsheet may split at any, depending on its locale.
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


def _needs_guard(text: str, typed: bool) -> bool:
    """Whether an apostrophe goes before `text`. One that could pass for a guard gets one too."""
    bare = text.lstrip("'")
    if not bare or (typed and not isinstance(typed_value(bare), str)):
        return True
    if typed and any(respell(bare, point) != bare for point in ".,"):
        return True
    return _FORMULA.match(bare) is not None and not re.fullmatch(r"-[0-9.]+", bare)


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
