"""Choosing which supports go when the budget is full, and handing their weight to the rest.

Projection looks for the β that brings Σ βⱼ φ(xⱼ) nearest to the evicted φ(x). Matching pursuit gets
there one coordinate at a time, always the one that helps most. It needs no inverse of the Gram
matrix, so duplicates and slightly indefinite kernels do no harm, and a step costs one row however
large the budget is.

References
----------
Mallat and Zhang, 1993. Matching pursuits with time-frequency dictionaries.
Wang, Crammer and Vucetic, 2012. Breaking the curse of kernelization: budgeted stochastic gradient
descent for large-scale SVM training.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from online_tk.engines.machine.row_cache import Lines, Singles, open_lines, use
from online_tk.engines.machine.state import State, open_state
from online_tk.engines.machine.supports import vacate
from online_tk.engines.machine.working_set import LAST_VISIT, N_VISITS, WorkingSet, novelty_beside
from online_tk.jit.bare import LINE, Handle, bare, keep, piece
from online_tk.jit.compiled import (
    compiled,
    lean_helper,
    lean_reduction,
    ordered,
    routine,
    unordered,
)
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.checks import MANY, expect, within
from online_tk.utils.errors import check_count

# A class keeps at least this part of an equal share of the supports, and at least one.
_PROTECTED_SHARE = 0.25
# A class has vanished once it has stayed away for this many examples, and for this many times its
# usual gap.
_PATIENCE = 10_000
_PATIENCE_IN_GAPS = 20
# The supports of vanished classes go first, while they are more than this share of all.
_VANISHED_SHARE = 0.25
# How many supports, at most, have their novelty brought up to date for one eviction.
_RECHECKS = 8
_RECHECKS_PAST_CACHE = 2  # There each is likely to cost a Δ pass.
_STRENGTHS = np.zeros(0)  # In place of losses, this asks for the supports' strengths.
_STEPS = 64
# Once the rows no longer all fit in the cache, each step is likely to cost a Δ pass.
_STEPS_PAST_CACHE = 3
_NEGLIGIBLE = 1e-7
_SLOT_BITS = 0xFFFFFF
_SIZE_BITS = 0x7FFFFFFFFF000000  # Of a float: all but its sign and those.
CHOOSE = -1


class Eviction:
    """Keeps a working set within its budget."""

    def __init__(self, seed: int | None) -> None:
        if seed is not None:
            check_count("seed", seed, at_least=0)
        self._seed = seed
        self.reseed()
        # Under the policy "stop", the number of supports that filled a budget of nodes or bytes.
        self.full_at: int | None = None

    def reseed(self) -> None:
        self._rng = np.random.default_rng(self._seed)

    def restart(self, supports: WorkingSet) -> None:
        """Start on new supports, as if every class had just come."""
        supports.visits = np.array([[supports.seen], [1]], np.int64).repeat(supports.n_outputs, 1)
        self.full_at = None

    def enforce(self, supports: WorkingSet) -> None:
        budget = supports.budget
        while budget.is_exceeded(supports):
            if supports.oversized:  # One huge tree must not push out all the rest.
                if (slot := supports.slots.get(supports.oversized.pop())) is not None:
                    evict(supports, slot)
            elif budget.policy == "stop":
                supports.drop(int(supports.used.keys.argmax()))
                self.full_at = supports.size
            else:
                evict(supports, CHOOSE, self._losses(supports))
        supports.oversized.clear()

    def _losses(self, supports: WorkingSet) -> Floats:
        policy = supports.budget.policy
        if policy == "oldest":
            return supports.state.arrivals[: supports.size].astype(float)
        return self._rng.random(supports.size) if policy == "random" else _STRENGTHS

    def state(self, supports: WorkingSet) -> dict[str, Any]:
        random = self._rng.bit_generator.state if supports.budget.policy == "random" else None
        return {"random": random, "full_at": self.full_at, "attendance": supports.visits.copy()}

    def restore(self, state: dict[str, Any], supports: WorkingSet) -> None:
        within(state["attendance"], 0, MANY, "budget")
        expect(state["full_at"] is None or type(state["full_at"]) is int, "budget")
        self.full_at = state["full_at"]
        supports.visits = np.array(state["attendance"], np.int64).reshape(2, -1)
        if state["random"] is not None:
            self._rng.bit_generator.state = state["random"]


def evict(supports: WorkingSet, slot: int, losses: Floats = _STRENGTHS, left: int = 0) -> None:
    """Remove a support. Under projection the function loses only its weight times the residual.

    A choice that was begun has some rechecks `left`.
    """
    rechecks = steps = 0
    if supports.budget.projects:
        rechecks, steps = _effort(supports.cache.holds_all(supports.size))
        rechecks = left or rechecks
    while True:
        state, cache = supports.bundle.handle, supports.cache.bundle.handle
        slot, rechecks, missing = _evict(
            state, cache, supports.size, slot, supports.visits, losses, rechecks, steps
        )
        if missing < 0:
            break
        supports.row_of(missing)
    if steps:
        supports.remove(slot)
    else:
        supports.drop(slot)


@lean_helper
def _effort(roomy: bool) -> tuple[int, int]:
    return (_RECHECKS, _STEPS) if roomy else (_RECHECKS_PAST_CACHE, _STEPS_PAST_CACHE)


@routine
def turn_away(
    state_handle: Handle, cache: Handle, size: int, visits: Ints, roomy: bool
) -> tuple[int, int, int]:
    """Project out the support that was just placed, if it is the one to go, as it mostly is.

    Give how many supports are left. If that is still `size`, `evict` goes on with the slot and the
    rechecks that are given too.
    """
    state = open_state(state_handle)
    lines = open_lines(cache)
    rechecks, steps = _effort(roomy)
    slot, rechecks = _least_missed(state, lines, size, visits, piece(state.costs, 0, 0), rechecks)
    if rechecks:
        return size, CHOOSE, rechecks
    if slot == size - 1 and _project(state, lines, size, slot, steps) < 0:
        vacate(state_handle, cache, slot, slot)
        size -= 1
    return size, slot, 0


@compiled
def _evict(
    state_handle: Handle,
    cache: Handle,
    size: int,
    slot: int,
    visits: Ints,
    losses: Floats,
    rechecks: int,
    steps: int,
) -> tuple[int, int, int]:
    """Choose the slot if none is given, and with any `steps` hand its weight on.

    Give the slot and the rechecks for the next call, and a slot whose row that needs, or -1.
    """
    state = open_state(state_handle)
    lines = open_lines(cache)
    if slot == CHOOSE:
        slot, rechecks = _least_missed(state, lines, size, bare(visits), bare(losses), rechecks)
        if rechecks:
            return CHOOSE, rechecks, slot
    return slot, 0, _project(state, lines, size, slot, steps) if steps else -1


def find_novelty(supports: WorkingSet) -> None:
    """Work out every support's novelty anew."""
    for slot in range(supports.size):
        supports.row_of(slot)
        _renew_novelty(supports.bundle.handle, supports.cache.bundle.handle, supports.size, slot)


@compiled
def _renew_novelty(state_handle: Handle, cache: Handle, size: int, slot: int) -> None:
    state = open_state(state_handle)
    state.novelty[slot] = _novelty(state.diagonal, open_lines(cache), size, slot)


@lean_helper
def _novelty(diagonal: Floats, lines: Lines, size: int, slot: int) -> float:
    """What is left of a support beside its nearest neighbour."""
    line = lines.line_of[slot]
    least = ordered(1.0)
    for other in range(size):
        left = novelty_beside(lines.matrix[line, other], diagonal[slot], diagonal[other])
        least = min(least, ordered(1.0 if other == slot else left))
    return unordered(least)


@lean_reduction
def _add_squares(strengths: Floats, weights: Floats) -> None:
    for output in range(len(weights)):
        for slot in range(len(strengths)):
            strengths[slot] += weights[output, slot] * weights[output, slot]


@lean_helper
def _find_strengths(state: State, strengths: Floats) -> None:
    """‖weight · φ(x)‖² for every support: searching only a part of them costs accuracy.

    A new support has next to no weight yet in an average, so its current weights count too.
    """
    for slot in range(len(strengths)):
        strengths[slot] = 0.0
    _add_squares(strengths, state.weights)
    _add_squares(strengths, state.current)
    for slot in range(len(strengths)):
        strengths[slot] *= state.diagonal[slot]


@lean_helper
def _has_vanished(visits: Ints, owner: int, now: int) -> bool:
    last = visits[LAST_VISIT, owner]
    return now - last > max(_PATIENCE, _PATIENCE_IN_GAPS * last // max(visits[N_VISITS, owner], 1))


@lean_helper
def _find_protection(owners: Ints, size: int, visits: Ints, levels: Floats) -> None:
    """How strongly each class is kept from eviction: 0, 1 or, if it is small, 2.

    A class's level is at its number + 1, after that of the supports with no class.
    """
    n_classes = visits.shape[1]
    members = levels
    for place in range(len(members)):
        members[place] = 0.0
    for slot in range(size):
        members[owners[slot] + 1] += 1.0
    now = 0
    for owner in range(n_classes):
        now = max(now, visits[LAST_VISIT, owner])
    left_behind = 0.0
    present = 0
    for owner in range(n_classes):
        if _has_vanished(visits, owner, now):
            left_behind += members[owner + 1]
        elif members[owner + 1]:
            present += 1
    protected = max(1.0, _PROTECTED_SHARE * size / max(present, 1))
    for place in range(len(levels)):
        if not 0 < place <= n_classes:
            levels[place] = 1.0
        elif _has_vanished(visits, place - 1, now):
            levels[place] = 0.0 if left_behind > _VANISHED_SHARE * size else 1.0
        else:
            levels[place] = 2.0 if members[place] <= protected else 1.0


@routine
def _least_missed(
    state: State, lines: Lines, size: int, visits: Ints, given_losses: Floats, rechecks: int
) -> tuple[int, int]:
    """The slot with the least loss among the least protected, and the rechecks that are left.

    Projection loses a support's strength times its novelty. That is known from its nearest
    neighbour, which may have gone since, so it is checked before the support is evicted. Rechecks
    are left only if the slot's row is missing: call again once it is there.
    """
    n_levels = max(len(state.weights), visits.shape[1]) + 1
    memory = np.empty(size + n_levels, np.float64)
    levels = piece(bare(memory), size, n_levels)
    _find_protection(state.owners, size, visits, levels)
    losses = given_losses if len(given_losses) else piece(bare(memory), 0, size)
    if not len(given_losses):
        _find_strengths(state, losses)
    while True:
        best = 0
        lowest = np.inf
        least = np.inf
        for slot in range(size):
            level = levels[state.owners[slot] + 1]
            loss = losses[slot] * state.novelty[slot] if rechecks else losses[slot]
            if level < lowest or (level == lowest and loss < least):
                best = slot
                lowest = level
                least = loss if loss == loss else np.inf  # Infinity times no novelty.
        if not rechecks or not use(lines, best):
            break
        believed = state.novelty[best]
        state.novelty[best] = _novelty(state.diagonal, lines, size, best)
        rechecks = 0 if state.novelty[best] <= believed + 1e-6 else rechecks - 1
        if not rechecks:
            break
    keep(memory)
    return best, rechecks


@routine
def _project(state: State, lines: Lines, size: int, slot: int, steps: int) -> int:
    """Give -1 when done, or else change nothing and give a slot whose row is missing."""
    stride = (size + LINE - 1) // LINE * LINE
    memory = np.empty(3 * stride + LINE, np.float64)
    # Vectors load fastest from the start of a cache line.
    work = piece(bare(memory), -(int(memory.ctypes.data) // 8) % LINE, 3 * stride)
    betas = piece(work, 0, size)
    overlaps = piece(work, stride, size)
    missing = _pursue(
        state.diagonal, lines, slot, steps, betas, overlaps, piece(work, 2 * stride, size)
    )
    if missing < 0:
        for output in range(len(state.weights)):
            weight = state.weights[output, slot]
            if weight:
                _add_row(state.weights, output, weight, betas)
                if len(state.margins):
                    _add_row(state.margins, output, -weight, overlaps)
        for output in range(len(state.current)):
            _add_row(state.current, output, state.current[output, slot], betas)
    keep(memory)
    return missing


@lean_helper
def _subtract(overlaps: Floats, step: float, row: Singles, scales: Floats, scaled: bool) -> int:
    """Take a step along a row. Give the slot whose overlap is then greatest, times its scale."""
    top = 0
    for j in range(len(overlaps)):
        overlap = overlaps[j] = overlaps[j] - step * row[j]
        # With the slot in the last bits, one maximum finds both.
        top = max(top, ordered(overlap * scales[j] if scaled else overlap) & _SIZE_BITS | j)
    return top & _SLOT_BITS


@lean_reduction
def _pursue(
    diagonal: Floats,
    lines: Lines,
    slot: int,
    steps: int,
    betas: Floats,
    overlaps: Floats,
    scales: Floats,
) -> int:
    """Find β, and the overlaps ⟨r, φ(xⱼ)⟩ of the residual r. `scales` is room for 1 / ‖φ(xⱼ)‖."""
    size = len(betas)
    is_plain = slot == size - 1  # The usual case: a newcomer, under a normalised kernel.
    for j in range(size):
        is_plain &= diagonal[j] == 1.0
        betas[j] = 0.0
        overlaps[j] = 0.0
        scales[j] = 1.0 / math.sqrt(diagonal[j]) if diagonal[j] > 0.0 else 0.0
    scales[slot] = 0.0
    residual = diagonal[slot]
    # The residual starts as the support itself, as if after a step of -1 along it.
    best = slot
    step = -1.0
    for taken in range(steps + 1):
        if not use(lines, best):
            return best
        row = piece(lines.matrix, lines.line_of[best] * lines.matrix.shape[1], size)
        if is_plain:
            best = _subtract(piece(overlaps, 0, size - 1), step, row, scales, False)
        else:
            best = _subtract(overlaps, step, row, scales, True)
        cosine = overlaps[best] * scales[best]
        gain = cosine * cosine
        if taken == steps or min(gain, residual) <= _NEGLIGIBLE * diagonal[slot]:
            break
        step = cosine * scales[best]
        if gain > residual:  # Only an indefinite kernel can promise more than is left.
            step *= math.sqrt(residual / gain)
        betas[best] += step
        residual = max(residual - gain, 0.0)
    return -1


@lean_reduction
def _add_row(values: Floats, output: int, factor: float, row: Floats) -> None:
    for j in range(len(row)):
        values[output, j] += factor * row[j]
