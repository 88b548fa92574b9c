"""Turning scores into probabilities that match how often the model is right."""

from __future__ import annotations

import math

# How much of the past each new example leaves: the fit follows about the last 300. A longer memory
# lags behind a model that is still improving, and makes it too modest.
_MEMORY = 0.997
_SHARPNESS_PRIOR, _BEND_PRIOR = 3.0, 1.0  # The curvature that each starts with.
_LONGEST_STEP = 0.5
_LOWEST, _HIGHEST = -3.0, 5.0  # For the logarithms of the sharpness and of the bend.


class Calibration:
    """A softmax whose shape is fitted online, by Fisher scoring on the log loss.

    A class whose score is g below the best has the logit

        −sharpness · log(1 + bend · g) / log(1 + bend).

    A small bend gives the plain softmax. A large one lets confidence level off, as it must when
    labels are noisy. One curve serves all classes, so the highest score stays the most probable.
    g is in units of the scores' running spread, so the kernel's scale does not matter. The fit is
    to scores from before each example was learned, and never sees training error.
    """

    def __init__(self) -> None:
        self.log_sharpness = 0.5
        self.log_bend = -1.0
        # The Fisher information of those two, a symmetric 2 × 2 matrix.
        self.sharpness_curvature = self.bend_curvature = self.cross_curvature = 0.0
        self.spread = 1.0
        self.count = 0.0

    def probabilities(self, scores: list[float]) -> list[float]:
        top, bend = max(scores), math.exp(self.log_bend)
        factor, exponent = bend / self.spread, -math.exp(self.log_sharpness) / math.log1p(bend)
        odds = [(1.0 + factor * (top - score)) ** exponent for score in scores]
        total = sum(odds)
        return [value / total for value in odds]

    def is_clear(self, scores: list[float]) -> bool:
        """Whether the best score leads by enough to be sure of the highest probability."""
        ordered = sorted(scores)
        return len(scores) == 1 or ordered[-1] - ordered[-2] > 1e-6 * self.spread

    def learn(self, scores: list[float], truth: int, w: float) -> None:
        spread = max(scores) - sum(scores) / len(scores)
        if spread < 1e-100:
            return
        self.count = _MEMORY * self.count + 1.0
        self.spread += (spread - self.spread) / self.count
        self.spread = max(self.spread, 1e-100)

        # s and b are a logit's slopes; what counts is their mean and covariance under the model.
        slopes = self._slopes(scores)
        mean_s = mean_b = ss = bb = sb = 0.0
        for p, (s, b) in zip(self.probabilities(scores), slopes, strict=True):
            mean_s += p * s
            mean_b += p * b
            ss += p * s * s
            bb += p * b * b
            sb += p * s * b
        self.sharpness_curvature = _MEMORY * self.sharpness_curvature + w * (ss - mean_s**2)
        self.bend_curvature = _MEMORY * self.bend_curvature + w * (bb - mean_b**2)
        self.cross_curvature = _MEMORY * self.cross_curvature + w * (sb - mean_s * mean_b)
        s, b = slopes[truth]
        self._step(w * (s - mean_s), w * (b - mean_b))

    def _slopes(self, scores: list[float]) -> list[tuple[float, float]]:
        """The derivatives of each logit by `log_sharpness` and by `log_bend`."""
        top, bend = max(scores), math.exp(self.log_bend)
        exponent = -math.exp(self.log_sharpness) / math.log1p(bend)
        shrink = bend / (1.0 + bend) / math.log1p(bend)
        slopes = []
        for score in scores:
            gap = bend * (top - score) / self.spread
            logit = exponent * math.log1p(gap)
            slopes.append((logit, exponent * gap / (1.0 + gap) - logit * shrink))
        return slopes

    def _step(self, along_sharpness: float, along_bend: float) -> None:
        """Move by the gradient times the inverse of the curvature."""
        ss, bb = self.sharpness_curvature + _SHARPNESS_PRIOR, self.bend_curvature + _BEND_PRIOR
        sb = self.cross_curvature
        # Only rounding, under huge sample weights, could take it below the priors' own.
        determinant = max(ss * bb - sb * sb, _SHARPNESS_PRIOR * _BEND_PRIOR)
        sharpen = (bb * along_sharpness - sb * along_bend) / determinant
        bend = (ss * along_bend - sb * along_sharpness) / determinant
        self.log_sharpness = _moved(self.log_sharpness, sharpen)
        self.log_bend = _moved(self.log_bend, bend)

    def state(self) -> dict[str, float]:
        return dict(vars(self))

    def restore(self, state: dict[str, float]) -> None:
        for name in vars(self):
            setattr(self, name, float(state[name]))
        shaped = max(abs(self.log_sharpness), abs(self.log_bend)) < 2 * _HIGHEST
        if not (all(map(math.isfinite, vars(self).values())) and self.spread > 0.0 and shaped):
            raise ValueError("the calibration is not valid")


def _moved(value: float, step: float) -> float:
    return min(max(value + min(max(step, -_LONGEST_STEP), _LONGEST_STEP), _LOWEST), _HIGHEST)
