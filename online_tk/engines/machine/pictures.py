"""The trees of a support set, for showing."""

from __future__ import annotations

from collections.abc import Iterator

from online_tk.engines.machine.supports import Supports
from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree


def trees_in(view: View) -> Iterator[Tree]:
    """The trees that a kernel sees in an example, in the order of the kernel's parts."""
    waiting = [view]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Tree):
            yield part
        elif isinstance(part, tuple):
            waiting += reversed(part)


def named_trees(supports: Supports) -> tuple[list[Tree], list[str]]:
    """The first tree of each support that has one, oldest first, and a name with its key."""
    firsts = [
        (key, next(trees_in(supports.examples[slot].view), None))
        for key, slot in sorted(supports.slots.items())
    ]
    named = [(key, tree) for key, tree in firsts if tree is not None]
    return [tree for _, tree in named], [f"support {key}" for key, _ in named]
