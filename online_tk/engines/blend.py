"""A weighted sum of engines. Its weights take online Newton steps on the softmax's log loss.

References
----------
Hazan, Agarwal and Kale (2007). Logarithmic regret algorithms for online convex optimization.

Breiman (1996). Stacked regressions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from online_tk.engines.base import Drift, Engine, Lesson, Met, Part, Recall
from online_tk.engines.coding import Coding
from online_tk.fragments.explainer import Explainer, Query
from online_tk.jit.bare import bare, keep, piece
from online_tk.jit.compiled import compiled, lean_helper
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, within
from online_tk.utils.errors import check_number

_MEMORY = 0.999  # How much of the curvature each new example leaves.
_PRIOR = 5.0  # The curvature that each weight starts with.
_BIAS = -2.0  # The first label's. A later one starts from that of the others.
_BIAS_PRIOR = 1.0
_SWEEPS = 20
_MOST_SLOW = 2.0  # In a cascade, the slow member's weight is at most this many times the others'.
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
        self._restart_at: int | None = None
        self._reset()

    def _reset(self) -> None:
        self.weights = np.full(len(self.members), 3.0 / len(self.members))
        self.curvature = np.zeros((len(self.members), len(self.members)))

    def _stacked(self, scores: list[Floats]) -> Floats:
        """A member that has no opinion gives no scores."""
        width = max(map(len, scores))
        return np.array([own if len(own) else np.zeros(width) for own in scores])

    def _blended(self, rows: Floats) -> Floats:
        return self.weights @ rows

    def score(self, view: Any) -> Floats:
        return self._blended(self._stacked([member.score(view) for member in self.members]))

    def score_many(self, views: list[Any], threads: int | None) -> list[Floats]:
        columns = [member.score_many(views, threads) for member in self.members]
        return [self._blended(self._stacked(list(own))) for own in zip(*columns, strict=True)]

    def meet(self, view: Any) -> Blended:
        mets = [member.meet(view) for member in self.members]
        rows = self._stacked([met.scores for met in mets])
        return Blended(mets, rows, self._blended(rows))

    def learn(self, met: Blended, lesson: Lesson) -> None:
        if lesson.weight and lesson.truth < len(met.scores):
            self.step(met.rows, lesson.truth, lesson.weight)
        self._teach_each(met, lesson)

    def _teach_each(self, met: Blended, lesson: Lesson) -> None:
        self._restart(lesson)
        for member, own in zip(self.members, met.mets, strict=True):
            if not member.is_closed:
                member.learn(own, lesson)

    def step(self, rows: Floats, truth: int, w: float) -> None:
        """`rows` has each member's scores from before it learned the example."""
        _newton_step(self.weights, self.curvature, rows, truth, w)

    def explain(self, why: Explainer, query: Query) -> None:
        for member, name, weight in zip(
            self.members, self.names, self._for(query.view), strict=True
        ):
            own = query._replace(name=f"{query.name}, {name}" if query.name else name)
            if weight:
                member.explain(why, own._replace(weight=query.weight * float(weight)))

    def _for(self, view: Any) -> Floats:
        """The weights that this example is scored with."""
        return self.weights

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
        """What is left of the members misleads at first, so the weights start anew half way."""
        super().rewind(older, recent)
        self._reset()
        self._restart_at = recent[len(recent) // 2].number

    def _restart(self, lesson: Lesson) -> None:
        if lesson.number == self._restart_at:
            self._restart_at = None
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


class _Glance(NamedTuple):
    mets: list[Any]  # None for a member that was not asked.
    rows: Floats
    scores: Floats
    best: int  # The class that the quick members are sure of, or -1.
    view: Any


class Cascade(Mixture):
    """Its `slow` member is asked only if the others give no class the probability `sure`.

    It is taught those examples, and the ones of which they were sure but wrong. The others alone
    have `quick` weights, and the `weights` of all are fitted to the hard examples.
    """

    FIELDS: ClassVar = Mixture.FIELDS | {"quick": (0, LARGE), "quick_curvature": (-LARGE, LARGE)}

    def __init__(
        self, members: Sequence[Engine], names: Sequence[str], slow: int, sure: float
    ) -> None:
        self._slow = slow
        self._last: _Glance | None = None  # A prediction leaves this for the step after it.
        self._sure = check_number("sure", sure, at_least=0, at_most=1)
        super().__init__(members, names)

    def _reset(self) -> None:
        super()._reset()
        self._last = None
        self.quick = np.full(len(self.members), 3.0 / (len(self.members) - 1))
        self.quick[self._slow] = 0.0
        self.quick_curvature = self.curvature.copy()

    def _glance(self, view: Any) -> _Glance:
        slow = self.members[self._slow]
        mets: list[Any] = [None if member is slow else member.meet(view) for member in self.members]
        last = self._last
        if last is not None and all(map(operator.is_, mets, last.mets)):
            return last
        rows = np.zeros((len(mets) + 1, len(mets[self._slow - 1].scores)))
        for row, met in enumerate(mets):
            if met is not None:
                rows[row] = met.scores
        best = _sure_of(self.quick, rows, self._sure)
        self._last = _Glance(mets, rows[:-1], rows[-1], best, view)
        return self._last

    def _with_slow(self, glance: _Glance, scores: Floats) -> Floats:
        glance.rows[self._slow] = scores
        return self.weights @ glance.rows

    def score(self, view: Any) -> Floats:
        glance = self._glance(view)
        if glance.best >= 0:
            return glance.scores
        return self._with_slow(glance, self.members[self._slow].score(view))

    def score_many(self, views: list[Any], threads: int | None) -> list[Floats]:
        glances = list(map(self._glance, views))
        hard = [own.view for own in glances if own.best < 0]
        slow = iter(self.members[self._slow].score_many(hard, threads))
        return [self._with_slow(g, next(slow)) if g.best < 0 else g.scores for g in glances]

    def meet(self, view: Any) -> Any:
        glance = self._glance(view)
        if glance.best >= 0:
            return glance
        mets = glance.mets.copy()
        met = mets[self._slow] = self.members[self._slow].meet(view)
        return _Glance(mets, glance.rows, self._with_slow(glance, met.scores), -1, view)

    def learn(self, met: Any, lesson: Lesson) -> None:
        mets, rows, scores, best, view = met
        self._last = None
        if lesson.weight and lesson.truth < len(scores):
            if best < 0:
                self.step(rows, lesson.truth, lesson.weight)
                rows[self._slow] = 0.0
                # Under noise the weights of larger scores fall first, and it cannot stand alone.
                own = self.weights[self._slow]
                self.weights[self._slow] = min(own, _MOST_SLOW * (self.weights.sum() - own))
            _newton_step(self.quick, self.quick_curvature, rows, lesson.truth, lesson.weight)
            self.quick[self._slow] = 0.0
        self._restart(lesson)
        for member, own in zip(self.members, mets, strict=True):
            if own is not None or best != lesson.truth:
                member.learn(own or member.meet(view), lesson)
            elif lesson.is_new:
                member.skip()

    def _for(self, view: Any) -> Floats:
        return self.weights if self._glance(view).best < 0 else self.quick


class LabelMixture(Mixture):
    """Its scores are the log odds of labels that do not compete, each with a bias of its own."""

    def __init__(self, members: Sequence[Engine], names: Sequence[str], coding: Coding) -> None:
        self._coding = coding
        self.biases = np.zeros((0, 2))  # For each label, its bias and the curvature there.
        super().__init__(members, names)

    def _blended(self, rows: Floats) -> Floats:
        return self.weights @ rows + self.biases[:, 0]

    def learn(self, met: Blended, lesson: Lesson) -> None:
        from scipy.special import expit  # It takes a while to load, and few models need it.

        if w := min(lesson.weight, _MAX_WEIGHT):
            chances = expit(met.scores)
            errors = chances - self._coding.target(lesson.truth, w).values[: len(chances)].clip(0)
            spreads = w * chances * (1.0 - chances)
            self.biases[:, 1] = _MEMORY * self.biases[:, 1] + spreads
            self.biases[:, 0] -= w * errors / (self.biases[:, 1] + _BIAS_PRIOR)
            self.curvature = _MEMORY * self.curvature + (met.rows * spreads) @ met.rows.T
            _move(self.weights, self.curvature, w * met.rows @ errors)
        for _ in range(len(self._coding.labels) - len(self.biases)):
            self.biases = np.vstack([self.biases, (np.median([_BIAS, *self.biases[:, 0]]), 0.0)])
        self._teach_each(met, lesson)

    def explain(self, why: Explainer, query: Query) -> None:
        why.add_bias(self._coding.labels, query.weight * self.biases[:, 0])
        super().explain(why, query)

    def renumber(self, outputs: list[int]) -> None:
        super().renumber(outputs)
        self.biases = self.biases[[outputs.index(n) for n in range(len(self._coding.labels))]]

    def merge(self, parts: list[Part]) -> None:
        super().merge(parts)
        self.biases = np.zeros((len(self._coding.labels), 2))
        holders = np.zeros((len(self.biases), 1))
        for part in parts:
            self.biases[part.outputs] += part.engine.biases
            holders[part.outputs] += 1.0
        self.biases /= holders

    def state(self) -> dict[str, Any]:
        return super().state() | {"biases": self.biases.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        within(state["biases"], -LARGE, LARGE, "bias")
        self.biases = np.array(state["biases"], float).reshape(len(self._coding.labels), 2)
        within(self.biases[:, 1], 0, LARGE, "curvature")


@lean_helper
def _find_odds(weights: Floats, rows: Floats, scores: Floats, odds: Floats) -> float:
    """Fill in the blend's scores and their odds against the best. Give the sum of those."""
    top = -math.inf
    for k in range(len(scores)):
        score = 0.0
        for m in range(len(weights)):
            score += weights[m] * rows[m, k]
        scores[k] = score
        top = max(top, score)
    total = 0.0
    for k in range(len(scores)):
        odds[k] = math.exp(scores[k] - top)
        total += odds[k]
    return total


@compiled
def _sure_of(weights: Floats, rows: Floats, sure: float) -> int:
    """Blend the rows into the last. Give the best class if it has that probability, or else -1."""
    n_classes = rows.shape[1]
    odds = np.empty(n_classes)
    scores = piece(bare(rows), len(weights) * n_classes, n_classes)
    total = _find_odds(bare(weights), bare(rows), scores, bare(odds))
    for k in range(n_classes if n_classes > 1 and total * sure <= 1.0 else 0):
        if odds[k] == 1.0:
            return k
    return -1


@compiled
def _newton_step(weights: Floats, curvature: Floats, rows: Floats, truth: int, w: float) -> None:
    """A step on the softmax's log loss, whose curvature is the covariance of the rows."""
    n_members, n_classes = rows.shape
    w = min(w, _MAX_WEIGHT)
    room = np.empty(n_classes + 3 * n_members)
    odds = piece(bare(room), 0, n_classes)
    means = piece(bare(room), n_classes, n_members)
    slopes = piece(bare(room), n_classes + n_members, n_members)
    scores = bare(rows)
    curves = bare(curvature)
    total = _find_odds(bare(weights), scores, odds, odds)
    for m in range(n_members):
        means[m] = 0.0
        for k in range(n_classes):
            means[m] += odds[k] / total * scores[m, k]
        slopes[m] = w * (means[m] - scores[m, truth])
        for n in range(m + 1):
            covariance = 0.0
            for k in range(n_classes):
                covariance += odds[k] * (scores[m, k] - means[m]) * (scores[n, k] - means[n])
            curves[m, n] = _MEMORY * curves[m, n] + w * covariance / total
            curves[n, m] = curves[m, n]
    moves = piece(bare(room), n_classes + 2 * n_members, n_members)
    _descend(bare(weights), curves, slopes, moves)
    keep(room)


@compiled
def _move(weights: Floats, curvature: Floats, slopes: Floats) -> None:
    moves = np.empty(len(weights))
    _descend(bare(weights), bare(curvature), bare(slopes), bare(moves))
    keep(moves)


@lean_helper
def _descend(weights: Floats, curvature: Floats, slopes: Floats, moves: Floats) -> None:
    """Move by the d that minimises g · d + ½ dᵀ (H + prior) d and leaves no weight negative."""
    for m in range(len(weights)):
        moves[m] = 0.0
    for _ in range(_SWEEPS):
        for m in range(len(weights)):
            slope = slopes[m] + _PRIOR * moves[m]
            for n in range(len(weights)):
                slope += curvature[m, n] * moves[n]
            moves[m] = max(moves[m] - slope / (curvature[m, m] + _PRIOR), _LEAST - weights[m])
    for m in range(len(weights)):
        weights[m] += moves[m]
