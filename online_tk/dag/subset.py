"""The Δ pass of the kernels that keep productions whole: ST, SST and SSTK."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, linked, routine
from online_tk.dag.layout import (
    BLOCK_HEAD,
    KEY,
    LENGTH,
    MATCH,
    REFS,
    ROW,
    SIZE,
    START,
    SUMS,
    WORD,
    Graph,
)
from online_tk.dag.plan import prepare
from online_tk.dag.readout import Weights, total, weigh
from online_tk.dag.store import compact

BY_LABEL = False


@helper
def _smooth(x: Graph, child: int, z: Graph, group: int, sigma: Floats, row: Floats) -> None:
    """Multiply by σ between only children: their similarity if both are words, else equality."""
    word, label = x.nodes[child, WORD], x.pool[x.nodes[child, KEY]]
    for place in range(len(row)):
        node = z.pool[z.groups[group, START] + 3 * place]
        if node:
            other = z.pool[z.nodes[node, KEY] + 1]
            if word >= 0 and z.nodes[other, WORD] >= 0:
                row[place] *= sigma[word, z.nodes[other, WORD]]
            elif label != z.pool[z.nodes[other, KEY]]:
                row[place] = 0.0


@routine
def _sweep(x: Graph, z: Graph, settings: Floats, sigma: Floats) -> tuple[bool, Floats]:
    """Δ(n, u) = λ · Πⱼ (stop + Δ(nⱼ, uⱼ)) over equal productions.

    `stop` is 1 if a fragment may end at any child (SST), and 0 if it must go on to the leaves (ST).
    """
    lam, stop, leaf_weight, smooth = settings[0], settings[1], settings[2], settings[3] > 0
    plan, rows, sums = prepare(x, z, np.bool_(False))
    if not len(rows):
        return False, sums
    pool = z.pool
    for n in range(1, len(plan)):
        group = plan[n, MATCH]
        if not group:
            continue
        first, arity, count = x.nodes[n, KEY] + 1, x.nodes[n, LENGTH] - 1, x.nodes[n, REFS]
        at, block = plan[n, ROW], plan[n, SUMS] + BLOCK_HEAD
        if not arity:
            rows[at] = 1.0 - stop  # Two equal leaves make the factor 1 in their parents' product.
            sums[block] += count * lam * leaf_weight
            continue
        size, width = z.groups[group, SIZE], 1 + 2 * arity
        for place in range(size):
            rows[np.uint64(at + place)] = lam
        for j in range(arity):
            child = x.pool[first + j]
            match, below = plan[child, MATCH], plan[child, ROW]
            if stop and (not match or x.nodes[child, LENGTH] == 1):
                continue
            field = z.groups[group, START] + 1 + 2 * j
            for place in range(size):
                record = field + place * width
                same = (pool[np.uint64(record)] == match) & (match != 0)
                cell = (below + pool[np.uint64(record + 1)]) * same
                rows[np.uint64(at + place)] *= stop + rows[np.uint64(cell)]
        if smooth and arity == 1:
            _smooth(x, x.pool[first], z, group, sigma, rows[at : at + size])
        for place in range(size):
            sums[np.uint64(block + place)] += count * rows[np.uint64(at + place)]
    return True, sums


@linked
def measure(tree: Ints, settings: Floats, sigma: Floats) -> tuple[float, tuple[Ints, ...]]:
    """K(x, x), or -1 past the memory limit, and the tree as a DAG."""
    by_label = np.bool_(BY_LABEL)
    x = compact(tree, by_label)
    done, sums = _sweep(x, x, settings, sigma)
    return total(x, sums, by_label) if done else -1.0, (x.nodes, x.groups, x.links, x.pool)


@linked
def compare(
    x: tuple[Ints, ...], z: Graph, settings: Floats, sigma: Floats, weights: Weights
) -> tuple[bool, Floats, Floats]:
    """Whether the pass kept within the memory limit, its sums, and the scores."""
    done, sums = _sweep(Graph(x[0], x[1], x[2], x[3]), z, settings, sigma)
    return done, sums, weigh(z, sums, np.bool_(BY_LABEL), weights)
