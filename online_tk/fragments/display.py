"""The blocks of an explanation or a summary, and how each looks in a terminal and on a page.

Every block treats its content as text. HTML has its styles inline, so that it looks alike in a
notebook and in a page.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from online_tk.trees.drawing import AGAINST, FOR, INK, dag_svg, dag_text, draw_svg, draw_text, shade
from online_tk.trees.tree import Tree
from online_tk.utils.text import printable

MAX_WORDS = 300
_MAX_CELL = 400
_BAR = 20  # Characters in a bar of full length.
_PALE = 0.1  # A word whose share is under this part of the largest is not shaded.
_SCROLLING = '<div style="overflow-x:auto">{}</div>'
_TABLE = '<table style="display:inline-table;vertical-align:top;margin:.4em 2em .6em 0">{}</table>'


class Heading(NamedTuple):
    line: str

    def text(self, width: int) -> Text:
        return _wrapped(Text(_cell(self.line), "bold"), width)

    def html(self) -> str:
        return f'<h3 style="overflow-wrap:anywhere">{escape(_cell(self.line))}</h3>'


class Note(NamedTuple):
    line: str

    def text(self, width: int) -> Text:
        return _wrapped(Text(_cell(self.line), "dim"), width)

    def html(self) -> str:
        style = "opacity:.75;margin:.2em 0;overflow-wrap:anywhere"
        return f'<p style="{style}">{escape(_cell(self.line))}</p>'


class ShadedWords(NamedTuple):
    """A text, with a (start, stop, share) for each word. Words against are also underlined."""

    line: str
    words: Sequence[tuple[int, int, float]]

    def text(self, width: int) -> Text:
        line = Text()
        for piece, share, fill in self._pieces():
            line.append(piece, fill and f"{INK} on {fill}" + " underline" * (share < 0))
        return _wrapped(line, width)

    def html(self) -> str:
        parts = []
        for piece, share, fill in self._pieces():
            style = f"color:{INK};background:{fill};border-radius:4px;padding:.1em" if fill else ""
            if fill and share < 0:
                style += ";text-decoration:underline dashed;text-underline-offset:.2em"
            span = f'<span title="{number(share)}" style="{style}">{escape(piece)}</span>'
            parts.append(span if share else escape(piece))
        size = 1.5 if len(self.line) < 300 else 1
        style = f"font-size:{size}em;line-height:1.7;margin:.3em 0;overflow-wrap:anywhere"
        return f'<p dir="auto" style="{style}">{"".join(parts)}</p>'

    def _pieces(self) -> Iterator[tuple[str, float, str | None]]:
        """The words and the spaces between them, each with its share and any colour."""
        largest = max((abs(share) for _, _, share in self.words), default=0.0)
        end = None
        for start, stop, share in self.words[:MAX_WORDS]:
            if end is not None and start > end:
                yield " ", 0.0, None
            fill = shade(share / largest) if abs(share) > _PALE * largest else None
            yield _cell(self.line[start:stop]), share, fill
            end = stop
        if len(self.words) > MAX_WORDS:
            yield f" … and {len(self.words) - MAX_WORDS:,} more words", 0.0, None


class Rows(NamedTuple):
    """Rows of text under a header. The first `n_numbers` columns are aligned to the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_numbers: int = 1

    def text(self, width: int) -> Text:
        rows = [[_cell(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines: list[Text] = []
        for row in rows:
            line = ""
            for column, cell in enumerate(row):
                padding = " " * (widths[column] - cell_len(cell))
                line += "  " + (padding + cell if column < self.n_numbers else cell + padding)
            lines.append(Text(line.rstrip(), "" if lines else "dim"))
            lines[-1].truncate(width, overflow="ellipsis")
        return Text("\n").join(lines)

    def html(self) -> str:
        rows = [self._html_row("th", self.header), *(self._html_row("td", r) for r in self.rows)]
        return _TABLE.format("".join(rows))

    def _html_row(self, tag: str, cells: Sequence[str]) -> str:
        written = []
        for column, cell in enumerate(cells):
            style = "right" if column < self.n_numbers else "left"
            if column == len(cells) - 1:
                style += ";overflow-wrap:anywhere"
            written.append(
                f'<{tag} dir="auto" style="text-align:{style}">{escape(_cell(cell))}</{tag}>'
            )
        return f"<tr>{''.join(written)}</tr>"


class Bars(NamedTuple):
    """A (name, probability, side) for each bar. The side is 1 for, -1 against, or 0."""

    bars: Sequence[tuple[str, float, int]]

    def text(self, width: int) -> Text:
        lines = []
        for name, probability, side in self.bars:
            bar = ("█" * round(_BAR * probability)).ljust(_BAR)
            start = f"  {percent(probability):>6}  "
            lines.append(Text.assemble(start, (bar, _colour(side)), "  ", _cell(name)))
            lines[-1].truncate(width, overflow="ellipsis")
        return Text("\n").join(lines)

    def html(self) -> str:
        rows = []
        for name, probability, side in self.bars:
            bar = (
                f"width:{probability:.1%};height:.8em;border-radius:2px;background:{_colour(side)}"
            )
            rows.append(
                f'<tr><td style="text-align:left;overflow-wrap:anywhere">{escape(_cell(name))}</td>'
                f'<td style="text-align:right">{escape(percent(probability))}</td>'
                f'<td style="width:14em"><div style="{bar}"></div></td></tr>'
            )
        return _TABLE.format("".join(rows))


class ShadedTree(NamedTuple):
    """A tree with a number for each node."""

    tree: Tree
    shares: list[float]

    def text(self, width: int) -> Text:
        return draw_text(self.tree, shares=self.shares, width=width)

    def html(self) -> str:
        return _SCROLLING.format(draw_svg(self.tree, shares=self.shares))


class Dag(NamedTuple):
    """Trees to draw with each shared subtree once."""

    trees: list[Tree]
    names: list[str]

    def text(self, width: int) -> Text:
        return dag_text(self.trees, names=self.names)

    def html(self) -> str:
        return _SCROLLING.format(dag_svg(self.trees, names=self.names))


Block = Heading | Note | ShadedWords | Rows | Bars | ShadedTree | Dag


def blocks_text(blocks: Sequence[Block], width: int) -> Text:
    """A blank line parts the blocks, except after a heading or a note."""
    lines = []
    for i, block in enumerate(blocks):
        follows_on = isinstance(blocks[i - 1], (Heading, Note)) and not isinstance(block, Heading)
        if i and not follows_on:
            lines.append(Text())
        lines.append(block.text(width))
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def blocks_html(blocks: Sequence[Block]) -> str:
    return f"<div>{''.join(block.html() for block in blocks)}</div>"


def number(value: float) -> str:
    return f"{value:+.3f}" if 0.001 <= abs(value) < 1e5 or not value else f"{value:+.2g}"


def spelled(fragment: Tree) -> str:
    """Neighbouring words of a text lie under `TEXT`, and are shown as a quotation."""
    if fragment.label == "TEXT" and len(fragment) == len(fragment.children) + 1:
        return f'"{" ".join(fragment.leaves())}"'
    return str(fragment)


def percent(probability: float) -> str:
    """Rounding never makes it impossible or certain."""
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def _colour(side: int) -> str:
    return {1: FOR, -1: AGAINST, 0: "#868e96"}[side]


def _wrapped(line: Text, width: int) -> Text:
    lines = line.wrap(Console(), width)
    for part in lines:
        part.rstrip()
    return Text("\n").join(lines)


def _cell(text: str) -> str:
    return printable(text if len(text) <= _MAX_CELL else text[: _MAX_CELL - 1] + "…")
