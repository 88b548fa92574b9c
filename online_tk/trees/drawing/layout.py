"""What the pictures of a tree share: which nodes to show, where, and in what colour."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len, set_cell_size

from online_tk.trees.syntax import FlatTree, preorder, subtree_sizes
from online_tk.utils.errors import InputError, check_count, check_number
from online_tk.utils.text import printable

MAX_SHOWN = 400
MAX_DEPTH = 40
MAX_SIBLINGS = 100
MAX_LABEL = 40

# Dark ink on an opaque pale fill reads on any page. Blue against orange survives colour blindness.
INK = "#14181f"
PLAIN = "#f1f3f5"
FOR = "#4fa8e8"
AGAINST = "#f29a2e"
HIGHLIGHT = "#f7e463"


@dataclass(slots=True)
class Node:
    """A node as it is shown, or a stand-in for nodes that are left out."""

    label: str
    depth: int
    share: float
    highlighted: bool
    children: list[int] = field(default_factory=list)


def shorten(label: object) -> str:
    """The label as printable text of at most `MAX_LABEL` terminal cells."""
    text = printable(str(label)[: 4 * MAX_LABEL])
    return text if cell_len(text) <= MAX_LABEL else set_cell_size(text, MAX_LABEL - 1) + "…"


def visible(
    tree: FlatTree, shares: Iterable[float] | None = None, highlight: Iterable[int] = ()
) -> list[Node]:
    """The nodes to show, level by level. A stand-in has the total share of what it hides."""
    labels, arities = preorder(tree)
    sizes = subtree_sizes(tree)
    values = [0.0] * len(tree) if shares is None else [check_number("a share", s) for s in shares]
    if len(values) != len(tree):
        raise InputError(f"the tree has {len(tree)} nodes, but there are {len(values)} shares")
    marked = {check_count("a node's number", number, at_least=0) for number in highlight}
    if marked and max(marked) >= len(tree):
        raise InputError(f"the tree has no node {max(marked)}: the last is {len(tree) - 1}")

    nodes = [Node(shorten(labels[0]), 0, values[0], 0 in marked)]
    waiting = deque([(0, nodes[0])])
    while waiting:
        number, parent = waiting.popleft()
        child = number + 1
        depth = parent.depth + 1
        room = min(MAX_SHOWN - len(nodes), MAX_SIBLINGS) if depth < MAX_DEPTH else 0
        for _ in range(min(arities[number], room)):
            parent.children.append(len(nodes))
            nodes.append(Node(shorten(labels[child]), depth, values[child], child in marked))
            waiting.append((child, nodes[-1]))
            child += sizes[child]
        if hidden := range(child, number + sizes[number]):
            share = sum(values[child : hidden.stop])
            parent.children.append(len(nodes))
            label = f"… {len(hidden):,} more"
            nodes.append(Node(label, depth, share, not marked.isdisjoint(hidden)))
    return nodes


def place(nodes: Sequence[Node], widths: Sequence[int], gap: int) -> tuple[list[int], int]:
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


def fills(nodes: Sequence[Node]) -> list[str]:
    """Each node's colour. The largest share, for or against, has the full colour."""
    largest = max(abs(node.share) for node in nodes)
    return [
        shade(node.share / largest) if node.share else (HIGHLIGHT if node.highlighted else PLAIN)
        for node in nodes
    ]


def shade(strength: float) -> str:
    """The colour for a strength from -1, fully against, to 1, fully in favour."""
    colour = FOR if strength > 0 else AGAINST
    channels = zip(bytes.fromhex(PLAIN[1:]), bytes.fromhex(colour[1:]), strict=True)
    mixed = (round(pale + abs(strength) * (full - pale)) for pale, full in channels)
    return "#" + bytes(mixed).hex()
