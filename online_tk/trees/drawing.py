"""Pictures of a tree, and of the DAG that a few trees share, as text and as SVG.

The SVG has no ids, style sheets or scripts, so any number of pictures can stand in one page.
Every text sits on an opaque box and lines are mid-grey, so they need not know the page's colour.
"""

from __future__ import annotations

import html
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from online_tk.trees.syntax import FlatTree, escape, preorder, subtree_sizes
from online_tk.utils.errors import check_count
from online_tk.utils.text import printable

MAX_SHOWN = 400
MAX_DEPTH = 40
MAX_SIBLINGS = 100
MAX_LABEL = 40
MAX_TREES = 12  # In a DAG, as are the next two.
_MAX_SUBTREES = 150
_MAX_EDGES = 20  # Of one node.

# Dark ink on an opaque pale fill reads on any page. Blue against orange survives colour blindness.
INK = "#14181f"
PLAIN = "#f1f3f5"
FOR = "#4fa8e8"
AGAINST = "#f29a2e"
HIGHLIGHT = "#f7e463"
LINE = "#868e96"

_UNDER_PARENT = {"─": "┴", "┬": "┼", "┌": "├", "┐": "┤"}
_BOX = 22  # Its height in pixels.
_ROW = 44
_GAP = 8
_MARGIN = 4
_CELL = 8  # A cell of a 13-pixel monospace font, rounded up.


@dataclass(slots=True)
class Node:
    """A node as it is shown, or a stand-in for nodes that are left out."""

    label: str
    depth: int = 0
    share: float = 0.0
    fill: str = PLAIN
    children: list[int] = field(default_factory=list)

    @property
    def pixels(self) -> int:
        return _CELL * cell_len(self.label) + 12


def _shorten(label: object) -> str:
    """The label as printable text of at most `MAX_LABEL` terminal cells."""
    text = printable(str(label)[: 4 * MAX_LABEL])
    return text if cell_len(text) <= MAX_LABEL else set_cell_size(text, MAX_LABEL - 1) + "…"


def visible(tree: FlatTree, shares: Sequence[float] | None = None) -> list[Node]:
    """The nodes to show, level by level. A stand-in has the total share of what it hides."""
    labels, arities = preorder(tree)
    sizes = subtree_sizes(tree)
    shares = [0.0] * len(tree) if shares is None else shares
    nodes = [Node(_shorten(labels[0]), 0, shares[0])]
    waiting = deque([(0, nodes[0])])
    while waiting:
        number, parent = waiting.popleft()
        child = number + 1
        depth = parent.depth + 1
        room = min(MAX_SHOWN - len(nodes), MAX_SIBLINGS) if depth < MAX_DEPTH else 0
        for _ in range(min(arities[number], room)):
            parent.children.append(len(nodes))
            nodes.append(Node(_shorten(labels[child]), depth, shares[child]))
            waiting.append((child, nodes[-1]))
            child += sizes[child]
        if hidden := shares[child : number + sizes[number]]:
            parent.children.append(len(nodes))
            nodes.append(Node(f"… {len(hidden):,} more", depth, sum(hidden)))
    largest = max(abs(node.share) for node in nodes)
    for node in nodes:
        node.fill = shade(node.share / (largest or 1.0))
    return nodes


def shade(strength: float) -> str:
    """The colour for a strength from -1, fully against, to 1, fully in favour."""
    colour = FOR if strength > 0 else AGAINST
    channels = zip(bytes.fromhex(PLAIN[1:]), bytes.fromhex(colour[1:]), strict=True)
    mixed = (round(pale + abs(strength) * (full - pale)) for pale, full in channels)
    return "#" + bytes(mixed).hex()


def _place(nodes: Sequence[Node], widths: Sequence[int], gap: int) -> tuple[list[int], int]:
    """The centre of each node, and the width of the whole.

    Siblings are pushed together until they are `gap` apart on some level, and a parent is centred
    over its children. A node of width w at x covers x - w // 2 and the w - 1 places after it.

    References
    ----------
    Reingold and Tilford (1981). Tidier drawings of trees. IEEE Transactions on Software
    Engineering.
    """
    xs = [0] * len(nodes)  # At first, relative to the parent.
    # For each subtree, where each of its levels starts and stops, relative to its root.
    outlines: dict[int, list[tuple[int, int]]] = {}
    for i in reversed(range(len(nodes))):
        below: list[tuple[int, int]] = []
        children = nodes[i].children
        for child in children:
            outline = outlines.pop(child)
            common = list(zip(below, outline, strict=False))
            x = max((left[1] + gap - right[0] for left, right in common), default=0)
            xs[child] = x
            below[: len(common)] = [(left[0], right[1] + x) for left, right in common]
            below += [(start + x, stop + x) for start, stop in outline[len(common) :]]
        middle = xs[children[-1]] // 2 if children else 0
        for child in children:
            xs[child] -= middle
        own = (-(widths[i] // 2), widths[i] - widths[i] // 2)
        outlines[i] = [own, *((start - middle, stop - middle) for start, stop in below)]

    xs[0] = -min(start for start, _ in outlines[0])
    for i, node in enumerate(nodes):
        for child in node.children:
            xs[child] += xs[i]
    return xs, xs[0] + max(stop for _, stop in outlines[0])


def draw_text(tree: FlatTree, *, shares: Sequence[float] | None = None, width: int = 100) -> Text:
    """Draw a tree from the top down or, if that is wider than `width`, as an outline.

    `shares` has a number for each node in preorder. They are written out as well as coloured, so
    the result's `plain` text loses nothing.
    """
    nodes = visible(tree, shares)
    labels = [
        Text.assemble((node.label, f"{INK} on {node.fill}"), (f" {node.share:+.2g}", "dim"))
        if node.share
        else Text(node.label)
        for node in nodes
    ]
    xs, needed = _place(nodes, [max(label.cell_len, 1) for label in labels], 2)
    fits = needed <= check_count("width", width)
    lines = _diagram(nodes, labels, xs) if fits else _outline(nodes, labels)
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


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


def draw_svg(tree: FlatTree, *, shares: Sequence[float] | None = None) -> str:
    """A share in favour is blue. One against is orange, with a dashed border."""
    nodes = visible(tree, shares)
    key = []
    if most := max(abs(node.share) for node in nodes):
        key = [
            Node(f"for +{most:.2g}", 0, most, FOR),
            Node(f"against -{most:.2g}", 0, -most, AGAINST),
        ]
    return picture(nodes, f"A tree: {_shorten(' '.join(tree.leaves()))}", key)


def picture(
    nodes: Sequence[Node],
    description: str,
    key: Sequence[Node] = (),
    edges: Sequence[tuple[int, int]] | None = None,
) -> str:
    """A tree's nodes as SVG, over a row of boxes. A root at depth -1 only holds the others apart.

    `edges` are drawn in place of the tree's own, and those to a blue node are blue.
    """
    xs, width = _place(nodes, [node.pixels for node in nodes], _GAP)
    parts = []
    own = [(i, child) for i, node in enumerate(nodes) for child in node.children]
    for upper, lower in own if edges is None else edges:
        colour = FOR if edges and nodes[lower].fill == FOR else LINE
        top, bottom = nodes[upper].depth * _ROW + _BOX, nodes[lower].depth * _ROW
        path = f"M{xs[upper]} {top}L{xs[lower]} {bottom}"
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="1.2"/>')
    parts += [_box(n, x, n.depth * _ROW) for n, x in zip(nodes, xs, strict=True) if n.depth >= 0]
    rows = max(node.depth for node in nodes) + 1
    left = 0
    for node in key:
        parts.append(_box(node, left + node.pixels // 2, rows * _ROW))
        left += node.pixels + _GAP
    width = max(width, left - _GAP) + 2 * _MARGIN
    height = (rows if key else rows - 1) * _ROW + _BOX + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="-{_MARGIN} -{_MARGIN} {width} {height}" role="img" '
        f'aria-label="{html.escape(description)}" font-size="13" text-anchor="middle" '
        'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">' + "".join(parts) + "</svg>"
    )


def _box(node: Node, x: int, top: int) -> str:
    """A share shows when the pointer rests on its node."""
    label = html.escape(node.label)
    title = f"<title>{label}: {node.share:+.3g}</title>" if node.share else ""
    border = ' stroke-dasharray="4 2"' if node.share < 0 else ""
    return (
        f'<g>{title}<rect x="{x - node.pixels // 2}" y="{top}" width="{node.pixels}" '
        f'height="{_BOX}" rx="5" fill="{node.fill}" stroke="{LINE}"{border}/>'
        f'<text x="{x}" y="{top + 15}" fill="{INK}">{label}</text></g>'
    )


class _Dag:
    """The distinct subtrees of the first few trees. A child is numbered before its parents."""

    def __init__(self, trees: Sequence[FlatTree]) -> None:
        numbers: dict[tuple[str, tuple[int, ...]], int] = {}
        self.occurrences: Counter[int] = Counter()
        self.roots: list[int] = []
        for tree in trees[:MAX_TREES]:
            for label, arity in reversed(list(zip(*preorder(tree), strict=True))):
                children = tuple(self.roots.pop() for _ in range(arity))
                self.roots.append(numbers.setdefault((label, children), len(numbers)))
                self.occurrences[self.roots[-1]] += 1
        self.labels = [_shorten(label) for label, _ in numbers]
        self.children = [children for _, children in numbers]
        count = f"{len(trees):,} tree{'s' * (len(trees) != 1)}"
        if len(trees) > MAX_TREES:
            count = f"the first {MAX_TREES} of {count}"
        self.summary = f"{count}: {self.occurrences.total():,} nodes, stored as {len(numbers):,}"


def dag_text(trees: Sequence[FlatTree], *, names: Sequence[str]) -> Text:
    """List trees in brackets, with each shared subtree written once and referred to by number."""
    dag = _Dag(trees)
    parents = Counter(node for nodes in (dag.roots, *dag.children) for node in nodes)
    style = f"{INK} on {FOR}"
    shared: list[int] = []

    def write(line: Text, root: int, *, define: bool) -> Text:
        waiting: list[int | str] = [root]
        room = _MAX_SUBTREES
        while waiting and room:
            node = waiting.pop()
            if isinstance(node, str):
                line.append(node)
                continue
            room -= 1
            label = escape(dag.labels[node])
            if not dag.children[node]:
                # A shared leaf is no longer than its number would be.
                line.append(label, style if parents[node] > 1 else None)
            elif parents[node] > 1 and not (define and node == root):
                if node not in shared:
                    shared.append(node)
                line.append(f"#{shared.index(node) + 1}", style)
            else:
                line.append(f"({label}")
                waiting.append(")")
                for child in reversed(dag.children[node]):
                    waiting += [child, " "]
        return line.append(" …" if waiting else "")

    lines = [Text(dag.summary)]
    for name, root in zip(names, dag.roots, strict=False):
        lines.append(write(Text(f"{_shorten(name)} = "), root, define=False))
    for number, node in enumerate(shared, start=1):  # The list grows as its entries are written.
        if number > _MAX_SUBTREES:
            lines.append(Text("…"))
            break
        head = Text.assemble((f"#{number}", style), f" ×{dag.occurrences[node]:,} = ")
        lines.append(write(head, node, define=True))
    return Text("\n").join(lines)


def dag_svg(trees: Sequence[FlatTree], *, names: Sequence[str]) -> str:
    """Draw the DAG in layers. A subtree that occurs several times is blue, and says how often.

    Each subtree is placed under the deepest of its parents, so that every edge points down.
    """
    dag = _Dag(trees)
    shown = list(dict.fromkeys(dag.roots))
    for number in shown:  # The list grows, level by level.
        new = (child for child in dag.children[number][:_MAX_EDGES] if child not in shown)
        shown += list(dict.fromkeys(new))[: _MAX_SUBTREES - len(shown)]
    nodes = [Node("", -1, children=list(range(1, len(dag.roots) + 1)))]
    nodes += [Node(_shorten(name), fill=HIGHLIGHT) for name in names[:MAX_TREES]]
    places = {number: len(nodes) + i for i, number in enumerate(sorted(shown, reverse=True))}
    edges = [(i + 1, places[root]) for i, root in enumerate(dag.roots)]
    for number, place in places.items():
        below = [places[child] for child in dag.children[number][:_MAX_EDGES] if child in places]
        edges += [(place, child) for child in below]
        times = dag.occurrences[number]
        marks = " …" * (len(below) < len(dag.children[number])) + f" ×{times:,}" * (times > 1)
        nodes.append(Node(dag.labels[number] + marks, fill=FOR if times > 1 else PLAIN))
    homes = {}
    for parent, child in edges:
        if nodes[parent].depth >= nodes[child].depth:
            nodes[child].depth = nodes[parent].depth + 1
            homes[child] = parent
    for parent, child in dict.fromkeys(edges):
        if homes[child] == parent:
            nodes[parent].children.append(child)
    return picture(nodes, dag.summary, [Node(dag.summary), Node("shared ×times", fill=FOR)], edges)
