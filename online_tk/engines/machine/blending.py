"""The weights of a blend, learned by an online Newton step on the softmax's log loss.

References
----------
Hazan, Agarwal and Kale (2007). Logarithmic regret algorithms for online convex optimization.

Breiman (1996). Stacked regressions.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from online_tk.jit.compiled import compiled
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, expect, within

_MEMORY = 0.999  # How much of the curvature each new example leaves.
_PRIOR = 5.0  # The curvature that each weight starts with.
_SWEEPS = 20
# A weight stays above 0, so that scores still rank the classes when no member seems to be of use.
_LEAST = 1e-3
# An example with a huge sample weight must not freeze the weights.
_MAX_WEIGHT = 100.0


class Mixture:
    """A weight of at least 0 for each member's scores."""

    def __init__(self, n_members: int) -> None:
        self.weights = np.full(n_members, 3.0 / n_members)
        self.curvature = np.zeros((n_members, n_members))

    def learn(self, scores: Floats, truth: int, w: float) -> None:
        """`scores` has a row for each member, from before it learned the example."""
        room = np.zeros((3, max(scores.shape)))
        _newton_step(self.weights, self.curvature, scores, truth, min(w, _MAX_WEIGHT), room)

    def state(self) -> dict[str, Any]:
        return {"weights": self.weights.copy(), "curvature": self.curvature.copy()}

    def check(self, state: dict[str, Any]) -> None:
        for name, own in vars(self).items():
            expect(np.shape(state[name]) == own.shape, "number of members")
        within(state["weights"], 0, LARGE, "weight of a member")
        within(state["curvature"], -LARGE, LARGE, "curvature")
        within(np.diag(state["curvature"]), -1, LARGE, "curvature")

    def restore(self, state: dict[str, Any]) -> None:
        self.weights = np.array(state["weights"], float)
        self.curvature = np.array(state["curvature"], float)


@compiled
def _newton_step(
    weights: Floats, curvature: Floats, scores: Floats, truth: int, w: float, room: Floats
) -> None:
    """Move by the d that minimises g · d + ½ dᵀ (H + prior) d and leaves no weight negative."""
    n_members, n_classes = scores.shape
    odds = room[0]
    means = room[1]
    moves = room[2]
    top = -math.inf
    for k in range(n_classes):
        for m in range(n_members):
            odds[k] += weights[m] * scores[m, k]
        top = max(top, odds[k])
    total = 0.0
    for k in range(n_classes):
        odds[k] = math.exp(odds[k] - top)
        total += odds[k]
    for m in range(n_members):
        for k in range(n_classes):
            means[m] += odds[k] / total * scores[m, k]
        for n in range(m + 1):
            covariance = 0.0
            for k in range(n_classes):
                covariance += odds[k] * (scores[m, k] - means[m]) * (scores[n, k] - means[n])
            curvature[m, n] = curvature[n, m] = _MEMORY * curvature[m, n] + w * covariance / total

    for _ in range(_SWEEPS):
        for m in range(n_members):
            slope = w * (means[m] - scores[m, truth]) + _PRIOR * moves[m]
            for n in range(n_members):
                slope += curvature[m, n] * moves[n]
            moves[m] = max(moves[m] - slope / (curvature[m, m] + _PRIOR), _LEAST - weights[m])
    for m in range(n_members):
        weights[m] += moves[m]
