"""How large a tree a tree kernel takes, and cutting a tree down to that."""

from __future__ import annotations

from collections import deque

from online_tk.trees.syntax import MAX_CHILDREN, MAX_NODES
from online_tk.trees.tree import Tree, preorder, subtree_sizes, unchecked_tree
from online_tk.utils.errors import InputError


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
