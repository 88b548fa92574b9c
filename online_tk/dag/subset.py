"""The Δ pass of the kernels that keep productions whole: ST, SST and SSTK."""

from __future__ import annotations

import numpy as np

from online_tk.dag.layout import (
    BLOCK_HEAD,
    ENTRIES,
    KEY,
    LAM,
    LEAF_WEIGHT,
    LENGTH,
    LINK_RECORD,
    MATCH,
    MAX_CELLS,
    NARROW,
    REFS,
    REFUSED,
    ROW,
    SIZE,
    SMOOTH,
    START,
    STOP,
    SUMS,
    WORD,
    Graph,
)
from online_tk.dag.passes import (
    FEW,
    begin_sums,
    equal_mask,
    lay_out,
    run_pass,
    spare,
    warm_links,
)
from online_tk.dag.store import find_link
from online_tk.jit.bare import Handle, bare, grid, keep, piece
from online_tk.jit.compiled import compiled, lean_helper, lean_routine, routine
from online_tk.utils.arrays import Floats, Ints

BY_LABEL = False
_NO_GROUP = 2**31 - 1


@lean_routine
def word_factor(x: Graph, child: int, z: Graph, node: int, sigma: Floats) -> float:
    """σ between x's only child and the node's: their similarity if both are words, or equality."""
    if not node:
        return 0.0
    other = z.pool[z.nodes[node, KEY] + 1]
    if x.nodes[child, WORD] >= 0 and z.nodes[other, WORD] >= 0:
        return sigma[x.nodes[child, WORD], z.nodes[other, WORD]]
    return 1.0 if x.pool[x.nodes[child, KEY]] == z.pool[z.nodes[other, KEY]] else 0.0


@lean_helper
def _sweep(
    x: Graph,
    z: Graph,
    settings: Floats,
    sigma: Floats,
    plan: Ints,
    rows: Floats,
    sums: Floats,
    key: Ints,
) -> None:
    """Δ(n, u) = λ · Πⱼ (stop + Δ(nⱼ, uⱼ)) over equal productions.

    `stop` is 1 if a fragment may end at any child (SST), and 0 if it must go on to the leaves (ST).
    """
    lam = settings[LAM]
    stop = settings[STOP]
    rows[0] = 0.0
    for n in range(1, len(plan)):
        group = plan[n, MATCH]
        if not group:
            continue
        first = x.nodes[n, KEY] + 1
        arity = x.nodes[n, LENGTH] - 1
        count = x.nodes[n, REFS]
        size = z.groups[group, SIZE]
        row = piece(rows, plan[n, ROW], size)
        block = piece(sums, plan[n, SUMS] + BLOCK_HEAD, size)
        if not arity:
            row[0] = 1.0 - stop  # Two equal leaves make the factor 1 in their parents' product.
            block[0] += count * lam * settings[LEAF_WEIGHT]
            continue
        members = grid(z.pool, z.groups[group, START], size, 1 + 2 * arity)
        for place in range(size):
            row[place] = lam
        # A child that does not match has the factor `stop`, so where that is 1 it needs no visit.
        along_links = stop > 0.0 and size > FEW and arity <= NARROW and z.links[0, ENTRIES] > 0
        for j in range(arity):
            child = x.pool[first + j]
            match = plan[child, MATCH]
            if stop and (not match or x.nodes[child, LENGTH] == 1):
                continue
            below = plan[child, ROW]
            if along_links:
                link = find_link(z, group, match, j, key)
                edges = grid(z.pool, z.links[link, START], z.links[link, SIZE], LINK_RECORD)
                for edge in range(len(edges)):
                    row[edges[edge, 0]] *= 1.0 + rows[below + edges[edge, 1]]
                continue
            wanted = match if match else _NO_GROUP
            for place in range(size):
                same = equal_mask(members[place, 1 + 2 * j], wanted)
                row[place] *= stop + rows[(below + members[place, 2 + 2 * j]) & same]
        if settings[SMOOTH] and arity == 1:
            for place in range(size):
                row[place] *= word_factor(x, x.pool[first], z, members[place, 0], sigma)
        for place in range(size):
            block[place] += count * row[place]


@routine
def _pass(x: Graph, z: Graph, settings: Floats, sigma: Floats, memory: Ints) -> Floats:
    leaves = settings[LEAF_WEIGHT] > 0.0 or not settings[STOP]
    plan, n_cells, n_sums = lay_out(x, z, leaves, False, memory)
    if n_cells + n_sums > MAX_CELLS:
        return np.empty(REFUSED, np.float64)
    warm_links(x, z, plan, BY_LABEL, memory)
    rows = np.empty(n_cells, np.float64)
    sums = np.empty(n_sums, np.float64)
    begin_sums(x, memory, bare(sums))
    _sweep(x, z, settings, sigma, plan, bare(rows), bare(sums), spare(memory))
    keep(rows)
    return sums


@compiled
def run(
    handle: Handle, tree: bytes, words: Handle, tasks: int, out: Floats
) -> tuple[float, Floats]:
    return run_pass(_pass, BY_LABEL, handle, bare(tree), words, tasks, out)
