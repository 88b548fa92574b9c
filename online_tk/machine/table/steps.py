"""The compiled work of a table: scoring, and coordinate ascent on the SVM's dual.

A table has a column for each output. A key's low bits choose its row, and another bit its sign.

References
----------
Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for
large-scale linear SVM.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from online_tk.arrays import Floats
from online_tk.compiled import compiled, lean_helper, lean_routine
from online_tk.kernels.hashed.rarity import Keys, Singles

SIGN_BIT = 1 << 26
# A dual variable that would move by less is left as it is.
_TOLERANCE = 1e-3


@lean_helper
def _signed(key: int, value: np.float32) -> np.float32:
    return value if key & SIGN_BIT else -value


@lean_routine
def _score(weights: Singles, keys: Keys, values: Singles, scores: Singles) -> None:
    """Four rows are read together, so that their waits for memory overlap."""
    mask = len(weights) - 1
    for output in range(len(scores)):
        scores[output] = 0.0
    rest = len(keys) % 4
    for i in range(rest):
        for output in range(len(scores)):
            scores[output] += _signed(keys[i], values[i]) * weights[keys[i] & mask, output]
    for i in range(rest, len(keys), 4):
        a = weights[keys[i] & mask]
        b = weights[keys[i + 1] & mask]
        c = weights[keys[i + 2] & mask]
        d = weights[keys[i + 3] & mask]
        at_a = _signed(keys[i], values[i])
        at_b = _signed(keys[i + 1], values[i + 1])
        at_c = _signed(keys[i + 2], values[i + 2])
        at_d = _signed(keys[i + 3], values[i + 3])
        for k in range(len(scores)):
            scores[k] += (at_a * a[k] + at_b * b[k]) + (at_c * c[k] + at_d * d[k])


@compiled
def score(weights: Singles, keys: Keys, values: Singles, scores: Singles) -> None:
    """Fill `scores` with w · x for each column."""
    _score(weights, keys, values, scores)


@compiled
def ascend(
    weights: Singles,
    keys: Keys,
    values: Singles,
    extents: NDArray[np.int64],
    duals: Singles,
    targets: NDArray[np.int8],
    costs: Floats,
    slots: NDArray[np.int64],
    n_outputs: int,
    unit: float,
    scores: Singles,
) -> None:
    """Solve for the dual variables of the example in each slot in turn, with the others fixed.

    Its features are those within its extent, and have length 1. So the best variable is
    a + t − w · x, kept between 0 and t · cost. A target t of 0 leaves it as it is.
    """
    for slot in slots:
        own_keys = keys[extents[slot, 0] : extents[slot, 1]]
        own_values = values[extents[slot, 0] : extents[slot, 1]]
        if not costs[slot]:
            continue
        _score(weights, own_keys, own_values, scores)
        for output in range(n_outputs):
            target = targets[slot, output]
            old = duals[slot, output]
            new = target * min(max(target * (old - scores[output]) + unit, 0.0), costs[slot])
            if target and abs(new - old) > _TOLERANCE * min(unit, costs[slot]):
                duals[slot, output] = new
                change = duals[slot, output] - old
                for i in range(len(own_keys)):
                    row = own_keys[i] & (len(weights) - 1)
                    weights[row, output] += change * _signed(own_keys[i], own_values[i])


@compiled
def bayes_score(
    counts: Singles,
    keys: Keys,
    values: Singles,
    totals: Singles,
    unit: float,
    prior: float,
    scores: Floats,
) -> None:
    """The sums of `bayes.contributions`, with a logarithm only for the counts that are not 0."""
    everything = 0.0
    for output in range(len(scores)):
        everything += totals[0, output] + unit
    common = 0.0
    for i in range(len(keys)):
        row = counts[keys[i] & (len(counts) - 1)]
        weight = np.float64(values[i]) ** 2
        total = 0.0
        for output in range(len(scores)):
            if row[output] > 0.0:
                total += row[output]
                expected = prior * (totals[0, output] + unit) / everything
                scores[output] += weight * math.log(1.0 + row[output] / expected)
        common += weight * math.log(1.0 + total / prior)
    for output in range(len(scores)):
        scores[output] -= common
