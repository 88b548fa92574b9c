"""Weighted examples in slots, over a kernel's index; their budget; and their form in a file."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.machine import row_cache
from online_tk.engines.machine.state import (
    NO_CLASS,
    NO_EXTRAS,
    Extras,
    State,
    move_last,
    new_state,
    open_state,
)
from online_tk.jit.bare import Bundle, Handle
from online_tk.jit.compiled import compiled, lean_helper
from online_tk.kernels.base import Kernel, is_view
from online_tk.kernels.indexes.base import Probe, View
from online_tk.kernels.views import size_in_bytes
from online_tk.utils.arrays import Floats, with_room
from online_tk.utils.checks import LARGE, MANY, expect, within
from online_tk.utils.errors import InputError, check_choice, check_count
from online_tk.utils.threads import map_chunks

POLICIES = ("projection", "weakest", "oldest", "random", "stop")
UNITS = ("examples", "nodes", "bytes")
MAX_DIAGONAL = 1e30
# Rounding errors in the index's weights grow with all the weight that has passed through it. When
# that is this many times the weight that is there now, the weights are laid down afresh.
_MAX_CHURN = 1e5
# What a DAG node takes with its part of the tables and the pool, weights aside.
_NODE_BYTES = 210

# Each column's name in a file, its array of the `State`, and the bounds of its values.
_COLUMNS = {
    "key": ("keys", 0, MANY),
    "weights": ("weights", -LARGE, LARGE),
    "diagonal": ("diagonal", 0, LARGE),
    "owner": ("owners", NO_CLASS, MANY),
    "arrived": ("arrivals", 0, MANY),
    "novelty": ("novelty", 0, LARGE),
    "margins": ("margins", -LARGE, LARGE),
    "duals": ("duals", -LARGE, LARGE),
    "targets": ("targets", -LARGE, LARGE),
    "cost": ("costs", 0, LARGE),
    "current": ("current", -LARGE, LARGE),
}


class Example(NamedTuple):
    view: View
    number: int = -1  # Among the examples that a model holds.
    beside: int = 0  # The bytes that are held for it elsewhere.

    @property
    def nbytes(self) -> int:
        return size_in_bytes(self.view) + self.beside


class Supports:
    """The function f(x) = Σ weight · (K(x, support) + bias), with one value for each output.

    The supports are in the slots 0 to `size` - 1, and when one goes, the last moves into its slot.
    `state` has spare slots after those. A true weight is the stored one divided by `unit`.

    The index has its own copy of the weights. That catches up only when a score needs it, so a
    run of updates costs it nothing.
    """

    def __init__(
        self, kernel: Kernel, n_outputs: int = 0, bias: float = 0.0, extras: Extras = NO_EXTRAS
    ) -> None:
        self.kernel = kernel
        self.bias = bias
        self.extras = extras
        self.index = kernel.new_index()
        self.examples: list[Example] = []
        self.slots: dict[int, int] = {}  # By key.
        self.size = 0
        self.n_outputs = n_outputs
        self.next_key = 0
        self.unit = 1.0
        self.state = new_state(extras, n_outputs, 0)
        self.bundle = Bundle(self.state)
        self.cache = row_cache.RowCache()  # Only a working set fills it.
        self._room = self.state  # The same arrays, with spare outputs too.
        self._capacity = 0  # The slots that they have.
        self._example_bytes: int | None = None
        self._indexed: Floats = np.zeros((0, 0))  # The index's weights, with a row for each slot.
        self._totals = np.zeros(0)  # Their sum for each output.
        self._stale = True
        self._churn = 0.0
        self._last: tuple[View, Probe] | None = None

    @property
    def used(self) -> State:
        """A view of `state` without its spare slots."""
        return self.state.take(slice(self.size))

    @property
    def views(self) -> list[View]:
        return [example.view for example in self.examples]

    @property
    def weights(self) -> Floats:
        """A copy of the true weights."""
        return self.state.weights[:, : self.size] / self.unit

    def set_weights(self, weights: Floats) -> None:
        self.state.weights[:, : self.size] = weights * self.unit
        self._stale = True

    def add_weights(self, slot: int, changes: Floats) -> None:
        """Add to one support's true weights."""
        self.state.weights[:, slot] += changes * self.unit
        self._stale = True

    def add_output(self) -> None:
        self.n_outputs += 1
        self._reserve(self.size)
        self._stale = True

    def append(self, example: Example) -> int:
        """Store an example with zero weights, and give its slot."""
        self.index.append(self.probe(example.view))
        self._last = None
        slot = self.size
        if slot == self._capacity:
            self._reserve(slot + 1)
        self.state.keys[slot] = self.next_key
        self.slots[self.next_key] = slot
        self.next_key += 1
        self.examples.append(example)
        if self._example_bytes is not None:
            self._example_bytes += example.nbytes
        self.size += 1
        return slot

    def remove(self, slot: int) -> None:
        last = self.size - 1
        if self._indexed.size:
            self._unweigh(slot, last)
        if self._example_bytes is not None:
            self._example_bytes -= self.examples[slot].nbytes
        self.index.remove(slot)
        self._last = None
        self._stale = True
        keys = self.state.keys
        self.slots[keys.item(last)] = slot
        del self.slots[keys.item(slot)]
        self.examples[slot] = self.examples[last]
        self.examples.pop()
        _vacate(self.bundle.handle, self.cache.bundle.handle, slot, last)
        self.size = last

    def load(self, examples: Sequence[Example], state: State) -> Floats:
        """Fill an empty set. Give K(x, x) + bias for each support."""
        self.n_outputs = len(state.weights)
        self._reserve(len(examples))
        diagonal = np.full(len(examples), self.bias)
        for slot, example in enumerate(examples):
            diagonal[slot] += self.probe(example.view).diagonal
            Supports.append(self, example)
        self.state.assign(state)
        self.slots = {key: slot for slot, key in enumerate(state.keys.tolist())}
        self.next_key = max(self.slots, default=-1) + 1
        return diagonal

    def probe(self, view: View) -> Probe:
        """An example's probe. The last is kept, with its pass, until the supports change."""
        if self._last is None or (self._last[0] is not view and self._last[0] != view):
            self._last = view, self.index.probe(view)
        return self._last[1]

    def row(self, view: View) -> Floats:
        """K(x, support) + bias for each slot. Threads may call this together."""
        row = self.index.compare(view)[1]
        return row + self.bias if self.bias else row

    def score(self, view: View) -> Floats:
        """f(x) without the bias's part, and without a kernel row if the kernel allows."""
        if self._stale:
            self._weigh_index()
        if self._last is not None and self._last[0] == view:
            scores = self.index.score(self._last[1])
        else:
            probe, scores = self.index.evaluate(view)
            self._last = view, probe
        return scores if self.unit == 1.0 else scores / self.unit

    def intercepts(self) -> Floats:
        """The bias's part in f."""
        if self._stale:
            self._weigh_index()
        return self._totals * (self.bias / self.unit)

    def score_many(self, views: Sequence[View], threads: int | None) -> Floats:
        """f(x), with a row for each example."""
        intercepts = self.intercepts()
        index = self.index
        scores = map_chunks(lambda part: [index.evaluate(v)[1] for v in part], views, threads)
        return np.reshape(scores, (len(views), self.n_outputs)) / self.unit + intercepts

    @property
    def example_bytes(self) -> int:
        """Examples are measured only once this has been asked, as most models never ask."""
        if self._example_bytes is None:
            self._example_bytes = sum(example.nbytes for example in self.examples)
        return self._example_bytes

    @property
    def nbytes(self) -> int:
        arrays = sum(values.nbytes for values in (*self._room, self._indexed))
        tables = sys.getsizeof(self.examples) + sys.getsizeof(self.slots)
        return self.index.nbytes + arrays + tables + self.example_bytes

    def _reserve(self, size: int) -> None:
        """Have this many slots for each of the outputs."""
        rows, slots = self._room.weights.shape
        if rows < self.n_outputs or slots < size:
            if rows < self.n_outputs:
                rows = self.n_outputs + self.n_outputs // 16
            if slots < size:
                slots = size + size // 8 + 8
            self._room = new_state(self.extras, rows, slots)
            self._room.assign(self.state)
            self._capacity = slots
        rows = self.n_outputs
        self.state = State._make(a[:rows] if a.ndim == 2 else a for a in self._room)
        self.bundle = Bundle(self.state)

    def _unweigh(self, slot: int, last: int) -> None:
        """Take a support's weights out of the index."""
        indexed = self._indexed = with_room(self._indexed, self.size)
        if indexed[slot].any():
            self.index.reweight(np.array([slot]), -indexed[slot : slot + 1])
            self._churn += np.abs(indexed[slot]).sum()
        indexed[slot] = indexed[last]
        indexed[last] = 0.0

    def _weigh_index(self) -> None:
        weights = self.state.weights[:, : self.size].T
        changes = weights
        if self._indexed.shape[1] == self.n_outputs:
            self._indexed = with_room(self._indexed, self.size)
            changes = weights - self._indexed[: self.size]
            self._churn += np.abs(changes).sum()
        if changes is weights or self._churn > _MAX_CHURN * np.abs(weights).sum():
            self.index.reset(self.n_outputs)
            self._indexed = np.zeros(weights.shape)
            self._churn = 0.0
            changes = weights
        slots = np.flatnonzero(changes.any(axis=1))
        churn = self._churn
        self._churn = np.inf  # If this is cut short, the next call starts afresh.
        self.index.reweight(slots, np.ascontiguousarray(changes[slots]))
        self._indexed[: self.size] = weights
        self._churn = churn
        self._totals = weights.sum(axis=0)
        self._stale = False


@lean_helper
def vacate(state: Handle, cache: Handle, slot: int, last: int) -> None:
    """Free a slot in the state and the cache. The last support moves into it."""
    move_last(open_state(state), slot, last)
    lines = row_cache.open_lines(cache)
    if len(lines.line_of) > last:
        row_cache.remove(lines, slot, last)


_vacate = compiled(vacate)


class Budget:
    """At most `limit` of a `unit`, kept by a `policy` of eviction. None is no limit."""

    def __init__(self, limit: int | None, unit: str, policy: str) -> None:
        self.limit = None if limit is None else check_count("budget", limit)
        self.unit = check_choice("budget_unit", unit, UNITS)
        self.policy = check_choice("eviction", policy, POLICIES)
        self.projects = limit is not None and policy == "projection"
        self.max_size = self.limit if unit == "examples" else None

    def usage(self, supports: Supports) -> int:
        """Bytes are reckoned from counts, since the arrays' spare room differs after a load."""
        if self.unit == "examples":
            return supports.size
        if self.unit == "nodes":
            # A support with no nodes of its own still takes room.
            return max(supports.index.n_nodes, supports.size)
        extras = supports.extras
        per_output = 2 + extras.current + 2 * extras.duals + extras.margins
        numbers = 4 + self.projects + extras.margins + per_output * supports.n_outputs
        nodes = supports.index.n_nodes * (_NODE_BYTES + 8 * supports.n_outputs)
        has_rows = self.projects or extras.margins
        rows = min(5 * supports.size**2, row_cache.CACHE_BYTES) if has_rows else 0
        return nodes + rows + 2 * supports.example_bytes + supports.size * (100 + 12 * numbers)

    def is_exceeded(self, supports: Supports) -> bool:
        if self.max_size:
            return supports.size > self.max_size
        return self.limit is not None and supports.size > 0 and self.usage(supports) > self.limit


def saved(supports: Supports) -> dict[str, Any]:
    """The arrays that the rule has no use for are left out."""
    state = supports.used
    columns = {name: getattr(state, field) for name, (field, _, _) in _COLUMNS.items()}
    return {
        "examples": supports.views,
        "numbers": [example.number for example in supports.examples],
        "beside": [example.beside for example in supports.examples],
        "columns": {
            name: values.copy()
            for name, values in columns.items()
            if name == "weights" or values.ndim == 1 or len(values)
        },
        "unit": supports.unit,
        "next_key": supports.next_key,
    }


def restore(saved: dict[str, Any], empty: Supports, n_outputs: int) -> None:
    """Columns that were left out keep their defaults. Raise ValueError for impossible ones."""
    columns = saved["columns"]
    expect(len(columns["weights"]) == n_outputs, "number of outputs")
    expect(all(is_view(empty.kernel, view) for view in saved["examples"]), "support")
    expect(all(type(n) is int for n in [*saved["numbers"], *saved["beside"]]), "number")
    within(saved["beside"], 0, MANY, "size of a support")
    own = zip(saved["examples"], saved["numbers"], saved["beside"], strict=True)
    examples = list(map(Example._make, own))
    state = new_state(empty.extras, n_outputs, len(examples))
    for name, values in columns.items():
        field, low, high = _COLUMNS[name]
        expect(values.shape == getattr(state, field).shape, f"shape of column {name}")
        within(values, low, high, f"column {name}")
        getattr(state, field)[...] = values
    within(columns["owner"], NO_CLASS, n_outputs - 1, "class of a support")
    within(saved["unit"], 1, MANY, "unit of weight")
    within(saved["next_key"], columns["key"].max(initial=-1) + 1, MANY, "next key")
    expect(len(np.unique(columns["key"].astype(np.int64))) == len(columns["key"]), "key")
    empty.load(examples, state)
    empty.unit = float(saved["unit"])
    empty.next_key = int(saved["next_key"])


def weighted_scores(
    kernel: Kernel,
    bias: float,
    views: Sequence[View],
    weights: Floats,
    at: Sequence[View],
    threads: int | None,
) -> Floats:
    """The function of these weighted views, with a row for each output and a column for each x."""
    slots = np.flatnonzero(weights.any(axis=0))
    if not len(slots):
        return np.zeros((len(weights), len(at)))
    supports = Supports(kernel, len(weights), bias)
    for slot in slots.tolist():
        supports.append(Example(views[slot]))
    supports.set_weights(weights[:, slots])
    return np.ascontiguousarray(supports.score_many(at, threads).T)


def check_diagonal(diagonal: float) -> float:
    """Refuse an example whose kernel values would not fit in single precision."""
    if not diagonal <= MAX_DIAGONAL:
        raise InputError(
            f"the example's kernel with itself is {diagonal:.3g}, and learning needs it under "
            f"{MAX_DIAGONAL:g}: normalise the kernel, or lower `lam`"
        )
    return diagonal
