"""Merging and dropping a kernel machine's outputs."""

from __future__ import annotations

import numpy as np

from online_tk.engines.machine.machine import Machine
from online_tk.engines.machine.snapshot import Snapshot
from online_tk.engines.machine.state import NO_CLASS, State, new_state


def relabel_machine(machine: Machine, outputs: list[int], *, drop_owned: bool) -> None:
    """Renumber the outputs. Those that get one number are merged, and `NO_CLASS` drops one.

    With `drop_owned`, the supports of a dropped class go too.
    """
    examples, old, _ = machine.snapshot()
    numbers = np.array([*outputs, NO_CLASS])
    new = new_state(machine.rule.extras, numbers.max() + 1, len(examples))
    new.owners[...] = numbers[old.owners]
    new.arrivals[...] = old.arrivals
    new.costs[...] = old.costs
    for output in range(len(new.weights)):
        _merge(old, np.flatnonzero(numbers == output), new, output)
    dropped = drop_owned & (new.owners == NO_CLASS) & (old.owners != NO_CLASS)
    machine.replace(Snapshot(examples, new).take(np.flatnonzero(~dropped)), machine.supports.seen)
    if machine.rule.revisits:
        machine.rule.repair(machine.supports)
        machine.supports.changed()
    if machine.drift is not None:
        machine.drift.clear()


def _merge(old: State, rows: np.ndarray, new: State, output: int) -> None:
    """Add some outputs up. Where they had pushed each other's examples away, that is taken back."""
    new.weights[output] = old.weights[rows].sum(axis=0)
    if len(old.current):
        new.current[output] = old.current[rows].sum(axis=0)
    if len(old.duals):
        targets = new.targets[output] = old.targets[rows].max(axis=0)
        agreeing = (old.duals[rows] * (old.targets[rows] == targets)).sum(axis=0)
        new.duals[output] = np.clip(agreeing, -old.costs, old.costs)
        new.weights[output] -= old.duals[rows].sum(axis=0)
        new.weights[output] += new.duals[output]
