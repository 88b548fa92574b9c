"""The Δ pass of the partial-tree kernels, PTK and SPTK.

Δ(n, u) = σ · μ · (λ² · ℓ(n) · ℓ(u) + S), where S sums over pairs of child subsequences. Let A[i, j]
be the part of S whose subsequences end at children i and j. Then S = Σ A[i, j], and

    A[i, j] = Δ(nᵢ, uⱼ) · (1 + Σ over i′ < i, j′ < j of λ^(i − i′ − 1 + j − j′ − 1) · A[i′, j′])

Most pairs of children do not match, so `_along_links` visits only those that do, for all the narrow
members of a group at once. `_by_table` takes one pair of nodes, whatever their shape.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from online_tk.dag.layout import (
    BLOCK_HEAD,
    BULK,
    ENTRIES,
    GROUP,
    KEY,
    LABEL_RECORD,
    LAM,
    LEAF,
    LEAF_WEIGHT,
    LENGTH,
    LINK_RECORD,
    MATCH,
    MAX_CELLS,
    MAX_LENGTH,
    MU,
    NARROW,
    PLACE,
    REFS,
    REFUSED,
    ROW,
    SIZE,
    SMOOTH,
    START,
    SUMS,
    TWIN,
    WIDEST,
    WORD,
    Graph,
)
from online_tk.dag.passes import (
    begin_sums,
    equal_mask,
    lay_out,
    run_pass,
    spare,
    warm_links,
)
from online_tk.dag.store import find_link
from online_tk.jit.bare import LINE, Handle, add_line, bare, grid, keep, piece
from online_tk.jit.compiled import compiled, lean_helper, lean_reduction, routine
from online_tk.utils.arrays import Floats, Ints

BY_LABEL = True
# Sums are stored divided by a power of λ, which must leave them far from overflow.
_LEAST_POWER = 1e-30
_NEGLIGIBLE = 1e-300

# For `_by_table`, each child of n has its group, its Δ row, its label if it has a twin, and the
# previous child in its bucket. A bucket of groups has its last child and how many there are. A
# child is named by its position + 1.
_GROUP, _ROW, _LABEL, _PREVIOUS, _CHILD_COLUMNS = range(5)
_LAST, _CROWD, _BUCKET_COLUMNS = range(3)
_BUCKETS = 256
# A table of up to this many entries is updated whole, since that loop's length can be predicted.
_PAD = 4 * LINE
_SPARSE = 3  # With more matches than this, a whole column of the table is quicker.


class _Work(NamedTuple):
    plan: Ints
    rows: Floats
    powers: Floats  # _PAD zeros, then 1, λ, λ², ...
    table: Floats
    children: Ints
    buckets: Ints
    key: Ints


class _Walk(NamedTuple):
    """The edges along which child i of n matches child j of a member."""

    edges: Ints
    below: int  # Where child i's row of Δ starts.
    column: int  # Where column j of the table starts.
    power: float  # λ^(i + j)
    scale: float  # 1 / λ^(i + j + 2)
    mu: float
    occurrences: float  # Of n.


@lean_reduction
def _along_links(
    x: Graph, z: Graph, n: int, work: _Work, mu: float, row: Floats, count: float, block: Floats
) -> None:
    """Add μ · S to the row, and `count` times that to the block, for each narrow member.

    Column j′ of the table has Σ A[i′, j′] / λ^(i′ + j′ + 2) over the children i′ done so far.
    """
    plan, _, powers, table, found, _, key = work
    first = x.nodes[n, KEY] + 1
    arity = x.nodes[n, LENGTH] - 1
    group = plan[n, MATCH]
    widest = z.groups[group, WIDEST]
    size = len(row)
    reach = 0  # The last position at which a later child matches.
    for i in range(arity - 1, -1, -1):
        match = plan[x.pool[first + i], MATCH]
        found[i, NARROW] = reach
        for j in range(widest):
            found[i, j] = find_link(z, group, match, j, key) if match else 0
            if found[i, j] and j > reach:
                reach = j

    begun = 0  # A bit for each column in use.
    for i in range(arity):
        below = plan[x.pool[first + i], ROW]
        for j in range(widest - 1, -1, -1):  # Backwards, so that two matches of one i never chain.
            link = found[i, j]
            if not link:
                continue
            n_earlier = 0
            for earlier in range(j):
                key[n_earlier] = earlier * size
                n_earlier += begun >> earlier & 1
            is_read = j < found[i, NARROW]
            if is_read and not begun >> j & 1:
                begun |= 1 << j
                for place in range(size):
                    table[j * size + place] = 0.0
            walk = _Walk(
                grid(z.pool, z.links[link, START], z.links[link, SIZE], LINK_RECORD),
                below,
                j * size,
                powers[_PAD + i + j],
                1.0 / powers[_PAD + i + j + 2],
                mu,
                count,
            )
            # The commonest cases are given as constants, so that each gets a loop with no branches.
            if n_earlier == 0 and is_read:
                _follow(walk, work, 0, True, row, block)
            elif n_earlier == 0:
                _follow(walk, work, 0, False, row, block)
            elif n_earlier == 1 and not is_read:
                _follow(walk, work, 1, False, row, block)
            else:
                _follow(walk, work, n_earlier, is_read, row, block)


@lean_helper
def _follow(
    walk: _Walk, work: _Work, n_earlier: int, is_read: bool, row: Floats, block: Floats
) -> None:
    """A[i, j] for each edge of a link. The earlier columns in use start where `work.key` says."""
    edges, below, column, power, scale, mu, count = walk
    _, rows, _, table, _, _, key = work
    first = key[0]
    for edge in range(len(edges)):
        place = edges[edge, 0]
        end = rows[below + edges[edge, 1]]
        if n_earlier:
            chained = table[first + place]
            k = n_earlier
            while k > 1:
                k -= 1
                chained += table[key[k] + place]
            end *= 1.0 + power * chained
        if is_read:
            table[column + place] += scale * end
        end *= mu
        row[place] += end
        block[place] += count * end


@lean_helper
def _delta(
    children: Ints, i: int, rows: Floats, group: int, place: int, label: int, twin: float
) -> float:
    if children[i, _LABEL] == label and children[i, _GROUP] != group:
        return twin
    return rows[(children[i, _ROW] + place) & equal_mask(children[i, _GROUP], group)]


@lean_reduction
def _by_table(
    z: Graph, n: int, u: int, mask: int, work: _Work, settings: Floats, twin: float
) -> float:
    """S between u and the node whose n children are listed in `work`, a child j of u at a time.

    Entry i of the table, times `decay`, is the sum over i′ and j′ in the formula. Only where
    `max_length` binds is there a table for each length of subsequence.
    """
    _, rows, powers, table, children, buckets, _ = work
    lam = settings[LAM]
    first = z.nodes[u, KEY] + 1
    m = z.nodes[u, LENGTH] - 1
    bounded = n > settings[MAX_LENGTH] and m > settings[MAX_LENGTH]
    n_lengths = int(settings[MAX_LENGTH]) if bounded else 1
    stride = (n + LINE - 1) // LINE * LINE
    for i in range(n_lengths * stride):
        table[i] = 0.0
    result = 0.0
    decay = 1.0
    for j in range(m):
        other = z.pool[first + j]
        group = z.nodes[other, GROUP]
        crowd = buckets[group & mask, _CROWD]
        if decay < _LEAST_POWER:
            for i in range(n_lengths * stride):
                table[i] *= decay
            decay = 1.0
        if crowd:
            place = z.nodes[other, PLACE]
            label = -1 if mask else z.pool[z.nodes[other, KEY]]
            scale = 1.0 / (decay * lam + _NEGLIGIBLE)
            for length in range(n_lengths - 1, -1, -1):
                target = piece(table, length * stride, stride)
                source = piece(table, (length - 1) * stride, stride) if length else target
                alone = 0.0 if length else 1.0
                chained = decay if length or not bounded else 0.0
                if crowd > _SPARSE:
                    left = 0.0
                    for i in range(n):
                        end = _delta(children, i, rows, group, place, label, twin)
                        end *= alone + chained * source[i]
                        target[i] += scale * left
                        left = lam * left + end
                        result += end
                    continue
                i = buckets[group & mask, _LAST] - 1
                while i >= 0:  # Backwards, so that two matches of one j never chain.
                    end = _delta(children, i, rows, group, place, label, twin)
                    end *= alone + chained * source[i]
                    for at in range(0 if n <= _PAD else i & -LINE, n, LINE):
                        add_line(target, at, scale * end, powers, _PAD + at - i - 1)
                    result += end
                    i = children[i, _PREVIOUS] - 1
        decay *= lam
    return result


@lean_helper
def _subsequences(
    x: Graph,
    z: Graph,
    n: int,
    work: _Work,
    settings: Floats,
    twin: float,
    row: Floats,
    count: float,
    block: Floats,
) -> None:
    """Add μ · S to the row, and `count` times that to the block, for every member of n's group."""
    plan, _, powers, _, children, buckets, key = work
    first = x.nodes[n, KEY] + 1
    arity = x.nodes[n, LENGTH] - 1
    group = plan[n, MATCH]
    mask = _BUCKETS - 1
    for i in range(arity):
        if plan[x.pool[first + i], TWIN]:  # It matches outside its group, so all share a bucket.
            mask = 0
    wide = 0  # The link that lists the wide members, if the others are done.
    if (
        mask
        and z.links[0, ENTRIES]
        and (settings[MAX_LENGTH] >= arity or settings[MAX_LENGTH] >= NARROW)
        and powers[_PAD + arity + NARROW] > _LEAST_POWER
    ):
        _along_links(x, z, n, work, settings[MU], row, count, block)
        wide = find_link(z, group, 0, 0, key)
        if not wide:
            return

    for i in range(arity):
        child = x.pool[first + i]
        bucket = plan[child, MATCH] & mask
        children[i, _GROUP] = plan[child, MATCH]
        children[i, _ROW] = plan[child, ROW]
        children[i, _LABEL] = x.pool[x.nodes[child, KEY]] if plan[child, TWIN] else 0
        if plan[child, MATCH] or plan[child, TWIN]:
            children[i, _PREVIOUS] = buckets[bucket, _LAST]
            buckets[bucket, _LAST] = i + 1
            buckets[bucket, _CROWD] += 1
    for k in range(z.links[wide, SIZE] if wide else len(row)):
        place = z.pool[z.links[wide, START] + k * LINK_RECORD] if wide else k
        record = z.groups[group, START] + place * LABEL_RECORD
        if z.pool[record + 2] > 0:
            value = settings[MU] * _by_table(z, arity, z.pool[record], mask, work, settings, twin)
            row[place] += value
            block[place] += count * value
    for i in range(arity):
        buckets[children[i, _GROUP] & mask, _LAST] = 0
        buckets[children[i, _GROUP] & mask, _CROWD] = 0


@lean_helper
def _sweep(x: Graph, z: Graph, work: _Work, settings: Floats, sigma: Floats, sums: Floats) -> None:
    plan = work.plan
    inner = settings[MU] * settings[LAM] * settings[LAM]  # μ · λ², before ℓ(n) · ℓ(u).
    leaf = math.sqrt(settings[LEAF_WEIGHT])
    for n in range(1, len(plan)):
        group = plan[n, MATCH]
        count = float(x.nodes[n, REFS])
        if plan[n, TWIN]:
            sums[plan[n, TWIN]] += count * inner * leaf
        if not group:
            continue
        word = x.nodes[n, WORD]
        size = z.groups[group, SIZE]
        row = piece(work.rows, plan[n, ROW], size)
        block = piece(sums, plan[n, SUMS] + BLOCK_HEAD, size)
        alone = inner if x.nodes[n, LENGTH] > 1 else inner * leaf
        for place in range(size):
            row[place] = alone
        own_count = count if word < 0 else 0.0  # A word's Δ is summed once σ is in it.
        if x.nodes[n, LENGTH] > 1:
            _subsequences(x, z, n, work, settings, inner * leaf, row, own_count, block)
        if word < 0:
            # Every member gets the same Δ for its label alone, so that part is counted in bulk.
            sums[plan[n, SUMS] + BULK] += count * alone
            place = z.groups[group, LEAF] - 1
            if place >= 0:
                row[place] = alone * leaf
                block[place] += count * alone * (leaf - 1.0)
            continue
        members = grid(z.pool, z.groups[group, START], size, LABEL_RECORD)
        for place in range(size):
            delta = row[place] if members[place, 2] else alone * leaf
            row[place] = delta * sigma[word, members[place, 1]] if members[place, 0] else 0.0
            block[place] += count * row[place]


@routine
def _pass(x: Graph, z: Graph, settings: Floats, sigma: Floats, memory: Ints) -> Floats:
    plan, n_cells, n_sums = lay_out(x, z, True, settings[SMOOTH] > 0.0, memory)
    if n_cells + n_sums > MAX_CELLS:
        return np.empty(REFUSED, np.float64)
    warm_links(x, z, plan, BY_LABEL, memory)
    most_members = 0
    most_children = 0
    for n in range(1, len(plan)):
        arity = x.nodes[n, LENGTH] - 1
        if arity > most_children:
            most_children = arity
        if arity and z.groups[plan[n, MATCH], SIZE] > most_members:
            most_members = z.groups[plan[n, MATCH], SIZE]
    n_lengths = int(settings[MAX_LENGTH]) if settings[MAX_LENGTH] < most_children else 1
    n_table = NARROW * most_members + n_lengths * (most_children + LINE)
    n_powers = _PAD + most_children + 2 * NARROW
    n_children = most_children * (NARROW + 1)
    floats = np.empty(n_cells + n_powers + n_table, np.float64)
    ints = np.empty(_BUCKETS * _BUCKET_COLUMNS + n_children, np.int32)
    work = _Work(
        plan,
        piece(bare(floats), n_table + n_powers, n_cells),
        piece(bare(floats), n_table, n_powers),
        piece(bare(floats), 0, n_table),  # First, where vectors are aligned.
        grid(bare(ints), _BUCKETS * _BUCKET_COLUMNS, most_children, NARROW + 1),
        grid(bare(ints), 0, _BUCKETS, _BUCKET_COLUMNS),
        spare(memory),
    )
    work.rows[0] = 0.0
    for i in range(_BUCKETS * _BUCKET_COLUMNS):
        bare(ints)[i] = 0
    power = 1.0
    for i in range(n_powers):
        work.powers[i] = power if i >= _PAD else 0.0
        if i >= _PAD:
            power = power * settings[LAM] if power > _NEGLIGIBLE else 0.0

    sums = np.empty(n_sums, np.float64)
    begin_sums(x, memory, bare(sums))
    _sweep(x, z, work, settings, sigma, bare(sums))
    keep(floats)
    keep(ints)
    return sums


@compiled
def run(
    handle: Handle, tree: bytes, words: Handle, tasks: int, out: Floats
) -> tuple[float, Floats]:
    return run_pass(_pass, BY_LABEL, handle, bare(tree), words, tasks, out)
