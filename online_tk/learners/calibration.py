"""Turning scores into probabilities that match how often the model is right."""

from __future__ import annotations

import math

# How much of the past each new example leaves: the fit follows about the last thousand.
_MEMORY = 0.999
_PRIOR_CURVATURE = 3.0
_LOG_SHARPNESS = -3.0, 5.0


class Calibration:
    """A softmax whose sharpness is fitted online, by Newton steps on the log loss.

    It is fitted to scores from before each example was learned, so it never sees training error.
    Scores are first divided by their running spread, which makes it indifferent to the kernel's
    scale. One sharpness serves all classes, so the highest score stays the most probable.
    """

    def __init__(self) -> None:
        self.log_sharpness = 0.5
        self.curvature = 0.0
        self.spread = 1.0
        self.count = 0.0

    def probabilities(self, scores: list[float]) -> list[float]:
        top, factor = max(scores), math.exp(self.log_sharpness) / self.spread
        odds = [math.exp(factor * (score - top)) for score in scores]
        total = sum(odds)
        return [value / total for value in odds]

    def learn(self, scores: list[float], truth: int, w: float) -> None:
        top = max(scores)
        spread = top - sum(scores) / len(scores)
        if spread < 1e-100:
            return
        self.count = _MEMORY * self.count + 1.0
        self.spread += (spread - self.spread) / self.count
        self.spread = max(self.spread, 1e-100)

        factor = math.exp(self.log_sharpness) / self.spread
        logits = [factor * (score - top) for score in scores]
        mean = square = 0.0
        for probability, logit in zip(self.probabilities(scores), logits, strict=True):
            mean += probability * logit
            square += probability * logit * logit
        self.curvature = _MEMORY * self.curvature + w * max(square - mean * mean, 0.0)
        step = w * (logits[truth] - mean) / (self.curvature + _PRIOR_CURVATURE)
        low, high = _LOG_SHARPNESS
        self.log_sharpness = min(max(self.log_sharpness + min(max(step, -0.5), 0.5), low), high)

    def state(self) -> dict[str, float]:
        return dict(vars(self))

    def restore(self, state: dict[str, float]) -> None:
        for name in vars(self):
            setattr(self, name, float(state[name]))
        if not all(map(math.isfinite, vars(self).values())) or self.spread <= 0.0:
            raise ValueError("the calibration is not valid")
