"""What an update rule provides."""

from __future__ import annotations

import abc
from typing import Generic, TypeVar

import numpy as np

from online_tk.engines.coding import Target
from online_tk.engines.machine.state import NO_EXTRAS, Mask, State
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import Stateful

_SETTLING = 10  # About how many later supports it takes to make up for one.

# What a rule learns from: an `Arrival` and a `Target`, or for ranking a group and its pairs.
A = TypeVar("A")
T = TypeVar("T")


class Rule(Stateful, abc.ABC, Generic[A, T]):
    """One way to change the weights for an example. Only `update` has no default.

    The machine does the rest: the budget, forgetting, drift and saving.
    """

    #: The optional arrays of the `State` that the rule uses.
    extras = NO_EXTRAS
    #: Whether the rule goes back to its supports by itself.
    revisits = False
    #: 0 once the recent examples can no longer be taken out whole, and learned again.
    can_rewind = 1

    @abc.abstractmethod
    def update(self, supports: WorkingSet, arrival: A, target: T) -> None:
        """Learn from one example. The budget is enforced afterwards."""

    def update_again(
        self: Rule[Arrival, Target], supports: WorkingSet, arrival: Arrival, target: Target
    ) -> None:
        """Learn from an example of a class, in a later pass over the same corpus."""
        supports.find(arrival.example.view, target.owner)
        self.update(supports, arrival, target)

    def finish(self, supports: WorkingSet, decay: float) -> None:
        """End a step, once supports have been evicted and the weights multiplied by `decay`."""
        return

    def shed(
        self, supports: WorkingSet, outputs: list[int], stale: Mask, old: Mask, share: float
    ) -> None:
        """Take away the `stale` supports' weights for the outputs in dispute.

        The other `old` supports may have absorbed weight from evicted ones of any kind. For the
        first output they lose the `share` of its supports that was contradicted.
        """
        for values in supports.used.coefficients():
            if len(values):
                values[outputs[0], old] *= 1.0 - share
                values[np.ix_(np.array(outputs), np.flatnonzero(stale))] = 0.0

    def repair(self, supports: WorkingSet) -> None:
        """Bring the rule's own state into line, after weights have been taken away."""
        return

    def withdraw(self, supports: WorkingSet, slot: int) -> None:
        """Take a support out, with the weight that it was given for its own example.

        It moved all scores, as most trees are a little alike, and later supports made up for that.
        A rule that never revisits them cannot undo it, so the most alike share its weight.
        """
        numbers = np.array([example.number for example in supports.examples])
        if (later := numbers > numbers[slot]).any():
            shares = later * supports.cosines(supports.examples[slot].view).clip(0) ** 5
            shares *= later.sum() / (later.sum() + _SETTLING) / (shares.sum() or 1.0)
            for values in filter(len, supports.used.coefficients()):
                values += values[:, [slot]] * shares
        supports.drop(slot)

    def mend(self, supports: WorkingSet) -> None:
        """Take a few steps, after a support has been withdrawn."""
        return

    def rewind(self, supports: WorkingSet, n_steps: int, age: int) -> None:
        """Get ready to take the latest steps again, of which the first has this age."""
        return

    def restart(self) -> None:
        """Drop whatever refers to slots, as supports have been replaced or taken out."""
        return

    def scale(self, state: State, factor: float) -> None:
        """Multiply a model's function by a factor, on the way to merging it with others."""
        for values in state.coefficients():
            values *= factor

    def check(self, size: int) -> None:
        """Raise ValueError if the state that was restored does not suit so many supports."""
        return


def rival_of(scores: Floats, truth: int) -> tuple[int | None, float]:
    """The best-scoring wrong class, if there is another, and the true class's lead over it."""
    others = scores.tolist()
    own = others[truth]
    if len(others) == 1:
        return None, own
    others[truth] = -np.inf
    best = max(others)
    return others.index(best), own - best


def for_and_against(n_outputs: int, truth: int, rival: int | None, step: float) -> Floats:
    """A change of weights that adds a step to the true class and takes it from its rival."""
    changes = np.zeros(n_outputs)
    changes[truth] = step
    if rival is not None:
        changes[rival] = -step
    return changes
