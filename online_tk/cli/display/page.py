"""The frame of a self-contained HTML page: no scripts, and nothing to fetch."""

from __future__ import annotations

import html
from collections.abc import Iterable

from online_tk.utils.text import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
:root { color-scheme: light dark; --ink: #14181f; --faint: #5c6673; --paper: #fff; --rule: #d9dee4 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6e9ed; --faint: #9aa4b0; --paper: #14181f; --rule: #333b46 }
}
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: var(--ink);
  background: var(--paper); font: 15px/1.5 system-ui, sans-serif }
h1 { font-size: 1.6rem; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .4rem }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; border-bottom: 1px solid var(--rule); text-align: right }
th:first-child, td:first-child { text-align: left }
.note { color: var(--faint); margin: .2rem 0 .8rem }
.wide { overflow-x: auto }
"""


def text(value: object) -> str:
    """A user's value, as HTML that shows it and does nothing else."""
    return html.escape(printable(value))


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """A table whose cells are all text."""
    lines = [_row("th", header), *(_row("td", row) for row in rows)]
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def _row(tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{text(cell)}</{tag}>' for cell in cells)}</tr>"


def page(title: str, *sections: str, style: str = "") -> str:
    """A whole page. The title is text; the sections are HTML, and `style` is more CSS."""
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<link rel="icon" href="data:,">\n<title>{text(title)}</title>',
            f"<style>{_STYLE}{style}</style>\n</head>\n<body>\n<h1>{text(title)}</h1>",
            *sections,
            "</body>\n</html>\n",
        ]
    )
