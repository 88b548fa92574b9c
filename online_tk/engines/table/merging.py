"""Adding up tables that learned apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from online_tk.engines.table.grid import folded
from online_tk.engines.table.table import Table
from online_tk.engines.table.window import SIZE
from online_tk.features.rarity import Singles


def merge_tables(
    merged: Table,
    tables: Sequence[Table],
    factors: Sequence[float],
    outputs: Sequence[list[int]],
    start: Table | None,
) -> None:
    """Fill a blank table. `outputs` has, for each of the others, its outputs' numbers in this one.

    The weights are summed with the factors, and the counts as they are. If the tables all went on
    from `start`, its counts are taken once. The window gets the latest examples of each.
    """
    n_outputs = len({number for numbers in outputs for number in numbers})
    merged.grow(max(table.weights.shape[1] for table in tables))
    merged.grow(n_outputs)
    merged.n_outputs = n_outputs
    counted = [(table, 1, numbers) for table, numbers in zip(tables, outputs, strict=True)]
    if start is not None:
        counted.append((start, 1 - len(tables), list(range(start.n_outputs))))

    having = np.zeros(len(merged.rarity.counts), np.int64)
    for table, times, numbers in counted:
        having += times * table.rarity.counts.astype(np.int64)
        merged.seen += times * table.seen
        if merged.counting:
            _add(merged.counts, table.counts, times / table.unit, numbers)
    # A table may have halved its counts since the start.
    least = np.max([table.rarity.counts for table in tables], axis=0)
    merged.rarity.replace(np.maximum(having, least))
    if merged.counting:
        np.maximum(merged.counts, 0.0, out=merged.counts)
        merged.totals[0] = merged.counts.sum(axis=0, dtype=float)

    for table, factor, numbers in zip(tables, factors, outputs, strict=True):
        _add(merged.weights, table.weights, factor / table.unit, numbers)
        _take_window(merged, table, factor, numbers, SIZE // len(tables), start)


def _add(total: Singles, part: Singles, factor: float, numbers: list[int]) -> None:
    if numbers:
        total[:, numbers] += factor * folded(part, (len(total), len(numbers)))


def _take_window(
    merged: Table, table: Table, factor: float, numbers: list[int], most: int, start: Table | None
) -> None:
    """Of the examples that all the tables hold, because `start` did, none is taken."""
    old = table.window
    new = merged.window
    own = len(old) if start is None else min(len(old), old.end - start.window.end)
    for slot in old.slots()[len(old) - min(own, most) :].tolist():
        if (entry := old.entries[slot]) is not None:
            place = new.append(old.vector(slot), entry, (factor > 0) * old.costs[slot] / table.unit)
            new.duals[place, numbers] = factor / table.unit * old.duals[slot, : len(numbers)]
            new.targets[place, numbers] = old.targets[slot, : len(numbers)]
            new.counted[place] = old.counted[slot] / table.unit
