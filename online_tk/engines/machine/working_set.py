"""The supports in the form that updates need: with their rows and their margins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_tk.engines.machine import row_cache
from online_tk.engines.machine.row_cache import Singles
from online_tk.engines.machine.state import NO_CLASS, Extras, State, open_state
from online_tk.engines.machine.supports import Budget, Example, Supports, check_diagonal
from online_tk.jit.bare import Handle, bare
from online_tk.jit.compiled import compiled, lean_helper, lean_reduction, ordered, unordered
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints, resized
from online_tk.utils.errors import InputError

_MAX_UNIT = 2.0**40
LAST_VISIT, N_VISITS = range(2)  # The rows of `WorkingSet.visits`.


@dataclass(slots=True)
class Arrival:
    """An example compared with the supports: what a rule needs to decide on its update."""

    example: Example
    row: Singles  # K(x, support) + bias for each slot, then for x itself.
    scores: Floats  # f(x) for each output, from that row.

    @property
    def diagonal(self) -> float:
        return self.row.item(-1)


# A view, its K(x, x), its row, and its scores from that row and from the exact kernel values.
_Comparison = tuple[View, float, Singles, Floats]
_ROUNDED, _EXACT = range(2)


class WorkingSet(Supports):
    """Supports that an update rule works on. Every method here keeps their margins current.

    Updates see kernel values rounded to single precision. That halves the cache, and it hides the
    last bits, which depend on the DAG's layout and on which of two trees was the probe. So a model
    that is saved and loaded, with an empty cache and a new layout, takes the same steps as the
    original. Predictions use the full values.
    """

    def __init__(self, kernel: Kernel, bias: float, extras: Extras, budget: Budget) -> None:
        super().__init__(kernel, 0, bias, extras)
        self.budget = budget
        self.seen = 0  # The number of learning steps so far.
        self.oversized: list[int] = []  # The keys of new supports that take half of the budget.
        self._keeps_rows = extras.margins or budget.projects
        self._keys_of: dict[View, list[int]] = {}
        self.numbered: dict[int, list[int]] = {}  # The keys, by their examples' numbers.
        self._compared: _Comparison | None = None
        self._predictions = 0  # Since the last update.
        self.visits = np.zeros((2, 0), np.int64)  # When each class last came, and how often.

    def predict(self, view: View) -> Floats:
        """f(x) for each output."""
        self._predictions += 1
        if self._predictions > 2:
            scores = self.score(view)
            return scores + self.intercepts() if self.bias else scores
        # An update is likely to follow. It needs the row anyway, and would outdate the index.
        return self._compare(view)[3][_EXACT]

    def meet(self, example: Example) -> Arrival:
        """Compare an example with the supports. This is the last step that can refuse it."""
        _, diagonal, row, scores = self._compare(example.view)
        check_diagonal(diagonal)
        self._predictions = 0
        return Arrival(example, row, scores[_ROUNDED])

    def meet_again(self, example: Example) -> Arrival:
        """As `meet`, in the middle of a step, for an example that was accepted once before."""
        diagonal = self.probe(example.view).diagonal + self.bias
        row = np.append(self._row_of_accepted(example.view), diagonal).astype(np.float32)
        return Arrival(example, row, self.weigh(self.state.weights, row))

    def cosines(self, view: View) -> Floats:
        """The normalised kernel between an example and each support, without the bias."""
        probe, row = self.index.compare(view)
        norms = np.sqrt(np.maximum(self.used.diagonal - self.bias, 0.0) * probe.diagonal)
        return np.minimum(np.divide(row, norms, np.zeros(self.size), where=norms > 0.0), 1.0)

    def weigh(self, weights: Floats, row: Singles) -> Floats:
        """The scores that one of the state's arrays of weights gives to a row."""
        values = row[: self.size].astype(np.float64)
        scores = np.empty((2, len(weights)))
        _score_row(
            weights, values, 0.0, 0.0, self.unit, np.empty(self.size + 1, np.float32), scores
        )
        return scores[_ROUNDED]

    def visit(self, owner: int) -> None:
        """Take note of an example of a class, whether or not it becomes a support."""
        if owner >= self.visits.shape[1]:
            self.visits = resized(self.visits, 2, owner + 1)
        self.visits[LAST_VISIT, owner] = self.seen
        self.visits[N_VISITS, owner] += 1

    def changed(self) -> None:
        """Outdate all that was worked out from the weights."""
        self._stale = True
        self._compared = None

    def drop_probes(self) -> None:
        """Keep nothing of the examples that were only scored."""
        self._last = None
        self._compared = None

    def equal_to(self, view: View) -> list[int]:
        """The slots of the supports that look the same to the kernel."""
        return [self.slots[key] for key in self._keys_of.get(view, ())]

    def find(self, view: View, owner: int) -> int | None:
        """The slot of an equal support of this class, which now counts as just arrived."""
        for key in self._keys_of.get(view, ()):
            slot = self.slots[key]
            if self.state.owners[slot] == owner:
                self.state.arrivals[slot] = self.seen
                return slot
        return None

    def support_for(self, arrival: Arrival, owner: int) -> int:
        """The slot of this example: that of an equal one of its class, or else a new one."""
        slot = self.find(arrival.example.view, owner)
        return self.admit(arrival, owner) if slot is None else slot

    def admit(self, arrival: Arrival, owner: int = NO_CLASS) -> int:
        """Make the example a support with zero weights. Nothing may have moved since `meet`."""
        self.make_room()
        handles = self.bundle.handle, self.cache.bundle.handle
        projects = self.budget.projects
        _place(*handles, arrival.row, arrival.scores, self.unit, owner, self.seen, projects)
        return self.enter(arrival.example)

    def make_room(self) -> None:
        """Have a free slot, in the state and in the cache, for `place` to fill."""
        if self.size == self._capacity:
            self._reserve(self.size + 1)
        if self._keeps_rows and self.size >= self.cache.width:
            self.reserve_rows(1)

    def pass_over(self) -> None:
        """Count an example that was evicted as soon as it was placed, and so is never stored."""
        self.next_key += 1
        self._last = None

    def enter(self, example: Example) -> int:
        """Store the example whose numbers `place` has just put in the next slot."""
        budget = self.budget
        limit = None if budget.max_size else budget.limit
        before = budget.usage(self) if limit else 0
        key = self.next_key
        slot = self.append(example)
        self._compared = None
        self._list(example, key)
        if limit and 2 * (budget.usage(self) - before) > limit:
            self.oversized.append(key)
        return slot

    def reserve_rows(self, spare: int = 0) -> None:
        """Give the cache room for every slot."""
        size = self.size + spare
        if size > self.cache.width:
            expected = None
            if self.budget.max_size:
                expected = self.budget.max_size + 1
            elif self.budget.limit:  # The cache is square, and its bytes count against the budget.
                expected = size + size // 8 + 8
            self.cache.reserve(size, expected)

    def row_of(self, slot: int) -> Singles:
        """A support's row. It is valid until another is asked for."""
        self.reserve_rows()
        lines = self.cache.lines
        if lines.line_of[slot] < 0:
            row = self._row_of_accepted(self.examples[slot].view)
            row_cache.put(self.cache.bundle.handle, slot, row.astype(np.float32))
        return lines.matrix[lines.line_of[slot], : self.size]

    def fetch(self, slots: Ints) -> None:
        """Have the rows of these slots in the cache together: at most its `MIN_LINES`."""
        lines = self.cache.lines
        held = lines.line_of[slots]
        lines.used[-1] += 1
        lines.used[held[held >= 0]] = lines.used[-1]
        for slot in slots[held < 0].tolist():
            self.row_of(slot)

    def add_weights(self, slot: int, changes: Floats) -> None:
        self.shift(slot, changes * self.unit)

    def shift(self, slot: int, changes: Floats) -> None:
        """Add to one support's stored weights."""
        if self.extras.margins:
            outputs = np.flatnonzero(changes)
            row = self.row_of(slot)
            self.state.margins[outputs, : self.size] += np.outer(changes[outputs], row)
        self.state.weights[:, slot] += changes
        self.changed()

    def drop(self, slot: int) -> None:
        """Take a support out, along with its part in the function."""
        weights = self.state.weights[:, slot]
        if self.extras.margins and weights.any():
            self.shift(slot, -weights)
        self.remove(slot)

    def remove(self, slot: int) -> None:
        """Take out a support that has no part in the margins."""
        self._compared = None
        view, number, _ = self.examples[slot]
        key = self.state.keys.item(slot)
        _unlist(self._keys_of, view, key)
        _unlist(self.numbered, number, key)
        super().remove(slot)

    def _list(self, example: Example, key: int) -> None:
        self._keys_of.setdefault(example.view, []).append(key)
        self.numbered.setdefault(example.number, []).append(key)

    def decay(self, factor: float) -> None:
        """Shrink all weights, by raising the unit; only now and then are they rewritten."""
        self.unit /= factor
        self._compared = None
        if self.unit > _MAX_UNIT:
            for values in self.used.decaying():
                values /= self.unit
                values[np.abs(values) < 1e-200] = 0.0
            self.unit = 1.0
            self.changed()

    def add_output(self) -> None:
        super().add_output()
        self._compared = None

    def load(self, examples: Sequence[Example], state: State) -> Floats:
        diagonal = super().load(examples, state)
        check_diagonal(diagonal.max(initial=0.0) - self.bias)
        # The given values stand if only rounding differs, so that learning takes the same steps.
        given = self.used.diagonal
        np.copyto(given, diagonal, where=~np.isclose(given, diagonal, rtol=1e-5, atol=1e-37))
        for key, slot in sorted(self.slots.items()):
            self._list(self.examples[slot], key)
        if self._keeps_rows:
            self.reserve_rows()
        return diagonal

    def _compare(self, view: View) -> _Comparison:
        """The pass over the supports, which a prediction shares with the update that follows."""
        compared = self._compared
        if compared is None or (compared[0] is not view and compared[0] != view):
            if self._last is not None and self._last[0] == view:
                probe = self._last[1]
                values = self.index.row(probe)
            else:
                probe, values = self.index.compare(view)
                self._last = view, probe
            row = np.empty(self.size + 1, np.float32)
            scores = np.empty((2, self.n_outputs))
            diagonal = probe.diagonal
            _score_row(self.state.weights, values, diagonal, self.bias, self.unit, row, scores)
            compared = self._compared = view, diagonal, row, scores
        return compared

    def _row_of_accepted(self, view: View) -> Floats:
        """`row`, even if the supports have since outgrown one pass."""
        try:
            return self.row(view)
        except InputError:
            return _row_in_pieces(self.kernel, view, self.views) + self.bias


def _unlist(lists: dict[Any, list[int]], name: Any, key: int) -> None:
    keys = lists.pop(name)
    if len(keys) > 1:
        keys.remove(key)
        lists[name] = keys


def _row_in_pieces(kernel: Kernel, view: View, others: Sequence[View]) -> Floats:
    """K(x, other) for each of the others, halving them until a pass fits in memory."""
    try:
        return kernel.gram_of([view], others, 1)[0]
    except InputError:
        if len(others) == 1:  # The later of two was compared with the earlier when it came.
            return kernel.gram_of(others, [view], 1)[0]
    halves = others[: len(others) // 2], others[len(others) // 2 :]
    return np.concatenate([_row_in_pieces(kernel, view, half) for half in halves])


@compiled
def _score_row(
    weights: Floats,
    values: Floats,
    diagonal: float,
    bias: float,
    unit: float,
    row: Singles,
    scores: Floats,
) -> None:
    """From an example's kernel values, fill in its row, and the scores from that and from them."""
    size = len(values)
    exact = bare(values)
    rounded = bare(row)
    for slot in range(size):
        exact[slot] += bias
        rounded[slot] = exact[slot]
    rounded[size] = diagonal + bias
    _weigh(bare(weights), exact, rounded, unit, bare(scores))


@lean_reduction
def _weigh(weights: Floats, exact: Floats, rounded: Singles, unit: float, scores: Floats) -> None:
    for output in range(len(weights)):
        from_rounded = 0.0
        from_exact = 0.0
        for slot in range(len(exact)):
            from_rounded += weights[output, slot] * rounded[slot]
            from_exact += weights[output, slot] * exact[slot]
        scores[_ROUNDED, output] = from_rounded / unit
        scores[_EXACT, output] = from_exact / unit


@lean_helper
def novelty_beside(product: float, diagonal: float, other: float) -> float:
    """The part of either example's squared norm that the other cannot stand in for."""
    left = 1.0 - product * product / (diagonal * other) if diagonal * other > 0.0 else 1.0
    return max(left, 0.0)


@lean_helper
def place(
    state_handle: Handle,
    cache: Handle,
    arrival_row: Singles,
    scores: Floats,
    unit: float,
    owner: int,
    now: int,
    projects: bool,
) -> None:
    """Put an arrival's numbers in the first free slot."""
    state = open_state(state_handle)
    lines = row_cache.open_lines(cache)
    row = bare(arrival_row)
    new = len(row) - 1
    state.diagonal[new] = row[new]
    state.owners[new] = owner
    state.arrivals[new] = now
    for output in range(len(state.margins)):
        state.margins[output, new] = bare(scores)[output] * unit
    if len(lines.matrix):
        row_cache.append(lines, row)
    if projects:
        least = ordered(1.0)
        for slot in range(new):
            left = novelty_beside(row[slot], state.diagonal[slot], row[new])
            state.novelty[slot] = min(state.novelty[slot], left)
            least = min(least, ordered(left))
        state.novelty[new] = unordered(least)


_place = compiled(place)
