"""Matching a tree's nodes with a DAG's groups, and laying out the memory of a pass."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, routine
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
    ROW,
    SIZE,
    SUMS,
    TWIN,
    Graph,
)
from online_tk.dag.tables import digest, find


@helper
def _twin(x: Graph, n: int, z: Graph) -> tuple[int, int]:
    """The nodes that have n's label but another kind, as a group and an offset in its block.

    When every leaf is a word, a leaf and an inner node with one label fall in different groups,
    yet they match.
    """
    label = x.nodes[n, KEY]
    code = digest(x.pool, label, 1)
    if x.nodes[n, LENGTH] == 1 and x.nodes[n, KIND] != x.pool[label]:
        return find(z.groups, z.pool, code, x.pool, label, 1), BULK
    leaf = find(z.nodes, z.pool, code, x.pool, label, 1)
    if leaf and z.nodes[leaf, KIND] != x.nodes[n, KIND]:
        return int(z.nodes[leaf, GROUP]), BLOCK_HEAD + int(z.nodes[leaf, PLACE])
    return 0, 0


@routine
def prepare(x: Graph, z: Graph, twins: bool) -> tuple[Ints, Floats, Floats]:
    """The plan for comparing tree x with DAG z, space for the Δ rows, and blocks of zero sums.

    A row is used again once its parents are done, so a deep tree needs few. `rows[0]` is a zero
    that look-ups can point at. If the rows would pass the limit there are none, and no blocks.
    """
    n_nodes, n_groups = x.nodes[0, ENTRIES], x.groups[0, ENTRIES]
    plan = np.zeros((n_nodes + 1, PLAN_COLUMNS), np.int64)
    # For each group of x, then for each twin: the group of z, its block, and a free row's node.
    blocks = np.zeros((1 + n_groups + n_nodes * twins, 3), np.int64)
    n_sums = 0
    for g in range(1, n_groups + 1):
        key, length = x.groups[g, KEY], x.groups[g, LENGTH]
        match = find(z.groups, z.pool, x.groups[g, HASH], x.pool, key, length)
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
            plan[n, ROW] = n_cells
            n_cells += z.groups[match, SIZE]
        for edge in range(x.nodes[n, KEY] + 1, x.nodes[n, KEY] + x.nodes[n, LENGTH]):
            child = x.pool[edge]
            plan[child, READERS] -= 1
            if not plan[child, READERS]:
                g = x.nodes[child, GROUP]
                plan[child, NEXT_FREE], blocks[g, 2] = blocks[g, 2], child

    if n_cells + n_sums > MAX_CELLS:
        return plan, np.zeros(0), np.zeros(0)
    rows, sums = np.empty(n_cells), np.zeros(n_sums)
    rows[0] = 0.0
    for block in range(len(blocks)):
        if blocks[block, 0]:
            sums[blocks[block, 1]] = blocks[block, 0]
    return plan, rows, sums
