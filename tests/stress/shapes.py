"""The largest trees that are allowed, in the shapes that cost most."""

from online_tk import Tree
from online_tk.trees.syntax import MAX_CHILDREN, MAX_NODES


def chain(n=MAX_NODES):
    """One label all the way down."""
    return Tree.parse("(A " * (n - 1) + "word" + ")" * (n - 1))


def equal_children(n=MAX_CHILDREN):
    return Tree("R", [Tree("N", ["a"])] * n)


def distinct_children(n=MAX_CHILDREN):
    """One label all the way across, over words that differ."""
    return Tree("R", [Tree("N", [f"w{i}"]) for i in range(n)])


def comb(n=MAX_NODES):
    """One label down a spine, and on a different tooth at each step."""
    teeth = (n - 1) // 3
    return Tree.parse("".join(f"(A (A w{i}) " for i in range(teeth)) + "end" + ")" * teeth)


def many_labels(n=MAX_NODES):
    return Tree.parse("".join(f"(L{i} " for i in range(n - 1)) + "word" + ")" * (n - 1))
