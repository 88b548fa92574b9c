"""What differs between kinds of learner: their labels, their answers and how those are judged."""

from __future__ import annotations

import abc
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

from online_tk.cli.labels import Labels
from online_tk.errors import InputError, brief
from online_tk.learners import MultiLabelSVM, OneClassSVM, OnlineSVR
from online_tk.learners.ranker import Ranker
from online_tk.learners.ranking_metrics import RankingMetrics
from online_tk.text import printable

Answer = dict[str, Any]  # Values that JSON can hold.


class Task(abc.ABC):
    """A kind of problem. An instance keeps the tally of the answers that it is shown."""

    headline: ClassVar[str]  # The one of `figures` to watch.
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

    @staticmethod
    def learn(model: Any, x: Any, y: Any) -> None:
        model.learn_one(x, one_label(y))

    def count(self, y: Any, answer: Answer) -> None:
        y = y[0] if isinstance(y, tuple) and len(y) == 1 else y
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


def one_label(y: Any) -> Any:
    """The label, which a file may give as a list of one."""
    if isinstance(y, tuple) and len(y) != 1:
        raise InputError(f"expected one label, found {brief(y)}: try --learner multilabel")
    return y[0] if isinstance(y, tuple) else y


def _most_probable(probabilities: dict[Any, float]) -> Answer:
    label = max(probabilities, key=probabilities.__getitem__, default=None)
    return {"label": label, "probabilities": probabilities}


class MultiLabel(Classification):
    """Its accuracy is the share of examples that get exactly their labels."""

    headline = "micro_f1"
    blank: ClassVar[Answer] = {"labels": None, "probabilities": {}}

    def __init__(self) -> None:
        super().__init__()
        self._examples = self._exact = 0

    @staticmethod
    def reading(labels: Labels) -> dict[str, Any]:
        if labels.positive is not None:
            raise InputError("--positive makes one label of many, so it is not for multilabel")
        return {"label": labels or None, "multilabel": True}

    @staticmethod
    def answer(model: Any, x: Any) -> Answer:
        return {
            "labels": [label for label, applies in model.predict_one(x).items() if applies],
            "probabilities": {label: p[True] for label, p in model.predict_proba_one(x).items()},
        }

    @classmethod
    def answers(cls, model: Any, xs: Sequence[Any], threads: int | None) -> list[Answer]:
        return [cls.answer(model, x) for x in xs]

    @staticmethod
    def line(answer: Answer) -> str:
        return ",".join(map(printable, answer["labels"] or ()))

    @staticmethod
    def learn(model: Any, x: Any, y: Any) -> None:
        model.learn_one(x, y)

    def count(self, y: Any, answer: Answer) -> None:
        true, said = [label for label in y if y[label]], answer["labels"]
        self._true.update(true)
        self._said.update(said)
        self._right.update(set(true) & set(said))
        self._examples += 1
        self._exact += set(true) == set(said)

    def figures(self) -> dict[str, float | None]:
        return {
            "micro_f1": ratio(2 * self._right.total(), self._true.total() + self._said.total()),
            "macro_f1": super().figures()["macro_f1"],
            "accuracy": ratio(self._exact, self._examples),
        }


class Regression(Task):
    headline = "mae"
    blank: ClassVar[Answer] = {"value": None}

    def __init__(self) -> None:
        self._n = 0
        self._misses = self._squares = self._mean = self._spread = 0.0

    @staticmethod
    def reading(labels: Labels) -> dict[str, Any]:
        return {"label": labels.number}

    @staticmethod
    def answer(model: Any, x: Any) -> Answer:
        return {"value": model.predict_one(x)}

    @classmethod
    def answers(cls, model: Any, xs: Sequence[Any], threads: int | None) -> list[Answer]:
        return [{"value": value} for value in model.predict_many(xs, threads=threads)]

    @staticmethod
    def line(answer: Answer) -> str:
        return _number(answer["value"])

    def count(self, y: Any, answer: Answer) -> None:
        miss, step = y - answer["value"], y - self._mean
        self._n += 1
        self._misses += abs(miss)
        self._squares += miss * miss
        self._mean += step / self._n
        self._spread += step * (y - self._mean)

    def figures(self) -> dict[str, float | None]:
        return {
            "mae": ratio(self._misses, self._n),
            "rmse": math.sqrt(self._squares / self._n) if self._n else None,
            "r2": ratio(self._spread - self._squares, self._spread),
        }


class Novelty(Task):
    """Labels are ignored, unless `--positive` names the strange ones, which are not learned."""

    headline = "mean_score"
    needs_labels = False
    blank: ClassVar[Answer] = {"score": None}

    def __init__(self) -> None:
        self._n, self._total = 0, 0.0
        # Scores are rounded, so that the tally stays small on an endless stream.
        self._scores: dict[bool, Counter[float]] = {False: Counter(), True: Counter()}

    @staticmethod
    def reading(labels: Labels) -> dict[str, Any]:
        return {"label": (lambda _: None) if labels.positive is None else labels}

    @staticmethod
    def answer(model: Any, x: Any) -> Answer:
        return {"score": model.score_one(x)}

    @classmethod
    def answers(cls, model: Any, xs: Sequence[Any], threads: int | None) -> list[Answer]:
        return [{"score": score} for score in model.score_many(xs, threads=threads)]

    @staticmethod
    def line(answer: Answer) -> str:
        return _number(answer["score"])

    @staticmethod
    def learn(model: Any, x: Any, y: Any) -> None:
        if y is not True:
            model.learn_one(x)

    def count(self, y: Any, answer: Answer) -> None:
        self._n += 1
        self._total += answer["score"]
        if isinstance(y, bool):
            self._scores[y][float(f"{answer['score']:.4g}")] += 1

    def figures(self) -> dict[str, float | None]:
        usual, strange = self._scores[False], self._scores[True]
        below, wins = 0, 0.0
        for score in sorted(usual.keys() | strange.keys()):
            wins += strange[score] * (below + usual[score] / 2)
            below += usual[score]
        return {
            "mean_score": ratio(self._total, self._n),
            "roc_auc": ratio(wins, usual.total() * strange.total()),
        }


class Ranking(Task):
    """Here `x` is a group's list of candidates, and `y` their list of relevances."""

    headline = "map"
    blank: ClassVar[Answer] = {"score": None}

    def __init__(self) -> None:
        self._metrics = RankingMetrics()

    @staticmethod
    def reading(labels: Labels) -> dict[str, Any]:
        return {"label": labels.number}

    @staticmethod
    def answer(model: Any, x: Any) -> Answer:
        return {"scores": model.predict_one(x)}

    @staticmethod
    def each(model: Any, candidates: Sequence[Any], threads: int | None) -> list[Answer]:
        """An answer for each candidate, whose score does not depend on its group."""
        scores = model._supports.decide_many(model._views(candidates), threads)
        return [{"score": score} for score in scores[:, 0].tolist()]

    @staticmethod
    def line(answer: Answer) -> str:
        """For one candidate."""
        score = _number(answer["score"])
        return f"{answer['rank']}\t{score}" if "rank" in answer else score

    def count(self, y: Any, answer: Answer) -> None:
        self._metrics.update(y, answer["scores"])

    def figures(self) -> dict[str, float | None]:
        found = self._metrics.get()
        means = {name: found[name] if found["groups"] else None for name in ("map", "mrr")}
        return means | {"groups": found["groups"]}


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.9g}"


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


_TASKS: dict[type, type[Task]] = {
    MultiLabelSVM: MultiLabel,
    OnlineSVR: Regression,
    OneClassSVM: Novelty,
    Ranker: Ranking,
}


def task_of(model: Any) -> type[Task]:
    return _TASKS.get(type(model), Classification)
