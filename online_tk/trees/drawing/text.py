"""A tree drawn with characters, for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.text import Text

from online_tk.trees.drawing.layout import INK, PLAIN, Node, fills, place, visible
from online_tk.trees.syntax import FlatTree
from online_tk.utils.errors import check_count

_GAP = 2
_UNDER_PARENT = {"─": "┴", "┬": "┼", "┌": "├", "┐": "┤"}


def draw_text(
    tree: FlatTree,
    *,
    shares: Iterable[float] | None = None,
    highlight: Iterable[int] = (),
    width: int = 100,
) -> Text:
    """Draw a tree from the top down or, if that is wider than `width`, as an outline.

    `shares` has a number for each node in preorder, and `highlight` holds nodes' numbers. Both
    are written out as well as coloured, so the result's `plain` text loses nothing.

    >>> from online_tk import Tree
    >>> print(draw_text(Tree.parse("(N a cat)"), shares=[0, -0.1, 0.5], highlight=[0]).plain)
          «N»
       ┌───┴────┐
    a -0.1  cat +0.5
    """
    width = check_count("width", width)
    nodes = visible(tree, shares, highlight)
    labels = [_label(node, fill) for node, fill in zip(nodes, fills(nodes), strict=True)]
    xs, needed = place(nodes, [max(label.cell_len, 1) for label in labels], _GAP)
    lines = _diagram(nodes, labels, xs) if needed <= width else _outline(nodes, labels)
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def _label(node: Node, fill: str) -> Text:
    label = Text(style="bold" if node.highlighted else "")
    shown = f"«{node.label}»" if node.highlighted else node.label
    label.append(shown, None if fill == PLAIN else f"{INK} on {fill}")
    if node.share:
        label.append(f" {node.share:+.2g}", "dim")
    return label


def _diagram(nodes: Sequence[Node], labels: Sequence[Text], xs: Sequence[int]) -> list[Text]:
    lines = []
    for _, level in groupby(range(len(nodes)), key=lambda i: nodes[i].depth):
        row = Text()
        branches = ""
        for i in level:
            row.append(" " * (xs[i] - labels[i].cell_len // 2 - row.cell_len))
            row.append(labels[i])
            if ends := [xs[child] for child in nodes[i].children]:
                branches = branches.ljust(ends[0]) + _branch(xs[i], ends)
        lines += [row, Text(branches)]
    return lines[:-1]


def _branch(parent: int, children: Sequence[int]) -> str:
    """The line that joins a parent's column to its children's columns."""
    if len(children) == 1:
        return "│"
    first = children[0]
    line = ["─"] * (children[-1] - first + 1)
    for child in children:
        line[child - first] = "┬"
    line[0] = "┌"
    line[-1] = "┐"
    line[parent - first] = _UNDER_PARENT[line[parent - first]]
    return "".join(line)


def _outline(nodes: Sequence[Node], labels: Sequence[Text]) -> list[Text]:
    lines = []
    waiting = [(0, "", "")]
    while waiting:
        i, lead, indent = waiting.pop()
        lines.append(Text.assemble(lead, labels[i]))
        children = nodes[i].children
        if len(children) == 1 and not nodes[children[0]].children:
            lines[-1].append(" ─ ").append(labels[children[0]])
            continue
        for child in reversed(children):
            branch, under = ("└─ ", "   ") if child == children[-1] else ("├─ ", "│  ")
            waiting.append((child, indent + branch, indent + under))
    return lines
