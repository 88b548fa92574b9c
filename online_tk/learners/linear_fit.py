"""Training a linear SVM on examples that are all at hand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import compiled
from online_tk.fragments.space import Sparse

MAX_PASSES = 200
TOLERANCE = 0.05  # Of a margin.


class Problem(NamedTuple):
    """Sparse rows, with each one's class and the most that its dual variables may be."""

    starts: Ints
    columns: Ints
    values: Floats
    truths: Ints
    costs: Floats


def posed(rows: Sequence[Sparse], truths: Sequence[int], costs: Sequence[float]) -> Problem:
    starts = np.cumsum([0, *(len(columns) for columns, _ in rows)])
    columns, values = map(np.concatenate, zip(*rows, strict=True))
    return Problem(starts, columns, values, np.array(truths), np.array(costs))


def solve(problem: Problem, members: Ints, weights: Floats, duals: Floats) -> None:
    """Fit each class against the rest on some rows, going on from `weights` and `duals`.

    This is dual coordinate descent on the hinge loss (Hsieh and others, 2008).
    """
    rng = np.random.default_rng(0)
    for _ in range(MAX_PASSES):
        if _sweep(problem, rng.permutation(members), weights, duals) < TOLERANCE:
            break


@compiled
def _sweep(problem: Problem, order: Ints, weights: Floats, duals: Floats) -> float:
    """One exact step on each dual variable. Give the most that a step moved its own margin."""
    starts, columns, values, truths, costs = problem
    scores, largest = np.empty(weights.shape[1]), 0.0
    for row in order:
        scores[:], square = 0.0, 0.0
        for i in range(starts[row], starts[row + 1]):
            square += values[i] ** 2
            for output in range(len(scores)):
                scores[output] += values[i] * weights[columns[i], output]
        for output in range(len(scores) if square else 0):
            target, old = 1.0 if output == truths[row] else -1.0, duals[row, output]
            new = min(max(old + (1.0 - target * scores[output]) / square, 0.0), costs[row])
            if new != old:
                duals[row, output], largest = new, max(largest, abs(new - old) * square)
                for i in range(starts[row], starts[row + 1]):
                    weights[columns[i], output] += target * (new - old) * values[i]
    return largest
