"""Turning scores into probabilities that match how often the model is right."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from online_tk.jit.bare import bare
from online_tk.jit.compiled import compiled, lean_helper
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, MANY, within

# How much of the past each new example leaves: the fit follows about the last 300. A longer memory
# lags behind a model that is still improving, and makes it too modest.
_MEMORY = 0.997
# The curvature that each parameter starts with.
_SHARPNESS_PRIOR = 3.0
_BEND_PRIOR = 1.0
_LONGEST_STEP = 0.5
# For the logarithms of the sharpness and of the bend.
_LOWEST = -3.0
_HIGHEST = 5.0
_LEAST_SPREAD = 1e-100
_LEAST_ODDS = 1e-12
_MOST_STRETCH = 12.0
_TIE = 1e-12  # Scores that differ by this part of their spread have the same odds.

# The numbers of a fit, by the names that a model file has for them, as they start. The three
# curvatures are the Fisher information of the two logarithms, a symmetric 2 × 2 matrix.
_START = {
    "log_sharpness": 0.5,
    "log_bend": -1.0,
    "sharpness_curvature": 0.0,
    "bend_curvature": 0.0,
    "cross_curvature": 0.0,
    "spread": 1.0,
    "count": 0.0,
}
_SHARPNESS, _BEND, _SS, _BB, _SB, _SPREAD, _COUNT = range(len(_START))


class Calibration:
    """A softmax whose shape is fitted online, by Fisher scoring on the log loss.

    A class whose score is g below the best has the logit

        −sharpness · log(1 + bend · g) / log(1 + bend).

    A small bend gives the plain softmax. A large one lets confidence level off, as it must when
    labels are noisy. One curve serves all classes, so the highest score stays the most probable.
    g is in units of the scores' running spread, so the kernel's scale does not matter. The fit is
    to scores from before each example was learned, and never sees training error.
    """

    def __init__(self, state: dict[str, float] = _START) -> None:
        self.fit = np.array([state[name] for name in _START], float)

    @property
    def is_fitted(self) -> bool:
        return bool(self.fit[_COUNT])

    def probabilities(self, scores: Floats) -> Floats:
        """`scores` is a contiguous array, with at least one."""
        probabilities = np.empty(len(scores))
        _find_probabilities(self.fit, scores, probabilities)
        return probabilities

    def most_probable(self, scores: Floats) -> int:
        """The highest score, or the first of those that are so near it as to get equal odds."""
        return _most_probable(self.fit, scores)

    def gaps(self, odds: Floats) -> Floats:
        """How far below the best score a class lies, given its odds against the best: 0 to 1."""
        bend = math.exp(self.fit[_BEND])
        exponent = -math.exp(self.fit[_SHARPNESS]) / math.log1p(bend)
        stretch = np.minimum(np.log(np.maximum(odds, _LEAST_ODDS)) / exponent, _MOST_STRETCH)
        return self.fit[_SPREAD] / bend * np.expm1(stretch)

    def learn(self, scores: Floats, truth: int, w: float) -> None:
        _learn(self.fit, scores, truth, w)

    def rescale(self, factor: float) -> None:
        """Allow for scores that are this many times those that were fitted."""
        self.fit[_SPREAD] = max(self.fit[_SPREAD] * factor, _LEAST_SPREAD)

    def match(self, new: Floats, old: Floats, size: float = 0.0) -> None:
        """Allow for `new` rows of scores in place of `old` ones, made of terms of this size."""
        after, before = ((rows.max(axis=1) - rows.mean(axis=1)).sum() for rows in (new, old))
        if min(after, before) > 1e-9 * size:
            self.rescale(float(after / before))

    def state(self) -> dict[str, float]:
        return dict(zip(_START, self.fit.tolist(), strict=True))

    @classmethod
    def restored(cls, state: dict[str, float]) -> Calibration:
        within([state[name] for name in _START], -LARGE, LARGE, "calibration")
        within(state["count"], 0, MANY, "calibration")
        within(state["spread"], 1 / LARGE, LARGE, "calibration")
        shape = [state["log_sharpness"], state["log_bend"]]
        within(shape, -2 * _HIGHEST, 2 * _HIGHEST, "calibration")
        return cls(state)


def mixed(shares: Iterable[tuple[float, Calibration]]) -> Calibration:
    """The weighted mean of some calibrations, for scores whose spreads add up."""
    fitted = [(abs(factor), part) for factor, part in shares if factor and part.is_fitted]
    mean = Calibration()
    if total := sum(factor for factor, _ in fitted):
        mean.fit = np.sum([factor * part.fit for factor, part in fitted], axis=0) / total
        mean.rescale(total)
    return mean


@lean_helper
def _highest(scores: Floats) -> float:
    top = scores[0]
    for i in range(len(scores)):
        top = max(top, scores[i])
    return top


@compiled
def _most_probable(fit: Floats, own_scores: Floats) -> int:
    scores = bare(own_scores)
    near = _highest(scores) - _TIE * bare(fit)[_SPREAD]
    best = 0
    while best < len(scores) - 1 and not scores[best] >= near:
        best += 1
    return best


@compiled
def _find_probabilities(own_fit: Floats, own_scores: Floats, probabilities: Floats) -> None:
    fit = bare(own_fit)
    scores = bare(own_scores)
    odds = bare(probabilities)
    top = _highest(scores)
    bend = math.exp(fit[_BEND])
    exponent = -math.exp(fit[_SHARPNESS]) / math.log1p(bend)
    total = 0.0
    for i in range(len(scores)):
        gap = (top - scores[i]) / fit[_SPREAD]
        odds[i] = 1.0 if scores[i] >= top - _TIE * fit[_SPREAD] else (1.0 + bend * gap) ** exponent
        total += odds[i]
    for i in range(len(scores)):
        odds[i] /= total


@compiled
def _learn(own_fit: Floats, own_scores: Floats, truth: int, w: float) -> None:
    fit = bare(own_fit)
    scores = bare(own_scores)
    top = _highest(scores)
    total = 0.0
    for i in range(len(scores)):
        total += scores[i]
    spread = top - total / len(scores)
    if spread < _LEAST_SPREAD:
        return
    fit[_COUNT] = _MEMORY * fit[_COUNT] + 1.0
    fit[_SPREAD] = max(fit[_SPREAD] + (spread - fit[_SPREAD]) / fit[_COUNT], _LEAST_SPREAD)

    # s and b are a logit's derivatives by the logarithms of the sharpness and of the bend. The
    # step needs their means and covariance under the model.
    bend = math.exp(fit[_BEND])
    exponent = -math.exp(fit[_SHARPNESS]) / math.log1p(bend)
    shrink = bend / (1.0 + bend) / math.log1p(bend)
    total = sum_s = sum_b = ss = bb = sb = true_s = true_b = 0.0
    for i in range(len(scores)):
        gap = bend * (top - scores[i]) / fit[_SPREAD]
        s = exponent * math.log1p(gap)
        b = exponent * gap / (1.0 + gap) - s * shrink
        odds = math.exp(s)
        total += odds
        sum_s += odds * s
        sum_b += odds * b
        ss += odds * s * s
        bb += odds * b * b
        sb += odds * s * b
        if i == truth:
            true_s = s
            true_b = b
    mean_s = sum_s / total
    mean_b = sum_b / total
    fit[_SS] = _MEMORY * fit[_SS] + w * (ss / total - mean_s * mean_s)
    fit[_BB] = _MEMORY * fit[_BB] + w * (bb / total - mean_b * mean_b)
    fit[_SB] = _MEMORY * fit[_SB] + w * (sb / total - mean_s * mean_b)
    _step(fit, w * (true_s - mean_s), w * (true_b - mean_b))


@lean_helper
def _step(fit: Floats, along_sharpness: float, along_bend: float) -> None:
    """Move by the gradient times the inverse of the curvature."""
    ss = fit[_SS] + _SHARPNESS_PRIOR
    bb = fit[_BB] + _BEND_PRIOR
    sb = fit[_SB]
    # Only rounding, under huge sample weights, could take it below the priors' own.
    determinant = max(ss * bb - sb * sb, _SHARPNESS_PRIOR * _BEND_PRIOR)
    sharpen = (bb * along_sharpness - sb * along_bend) / determinant
    bend = (ss * along_bend - sb * along_sharpness) / determinant
    fit[_SHARPNESS] = _moved(fit[_SHARPNESS], sharpen)
    fit[_BEND] = _moved(fit[_BEND], bend)


@lean_helper
def _moved(value: float, step: float) -> float:
    return min(max(value + min(max(step, -_LONGEST_STEP), _LONGEST_STEP), _LOWEST), _HIGHEST)
