"""What the regressor, the novelty detector and the multi-label classifier share."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.arrays import Floats
from online_tk.errors import check_count, check_number
from online_tk.kernels.base import Kernel
from online_tk.learners.adaptive import REPAIR_EFFORT
from online_tk.learners.base import KernelLearner
from online_tk.learners.dual import DualSolver
from online_tk.machine.working_set import Arrival


class DualLearner(KernelLearner):
    """A support vector machine whose examples each come with a target for every output."""

    def __init__(
        self, kernel: Kernel | None, *, C: float, steps: int, tube: float | None, **shared: Any
    ) -> None:
        super().__init__(kernel, **shared)
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.steps = check_count("steps", steps, at_least=0)
        self._solver = DualSolver(self._supports, tube)

    def _fit(self, arrival: Arrival, targets: Floats, w: float, owner: int = -1) -> None:
        """Solve for one example, then revisit the old supports that violate most."""
        supports, solver = self._supports, self._solver
        equal = supports.equal_to(arrival.view)
        slot = next((i for i in equal if np.array_equal(supports["targets"][:, i], targets)), None)
        if slot is not None:
            supports["arrived"][slot] = self._seen
        elif solver.is_violated(arrival, targets):
            slot = self._admit(arrival, owner)
        if slot is not None:
            solver.pose(slot, targets, self.C * w)
        solver.improve(slot, self.steps)

    def _repair(self) -> None:
        self._solver.improve(None, REPAIR_EFFORT * self.steps)

    def _decide_many(self, xs: Any, threads: int | None) -> Floats:
        views = self._views(xs)
        with self._supports.lock:
            return self._supports.decide_many(views, threads)
