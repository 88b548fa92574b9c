"""Matching a tree's nodes with a DAG's groups, and laying out the memory of a pass."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import lean_helper, lean_routine, routine
from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    ENTRIES,
    GROUP,
    HASH,
    KEY,
    KIND,
    LENGTH,
    MATCH,
    MAX_CELLS,
    NEXT_FREE,
    PLACE,
    PLAN_COLUMNS,
    READERS,
    REFUSED,
    ROW,
    SIZE,
    SUMS,
    TWIN,
    Graph,
    wide,
)
from online_tk.dag.tables import digest, find


@lean_helper
def _twin(x: Graph, n: int, z: Graph) -> tuple[int, int]:
    """The nodes that have n's label but another kind, as a group and an offset in its block.

    When every leaf is a word, a leaf and an inner node with one label fall in different groups,
    yet they match.
    """
    label = wide(x.nodes[n, KEY])
    code = digest(x.pool, label, 1)
    if x.nodes[n, LENGTH] == 1 and x.nodes[n, KIND] != x.pool[label]:
        return find(z.groups, z.pool, code, x.pool, label, 1), BULK
    leaf = find(z.nodes, z.pool, code, x.pool, label, 1)
    if leaf and z.nodes[leaf, KIND] != x.nodes[n, KIND]:
        return wide(z.nodes[leaf, GROUP]), BLOCK_HEAD + wide(z.nodes[leaf, PLACE])
    return 0, 0


@lean_routine
def _lay_out(x: Graph, z: Graph, twins: bool, plan: Ints, blocks: Ints) -> tuple[int, int]:
    """Fill in the plan, and give the lengths of the rows and of the sums.

    A row is used again once its parents are done, so a deep tree needs few.
    """
    n_nodes, n_groups = x.nodes[0, ENTRIES], x.groups[0, ENTRIES]
    n_sums = 0
    for g in range(1, n_groups + 1):
        key, length = wide(x.groups[g, KEY]), wide(x.groups[g, LENGTH])
        match = find(z.groups, z.pool, wide(x.groups[g, HASH]), x.pool, key, length)
        if match:
            blocks[g, 0], blocks[g, 1] = match, n_sums
            n_sums += BLOCK_HEAD + z.groups[match, SIZE]

    for n in range(1, n_nodes + 1):
        for edge in range(x.nodes[n, KEY] + 1, x.nodes[n, KEY] + x.nodes[n, LENGTH]):
            plan[x.pool[edge], READERS] += 1
        if twins:
            match, offset = _twin(x, n, z)
            if match:
                blocks[n_groups + n, 0], blocks[n_groups + n, 1] = match, n_sums
                plan[n, TWIN] = n_sums + offset
                n_sums += BLOCK_HEAD + z.groups[match, SIZE]

    n_cells = 1
    for n in range(1, n_nodes + 1):
        g = x.nodes[n, GROUP]
        match, free = blocks[g, 0], blocks[g, 2]
        plan[n, MATCH], plan[n, SUMS] = match, blocks[g, 1]
        if free:
            plan[n, ROW], blocks[g, 2] = plan[free, ROW], plan[free, NEXT_FREE]
        elif match:
            plan[n, ROW] = min(n_cells, MAX_CELLS)
            n_cells += z.groups[match, SIZE]
        for edge in range(x.nodes[n, KEY] + 1, x.nodes[n, KEY] + x.nodes[n, LENGTH]):
            child = x.pool[edge]
            plan[child, READERS] -= 1
            if not plan[child, READERS]:
                g = x.nodes[child, GROUP]
                plan[child, NEXT_FREE], blocks[g, 2] = blocks[g, 2], child
    return n_cells, n_sums


@routine
def prepare(x: Graph, z: Graph, twins: bool) -> tuple[Ints, Floats, Floats]:
    """The plan for comparing tree x with DAG z, space for the Δ rows, and blocks of zero sums.

    `rows[0]` is a zero that look-ups can point at.
    """
    plan = np.zeros((x.nodes[0, ENTRIES] + 1, PLAN_COLUMNS), np.int32)
    # For each group of x, then for each twin: the group of z, its block, and a free row's node.
    blocks = np.zeros((len(plan) * (1 + twins), 3), np.int32)
    n_cells, n_sums = _lay_out(x, z, twins, plan, blocks)
    refused = n_cells + n_sums > MAX_CELLS
    rows, sums = (np.empty(1 if refused else n_cells), np.zeros(REFUSED if refused else n_sums))
    rows[0] = 0.0
    for block in range(0 if refused else len(blocks)):
        if blocks[block, 0]:
            sums[blocks[block, 1]] = blocks[block, 0]
    return plan, rows, sums
