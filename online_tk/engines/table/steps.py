"""The compiled work of a table: scoring, and coordinate ascent on the SVM's dual.

A table has a column for each output. A key's low bits choose its row, and another bit its sign.

References
----------
Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for
large-scale linear SVM.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.machine.dual import dual_step
from online_tk.features.rarity import Keys, Singles
from online_tk.jit.bare import LINE, add_line, bare, keep, piece, prefetch
from online_tk.jit.compiled import compiled, lean_helper, lean_routine
from online_tk.utils.arrays import Floats

SIGN_BIT = 1 << 26
# A dual variable that would move by less is left as it is.
_TOLERANCE = 1e-3
_AHEAD = 24


@lean_helper
def _signed(key: int, value: float) -> float:
    """With no branch, which the processor could not predict."""
    return value * ((key & SIGN_BIT) * (2.0 / SIGN_BIT) - 1.0)


@lean_helper
def prefetch_ahead(table: Singles, keys: Keys, i: int) -> None:
    """Ask for the row of a key that comes a little after the i-th."""
    key = keys[min(i + _AHEAD, len(keys) - 1)]
    width = table.shape[1]
    for column in range(0, width, 2 * LINE):
        prefetch(table, (key & (len(table) - 1)) * width + column)


@lean_routine
def _score(weights: Singles, keys: Keys, values: Singles, scores: Singles) -> None:
    """A table is narrower than a line, or else as wide as a whole number of them."""
    width = len(scores)
    for output in range(width):
        scores[output] = 0.0
    for i in range(len(keys)):
        prefetch_ahead(weights, keys, i)
        row = keys[i] & (len(weights) - 1)
        value = _signed(keys[i], values[i])
        if width < LINE:
            for output in range(width):
                scores[output] += value * weights[row, output]
        else:
            for column in range(0, width, LINE):
                add_line(scores, column, value, weights, row * width + column)


@compiled
def score(weights: Singles, keys: Keys, values: Singles, unit: float, scores: Floats) -> None:
    """Fill `scores` with w · x for its first columns."""
    sums = np.empty(weights.shape[1], np.float32)
    _score(bare(weights), bare(keys), bare(values), bare(sums))
    for output in range(len(scores)):
        bare(scores)[output] = bare(sums)[output] / unit
    keep(sums)


@compiled
def subtract(weights: Singles, keys: Keys, values: Singles, duals: Singles, trace: float) -> None:
    """Take an example out. Where it alone had weight, what rounding leaves goes too."""
    weights = bare(weights)
    for output in range(len(duals)):
        dual = bare(duals)[output]
        for i in range(len(keys) if dual else 0):
            key = bare(keys)[i]
            row = key & (len(weights) - 1)
            left = weights[row, output] - dual * _signed(key, bare(values)[i])
            weights[row, output] = left if abs(left) > trace else 0.0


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
    base: float,
    squared: bool,
) -> None:
    """Solve for the dual variables of the example in each slot in turn, with the others fixed.

    Its features are those within its extent, and have length 1. A variable is kept between 0 and
    its target times the cost, but a target of 0 leaves it as it is. The `squared` hinge has a ridge
    in place of the upper bound.
    """
    weights = bare(weights)
    duals = bare(duals)
    sums = np.empty(weights.shape[1], np.float32)
    scores = bare(sums)
    for turn in range(len(slots)):
        slot = bare(slots)[turn]
        cost = bare(costs)[slot]
        if not cost:
            continue
        start = bare(extents)[slot, 0]
        size = bare(extents)[slot, 1] - start
        own_keys = piece(bare(keys), start, size)
        own_values = piece(bare(values), start, size)
        _score(weights, own_keys, own_values, scores)
        ridge = 0.5 * unit / cost if squared else 0.0
        most = 1e6 * cost if squared else cost
        for output in range(n_outputs):
            target = bare(targets)[slot, output]
            old = duals[slot, output]
            slope = (target - base) * unit - scores[output] - ridge * old
            new, _ = dual_step(
                old, slope, 1.0 + ridge, min(target, 0) * most, max(target, 0) * most
            )
            if target and abs(new - old) > _TOLERANCE * min(unit, cost):
                duals[slot, output] = new
                change = duals[slot, output] - old
                for i in range(size):
                    row = own_keys[i] & (len(weights) - 1)
                    weights[row, output] += change * _signed(own_keys[i], own_values[i])
    keep(sums)
