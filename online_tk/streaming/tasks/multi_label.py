"""Any number of labels for each example."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from online_tk.streaming.tasks.base import Fields, Figures, Prediction, Tally, Task, ratio
from online_tk.streaming.tasks.classification import ClassTally, check_class_limit, is_empty_text
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable


class MultiLabel(Task):
    blank: ClassVar[Mapping[str, Any]] = {"labels": None, "probabilities": {}}

    def reading(self) -> dict[str, Any]:
        if self.labels.positive is not None:
            raise InputError("--positive makes one label of many, so it is not for multilabel")
        return {"label": self.labels or None, "multilabel": True}

    def predict(self, x: Any) -> Prediction:
        prediction = Prediction(self.model.predict_one(x), self.model.predict_proba_one(x))
        return Prediction({}, {}) if is_empty_text(x) else prediction

    def written(self, label: str) -> Any:
        return {self.labels(name.strip()): True for name in label.split(",") if name.strip()}

    def target(self, y: Any) -> Any:
        for label in y if isinstance(y, Mapping) else ():
            self.labels.check(label)
        return y

    def check_room(self, ys: Sequence[Any]) -> None:
        check_class_limit(self.model, (label for y in ys for label in y))

    def fields(self, prediction: Prediction) -> Fields:
        return {
            "labels": _applying(prediction.label),
            "probabilities": {label: p[True] for label, p in prediction.probabilities.items()},
        }

    def line(self, fields: Fields) -> str:
        return ",".join(map(printable, fields["labels"] or ()))

    def tally(self) -> Tally:
        return MultiLabelTally()


def _applying(labels: Mapping[Any, bool]) -> list[Any]:
    return [label for label, applies in labels.items() if applies]


class MultiLabelTally(ClassTally):
    """Its accuracy is the share of examples that get exactly their labels."""

    headline = "micro_f1"

    def __init__(self) -> None:
        super().__init__()
        self._exact = 0

    def count(self, y: Any, predicted: Any) -> None:
        true = _applying(y)
        given = _applying(predicted)
        self.examples += 1
        self.true.update(true)
        self.predicted.update(given)
        self.right.update(set(true) & set(given))
        self._exact += set(true) == set(given)

    def figures(self) -> Figures:
        return {
            "micro_f1": ratio(2 * self.right.total(), self.true.total() + self.predicted.total()),
            "macro_f1": self.macro_f1(),
            "accuracy": ratio(self._exact, self.examples),
        }
