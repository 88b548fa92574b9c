"""Reacting to drift: shedding what recent examples contradict, and keeping the rest.

A contradicted support loses its weights for the outputs in dispute, and goes if it has no others.
It keeps the rest: if classes A and B swap, an old example of A is still a valid negative for C.
"""

from __future__ import annotations

import numpy as np

from online_tk.engines.machine.drift import Change
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import NO_CLASS, Mask
from online_tk.engines.machine.targets import Coding, Outcome, Target
from online_tk.engines.machine.working_set import Arrival, WorkingSet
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
    window: list[Outcome],
) -> bool:
    """Take away the weights that a claim rested on before it changed. Say if there were any."""
    state = supports.used
    recent = [window[place] for place in change.places]
    refuting = [outcome for outcome, hit in zip(recent, change.hits, strict=True) if not hit]
    backers, outputs = coding.dispute(state, change.claim, refuting)
    old = state.arrivals <= supports.seen - (len(window) - change.places[0])
    backers = backers & old
    if not backers.any():
        return False
    stale = backers.copy()
    stale[backers] = _hit_rates(supports, backers, recent, change) < _CONTRADICTED * change.usual
    if not stale.any():
        return False
    share = stale.sum() / backers.sum()
    state.owners[stale & (state.owners == outputs[0])] = NO_CLASS
    stale |= coding.unlabelled(state) & old

    before = state.weights.copy()
    rule.shed(supports, outputs, stale, old, share)
    supports.changed()
    touched = stale | (state.weights != before).any(axis=0)
    idle = ~np.concatenate(state.coefficients()).any(axis=0)
    for slot in np.flatnonzero(idle & touched)[::-1].tolist():
        supports.remove(slot)
    return True


def _hit_rates(supports: WorkingSet, judged: Mask, recent: list[Outcome], change: Change) -> Floats:
    """How often the claim now holds near each of these supports."""
    similarities = np.empty((len(recent), judged.sum()))
    for line, outcome in zip(similarities, recent, strict=True):
        row = supports.meet_again(outcome.example).row.astype(float) - supports.bias
        line[:] = row[:-1][judged] / np.sqrt(max(row[-1], 1e-30))
    # Among equally near examples the later ones count, as they are surest to follow the change.
    nearest = np.argsort(similarities, axis=0, kind="stable")[-_NEIGHBOURS:]
    return (change.hits[nearest].sum(axis=0) + change.hits.mean()) / (len(nearest) + 1)
