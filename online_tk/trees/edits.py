"""Finding, marking and pruning nodes. A node's number is its place in preorder, from 0."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from online_tk.trees.layout import Layout, Span, WordNodes
from online_tk.trees.syntax import MAX_CHILDREN, MAX_NODES
from online_tk.trees.tree import Tree, preorder, subtree_sizes, unchecked_tree, unfold
from online_tk.utils.errors import InputError, brief


def node_for_span(tree: Tree | str, span: Span, *, words: WordNodes | None = None) -> int:
    """The number of the smallest phrase that holds a span of words.

    Of several nodes over the same words, such as `(NP (PRP it))`, it is the highest.

    Parameters
    ----------
    tree
        A constituency tree or a view of a dependency parse.
    span
        A word's position, counted from 0; a half-open `(start, stop)`; or a set of positions.
    words
        For each word of the sentence, the number of its node, or None if the tree leaves it out.
        By default the words are the leaves or, where an inner node is labelled `lemma::p`, the
        nodes so labelled, in preorder. Give it for views that reorder or drop words.

    Examples
    --------
    >>> tree = Tree.parse("(S (NP (D a) (N cat)) (V sleeps))")
    >>> node = node_for_span(tree, (0, 2))
    >>> node, str(list(tree.subtrees())[node])
    (1, '(NP (D a) (N cat))')
    """
    layout = Layout(tree, words)
    return layout.phrase(layout.span_words(span, "span"))


def mark(tree: Tree | str, nodes: int | Iterable[int], label: str, *, above: bool = False) -> Tree:
    """A copy with `label` and a hyphen put before the labels of some nodes.

    The nodes keep their numbers. With `above=True` each keeps its label instead, and gets a new
    parent named `label`: use that on a word, which should still match words of like meaning.

    >>> tree = Tree.parse("(S (NP (D a) (N cat)) (V sleeps))")
    >>> print(mark(tree, 1, "ARG"))
    (S (ARG-NP (D a) (N cat)) (V sleeps))
    >>> print(mark(tree, [1, 6], "X", above=True))
    (S (X (NP (D a) (N cat))) (X (V sleeps)))
    """
    if not isinstance(label, str) or not label:
        raise InputError(f"a mark must be text that is not empty, not {brief(label)}")
    layout = Layout(tree)
    return extract(layout, 0, None, [(n, label) for n in set(_check_nodes(layout, nodes))], above)


def prune(tree: Tree | str, keep: int | Iterable[int], *, reroot: bool = False) -> Tree:
    """A copy with only the nodes in `keep` and their ancestors.

    A word that stays keeps the leaves that describe it, as its tag and relation do in the `lct`
    view. With `reroot=True` the copy starts at the lowest common ancestor of `keep`.

    >>> tree = Tree.parse("(S (NP (D a) (N cat)) (V sleeps))")
    >>> print(prune(tree, [5, 6]))
    (S (NP (N cat)) V)
    >>> print(prune(tree, [2, 5], reroot=True))
    (NP D (N cat))
    """
    layout = Layout(tree)
    nodes = _check_nodes(layout, keep)
    top = layout.common_ancestor(nodes) if reroot and nodes else 0
    return extract(layout, top, layout.with_attributes(layout.paths(nodes, top)))


def extract(
    layout: Layout,
    top: int,
    keep: set[int] | None,
    marks: Iterable[tuple[int, str]] = (),
    above: bool | None = None,
) -> Tree:
    """The nodes of `keep`, from `top` down.

    Unless `above` says which, a mark goes above a word, and into any other label.
    """
    pending: dict[int, list[str]] = {}
    for node, label in marks:
        pending.setdefault(node, []).append(label)

    def split(node: int) -> tuple[str, list[int]]:
        own = pending.get(node, [])
        if own and (layout.is_word[node] if above is None else above):
            return own.pop(0), [node]
        label = "-".join([*own, layout.labels[node]])
        return label, [child for child in layout.children(node) if keep is None or child in keep]

    return unfold(top, split)


def _check_nodes(layout: Layout, nodes: int | Iterable[int]) -> list[int]:
    if isinstance(nodes, str) or not isinstance(nodes, Iterable):
        return [layout.check_node(nodes)]
    return [layout.check_node(node) for node in nodes]


def fits(tree: Tree, max_nodes: int = MAX_NODES) -> bool:
    size = len(tree)
    return size <= max_nodes and (size <= MAX_CHILDREN or max(preorder(tree)[1]) <= MAX_CHILDREN)


def check_fits(tree: Tree) -> None:
    """Refuse a tree that is too large for a Δ pass, whose time can grow as its size squared."""
    if fits(tree):
        return
    if len(tree) > MAX_NODES:
        cause = f"the tree has more than {MAX_NODES:,} nodes"
    else:
        cause = f"a node has more than {MAX_CHILDREN:,} children"
    raise InputError(
        f"{cause}, which is the limit of a tree kernel: prune it with --max-nodes 2000 or "
        "prepare=trees.Clean(max_nodes=2000), or use Classifier"
    )


def top_of(tree: Tree, max_nodes: int = MAX_NODES) -> Tree:
    """The first `max_nodes` nodes, level by level, with no more children each than a kernel takes.

    >>> print(top_of(Tree.parse("(S (NP (D a) (N cat)) (V sleeps))"), 4))
    (S (NP D) V)
    """
    if fits(tree, max_nodes):
        return tree
    labels, arities = preorder(tree)
    sizes = subtree_sizes(tree)
    kept: dict[int, int] = {}  # Each node that stays, and how many of its children do.
    waiting = deque([0])
    room = max_nodes - 1
    while waiting:
        node = waiting.popleft()
        kept[node] = min(arities[node], MAX_CHILDREN, room)
        room -= kept[node]
        child = node + 1
        for _ in range(kept[node]):
            waiting.append(child)
            child += sizes[child]
    order = sorted(kept)
    return unchecked_tree([labels[node] for node in order], [kept[node] for node in order])
