"""Handing an evicted support's weight to the supports that can stand in for it.

The aim is the β that brings Σ βⱼ φ(xⱼ) nearest to φ(x). Matching pursuit gets there one coordinate
at a time, always the one that helps most. It needs no inverse of the Gram matrix, so duplicates and
slightly indefinite kernels do no harm, and a step costs one row however large the budget is.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, reduction
from online_tk.machine.row_cache import Singles
from online_tk.machine.working_set import WorkingSet, add_outer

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
    cache, diagonal = supports.cache, supports["diagonal"]
    steps = STEPS if 4 * supports.size**2 <= cache.max_bytes else STEPS_PAST_CACHE
    overlap = supports.row_of(slot).astype(np.float64)
    beta, residual = np.zeros(supports.size), float(diagonal[slot])
    while True:
        missing, steps, residual = _pursue(
            cache.matrix, cache.line_of, diagonal, slot, steps, residual, beta, overlap
        )
        if missing < 0:
            return Projection(slot, beta, overlap, residual)
        supports.row_of(missing)


def absorb(supports: WorkingSet, projection: Projection) -> None:
    """Remove the support. The function loses only its weight times the residual."""
    slot, columns, n_outputs = projection.slot, supports.columns, supports.n_outputs
    if "margins" in columns:
        add_outer(columns["margins"], -columns["weights"][:n_outputs, slot], projection.overlap)
    for name in supports.linear:
        add_outer(columns[name], columns[name][:n_outputs, slot].copy(), projection.beta)
    supports.remove(slot)


@helper
def _best(overlap: Floats, scales: Floats) -> int:
    """The slot with the largest |overlap| · scale. Its number rides in the value's last bits, so
    that the search is a maximum of integers, which runs in vector lanes."""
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
    scales = np.empty(len(diagonal))
    for j in range(len(diagonal)):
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
