"""A tree drawn as SVG.

The pictures use no ids, style sheets or scripts, so any number of them can stand in one page.
Every text sits on an opaque box and lines are mid-grey, so they need not know the page's colour.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from rich.cells import cell_len

from online_tk.trees.drawing.layout import AGAINST, FOR, INK, fills, place, shorten, visible
from online_tk.trees.syntax import FlatTree

LINE = "#868e96"
BOX_HEIGHT = 22
GAP = 8
_MARGIN = 4
_ROW = 44
_CELL = 8  # A cell of a 13-pixel monospace font, rounded up.
_DASHED = ' stroke-dasharray="4 2"'


def draw_svg(
    tree: FlatTree, *, shares: Iterable[float] | None = None, highlight: Iterable[int] = ()
) -> str:
    """Draw a tree, with `shares` and `highlight` as for `draw_text`.

    A share in favour is blue. One against is orange with a dashed border. Its value shows when
    the pointer rests on the node.
    """
    nodes = visible(tree, shares, highlight)
    xs, width = place(nodes, [box_width(node.label) for node in nodes], GAP)
    edges = "".join(
        f"M{xs[i]} {node.depth * _ROW + BOX_HEIGHT}L{xs[child]} {(node.depth + 1) * _ROW}"
        for i, node in enumerate(nodes)
        for child in node.children
    )
    parts = [lines(edges)]
    for node, x, fill in zip(nodes, xs, fills(nodes), strict=True):
        border = (_DASHED if node.share < 0 else "") + (' stroke-width="3"' * node.highlighted)
        hint = f"{node.label}: {node.share:+.3g}" if node.share else ""
        parts.append(box(node.label, x, node.depth * _ROW, fill, border=border, hint=hint))
    height = nodes[-1].depth * _ROW + BOX_HEIGHT

    if largest := max(abs(node.share) for node in nodes):
        keys = [(f"for +{largest:.2g}", FOR, ""), (f"against -{largest:.2g}", AGAINST, _DASHED)]
        key, key_width = legend(keys, height + BOX_HEIGHT)
        parts.append(key)
        width = max(width, key_width)
        height = height + 2 * BOX_HEIGHT
    return document(parts, width, height, f"A tree: {shorten(' '.join(tree.leaves()))}")


def box_width(text: str) -> int:
    return _CELL * cell_len(text) + 12


def box(text: str, x: float, top: int, fill: str, *, border: str = "", hint: str = "") -> str:
    """Printable text in a box that is centred on `x`. `border` is markup, never a user's text."""
    width = box_width(text)
    title = f"<title>{escape(hint)}</title>" if hint else ""
    return (
        f'<g>{title}<rect x="{x - width // 2:g}" y="{top}" width="{width}" height="{BOX_HEIGHT}" '
        f'rx="5" fill="{fill}" stroke="{LINE}"{border}/>'
        f'<text x="{x:g}" y="{top + 15}" fill="{INK}">{escape(text)}</text></g>'
    )


def lines(path: str, colour: str = LINE, width: float = 1.2) -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>' * bool(path)


def legend(keys: Sequence[tuple[str, str, str]], top: int) -> tuple[str, int]:
    """A row of (text, fill, border) boxes, and its width."""
    parts = []
    left = 0
    for text, fill, border in keys:
        parts.append(box(text, left + box_width(text) // 2, top, fill, border=border))
        left += box_width(text) + GAP
    return "".join(parts), left - GAP


def document(parts: Iterable[str], width: int, height: int, description: str) -> str:
    width = width + 2 * _MARGIN
    height = height + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="-{_MARGIN} -{_MARGIN} {width} {height}" role="img" '
        f'aria-label="{escape(description)}" font-size="13" text-anchor="middle" '
        'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">' + "".join(parts) + "</svg>"
    )
