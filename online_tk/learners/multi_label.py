"""The multi-label support vector machine."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np
from river import base

from online_tk.errors import InputError, brief
from online_tk.kernels.base import Kernel
from online_tk.learners.adaptive import AdaptiveLearner, Mask
from online_tk.learners.base import DEFAULT_BUDGET, check_sample_weight, shaped_like
from online_tk.learners.calibration import Calibration
from online_tk.learners.classes import MAX_CLASSES, Classes
from online_tk.learners.dual_learner import DualLearner
from online_tk.learners.watch import Lesson
from online_tk.machine.working_set import Arrival


class MultiLabelSVM(DualLearner, AdaptiveLearner, base.MultiLabelClassifier):
    """An SVM for examples that have any number of labels, all on one support set.

    Each label has its own output and hinge loss, and one pass scores them all. `y` is a dict from
    labels to booleans, or a list, tuple or set of the labels that apply, or one label alone. A
    label that is left out does not apply, so one that arrives late takes the earlier supports as
    negatives.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels. By default, that of `OnlineSVM`.
    C
        The cost of an error: a dual variable is at most `C * w`.
    steps
        How many steps on old supports follow each example.
    bias
        A constant added to the kernel, which gives each label an intercept. 0 for none.
    drift_detector
        As for `OnlineSVM`. It sees the share of wrong labels among those that are true or
        predicted; a binary detector sees whether that is a half or more.
    budget, budget_unit, eviction, half_life, prepare, seed
        As for `OnlineSVM`. Under a budget, a support counts as one of its rarest label.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.MultiLabelSVM(tk.kernels.SST())
    >>> model.learn_one("(S (N cats) (V sleep))", {"animal": True, "motion": False})
    >>> model.learn_one("(S (N cars) (V run))", ["motion"])
    >>> model.learn_one("(S (N cats) (V run))", ["animal", "motion"])
    >>> model.predict_one("(S (N cats) (V run))")
    {'animal': True, 'motion': True}
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        steps: int = 10,
        bias: float = 0.0,
        budget: int | None = DEFAULT_BUDGET,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        drift_detector: Any = None,
        prepare: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            kernel,
            C=C,
            steps=steps,
            tube=None,
            bias=bias,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
        )
        self._classes = Classes()
        self._calibrations: list[Calibration] = []

    @property
    def classes(self) -> list[Any]:
        """The labels seen so far, in the order of the outputs of `support`."""
        return list(self._classes.labels)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        view, w = self._preparation.view(x), check_sample_weight(w)
        supports, classes = self._supports, self._classes
        with supports.lock:
            flags = self._checked(y)
            arrival = supports.meet(view)
            if not w or self._budget.is_closed(supports):
                return
            scores = (arrival.margins / supports.unit).tolist()
            for label, score, fit in zip(classes.labels, scores, self._calibrations, strict=True):
                fit.learn([0.0, score], int(flags.get(label, False)), w)
            truth = self._enrol(flags, w)
            for number in truth:
                self._budget.attend(number, self._seen)
            self._update(arrival, truth, w)
            if self._watch is not None:
                said = [number for number, score in enumerate(scores) if score > 0.0]
                loss = len({*said} ^ {*truth}) / max(len({*said, *truth}), 1)
                self._review(Lesson(view, (len(scores), said), truth, loss, w))
            self._finish_step()

    def _update(self, arrival: Arrival, truth: list[int], w: float) -> None:
        targets = np.full(self._supports.n_outputs, -1.0)
        targets[truth] = 1.0
        if missing := len(targets) - len(arrival.margins):
            arrival = arrival._replace(margins=np.pad(arrival.margins, (0, missing)))
        if len(targets):
            rarest = min(truth, key=self._classes.counts.__getitem__, default=-1)
            self._fit(arrival, targets, w, rarest)

    def _claims(self, lesson: Lesson) -> dict[int, bool]:
        """Claim 2n + 1 is that label n applies, and claim 2n that it does not."""
        known, said, truth = lesson.said[0], set(lesson.said[1]), set(lesson.truth)
        return {2 * n + (n in said): (n in said) == (n in truth) for n in range(known)}

    def _stake(self, claim: int, refuting: list[Lesson]) -> tuple[Mask, list[int]]:
        output, applies = divmod(claim, 2)
        return self._supports["targets"][output] == (1.0 if applies else -1.0), [output]

    def _relearn(self, arrival: Arrival, lesson: Lesson) -> None:
        self._update(arrival, lesson.truth, lesson.weight)

    def _checked(self, y: Any) -> dict[Hashable, bool]:
        if isinstance(y, Mapping):
            pairs = list(y.items())
        elif isinstance(y, Set):  # In an order that is the same in every process.
            pairs = [(label, True) for label in sorted(y, key=repr)]
        else:
            pairs = [(label, True) for label in (y if isinstance(y, (list, tuple)) else [y])]
        flags = {}
        for label, flag in pairs:
            if not isinstance(flag, (int, float, np.bool_, np.number)) or flag not in (0, 1):
                raise InputError(f"label {brief(label)} must be True or False, not {brief(flag)}")
            flags[self._classes.check(label)] = bool(flag)
        if len(flags.keys() | self._classes.numbers.keys()) > MAX_CLASSES:
            raise InputError(f"the example's labels would pass the limit of {MAX_CLASSES:,}")
        return flags

    def _enrol(self, flags: dict[Hashable, bool], w: float) -> list[int]:
        """Give each new label an output, and list the outputs that apply."""
        classes = self._classes
        for label, flag in flags.items():
            if label not in classes.numbers:
                self._calibrations.append(Calibration())
                classes.add(label)
                self._supports.add_output()
            classes.counts[classes.numbers[label]] += w * flag
        return sorted(classes.numbers[label] for label, flag in flags.items() if flag)

    def decision_one(self, x: Any) -> dict[Any, float]:
        """The score of each label seen so far. Above 0, it applies."""
        # Another thread may have added a label since the scores were taken.
        return dict(zip(self._classes.labels, self._decide(x).tolist(), strict=False))

    def predict_one(self, x: Any, **kwargs: Any) -> dict[Any, bool]:
        """Whether each label seen so far applies."""
        return {label: score > 0.0 for label, score in self.decision_one(x).items()}

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """For each label seen so far, the calibrated probabilities of False and True."""
        scores = self.decision_one(x).items()
        return {
            label: dict(zip((False, True), fit.probabilities([0.0, score]), strict=True))
            for (label, score), fit in zip(scores, self._calibrations, strict=False)
        }

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a DataFrame for a DataFrame."""
        rows = (self._decide_many(xs, threads) > 0.0).tolist()
        labels = self._classes.labels
        return shaped_like(xs, "DataFrame", [dict(zip(labels, r, strict=False)) for r in rows])

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "classes": self._classes.state(),
            "calibrations": [fit.state() for fit in self._calibrations],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._classes.restore(state["classes"])
        for saved in state["calibrations"]:
            self._calibrations.append(Calibration())
            self._calibrations[-1].restore(saved)
        n_labels, owners = len(self._classes.labels), self._supports["owner"]
        fits = n_labels == self._supports.n_outputs == len(self._calibrations)
        if not fits or ((owners < -1) | (owners >= n_labels)).any():
            raise ValueError("the labels do not fit the supports")
