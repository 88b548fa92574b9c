"""The compiled search for the best way to match two pairs' placeholders.

Renaming placeholders only switches node pairs on and off. So the node pairs with equal productions
are found once, each with the matches (i, j) that it needs as bits 8i + j of a mask, and what needs
no match is summed once. Δ never falls when a match is allowed, so allowing all the undecided ones
bounds a branch of the search from above.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.jit.compiled import compiled, helper
from online_tk.utils.arrays import Floats, Ints

MAX_PLACEHOLDERS = 7  # Every bit of a mask then lies below the sign of an int64.
_ROW, _COLUMN = 0x7F, 0x01010101010101

# The columns of a table of nodes. A node's children are adjacent rows, before its own, counted
# from the pair's first row. A leaf's production and a missing placeholder are -1.
PRODUCTION, PLACEHOLDER, FIRST_CHILD, ARITY, SIDE = range(5)


class Query(NamedTuple):
    """A pair whose nodes are grouped by production. PRODUCTION holds the group's number."""

    nodes: Ints
    members: Ints  # The inner nodes, group after group.
    starts: Ints  # Where each group starts in `members`.
    ranks: Ints  # Each node's place within its group.
    scales: Floats  # One for the text and one for the hypothesis.


class _Pairs(NamedTuple):
    """The node pairs with equal productions. An open pair is one whose Δ depends on a match."""

    deltas: Floats  # By pair.
    is_open: Ints  # By pair.
    numbers: Ints  # By open pair, as are the next four: its number among all the pairs.
    needs: Ints
    factors: Floats  # λ, times 1 + Δ for each pair of children that is not open.
    weights: Floats
    ends: Ints  # Where its open pairs of children end in `links`.
    links: Ints


@compiled
def kernel_row(
    query: Query, groups: Ints, nodes: Ints, starts: Ints, scales: Floats, lam: float, out: Floats
) -> None:
    """K(query, support) for each support. `groups` maps their productions to the query's groups."""
    pairs = _room(0)
    offsets = np.empty(len(nodes), np.int64)
    stack = np.empty(64, np.int64)
    for slot in range(len(out)):
        support = nodes[starts[slot] : starts[slot + 1]]
        size = 0
        for m in range(len(support)):
            group = groups[support[m, PRODUCTION]]
            if group >= 0:
                size += (query.starts[group + 1] - query.starts[group]) * support[m, ARITY]
        if size > len(pairs.deltas):
            pairs = _room(2 * size)
        fixed, n_open = _pair_up(query, groups, support, scales[slot], lam, offsets, pairs)
        out[slot] = fixed + _search(pairs, n_open, stack)


@helper
def _room(size: int) -> _Pairs:
    whole = np.empty((5, size), np.int64)
    real = np.empty((3, size))
    return _Pairs(real[0], whole[0], whole[1], whole[2], real[1], real[2], whole[3], whole[4])


@helper
def _match(query: Query, n: int, support: Ints, m: int) -> int:
    """The bit that matches two nodes' placeholders. Either both have one or neither has."""
    mine = query.nodes[n, PLACEHOLDER]
    return 0 if mine < 0 else 1 << (8 * int(mine) + int(support[m, PLACEHOLDER]))


@helper
def _pair_up(
    query: Query,
    groups: Ints,
    support: Ints,
    scales: Floats,
    lam: float,
    offsets: Ints,
    pairs: _Pairs,
) -> tuple[float, int]:
    """Fill `pairs`, children first. Return the sum that no match changes, and the open pairs."""
    fixed = 0.0
    n_pairs = n_open = n_links = 0
    for m in range(len(support)):
        group = groups[support[m, PRODUCTION]]
        if group < 0:
            continue
        offsets[m] = n_pairs
        weight = query.scales[support[m, SIDE]] * scales[support[m, SIDE]]
        for member in range(query.starts[group], query.starts[group + 1]):
            n = query.members[member]
            needs, factor, first_link = _match(query, n, support, m), lam, n_links
            for j in range(support[m, ARITY]):
                a, b = query.nodes[n, FIRST_CHILD] + j, support[m, FIRST_CHILD] + j
                needs |= _match(query, a, support, b)
                child_group = groups[support[b, PRODUCTION]]
                if child_group >= 0 and child_group == query.nodes[a, PRODUCTION]:
                    child = offsets[b] + query.ranks[a]
                    if pairs.is_open[child]:
                        pairs.links[n_links] = child
                        n_links += 1
                    else:
                        factor *= 1.0 + pairs.deltas[child]
            pairs.is_open[n_pairs] = needs != 0 or n_links > first_link
            if pairs.is_open[n_pairs]:
                pairs.numbers[n_open] = n_pairs
                pairs.needs[n_open] = needs
                pairs.factors[n_open] = factor
                pairs.weights[n_open] = weight
                pairs.ends[n_open] = n_links
                n_open += 1
            else:
                pairs.deltas[n_pairs] = factor
                fixed += weight * factor
            n_pairs += 1
    return fixed, n_open


@helper
def _evaluate(pairs: _Pairs, n_open: int, allowed: int) -> tuple[float, int]:
    """Σ Δ over the open pairs when these matches hold, and the matches that it used."""
    total, used, start = 0.0, 0, 0
    for i in range(n_open):
        delta = 0.0
        if pairs.needs[i] & ~allowed == 0:
            used |= pairs.needs[i]
            delta = pairs.factors[i]
            for link in range(start, pairs.ends[i]):
                delta *= 1.0 + pairs.deltas[pairs.links[link]]
            total += pairs.weights[i] * delta
        pairs.deltas[pairs.numbers[i]] = delta
        start = pairs.ends[i]
    return total, used


@helper
def _search(pairs: _Pairs, n_open: int, stack: Ints) -> float:
    """The greatest Σ Δ over the open pairs, among all one-to-one sets of matches."""
    best = 0.0
    stack[0], depth = -1, 1
    while depth:
        depth -= 1
        bound, used = _evaluate(pairs, n_open, stack[depth])
        if bound <= best:
            continue
        for bit in range(8 * MAX_PLACEHOLDERS):
            if used >> bit & 1:
                rivals = (_ROW << (bit & ~7) | _COLUMN << (bit & 7)) & ~(1 << bit)
                if used & rivals:  # Either the match goes, or its rivals do.
                    stack[depth] = used & ~(1 << bit)
                    stack[depth + 1] = used & ~rivals
                    depth += 2
                    break
        else:
            best = bound
    return best
