"""Coordinate ascent on the dual of the ranking SVM.

A preference says that one example should score at least 1 above another. Its dual variable a, in
[0, cost], adds a to the better one's weight and takes a from the worse one's. So the preference
kernel ⟨φ(a₁) − φ(a₂), φ(b₁) − φ(b₂)⟩ is never computed: the supports are single examples, and a
preference is only two of their numbers.

References
----------
Herbrich, Graepel and Obermayer, 2000. Large margin rank boundaries for ordinal regression.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.engines.machine.dual import TOLERANCE, dual_step
from online_tk.engines.machine.row_cache import Singles
from online_tk.jit.compiled import compiled, helper
from online_tk.utils.arrays import Floats, Ints

_SWEEPS = 30
# Rows have single precision, so a smaller part of K(a, a) + K(b, b) than this is rounding.
_INDISTINCT = 1e-6


class Preferences(NamedTuple):
    """Parallel arrays, with an entry for each preference."""

    better: Ints
    worse: Ints
    duals: Floats
    costs: Floats
    distances: Floats  # ‖φ(better) − φ(worse)‖².


def no_preferences() -> Preferences:
    return Preferences(np.zeros(0, np.int64), np.zeros(0, np.int64), *np.zeros((3, 0)))


def posed(better: Ints, worse: Ints, cost: float, gram: Singles) -> Preferences:
    """New preferences, less those between examples that the kernel cannot tell apart."""
    diagonal = gram.diagonal().astype(float)
    norms = diagonal[better] + diagonal[worse]
    distances = norms - 2.0 * gram[better, worse]
    size = len(better)
    preferences = Preferences(better, worse, np.zeros(size), np.full(size, cost), distances)
    return _selected(preferences, distances > _INDISTINCT * norms)


def renumbered(preferences: Preferences, numbers: Ints) -> tuple[Preferences, Ints]:
    """Those whose examples both have a new number (-1 for none), and where they were."""
    better = numbers[preferences.better]
    worse = numbers[preferences.worse]
    kept = np.flatnonzero((better >= 0) & (worse >= 0))
    return _selected(preferences._replace(better=better, worse=worse), kept), kept


def joined(first: Preferences, second: Preferences) -> Preferences:
    return Preferences(*(np.append(a, b) for a, b in zip(first, second, strict=True)))


def merged(preferences: Preferences) -> Preferences:
    """Make one of the preferences between the same two examples, by adding them up."""
    codes = preferences.better << 32 | preferences.worse
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return _selected(preferences, first)._replace(
        duals=np.bincount(inverse, preferences.duals).astype(float),
        costs=np.bincount(inverse, preferences.costs).astype(float),
    )


def _selected(preferences: Preferences, which: np.ndarray) -> Preferences:
    return Preferences(*(column[which] for column in preferences))


def most_violated(preferences: Preferences, scores: Floats, count: int) -> Ints:
    """Up to `count` preferences whose steps would gain most."""
    gains = _gains(preferences, scores)
    found = np.flatnonzero(gains)
    return found if len(found) <= count else found[np.argpartition(-gains[found], count)[:count]]


@helper
def _step(p: Preferences, i: int, scores: Floats) -> tuple[float, float]:
    """The best value of one dual variable, and the objective's gain, or 0 if not worth a step."""
    slope = 1.0 - (scores[p.better[i]] - scores[p.worse[i]])
    new, gain = dual_step(p.duals[i], slope, p.distances[i], 0.0, p.costs[i])
    # In a large group each cost is tiny, so the test is on the slope and not on the step's size.
    return new, gain if abs(slope) > TOLERANCE else 0.0


@compiled
def _gains(preferences: Preferences, scores: Floats) -> Floats:
    gains = np.empty(len(preferences.duals))
    for i in range(len(gains)):
        gains[i] = _step(preferences, i, scores)[1]
    return gains


@compiled
def ascend(preferences: Preferences, gram: Singles, scores: Floats) -> Floats:
    """Solve for these preferences' duals, updating them and `scores`. Give the weights' changes."""
    changes = np.zeros(len(scores))
    for _ in range(_SWEEPS):
        moved = False
        for i in range(len(preferences.duals)):
            new, gain = _step(preferences, i, scores)
            if gain > 0.0:
                change = new - preferences.duals[i]
                preferences.duals[i] = new
                moved = True
                better = preferences.better[i]
                worse = preferences.worse[i]
                changes[better] += change
                changes[worse] -= change
                for j in range(len(scores)):
                    scores[j] += change * (np.float64(gram[better, j]) - gram[worse, j])
        if not moved:
            break
    return changes
