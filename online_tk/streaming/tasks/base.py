"""What every task offers to a run, a command and the server."""

from __future__ import annotations

import abc
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from online_tk.features.identity import Identity, identity_of
from online_tk.learners.base import Learner
from online_tk.streaming.answers import Answer
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.labels import Labels
from online_tk.utils.errors import InputError

Fields = dict[str, Any]  # An answer in values that JSON can hold.
Figures = dict[str, float | None]  # None stands for a measure that nothing has been counted for.


class Prediction(NamedTuple):
    label: Any  # A regressor's is a number, and an anomaly detector's is its score.
    probabilities: dict[Any, Any]


class Tally(abc.ABC):
    """The measures of a task's predictions, in bounded memory."""

    headline: ClassVar[str]  # The one of `figures` to watch.

    def __init__(self) -> None:
        self.examples = 0

    @abc.abstractmethod
    def count(self, y: Any, predicted: Any) -> None:
        """Add a predicted label, which was given before the true one, `y`, was known."""

    @abc.abstractmethod
    def figures(self) -> Figures: ...

    def by_class(self) -> dict[Any, dict[str, float]]:
        return {}

    def values(self, prefix: str = "") -> Fields:
        values = {"examples": self.examples, **self.figures(), "classes": self.by_class()}
        return {prefix + name: value for name, value in values.items()}


class Task(abc.ABC):
    """How one model's labels are read, its answers written and its results measured."""

    needs_labels: ClassVar[bool] = True
    blank: ClassVar[Mapping[str, Any]]  # The fields for a record that was skipped.

    def __init__(self, model: Any, labels: Labels) -> None:
        self.model = model
        self.labels = labels

    def reading(self) -> dict[str, Any]:
        """The reader's options that give this task its labels."""
        return {"label": self.labels or None}

    @functools.cached_property
    def named_fields(self) -> list[Hashable]:
        """Those that the model reads as `fields`, as a `pair`, or as a text and its `spans`."""
        fields, pair, spans = (
            getattr(self.model, own, None) for own in ("fields", "pair", "spans")
        )
        return [*(pair or ()), *(("text", spans) if spans else ()), *(fields or ())]

    def identify(self, x: Any) -> Identity:
        """A River pipeline has no reader."""
        return self.model.reader.identify(x) if hasattr(self.model, "reader") else identity_of(x)

    @abc.abstractmethod
    def predict(self, x: Any) -> Prediction: ...

    def predict_many(self, xs: Sequence[Any], threads: int | None) -> list[Prediction]:
        return [self.predict(x) for x in xs]

    def learn(self, x: Any, y: Any) -> None:
        self.model.learn_one(x, y)

    def written(self, label: str) -> Any:
        """A label that is given as text alone, as it would be read from a file."""
        return self.labels(label)

    def target(self, y: Any) -> Any:
        """A record's label as it is learned and judged. Raises `InputError` if it cannot be."""
        return y

    def check_room(self, ys: Sequence[Any]) -> None:
        """Raise `InputError` if the model could not learn all these targets, one after another."""
        return None

    def check_doubt(self, doubt: Doubt | None) -> Doubt:
        """The doubt, or for None one that changes no answer."""
        if doubt is not None:
            raise InputError(f"doubt is for classifiers with one label, not for {self._name}")
        return Doubt()

    @property
    def can_correct(self) -> bool:
        return hasattr(self.model, "correct")

    def correct(self, x: Any, y: Any) -> None:
        self.require("correct")(x, y)

    @property
    def keeps_text(self) -> bool:
        return bool(getattr(self.model, "keep_text", True))

    def class_counts(self) -> dict[Any, float]:
        return self.model.summary().classes if isinstance(self.model, Learner) else {}

    def changes(self, names: Mapping[str, Any]) -> dict[Any, Any]:
        """For `relabel`: the new label of each class, both of which are named as text."""
        raise InputError("only a classifier with one label for each example can be relabelled")

    def relabel(self, changes: Mapping[Any, Any]) -> None:
        self.require("relabel")(changes)

    def require(self, name: str) -> Any:
        """The model's method of this name."""
        if not hasattr(self.model, name):
            raise InputError(f"this needs the method {name}, which {self._name} does not have")
        return getattr(self.model, name)

    @property
    def _name(self) -> str:
        return type(self.model).__name__

    @abc.abstractmethod
    def fields(self, prediction: Prediction) -> Fields:
        """The prediction as it is written in JSON."""

    def answer_fields(self, answer: Answer, doubt: Doubt | None) -> Fields:
        """The answer as `run` and the server write it."""
        fields = self.fields(Prediction(answer.label, answer.probabilities))
        if doubt is not None:
            fields |= doubt.fields(answer.unsure, answer.ask)
        return {"id": answer.id, **fields, "n": answer.n}

    @abc.abstractmethod
    def line(self, fields: Fields) -> str:
        """The same as plain text on one line."""

    @abc.abstractmethod
    def tally(self) -> Tally:
        """A new, empty one."""


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def number_text(value: float | None) -> str:
    return "" if value is None else f"{value:.9g}"
