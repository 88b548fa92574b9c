"""The tasks that answer with classes: one for each example, or any number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from online_tk.engines.labels import MAX_CLASSES
from online_tk.streaming.answers import Answer
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.labels import class_named
from online_tk.streaming.tasks.base import Fields, Figures, Prediction, Tally, Task, ratio
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable


class Classification(Task):
    blank: ClassVar[Mapping[str, Any]] = {"label": None, "probabilities": {}}

    def predict(self, x: Any) -> Prediction:
        return _most_probable(x, self.model.predict_proba_one(x))

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        return list(map(_most_probable, xs, self.model.predict_proba_many(xs, threads=threads)))

    def target(self, y: Any) -> Any:
        is_one_class = isinstance(y, tuple) and len(y) > 1 and self.labels.are_custom
        return self.labels.check(y if is_one_class else one_label(y))

    def check_room(self, ys: Sequence[Any]) -> None:
        check_class_limit(self.model, ys)

    def changes(self, names: Mapping[str, Any]) -> dict[Any, Any]:
        self.require("relabel")
        classes = self.model.classes
        changes = {}
        for name, target in names.items():
            if not isinstance(target, str | int | float | None) or target == "":
                raise InputError(f"a new label must be text, or null to drop, not {brief(target)}")
            if (label := class_named(classes, name)) is None:
                raise InputError(f"the model has no class {brief(name)}; it has {brief(classes)}")
            if target is not None:
                known = class_named(classes, target)
                target = self.labels.check(str(target) if known is None else known)
            changes[label] = target
        return changes

    def check_doubt(self, doubt: Doubt | None) -> Doubt:
        if not isinstance(doubt, Doubt | None):
            raise InputError(f"doubt must be a tk.Doubt, not {brief(doubt)}")
        return doubt or Doubt()

    def fields(self, prediction: Prediction) -> Fields:
        return {"label": prediction.label, "probabilities": prediction.probabilities}

    def line(self, fields: Fields) -> str:
        if fields.get("unsure"):
            return "unsure"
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


def check_class_limit(model: Any, labels: Iterable[Any]) -> None:
    if len({*model.classes, *labels}) > MAX_CLASSES:
        raise InputError(f"the labels would pass the limit of {MAX_CLASSES:,} classes")


def is_empty_text(x: Any) -> bool:
    """Whether an example is only blank texts, and perhaps the bare root that a parser makes."""
    values = [x[name] for name in x if name != "id"] if isinstance(x, dict) else []
    texts = [value for value in values if isinstance(value, str)]
    if not texts or any(map(str.strip, texts)):
        return False
    return all(isinstance(v, str | None) or (isinstance(v, Tree) and len(v) == 1) for v in values)


def _most_probable(x: Any, probabilities: dict[Any, float]) -> Prediction:
    if is_empty_text(x):  # The model would give its bias, as if the text had said something.
        return Prediction(None, {})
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

    def count(self, y: Any, predicted: Any) -> None:
        self.examples += 1
        self.true[y] += 1
        self.predicted[predicted] += 1
        self.right[y] += y == predicted

    def figures(self) -> Figures:
        return {
            "accuracy": ratio(self.right.total(), self.true.total()),
            "macro_f1": self.macro_f1(),
        }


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

    def check_doubt(self, doubt: Doubt | None) -> Doubt:
        if doubt is not None and {doubt.confidence, doubt.precision, doubt.ask} != {None}:
            raise InputError("with several labels, each has its own threshold: only top applies")
        return doubt or Doubt()

    def top_fields(self, prediction: Prediction, doubt: Doubt | None) -> Fields:
        """With a `top`, only the most probable labels, in order."""
        fields = self.fields(prediction)
        if doubt is None or doubt.top is None:
            return fields
        top = doubt.verdict(fields["probabilities"]).probabilities
        return {"labels": [own for own in top if own in fields["labels"]], "probabilities": top}

    def answer_fields(self, answer: Answer, doubt: Doubt | None) -> Fields:
        prediction = Prediction(answer.label, answer.probabilities)
        return super().answer_fields(answer, None) | self.top_fields(prediction, doubt)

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
