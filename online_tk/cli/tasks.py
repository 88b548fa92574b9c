"""What differs between kinds of learner: their labels, their answers and how those are judged."""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

from online_tk.cli.labels import Labels
from online_tk.text import printable

Answer = dict[str, Any]  # Values that JSON can hold.


class Task(abc.ABC):
    """A kind of problem. An instance keeps the tally of the answers that it is shown."""

    headline: ClassVar[str | None]  # The one of `figures` to watch.
    needs_labels: ClassVar[bool] = True
    blank: ClassVar[Answer]  # The answer for a record that was skipped.

    @staticmethod
    def reading(labels: Labels) -> dict[str, Any]:
        """The reader's options that give this task its labels."""
        return {"label": labels or None}

    @staticmethod
    @abc.abstractmethod
    def answer(model: Any, x: Any) -> Answer: ...

    @classmethod
    def answers(cls, model: Any, xs: Sequence[Any], threads: int | None) -> list[Answer]:
        return [cls.answer(model, x) for x in xs]

    @staticmethod
    @abc.abstractmethod
    def line(answer: Answer) -> str:
        """The answer as plain text on one line."""

    @staticmethod
    def learn(model: Any, x: Any, y: Any) -> None:
        model.learn_one(x, y)

    @abc.abstractmethod
    def count(self, y: Any, answer: Answer) -> None:
        """Add to the tally an answer, given before its label `y` was known."""

    @abc.abstractmethod
    def figures(self) -> dict[str, float | None]:
        """The tally's measures. None stands for one that nothing has been counted for."""

    def by_class(self) -> dict[Any, dict[str, float]]:
        return {}


class Classification(Task):
    headline = "accuracy"
    blank: ClassVar[Answer] = {"label": None, "probabilities": {}}

    def __init__(self) -> None:
        self._true: Counter[Any] = Counter()
        self._said: Counter[Any] = Counter()
        self._right: Counter[Any] = Counter()

    @staticmethod
    def answer(model: Any, x: Any) -> Answer:
        return _most_probable(model.predict_proba_one(x))

    @classmethod
    def answers(cls, model: Any, xs: Sequence[Any], threads: int | None) -> list[Answer]:
        return list(map(_most_probable, model.predict_proba_many(xs, threads=threads)))

    @staticmethod
    def line(answer: Answer) -> str:
        return "" if answer["label"] is None else printable(answer["label"])

    def count(self, y: Any, answer: Answer) -> None:
        self._true[y] += 1
        self._said[answer["label"]] += 1
        self._right[y] += y == answer["label"]

    def figures(self) -> dict[str, float | None]:
        return {
            "accuracy": ratio(self._right.total(), self._true.total()),
            "macro_f1": ratio(sum(map(self._f1, self._true)), len(self._true)),
        }

    def _f1(self, label: Any) -> float:
        return 2 * self._right[label] / (self._true[label] + self._said[label])

    def by_class(self) -> dict[Any, dict[str, float]]:
        return {
            label: {
                "examples": examples,
                "precision": self._right[label] / max(self._said[label], 1),
                "recall": self._right[label] / examples,
                "f1": self._f1(label),
            }
            for label, examples in self._true.most_common()
        }


def _most_probable(probabilities: dict[Any, float]) -> Answer:
    label = max(probabilities, key=probabilities.__getitem__, default=None)
    return {"label": label, "probabilities": probabilities}


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def task_of(model: Any) -> type[Task]:
    return Classification
