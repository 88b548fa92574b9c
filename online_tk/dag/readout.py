"""Running a pass, and from its sums s(u) = Σₙ Δ(n, u) to norms, kernel rows and scores."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    COMPARE,
    LENGTH,
    MEASURE,
    NORMALIZE,
    OCCURRENCE_RECORD,
    OCCURRENCES,
    READ_ROW,
    READ_SCORES,
    REFS,
    REFUSED,
    RUN,
    SIZE,
    START,
    Graph,
    Store,
    open_store,
    open_words,
)
from online_tk.dag.store import compact, compact_size, record_width
from online_tk.jit.bare import LINE, Handle, add_line, bare, keep, piece, prefetch
from online_tk.jit.compiled import compiled, helper, lean_helper, lean_reduction
from online_tk.utils.arrays import Floats, Ints

# Sums in turn go to this many sets of totals, so that no addition waits for the one before.
_TURNS = 4


@helper
def run_pass(
    one_pass: Callable[[Graph, Graph, Floats, Floats], Floats],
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
    memory = np.empty(compact_size(packed), np.int32)
    x = compact(z, packed, marks, by_label, bare(memory))
    diagonal = 0.0
    sums = out
    if tasks & MEASURE:
        sums = one_pass(x, x, z.settings, among)
        diagonal = _total(x, bare(sums), by_label)
    if tasks & COMPARE:
        sums = one_pass(x, z.graph, z.settings, sigma)
        scale = 1.0 / math.sqrt(diagonal) if diagonal > 0.0 else 0.0
        _read(z, bare(sums), tasks, scale if tasks & NORMALIZE else 1.0, bare(out))
    keep(memory)
    return diagonal, sums


@compiled
def read(handle: Handle, sums: Floats, task: int, scale: float, out: Floats) -> None:
    _read(open_store(handle), bare(sums), task, scale, bare(out))


@helper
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
    elif tasks & READ_SCORES and len(out) == 1:
        out[0] = _one_score(groups, sums, z.weights)
    elif tasks & READ_SCORES and len(out):
        _add_scores(groups, sums, z.weights, out)
    for i in range(len(out)):
        out[i] *= scale
    if tasks & READ_ROW and tasks & NORMALIZE:
        for slot in range(len(out)):
            out[slot] *= z.scales[slot]


@lean_helper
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


@helper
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
