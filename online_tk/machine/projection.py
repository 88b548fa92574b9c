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

from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, reduction
from online_tk.machine.row_cache import Singles
from online_tk.machine.working_set import WorkingSet

STEPS = 64
# Once the rows no longer all fit in the cache, each step is likely to cost a Δ pass.
STEPS_PAST_CACHE = 6
_NEGLIGIBLE = 1e-7


class Projection(NamedTuple):
    """φ(x) = Σ βⱼ φ(xⱼ) + r, for the support x in `slot`."""

    slot: int
    beta: Floats
    overlap: Floats  # ⟨r, φ(xⱼ)⟩ for each slot.
    residual: float  # ‖r‖².


def project(supports: WorkingSet, slot: int) -> Projection:
    diagonal = supports.state.diagonal
    steps = STEPS if supports.cache.holds_all(supports.size) else STEPS_PAST_CACHE
    overlap = supports.row_of(slot).astype(np.float64)
    beta = np.zeros(supports.size)
    residual = diagonal.item(slot)
    lines = supports.lines()
    while True:
        missing, steps, residual = _pursue(
            lines.matrix, lines.line_of, diagonal, slot, steps, residual, beta, overlap
        )
        if missing < 0:
            return Projection(slot, beta, overlap, residual)
        supports.row_of(missing)


def absorb(supports: WorkingSet, projection: Projection) -> None:
    """Remove the support. The function loses only its weight times the residual."""
    slot, beta, overlap, _ = projection
    state = supports.state
    _absorb(state.weights, state.current, state.margins, slot, beta, overlap)
    supports.remove(slot)


@reduction
def _absorb(
    weights: Floats, current: Floats, margins: Floats, slot: int, beta: Floats, overlap: Floats
) -> None:
    for output in range(len(margins)):
        weight = weights[output, slot]
        if weight:
            for j in range(len(overlap)):
                margins[output, j] -= weight * overlap[j]
    for j in range(len(beta)):
        if beta[j]:
            for output in range(len(weights)):
                if weights[output, slot]:
                    weights[output, j] += weights[output, slot] * beta[j]
            for output in range(len(current)):
                current[output, j] += current[output, slot] * beta[j]


@helper
def _best(overlap: Floats, scales: Floats) -> int:
    """The slot with the largest |overlap| · scale.

    Its number rides in the value's last bits, so that the search is a maximum of integers, which
    runs in vector lanes.
    """
    best = 0
    for j in range(len(overlap)):
        bits = int(np.float64(abs(overlap[j]) * scales[j]).view(np.int64))
        best = max(best, bits & ~0xFFFFFF | j)
    return best & 0xFFFFFF


@reduction
def _pursue(
    rows: Singles,
    line_of: Ints,
    diagonal: Floats,
    slot: int,
    steps: int,
    residual: float,
    beta: Floats,
    overlap: Floats,
) -> tuple[int, int, float]:
    """Take steps until done or a row is missing. Give that slot or -1, the steps left, and ‖r‖²."""
    scales = np.empty(len(overlap))
    for j in range(len(overlap)):
        scales[j] = 1.0 / np.sqrt(diagonal[j]) if diagonal[j] > 0.0 else 0.0
    scales[slot] = 0.0
    while steps:
        best = _best(overlap, scales)
        gain = (overlap[best] * scales[best]) ** 2
        if min(gain, residual) <= _NEGLIGIBLE * diagonal[slot]:
            break
        line = line_of[best]
        if line < 0:
            return best, steps, residual
        # Only an indefinite kernel can promise more than is left; then the step is cut short.
        step = overlap[best] / diagonal[best] * min(1.0, np.sqrt(residual / gain))
        beta[best] += step
        for j in range(len(overlap)):
            overlap[j] -= step * rows[line, j]
        residual = max(residual - gain, 0.0)
        steps -= 1
    return -1, 0, residual
