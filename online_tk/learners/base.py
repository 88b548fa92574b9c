"""What every learner shares: its supports, its budget, forgetting, and its saved state."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
from river import base

from online_tk.arrays import Floats
from online_tk.errors import InputError, brief, check_number
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.kernels.tree import PTK
from online_tk.learners.explaining import Explaining
from online_tk.learners.preparation import Preparation
from online_tk.learners.watch import Watch
from online_tk.machine.budget import Budget
from online_tk.machine.support_set import SupportView, check_kernel
from online_tk.machine.working_set import Arrival, WorkingSet

DEFAULT_BUDGET = 2000
MAX_SAMPLE_WEIGHT = 1e12
# Under a half-life, a support goes once it has faded to this part of the strongest.
_FADED = 1e-4


def default_kernel() -> Kernel:
    return PTK(leaf_weight=5.0)


class KernelLearner(Explaining, base.Estimator):
    """A function f(x) = Σ weight · (K(x, support) + bias), learned one example at a time.

    A subclass's `learn_one` checks its arguments, takes `_supports.lock`, calls `_supports.meet`,
    and only then changes anything; it ends with `_finish_step`.
    """

    def __init__(
        self,
        kernel: Kernel | None,
        *,
        bias: float,
        budget: int | None,
        budget_unit: str,
        eviction: str,
        half_life: float | None,
        prepare: Any,
        seed: int | None,
        drift_detector: Any = None,
    ) -> None:
        self.kernel = kernel
        self.bias = bias
        self.budget = budget
        self.budget_unit = budget_unit
        self.eviction = eviction
        self.half_life = half_life
        self.drift_detector = drift_detector
        self.prepare = prepare
        self.seed = seed
        if half_life is not None:
            check_number("half_life", half_life, at_least=1)
        self._kernel = default_kernel() if kernel is None else check_kernel(kernel)
        self._preparation = Preparation(prepare, self._kernel)
        self._budget = Budget(budget, budget_unit, eviction, seed)
        bias = check_number("bias", bias, at_least=0, at_most=1e12)
        self._supports = WorkingSet(self._kernel, bias, self._budget.cache())
        self._budget.attach(self._supports)
        self._watch = None if drift_detector is None else Watch(drift_detector)
        self._seen = 0

    @property
    def support(self) -> SupportView:
        """The supports and their weights, read-only. Its scores leave out the bias."""
        return SupportView(self._supports)

    @property
    def drift_alarms(self) -> int:
        """How many alarms the `drift_detector` has raised. Without one, 0."""
        return 0 if self._watch is None else self._watch.alarms

    def _decide(self, x: Any) -> Floats:
        view = self._preparation.view(x)
        with self._supports.lock:
            return self._supports.decide(view)

    def _views(self, xs: Any) -> list[View]:
        """The views of a list of examples, or of a DataFrame's rows."""
        if is_frame(xs):
            xs = xs.to_dict("records")
        if isinstance(xs, (str, dict)) or not isinstance(xs, Iterable):
            raise InputError(f"expected a list of examples or a DataFrame, found {brief(xs)}")
        return self._preparation.views(list(xs))

    def _admit(self, arrival: Arrival, owner: int = -1) -> int:
        return self._budget.admit(self._supports, arrival, owner, self._seen)

    def _finish_step(self) -> None:
        self._seen += 1
        self._budget.enforce(self._supports)
        if self.half_life is not None:
            self._supports.decay(0.5 ** (1.0 / self.half_life))
            if self._supports.size and self._seen % max(1, int(self.half_life) // 8) == 0:
                self._drop_faded()

    def _drop_faded(self) -> None:
        supports = self._supports
        sizes = np.max([np.abs(supports[name]).max(axis=0) for name in supports.linear], axis=0)
        sizes *= np.sqrt(supports["diagonal"])
        for slot in np.flatnonzero(sizes <= _FADED * sizes.max())[::-1].tolist():
            supports.drop(slot)

    def _arguments(self) -> dict[str, Any]:
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        return {name: getattr(self, name) for name in names}

    def _state(self) -> dict[str, Any]:
        """All that was learned, as plain values, arrays and trees. The caller holds the lock."""
        return {
            "supports": self._supports.state(),
            "budget": self._budget.state(),
            "seen": self._seen,
            "watch": None if self._watch is None else self._watch.state(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        """Take on a `_state`, in a learner that is newly built with the same arguments."""
        self._supports.restore(state["supports"])
        self._budget.restore(state["budget"])
        self._seen = int(state["seen"])
        if self._watch is not None:
            self._watch.restore(state["watch"])

    def __getstate__(self) -> dict[str, Any]:
        with self._supports.lock:
            detector = None if self._watch is None else copy.deepcopy(self._watch.detector)
            return {"arguments": self._arguments(), "state": self._state(), "detector": detector}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["arguments"])
        self._restore(state["state"])
        if self._watch is not None:  # Unlike a model file, a pickle can hold its window.
            self._watch.detector = state["detector"]

    @classmethod
    def _unit_test_params(cls) -> Any:
        from online_tk.kernels import RBF

        yield {"kernel": RBF(gamma=0.1), "budget": 50}


def check_sample_weight(w: Any) -> float:
    if type(w) is float and 0.0 <= w <= MAX_SAMPLE_WEIGHT:
        return w
    return check_number("the sample weight w", w, at_least=0, at_most=MAX_SAMPLE_WEIGHT)


def shaped_like(xs: Any, kind: str, results: list[Any]) -> Any:
    """The results as they are, or as a pandas `kind` if the examples came in a DataFrame."""
    if not is_frame(xs):
        return results
    import pandas

    return getattr(pandas, kind)(results, index=xs.index)


def is_frame(xs: object) -> bool:
    """Whether this is a pandas DataFrame, found without importing pandas."""
    return any(cls.__name__ == "DataFrame" for cls in type(xs).__mro__) and hasattr(xs, "index")
