"""Training a linear SVM on examples that are all at hand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.engines.calibration import Calibration
from online_tk.engines.machine.dual import dual_step
from online_tk.fragments.space import Sparse
from online_tk.jit.compiled import compiled
from online_tk.utils.arrays import Floats, Ints

MAX_PASSES = 200
TOLERANCE = 0.05  # Of a margin.
_HELD_OUT = 5  # One example in this many is used to calibrate, before it is learned.
_CALIBRATION_PASSES = 10
_CALIBRATION_STEPS = 5_000


class Problem(NamedTuple):
    """Sparse rows, with each one's class and the most that its dual variables may be."""

    starts: Ints
    columns: Ints
    values: Floats
    truths: Ints
    costs: Floats


def fit(
    rows: Sequence[Sparse],
    truths: Ints,
    sample_weights: Floats,
    C: float,
    shape: tuple[int, int],
) -> tuple[Floats, Floats, Calibration]:
    """Weights of this shape, Σ value² over the support vectors, and a calibration."""
    starts = np.cumsum([0, *(len(columns) for columns, _ in rows)])
    columns, values = map(np.concatenate, zip(*rows, strict=True))
    problem = Problem(starts, columns, values, truths, C * sample_weights)
    weights = np.zeros(shape)
    duals = np.zeros((len(rows), shape[1]))
    order = np.random.default_rng(0).permutation(len(rows))
    calibration = Calibration()

    held_out = order[: len(rows) // _HELD_OUT]
    _solve(problem, order[len(held_out) :], weights, duals)
    unseen = [(rows[i][1] @ weights[rows[i][0]], truths.item(i)) for i in held_out]
    for scores, truth in (unseen * _CALIBRATION_PASSES)[:_CALIBRATION_STEPS]:
        calibration.learn(scores, truth, 1.0)

    _solve(problem, order, weights, duals)
    counted = np.repeat(duals.any(axis=1) * sample_weights, np.diff(starts))
    evidence = np.bincount(columns, counted * values**2, shape[0]).astype(float)
    return weights, evidence, calibration


def _solve(problem: Problem, members: Ints, weights: Floats, duals: Floats) -> None:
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
    scores = np.empty(weights.shape[1])
    largest = 0.0
    for row in order:
        scores[:] = 0.0
        square = 0.0
        for i in range(starts[row], starts[row + 1]):
            square += values[i] ** 2
            for output in range(len(scores)):
                scores[output] += values[i] * weights[columns[i], output]
        for output in range(len(scores) if square else 0):
            target = 1.0 if output == truths[row] else -1.0
            old = duals[row, output]
            new, _ = dual_step(old, 1.0 - target * scores[output], square, 0.0, costs[row])
            if new != old:
                duals[row, output] = new
                largest = max(largest, abs(new - old) * square)
                for i in range(starts[row], starts[row + 1]):
                    weights[columns[i], output] += target * (new - old) * values[i]
    return largest
