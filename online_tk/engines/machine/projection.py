"""Handing an evicted support's weight to the supports that can stand in for it.

The aim is the β that brings Σ βⱼ φ(xⱼ) nearest to φ(x). Matching pursuit gets there one coordinate
at a time, always the one that helps most. It needs no inverse of the Gram matrix, so duplicates and
slightly indefinite kernels do no harm, and a step costs one row however large the budget is.

References
----------
Mallat and Zhang, 1993. Matching pursuits with time-frequency dictionaries.
Wang, Crammer and Vucetic, 2012. Breaking the curse of kernelization: budgeted stochastic gradient
descent for large-scale SVM training.
"""

from __future__ import annotations

import numpy as np

from online_tk.engines.machine.row_cache import Lines, bare_lines, use
from online_tk.engines.machine.state import State, bare_state
from online_tk.engines.machine.working_set import WorkingSet, ordered
from online_tk.jit.bare import bare
from online_tk.jit.compiled import compiled, lean_helper, lean_reduction
from online_tk.utils.arrays import Floats

STEPS = 64
# Once the rows no longer all fit in the cache, each step is likely to cost a Δ pass.
STEPS_PAST_CACHE = 3
_NEGLIGIBLE = 1e-7
_SLOT_BITS = 0xFFFFFF
# The rows of the working space: β, ⟨r, φ(xⱼ)⟩ for the residual r, and 1 / ‖φ(xⱼ)‖.
_BETA, _OVERLAP, _SCALE = range(3)


def project_out(supports: WorkingSet, slot: int) -> Floats:
    """Remove a support. The function loses only its weight times the residual. Give β."""
    steps = STEPS if supports.cache.holds_all(supports.size) else STEPS_PAST_CACHE
    work = np.empty((3, supports.size))
    while (missing := _project(supports.arrays, supports.cache.arrays, slot, steps, work)) >= 0:
        supports.row_of(missing)
    supports.remove(slot)
    return work[_BETA]


@compiled
def _project(
    arrays: tuple[np.ndarray, ...],
    cache: tuple[np.ndarray, ...],
    slot: int,
    steps: int,
    work: Floats,
) -> int:
    """Give -1 when done, or else change nothing and give a slot whose row is missing."""
    state = bare_state(arrays)
    missing = _pursue(state.diagonal, bare_lines(cache), slot, steps, bare(work))
    if missing < 0:
        _absorb(state, slot, bare(work))
    return missing


@lean_helper
def _ranked(overlap: float, scale: float, slot: int) -> int:
    """|overlap| · scale as an integer, with the slot in its last bits, so a maximum finds both."""
    return ordered(abs(overlap) * scale) & ~_SLOT_BITS | slot


@lean_reduction
def _pursue(diagonal: Floats, lines: Lines, slot: int, steps: int, work: Floats) -> int:
    size = work.shape[1]
    for j in range(size):
        work[_BETA, j] = 0.0
        work[_OVERLAP, j] = 0.0
        work[_SCALE, j] = 1.0 / np.sqrt(diagonal[j]) if diagonal[j] > 0.0 else 0.0
    work[_SCALE, slot] = 0.0
    residual = diagonal[slot]
    # The residual starts as the support itself, as if after a step of -1 along it.
    best = slot
    step = -1.0
    for taken in range(steps + 1):
        if not use(lines, best):
            return best
        line = lines.line_of[best]
        top = 0
        for j in range(size):
            overlap = work[_OVERLAP, j] - step * lines.matrix[line, j]
            work[_OVERLAP, j] = overlap
            top = max(top, _ranked(overlap, work[_SCALE, j], j))
        best = top & _SLOT_BITS
        cosine = work[_OVERLAP, best] * work[_SCALE, best]
        gain = cosine * cosine
        if taken == steps or min(gain, residual) <= _NEGLIGIBLE * diagonal[slot]:
            break
        # Only an indefinite kernel can promise more than is left; then the step is cut short.
        step = work[_OVERLAP, best] / diagonal[best] * min(1.0, np.sqrt(residual / gain))
        work[_BETA, best] += step
        residual = max(residual - gain, 0.0)
    return -1


@lean_helper
def _absorb(state: State, slot: int, work: Floats) -> None:
    for output in range(len(state.weights)):
        weight = state.weights[output, slot]
        if weight:
            _add_row(state.weights, output, weight, work, _BETA)
            if len(state.margins):
                _add_row(state.margins, output, -weight, work, _OVERLAP)
    for output in range(len(state.current)):
        _add_row(state.current, output, state.current[output, slot], work, _BETA)


@lean_reduction
def _add_row(values: Floats, output: int, factor: float, work: Floats, row: int) -> None:
    for j in range(work.shape[1]):
        values[output, j] += factor * work[row, j]
