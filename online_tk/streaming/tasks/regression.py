"""A number for each example."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from online_tk.engines.coding import MAX_TARGET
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


class Regression(Task):
    blank: ClassVar[Mapping[str, Any]] = {"value": None}

    def reading(self) -> dict[str, Any]:
        return {"label": self.labels.number}

    def predict(self, x: Any) -> Prediction:
        return Prediction(self.model.predict_one(x), {})

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        return [Prediction(value, {}) for value in self.model.predict_many(xs, threads=threads)]

    def written(self, label: str) -> Any:
        try:
            return self.labels.number(label)
        except ValueError:
            raise InputError(f"the label must be a number, not {brief(label)}") from None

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
