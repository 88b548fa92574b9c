"""Online support vector regression."""

from __future__ import annotations

from typing import Any

import numpy as np
from river import base

from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.state import NO_CLASS, Mask, State
from online_tk.engines.machine.targets import Coding, Outcome, Target
from online_tk.kernels.base import Kernel
from online_tk.learners.base import check_sample_weight
from online_tk.learners.kernel_learner import DEFAULT_BUDGET, KernelLearner
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, within
from online_tk.utils.errors import check_number

MAX_TARGET = 1e15
# For a drift detector, a mistake is a miss of more than this many usual ones.
_MISTAKE = 2.0
_MEMORY = 500  # The number of examples over which the usual miss is taken.


class _Regression(Coding):
    """The truth is a number. A prediction claims only to be about as good as usual."""

    def __init__(self, epsilon: float) -> None:
        self._epsilon = epsilon
        self.usual_miss = 0.0

    def target(self, truth: float, weight: float, n_outputs: int) -> Target:
        return Target(np.array([truth]), NO_CLASS, weight)

    def judge(self, scores: Floats, truth: float, seen: int) -> tuple[float, float]:
        miss = abs(truth - scores.item(0))
        mistake = miss > self._epsilon + _MISTAKE * self.usual_miss
        self.usual_miss += (miss - self.usual_miss) / min(seen + 1, _MEMORY)
        return scores.item(0), float(mistake)

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        return {0: not outcome.loss}

    def dispute(self, state: State, claim: int, refuting: list[Outcome]) -> tuple[Mask, list[int]]:
        return np.ones(len(state.keys), bool), [0]

    def check_outcome(self, outcome: Outcome, n_outputs: int) -> None:
        within([outcome.predicted, outcome.truth], -LARGE, LARGE, "recent example")


class OnlineSVR(KernelLearner, base.Regressor):
    """Support vector regression in one pass, within a budget.

    It minimises the ε-insensitive loss with the steps of `OnlineSVM`. The defaults suit targets
    that vary by about 1. For others scale `C` and `epsilon` with them, or wrap the model in River's
    `preprocessing.TargetStandardScaler`.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels. By default, that of `OnlineSVM`.
    C
        The cost of each unit of error: a dual variable is within ±`C * w`.
    epsilon
        An error up to this size costs nothing, and makes no support.
    steps
        How many steps on old supports follow each example.
    bias
        A constant added to the kernel, which gives the function an intercept. 0 for none.
    drift_detector
        As for `OnlineSVM`. A mistake is an error of more than `epsilon` plus twice the usual one.
    budget, budget_unit, eviction, half_life, prepare, seed, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Smola and Schölkopf, 2004. A tutorial on support vector regression.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.OnlineSVR(tk.kernels.SST(), epsilon=0.01)
    >>> model.learn_one("(S (N food) (A great))", 2.0)
    >>> model.learn_one("(S (N food) (A awful))", 1.0)
    >>> round(model.predict_one("(S (N food) (A great))"), 1)
    2.0
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        epsilon: float = 0.1,
        steps: int = 10,
        bias: float = 1.0,
        budget: int | None = DEFAULT_BUDGET,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        self.epsilon = check_number("epsilon", epsilon, at_least=0, at_most=MAX_TARGET)
        self._coding = _Regression(self.epsilon)
        rule = SvmRule(C, steps, epsilon=self.epsilon)
        self.C = rule.C
        self.steps = rule.steps
        super().__init__(
            kernel,
            rule,
            self._coding,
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
        self._machine.supports.add_output()

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        self._step(self._preparation.example(x), y, check_sample_weight(w))

    def correct(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn that `x` has the target `y`, in place of what the model still holds about it."""
        self._correct(self._preparation.example(x), y, check_sample_weight(w))

    def predict_one(self, x: Any) -> float:
        """The predicted number, which is 0 before any learning."""
        return self._answer(x, np.ndarray.item)

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a Series for a DataFrame."""
        return self._answer_many(xs, threads, np.ndarray.item, "Series")

    def _label_at(self, slot: int) -> float:
        return self._machine.supports.state.targets.item(0, slot)

    def _check_target(self, y: Any) -> float:
        return check_number("the target y", y, at_least=-MAX_TARGET, at_most=MAX_TARGET)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"usual_miss": self._coding.usual_miss}

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        within(state["usual_miss"], 0, LARGE, "usual_miss")

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._coding.usual_miss = float(state["usual_miss"])
