"""The weighted sum of kernel machines."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from online_tk.engines.machine.machine import Machine
from online_tk.engines.machine.snapshot import Snapshot
from online_tk.engines.machine.state import NO_CLASS, Extras, new_state


def merge_machines(
    merged: Machine,
    machines: Sequence[Machine],
    factors: Sequence[float],
    outputs: Sequence[list[int]],
    n_outputs: int,
    shared: int,
) -> None:
    """Give `merged` the sum of the machines' functions, each times its factor.

    `outputs` has the merged output for each of a machine's own. Every machine has counted the same
    first `shared` examples.

    References
    ----------
    McDonald, Hall and Mann, 2010. Distributed training strategies for the structured perceptron.
    """
    seen = shared + sum(machine.supports.seen - shared for machine in machines)
    parts = []
    for machine, factor, rows in zip(machines, factors, outputs, strict=True):
        part = _renumbered(machine.snapshot(), merged.rule.extras, rows, n_outputs)
        part.state.arrivals[...] += seen - machine.supports.seen
        merged.rule.scale(part.state, factor)
        parts.append(part)
    merged.replace(_pooled(functools.reduce(Snapshot.join, parts)), seen)


def _renumbered(snapshot: Snapshot, extras: Extras, rows: list[int], n_outputs: int) -> Snapshot:
    """Its supports are negatives for the outputs that it did not have."""
    state = new_state(extras, n_outputs, len(snapshot.examples))
    for new, old in zip(state, snapshot.state, strict=True):
        if old.ndim == 1:
            new[...] = old
        elif len(old):
            new[rows] = old
    state.owners[...] = np.array([*rows, NO_CLASS])[state.owners]
    return Snapshot(snapshot.examples, state)


def _pooled(snapshot: Snapshot) -> Snapshot:
    """Equal supports as one. Its cost is the greatest of theirs, or what its variables need."""
    old = snapshot.state
    targets = map(np.ndarray.tobytes, old.targets.T)
    keys = zip(snapshot.views, old.owners.tolist(), targets, strict=True)
    numbers: dict[object, int] = {}
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    pooled = snapshot.take(np.unique(groups, return_index=True)[1])
    new = pooled.state
    for sums, values in (
        (new.weights, old.weights),
        (new.current, old.current),
        (new.duals, old.duals),
    ):
        sums[...] = 0.0
        np.add.at(sums.T, groups, values.T)
    np.maximum.at(new.arrivals, groups, old.arrivals)
    np.maximum.at(new.costs, groups, old.costs)
    np.maximum(new.costs, np.abs(new.duals).max(axis=0, initial=0.0), out=new.costs)
    return pooled
