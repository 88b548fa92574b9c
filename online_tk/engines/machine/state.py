"""The numbers that are kept for each support, as arrays that compiled code takes as they are."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.coding import NO_CLASS
from online_tk.jit.bare import opener
from online_tk.jit.compiled import lean_helper
from online_tk.utils.arrays import Floats, Ints

Mask = NDArray[np.bool_]


class Extras(NamedTuple):
    """Which of the optional arrays an update rule needs."""

    current: bool = False
    duals: bool = False  # With their targets and costs.
    margins: bool = False


NO_EXTRAS = Extras()


class State(NamedTuple):
    """The last axis of each array is the support's slot.

    The arrays from `weights` on have a row for each output, or no rows if the rule has no use for
    them.
    """

    keys: Ints  # A support's key never changes, while its slot does.
    owners: Ints  # Its class.
    arrivals: Ints  # The step at which it last came.
    diagonal: Floats  # K(x, x) + bias.
    novelty: Floats  # About the part of ‖φ(x)‖² that the other supports cannot stand in for.
    costs: Floats  # The bound on its dual variables.
    weights: Floats  # Those that predictions use.
    current: Floats  # The rule's own weights, if `weights` is their average.
    duals: Floats  # The part of the weights that is the support's own, and not from evicted ones.
    targets: Floats
    margins: Floats  # The function's value at the support.

    def take(self, slots: Ints | slice) -> State:
        """Some supports: a view for a slice, and a copy for an array of slots."""
        return State._make(values[..., slots] for values in self)

    def join(self, other: State) -> State:
        return State._make(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True))

    def coefficients(self) -> tuple[Floats, Floats]:
        """The arrays that multiply the supports' feature vectors."""
        return self.weights, self.current

    def decaying(self) -> tuple[Floats, ...]:
        """The arrays that forgetting shrinks."""
        return self.weights, self.current, self.duals, self.margins, self.costs

    def assign(self, other: State) -> None:
        """Write another state into the first slots and outputs."""
        for values, new in zip(self, other, strict=True):
            values[tuple(map(slice, new.shape))] = new


def new_state(extras: Extras, n_outputs: int, size: int) -> State:
    """Supports with no weight. Each is a negative example for any output that comes later."""
    return State(
        keys=np.arange(size, dtype=np.int64),
        owners=np.full(size, NO_CLASS, np.int64),
        arrivals=np.zeros(size, np.int64),
        diagonal=np.zeros(size),
        novelty=np.ones(size),
        costs=np.zeros(size),
        weights=np.zeros((n_outputs, size)),
        current=np.zeros((n_outputs * extras.current, size)),
        duals=np.zeros((n_outputs * extras.duals, size)),
        targets=np.full((n_outputs * extras.duals, size), -1.0),
        margins=np.zeros((n_outputs * extras.margins, size)),
    )


open_state = opener(new_state(NO_EXTRAS, 0, 0))


@lean_helper
def move_last(state: State, slot: int, last: int) -> None:
    """Put the last support in a slot, and leave its own as `new_state` makes it."""
    state.keys[slot] = state.keys[last]
    state.owners[slot] = state.owners[last]
    state.arrivals[slot] = state.arrivals[last]
    state.diagonal[slot] = state.diagonal[last]
    state.novelty[slot] = state.novelty[last]
    state.costs[slot] = state.costs[last]
    state.novelty[last] = 1.0
    state.costs[last] = 0.0
    _move_column(state.weights, slot, last, 0.0)
    _move_column(state.current, slot, last, 0.0)
    _move_column(state.duals, slot, last, 0.0)
    _move_column(state.targets, slot, last, -1.0)
    _move_column(state.margins, slot, last, 0.0)


@lean_helper
def _move_column(values: Floats, slot: int, last: int, blank: float) -> None:
    for output in range(len(values)):
        values[output, slot] = values[output, last]
        values[output, last] = blank
