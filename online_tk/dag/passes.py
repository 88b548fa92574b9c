"""What the Δ passes share: the plan before one, and the reading of its sums s(u) = Σₙ Δ(n, u).

A plan matches a tree's nodes with a DAG's groups, and lays out the memory of the pass.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    COMPARE,
    ENTRIES,
    GROUP,
    HASH,
    KEY,
    KIND,
    LENGTH,
    LINK_KEY,
    MATCH,
    MAX_CELLS,
    MEASURE,
    NARROW,
    NEXT_FREE,
    NORMALIZE,
    OCCURRENCE_RECORD,
    OCCURRENCES,
    PLACE,
    PLAN_COLUMNS,
    READ_ROW,
    READERS,
    REFS,
    REFUSED,
    ROW,
    RUN,
    SIZE,
    START,
    SUMS,
    TWIN,
    WIDEST,
    Graph,
    Store,
    open_store,
    open_words,
)
from online_tk.dag.store import compact, compact_size, link_code, record_width, tree_size
from online_tk.dag.tables import digest, find, warm
from online_tk.jit.bare import LINE, Handle, add_line, bare, grid, keep, piece, prefetch
from online_tk.jit.compiled import (
    compiled,
    lean_helper,
    lean_reduction,
    lean_routine,
    routine,
    scalar_routine,
)
from online_tk.utils.arrays import Floats, Ints

# While a plan is made, each group of x and each twin has a row with the group of z that it matches,
# the start of its block of sums, and a node whose row of Δ values is free.
_MATCH, _SUMS, _FREE, _BLOCK_COLUMNS = range(4)
FEW = 4  # By production, looking at so few members is quicker than finding a link.
_WARMED = 256  # The most groups, or links, whose look-ups are begun ahead of time.
# Sums in turn go to this many sets of totals, so that no addition waits for the one before.
_TURNS = 4


@lean_helper
def equal_mask(a: int, b: int) -> int:
    """All bits set if two numbers from 0 to 2³¹ are equal, and otherwise none.

    LLVM would turn a comparison into a branch, which the processor cannot predict here.
    """
    return ((a ^ b) - 1) >> 31


@lean_routine
def _twin(x: Graph, n: int, z: Graph) -> tuple[int, int]:
    """The nodes that have n's label but another kind, as a group and an offset in its block.

    When every leaf is a word, a leaf and an inner node with one label fall in different groups,
    yet they match.
    """
    label = x.nodes[n, KEY]
    is_word = x.nodes[n, LENGTH] == 1 and x.nodes[n, KIND] != x.pool[label]
    found = find(
        z.groups if is_word else z.nodes, z.pool, digest(x.pool, label, 1), x.pool, label, 1
    )
    if is_word:
        return found, BULK
    if found and z.nodes[found, KIND] != x.nodes[n, KIND]:
        return z.nodes[found, GROUP], BLOCK_HEAD + z.nodes[found, PLACE]
    return 0, 0


@lean_helper
def plan_size(n_nodes: int) -> int:
    """The integers that `lay_out` needs."""
    return (n_nodes + 1) * (PLAN_COLUMNS + 2 * _BLOCK_COLUMNS) + LINK_KEY + _WARMED


@lean_helper
def spare(memory: Ints) -> Ints:
    """What is left of that memory beside the plan. It has room for a link's key."""
    return piece(memory, len(memory) - LINK_KEY - _WARMED, LINK_KEY + _WARMED)


@lean_helper
def _blocks(x: Graph, memory: Ints) -> Ints:
    n_rows = x.nodes[0, ENTRIES] + 1
    return grid(memory, n_rows * PLAN_COLUMNS, 2 * n_rows, _BLOCK_COLUMNS)


@scalar_routine
def lay_out(x: Graph, z: Graph, leaves: bool, twins: bool, memory: Ints) -> tuple[Ints, int, int]:
    """The plan for comparing tree x with DAG z, and the lengths of its Δ rows and of its sums.

    Leaves match nothing unless `leaves`. The first Δ is to be a zero that look-ups can point at. A
    row is used again once its parents are done, so a deep tree needs few.
    """
    nodes, groups, _, pool = x
    n_nodes = nodes[0, ENTRIES]
    n_groups = groups[0, ENTRIES]
    codes = spare(memory)
    for i in range(len(memory) - len(codes)):
        memory[i] = 0
    plan = grid(memory, 0, n_nodes + 1, PLAN_COLUMNS)
    blocks = _blocks(x, memory)
    is_x = len(z.links) == 1  # Only a single tree's DAG has no room for links.
    count = 0
    for g in range(1, 0 if is_x else min(n_groups, _WARMED) + 1):
        codes[count] = groups[g, HASH]
        count += leaves | (groups[g, LENGTH] > 1)
    warm(z.groups, z.pool, piece(codes, 0, count))
    n_sums = 0
    for g in range(1, n_groups + 1):
        length = groups[g, LENGTH]
        if leaves or length > 1:
            match = g
            if not is_x:
                match = find(z.groups, z.pool, groups[g, HASH], pool, groups[g, KEY], length)
            if match:
                blocks[g, _MATCH] = match
                blocks[g, _SUMS] = n_sums
                n_sums += BLOCK_HEAD + z.groups[match, SIZE]

    for n in range(1, n_nodes + 1):
        for edge in range(nodes[n, KEY] + 1, nodes[n, KEY] + nodes[n, LENGTH]):
            plan[pool[edge], READERS] += 1
        if twins:
            match, offset = _twin(x, n, z)
            if match:
                blocks[n_groups + n, _MATCH] = match
                blocks[n_groups + n, _SUMS] = n_sums
                plan[n, TWIN] = n_sums + offset
                n_sums += BLOCK_HEAD + z.groups[match, SIZE]

    n_cells = 1
    for n in range(1, n_nodes + 1):
        g = nodes[n, GROUP]
        match = blocks[g, _MATCH]
        free = blocks[g, _FREE]
        plan[n, MATCH] = match
        plan[n, SUMS] = blocks[g, _SUMS]
        if free:
            plan[n, ROW] = plan[free, ROW]
            blocks[g, _FREE] = plan[free, NEXT_FREE]
        elif match:
            plan[n, ROW] = n_cells if n_cells < MAX_CELLS else MAX_CELLS
            n_cells += z.groups[match, SIZE]
        for edge in range(nodes[n, KEY] + 1, nodes[n, KEY] + nodes[n, LENGTH]):
            child = pool[edge]
            plan[child, READERS] -= 1
            if not plan[child, READERS]:
                g = nodes[child, GROUP]
                plan[child, NEXT_FREE] = blocks[g, _FREE]
                blocks[g, _FREE] = child
    return plan, n_cells, n_sums


@scalar_routine
def warm_links(x: Graph, z: Graph, plan: Ints, by_label: bool, memory: Ints) -> None:
    """Start to load the links that a pass will follow. By label, children match at any position."""
    key = spare(memory)
    codes = piece(key, LINK_KEY, _WARMED)
    count = 0
    for n in range(1, len(plan) if z.links[0, ENTRIES] else 0):
        group = plan[n, MATCH]
        is_walked = z.groups[group, SIZE] > (0 if by_label else FEW)
        for i in range(x.nodes[n, LENGTH] - 1 if is_walked else 0):
            match = plan[x.pool[x.nodes[n, KEY] + 1 + i], MATCH]
            if match and count + NARROW <= _WARMED:
                for j in range(z.groups[group, WIDEST] if by_label else 1):
                    codes[count] = link_code(group, match, j if by_label else i, key)
                    count += 1
    warm(z.links, z.pool, piece(codes, 0, count))


@lean_helper
def begin_sums(x: Graph, memory: Ints, sums: Floats) -> None:
    """Write the blocks of zero sums that `lay_out` planned in `memory`."""
    blocks = _blocks(x, memory)
    for i in range(len(sums)):
        sums[i] = 0.0
    for block in range(len(blocks)):
        if blocks[block, _MATCH]:
            sums[blocks[block, _SUMS]] = blocks[block, _MATCH]


@routine
def run_pass(
    one_pass: Callable[[Graph, Graph, Floats, Floats, Ints], Floats],
    by_label: bool,
    handle: Handle,
    packed: bytes,
    words: Handle,
    tasks: int,
    out: Floats,
) -> tuple[float, Floats]:
    """Take a tree from its bytes to K(x, x), its sums, and the row or scores in `out`."""
    z = open_store(handle)
    marks, among, sigma = open_words(words)
    n_compact = compact_size(packed)
    memory = np.empty(n_compact + plan_size(tree_size(packed)), np.int32)
    for_plan = piece(bare(memory), n_compact, len(memory) - n_compact)
    x = compact(z, packed, marks, by_label, bare(memory))
    diagonal = 0.0
    sums = out
    if tasks & MEASURE:
        sums = one_pass(x, x, z.settings, among, for_plan)
        diagonal = _total(x, bare(sums), by_label)
    if tasks & COMPARE:
        sums = one_pass(x, z.graph, z.settings, sigma, for_plan)
        scale = 1.0 / math.sqrt(diagonal) if diagonal > 0.0 else 0.0
        _read(z, bare(sums), tasks, scale if tasks & NORMALIZE else 1.0, bare(out))
    keep(memory)
    return diagonal, sums


@compiled
def read(handle: Handle, sums: Floats, task: int, out: Floats) -> None:
    _read(open_store(handle), bare(sums), task, 1.0, bare(out))


@routine
def _read(z: Store, sums: Floats, tasks: int, scale: float, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    groups = z.graph.groups
    at = 0
    while at + BLOCK_HEAD <= len(sums):
        group = int(sums[at])
        if tasks & READ_ROW:
            prefetch(z.graph.pool, groups[group, OCCURRENCES + START])
        else:
            prefetch(z.weights, groups[group, RUN] * len(out))
        at += BLOCK_HEAD + groups[group, SIZE]
    if tasks & READ_ROW:
        _add_row(groups, z.graph.pool, sums, out)
    elif len(out) == 1:
        out[0] = _one_score(groups, sums, z.weights)
    elif len(out):
        _add_scores(groups, sums, z.weights, out)
    for i in range(len(out)):
        out[i] *= scale
    if tasks & READ_ROW and tasks & NORMALIZE:
        for slot in range(len(out)):
            out[slot] *= z.scales[slot]


@scalar_routine
def _total(x: Graph, sums: Floats, by_label: bool) -> float:
    """K(x, x), from a pass of x against itself; or -1 if that was refused."""
    if len(sums) == REFUSED:
        return -1.0
    result = 0.0
    at = 0
    while at < len(sums):
        group = int(sums[at])
        width = record_width(by_label, x.groups[group, LENGTH] - 1)
        for place in range(x.groups[group, SIZE]):
            node = x.pool[x.groups[group, START] + place * width]
            result += x.nodes[node, REFS] * (sums[at + BULK] + sums[at + BLOCK_HEAD + place])
        at += BLOCK_HEAD + x.groups[group, SIZE]
    return result


@lean_helper
def _add_row(groups: Ints, pool: Ints, sums: Floats, row: Floats) -> None:
    """K(x, tree) = Σ s(u) over the tree's nodes, for each stored tree."""
    at = 0
    while at + BLOCK_HEAD <= len(sums):
        group = int(sums[at])
        bulk = sums[at + BULK]
        block = piece(sums, at + BLOCK_HEAD, groups[group, SIZE])
        start = groups[group, OCCURRENCES + START]
        for k in range(groups[group, OCCURRENCES + SIZE]):
            record = start + k * OCCURRENCE_RECORD
            row[pool[record + 1]] += bulk + block[pool[record]]
        at += BLOCK_HEAD + len(block)


@lean_reduction
def _one_score(groups: Ints, sums: Floats, weights: Floats) -> float:
    """Σ w(u) · s(u). From the bulk value on, a block lies as its group's run of weights does."""
    score = 0.0
    at = 0
    while at + BLOCK_HEAD <= len(sums):
        group = int(sums[at])
        block = piece(sums, at + BULK, 1 + groups[group, SIZE])
        run = piece(weights, groups[group, RUN], len(block))
        for i in range(len(block)):
            score += block[i] * run[i]
        at += BULK + len(block)
    return score


@scalar_routine
def _add_scores(groups: Ints, sums: Floats, weights: Floats, scores: Floats) -> None:
    """The same for several outputs.

    A line of weights may run on into the next node's; those lanes' totals are not read.
    """
    n_outputs = len(scores)
    stride = (n_outputs + LINE - 1) // LINE * LINE
    total_memory = np.empty(_TURNS * stride, np.float64)
    place_memory = np.empty(len(sums) if n_outputs > LINE else 0, np.int32)
    totals = bare(total_memory)
    places = bare(place_memory)
    for i in range(len(totals)):
        totals[i] = 0.0
    at = 0
    while at + BLOCK_HEAD <= len(sums):
        group = int(sums[at])
        run = groups[group, RUN]
        block = piece(sums, at + BULK, 1 + groups[group, SIZE])
        if n_outputs <= LINE:
            for i in range(len(block)):
                turn = (i & (_TURNS - 1)) * LINE
                add_line(totals, turn, block[i], weights, (run + i) * n_outputs)
        else:
            count = 0
            for i in range(len(block)):  # List the sums that are not zero, without a branch.
                places[count] = i
                count += block[i] != 0.0
            for k in range(count):
                start = (run + places[k]) * n_outputs
                for lane in range(0, n_outputs, LINE):
                    add_line(totals, lane, block[places[k]], weights, start + lane)
        at += BULK + len(block)
    for output in range(n_outputs):
        for turn in range(_TURNS):
            scores[output] += totals[turn * stride + output]
    keep(total_memory)
    keep(place_memory)
