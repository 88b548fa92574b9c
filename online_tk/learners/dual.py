"""Coordinate ascent on the dual problem that all the support vector learners share.

Each support i has, for each output, a target tᵢ and a signed dual variable aᵢ. The aim is to

    maximise  Σ (tᵢ aᵢ − ε |aᵢ|) − ½ ‖f‖²,    with |aᵢ| at most the support's cost.

For the hinge loss t is ±1, ε is 0 and aᵢ has the sign of tᵢ; a target of 0 holds it at 0. For
regression aᵢ may have either sign.
A support's weight is its own aᵢ plus what it has absorbed from evicted supports.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import compiled, helper
from online_tk.support.row_cache import MIN_LINES, Singles
from online_tk.support.working_set import Arrival, WorkingSet

# A step is not worth a kernel row unless it could move a margin by about this much.
TOLERANCE = 1e-3


class _Problem(NamedTuple):
    weights: Floats
    duals: Floats
    targets: Floats
    margins: Floats
    costs: Floats
    diagonal: Floats
    n_outputs: int
    size: int
    unit: float
    epsilon: float
    two_sided: bool


class DualSolver:
    """Adds the dual's columns to a working set, and takes steps on them."""

    def __init__(self, supports: WorkingSet, epsilon: float | None = None) -> None:
        """With an `epsilon` the loss is that of regression; without, the hinge."""
        self.supports, self._epsilon = supports, epsilon
        supports.keep_margins()
        supports.define("duals", per_output=True)
        # An output that arrives late takes the earlier supports as negatives.
        supports.define("targets", per_output=True, default=-1.0)
        supports.define("cost")
        supports.scaled += ["duals", "cost"]

    def is_violated(self, arrival: Arrival, targets: Floats) -> bool:
        """Whether the example has any loss, so that it would get a weight."""
        if not arrival.row[-1]:
            return False
        margins = arrival.margins / self.supports.unit
        if self._epsilon is None:
            return bool((targets * margins).min() < 1.0 - TOLERANCE)
        return bool(np.abs(targets - margins).max() > self._epsilon + TOLERANCE)

    def pose(self, slot: int, targets: Floats, cost: float) -> None:
        """Set a support's targets and add to its cost. Equal examples can so share one support."""
        columns = self.supports.columns
        columns["targets"][: len(targets), slot] = targets
        columns["cost"][slot] += cost * self.supports.unit

    def step(self, slot: int) -> None:
        """Solve for one support's dual variables, with all the others fixed."""
        self.supports.row_of(slot)
        self._ascend(np.array([slot]), 1, 0.0)

    def revisit(self, steps: int, tolerance: float = TOLERANCE) -> Ints:
        """Take up to `steps` steps on the supports that violate most. Give those it looked at."""
        looked: list[Ints] = [np.zeros(0, np.int64)]
        while steps:
            batch = min(steps, MIN_LINES)
            slots = _most_violating(self._problem(), batch, tolerance)
            if not len(slots):
                break
            self.supports.fetch(slots)
            self._ascend(slots, batch, tolerance)
            looked.append(slots)
            steps -= batch
        return looked[1] if len(looked) == 2 else np.unique(np.concatenate(looked))

    def drop_idle(self, slots: Ints) -> None:
        """Remove those of these supports whose weights have gone back to zero."""
        for slot in _idle(self.supports.columns["weights"], self.supports.n_outputs, slots):
            self.supports.remove(int(slot))

    def _ascend(self, slots: Ints, steps: int, tolerance: float) -> None:
        cache = self.supports.cache
        _ascend(self._problem(), cache.matrix, cache.line_of, slots, steps, tolerance)
        self.supports.touch()

    def _problem(self) -> _Problem:
        supports, columns = self.supports, self.supports.columns
        return _Problem(
            columns["weights"],
            columns["duals"],
            columns["targets"],
            columns["margins"],
            columns["cost"],
            columns["diagonal"],
            supports.n_outputs,
            supports.size,
            supports.unit,
            (self._epsilon or 0.0) * supports.unit,
            self._epsilon is not None,
        )


@helper
def _solve(p: _Problem, output: int, slot: int, inverse: float) -> tuple[float, float]:
    """The best value of one dual variable, and what the objective gains by it."""
    old, target, cost = p.duals[output, slot], p.targets[output, slot], p.costs[slot]
    slope = target * p.unit - p.margins[output, slot]
    free, shrink = old + slope * inverse, p.epsilon * inverse
    free -= min(max(free, -shrink), shrink)
    low = -cost if p.two_sided | (target < 0.0) else 0.0
    high = cost if p.two_sided | (target > 0.0) else 0.0
    new = min(max(free, low), high)
    change = new - old
    gain = change * (slope - 0.5 * p.diagonal[slot] * change) - p.epsilon * (abs(new) - abs(old))
    return new, gain


@helper
def _inverse(diagonal: float) -> float:
    return 1.0 / diagonal if diagonal > 0.0 else 0.0


@helper
def _worthwhile(p: _Problem, slot: int, gain: float, tolerance: float) -> bool:
    return 2.0 * gain * p.diagonal[slot] > (tolerance * p.unit) ** 2


@compiled
def _most_violating(p: _Problem, count: int, tolerance: float) -> Ints:
    """Up to `count` slots whose steps would gain most."""
    gains, inverses = np.zeros(p.size), np.empty(p.size)
    for slot in range(p.size):
        inverses[slot] = _inverse(p.diagonal[slot])
    for output in range(p.n_outputs):
        for slot in range(p.size):
            gains[slot] += _solve(p, output, slot, inverses[slot])[1]
    best, found, least = np.empty(count + 1, np.int64), 0, 0.0
    for slot in range(p.size):
        if gains[slot] > least and _worthwhile(p, slot, gains[slot], tolerance):
            at = found
            while at and gains[best[at - 1]] < gains[slot]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = slot
            found = min(found + 1, count)
            if found == count:
                least = gains[best[count - 1]]
    return best[:found]


@compiled
def _ascend(
    p: _Problem, rows: Singles, line_of: Ints, slots: Ints, steps: int, tolerance: float
) -> None:
    """Take greedy steps among these slots, whose rows are in the cache."""
    for _ in range(steps):
        best, most = -1, 0.0
        for slot in slots:
            gain = 0.0
            for output in range(p.n_outputs):
                gain += _solve(p, output, slot, _inverse(p.diagonal[slot]))[1]
            if gain > most and _worthwhile(p, slot, gain, tolerance):
                best, most = slot, gain
        if best < 0:
            return
        row = rows[line_of[best]]
        for output in range(p.n_outputs):
            old = p.duals[output, best]
            new, _ = _solve(p, output, best, _inverse(p.diagonal[best]))
            if new != old:
                p.duals[output, best] = new
                p.weights[output, best] = (p.weights[output, best] - old) + new
                margins = p.margins[output]
                for slot in range(p.size):
                    margins[slot] += (new - old) * row[slot]


@compiled
def _idle(weights: Floats, n_outputs: int, slots: Ints) -> Ints:
    """The slots with no weight, highest first, so that removing one moves none of the others."""
    idle, found = np.empty(len(slots), np.int64), 0
    for slot in slots:
        size = 0.0
        for output in range(n_outputs):
            size += abs(weights[output, slot])
        if size == 0.0:
            at = found
            while at and idle[at - 1] < slot:
                idle[at] = idle[at - 1]
                at -= 1
            idle[at] = slot
            found += 1
    return idle[:found]
