"""How a label becomes targets for an engine's outputs, and their scores become an answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, Stateful, expect, within
from online_tk.utils.errors import InputError, brief, check_number

NO_CLASS = -1
MAX_TARGET = 1e15

# For a drift detector, a mistake is a miss of more than this many usual ones.
_MISTAKE = 2.0
_MEMORY = 500  # The number of examples over which the usual miss is taken.


class Target(NamedTuple):
    values: Floats  # For each output: ±1, or a number to regress on.
    owner: int  # The class that the example counts as under a budget.
    weight: float  # An error on it costs this many times the usual.


class Outcome(NamedTuple):
    """What the model predicted for a recent example, before learning it."""

    number: int
    predicted: Any
    truth: Any
    loss: float  # From 0 for right to 1 for wrong.


class Coding(Stateful):
    """Turns a label into a *truth*, such as the number of its class, and that into a `Target`.

    This one has no labels, and wants a single output to reach 1.
    """

    task: ClassVar[str] = "novelty"
    competes: ClassVar[bool] = False  # Whether each example has just one of the outputs.

    def __init__(self) -> None:
        self.labels: list[Any] = [None]  # One for each output.
        self.counts: list[float] = []  # The weight of each label's examples, if there are labels.

    # Learning.

    def check(self, y: Any) -> Any:
        """The label in a form that later changes to `y` cannot reach, if it can be learned."""
        return y

    def count(self, y: Any, w: float) -> tuple[Any, float]:
        """Take note of a checked label. Give its truth, and what an error on it costs."""
        return y, w

    def recount(self, y: Any, w: float) -> tuple[Any, float] | None:
        """The same for an example of a later pass, unless its label has not been counted."""
        return None

    def uncount(self, truth: Any, w: float) -> None:
        return

    def calibrate(self, scores: Floats, truth: Any, w: float) -> None:
        """Learn from the scores that an example had before it was learned."""
        return

    def target(self, truth: Any, cost: float) -> Target:
        return Target(np.ones(1), NO_CLASS, cost)

    def classes(self, truth: Any) -> list[int]:
        """The outputs that apply to an example."""
        return []

    # Answering.

    def label_of(self, truth: Any) -> Any:
        return truth

    def value(self, scores: Floats) -> float:
        """The score, where there is one output."""
        return scores.item(0)

    def chances(self, scores: Floats) -> dict[Any, float]:
        """The probability of each label, if there are labels."""
        return {}

    def output_of(self, label: Any) -> int:
        if label in self.labels:
            return self.labels.index(label)
        if self.labels == [None]:
            raise InputError(f"this model has no labels, so give none: not {brief(label)}")
        known = (
            f"its labels are {brief(self.labels)}" if self.labels else "it has learned nothing yet"
        )
        if label is None:
            raise InputError(f"name one of the model's labels; {known}")
        raise InputError(f"the model has no label {brief(label)}; {known}")

    # Drift. A prediction makes claims: 2n + 1 is that output n applies, and 2n that it does not.

    def judge(self, scores: Floats, truth: Any) -> tuple[Any, float]:
        """What these scores predict, and the loss that a drift detector sees."""
        raise NotImplementedError

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        """What the prediction claimed, and whether each claim held."""
        raise NotImplementedError

    def rivals(
        self, claim: int, outcomes: list[Outcome], meanwhile: list[Outcome]
    ) -> list[int] | None:
        """The outputs that a failing claim's examples now have, or None if that is only noise.

        `meanwhile` has those examples and all the others since the first of them.
        """
        return []

    def concerns(self, truth: Any, output: int) -> bool:
        """Whether a label is out of date once an output has changed its meaning."""
        return True

    # Changes to the whole.

    def renumbered(self, truth: Any, outputs: Sequence[int]) -> Any:
        return truth

    def merge(self, parts: Sequence[tuple[Self, float, int]]) -> None:
        """Add up others, each with the factor of its scores and the times that its counts count."""
        return

    def check_truth(self, truth: Any) -> None:
        """Raise ValueError for a truth, in a saved state, that no example could have."""
        expect(truth is None, "label")

    def check_predicted(self, predicted: Any) -> None:
        self.check_truth(predicted)


class NumberCoding(Coding):
    """The truth is a number. A prediction claims only to be about as good as usual."""

    task = "regression"
    FIELDS: ClassVar = {"usual_miss": (0, LARGE), "judged": (0, _MEMORY)}

    def __init__(self, epsilon: float) -> None:
        super().__init__()
        self.epsilon = check_number("epsilon", epsilon, at_least=0, at_most=MAX_TARGET)
        self.usual_miss = 0.0
        self.judged = 0

    def check(self, y: Any) -> float:
        return check_number("the target y", y, at_least=-MAX_TARGET, at_most=MAX_TARGET)

    def target(self, truth: float, cost: float) -> Target:
        return Target(np.array([truth]), NO_CLASS, cost)

    def judge(self, scores: Floats, truth: float) -> tuple[float, float]:
        miss = abs(truth - scores.item(0))
        mistake = miss > self.epsilon + _MISTAKE * self.usual_miss
        self.judged = min(self.judged + 1, _MEMORY)
        self.usual_miss += (miss - self.usual_miss) / self.judged
        return scores.item(0), float(mistake)

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        return {1: not outcome.loss}

    def check_truth(self, truth: Any) -> None:
        within(float(truth), -LARGE, LARGE, "target")
