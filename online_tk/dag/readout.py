"""From the sums s(u) = Σₙ Δ(n, u) of a pass to scores, kernel rows and norms; and the weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, linked, routine
from online_tk.dag.layout import BLOCK_HEAD, BULK, GROUP, HIGHEST, LENGTH, REFS, SIZE, START, Graph
from online_tk.dag.store import record_width


class Weights(NamedTuple):
    """w(u) for each node and output, and its sum over each group, which bulk values multiply."""

    of_nodes: Floats
    of_groups: Floats


@helper
def _block(z: Graph, sums: Floats, at: int, by_label: bool) -> tuple[int, int, int, int]:
    """The block's group, where its members' records start, their width and their number."""
    group = int(sums[at])
    width = record_width(by_label, z.groups[group, LENGTH] - 1)
    return group, int(z.groups[group, START]), width, int(z.groups[group, SIZE])


@routine
def total(z: Graph, sums: Floats, by_label: bool) -> float:
    """Σ s(u) over every occurrence of every node. When z is the tree itself, this is K(x, x)."""
    result, at = 0.0, 0
    while at < len(sums):
        _, start, width, size = _block(z, sums, at, by_label)
        for place in range(size):
            occurrences = z.nodes[z.pool[start + place * width], REFS]
            result += occurrences * (sums[at + BULK] + sums[at + BLOCK_HEAD + place])
        at += BLOCK_HEAD + size
    return result


@routine
def weigh(z: Graph, sums: Floats, by_label: bool, weights: Weights) -> Floats:
    """Σ w(u) · s(u) for each output."""
    of_nodes, pool = weights.of_nodes, z.pool
    n_outputs = of_nodes.shape[1]
    scores = np.zeros(n_outputs)
    if not n_outputs:
        return scores
    # Gather the sums that are not zero, without a branch, and pad them to a multiple of four.
    nodes, values = np.empty(len(sums) + 4, np.uint32), np.empty(len(sums) + 4)
    count, at = np.uint64(0), 0
    while at < len(sums):
        group, start, width, size = _block(z, sums, at, by_label)
        if sums[at + BULK]:
            for output in range(n_outputs):
                scores[output] += sums[at + BULK] * weights.of_groups[group, output]
        for place in range(size):
            value = sums[np.uint64(at + BLOCK_HEAD + place)]
            nodes[count], values[count] = pool[np.uint64(start + place * width)], value
            count += np.uint64(value != 0.0)
        at += BLOCK_HEAD + size
    for i in range(int(count), int(count) + 4):
        nodes[i], values[i] = 0, 0.0
    for i in range(0, int(count), 4):
        a, b, c, d = nodes[i], nodes[i + 1], nodes[i + 2], nodes[i + 3]
        va, vb, vc, vd = values[i], values[i + 1], values[i + 2], values[i + 3]
        for k in range(n_outputs):
            scores[k] += (va * of_nodes[a, k] + vb * of_nodes[b, k]) + (
                vc * of_nodes[c, k] + vd * of_nodes[d, k]
            )
    return scores


@linked
def rescore(z: Graph, sums: Floats, by_label: bool, weights: Weights) -> Floats:
    """The scores from an earlier pass, under weights that may have changed since."""
    return weigh(z, sums, by_label, weights)


@linked
def kernel_row(z: Graph, sums: Floats, by_label: bool, contents: Ints) -> Floats:
    """K(x, tree) = Σ s(u) over the tree's nodes, for each stored tree."""
    pool = z.pool
    by_node = np.zeros(z.nodes[0, HIGHEST] + 1)
    at = 0
    while at < len(sums):
        _, start, width, size = _block(z, sums, at, by_label)
        bulk = sums[at + BULK]
        for place in range(size):
            node = np.uint32(pool[np.uint64(start + place * width)])
            by_node[node] += bulk + sums[np.uint64(at + BLOCK_HEAD + place)]
        at += BLOCK_HEAD + size
    row = np.empty(len(contents))
    for slot in range(len(contents)):
        start, value = contents[slot, 0], 0.0
        for i in range(start, start + contents[slot, 1], 2):
            value += by_node[np.uint32(pool[np.uint64(i)])] * pool[np.uint64(i + 1)]
        row[slot] = value
    return row


@linked
def spread(z: Graph, contents: Ints, changes: Floats, by_label: bool, weights: Weights) -> None:
    """Add each tree's change of weight to the nodes that it contains."""
    for tree in range(len(contents)):
        start = contents[tree, 0]
        for at in range(start, start + contents[tree, 1], 2):
            node, count = z.pool[at], z.pool[at + 1]
            for output in range(changes.shape[1]):
                weights.of_nodes[node, output] += count * changes[tree, output]
            if by_label:
                group = z.nodes[node, GROUP]
                for output in range(changes.shape[1]):
                    weights.of_groups[group, output] += count * changes[tree, output]


@linked
def clear_unshared(z: Graph, start: int, length: int, weights: Weights) -> None:
    """Zero the weights that only this tree uses, so that no rounding error outlives it."""
    for at in range(start, start + length, 2):
        node = z.pool[at]
        if z.nodes[node, REFS] == z.pool[at + 1]:
            group = z.nodes[node, GROUP]
            for output in range(weights.of_nodes.shape[1]):
                weights.of_nodes[node, output] = 0.0
                if len(weights.of_groups) and z.groups[group, REFS] == 1:
                    weights.of_groups[group, output] = 0.0
