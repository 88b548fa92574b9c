"""How a tree is stored. The pictures that a `Tree` draws of itself need no more than this."""

from __future__ import annotations


class FlatTree:
    """Each node's label and number of children, in preorder."""

    __slots__ = ("_arities", "_labels")

    _labels: tuple[str, ...]
    _arities: tuple[int, ...]

    def leaves(self) -> list[str]:
        """The labels of the leaves, from left to right."""
        return [label for label, n in zip(self._labels, self._arities, strict=True) if not n]

    def __len__(self) -> int:
        return len(self._labels)


def preorder(tree: FlatTree) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Each node's label and number of children, in preorder."""
    return tree._labels, tree._arities


def subtree_sizes(tree: FlatTree) -> list[int]:
    """The number of nodes at and under each node, in preorder."""
    sizes: list[int] = []
    finished: list[int] = []
    for arity in reversed(tree._arities):
        size = 1
        for _ in range(arity):
            size += finished.pop()
        finished.append(size)
        sizes.append(size)
    sizes.reverse()
    return sizes
