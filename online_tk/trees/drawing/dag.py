"""A few trees drawn as the DAG in which each distinct subtree stands once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from rich.text import Text

from online_tk.trees.drawing import svg
from online_tk.trees.drawing.layout import FOR, HIGHLIGHT, INK, PLAIN, shorten
from online_tk.trees.syntax import escape
from online_tk.trees.tree import Tree, fold
from online_tk.utils.errors import InputError

MAX_TREES = 12
MAX_SHOWN = 150
_MAX_EDGES = 20  # Of one node.
_ROW = 56
_SWEEPS = 12


class _Dag:
    """The distinct subtrees of the first few trees. A child is numbered before its parents."""

    def __init__(self, trees: Iterable[Tree], names: Iterable[object] | None) -> None:
        trees = list(trees)
        names = [f"tree {i + 1}" for i in range(len(trees))] if names is None else list(names)
        if len(names) != len(trees):
            raise InputError(f"there are {len(trees)} trees, but {len(names)} names")
        numbers: dict[tuple[str, tuple[int, ...]], int] = {}
        self.occurrences: Counter[int] = Counter()

        def intern(label: str, children: list[int]) -> int:
            number = numbers.setdefault((label, tuple(children)), len(numbers))
            self.occurrences[number] += 1
            return number

        self.names = [shorten(name) for name in names[:MAX_TREES]]
        self.roots = [fold(tree, intern) for tree in trees[:MAX_TREES]]
        self.labels = [label for label, _ in numbers]
        self.children = [children for _, children in numbers]
        count = f"{len(trees):,} tree{'s' * (len(trees) != 1)}"
        if len(trees) > MAX_TREES:
            count = f"the first {MAX_TREES} of {count}"
        self.summary = f"{count}: {self.occurrences.total():,} nodes, stored as {len(numbers):,}"


def dag_text(trees: Iterable[Tree], *, names: Iterable[object] | None = None) -> Text:
    """List trees in brackets, with each shared subtree written once and referred to by number.

    >>> trees = [Tree.parse(f"(S (NP (D a) (N {noun})) (V sleeps))") for noun in ("cat", "dog")]
    >>> print(dag_text(trees).plain)
    2 trees: 16 nodes, stored as 12
    tree 1 = (S (NP #1 (N cat)) #2)
    tree 2 = (S (NP #1 (N dog)) #2)
    #1 ×2 = (D a)
    #2 ×2 = (V sleeps)
    """
    dag = _Dag(trees, names)
    parents = Counter(node for nodes in (dag.roots, *dag.children) for node in nodes)
    style = f"{INK} on {FOR}"
    shared: list[int] = []

    def write(line: Text, root: int, *, define: bool) -> Text:
        waiting: list[int | str] = [root]
        room = MAX_SHOWN
        while waiting and room:
            node = waiting.pop()
            if isinstance(node, str):
                line.append(node)
                continue
            room -= 1
            label = escape(shorten(dag.labels[node]))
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
    for name, root in zip(dag.names, dag.roots, strict=True):
        lines.append(write(Text(f"{name} = "), root, define=False))
    for number, node in enumerate(shared, start=1):  # The list grows as its entries are written.
        if number > MAX_SHOWN:
            lines.append(Text("…"))
            break
        head = Text.assemble((f"#{number}", style), f" ×{dag.occurrences[node]:,} = ")
        lines.append(write(head, node, define=True))
    return Text("\n").join(lines)


def dag_svg(trees: Iterable[Tree], *, names: Iterable[object] | None = None) -> str:
    """Draw the DAG in layers. A subtree that occurs several times is blue, and says how often."""
    dag = _Dag(trees, names)
    texts, colours, children = _boxes(dag)
    depths = _depths(children)

    # An edge gets a point of no width on each layer that it crosses, to keep it clear of boxes.
    widths = [svg.box_width(text) for text in texts]
    routes = []
    for parent, below in enumerate(children):
        for k, child in enumerate(below):
            crossed = range(depths[parent] + 1, depths[child])
            port = ((k + 1) / (len(below) + 1) - 0.5) * widths[parent]
            routes.append((port, [parent, *range(len(depths), len(depths) + len(crossed)), child]))
            depths += crossed
            widths += [0] * len(crossed)
    xs = _arrange(depths, widths, routes)

    parts = []
    for port, route in routes:
        x = xs[route[0]] + port
        y = depths[route[0]] * _ROW + svg.BOX_HEIGHT
        path = f"M{x:.0f} {y}"
        for point in route[1:]:
            before = x
            x = xs[point]
            top = depths[point] * _ROW
            middle = (y + top) // 2
            y = top + svg.BOX_HEIGHT
            path += f"C{before:.0f} {middle} {x} {middle} {x} {top}V{y}"
        parts.append(svg.lines(path, FOR, 2) if colours[route[-1]] == FOR else svg.lines(path))
    for text, x, depth, colour in zip(texts, xs, depths, colours, strict=False):
        parts.append(svg.box(text, x, depth * _ROW, colour))

    top = (max(depths, default=-1) + 1) * _ROW
    key, key_width = svg.legend([(dag.summary, PLAIN, ""), ("shared ×times", FOR, "")], top)
    width = max([key_width, *(x + w // 2 for x, w in zip(xs, widths, strict=True))])
    return svg.document([*parts, key], width, top + svg.BOX_HEIGHT, dag.summary)


def _boxes(dag: _Dag) -> tuple[list[str], list[str], list[list[int]]]:
    """The text, colour and children of the trees' names, then of the nodes nearest to them."""
    shown = list(dict.fromkeys(dag.roots))
    places = {node: len(dag.roots) + i for i, node in enumerate(shown)}
    texts = list(dag.names)
    colours = [HIGHLIGHT] * len(dag.names)
    children = [[places[root]] for root in dag.roots]
    for node in shown:  # The list grows, level by level.
        for child in dag.children[node][:_MAX_EDGES]:
            if child not in places and len(shown) < MAX_SHOWN:
                places[child] = len(dag.roots) + len(shown)
                shown.append(child)
        children.append([places[c] for c in dag.children[node][:_MAX_EDGES] if c in places])
        times = dag.occurrences[node]
        cut = len(children[-1]) < len(dag.children[node])
        texts.append(shorten(dag.labels[node]) + " …" * cut + f" ×{times:,}" * (times > 1))
        colours.append(FOR if times > 1 else PLAIN)
    return texts, colours, children


def _depths(children: Sequence[Sequence[int]]) -> list[int]:
    """The longest path down to each node, so that every edge points down."""
    depths = [0] * len(children)
    unseen_parents = Counter(child for below in children for child in below)
    ready = [node for node in range(len(children)) if not unseen_parents[node]]
    while ready:
        node = ready.pop()
        for child in children[node]:
            depths[child] = max(depths[child], depths[node] + 1)
            unseen_parents[child] -= 1
            if not unseen_parents[child]:
                ready.append(child)
    return depths


def _arrange(
    depths: Sequence[int], widths: Sequence[int], routes: Iterable[tuple[float, list[int]]]
) -> list[int]:
    """The centre of each point: sweeps down and up draw it to the mean of its neighbours.

    References
    ----------
    Sugiyama, Tagawa and Toda (1981). Methods for visual understanding of hierarchical system
    structures. IEEE Transactions on Systems, Man, and Cybernetics.
    """
    above = defaultdict(list)
    below = defaultdict(list)
    for port, route in routes:
        for upper, lower in pairwise(route):
            offset = port if upper == route[0] else 0.0
            above[lower].append((upper, offset))
            below[upper].append((lower, -offset))
    layers: list[list[int]] = [[] for _ in range(max(depths, default=-1) + 1)]
    for point, depth in enumerate(depths):
        layers[depth].append(point)

    xs = [0.0] * len(depths)
    for sweep in range(_SWEEPS):
        for layer in reversed(layers) if sweep % 2 else layers:
            for point in layer:
                if pulls := (below if sweep % 2 else above)[point]:
                    xs[point] = fmean(xs[other] + offset for other, offset in pulls)
            # Only the sweeps down reorder, which keeps unshared children in their own order.
            if not sweep % 2 and layer is not layers[0]:
                layer.sort(key=xs.__getitem__)
            _spread(layer, xs, widths)
    left = min((x - width / 2 for x, width in zip(xs, widths, strict=True)), default=0)
    return [round(x - left) for x in xs]


def _spread(layer: Sequence[int], xs: list[float], widths: Sequence[int]) -> None:
    """Part overlapping points, by the mean of pushing them all right and pushing them all left."""
    steps = ((widths[a] + widths[b]) / 2 + svg.GAP for a, b in pairwise(layer))
    packed = list(accumulate(steps, initial=0.0))
    slack = [xs[point] - x for point, x in zip(layer, packed, strict=True)]
    rightwards = accumulate(slack, max)
    leftwards = list(accumulate(slack[::-1], min))[::-1]
    for point, x, right, left in zip(layer, packed, rightwards, leftwards, strict=True):
        xs[point] = x + (right + left) / 2
