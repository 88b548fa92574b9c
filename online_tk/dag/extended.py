"""A plain Δ pass for the values that overflow a float, in numbers of extended range.

A node with a few hundred matching children has more fragments than a float can count, though the
normalised kernel is at most 1. Here a number v ≥ 0 is itself, and v < 0 stands for exp(−v). So only
the few values that are huge cost a logarithm.
"""

from __future__ import annotations

import math

import numpy as np

from online_tk.dag.layout import (
    COUNT,
    ENTRIES,
    FIRST,
    GROUP,
    KEY,
    LAM,
    LEAF_WEIGHT,
    LENGTH,
    MATCH,
    MAX_LENGTH,
    MU,
    PLACE,
    REFS,
    ROW,
    SIZE,
    SMOOTH,
    START,
    STOP,
    TREE_RECORD,
    TWIN,
    WORD,
    Graph,
    open_store,
    open_words,
)
from online_tk.dag.passes import lay_out, plan_size
from online_tk.dag.store import compact, compact_size, record_width
from online_tk.dag.subset import word_factor
from online_tk.jit.bare import Handle, bare, keep
from online_tk.jit.compiled import compiled, lean_helper, lean_routine, routine
from online_tk.utils.arrays import Floats, Ints

_HUGE = 1e150  # The product of two numbers up to this is a float.
_LOG_HUGE = math.log(_HUGE)


@lean_helper
def _log(a: float) -> float:
    if a == 0.0:
        return -math.inf
    return -a if a < 0.0 else math.log(a)


@lean_helper
def _exp(logarithm: float) -> float:
    return -logarithm if logarithm > _LOG_HUGE else math.exp(logarithm)


@lean_routine
def _times(a: float, b: float) -> float:
    if a >= 0.0 and b >= 0.0 and a * b <= _HUGE:
        return a * b
    return _exp(_log(a) + _log(b))


@lean_routine
def _plus(a: float, b: float) -> float:
    if a >= 0.0 and b >= 0.0 and a + b <= _HUGE:
        return a + b
    larger = max(_log(a), _log(b))
    smaller = min(_log(a), _log(b))
    return _exp(larger + math.log1p(math.exp(smaller - larger)))


@lean_routine
def _below(z: Graph, plan: Ints, rows: Floats, child: int, other: int) -> float:
    """Δ between a node of x that is done and a node of z, if they are in one group."""
    if plan[child, MATCH] != z.nodes[other, GROUP]:
        return 0.0
    return rows[plan[child, ROW] + z.nodes[other, PLACE]]


@lean_routine
def _subset(
    x: Graph, n: int, z: Graph, u: int, settings: Floats, sigma: Floats, plan: Ints, rows: Floats
) -> float:
    """Δ(n, u) for two inner nodes with one production, as in `subset`."""
    first = x.nodes[n, KEY] + 1
    arity = x.nodes[n, LENGTH] - 1
    delta = settings[LAM]
    for j in range(arity):
        below = _below(z, plan, rows, x.pool[first + j], z.pool[z.nodes[u, KEY] + 1 + j])
        delta = _times(delta, _plus(settings[STOP], below))
    if settings[SMOOTH] and arity == 1:
        delta = _times(delta, word_factor(x, x.pool[first], z, u, sigma))
    return delta


@lean_routine
def _partial(
    x: Graph,
    n: int,
    z: Graph,
    u: int,
    settings: Floats,
    sigma: Floats,
    plan: Ints,
    rows: Floats,
    table: Floats,
) -> float:
    """Δ(n, u), as in `partial`. The table has the sums over i′ and j′, for each length."""
    lam = settings[LAM]
    inner = settings[MU] * lam * lam
    leaf = math.sqrt(settings[LEAF_WEIGHT])
    arity = x.nodes[n, LENGTH] - 1
    m = z.nodes[u, LENGTH] - 1
    bounded = settings[MAX_LENGTH] < min(arity, m)
    n_lengths = int(settings[MAX_LENGTH]) if bounded else 1
    for i in range(n_lengths * arity):
        table[i] = 0.0
    total = 0.0
    for j in range(m):
        other = z.pool[z.nodes[u, KEY] + 1 + j]
        label = z.pool[z.nodes[other, KEY]]
        for length in range(n_lengths - 1, -1, -1):
            left = 0.0
            for i in range(arity):
                child = x.pool[x.nodes[n, KEY] + 1 + i]
                end = _below(z, plan, rows, child, other)
                apart = plan[child, MATCH] != z.nodes[other, GROUP]
                if apart and plan[child, TWIN] and x.pool[x.nodes[child, KEY]] == label:
                    end = inner * leaf
                cell = length * arity + i
                if length:
                    end = _times(end, table[cell - arity])
                elif not bounded:
                    end = _times(end, _plus(1.0, table[cell]))
                table[cell] = _plus(left, _times(lam, table[cell]))
                left = _plus(_times(lam, left), end)
                total = _plus(total, end)
    alone = inner * (1.0 if arity else leaf) * (1.0 if m else leaf)
    delta = _plus(alone, _times(settings[MU], total))
    if x.nodes[n, WORD] >= 0:
        delta = _times(delta, sigma[x.nodes[n, WORD], z.nodes[u, WORD]])
    return delta


@routine
def _pass(
    x: Graph, z: Graph, by_label: bool, settings: Floats, sigma: Floats, wanted: Ints
) -> Floats:
    """s(u) for each node u of z that is `wanted`.

    It leaves out Δ between twins, which is too small to count in a sum that overflowed.
    """
    memory = np.empty(plan_size(x.nodes[0, ENTRIES]), np.int32)
    plan, n_cells, _ = lay_out(x, z, True, by_label and settings[SMOOTH] > 0.0, bare(memory))
    widest = 0
    for n in range(1, len(plan)):
        widest = max(widest, x.nodes[n, LENGTH] - 1)
    table = np.zeros(widest * (int(settings[MAX_LENGTH]) if settings[MAX_LENGTH] < widest else 1))
    rows = np.zeros(n_cells)
    totals = np.zeros(len(z.nodes))
    for n in range(1, len(plan)):
        group = plan[n, MATCH]
        width = record_width(by_label, x.nodes[n, LENGTH] - 1)
        for place in range(z.groups[group, SIZE]):
            u = z.pool[z.groups[group, START] + place * width]
            if not wanted[u]:
                continue
            if by_label:
                delta = _partial(x, n, z, u, settings, sigma, plan, bare(rows), bare(table))
                rows[plan[n, ROW] + place] = delta
            elif x.nodes[n, LENGTH] > 1:
                delta = _subset(x, n, z, u, settings, sigma, plan, bare(rows))
                rows[plan[n, ROW] + place] = delta
            else:
                delta = settings[LAM] * settings[LEAF_WEIGHT]
                rows[plan[n, ROW]] = 1.0 - settings[STOP]
            totals[u] = _plus(totals[u], _times(float(x.nodes[n, REFS]), delta))
    keep(memory)
    keep(table)
    keep(rows)
    return totals


@compiled
def log_row(handle: Handle, by_label: bool, tree: bytes, words: Handle, trees: Ints) -> Floats:
    """log K(x, z) for each of the stored `trees` z, if the ordinary pass was not refused."""
    store = open_store(handle)
    z = store.graph
    marks, _, sigma = open_words(words)
    memory = np.empty(compact_size(bare(tree)), np.int32)
    x = compact(store, bare(tree), marks, by_label, bare(memory))
    wanted = np.zeros(len(z.nodes), np.int32)
    for k in range(len(trees)):
        for i in range(trees[k, COUNT]):
            wanted[z.pool[trees[k, FIRST] + TREE_RECORD * i]] = 1
    totals = _pass(x, z, by_label, store.settings, sigma, bare(wanted))
    row = np.zeros(len(trees))
    for k in range(len(trees)):
        for i in range(trees[k, COUNT]):
            row[k] = _plus(row[k], totals[z.pool[trees[k, FIRST] + TREE_RECORD * i]])
        row[k] = _log(row[k])
    keep(memory)
    keep(wanted)
    return row
