"""An example as the machine keeps it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree, preorder
from online_tk.utils.checks import expect

# Labels up to this length are mostly shared between trees, and count with the DAG's nodes.
_SHORT_LABEL = 32


class Origin(NamedTuple):
    """What a person or a program knows an example by. The kernel never sees it."""

    id: str | int | None = None
    text: str | None = None


NO_ORIGIN = Origin()
# The view of an example that is known only by its id. It equals no other.
UNKNOWN: View = object()


class Example(NamedTuple):
    view: View
    origin: Origin = NO_ORIGIN

    def is_same(self, other: Example) -> bool:
        """Whether the two have the same id, or look the same to the kernel."""
        if self.origin.id is not None and str(self.origin.id) == str(other.origin.id):
            return other.origin.id is not None
        return self.view == other.view


def saved_origins(examples: Iterable[Example]) -> list[list[Any] | None]:
    return [None if origin == NO_ORIGIN else list(origin) for _, origin in examples]


def with_origins(views: list[View], saved: list[Any] | None) -> list[Example]:
    """Examples from a saved state, which in format 1 has no origins."""
    origins = [Origin(*origin or ()) for origin in saved or [None] * len(views)]
    for name, text in origins:
        expect(isinstance(name, str | int | None) and isinstance(text, str | None), "origin")
    return [Example(view, origin) for view, origin in zip(views, origins, strict=True)]


def size_in_bytes(example: Example) -> int:
    """About what an example takes, the same in every process."""
    total = 0
    waiting = [example.view, *filter(None, example.origin)]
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
