"""The multi-label support vector machine."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, Self

import numpy as np
from river import base

from online_tk.engines.machine.calibration import Calibration, mixed
from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.state import NO_CLASS, Mask, State
from online_tk.engines.machine.targets import Coding, Outcome, Target
from online_tk.engines.machine.working_set import Arrival
from online_tk.kernels.base import Kernel
from online_tk.learners.base import Learner, check_sample_weight
from online_tk.learners.classes import MAX_CLASSES, Classes
from online_tk.learners.kernel_learner import DEFAULT_BUDGET, KernelLearner
from online_tk.training.relabelling import relabel_machine
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import expect
from online_tk.utils.errors import InputError, brief


class LabelCoding(Coding):
    """The truth is a list of the outputs that apply.

    A prediction is the number of outputs so far and a list of those that it takes to apply. Its
    claim 2n + 1 is that label n applies, and its claim 2n that it does not.
    """

    def __init__(self, classes: Classes) -> None:
        self._classes = classes

    def target(self, truth: list[int], weight: float, n_outputs: int) -> Target:
        values = np.full(n_outputs, -1.0)
        values[truth] = 1.0
        rarest = min(truth, key=self._classes.counts.__getitem__, default=NO_CLASS)
        return Target(values, rarest, weight)

    def classes(self, truth: list[int]) -> list[int]:
        return truth

    def judge(self, scores: Floats, truth: list[int], seen: int) -> tuple[Any, float]:
        applying = np.flatnonzero(scores > 0.0).tolist()
        loss = len({*applying} ^ {*truth}) / max(len({*applying, *truth}), 1)
        return (len(scores), applying), loss

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        known, applying = outcome.predicted
        predicted = set(applying)
        wrong = predicted ^ set(outcome.truth)
        return {2 * n + (n in predicted): n not in wrong for n in range(known)}

    def dispute(self, state: State, claim: int, refuting: list[Outcome]) -> tuple[Mask, list[int]]:
        output, applies = divmod(claim, 2)
        return state.targets[output] == (1.0 if applies else -1.0), [output]

    def check_outcome(self, outcome: Outcome, n_outputs: int) -> None:
        known, applying = outcome.predicted
        expect(type(outcome.truth) is list, "recent label")
        numbers = [known - 1, *applying, *outcome.truth]
        expect(all(type(n) is int and -1 <= n < n_outputs for n in numbers), "recent label")


class BaseMultiLabel(Learner, base.MultiLabelClassifier):
    """A learner with a score and a calibration for each label. A subclass makes both lists."""

    _classes: Classes
    _calibrations: list[Calibration]

    @property
    def classes(self) -> list[Any]:
        """The labels seen so far, in order of arrival, which is that of the model's outputs."""
        return list(self._classes.labels)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        self._step(self._preparation.example(x), y, check_sample_weight(w))

    def correct(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn that `x` has the labels `y`, in place of what the model still holds about it."""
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
            firsts = map(outputs.index, range(len(self._classes.labels)))
            self._calibrations = [self._calibrations[output] for output in firsts]

    def _renumber(self, outputs: list[int]) -> None:
        """Give each output a new number, or `NO_CLASS` to drop it. Equal numbers merge."""
        raise NotImplementedError

    def decision_one(self, x: Any) -> dict[Any, float]:
        """The score of each label seen so far. Above 0, it applies."""
        return self._answer(x, self._by_label)

    def predict_one(self, x: Any, **kwargs: Any) -> dict[Any, bool]:
        """Whether each label seen so far applies."""
        return self._answer(x, self._applying)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """For each label seen so far, the calibrated probabilities of False and True."""
        return self._answer(x, self._probabilities)

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a DataFrame for a DataFrame."""
        return self._answer_many(xs, threads, self._applying, "DataFrame")

    def _by_label(self, values: np.ndarray) -> dict[Any, Any]:
        return dict(zip(self._classes.labels, values.tolist(), strict=True))

    def _applying(self, scores: Floats) -> dict[Any, bool]:
        return self._by_label(scores > 0.0)

    def _probabilities(self, scores: Floats) -> dict[Any, dict[bool, float]]:
        found = {}
        for label, score, fit in zip(self._labels(), scores, self._calibrations, strict=True):
            no, yes = fit.probabilities(np.array([0.0, score])).tolist()
            found[label] = {False: no, True: yes}
        return found

    def _chances(self, scores: Floats) -> dict[Any, float]:
        return {label: both[True] for label, both in self._probabilities(scores).items()}

    def _labels(self) -> list[Any]:
        return self._classes.labels

    def _check_target(self, y: Any) -> dict[Hashable, bool]:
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

    def _count(self, y: dict[Hashable, bool], w: float, scores: Floats) -> tuple[list[int], float]:
        classes = self._classes
        for label, score, fit in zip(classes.labels, scores, self._calibrations, strict=True):
            fit.learn(np.array([0.0, score]), int(y.get(label, False)), w)
        for label, applies in y.items():
            if label not in classes.numbers:
                classes.add(label)
                self._calibrations.append(Calibration())
            classes.counts[classes.numbers[label]] += w * applies
        return sorted(classes.numbers[label] for label, applies in y.items() if applies), w

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        shared = None if start is None else start._classes
        self._classes.combine([model._classes for model in models], shared)
        self._calibrations = [
            mixed(
                (factor, model._calibrations[model._classes.numbers[label]])
                for factor, model in zip(factors, models, strict=True)
                if label in model._classes.numbers
            )
            for label in self._classes.labels
        ]
        super()._combine(models, factors, start)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "classes": self._classes.state(),
            "calibrations": [fit.state() for fit in self._calibrations],
        }

    def _check(self, state: dict[str, Any]) -> None:
        Classes.check_state(state["classes"])
        super()._check(state)
        expect(len(state["calibrations"]) == len(state["classes"]["labels"]), "calibration")
        for fit in state["calibrations"]:
            Calibration.check(fit)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._classes.restore(state["classes"])
        self._calibrations = list(map(Calibration, state["calibrations"]))


class MultiLabelSVM(BaseMultiLabel, KernelLearner):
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
    budget, budget_unit, eviction, half_life, prepare, seed, keep_text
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
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        self._classes = Classes()
        self._calibrations: list[Calibration] = []
        rule = SvmRule(C, steps)
        self.C = rule.C
        self.steps = rule.steps
        super().__init__(
            kernel,
            rule,
            LabelCoding(self._classes),
            bias=bias,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
            keep_text=keep_text,
        )

    def _update(self, arrival: Arrival, truth: list[int], weight: float) -> None:
        while self._machine.supports.n_outputs < len(self._classes.labels):
            self._machine.supports.add_output()
        super()._update(arrival, truth, weight)

    def _renumber(self, outputs: list[int]) -> None:
        relabel_machine(self._machine, outputs, drop_owned=False)

    def _label_at(self, slot: int) -> list[Any]:
        applying = np.flatnonzero(self._machine.supports.state.targets[:, slot] > 0.0)
        return [self._classes.labels[output] for output in applying]
