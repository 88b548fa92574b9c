"""What can be told of any kernel's view of an example."""

from __future__ import annotations

from collections.abc import Iterator

from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree, preorder

# Labels up to this length are mostly shared between trees, and count with the DAG's nodes.
_SHORT_LABEL = 32


def trees_in(view: View) -> Iterator[Tree]:
    """The trees that a kernel sees in an example, in the order of the kernel's parts."""
    waiting = [view]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Tree):
            yield part
        elif isinstance(part, tuple):
            waiting += reversed(part)


def spells(view: View, text: str) -> bool:
    """Whether a view has a text's characters, or all its words in their order."""
    if isinstance(view, str):
        return text.lower() in view.lower()
    if not isinstance(view, tuple) or not view:
        return False
    if all(isinstance(part, str) for part in view):
        return _letters("".join(view)) == _letters(text)
    return any(spells(part, text) for part in view)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def size_in_bytes(view: View) -> int:
    """About what a view takes, the same in every process."""
    total = 0
    waiting = [view]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Tree):
            total += 130 + 16 * len(part)
            total += sum(size for size in map(len, preorder(part)[0]) if size > _SHORT_LABEL)
        elif isinstance(part, tuple):
            total += 40 + 8 * len(part)
            waiting += part
        else:
            total += 40 + len(part) if isinstance(part, (str, bytes)) else 24
    return total
