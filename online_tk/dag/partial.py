"""The Δ pass of the partial-tree kernels, PTK and SPTK.

Δ(n, u) = σ · μ · (λ² · ℓ(n) · ℓ(u) + S), where S sums over pairs of child subsequences. Let A[i, j]
be the part of S whose subsequences end at children i and j. Then S = Σ A[i, j], and

    A[i, j] = Δ(nᵢ, uⱼ) · (1 + Σ over i′ < i, j′ < j of λ^(i − i′ − 1 + j − j′ − 1) · A[i′, j′])

Most pairs of children do not match, so `_along_links` visits only those that do, for all the narrow
members of a group at once. `_by_table` fills the whole table for one pair, whatever its shape.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, linked, routine
from online_tk.dag.lanes import add_line
from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    ENTRIES,
    GROUP,
    KEY,
    LABEL_RECORD,
    LEAF,
    LENGTH,
    LINK_RECORD,
    MATCH,
    NARROW,
    PLACE,
    REFS,
    ROW,
    SIZE,
    START,
    SUMS,
    TWIN,
    WIDE,
    WORD,
    Graph,
)
from online_tk.dag.plan import prepare
from online_tk.dag.readout import Weights, total, weigh
from online_tk.dag.store import compact
from online_tk.dag.tables import digest, find

BY_LABEL = True
# `_along_links` stores sums times λ^-i, which must stay far from overflow.
_LEAST_POWER = 1e-30


class _Pass(NamedTuple):
    x: Graph
    z: Graph
    plan: Ints
    rows: Floats
    lam: float
    max_length: int
    twin_delta: float


@helper
def _along_links(state: _Pass, n: int, row: Floats, earlier: Floats, gaps: Floats) -> None:
    """Add S to the row for every narrow member of n's group.

    `earlier[place · NARROW + j]` is the sum over i′ and j′ in the formula, divided by λ^i.
    """
    x, z, plan, rows = state.x, state.z, state.plan, state.rows
    first, arity, pool = x.nodes[n, KEY] + 1, x.nodes[n, LENGTH] - 1, z.pool
    found = np.zeros(arity + 2, np.int32)
    opening, closing, longest = arity, -1, 0
    for i in range(arity):
        found[arity], found[arity + 1] = plan[n, MATCH], plan[x.pool[first + i], MATCH]
        found[i] = find(z.links, pool, digest(found, arity, 2), found, arity, 2)
        if found[i]:
            opening, closing = min(opening, i), i
            longest = max(longest, z.links[found[i], SIZE])
    if opening < closing:
        for cell in range(len(row) * NARROW):
            earlier[cell] = 0.0
    ends = np.empty(longest)

    power = 1.0
    for i in range(opening, closing + 1):
        if found[i]:
            start, size = z.links[found[i], START], z.links[found[i], SIZE]
            below = plan[x.pool[first + i], ROW]
            for k in range(size):
                cell = np.uint32(pool[np.uint64(start + LINK_RECORD * k)])
                end = rows[np.uint64(below + pool[np.uint64(start + LINK_RECORD * k + 1)])]
                if i > opening:
                    end *= 1.0 + power * earlier[cell]
                ends[k] = end
                row[cell // np.uint32(NARROW)] += end
            if i < closing:  # A second loop, so that two matches of one child i never chain.
                scale = 1.0 / (power * state.lam)
                for k in range(size):
                    at = int(pool[np.uint64(start + LINK_RECORD * k)])
                    j = at & (NARROW - 1)
                    add_line(earlier, at - j, ends[k] * scale, gaps, NARROW - 1 - j)
        power *= state.lam


@helper
def _by_table(state: _Pass, children: Ints, present: int, u: int, table: Floats) -> float:
    """S for one pair, a child j of u at a time.

    `table[0]` holds Δ(nᵢ, uⱼ). `table[1 + length, i]` is the sum over i′ and j′ in the formula; it
    is kept apart by the subsequence's length only when `max_length` binds.
    """
    z, rows, lam = state.z, state.rows, state.lam
    n, first, m = children.shape[1], z.nodes[u, KEY] + 1, z.nodes[u, LENGTH] - 1
    bounded = state.max_length < min(n, m)
    result, decay = 0.0, 0.0  # A decay of 0 marks the table as not yet begun.
    for j in range(m):
        other = z.pool[first + j]
        group, place = z.nodes[other, GROUP], z.nodes[other, PLACE]
        if not present >> (group & 63) & 1:
            decay *= lam
            continue
        label = z.pool[z.nodes[other, KEY]]
        for i in range(n):
            same = children[0, i] == group
            table[0, i] = rows[np.uint64((children[1, i] + place) * same)]
            if children[2, i] == label and not same:
                table[0, i] = state.twin_delta
        for length in range(state.max_length if bounded else 1, 0, -1):
            source = length - 1 if bounded else 1
            alone, chained = 1.0 * (length == 1), decay * (source > 0)
            left = 0.0
            for i in range(n):
                end = table[0, i] * (alone + (chained * table[source, i] if decay else 0.0))
                table[length, i] = left + (lam * decay * table[length, i] if decay else 0.0)
                left = lam * left + end
                result += end
        decay = 1.0
    return result


@helper
def _subsequences(state: _Pass, n: int, row: Floats, earlier: Floats, gaps: Floats) -> None:
    """Add S to the row for every member of n's group."""
    x, z, plan = state.x, state.z, state.plan
    first, arity, group = x.nodes[n, KEY] + 1, x.nodes[n, LENGTH] - 1, plan[n, MATCH]
    present, twins = 0, False  # `present` has a bit for each child's group, modulo 64.
    for i in range(arity):
        child = x.pool[first + i]
        twins |= plan[child, TWIN] != 0
        present |= np.int64(plan[child, MATCH] != 0) << (plan[child, MATCH] & 63)
    narrow = 0
    if (
        z.links[0, ENTRIES]
        and not twins
        and state.max_length >= min(arity, NARROW)
        and state.lam**arity > _LEAST_POWER
    ):
        narrow = NARROW
        _along_links(state, n, row, earlier, gaps)
        if not z.groups[group, WIDE]:
            return

    children = np.empty((3, arity), np.int64)  # Each child's group, its row, and a twin's label.
    for i in range(arity):
        child = x.pool[first + i]
        children[0, i], children[1, i] = plan[child, MATCH], plan[child, ROW]
        children[2, i] = x.pool[x.nodes[child, KEY]] if plan[child, TWIN] else -1
    table = np.empty((1 + (state.max_length if state.max_length < arity else 1), arity))
    for place in range(len(row)):
        record = z.groups[group, START] + place * LABEL_RECORD
        if z.pool[record + 2] > narrow:
            row[place] += _by_table(
                state, children, -1 if twins else present, z.pool[record], table
            )


@routine
def _sweep(x: Graph, z: Graph, settings: Floats, sigma: Floats) -> tuple[bool, Floats]:
    lam, mu, leaf, smooth = settings[0], settings[1], np.sqrt(settings[2]), settings[3] > 0
    plan, rows, sums = prepare(x, z, smooth)
    if not len(rows):
        return False, sums
    state = _Pass(x, z, plan, rows, lam, int(settings[4]), mu * lam * lam * leaf)
    largest = 0
    for n in range(1, len(plan)):
        if x.nodes[n, LENGTH] > 2:
            largest = max(largest, z.groups[plan[n, MATCH], SIZE])
    earlier = np.empty((largest + 1) * NARROW)
    earlier = earlier[-(earlier.ctypes.data // 8) % NARROW :]  # One member, one cache line.
    gaps = np.zeros(2 * NARROW)  # From NARROW - 1 - j on: λ^(j″ − j − 1) for each j″ > j, else 0.
    for gap in range(NARROW):
        gaps[NARROW + gap] = lam**gap

    for n in range(1, len(plan)):
        group, count, word = plan[n, MATCH], x.nodes[n, REFS], x.nodes[n, WORD]
        if plan[n, TWIN]:
            sums[plan[n, TWIN]] += count * state.twin_delta
        if not group:
            continue
        size, block = z.groups[group, SIZE], plan[n, SUMS]
        row = rows[plan[n, ROW] : plan[n, ROW] + size]
        out = sums[block + BLOCK_HEAD : block + BLOCK_HEAD + size]
        for place in range(size):
            row[place] = 0.0
        alone = lam * lam  # λ² · ℓ(n), to be multiplied by ℓ(u).
        if x.nodes[n, LENGTH] > 1:
            _subsequences(state, n, row, earlier, gaps)
        else:
            alone *= leaf

        if word >= 0:
            start, ends = z.groups[group, START], (mu * alone, mu * alone * leaf)
            for place in range(size):
                record = start + place * LABEL_RECORD
                column, arity = z.pool[np.uint64(record + 1)], z.pool[np.uint64(record + 2)]
                similarity = sigma[np.uint32(word), np.uint32(column)]
                delta = similarity * (mu * row[place] + (ends[0] if arity else ends[1]))
                row[place] = delta if z.pool[np.uint64(record)] else 0.0
                out[place] += count * row[place]
        else:
            # Every member gets the same Δ for its label alone, so that part is counted in bulk.
            if z.groups[group, LEAF]:
                row[z.groups[group, LEAF] - 1] = alone * (leaf - 1.0)
            sums[block + BULK] += count * (mu * alone)
            for place in range(size):
                out[place] += count * (mu * row[place])
                row[place] = mu * (alone + row[place])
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
