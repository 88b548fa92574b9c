"""What the classifiers share: labels, calibrated probabilities, and answers from scores."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

from river import base

from online_tk.engines.machine.calibration import Calibration, mixed
from online_tk.engines.machine.example import Example
from online_tk.learners.base import Learner, check_sample_weight
from online_tk.learners.classes import Classes, ClassWeight
from online_tk.learners.corpus import Corpus, checked_corpus
from online_tk.learners.preparation import Preparation
from online_tk.utils.arrays import Floats


class BaseClassifier(Learner, base.MiniBatchClassifier):
    """A learner with a score for each class, numbered in order of arrival.

    `_update` is given the class's number, which may be one that the scores do not have yet, and the
    example's weight times its class's.
    """

    _LABELS_COMPETE = True

    def __init__(self, preparation: Preparation, class_weight: ClassWeight = None) -> None:
        super().__init__(preparation)
        self.class_weight = class_weight
        self._classes = Classes(class_weight)
        self._calibration = Calibration()

    @property
    def classes(self) -> list[Any]:
        """The labels seen so far, in order of arrival, which is that of the model's outputs."""
        return list(self._classes.labels)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        self._step(self._preparation.example(x), y, check_sample_weight(w))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list of examples or a DataFrame, with the same result as one at a time.

        Texts are parsed and encoded in batches. `w` is one weight, or one for each example. If an
        example is refused, none is learned.
        """
        examples = self._preparation.examples(X)
        corpus = checked_corpus(examples, y, w if isinstance(w, Iterable) else [w] * len(examples))
        self._steps(zip(corpus.examples, corpus.labels, corpus.weights.tolist(), strict=True))

    def correct(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn that `x` is of class `y`, in place of whatever the model still holds about it."""
        self._correct(self._preparation.example(x), y, check_sample_weight(w))

    def relabel(self, changes: Mapping[Any, Any]) -> None:
        """Rename classes, from each key to its value. All the changes happen at once.

        Classes that get the same label are merged, and None drops a class. Renaming changes no
        score.
        """
        self._rewrite(lambda: self._relabel(changes))

    def _relabel(self, changes: Mapping[Any, Any]) -> None:
        state, outputs = self._classes.relabelled(changes)
        self._classes.restore(state)
        if outputs != list(range(len(outputs))):
            self._renumber(outputs)

    def _renumber(self, outputs: list[int]) -> None:
        """Give each output a new number, or `NO_CLASS` to drop it. Equal numbers merge."""
        raise NotImplementedError

    def decision_one(self, x: Any) -> dict[Any, float]:
        """The score of each label seen so far."""
        return self._answer(x, self._by_label)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """The calibrated probability of each label seen so far."""
        return self._answer(x, self._probabilities)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable label, or None before any learning."""
        return self._answer(x, self._most_probable)

    def decision_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`decision_one` for many: a list for a list, a DataFrame for a DataFrame.

        A kernel's passes run on every core, unless `threads` says how many.
        """
        return self._answer_many(xs, threads, self._by_label, "DataFrame")

    def predict_proba_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_proba_one` for many: a list for a list, a DataFrame for a DataFrame."""
        return self._answer_many(xs, threads, self._probabilities, "DataFrame")

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` for many: a list for a list, a Series for a DataFrame."""
        return self._answer_many(xs, threads, self._most_probable, "Series")

    def _by_label(self, values: Floats) -> dict[Any, float]:
        return dict(zip(self._classes.labels, values.tolist(), strict=False))

    def _probabilities(self, scores: Floats) -> dict[Any, float]:
        return self._by_label(self._calibration.probabilities(scores)) if len(scores) else {}

    def _chances(self, scores: Floats) -> dict[Any, float]:
        return self._probabilities(scores)

    def _most_probable(self, scores: Floats) -> Any:
        if not len(scores):
            return None
        return self._classes.labels[self._calibration.most_probable(scores)]

    @property
    def _multiclass(self) -> bool:
        return True

    def _labels(self) -> list[Any]:
        return self._classes.labels

    def _check_target(self, y: Any) -> Hashable:
        return self._classes.check(y)

    def _learn(self, arrival: Any, y: Hashable, w: float, again: bool) -> None:
        """The score of an example that was learned before would flatter the calibration."""
        truth = self._classes.numbers.get(y)
        if again and truth is not None and self._classes.counts[truth]:
            self._update_again(arrival, truth, self._classes.weigh(truth, w))
        else:
            self._update(arrival, *self._count(y, w, arrival.scores))

    def _count(self, y: Hashable, w: float, scores: Floats) -> tuple[int, float]:
        classes = self._classes
        truth = classes.numbers.get(y)
        if truth is None:
            truth = classes.enrol(y)
        elif len(scores):
            self._calibration.learn(scores, truth, w)
        classes.counts[truth] += w
        return truth, classes.weigh(truth, w)

    def _update_again(self, arrival: Any, truth: int, weight: float) -> None:
        self._update(arrival, truth, weight)

    def _combine_classes(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        """The part of `_combine` that all classifiers share."""
        shared = None if start is None else start._classes
        self._classes.combine([model._classes for model in models], shared)
        self._calibration = mixed(zip(factors, [m._calibration for m in models], strict=True))

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "classes": self._classes.state(),
            "calibration": self._calibration.state(),
        }

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        Classes.check_state(state["classes"])
        Calibration.check(state["calibration"])

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._classes.restore(state["classes"])
        self._calibration = Calibration(state["calibration"])


def class_counts(model: Any) -> dict[Any, float]:
    """The total weight of each label's examples, for any model with labels."""
    with model._lock:
        return dict(zip(model._classes.labels, model._classes.counts, strict=True))


def corpus_of(model: BaseClassifier, xs: Any, ys: Any, w: Any = None) -> Corpus:
    """Check and prepare examples, their labels and their weights. The model is not changed."""
    return checked_corpus(model._preparation.examples(xs), ys, w)


def learn_pass(model: BaseClassifier, corpus: Corpus, *, first: bool) -> None:
    """One online pass over a corpus. Only the first counts its examples and adds to their costs."""
    examples, labels, weights = corpus if first else corpus.grouped()
    for example, label, w in zip(examples, labels, weights.tolist(), strict=True):
        model._step(example, label, w, not first)


def learn_example(model: BaseClassifier, example: Example, y: Any, *, again: bool = False) -> None:
    """`learn_one` for an example that is prepared already, and perhaps was learned before."""
    model._step(example, y, 1.0, again)
