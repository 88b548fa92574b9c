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

from online_tk.engines.machine.eviction import CHOOSE, turn_away
from online_tk.engines.machine.row_cache import Lines, Singles, open_lines, use
from online_tk.engines.machine.state import State, open_state
from online_tk.engines.machine.working_set import place
from online_tk.jit.bare import LINE, Handle, bare, keep, piece, prefetch
from online_tk.jit.compiled import (
    compiled,
    lean_helper,
    lean_reduction,
    lean_routine,
)
from online_tk.utils.arrays import Floats, Ints

# A step is not worth a kernel row unless it could move a margin by about this much.
TOLERANCE = 1e-3
# With more supports than this, a support's row is seldom in the cache and costs a Δ pass. So the
# steps after an example go to fewer supports.
_MANY_SUPPORTS = 10_000
_SUPPORTS_OF_MANY = 7
_SEARCH_CELLS = 25_000
_LEAST_SECTION = 250
_FETCHED_AHEAD = 512  # So much of a row is asked for early. The processor foresees the rest.
# A step on an old support skips the outputs that would gain less than this part of what its best
# output does. With many classes those are most, and each would cost a pass over the margins.
_LEAST_SHARE = 0.05
HINGE = -1.0  # In place of the ε of regression.
MISSING_ROW = -1
UNTRIED = -2

# An example for `step`: its row, scores and targets, then its cost in stored units and its class.
Given = tuple[Singles, Floats, Floats, float, int]


class _Loss(NamedTuple):
    unit: float
    epsilon: float  # In stored units, or below 0 for the hinge.


class _Block(NamedTuple):
    """A few supports, copied so that each has its outputs side by side, and one loop does all."""

    duals: Floats
    targets: Floats
    margins: Floats
    costs: Floats
    curvatures: Floats
    gains: Floats


@lean_helper
def _has_loss(targets: Floats, scores: Floats, epsilon: float) -> bool:
    """Whether an example would get a weight."""
    for output in range(len(targets)):
        target = targets[output]
        score = scores[output]
        miss = 1.0 - target * score if epsilon == HINGE else abs(target - score) - epsilon
        if miss > TOLERANCE:
            return True
    return False


@lean_helper
def dual_step(
    old: float, slope: float, curvature: float, low: float, high: float
) -> tuple[float, float]:
    """The best value of a dual variable within its bounds, and what the objective gains by it."""
    new = min(max(old + (slope / curvature if curvature > 0.0 else 0.0), low), high)
    change = new - old
    return new, change * (slope - 0.5 * curvature * change)


@lean_helper
def _solve(
    loss: _Loss, old: float, target: float, margin: float, cost: float, curvature: float
) -> tuple[float, float]:
    """`dual_step` for one output of one support."""
    slope = target * loss.unit - margin
    epsilon = loss.epsilon
    if epsilon < 0.0:
        low = -cost if target < 0.0 else 0.0
        return dual_step(old, slope, curvature, low, cost if target > 0.0 else 0.0)
    # The term ε |a| takes up to ε from the slope, on the side of zero where the best a lies.
    pull = min(max(old * curvature + slope, -epsilon), epsilon)
    new, gain = dual_step(old, slope - pull, curvature, -cost, cost)
    return new, gain + pull * (new - old) - epsilon * (abs(new) - abs(old))


@lean_helper
def _worthwhile(loss: _Loss, gain: float, curvature: float, tolerance: float) -> bool:
    least = tolerance * loss.unit
    return 2.0 * gain * curvature > least * least


@lean_helper
def _section(size: int, n_outputs: int, turn: int) -> tuple[int, int]:
    """The slots that a search looks at in this turn, as a start and a stop.

    Up to `_SEARCH_CELLS` numbers, that is all of them. Past that, the sections take turns, so the
    search costs no more with many classes or supports, and soon reaches whatever it passed over.
    """
    count = max(min(-(-size * n_outputs // _SEARCH_CELLS), size // _LEAST_SECTION), 1)
    return size * (turn % count) // count, size * (turn % count + 1) // count


@lean_routine
def _most_violating(state: State, loss: _Loss, start: int, gains: Floats, best: Ints) -> int:
    """List the slots from `start` whose steps would gain most, but for a spare last place."""
    for i in range(len(gains)):
        gains[i] = 0.0
    for output in range(len(state.duals)):
        for i in range(len(gains)):
            slot = start + i
            gains[i] += _solve(
                loss,
                state.duals[output, slot],
                state.targets[output, slot],
                state.margins[output, slot],
                state.costs[slot],
                state.diagonal[slot],
            )[1]
    count = len(best) - 1
    found = 0
    least = 0.0
    for i in range(len(gains)):
        if gains[i] > least and _worthwhile(loss, gains[i], state.diagonal[start + i], TOLERANCE):
            at = found
            while at and gains[best[at - 1] - start] < gains[i]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = start + i
            found = min(found + 1, count)
            if found == count:
                least = gains[best[count - 1] - start]
    return found


@lean_helper
def _solve_cell(loss: _Loss, block: _Block, cell: int) -> tuple[float, float]:
    duals, targets, margins, costs, curvatures, _ = block
    return _solve(loss, duals[cell], targets[cell], margins[cell], costs[cell], curvatures[cell])


@lean_reduction
def _sum(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@lean_routine
def _ascend(
    state: State,
    lines: Lines,
    loss: _Loss,
    slots: Ints,
    block: _Block,
    steps: int,
    tolerance: float,
) -> None:
    """Take greedy steps among these slots, whose rows are in the cache, in the block alone."""
    n_outputs = len(state.duals)
    for i in range(len(slots)):
        slot = slots[i]
        for output in range(n_outputs):
            cell = i * n_outputs + output
            block.duals[cell] = state.duals[output, slot]
            block.targets[cell] = state.targets[output, slot]
            block.margins[cell] = state.margins[output, slot]
            block.costs[cell] = state.costs[slot]
            block.curvatures[cell] = state.diagonal[slot]
    for _ in range(steps):
        for cell in range(len(slots) * n_outputs):
            block.gains[cell] = _solve_cell(loss, block, cell)[1]
        best = -1
        most = 0.0
        for i in range(len(slots)):
            gain = _sum(piece(block.gains, i * n_outputs, n_outputs))
            if gain > most and _worthwhile(loss, gain, state.diagonal[slots[i]], tolerance):
                best = i
                most = gain
        if best < 0:
            break
        first = best * n_outputs
        least = 0.0
        for cell in range(first, first + n_outputs if tolerance else first):
            least = max(least, _LEAST_SHARE * block.gains[cell])
        line = lines.line_of[slots[best]]
        for output in range(n_outputs):
            old = block.duals[first + output]
            new, gain = _solve_cell(loss, block, first + output)
            if new != old and (gain >= least or not new):
                block.duals[first + output] = new
                for i in range(len(slots)):
                    product = lines.matrix[line, slots[i]]
                    block.margins[i * n_outputs + output] += (new - old) * product


@lean_routine
def _commit(state: State, lines: Lines, size: int, slots: Ints, duals: Floats) -> None:
    """Write a block's dual variables back. Only those that have changed cost a pass over a row.

    Rows go into the margins two at a time, which halves the writing.
    """
    for output in range(len(state.duals)):
        waiting = -1
        waiting_change = 0.0
        for i in range(len(slots)):
            slot = slots[i]
            old = state.duals[output, slot]
            new = duals[i * len(state.duals) + output]
            if new == old:
                continue
            state.duals[output, slot] = new
            state.weights[output, slot] = (state.weights[output, slot] - old) + new
            line = lines.line_of[slot]
            if waiting < 0:
                waiting = line
                waiting_change = new - old
            else:
                _add_rows(
                    state.margins, output, size, lines, waiting, waiting_change, line, new - old
                )
                waiting = -1
        if waiting >= 0:
            _add_rows(state.margins, output, size, lines, waiting, waiting_change, waiting, 0.0)


@lean_reduction
def _add_rows(
    margins: Floats, output: int, size: int, lines: Lines, a: int, of_a: float, b: int, of_b: float
) -> None:
    for slot in range(size):
        margins[output, slot] += of_a * lines.matrix[a, slot] + of_b * lines.matrix[b, slot]


@lean_helper
def _idle_first(weights: Floats, slots: Ints) -> int:
    """Put first the slots that have no weight, and give how many."""
    found = 0
    for i in range(len(slots)):
        output = 0
        while output < len(weights) and weights[output, slots[i]] == 0.0:
            output += 1
        if output == len(weights):
            slots[found] = slots[i]
            found += 1
    return found


@compiled
def step(
    state_handle: Handle,
    cache: Handle,
    size: int,
    unit: float,
    epsilon: float,
    projects: bool,
    example: Given,
    slot: int,
    found: int,
    steps: int,
    turn: int,
    full: tuple[Ints, bool] | None,
) -> tuple[int, int, int, int, int]:
    """Step on the example, then on `found` of the wanted slots, or on those that violate most.

    The example adds its cost to the support in `slot`. With no slot it becomes one, if it has a
    loss. If that fills the budget, `full` has the last arguments of `turn_away`. It is None until
    then, so that a first run does not compile the eviction.

    Give the new number of supports; how many slots are wanted; how many of those are left idle,
    unless a missing row held up their steps; and the slot and rechecks from `turn_away`.
    """
    state = open_state(state_handle)
    lines = open_lines(cache)
    row, scores, targets, cost, owner = example
    before = size
    if slot < 0 and cost and bare(row)[size] and _has_loss(bare(targets), bare(scores), epsilon):
        place(state_handle, cache, row, scores, unit, owner, turn, projects)
        slot = size
        size += 1

    loss = _Loss(unit, epsilon * unit)
    n_outputs = len(state.duals)
    count = min(steps, _SUPPORTS_OF_MANY) if size > _MANY_SUPPORTS else steps
    slots = piece(lines.wanted, 0, count + 1)
    cells = len(slots) * n_outputs
    memory = np.empty(6 * cells + size, np.float64)
    work = bare(memory)
    block = _Block(
        piece(work, size, cells),
        piece(work, size + cells, cells),
        piece(work, size + 2 * cells, cells),
        piece(work, size + 3 * cells, cells),
        piece(work, size + 4 * cells, cells),
        piece(work, size + 5 * cells, cells),
    )
    if slot >= 0:
        for output in range(n_outputs):
            state.targets[output, slot] = bare(targets)[output]
        state.costs[slot] += cost
        slots[0] = slot
        use(lines, slot)
        _ascend(state, lines, loss, piece(slots, 0, 1), block, 1, 0.0)
        _commit(state, lines, size, piece(slots, 0, 1), block.duals)
    if found == CHOOSE:
        start, stop = _section(size if steps else 0, n_outputs, turn)
        found = _most_violating(state, loss, start, piece(work, 0, stop - start), slots)
    for i in range(found):
        if not use(lines, slots[i]):
            return size, found, MISSING_ROW, UNTRIED, 0
        for at in range(0, min(size, _FETCHED_AHEAD), 2 * LINE):
            prefetch(lines.matrix, lines.line_of[slots[i]] * lines.matrix.shape[1] + at)
    _ascend(state, lines, loss, piece(slots, 0, found), block, steps, TOLERANCE)
    _commit(state, lines, size, piece(slots, 0, found), block.duals)
    keep(memory)
    n_idle = _idle_first(state.weights, piece(slots, 0, found))
    evicted, rechecks = UNTRIED, 0
    if full is not None and size > before and not n_idle:
        size, evicted, rechecks = turn_away(state_handle, cache, size, bare(full[0]), full[1])
    return size, found, n_idle, evicted, rechecks
