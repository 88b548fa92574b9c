"""The passive-aggressive learner."""

from __future__ import annotations

from typing import Any

from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.rules.passive_aggressive import PassiveAggressiveRule
from online_tk.kernels.base import Kernel
from online_tk.learners.classes import ClassWeight
from online_tk.learners.kernel_classifier import KernelClassifier
from online_tk.learners.kernel_learner import DEFAULT_BUDGET


class PassiveAggressive(KernelClassifier):
    """The multiclass PA-I learner of Crammer and others.

    It makes the smallest change that puts the true class 1 ahead of its best rival, with no weight
    larger than `C`. It never returns to an old support.

    Parameters
    ----------
    kernel
        Any kernel. By default, that of `OnlineSVM`.
    C
        The most weight that one example may get. Lower it for noisy labels.
    bias
        A constant added to the kernel, which gives each class an intercept. 0 for none.
    class_weight
        A dict from labels to the cost of an error on them, or "balanced" to weight each class by
        the inverse of its running frequency.
    budget, budget_unit, eviction, half_life, drift_detector, prepare, seed, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006. Online passive-aggressive algorithms.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.PassiveAggressive(tk.kernels.SST())
    >>> model.learn_one("(S (WH who) (V wrote))", "person")
    >>> model.learn_one("(S (WH where) (V lies))", "place")
    >>> scores = model.decision_one("(S (WH where) (V lies))")
    >>> round(scores["place"] - scores["person"], 6)
    1.0
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 1.0,
        bias: float = 0.0,
        class_weight: ClassWeight = None,
        budget: int | None = DEFAULT_BUDGET,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        rule = PassiveAggressiveRule(C)
        self.C = rule.C
        super().__init__(
            kernel,
            rule,
            bias=bias,
            class_weight=class_weight,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
            keep_text=keep_text,
        )
