"""Reacting to drift: shedding what recent examples contradict, and keeping the rest.

A contradicted support loses its weights for the outputs in dispute, and goes if it has no others.
It keeps the rest: if classes A and B swap, an old example of A is still a valid negative for C.
"""

from __future__ import annotations

import numpy as np

from online_tk.engines.base import Change
from online_tk.engines.coding import Coding, Target
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import NO_CLASS, Mask
from online_tk.engines.machine.supports import Example
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats

# A support is judged by this many of the recent examples that made its claim: those most like it.
_NEIGHBOURS = 7
# It is contradicted if among them the claim holds less than this part as often as it used to.
_CONTRADICTED = 0.5


def shed(
    supports: WorkingSet,
    rule: Rule[Arrival, Target],
    coding: Coding,
    change: Change,
    views: list[View],
    n_since: int,
) -> bool:
    """Take away the weights that a claim rested on before it changed. Say if there were any.

    `views` are those of the change's examples, and `n_since` steps have been taken since it began.
    """
    state = supports.used
    outputs = change.outputs
    if coding.competes:
        backers = state.owners == outputs[0]
    elif coding.labels == [None]:
        backers = np.ones(supports.size, bool)
    else:
        backers = state.targets[outputs[0]] == (1.0 if change.applies else -1.0)
        outputs = outputs[:1]
    old = state.arrivals < supports.seen - n_since
    backers = backers & old
    if not backers.any():
        return False
    stale = backers.copy()
    stale[backers] = _hit_rates(supports, backers, views, change) < _CONTRADICTED * change.usual
    if not stale.any():
        return False
    share = stale.sum() / backers.sum()
    state.owners[stale & (state.owners == outputs[0])] = NO_CLASS
    if coding.competes:  # Nothing is known any more of those that lost their class.
        stale |= (state.owners == NO_CLASS) & old

    before = state.weights.copy()
    rule.shed(supports, outputs, stale, old, share)
    supports.changed()
    touched = stale | (state.weights != before).any(axis=0)
    idle = ~np.concatenate(state.coefficients()).any(axis=0)
    for slot in np.flatnonzero(idle & touched)[::-1].tolist():
        supports.remove(slot)
    return True


def _hit_rates(supports: WorkingSet, judged: Mask, views: list[View], change: Change) -> Floats:
    """How often the claim now holds near each of these supports."""
    similarities = np.empty((len(views), judged.sum()))
    for line, view in zip(similarities, views, strict=True):
        row = supports.meet_again(Example(view)).row.astype(float) - supports.bias
        line[:] = row[:-1][judged] / np.sqrt(max(row[-1], 1e-30))
    # Among equally near examples the later ones count, as they are surest to follow the change.
    nearest = np.argsort(similarities, axis=0, kind="stable")[-_NEIGHBOURS:]
    return (change.hits[nearest].sum(axis=0) + change.hits.mean()) / (len(nearest) + 1)
