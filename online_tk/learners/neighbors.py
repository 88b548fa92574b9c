"""The held examples that are most like a new one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats


class Neighbor(NamedTuple):
    """An example that a model holds. What it did not come with, or was not kept, is None."""

    similarity: float  # A cosine: 1 for an example that looks the same to the model.
    label: Any
    id: str | int | None
    text: str | None
    tree: Tree | None


def nearest(similarities: Floats, n: int) -> list[int]:
    """The places of the `n` highest similarities above 0, highest first."""
    order = np.argsort(-similarities, kind="stable")[:n]
    return order[similarities[order] > 0.0].tolist()


def distance(similarities: Floats, n: int) -> float:
    """1 minus the mean of the n highest similarities, or of all if there are fewer."""
    if len(similarities) > n:
        similarities = np.partition(similarities, -n)[-n:]
    return max(1.0 - float(similarities.mean()), 0.0) if len(similarities) else 1.0
