"""A table's reaction to drift: what it has learned goes to the classes that it now stands for."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.machine.drift import Change, DriftMonitor
from online_tk.engines.machine.targets import Outcome
from online_tk.engines.table.table import Table

Slots = NDArray[np.int64]

_REPLAYS = 3


def reassign(table: Table, drift: DriftMonitor) -> None:
    """React to the classes whose predictions have stopped holding, where each example has one.

    The examples since the change are taken out. Those that the table then gives to class i are of
    class j in some proportion, and that much of column i goes to column j; so the columns of two
    classes that swapped are swapped. Then the examples are learned again.
    """
    changes = list(drift.changes())
    if not changes:
        return
    outcomes = list(drift.window)
    disputed = sorted({n for change in changes for n in _disputed(change, outcomes)})
    old, recent = _split(table, drift, changes)
    confusions = np.eye(table.n_outputs)  # With no evidence, a class keeps its own column.
    for slot in recent.tolist():
        table.withdraw(slot)
    for slot in recent.tolist():
        predicted = table.scores(table.window.vector(slot)).argmax()
        confusions[predicted] += table.window.targets[slot, : table.n_outputs] > 0
    block = np.ix_(disputed, disputed)
    shares = confusions[block] ** 2  # Squaring discounts the ordinary mistakes.
    mixing = np.eye(table.n_outputs, dtype=np.float32)
    mixing[block] = shares / shares.sum(axis=1, keepdims=True)
    table.mix(mixing)
    for slot in recent.tolist():
        table.count(slot, 1.0)
    _relearn(table, disputed, old, recent)


def restart(table: Table, drift: DriftMonitor) -> None:
    """React where each example has any number of labels: those in dispute start anew."""
    changes = list(drift.changes())
    if not changes:
        return
    disputed = sorted({change.claim // 2 for change in changes})
    mixing = np.eye(table.n_outputs, dtype=np.float32)
    mixing[disputed] = 0.0
    table.mix(mixing)
    _relearn(table, disputed, *_split(table, drift, changes))


def _disputed(change: Change, outcomes: list[Outcome]) -> list[int]:
    """The class of a change, and those that it is most often mistaken for."""
    counts = np.bincount([outcomes[place].truth for place in change.places if outcomes[place].loss])
    return [change.claim, *np.flatnonzero(2 * counts >= counts.max()).tolist()]


def _split(table: Table, drift: DriftMonitor, changes: list[Change]) -> tuple[Slots, Slots]:
    """The window's slots from before the first change, and those since."""
    slots = table.window.slots()
    since = len(drift.window) - min(change.places[0] for change in changes)
    return slots[:-since], slots[-since:]


def _relearn(table: Table, disputed: list[int], old: Slots, recent: Slots) -> None:
    """Old examples of the disputed outputs lose their say in them, and the recent ones decide."""
    targets = table.window.targets
    outputs = np.array(disputed)
    stale = old[(targets[np.ix_(old, outputs)] >= 0).any(axis=1)]
    targets[np.ix_(stale, outputs)] = 0
    table.solve(np.tile(recent, _REPLAYS))
