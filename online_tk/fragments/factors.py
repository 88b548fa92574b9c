"""What one occurrence of a fragment counts under each kernel, as a product of factors."""

from __future__ import annotations

import math
from typing import NamedTuple

from online_tk.kernels.base import Kernel
from online_tk.kernels.tree import PTK, SST, ST
from online_tk.trees.syntax import MAX_CHILDREN

WHOLE, SUBSET, PARTIAL = range(3)


class Factors(NamedTuple):
    """An occurrence counts the product of the factors that apply to it."""

    family: int
    unit: float  # For each production of the fragment or, under PTK, each node.
    gap: float  # For each child skipped between two that are kept.
    inner_end: float  # For each leaf of the fragment that falls on an inner node of the tree.
    leaf_end: float  # For each leaf of the fragment that falls on a leaf.
    lone_leaf: float  # Under ST and SST, the whole value of a fragment that is one leaf.
    max_length: int


def has_fragments(kernel: Kernel) -> bool:
    """Whether the kernel is an inner product over fragments that can be listed."""
    return isinstance(kernel, (ST, SST, PTK))


def factors_of(kernel: Kernel) -> Factors:
    if isinstance(kernel, PTK):
        lam = kernel.lam
        leaf_end = kernel.lam * math.sqrt(kernel.leaf_weight)
        max_length = min(kernel.max_length or MAX_CHILDREN, MAX_CHILDREN)
        return Factors(PARTIAL, math.sqrt(kernel.mu), lam, lam, leaf_end, 0.0, max_length)
    if isinstance(kernel, SST):
        lone_leaf = math.sqrt(kernel.lam * kernel.leaf_weight)
        return Factors(SUBSET, math.sqrt(kernel.lam), 1.0, 1.0, 1.0, lone_leaf, MAX_CHILDREN)
    assert isinstance(kernel, ST)
    return Factors(WHOLE, math.sqrt(kernel.lam), 1.0, 0.0, 1.0, 0.0, MAX_CHILDREN)
