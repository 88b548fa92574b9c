"""The kernel perceptron."""

from __future__ import annotations

from typing import Any

from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.rules.perceptron import PerceptronRule
from online_tk.kernels.base import Kernel
from online_tk.learners.classes import ClassWeight
from online_tk.learners.kernel_classifier import KernelClassifier
from online_tk.learners.kernel_learner import DEFAULT_BUDGET


class KernelPerceptron(KernelClassifier):
    """The multiclass perceptron in the dual: each mistake becomes a support.

    On a mistake the example counts for its class and against the class that beat it. The averaged
    form (Freund and Schapire) learns in the same way, but predicts with the mean of all the
    perceptrons so far, which is much steadier.

    Parameters
    ----------
    kernel
        Any kernel. By default, that of `OnlineSVM`.
    average
        Whether to predict with the averaged weights.
    bias
        A constant added to the kernel, which gives each class an intercept. 0 for none.
    class_weight
        A dict from labels to the cost of an error on them, or "balanced" to weight each class by
        the inverse of its running frequency.
    budget, budget_unit, eviction, half_life, drift_detector, prepare, seed, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Freund and Schapire, 1999. Large margin classification using the perceptron algorithm.
    Aiolli, Da San Martino, Sperduti and Moschitti, 2006. Fast on-line kernel learning for trees.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.KernelPerceptron(tk.kernels.SST())
    >>> model.learn_one("(S (WH who) (V wrote))", "person")
    >>> model.learn_one("(S (WH where) (V lies))", "place")
    >>> model.learn_one("(S (WH who) (V sang))", "person")
    >>> model.predict_one("(S (WH who) (V won))")
    'person'
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        average: bool = True,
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
        super().__init__(
            kernel,
            PerceptronRule(average, half_life),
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
        self.average = average
