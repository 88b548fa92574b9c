"""An order for each group of candidates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from online_tk.learners.ranking_metrics import RankingMetrics
from online_tk.streaming.tasks.base import Fields, Figures, Prediction, Tally, Task, number_text


class Ranking(Task):
    """Here `x` is a group's list of candidates, and `y` their list of relevances.

    Answers are written for one candidate at a time: see `predict_candidates`.
    """

    blank: ClassVar[Mapping[str, Any]] = {"score": None}

    def reading(self) -> dict[str, Any]:
        return {"label": self.labels.number}

    def predict(self, x: Any) -> Prediction:
        return Prediction(self.model.predict_one(x), {})

    def predict_candidates(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        """The score of each candidate, which does not depend on its group."""
        scores = self.model.scores_of(xs, threads)
        return [Prediction(score.item(), {}) for score in scores]

    def fields(self, prediction: Prediction) -> Fields:
        return {"score": prediction.label}

    def line(self, fields: Fields) -> str:
        score = number_text(fields["score"])
        return f"{fields['rank']}\t{score}" if "rank" in fields else score

    def tally(self) -> Tally:
        return RankingTally()


class RankingTally(Tally):
    headline = "map"

    def __init__(self) -> None:
        super().__init__()
        self._metrics = RankingMetrics()

    def count(self, y: Any, predicted: Any) -> None:
        self.examples += len(y)
        self._metrics.update(y, predicted)

    def figures(self) -> Figures:
        found = self._metrics.get()
        means = {name: found[name] if found["groups"] else None for name in ("map", "mrr")}
        return means | {"groups": found["groups"]}
