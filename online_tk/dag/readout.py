"""From the sums s(u) = Σₙ Δ(n, u) of a pass to norms, kernel rows and scores."""

from __future__ import annotations

import math

import numpy as np

from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    LENGTH,
    OCCURRENCE_RECORD,
    OCCURRENCES,
    REFS,
    REFUSED,
    RUN,
    SIZE,
    START,
    Graph,
)
from online_tk.dag.store import record_width
from online_tk.jit.bare import LINE, add_line, bare, keep, piece
from online_tk.jit.compiled import compiled, lean_helper, lean_reduction
from online_tk.utils.arrays import Floats, Ints

# Sums in turn go to this many sets of totals, so that no addition waits for the one before.
_TURNS = 4


@lean_helper
def total(x: Graph, sums: Floats, by_label: bool) -> float:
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
def fill_row(
    groups: Ints, pool: Ints, sums: Floats, scales: Floats, scale: float, row: Floats
) -> None:
    """K(x, tree) = Σ s(u) over the tree's nodes, for each stored tree.

    If there are `scales`, each value is multiplied by its tree's and by `scale`.
    """
    if not len(row):
        return
    for slot in range(len(row)):
        row[slot] = 0.0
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
    for slot in range(len(row) if len(scales) else 0):
        row[slot] = row[slot] * scale * scales[slot]


@lean_helper
def inverse_norm(diagonal: float) -> float:
    return 1.0 / math.sqrt(diagonal) if diagonal > 0.0 else 0.0


@compiled
def kernel_row(groups: Ints, pool: Ints, sums: Floats, row: Floats) -> None:
    """The kernel row from an earlier pass."""
    fill_row(bare(groups), bare(pool), bare(sums), piece(bare(row), 0, 0), 1.0, bare(row))


@lean_reduction
def _dot(sums: Floats, weights: Floats) -> float:
    result = 0.0
    for i in range(len(sums)):
        result += sums[i] * weights[i]
    return result


@compiled
def weigh(groups: Ints, sums: Floats, weights: Floats, scale: float, scores: Floats) -> None:
    """`scale` · Σ w(u) · s(u) for each output. `weights` is flat.

    A line of weights may run on into the next node's; those lanes' totals are not read.
    """
    groups = bare(groups)
    sums = bare(sums)
    weights = bare(weights)
    scores = bare(scores)
    n_outputs = len(scores)
    stride = (n_outputs + LINE - 1) // LINE * LINE
    total_memory = np.empty(_TURNS * stride, np.float64)
    place_memory = np.empty(len(sums) if n_outputs > LINE else 0, np.int32)
    totals = bare(total_memory)
    places = bare(place_memory)
    for i in range(len(totals)):
        totals[i] = 0.0
    at = 0
    while n_outputs and at < len(sums):
        group = int(sums[at])
        run = groups[group, RUN]
        # From the bulk value on, the block lies as the run does.
        block = piece(sums, at + BULK, 1 + groups[group, SIZE])
        if n_outputs == 1:
            totals[0] += _dot(block, piece(weights, run, len(block)))
        elif n_outputs <= LINE:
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
        score = 0.0
        for turn in range(_TURNS):
            score += totals[turn * stride + output]
        scores[output] = score * scale
    keep(total_memory)
    keep(place_memory)
