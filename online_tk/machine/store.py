"""Weighted examples in slots, over a kernel's index."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from online_tk.arrays import Floats, with_room
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Probe, View
from online_tk.threads import map_chunks
from online_tk.trees.tree import Tree

# Rounding errors in the index's weights grow with all the weight that has passed through it. When
# that is this many times the weight that is there now, the weights are laid down afresh.
_MAX_CHURN = 1e5


class Store:
    """Supports in the slots 0 to `size` - 1. When one goes, the last moves into its slot.

    What is known of each support is in `columns`, arrays whose last axis is the slot; those with
    two axes have a row for each output. `store[name]` is the part in use. Code that writes to
    `store["weights"]` calls `touch`: the index learns of changes only when it next has to score,
    so a run of updates costs it nothing. True weights are the stored ones divided by `unit`.

    Callers hold `lock`.
    """

    def __init__(self, kernel: Kernel, n_outputs: int = 0) -> None:
        self.kernel = kernel
        self.index = kernel._index()
        self.lock = threading.RLock()
        self.size, self.n_outputs, self.unit = 0, n_outputs, 1.0
        self.views: list[View] = []
        self.slots: dict[int, int] = {}
        self.next_key = 0
        self.view_bytes = 0
        self.columns: dict[str, NDArray[Any]] = {}
        self._defaults: dict[str, float] = {}
        self._capacity = 0
        self.define("key", np.int64)
        self.define("weights", per_output=True)
        self.define("_indexed", per_output=True)  # The weights as the index has them.
        self._indexed_outputs, self._stale, self._churn = 0, True, 0.0
        self._last: tuple[View, Probe] | None = None

    def define(
        self, name: str, dtype: DTypeLike = float, *, per_output: bool = False, default: float = 0
    ) -> None:
        """Add a column. One whose name starts with an underscore is left out of the state."""
        shape = (self.n_outputs, self._capacity) if per_output else (self._capacity,)
        self.columns[name] = np.full(shape, default, dtype)
        self._defaults[name] = default

    def __getitem__(self, name: str) -> NDArray[Any]:
        column = self.columns[name]
        return column[: self.n_outputs, : self.size] if column.ndim == 2 else column[: self.size]

    def touch(self) -> None:
        self._stale = True

    def add_output(self) -> None:
        for name, column in self.columns.items():
            if column.ndim == 2:
                column = self.columns[name] = with_room(column, self.n_outputs + 1)
                column[self.n_outputs] = self._defaults[name]
        self.n_outputs += 1
        self._stale = True

    def probe(self, view: View) -> Probe:
        """An example's probe. The last is kept, with its pass, until the supports change."""
        if self._last is None or self._last[0] != view:
            self._last = view, self.index.probe(view)
        return self._last[1]

    def score(self, view: View) -> Floats:
        """Σ weight · K(x, support) for each output, without a kernel row if the kernel allows."""
        if self._stale:
            self._flush()
        if self._last is not None and self._last[0] == view:
            scores = self.index.score(self._last[1])
        else:
            probe, scores = self.index.evaluate(view)
            self._last = view, probe
        return scores if self.unit == 1.0 else scores / self.unit

    def score_many(self, views: Sequence[View], threads: int | None) -> Floats:
        if self._stale:
            self._flush()
        index = self.index
        scores = map_chunks(lambda part: [index.evaluate(v)[1] for v in part], views, threads)
        return np.reshape(scores, (len(views), self.n_outputs)) / self.unit

    def append(self, view: View) -> int:
        """Store an example with zero weights, and give its slot."""
        self.index.append(self.probe(view))
        self._last = None
        slot = self.size
        every = slice(None), slot
        if slot == self._capacity:
            for name, column in self.columns.items():
                self.columns[name] = with_room(column, slot + 1, axis=-1)
            self._capacity = len(self.columns["key"])
        for column, default in zip(self.columns.values(), self._defaults.values(), strict=True):
            column[slot if column.ndim == 1 else every] = default
        self.columns["key"][slot] = self.next_key
        self.slots[self.next_key] = slot
        self.next_key += 1
        self.views.append(view)
        self.view_bytes += view_bytes(view)
        self.size += 1
        return slot

    def remove(self, slot: int) -> None:
        indexed = self.columns["_indexed"][: self._indexed_outputs, slot]
        if any(indexed.tolist()):
            self.index.reweight(np.array([slot]), -indexed[np.newaxis])
            self._churn += np.abs(indexed).sum()
        self.index.remove(slot)
        self._last, self._stale = None, True
        self.size -= 1
        keys = self.columns["key"]
        self.slots[keys.item(self.size)] = slot
        del self.slots[keys.item(slot)]
        for column in self.columns.values():
            if column.ndim == 1:
                column[slot] = column[self.size]
            else:
                column[:, slot] = column[:, self.size]
        self.view_bytes -= view_bytes(self.views[slot])
        self.views[slot] = self.views[-1]
        self.views.pop()

    def _flush(self) -> None:
        weights, indexed = self["weights"], self["_indexed"]
        changes = weights - indexed
        self._churn += np.abs(changes).sum()
        if self._indexed_outputs != self.n_outputs or (
            self._churn > _MAX_CHURN * np.abs(weights).sum()
        ):
            self.index.reset(self.n_outputs)
            self._indexed_outputs, self._churn, changes = self.n_outputs, 0.0, weights
        slots = np.flatnonzero(changes.any(axis=0))
        self.index.reweight(slots, np.ascontiguousarray(changes.T[slots]))
        indexed[...] = weights
        self._stale = False

    @property
    def nbytes(self) -> int:
        columns = sum(column.nbytes for column in self.columns.values())
        tables = sys.getsizeof(self.views) + sys.getsizeof(self.slots)
        return self.index.nbytes + columns + tables + self.view_bytes

    def state(self) -> dict[str, Any]:
        """The examples and their numbers, with nothing of the index's layout."""
        return {
            "examples": list(self.views),
            "columns": {name: self[name].copy() for name in self.columns if name[0] != "_"},
            "unit": self.unit,
            "next_key": self.next_key,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Fill an empty store from a `state`. Columns that the state lacks keep their defaults."""
        while self.n_outputs < state["columns"]["weights"].shape[0]:
            self.add_output()
        diagonals = []
        for view in state["examples"]:
            diagonals.append(self.probe(view).diagonal)
            Store.append(self, view)
        for name, values in state["columns"].items():
            if values.shape != self[name].shape or not np.isfinite(values).all():
                raise ValueError(f"the supports' {name} do not fit them")
            self[name][...] = values
        self.slots = {key: slot for slot, key in enumerate(self["key"].tolist())}
        self.unit, self.next_key = float(state["unit"]), int(state["next_key"])
        self._restored(np.array(diagonals, float))

    def _restored(self, diagonals: Floats) -> None:
        """Finish `restore`, given each support's K(x, x)."""


def view_bytes(view: View) -> int:
    """About what a view takes, the same in every process. Labels count with the vocabulary."""
    total, waiting = 0, [view]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Tree):
            total += 130 + 16 * len(part)
        elif isinstance(part, tuple):
            total += 40 + 8 * len(part)
            waiting += part
        else:
            total += 40 + len(part) if isinstance(part, (str, bytes)) else 24
    return total
