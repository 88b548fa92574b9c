"""Headings, tables and pictures, written alike for a terminal and for a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from online_tk.text import printable
from online_tk.trees.drawing.dag import dag_svg, dag_text
from online_tk.trees.drawing.svg import draw_svg
from online_tk.trees.drawing.text import draw_text
from online_tk.trees.tree import Tree

_MAX_CELL = 400
_SCROLLING = '<div style="overflow-x:auto">{}</div>'


class Table(NamedTuple):
    """Rows of text under a header. The last column is the one that may be long."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Shaded(NamedTuple):
    """A tree with a number for each node."""

    tree: Tree
    shares: list[float]


class Shared(NamedTuple):
    """Trees to draw as one DAG."""

    trees: list[Tree]
    names: list[str]


Block = str | Table | Shaded | Shared  # A string is a heading.


def number(value: float) -> str:
    return f"{value:+.3f}" if 0.01 <= abs(value) < 1e5 or not value else f"{value:+.2g}"


def blocks_text(blocks: Sequence[Block], width: int) -> Text:
    lines: list[Text] = []
    for before, block in zip([None, *blocks], blocks, strict=False):
        if before is not None and not isinstance(before, str):
            lines.append(Text())
        if isinstance(block, str):
            lines.append(Text(printable(block), "bold"))
        elif isinstance(block, Shaded):
            lines.append(draw_text(block.tree, shares=block.shares, width=width))
        elif isinstance(block, Shared):
            lines.append(dag_text(block.trees, names=block.names))
        else:
            lines += _table_lines(block, width)
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def _table_lines(table: Table, width: int) -> Iterator[Text]:
    rows = [[_cell(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for place, row in enumerate(rows):
        padded = [" " * (w - cell_len(cell)) + cell for cell, w in zip(row, widths, strict=True)]
        line = Text("  " + "  ".join([*padded[:-1], row[-1]]), "" if place else "dim")
        line.truncate(width, overflow="ellipsis")
        yield line


def blocks_html(blocks: Sequence[Block], heading: str = "h3") -> str:
    """HTML with its styles inline, so that it looks alike in a notebook and in a page."""
    parts = []
    for block in blocks:
        if isinstance(block, str):
            parts.append(f"<{heading}>{escape(printable(block))}</{heading}>")
        elif isinstance(block, Shaded):
            parts.append(_SCROLLING.format(draw_svg(block.tree, shares=block.shares)))
        elif isinstance(block, Shared):
            parts.append(_SCROLLING.format(dag_svg(block.trees, names=block.names)))
        else:
            rows = [_html_row("th", block.header), *(_html_row("td", row) for row in block.rows)]
            parts.append(
                '<table style="display:inline-table;vertical-align:top;margin:.4em 2em .6em 0">'
                f"{''.join(rows)}</table>"
            )
    return f"<div>{''.join(parts)}</div>"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    styles = ["right"] * (len(cells) - 1) + ["left;overflow-wrap:anywhere"]
    written = (
        f'<{tag} style="text-align:{style}">{escape(_cell(cell))}</{tag}>'
        for cell, style in zip(cells, styles, strict=True)
    )
    return f"<tr>{''.join(written)}</tr>"


def _cell(text: str) -> str:
    return printable(text if len(text) <= _MAX_CELL else text[: _MAX_CELL - 1] + "…")
