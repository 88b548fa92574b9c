"""The one-class support vector machine."""

from __future__ import annotations

from typing import Any

from river import base

from online_tk.engines.coding import Coding
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.learners.base import check_sample_weight
from online_tk.learners.kernel_learner import KernelLearner
from online_tk.learners.parameters import estimator
from online_tk.utils.arrays import Floats


@estimator
class OneClassSVM(KernelLearner, base.AnomalyDetector):
    """A detector of trees unlike any that it has learned. `NoveltyDetector` is more accurate.

    It finds the smallest function f that reaches 1 on the examples, at a cost of `C` for each unit
    that one falls short. This is the machine of Schölkopf and others with its offset fixed at 1, so
    `C` stands in for their ν. The score is 1 − f(x): about 0 or less for a familiar tree, and 1 for
    one that has nothing in common with any support. River's `anomaly.QuantileFilter` turns scores
    into alarms at a chosen rate.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels, best a normalised one. By default, that of `OnlineSVM`.
    C
        The most weight that one example may get, times its `w`. At 1 or more, a tree is familiar
        once it has been seen; lower it if the stream itself holds anomalies.
    steps
        How many steps on old supports follow each example.
    budget, budget_unit, eviction, half_life, prepare, seed, keep_text
        As for `OnlineSVM`. With a `half_life`, what has not come for long is new again.

    References
    ----------
    Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001. Estimating the support of a
    high-dimensional distribution.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.OneClassSVM(tk.kernels.SST())
    >>> for verb in ["wrote", "sang", "won"]:
    ...     model.learn_one(f"(S (WH who) (V {verb}))")
    >>> model.score_one("(S (WH who) (V ran))") < model.score_one("(NP (D a) (N cat))") == 1.0
    True
    """

    C: float = 1.0
    steps: int = 10

    def rule(self) -> SvmRule:
        return SvmRule(self.C, self.steps)

    def learn_one(self, x: Any, *, w: float = 1.0) -> None:
        """Learn that an example is normal. It counts `w` times; `w=0` changes nothing."""
        self.learn_example(self.reader.example(x), None, check_sample_weight(w))

    def score_one(self, x: Any) -> float:
        """How unlike the learned examples this one is: the higher, the stranger."""
        return self._answer(x, _shortfall)

    def score_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`score_one` on every core: a list for a list, a Series for a DataFrame."""
        return self._answer_many(X, threads, _shortfall, "Series")


def _shortfall(coding: Coding, scores: Floats) -> float:
    return 1.0 - coding.value(scores)
