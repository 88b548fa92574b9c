"""Coordinate ascent on the dual problem that all the support vector learners share.

Each support i has, for each output, a target tᵢ and a signed dual variable aᵢ. The aim is to

    maximise  Σ (tᵢ aᵢ − ε |aᵢ|) − ½ ‖f‖²,    with |aᵢ| at most the support's cost.

For the hinge loss t is ±1, ε is 0 and aᵢ has the sign of tᵢ; a target of 0 holds it at 0. For
regression aᵢ may have either sign.
A support's weight is its own aᵢ plus what it has absorbed from evicted supports.

References
----------
Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008. A dual coordinate descent method for large-scale
linear SVM.
Bordes, Ertekin, Weston and Bottou, 2005. Fast kernel classifiers with online and active learning.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import lean_helper, lean_routine, linked, routine
from online_tk.machine.row_cache import MIN_LINES, Lines, use
from online_tk.machine.state import State
from online_tk.machine.working_set import WorkingSet

# A step is not worth a kernel row unless it could move a margin by about this much.
TOLERANCE = 1e-3
_CHOOSE = -1


class _Problem(NamedTuple):
    size: int
    unit: float
    epsilon: float  # In stored units.
    two_sided: bool


def improve(supports: WorkingSet, epsilon: float | None, slot: int | None, steps: int) -> None:
    """Solve for one support's dual variables, if one is given, with all the others fixed.

    Then take up to `steps` steps on the supports that violate most, and remove those of them whose
    weights have gone back to zero. With an `epsilon` the loss is that of regression.
    """
    state = supports.state
    lines = supports.lines()
    problem = supports.size, supports.unit, (epsilon or 0.0) * supports.unit, epsilon is not None
    first = -1 if slot is None else slot
    if first >= 0 and lines.line_of[first] < 0:
        supports.row_of(first)
    idle: list[int] = []
    while True:
        batch = min(steps, MIN_LINES)
        slots = np.empty(batch + 1, np.int64)
        found, n_idle = _improve(state, lines, *problem, first, slots, _CHOOSE)
        if n_idle < 0:
            supports.fetch(slots[:found])
            _, n_idle = _improve(state, lines, *problem, -1, slots, found)
        if n_idle:
            idle += slots[:n_idle].tolist()
        first = -1
        steps -= batch
        if not (steps and found):
            break
    for gone in sorted(set(idle), reverse=True):  # From the highest, so that none of them moves.
        if not state.weights[:, gone].any():
            supports.remove(gone)


@lean_helper
def dual_step(
    old: float, slope: float, curvature: float, low: float, high: float
) -> tuple[float, float]:
    """The best value of a dual variable within its bounds, and what the objective gains by it."""
    new = min(max(old + (slope / curvature if curvature > 0.0 else 0.0), low), high)
    change = new - old
    return new, change * (slope - 0.5 * curvature * change)


@lean_helper
def _solve(state: State, problem: _Problem, output: int, slot: int) -> tuple[float, float]:
    """`dual_step` for one output of one support."""
    old = state.duals[output, slot]
    target = state.targets[output, slot]
    cost = state.costs[slot]
    curvature = state.diagonal[slot]
    slope = target * problem.unit - state.margins[output, slot]
    if problem.two_sided:
        # The term ε |a| takes up to ε from the slope, on the side of zero where the best a lies.
        pull = min(max(old * curvature + slope, -problem.epsilon), problem.epsilon)
        new, gain = dual_step(old, slope - pull, curvature, -cost, cost)
        return new, gain + pull * (new - old) - problem.epsilon * (abs(new) - abs(old))
    low = -cost if target < 0.0 else 0.0
    high = cost if target > 0.0 else 0.0
    return dual_step(old, slope, curvature, low, high)


@lean_helper
def _worthwhile(state: State, problem: _Problem, slot: int, gain: float, tolerance: float) -> bool:
    return 2.0 * gain * state.diagonal[slot] > (tolerance * problem.unit) ** 2


@routine
def _most_violating(state: State, problem: _Problem, best: Ints) -> int:
    """List the slots whose steps would gain most, leaving one place spare. Give how many."""
    gains = np.zeros(problem.size)
    for output in range(len(state.duals)):
        for slot in range(problem.size):
            gains[slot] += _solve(state, problem, output, slot)[1]
    count = len(best) - 1
    found = 0
    least = 0.0
    for slot in range(problem.size):
        if gains[slot] > least and _worthwhile(state, problem, slot, gains[slot], TOLERANCE):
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
    state: State, lines: Lines, problem: _Problem, slots: Ints, steps: int, tolerance: float
) -> None:
    """Take greedy steps among these slots, whose rows are in the cache."""
    for _ in range(steps):
        best = -1
        most = 0.0
        for slot in slots:
            gain = 0.0
            for output in range(len(state.duals)):
                gain += _solve(state, problem, output, slot)[1]
            if gain > most and _worthwhile(state, problem, slot, gain, tolerance):
                best = slot
                most = gain
        if best < 0:
            return
        row = lines.matrix[lines.line_of[best]]
        for output in range(len(state.duals)):
            old = state.duals[output, best]
            new, _ = _solve(state, problem, output, best)
            if new != old:
                state.duals[output, best] = new
                state.weights[output, best] = (state.weights[output, best] - old) + new
                margins = state.margins[output]
                for slot in range(problem.size):
                    margins[slot] += (new - old) * row[slot]


@lean_helper
def _idle_first(weights: Floats, slots: Ints) -> int:
    """Put first the slots that have no weight, and give how many."""
    found = 0
    for slot in slots:
        size = 0.0
        for output in range(len(weights)):
            size += abs(weights[output, slot])
        if size == 0.0:
            slots[found] = slot
            found += 1
    return found


@linked
def _improve(
    state: State,
    lines: Lines,
    size: int,
    unit: float,
    epsilon: float,
    two_sided: bool,
    first: int,
    slots: Ints,
    found: int,
) -> tuple[int, int]:
    """Step on `first`, then on `found` of the slots, or with `_CHOOSE` on those that violate most.

    Give how many those are, and how many are left idle: -1 if a missing row held up their steps.
    """
    problem = _Problem(size, unit, epsilon, two_sided)
    if first >= 0:
        slots[0] = first
        use(lines, first)
        _ascend(state, lines, problem, slots[:1], len(slots[:1]), 0.0)
    if found == _CHOOSE:
        found = _most_violating(state, problem, slots) if len(slots) > 1 else 0
    for slot in slots[:found]:
        if not use(lines, slot):
            return found, -1
    _ascend(state, lines, problem, slots[:found], len(slots) - 1, TOLERANCE)
    return found, _idle_first(state.weights, slots[:found])
