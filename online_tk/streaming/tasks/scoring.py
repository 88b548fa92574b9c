"""The tasks that answer with a number: a value, how novel an example is, or a candidate's score."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from online_tk.engines.coding import MAX_TARGET
from online_tk.features.fields import names
from online_tk.learners.novelty import NoveltyDetector
from online_tk.learners.ranking_metrics import RankingMetrics
from online_tk.streaming.tasks.base import (
    Fields,
    Figures,
    Prediction,
    Tally,
    Task,
    number_text,
    ratio,
)
from online_tk.utils.errors import InputError, brief, check_number


class _Numeric(Task):
    """Its labels are numbers."""

    def reading(self) -> dict[str, Any]:
        return {"label": self.labels.number}

    def written(self, label: str) -> Any:
        try:
            return self.labels.number(label)
        except ValueError:
            raise InputError(f"the label must be a number, not {brief(label)}") from None


class Regression(_Numeric):
    blank: ClassVar[Mapping[str, Any]] = {"value": None}

    def predict(self, x: Any) -> Prediction:
        return Prediction(self.model.predict_one(x), {})

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        return [Prediction(value, {}) for value in self.model.predict_many(xs, threads=threads)]

    def check_room(self, ys: Sequence[Any]) -> None:
        for y in ys:
            check_number("the target y", y, at_least=-MAX_TARGET, at_most=MAX_TARGET)

    def fields(self, prediction: Prediction) -> Fields:
        return {"value": prediction.label}

    def line(self, fields: Fields) -> str:
        return number_text(fields["value"])

    def tally(self) -> Tally:
        return RegressionTally()


class RegressionTally(Tally):
    headline = "mae"

    def __init__(self) -> None:
        super().__init__()
        self._absolute_errors = 0.0
        self._squared_errors = 0.0
        self._mean = 0.0
        self._squared_deviations = 0.0  # Of the targets from their mean, by Welford's method.

    def count(self, y: Any, predicted: Any) -> None:
        error = y - predicted
        deviation = y - self._mean
        self.examples += 1
        self._absolute_errors += abs(error)
        self._squared_errors += error * error
        self._mean += deviation / self.examples
        self._squared_deviations += deviation * (y - self._mean)

    def figures(self) -> Figures:
        return {
            "mae": ratio(self._absolute_errors, self.examples),
            "rmse": math.sqrt(self._squared_errors / self.examples) if self.examples else None,
            "r2": ratio(self._squared_deviations - self._squared_errors, self._squared_deviations),
        }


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


class Ranking(_Numeric):
    """Here `x` is a group's list of candidates, and `y` their list of relevances.

    A candidate can also be answered alone, since its score does not depend on its group.
    """

    blank: ClassVar[Mapping[str, Any]] = {"score": None}
    can_correct = True
    group: str | None = None  # The field that candidates share, if it has been named.

    def predict(self, x: Any) -> Prediction:
        try:
            return self.predict_many([x], 1)[0]
        except InputError as error:
            raise InputError(str(error).removeprefix("example 0: ")) from None

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        if any(isinstance(x, list) for x in xs):
            return [Prediction(self.model.predict_one(x), {}) for x in xs]
        scores = self.model.scores_of(list(map(self.candidate, xs)), threads)
        return [Prediction(score.item(), {}) for score in scores]

    def target(self, y: Any) -> Any:
        return check_number("a candidate's relevance", y)

    def candidate(self, x: dict[str, Any]) -> dict[str, Any]:
        """The record without its group, unless the model reads that too."""
        key = self._group_key(x)
        return {name: x[name] for name in x if name != key or name in self.named_fields}

    def group_of(self, x: dict[str, Any], *, needed: bool = True) -> Any:
        group = x.get(self._group_key(x))
        if group is None and needed:
            wanted = brief(self.group or "group")
            raise InputError(f"the record has no group {wanted}; its fields are {names(x)}")
        return group

    def _group_key(self, x: dict[str, Any]) -> Any:
        wanted = [self.group] if self.group else ["group", *self.named_fields[:1]]
        return next((key for own in wanted for key in x if key.lower() == str(own).lower()), None)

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
