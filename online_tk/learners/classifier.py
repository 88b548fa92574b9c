"""What the classifiers share: labels, probabilities, and the frame of a learning step."""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
from river import base

from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.learners.adaptive import AdaptiveLearner, Mask
from online_tk.learners.base import check_sample_weight, shaped_like
from online_tk.learners.calibration import Calibration
from online_tk.learners.classes import Classes
from online_tk.learners.linearizing import Linearizing
from online_tk.learners.watch import Lesson
from online_tk.machine.working_set import Arrival


class KernelClassifier(Linearizing, AdaptiveLearner, base.Classifier):
    """A multiclass kernel machine with one output a class. Subclasses give the update rule."""

    def __init__(self, kernel: Kernel | None, *, class_weight: Any, **shared: Any) -> None:
        super().__init__(kernel, **shared)
        self.class_weight = class_weight
        self._classes = Classes(class_weight)
        self._calibration = Calibration()

    @abc.abstractmethod
    def _update(self, arrival: Arrival, truth: int, weight: float) -> None:
        """Learn that an example is of class `truth`; `weight` scales the cost of an error."""

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes(self) -> list[Any]:
        """The labels seen so far, in the order of the outputs of `support`."""
        return list(self._classes.labels)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        self._learn_view(self._preparation.view(x), y, check_sample_weight(w))

    def _learn_view(self, view: View, y: Any, w: float) -> None:
        supports, classes = self._supports, self._classes
        with supports.lock:
            y = classes.check(y)
            arrival = supports.meet(view)
            if not w or self._budget.is_closed(supports):
                return
            if y in classes.numbers:
                scores = (arrival.margins / supports.unit).tolist()
                self._calibration.learn(scores, classes.numbers[y], w)
            said = int(arrival.margins.argmax()) if len(arrival.margins) else -1
            truth = self._enrol(y)
            classes.counts[truth] += w
            self._budget.attend(truth, self._seen)
            if missing := supports.n_outputs - len(arrival.margins):
                arrival = arrival._replace(margins=np.pad(arrival.margins, (0, missing)))
            weight = w * classes.weight(truth)
            self._update(arrival, truth, weight)
            if self._watch is not None:
                self._review(Lesson(view, said, truth, float(said != truth), weight))
            self._finish_step()

    def _claims(self, lesson: Lesson) -> dict[int, bool]:
        return {lesson.said: not lesson.loss} if lesson.said >= 0 else {}

    def _stake(self, claim: int, refuting: list[Lesson]) -> tuple[Mask, list[int]]:
        counts = Counter(lesson.truth for lesson in refuting)
        rivals = [truth for truth, count in counts.items() if 2 * count >= max(counts.values())]
        return self._supports["owner"] == claim, [claim, *rivals]

    def _disown(self, stale: Mask, outputs: list[int]) -> Mask:
        # Nothing is known any more of the class of those that an earlier change contradicted.
        return super()._disown(stale, outputs) | (self._supports["owner"] < 0)

    def _relearn(self, arrival: Arrival, lesson: Lesson) -> None:
        self._update(arrival, lesson.truth, lesson.weight)

    def _enrol(self, y: Hashable) -> int:
        truth = self._classes.enrol(y)
        while self._supports.n_outputs < len(self._classes.labels):
            self._supports.add_output()
        return truth

    def _support_for(self, arrival: Arrival, truth: int) -> int:
        """The slot of this example: that of an equal one of its class, or else a new one."""
        slot = self._equal_support(arrival, truth)
        return self._admit(arrival, truth) if slot is None else slot

    def _equal_support(self, arrival: Arrival, truth: int) -> int | None:
        columns = self._supports.columns
        for slot in self._supports.equal_to(arrival.view):
            if columns["owner"][slot] == truth:
                columns["arrived"][slot] = self._seen
                return slot
        return None

    def decision_one(self, x: Any) -> dict[Any, float]:
        """The score of each label seen so far."""
        return self._by_label(self._decide(x).tolist())

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """The calibrated probability of each label seen so far."""
        return self._probabilities(self._decide(x).tolist())

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable label, or None before any learning."""
        return self._most_probable(self._decide(x).tolist())

    def decision_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`decision_one` on every core: a list for a list, a DataFrame for a DataFrame."""
        return shaped_like(
            xs, "DataFrame", list(map(self._by_label, self._decide_many(xs, threads)))
        )

    def predict_proba_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_proba_one` on every core: a list for a list, a DataFrame for a DataFrame."""
        rows = self._decide_many(xs, threads)
        return shaped_like(xs, "DataFrame", list(map(self._probabilities, rows)))

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a Series for a DataFrame."""
        return shaped_like(
            xs, "Series", list(map(self._most_probable, self._decide_many(xs, threads)))
        )

    def _decide_many(self, xs: Any, threads: int | None) -> list[list[float]]:
        views = self._views(xs)
        with self._supports.lock:
            return self._supports.decide_many(views, threads).tolist()

    def _by_label(self, values: list[float]) -> dict[Any, float]:
        # Another thread may have added a label since the scores were taken.
        return dict(zip(self._classes.labels, values, strict=False))

    def _probabilities(self, scores: list[float]) -> dict[Any, float]:
        return self._by_label(self._calibration.probabilities(scores)) if scores else {}

    def _most_probable(self, scores: list[float]) -> Any:
        if not scores:
            return None
        if not self._calibration.is_clear(scores):  # Scores that differ may round to equal odds.
            scores = self._calibration.probabilities(scores)
        return self._classes.labels[scores.index(max(scores))]

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "classes": self._classes.state(),
            "calibration": self._calibration.state(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._classes.restore(state["classes"])
        self._calibration.restore(state["calibration"])
        owners, n_classes = self._supports["owner"], len(self._classes.labels)
        if n_classes != self._supports.n_outputs or ((owners < -1) | (owners >= n_classes)).any():
            raise ValueError("the labels do not fit the supports")


def rival_of(scores: Any, truth: int) -> tuple[int, float]:
    """The best-scoring wrong class, and the true class's lead over it. Alone, it has no rival."""
    others = scores.tolist()
    others[truth] = -np.inf
    rival = others.index(max(others))
    return (
        (-1, float(scores[truth])) if len(others) == 1 else (rival, scores[truth] - scores[rival])
    )
