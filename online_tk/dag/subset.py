"""The Δ pass of the kernels that keep productions whole: ST, SST and SSTK."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import lean_helper, lean_routine, linked, routine
from online_tk.dag.layout import (
    BLOCK_HEAD,
    COMPARE,
    KEY,
    LENGTH,
    MATCH,
    MEASURE,
    REFS,
    REFUSED,
    ROW,
    SIZE,
    START,
    SUMS,
    WORD,
    Graph,
    unsigned,
    wide,
)
from online_tk.dag.plan import prepare
from online_tk.dag.readout import total, weigh
from online_tk.dag.store import compact

BY_LABEL = False


@lean_helper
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


@lean_routine
def _sweep(
    x: Graph, z: Graph, settings: Floats, sigma: Floats, plan: Ints, rows: Floats, sums: Floats
) -> None:
    """Δ(n, u) = λ · Πⱼ (stop + Δ(nⱼ, uⱼ)) over equal productions.

    `stop` is 1 if a fragment may end at any child (SST), and 0 if it must go on to the leaves (ST).
    """
    lam, stop, leaf_weight, smooth = (settings[0], settings[1], settings[2], settings[3] > 0)
    pool = z.pool
    for n in range(1, len(plan)):
        group = plan[n, MATCH]
        if not group:
            continue
        first, arity, count = (x.nodes[n, KEY] + 1, x.nodes[n, LENGTH] - 1, x.nodes[n, REFS])
        at, block = wide(plan[n, ROW]), plan[n, SUMS] + BLOCK_HEAD
        if not arity:
            rows[at] = 1.0 - stop  # Two equal leaves make the factor 1 in their parents' product.
            sums[block] += count * lam * leaf_weight
            continue
        size, width = z.groups[group, SIZE], 1 + 2 * arity
        for place in range(size):
            rows[unsigned(at + place)] = lam
        for j in range(arity):
            child = x.pool[first + j]
            match, below = plan[child, MATCH], plan[child, ROW]
            if stop and (not match or x.nodes[child, LENGTH] == 1):
                continue
            field = z.groups[group, START] + 1 + 2 * j
            for place in range(size):
                record = field + place * width
                same = (pool[unsigned(record)] == match) & (match != 0)
                cell = (below + pool[unsigned(record + 1)]) * same
                rows[unsigned(at + place)] *= stop + rows[unsigned(cell)]
        if smooth and arity == 1:
            _smooth(x, x.pool[first], z, group, sigma, rows[at : at + size])
        for place in range(size):
            sums[unsigned(block + place)] += count * rows[unsigned(at + place)]


@routine
def _pass(x: Graph, z: Graph, settings: Floats, sigma: Floats) -> Floats:
    plan, rows, sums = prepare(x, z, False)
    if len(sums) != REFUSED:
        _sweep(x, z, settings, sigma, plan, rows, sums)
    return sums


@linked
def run(
    tree: Ints,
    z: Graph,
    by_label: bool,
    settings: Floats,
    among: Floats,
    sigma: Floats,
    weights: Floats,
    tasks: int,
) -> tuple[float, Floats, Floats]:
    """K(x, x) for the task MEASURE, and the sums and scores against z for the task COMPARE."""
    x = compact(tree, by_label)
    diagonal = total(x, _pass(x, x, settings, among), by_label) if tasks & MEASURE else 0.0
    sums = _pass(x, z, settings, sigma) if tasks & COMPARE else np.zeros(0)
    return diagonal, sums, weigh(z, sums, weights)
