"""Supports outside any index, as whole-corpus training and merging make them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.state import State, new_state
from online_tk.engines.machine.supports import Example
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints


class Snapshot(NamedTuple):
    """Examples and their state, in true units. The keys, diagonal and novelty are not used."""

    examples: list[Example]
    state: State
    has_margins: bool = False  # Whether `state.margins` fits the weights.

    @property
    def views(self) -> list[View]:
        return [example.view for example in self.examples]

    def take(self, slots: Ints) -> Snapshot:
        examples = [self.examples[slot] for slot in slots.tolist()]
        return Snapshot(examples, self.state.take(slots))

    def join(self, other: Snapshot) -> Snapshot:
        return Snapshot(self.examples + other.examples, self.state.join(other.state))


def svm_snapshot(examples: list[Example], owners: Ints, costs: Floats, duals: Floats) -> Snapshot:
    """The supports of a classifying SVM whose weights are its dual variables."""
    state = new_state(SvmRule.extras, len(duals), len(examples))
    state.weights[...] = duals
    state.duals[...] = duals
    state.targets[...] = targets_of(owners, len(duals))
    state.costs[...] = costs
    state.owners[...] = owners
    state.arrivals[...] = np.arange(len(examples))
    return Snapshot(examples, state)


def targets_of(owners: Ints, n_classes: int) -> Floats:
    """+1 where the row is the example's class, and -1 elsewhere."""
    return np.where(np.arange(n_classes)[:, np.newaxis] == owners, 1.0, -1.0)
