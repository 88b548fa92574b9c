"""A weighted sum of engines. Its weights take online Newton steps on the softmax's log loss.

References
----------
Hazan, Agarwal and Kale (2007). Logarithmic regret algorithms for online convex optimization.

Breiman (1996). Stacked regressions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from online_tk.engines.base import Drift, Engine, Lesson, Met, Part, Recall
from online_tk.fragments.explainer import Explainer, Query
from online_tk.jit.compiled import compiled
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, within

_MEMORY = 0.999  # How much of the curvature each new example leaves.
_PRIOR = 5.0  # The curvature that each weight starts with.
_SWEEPS = 20
# A weight stays above 0, so that scores still rank the classes when no member seems to be of use.
_LEAST = 1e-3
# An example with a huge sample weight must not freeze the weights.
_MAX_WEIGHT = 100.0


class Blended(NamedTuple):
    mets: list[Met]
    rows: Floats  # Each member's scores.
    scores: Floats


class Mixture(Engine):
    """Scores with Σ weight · a member's score. The members take one view, and each learns alone."""

    FIELDS: ClassVar = {"weights": (0, LARGE), "curvature": (-LARGE, LARGE)}

    def __init__(self, members: Sequence[Engine], names: Sequence[str]) -> None:
        self.members = members
        self.names = names
        self._reset()

    def _reset(self) -> None:
        self.weights = np.full(len(self.members), 3.0 / len(self.members))
        self.curvature = np.zeros((len(self.members), len(self.members)))

    def _stacked(self, scores: list[Floats]) -> Floats:
        """A member that has no opinion gives no scores."""
        width = max(map(len, scores))
        return np.array([own if len(own) else np.zeros(width) for own in scores])

    def score(self, view: Any) -> Floats:
        return self.weights @ self._stacked([member.score(view) for member in self.members])

    def score_many(self, views: list[Any], threads: int | None) -> list[Floats]:
        columns = [member.score_many(views, threads) for member in self.members]
        return [self.weights @ self._stacked(list(own)) for own in zip(*columns, strict=True)]

    def meet(self, view: Any) -> Blended:
        mets = [member.meet(view) for member in self.members]
        rows = self._stacked([met.scores for met in mets])
        return Blended(mets, rows, self.weights @ rows)

    def learn(self, met: Blended, lesson: Lesson) -> None:
        if lesson.weight and lesson.truth < len(met.scores):
            self.step(met.rows, lesson.truth, lesson.weight)
        for member, own in zip(self.members, met.mets, strict=True):
            if not member.is_closed:
                member.learn(own, lesson)

    def step(self, rows: Floats, truth: int, w: float) -> None:
        """`rows` has each member's scores from before it learned the example."""
        room = np.zeros((3, max(rows.shape)))
        _newton_step(self.weights, self.curvature, rows, truth, min(w, _MAX_WEIGHT), room)

    def explain(self, why: Explainer, query: Query) -> None:
        for member, name, weight in zip(self.members, self.names, self.weights, strict=True):
            name = f"{query.name}, {name}" if query.name else name
            member.explain(why, query._replace(name=name, weight=query.weight * float(weight)))

    def similar(self, view: Any, n: int) -> dict[int, float]:
        """An example that several members hold has the highest of its similarities."""
        found: dict[int, float] = {}
        for member in self.members:
            for number, cosine in member.similar(view, n).items():
                found[number] = max(cosine, found.get(number, 0.0))
        return found

    def mend(self, view: Any) -> None:
        for member in self.members:
            member.mend(view)

    def rewind(self, older: list[Lesson], recent: list[Lesson]) -> None:
        super().rewind(older, recent)
        self._reset()

    def adapt(self, drift: Drift, recall: Recall) -> None:
        for member in self.members:
            member.adapt(drift, recall)

    def merge(self, parts: list[Part]) -> None:
        super().merge(parts)
        own = [part for part in parts if part.times > 0]
        shares = [abs(part.factor) for part in own]
        for name in self.FIELDS:
            values = [getattr(part.engine, name) for part in own]
            setattr(self, name, np.average(values, 0, shares if any(shares) else None))

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        within(np.diag(self.curvature), -1, LARGE, "curvature")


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
