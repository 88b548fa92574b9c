"""The compiled sums of the sequence kernel. Tokens are numbers here.

A match is a pair (i, j) with x[i] = z[j]. Let A_l(i, j) sum, over the common subsequences of length
l that end at that match, λ^(span in x + span in z − 2). Then A_1 = 1,

    A_l(i, j) = Σ over matches with i′ < i and j′ < j of λ^(i − i′ + j − j′) · A_(l−1)(i′, j′)

and K = λ² · Σ A_l(i, j). Few matches are summed just so; many go through a table.
"""

from __future__ import annotations

import numpy as np

from online_tk.jit.compiled import compiled, helper
from online_tk.utils.arrays import Floats, Ints

# Anything smaller counts as 0 beside A_1 = 1, and would soon be a subnormal number, which is slow.
_NEGLIGIBLE = 1e-150
_FEW = 48


@compiled
def kernel_row(x: Ints, tokens: Ints, starts: Ints, lam: float, max_length: int) -> Floats:
    """K(x, z) for each z, which is the `tokens` from one of `starts` to the next."""
    longest = 0
    for slot in range(len(starts) - 1):
        longest = max(longest, starts[slot + 1] - starts[slot])
    n = len(x)
    max_length = min(max_length, n)
    # The places of a token in x, last first: latest[token], earlier[that place], ... down to −1.
    latest = np.full(x.max() + 2, -1, np.int32)
    earlier = np.empty(n, np.int32)
    for i in range(n):
        earlier[i] = latest[x[i]]
        latest[x[i]] = i
    decay = np.ones(n + longest + 1)
    for gap in range(1, len(decay)):
        decay[gap] = decay[gap - 1] * lam if decay[gap - 1] > _NEGLIGIBLE else 0.0

    columns = np.empty(longest + 1, np.int64)
    matches = np.empty((_FEW, 2), np.int64)
    ends = np.empty((_FEW, max_length))
    table = np.empty((n + 1, max_length))
    running = np.empty((2, max_length))
    row = np.zeros(len(starts) - 1)
    for slot in range(len(row)):
        n_columns = 0
        for j in range(starts[slot], starts[slot + 1]):  # A branch here would be a coin toss.
            columns[n_columns] = j
            n_columns += latest[min(tokens[j], len(latest) - 1)] >= 0
        n_matches = 0
        for c in range(n_columns):
            i = latest[tokens[columns[c]]]
            while i >= 0 and n_matches <= _FEW:
                if n_matches < _FEW:
                    matches[n_matches, 0], matches[n_matches, 1] = i, columns[c]
                n_matches += 1
                i = earlier[i]
        if n_matches <= 1:
            total = float(n_matches)
        elif n_matches <= _FEW:
            total = _by_matches(matches, n_matches, decay, ends)
        else:
            total = _by_table(x, tokens, columns, n_columns, decay, table, running)
        row[slot] = lam * lam * total
    return row


@helper
def _by_matches(matches: Ints, n_matches: int, decay: Floats, ends: Floats) -> float:
    """The recurrence as written. `ends[m, l − 1]` is A_l at match m; matches are in z's order."""
    max_length = ends.shape[1]
    total = 0.0
    for m in range(n_matches):
        ends[m, 0] = 1.0
        for length in range(1, max_length):
            ends[m, length] = 0.0
        for before in range(m):
            down, across = matches[m, 0] - matches[before, 0], matches[m, 1] - matches[before, 1]
            if down > 0 and across > 0:
                for length in range(1, max_length):
                    ends[m, length] += decay[down + across] * ends[before, length - 1]
        for length in range(max_length):
            total += ends[m, length]
    return total


@helper
def _by_table(
    x: Ints,
    tokens: Ints,
    columns: Ints,
    n_columns: int,
    decay: Floats,
    table: Floats,
    running: Floats,
) -> float:
    """One sweep of x for each token of z that x has.

    After the sweep for j, `table[i, l − 1]` is Σ λ^(i − i′ + j − j′) · A_l(i′, j′) over i′ < i and
    j′ ≤ j. `running[0]` is the part of that sum with j′ = j, and `running[1]` gathers the total.
    """
    n, max_length = len(x), table.shape[1]
    lam = decay[1]
    table[:] = 0.0
    running[:] = 0.0
    for c in range(n_columns):
        token = tokens[columns[c]]
        step = decay[columns[c] - columns[max(c - 1, 0)]]
        running[0] = 0.0
        for i in range(n):
            is_match = x[i] == token
            ending = 1.0
            for length in range(max_length):
                before = step * table[i, length]
                table[i, length] = _flushed(before + running[0, length])
                here = ending if is_match else 0.0
                running[0, length] = _flushed(lam * (running[0, length] + here))
                running[1, length] += here
                ending = before
    return running[1].sum()


@helper
def _flushed(value: float) -> float:
    return value if value > _NEGLIGIBLE else 0.0
