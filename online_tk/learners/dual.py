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
from online_tk.compiled import compiled, lean_helper, lean_routine, routine
from online_tk.machine.row_cache import MIN_LINES, Lines, Singles
from online_tk.machine.working_set import Arrival, WorkingSet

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
        unit = self.supports.unit
        pairs = zip(targets.tolist(), arrival.margins.tolist(), strict=True)
        if self._epsilon is None:
            return any(target * (margin / unit) < 1.0 - TOLERANCE for target, margin in pairs)
        tube = self._epsilon + TOLERANCE
        return any(abs(target - margin / unit) > tube for target, margin in pairs)

    def pose(self, slot: int, targets: Floats, cost: float) -> None:
        """Set a support's targets and add to its cost. Equal examples can so share one support."""
        columns = self.supports.columns
        columns["targets"][: len(targets), slot] = targets
        columns["cost"][slot] += cost * self.supports.unit

    def improve(self, slot: int | None, steps: int) -> None:
        """Solve for one support's dual variables, if one is given, with all the others fixed.

        Then take up to `steps` steps on the supports that violate most, and remove those of them
        whose weights have gone back to zero.
        """
        supports, cache = self.supports, self.supports.cache
        cache.reserve(supports.size)
        first = -1 if slot is None else slot
        if first >= 0 and cache.line_of[first] < 0:
            supports.row_of(first)
        spent: set[int] = set()
        while True:
            batch = min(steps, MIN_LINES)
            slots, problem = np.empty(batch + 1, np.int64), self._problem()
            found, idle = _improve(problem, cache.lines(), first, slots, -1)
            if idle < 0:  # Some of their rows are not in the cache.
                supports.fetch(slots[:found])
                _, idle = _improve(problem, cache.lines(), -1, slots, found)
            spent.update(slots[:idle].tolist())
            first, steps = -1, steps - batch
            if not (steps and found):
                break
        for gone in sorted(spent, reverse=True):  # From the highest, so that none of them moves.
            if not supports["weights"][:, gone].any():
                supports.remove(gone)
        supports.touch()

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


@lean_helper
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


@lean_helper
def _inverse(diagonal: float) -> float:
    return 1.0 / diagonal if diagonal > 0.0 else 0.0


@lean_helper
def _worthwhile(p: _Problem, slot: int, gain: float, tolerance: float) -> bool:
    return 2.0 * gain * p.diagonal[slot] > (tolerance * p.unit) ** 2


@routine
def _most_violating(p: _Problem, best: Ints) -> int:
    """List the slots whose steps would gain most, leaving one place spare. Give how many."""
    gains, inverses = np.zeros(p.size), np.empty(p.size)
    for slot in range(p.size):
        inverses[slot] = _inverse(p.diagonal[slot])
    for output in range(p.n_outputs):
        for slot in range(p.size):
            gains[slot] += _solve(p, output, slot, inverses[slot])[1]
    count, found, least = len(best) - 1, 0, 0.0
    for slot in range(p.size):
        if gains[slot] > least and _worthwhile(p, slot, gains[slot], TOLERANCE):
            at = found
            while at and gains[best[at - 1]] < gains[slot]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = slot
            found = min(found + 1, count)
            if found == count:
                least = gains[best[count - 1]]
    return found


@lean_routine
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


@lean_routine
def _keep_idle(p: _Problem, slots: Ints) -> int:
    """Put first the slots that have no weight, and give how many."""
    found = 0
    for slot in slots:
        size = 0.0
        for output in range(p.n_outputs):
            size += abs(p.weights[output, slot])
        if size == 0.0:
            slots[found] = slot
            found += 1
    return found


@compiled
def _improve(p: _Problem, lines: Lines, first: int, slots: Ints, found: int) -> tuple[int, int]:
    """Step on `first`, then on `found` of the slots; with -1 for that, on those that violate most.

    Give how many those are, and how many are left idle: -1 if a missing row held up their steps.
    """
    matrix, line_of, used, now = lines
    if first >= 0:
        slots[0], used[line_of[first]] = first, now
        _ascend(p, matrix, line_of, slots[:1], 1, 0.0)
    if found < 0:
        found = _most_violating(p, slots) if len(slots) > 1 else 0
    for slot in slots[:found]:
        if line_of[slot] < 0:
            return found, -1
        used[line_of[slot]] = now
    _ascend(p, matrix, line_of, slots[:found], len(slots) - 1, TOLERANCE)
    return found, _keep_idle(p, slots[:found])
