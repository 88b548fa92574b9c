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
from online_tk.compiled import lean_helper, lean_routine, linked, routine
from online_tk.dag.lanes import add_line
from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    COMPARE,
    ENTRIES,
    GROUP,
    KEY,
    LABEL_RECORD,
    LEAF,
    LENGTH,
    LINK_RECORD,
    MATCH,
    MEASURE,
    NARROW,
    PLACE,
    REFS,
    REFUSED,
    ROW,
    SIZE,
    START,
    SUMS,
    TWIN,
    WIDE,
    WORD,
    Graph,
    unsigned,
    wide,
)
from online_tk.dag.plan import prepare
from online_tk.dag.readout import total, weigh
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
    # Working space.
    earlier: Floats
    ends: Floats
    gaps: Floats
    table: Floats
    children: Ints


@lean_helper
def _along_links(state: _Pass, n: int, row: Floats) -> None:
    """Add S to the row for every narrow member of n's group.

    `earlier[place · NARROW + j]` is the sum over i′ and j′ in the formula, divided by λ^i.
    """
    x, z, plan, rows = state.x, state.z, state.plan, state.rows
    first, arity, pool = x.nodes[n, KEY] + 1, x.nodes[n, LENGTH] - 1, z.pool
    earlier, ends, gaps, found = (state.earlier, state.ends, state.gaps, state.children[0])
    opening, closing = arity, -1
    for i in range(arity):
        found[arity], found[arity + 1] = plan[n, MATCH], plan[x.pool[first + i], MATCH]
        found[i] = find(z.links, pool, digest(found, arity, 2), found, arity, 2)
        if found[i]:
            opening, closing = min(opening, i), i
    if opening < closing:
        for cell in range(len(row) * NARROW):
            earlier[cell] = 0.0

    power = 1.0
    for i in range(opening, closing + 1):
        if found[i]:
            start, size = z.links[found[i], START], z.links[found[i], SIZE]
            below = plan[x.pool[first + i], ROW]
            for k in range(size):
                cell = unsigned(pool[unsigned(start + LINK_RECORD * k)])
                end = rows[unsigned(below + pool[unsigned(start + LINK_RECORD * k + 1)])]
                if i > opening:
                    end *= 1.0 + power * earlier[cell]
                ends[k] = end
                row[cell // unsigned(NARROW)] += end
            if i < closing:  # A second loop, so that two matches of one child i never chain.
                scale = 1.0 / (power * state.lam)
                for k in range(size):
                    at = wide(pool[unsigned(start + LINK_RECORD * k)])
                    j = at & (NARROW - 1)
                    add_line(earlier, at - j, ends[k] * scale, gaps, NARROW - 1 - j)
        power *= state.lam


@lean_helper
def _by_table(state: _Pass, n: int, present: int, u: int) -> float:
    """S between u and the node whose n children are listed in `children`, a child j of u at a time.

    `table[0]` holds Δ(nᵢ, uⱼ). `table[1 + length, i]` is the sum over i′ and j′ in the formula; it
    is kept apart by the subsequence's length only when `max_length` binds.
    """
    z, rows, lam, children, table = (state.z, state.rows, state.lam, state.children, state.table)
    first, m = z.nodes[u, KEY] + 1, z.nodes[u, LENGTH] - 1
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
            table[0, i] = rows[unsigned((children[1, i] + place) * same)]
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


@lean_helper
def _subsequences(state: _Pass, n: int, row: Floats) -> None:
    """Add S to the row for every member of n's group."""
    x, z, plan = state.x, state.z, state.plan
    first, arity, group = x.nodes[n, KEY] + 1, x.nodes[n, LENGTH] - 1, plan[n, MATCH]
    present, twins = 0, False  # `present` has a bit for each child's group, modulo 64.
    for i in range(arity):
        child = x.pool[first + i]
        twins |= plan[child, TWIN] != 0
        present |= wide(plan[child, MATCH] != 0) << (plan[child, MATCH] & 63)
    narrow = 0
    if (
        z.links[0, ENTRIES]
        and not twins
        and state.max_length >= min(arity, NARROW)
        and state.lam**arity > _LEAST_POWER
    ):
        narrow = NARROW
        _along_links(state, n, row)
        if not z.groups[group, WIDE]:
            return

    children = state.children  # Each child's group, its row, and a twin's label.
    for i in range(arity):
        child = x.pool[first + i]
        children[0, i], children[1, i] = plan[child, MATCH], plan[child, ROW]
        children[2, i] = x.pool[x.nodes[child, KEY]] if plan[child, TWIN] else -1
    for place in range(len(row)):
        record = z.groups[group, START] + place * LABEL_RECORD
        if z.pool[record + 2] > narrow:
            row[place] += _by_table(state, arity, -1 if twins else present, z.pool[record])


@lean_routine
def _sweep(state: _Pass, settings: Floats, sigma: Floats, sums: Floats) -> None:
    x, z, plan, rows = state.x, state.z, state.plan, state.rows
    lam, mu, leaf = settings[0], settings[1], np.sqrt(settings[2])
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
            _subsequences(state, n, row)
        else:
            alone *= leaf

        if word >= 0:
            start, ends = z.groups[group, START], (mu * alone, mu * alone * leaf)
            for place in range(size):
                record = start + place * LABEL_RECORD
                column, arity = (z.pool[unsigned(record + 1)], z.pool[unsigned(record + 2)])
                similarity = sigma[unsigned(word), unsigned(column)]
                delta = similarity * (mu * row[place] + (ends[0] if arity else ends[1]))
                row[place] = delta if z.pool[unsigned(record)] else 0.0
                out[place] += count * row[place]
        else:
            # Every member gets the same Δ for its label alone, so that part is counted in bulk.
            if z.groups[group, LEAF]:
                row[z.groups[group, LEAF] - 1] = alone * (leaf - 1.0)
            sums[block + BULK] += count * (mu * alone)
            for place in range(size):
                out[place] += count * (mu * row[place])
                row[place] = mu * (alone + row[place])


@routine
def _pass(x: Graph, z: Graph, settings: Floats, sigma: Floats) -> Floats:
    plan, rows, sums = prepare(x, z, settings[3] > 0)
    if len(sums) == REFUSED:
        return sums
    lam, max_length = settings[0], wide(settings[4])
    members = arity = 0  # The most of each for an inner node.
    for n in range(1, len(plan)):
        if x.nodes[n, LENGTH] > 1:
            members = max(members, z.groups[plan[n, MATCH], SIZE])
            arity = max(arity, x.nodes[n, LENGTH] - 1)
    earlier, ends = np.empty((members + 1) * NARROW), np.empty(members * NARROW)
    earlier = earlier[-(wide(earlier.ctypes.data) // 8) % NARROW :]  # A member to a cache line.
    gaps, power = np.zeros(2 * NARROW), 1.0
    for gap in range(NARROW):  # From NARROW - 1 - j on: λ^(j″ − j − 1) for each j″ > j, else 0.
        gaps[NARROW + gap] = power
        power *= lam
    table = np.empty((1 + (max_length if max_length < arity else 1), arity))
    children = np.zeros((3, arity + 2), np.int32)
    twin_delta = settings[1] * lam * lam * np.sqrt(settings[2])
    state = _Pass(
        x, z, plan, rows, lam, max_length, twin_delta, earlier, ends, gaps, table, children
    )
    _sweep(state, settings, sigma, sums)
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
