"""The online support vector machine."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.errors import check_count, check_number
from online_tk.kernels.base import Kernel
from online_tk.learners.adaptive import REPAIR_EFFORT
from online_tk.learners.base import DEFAULT_BUDGET
from online_tk.learners.batch import BatchTraining
from online_tk.learners.classifier import KernelClassifier
from online_tk.learners.dual import DualSolver
from online_tk.machine.working_set import Arrival


class OnlineSVM(BatchTraining, KernelClassifier):
    """A soft-margin SVM, each class against the rest, trained in one pass within a budget.

    Each example gets an exact step on its own dual variables. Then the supports that now violate
    their margins most get steps too, which is what brings one pass level with batch training. When
    the budget is full, the support that will be missed least hands its weight to those most like
    it, and goes.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels. By default `PTK(leaf_weight=5)`.
    C
        The cost of an error: a dual variable is at most `C * w * class weight`.
    steps
        How many steps on old supports follow each example.
    bias
        A constant added to the kernel, which gives each class an intercept. 0 for none.
    class_weight
        A dict from labels to the cost of an error on them, or "balanced" to weight each class by
        the inverse of its running frequency.
    budget
        The most that is kept, over all classes together. None keeps every support.
    budget_unit
        What the budget counts: "examples", "nodes" of the DAG, or "bytes".
    eviction
        What happens when the budget is full: "projection", or dropping the "weakest", the "oldest"
        or a "random" support, or "stop" learning.
    half_life
        After this many examples, what an example taught counts half. None never forgets.
    drift_detector
        Any River drift detector. A copy of it sees each prediction as 1 for a mistake or else 0.
        On an alarm the model sheds the supports that recent examples contradict.
    prepare
        What turns raw input into an example: a transformer, a function, or a list of them. It is
        saved with the model, and is not itself trained.
    seed
        For random eviction.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.OnlineSVM()
    >>> model.learn_one("(S (WH who) (V wrote))", "person")
    >>> model.learn_one("(S (WH where) (V lies))", "place")
    >>> model.predict_one("(S (WH who) (V won))")
    'person'
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        steps: int = 10,
        bias: float = 0.0,
        class_weight: Any = None,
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
            bias=bias,
            class_weight=class_weight,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
        )
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.steps = check_count("steps", steps, at_least=0)
        self._solver = DualSolver(self._supports)

    def _update(self, arrival: Arrival, truth: int, weight: float) -> None:
        solver = self._solver
        targets = np.empty(self._supports.n_outputs)
        targets.fill(-1.0)
        targets[truth] = 1.0
        slot = self._equal_support(arrival, truth)
        if slot is None and weight and solver.is_violated(arrival, targets):
            slot = self._admit(arrival, truth)
        if slot is not None:
            solver.pose(slot, targets, self.C * weight)
        solver.improve(slot, self.steps)

    def _repair(self) -> None:
        self._solver.improve(None, REPAIR_EFFORT * self.steps)
