"""The kernel perceptron."""

from __future__ import annotations

from typing import Any

from online_tk.kernels.base import Kernel
from online_tk.learners.base import DEFAULT_BUDGET
from online_tk.learners.classifier import KernelClassifier, rival_of
from online_tk.machine.working_set import Arrival

_FADED_LEAD = 1e-3
# Under a half-life the mean is of the last perceptrons, over about this part of it. A longer mean
# would let an example in only when it has already faded.
_AVERAGED_PART = 0.25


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
    budget, budget_unit, eviction, half_life, drift_detector, prepare, seed
        As for `OnlineSVM`.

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
        self.average = average
        if average:  # The support set's weights are the mean; the perceptron's own are beside them.
            self._supports.define("current", per_output=True)
            self._supports.linear.append("current")
            self._supports.scaled.append("current")
        self._averaged = 0.0  # How many perceptrons the mean is of.

    def _update(self, arrival: Arrival, truth: int, weight: float) -> None:
        supports, own = self._supports, "current" if self.average else "weights"
        rival, lead = rival_of(supports.weigh(own, arrival.row), truth)
        # Weights that only ever fade would underflow, so a lead that has faded counts as none.
        least = 0.0 if self.half_life is None else _FADED_LEAD * weight * float(arrival.row[-1])
        if lead <= least * supports.unit and weight and arrival.row[-1]:
            slot = self._support_for(arrival, truth)
            supports[own][truth, slot] += weight * supports.unit
            if rival >= 0:
                supports[own][rival, slot] -= weight * supports.unit
            supports.touch()
        if self.average:
            self._average()

    def _average(self) -> None:
        supports = self._supports
        self._averaged += 1.0
        if self.half_life is not None:
            self._averaged = min(self._averaged, max(_AVERAGED_PART * self.half_life, 1.0))
        mean = supports["weights"]
        mean += (supports["current"] - mean) / self._averaged
        supports.touch()

    def _repair(self) -> None:
        """Go on from what is left of the mean, and average only the perceptrons that follow."""
        if self.average:
            self._supports["current"][...] = self._supports["weights"]
            self._averaged = 0.0

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"averaged": self._averaged}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._averaged = float(state["averaged"])
