"""What an estimator tells its machine about the outputs that it wants."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.machine.example import Example
from online_tk.engines.machine.state import NO_CLASS, Mask, State
from online_tk.utils.arrays import Floats


class Target(NamedTuple):
    values: Floats  # For each output: ±1, or a number to regress on.
    owner: int  # The class that the example counts as under a budget.
    weight: float  # An error on it costs this many times the usual.


class Outcome(NamedTuple):
    """A recent example, and what the model predicted before learning it."""

    example: Example
    predicted: Any
    truth: Any
    loss: float  # From 0 for right to 1 for wrong.
    weight: float


class Coding:
    """How an example's truth, such as the number of its class, becomes a `Target`.

    This one wants a single output to reach 1. A learner that takes a drift detector also says
    what its predictions claim: a claim, such as "this is of class 3", is known by a number.
    """

    def target(self, truth: Any, weight: float, n_outputs: int) -> Target:
        return Target(np.ones(1), NO_CLASS, weight)

    def classes(self, truth: Any) -> list[int]:
        """The classes that the example belongs to."""
        return []

    def judge(self, scores: Floats, truth: Any, seen: int) -> tuple[Any, float]:
        """What these scores predict, and the loss that a drift detector sees."""
        raise NotImplementedError

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        """What the prediction claimed, and whether each claim held."""
        raise NotImplementedError

    def dispute(self, state: State, claim: int, refuting: list[Outcome]) -> tuple[Mask, list[int]]:
        """The supports that back a claim, and the outputs in dispute, with its own first."""
        raise NotImplementedError

    def unlabelled(self, state: State) -> Mask:
        """The supports of which nothing is known any more, after an earlier drift."""
        return np.zeros(len(state.keys), bool)

    def check_outcome(self, outcome: Outcome, n_outputs: int) -> None:
        """Refuse a saved outcome whose prediction or truth is impossible."""
        raise NotImplementedError
