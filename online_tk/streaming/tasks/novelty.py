"""How unlike the earlier examples each one is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from online_tk.learners.novelty import NoveltyDetector
from online_tk.streaming.tasks.base import (
    Fields,
    Figures,
    Prediction,
    Tally,
    Task,
    number_text,
    ratio,
)


class Novelty(Task):
    """Labels are ignored, unless `--positive` names the anomalies, which are not learned."""

    needs_labels = False
    blank: ClassVar[Mapping[str, Any]] = {"score": None}

    def reading(self) -> dict[str, Any]:
        return {"label": _no_label if self.labels.positive is None else self.labels}

    def predict(self, x: Any) -> Prediction:
        return Prediction(self.model.score_one(x), {})

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        return [Prediction(score, {}) for score in self.model.score_many(xs, threads=threads)]

    def learn(self, x: Any, y: Any) -> None:
        if y is not True:
            self.model.learn_one(x)

    def target(self, y: Any) -> Any:
        return None if self.labels.positive is None else y

    def fields(self, prediction: Prediction) -> Fields:
        if not isinstance(self.model, NoveltyDetector):
            return {"score": prediction.label}
        return {"score": prediction.label, "flagged": prediction.label > self.model.threshold}

    def line(self, fields: Fields) -> str:
        return number_text(fields["score"]) + ("\tflagged" if fields.get("flagged") else "")

    def tally(self) -> Tally:
        return NoveltyTally()


def _no_label(label: Any) -> None:
    return None


class NoveltyTally(Tally):
    headline = "mean_score"

    def __init__(self) -> None:
        super().__init__()
        self._total = 0.0
        # Scores are rounded, so that the tally stays small on an endless stream.
        self._usual: Counter[float] = Counter()
        self._anomalous: Counter[float] = Counter()

    def count(self, y: Any, predicted: Any) -> None:
        self.examples += 1
        self._total += predicted
        if isinstance(y, bool):
            scores = self._anomalous if y else self._usual
            scores[float(f"{predicted:.4g}")] += 1

    def figures(self) -> Figures:
        return {"mean_score": ratio(self._total, self.examples), "roc_auc": self._roc_auc()}

    def _roc_auc(self) -> float | None:
        """The chance that an anomaly scores above a usual example. A tie counts half."""
        below = 0
        wins = 0.0
        for score in sorted(self._usual.keys() | self._anomalous.keys()):
            wins += self._anomalous[score] * (below + self._usual[score] / 2)
            below += self._usual[score]
        return ratio(wins, self._usual.total() * self._anomalous.total())
