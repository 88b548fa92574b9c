"""Online support vector regression."""

from __future__ import annotations

from typing import Any

from river import base

from online_tk.engines.coding import NumberCoding
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.learners.base import Supervised
from online_tk.learners.kernel_learner import Watched
from online_tk.learners.parameters import estimator


@estimator
class OnlineSVR(Watched, Supervised, base.Regressor):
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
    >>> from river import metrics
    >>> model, metric = tk.OnlineSVR(tk.kernels.SST()), metrics.MAE()
    >>> for x, kind in tk.datasets.Questions(noise=0).take(500):
    ...     y = 2.0 if kind == "person" else 1.0
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() < 0.25  # It is about 0.23.
    True
    """

    C: float = 4.0
    epsilon: float = 0.1
    steps: int = 10
    bias: float = 1.0

    def new_coding(self) -> NumberCoding:
        return NumberCoding(self.epsilon)

    def rule(self) -> SvmRule:
        return SvmRule(self.C, self.steps, epsilon=float(self.epsilon))

    def predict_one(self, x: Any) -> float:
        """The predicted number, which is 0 before any learning."""
        return self._answer(x, NumberCoding.value)

    def predict_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a Series for a DataFrame."""
        return self._answer_many(X, threads, NumberCoding.value, "Series")
