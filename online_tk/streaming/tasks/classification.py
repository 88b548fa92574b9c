"""One class for each example."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from online_tk.errors import InputError, brief
from online_tk.streaming.tasks.base import Fields, Figures, Prediction, Tally, Task, ratio
from online_tk.text import printable


class Classification(Task):
    blank: ClassVar[Mapping[str, Any]] = {"label": None, "probabilities": {}}

    def predict(self, x: Any) -> Prediction:
        return _most_probable(self.model.predict_proba_one(x))

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        return list(map(_most_probable, self.model.predict_proba_many(xs, threads=threads)))

    def target(self, y: Any) -> Any:
        if isinstance(y, tuple) and len(y) > 1 and self.labels.are_custom:
            return y
        return one_label(y)

    def fields(self, prediction: Prediction) -> Fields:
        return {"label": prediction.label, "probabilities": prediction.probabilities}

    def line(self, fields: Fields) -> str:
        return "" if fields["label"] is None else printable(fields["label"])

    def tally(self) -> Tally:
        return ClassificationTally()


def one_label(y: Any) -> Any:
    """The label, which a file may give as a list of one."""
    if not isinstance(y, tuple):
        return y
    if len(y) != 1:
        raise InputError(f"expected one label, found {brief(y)}: try --learner multilabel")
    return y[0]


def _most_probable(probabilities: dict[Any, float]) -> Prediction:
    label = max(probabilities, key=probabilities.__getitem__, default=None)
    return Prediction(label, probabilities)


class ClassTally(Tally):
    """Precision, recall and F1 for each class."""

    def __init__(self) -> None:
        super().__init__()
        self.true: Counter[Any] = Counter()
        self.predicted: Counter[Any] = Counter()
        self.right: Counter[Any] = Counter()

    def f1(self, label: Any) -> float:
        return 2 * self.right[label] / (self.true[label] + self.predicted[label])

    def macro_f1(self) -> float | None:
        return ratio(sum(map(self.f1, self.true)), len(self.true))

    def by_class(self) -> dict[Any, dict[str, float]]:
        return {
            label: {
                "examples": examples,
                "precision": self.right[label] / max(self.predicted[label], 1),
                "recall": self.right[label] / examples,
                "f1": self.f1(label),
            }
            for label, examples in self.true.most_common()
        }


class ClassificationTally(ClassTally):
    headline = "accuracy"

    def __init__(self) -> None:
        super().__init__()
        self.stretches = 0  # Of neighbouring examples with the same label.
        self._last: Any = None

    def count(self, y: Any, predicted: Any) -> None:
        self.examples += 1
        self.stretches += y != self._last
        self._last = y
        self.true[y] += 1
        self.predicted[predicted] += 1
        self.right[y] += y == predicted

    def figures(self) -> Figures:
        return {
            "accuracy": ratio(self.right.total(), self.true.total()),
            "macro_f1": self.macro_f1(),
        }
