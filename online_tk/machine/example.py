"""An example as the machine keeps it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree


class Origin(NamedTuple):
    """What a person or a program knows an example by. The kernel never sees it."""

    id: Hashable = None
    text: str | None = None


NO_ORIGIN = Origin()


class Example(NamedTuple):
    view: View
    origin: Origin = NO_ORIGIN


def size_in_bytes(example: Example) -> int:
    """About what an example takes, the same in every process."""
    total = 0
    waiting = [example.view]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Tree):
            total += 130 + 16 * len(part)
        elif isinstance(part, tuple):
            total += 40 + 8 * len(part)
            waiting += part
        else:
            total += 40 + len(part) if isinstance(part, (str, bytes)) else 24
    return total
