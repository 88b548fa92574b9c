"""What an occurrence of a fragment counts, how fragments grow, and how much growth can add.

A step adds a node (PTK) or a production (SST) that comes after all the earlier ones in preorder,
so each fragment is reached in exactly one way. ST's fragments are whole from the first step.

References
----------
Asai and others (2002). Efficient substructure discovery from large semi-structured data. SDM.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from online_tk.fragments.forest import FlatForest
from online_tk.jit.compiled import compiled
from online_tk.kernels.base import Kernel
from online_tk.kernels.tree import PTK, SST, ST
from online_tk.trees.syntax import MAX_CHILDREN
from online_tk.utils.arrays import Floats, Ints

WHOLE, SUBSET, PARTIAL = range(3)


class Factors(NamedTuple):
    """Under some kernel, an occurrence of a fragment counts the product of those that apply."""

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


class Growth(NamedTuple):
    """For each node of a forest, the step that takes it in. Equal keys give equal fragments.

    `below` and `beside` are upper bounds, over all ways to grow a fragment whose last step took in
    the node, on the factor that its children, or its later siblings, bring to the occurrence.
    """

    parent: Ints
    stop: Ints
    first_key: Ints  # As a fragment's first step.
    first_value: Floats
    key: Ints  # As a later step.
    value: Floats  # 0 if it cannot be one.
    end: Floats  # The factor when the fragment keeps none of the node's children.
    below: Floats
    beside: Floats
    gap: float
    max_length: int


def growth_in(forest: FlatForest, factors: Factors) -> Growth:
    inner = forest.arity > 0
    end = np.ones(len(inner))
    if factors.family == PARTIAL:
        first_key = key = forest.label
        first_value = value = np.full(len(inner), factors.unit)
        end = np.where(inner, factors.inner_end, factors.leaf_end)
    elif factors.family == SUBSET:
        first_key = forest.productions()
        value = factors.unit * inner
        first_value = np.where(inner, factors.unit, factors.lone_leaf)
        # The same production under another child of the parent makes another fragment.
        key = np.unique(first_key * MAX_CHILDREN + forest.rank, return_inverse=True)[1]
    else:
        first_key = key = forest.subtrees()
        before = np.concatenate([[0], np.cumsum(inner)])
        first_value = inner * factors.unit ** (before[forest.stop] - before[:-1])
        value = np.zeros(len(inner))
    below, beside = _bounds(forest.stop, key, value, end, factors.gap)
    steps = first_key, first_value, key, value, end
    return Growth(
        forest.parent, forest.stop, *steps, below, beside, factors.gap, factors.max_length
    )


@compiled
def _bounds(stop: Ints, key: Ints, value: Floats, end: Floats, gap: float) -> tuple[Floats, Floats]:
    """One step may match several children with the same key, so their bounds add up."""
    size = len(stop)
    below = np.zeros(size)
    beside = np.zeros(size)
    children = np.empty(MAX_CHILDREN, np.int64)
    seen_at = np.zeros(size, np.int64)
    # For each key, the sum over the children passed so far, without and with the decay for gaps.
    plain = np.zeros(size)
    decayed = np.zeros(size)
    for node in range(size - 1, -1, -1):
        count = 0
        child = node + 1
        while child < stop[node]:
            children[count] = child
            seen_at[key[child]] = 0
            plain[key[child]] = decayed[key[child]] = 0.0
            count = count + 1
            child = stop[child]
        best = 0.0
        for place in range(count):
            child = children[count - 1 - place]
            k = key[child]
            beside[child] = best
            most = value[child] * max(end[child], below[child]) * max(1.0, best)
            plain[k] += most
            decayed[k] = most + decayed[k] * gap ** (place - seen_at[k])
            seen_at[k] = place
            best = max(gap * best, decayed[k])
            below[node] = max(below[node], plain[k])
    return below, beside
