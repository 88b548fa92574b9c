"""A learner's supports: a store that also keeps their margins and their rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import reduction
from online_tk.errors import InputError
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Probe, View
from online_tk.machine.row_cache import RowCache, Singles
from online_tk.machine.store import Store

MAX_DIAGONAL = 1e30
_MAX_UNIT = 2.0**40


class Arrival(NamedTuple):
    """An example compared with the supports: what a learner needs to decide on its update."""

    view: View
    row: Singles  # K(x, support) + bias for each slot, then for x itself.
    margins: Floats  # Its score for each output, in the store's units.


class WorkingSet(Store):
    """The function f(x) = Σ weight · (K(x, support) + bias), in the form that updates need.

    Updates see kernel values rounded to single precision. That halves the cache, and it hides the
    last bits, which depend on the DAG's layout and on which of two trees was the probe. So a model
    that is saved and loaded, with an empty cache and a new layout, takes the same steps as the
    original. Predictions use the full values.

    Columns: `diagonal` is K(x, x) + bias; `owner` is the support's class, or -1; `arrived` is when
    it last came; `margins`, if defined, is f at each support, kept current by every method here.
    `linear` names the columns of coefficients, which projection moves together, and `scaled` all
    those that forgetting shrinks.
    """

    def __init__(self, kernel: Kernel, bias: float, cache: RowCache) -> None:
        super().__init__(kernel)
        self.bias, self.cache = bias, cache
        self.define("diagonal")
        self.define("owner", np.int64, default=-1)
        self.define("arrived", np.int64)
        self.linear, self.scaled = ["weights"], ["weights"]
        self.keeps_rows = False
        self._equal: dict[Hashable, list[int]] = {}
        self._row: tuple[object, Floats] | None = None
        self._scores_since_update = 0
        self._intercepts: Floats | None = None

    def keep_margins(self) -> None:
        self.define("margins", per_output=True)
        self.scaled.append("margins")
        self.keeps_rows = True

    def decide(self, view: View) -> Floats:
        """f(x) for each output."""
        self._scores_since_update += 1
        if self._scores_since_update > 2:
            return self.score(view) + self.intercepts()
        # An update is likely to follow. It needs the row anyway, and would outdate the index.
        return _weigh(self.columns["weights"], self.n_outputs, self._exact_row(view)) / self.unit

    def decide_many(self, views: Sequence[View], threads: int | None) -> Floats:
        return self.score_many(views, threads) + self.intercepts()

    def intercepts(self) -> Floats:
        """What the bias adds to each output."""
        if self._stale or self._intercepts is None:
            return self["weights"].sum(axis=1) * (self.bias / self.unit)
        return self._intercepts / self.unit

    def _flush(self) -> None:
        super()._flush()
        self._intercepts = self["weights"].sum(axis=1) * self.bias

    def _exact_row(self, view: View) -> Floats:
        probe = self.probe(view)
        if self._row is None or self._row[0] is not probe:
            row = self.index.row(probe)
            row += self.bias
            self._row = probe, row
        return self._row[1]

    def meet(self, view: View) -> Arrival:
        """Compare an example with the supports. This is the last step that can refuse it."""
        diagonal = check_diagonal(self.probe(view).diagonal)
        return self._arrival(view, self._exact_row(view), diagonal)

    def meet_again(self, view: View) -> Arrival:
        """As `meet`, in the middle of a step, for an example that was accepted once before."""
        diagonal = self.probe(view).diagonal
        return self._arrival(view, self._sure_row(self.probe(view), view), diagonal)

    def _sure_row(self, probe: Probe, view: View) -> Floats:
        """The row of an accepted example, even if the supports have since outgrown one pass."""
        try:
            return self.index.row(probe) + self.bias
        except InputError:
            return _row_in_pieces(self.kernel, view, self.views) + self.bias

    def _arrival(self, view: View, values: Floats, diagonal: float) -> Arrival:
        row = np.empty(self.size + 1, np.float32)
        row[:-1] = values
        row[-1] = diagonal + self.bias
        self._scores_since_update = 0
        return Arrival(view, row, self.weigh("weights", row))

    def weigh(self, name: str, row: Singles) -> Floats:
        """The score for each output that a column of coefficients gives to a row."""
        return _weigh(self.columns[name], self.n_outputs, row[: self.size])

    def equal_to(self, view: View) -> list[int]:
        """The slots of the supports that look the same to the kernel."""
        return [self.slots[key] for key in self._equal.get(view, ())]

    def admit(self, arrival: Arrival, owner: int = -1, now: int = 0) -> int:
        """Make the example a support with zero weights. Nothing may have moved since `meet`."""
        slot = self.append(arrival.view)
        self._equal.setdefault(arrival.view, []).append(self.next_key - 1)
        columns = self.columns
        columns["diagonal"][slot] = arrival.row[-1]
        columns["owner"][slot], columns["arrived"][slot] = owner, now
        if "margins" in columns:
            columns["margins"][: len(arrival.margins), slot] = arrival.margins
        if self.keeps_rows:
            self.cache.append(arrival.row)
        return slot

    def row_of(self, slot: int) -> Singles:
        """A support's row. It is valid until the cache is next used."""
        self.keeps_rows = True
        self.cache.reserve(self.size)
        line = self.cache.line_of[slot]
        if line < 0:
            view = self.views[slot]
            row = self._sure_row(self.index.probe(view), view)
            self.cache.put(slot, row.astype(np.float32))
            line = self.cache.line_of[slot]
        else:
            self.cache.use(line)
        return self.cache.matrix[line, : self.size]

    def fetch(self, slots: Ints) -> None:
        """Have the rows of these slots in the cache together: at most its `MIN_LINES`."""
        self.cache.reserve(self.size)
        lines = self.cache.line_of[slots]
        self.cache.use(lines[lines >= 0])
        for slot in slots[lines < 0].tolist():
            self.row_of(slot)

    def change(self, slot: int, changes: Floats) -> None:
        """Add to one support's weights."""
        if "margins" in self.columns:
            add_outer(self.columns["margins"], changes, self.row_of(slot))
        self.columns["weights"][: self.n_outputs, slot] += changes
        self.touch()

    def drop(self, slot: int) -> None:
        """Take a support out, along with its part in the function."""
        weights = self.columns["weights"][: self.n_outputs, slot]
        if weights.any():
            self.change(slot, -weights)
        self.remove(slot)

    def remove(self, slot: int) -> None:
        """Take a support out, leaving the margins to the caller."""
        view = self.views[slot]
        keys = self._equal[view]
        keys.remove(self.columns["key"].item(slot))
        if not keys:
            del self._equal[view]
        if self.keeps_rows:
            self.cache.reserve(self.size)
            self.cache.remove(slot, self.size - 1)
        super().remove(slot)

    def decay(self, factor: float) -> None:
        """Shrink all weights, by raising the unit; only now and then are they rewritten."""
        self.unit /= factor
        if self.unit > _MAX_UNIT:
            for name in self.scaled:
                values = self[name]
                values /= self.unit
                values[np.abs(values) < 1e-200] = 0.0
            self.unit = 1.0
            self.touch()

    def _restored(self, diagonals: Floats) -> None:
        check_diagonal(diagonals.max(initial=0.0))
        # The saved values stand if only rounding differs, so that learning takes the same steps.
        wrong = ~np.isclose(self["diagonal"], diagonals + self.bias, rtol=1e-5, atol=1e-37)
        self["diagonal"][wrong] = diagonals[wrong] + self.bias
        for key, slot in sorted(self.slots.items()):
            self._equal.setdefault(self.views[slot], []).append(key)


def check_diagonal(diagonal: float) -> float:
    """Refuse an example whose kernel values would not fit in single precision."""
    if not diagonal <= MAX_DIAGONAL:
        raise InputError(
            f"the example's kernel with itself is {diagonal:.3g}, and learning needs it under "
            f"{MAX_DIAGONAL:g}: normalise the kernel, or lower `lam`"
        )
    return diagonal


def _row_in_pieces(kernel: Kernel, view: View, others: Sequence[View]) -> Floats:
    """K(x, other) for each of the others, halving them until a pass fits in memory."""
    if len(others) == 1:  # The later of two supports was compared with the earlier when it came.
        try:
            return kernel._gram([view], others, 1)[0]
        except InputError:
            return kernel._gram(others, [view], 1)[0]
    rows = []
    for half in (others[: len(others) // 2], others[len(others) // 2 :]):
        try:
            rows.append(kernel._gram([view], half, 1)[0])
        except InputError:
            rows.append(_row_in_pieces(kernel, view, half))
    return np.concatenate(rows)


@reduction
def _weigh(weights: Floats, n_outputs: int, row: Floats | Singles) -> Floats:
    scores = np.empty(n_outputs)
    for output in range(n_outputs):
        score = 0.0
        for slot in range(len(row)):
            score += weights[output, slot] * row[slot]
        scores[output] = score
    return scores


@reduction
def add_outer(matrix: Floats, factors: Floats, row: Floats | Singles) -> None:
    """matrix[output, slot] += factors[output] · row[slot]."""
    for output in range(len(factors)):
        factor = factors[output]
        if factor:
            for slot in range(len(row)):
                matrix[output, slot] += factor * row[slot]
