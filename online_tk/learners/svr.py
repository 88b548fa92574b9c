"""Online support vector regression."""

from __future__ import annotations

from typing import Any

import numpy as np
from river import base

from online_tk.errors import check_number
from online_tk.kernels.base import Kernel
from online_tk.learners.adaptive import AdaptiveLearner, Mask
from online_tk.learners.base import DEFAULT_BUDGET, check_sample_weight, shaped_like
from online_tk.learners.dual_learner import DualLearner
from online_tk.learners.watch import Lesson
from online_tk.machine.working_set import Arrival

MAX_TARGET = 1e15
# For a drift detector, a mistake is a miss of more than this many usual ones.
_MISTAKE = 2.0
_MEMORY = 500  # The number of examples over which the usual miss is taken.


class OnlineSVR(DualLearner, AdaptiveLearner, base.Regressor):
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
    budget, budget_unit, eviction, half_life, prepare, seed
        As for `OnlineSVM`.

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
        drift_detector: Any = None,
        prepare: Any = None,
        seed: int | None = None,
    ) -> None:
        self.epsilon = check_number("epsilon", epsilon, at_least=0, at_most=MAX_TARGET)
        super().__init__(
            kernel,
            C=C,
            steps=steps,
            tube=self.epsilon,
            bias=bias,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
        )
        self._supports.add_output()
        self._usual_miss = 0.0

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        view, w = self._preparation.view(x), check_sample_weight(w)
        y = check_number("the target y", y, at_least=-MAX_TARGET, at_most=MAX_TARGET)
        supports = self._supports
        with supports.lock:
            arrival = supports.meet(view)
            if not w or self._budget.is_closed(supports):
                return
            said = float(arrival.margins[0]) / supports.unit
            self._fit(arrival, np.array([y]), w)
            if self._watch is not None:
                self._review(Lesson(view, said, y, self._loss(abs(y - said)), w))
            self._finish_step()

    def _loss(self, miss: float) -> float:
        mistake = miss > self.epsilon + _MISTAKE * self._usual_miss
        self._usual_miss += (miss - self._usual_miss) / min(self._seen + 1, _MEMORY)
        return float(mistake)

    def _claims(self, lesson: Lesson) -> dict[int, bool]:
        return {0: not lesson.loss}

    def _stake(self, claim: int, refuting: list[Lesson]) -> tuple[Mask, list[int]]:
        return np.ones(self._supports.size, bool), [0]

    def _relearn(self, arrival: Arrival, lesson: Lesson) -> None:
        self._fit(arrival, np.array([lesson.truth]), lesson.weight)

    def predict_one(self, x: Any) -> float:
        """The predicted number, which is 0 before any learning."""
        return float(self._decide(x)[0])

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a Series for a DataFrame."""
        return shaped_like(xs, "Series", self._decide_many(xs, threads)[:, 0].tolist())

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"usual_miss": self._usual_miss}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._usual_miss = float(state["usual_miss"])
