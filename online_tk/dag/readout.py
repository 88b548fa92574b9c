"""From the sums s(u) = Σₙ Δ(n, u) of a pass to scores, kernel rows and norms; and the weights."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import lean_helper, lean_routine, linked, routine
from online_tk.dag.lanes import add_line
from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    CHUNK,
    HIGHEST,
    LENGTH,
    NARROW,
    OWNER,
    REFS,
    REFUSED,
    RUN,
    SIZE,
    START,
    Graph,
    unsigned,
    wide,
)
from online_tk.dag.store import record_width

# Sums in turn go to this many sets of totals, so that no addition waits for the one before.
_TURNS = 4


@lean_helper
def _block(z: Graph, sums: Floats, at: int, by_label: bool) -> tuple[int, int, int, int]:
    """The block's group, where its members' records start, their width and their number."""
    group = wide(sums[at])
    width = record_width(by_label, wide(z.groups[group, LENGTH]) - 1)
    return group, wide(z.groups[group, START]), width, wide(z.groups[group, SIZE])


@lean_routine
def total(z: Graph, sums: Floats, by_label: bool) -> float:
    """Σ s(u) over every occurrence of every node. When z is the tree itself, this is K(x, x)."""
    if len(sums) == REFUSED:
        return -1.0
    result, at = 0.0, 0
    while at < len(sums):
        _, start, width, size = _block(z, sums, at, by_label)
        for place in range(size):
            occurrences = z.nodes[z.pool[start + place * width], REFS]
            result += occurrences * (sums[at + BULK] + sums[at + BLOCK_HEAD + place])
        at += BLOCK_HEAD + size
    return result


@lean_helper
def _dot(sums: Floats, at: int, weights: Floats, run: int, size: int) -> float:
    even = odd = 0.0
    for i in range(size):
        even, odd = odd, even + sums[unsigned(at + i)] * weights[unsigned(run + i), 0]
    return even + odd


@lean_routine
def _accumulate(groups: Ints, sums: Floats, weights: Floats, places: Ints, totals: Floats) -> None:
    """A line of weights may run on into the next node's; those lanes' totals are not read."""
    n_outputs, at = weights.shape[1], 0
    while at + BLOCK_HEAD <= len(sums):
        group = wide(sums[at])
        run, size = wide(groups[group, RUN]), 1 + wide(groups[group, SIZE])
        at += BULK  # From here the block lies as the run does: the bulk, then each place.
        if n_outputs == 1:
            totals[0] += _dot(sums, at, weights, run, size)
        elif n_outputs <= NARROW:
            for i in range(size):
                turn = (i & (_TURNS - 1)) * NARROW
                add_line(totals, turn, sums[unsigned(at + i)], weights, (run + i) * n_outputs)
        else:
            count = 0
            for i in range(size):  # List the sums that are not zero, without a branch.
                places[unsigned(count)] = i
                count += sums[unsigned(at + i)] != 0.0
            for k in range(count):
                value, start = sums[unsigned(at + places[k])], (run + places[k]) * n_outputs
                for lane in range(0, n_outputs, NARROW):
                    add_line(totals, lane, value, weights, start + lane)
        at += size


@routine
def weigh(z: Graph, sums: Floats, weights: Floats) -> Floats:
    """Σ w(u) · s(u) for each output."""
    n_outputs = weights.shape[1]
    scores, stride = np.zeros(n_outputs), (n_outputs + NARROW - 1) // NARROW * NARROW
    if n_outputs:
        totals = np.zeros(_TURNS * stride)
        _accumulate(z.groups, sums, weights, np.empty(len(sums), np.int32), totals)
        for turn in range(_TURNS):
            for output in range(n_outputs):
                scores[output] += totals[turn * stride + output]
    return scores


@linked
def rescore(z: Graph, sums: Floats, weights: Floats) -> Floats:
    """The scores from an earlier pass, under weights that may have changed since."""
    return weigh(z, sums, weights)


@linked
def kernel_row(z: Graph, sums: Floats, by_label: bool, chunks: Ints, n_trees: int) -> Floats:
    """K(x, tree) = Σ s(u) over the tree's nodes, for each stored tree."""
    pool, s = z.pool, np.zeros(z.nodes[0, HIGHEST] + 1)
    at = 0
    while at < len(sums):
        _, start, width, size = _block(z, sums, at, by_label)
        bulk = sums[at + BULK]
        for place in range(size):
            node = unsigned(pool[unsigned(start + place * width)])
            s[node] += bulk + sums[unsigned(at + BLOCK_HEAD + place)]
        at += BLOCK_HEAD + size
    s[0] = 0.0  # Holes and padding are node 0.
    row = np.zeros(n_trees + 1)
    for chunk in range(1, chunks[0, OWNER] + 1):
        even = odd = 0.0
        for i in range(0, CHUNK, 2):
            even += s[unsigned(chunks[unsigned(chunk), i])]
            odd += s[unsigned(chunks[unsigned(chunk), i + 1])]
        row[unsigned(chunks[unsigned(chunk), OWNER])] += even + odd
    return row[1:]
