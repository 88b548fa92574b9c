"""A linear SVM over hashed features, which keeps what it learned from examples long gone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.engines.machine.state import NO_CLASS
from online_tk.engines.table import bayes, steps
from online_tk.engines.table.grid import folded, remixed, shape_for
from online_tk.engines.table.window import LARGEST, SIZE, Entry, Window
from online_tk.features.rarity import Rarity, Singles, Vector
from online_tk.utils.arrays import Floats, dense, sparse
from online_tk.utils.checks import MANY, expect, within
from online_tk.utils.errors import check_count, check_number

# float32 cannot hold a larger dual variable beside the others, and a hinge needs none.
_MAX_COST = 1e4
_MAX_COUNT = 1e3
# The counts of naive Bayes are halved this often, so that float32 never stops adding to them.
_HALVING = 50_000
_MAX_UNIT = 2.0**20
_DRAWS = 256  # Steps for which the examples to revisit are drawn at once.


class Table:
    """Weights, the window of examples that may still change them, and the rarity of features.

    A step solves for the new example's dual variables, then for those of `revisits` examples drawn
    from the window, then for its own again. An example that leaves the window leaves its weight.
    Under a half-life nothing is multiplied at each step: instead `unit`, which stands for 1, grows.

    With `counting`, it also keeps the counts of naive Bayes, in a second table of the same shape.
    """

    def __init__(
        self,
        C: float,
        revisits: int,
        half_life: float | None,
        seed: int | None,
        *,
        counting: bool = False,
    ) -> None:
        self.C = check_number("C", C, above=0, at_most=_MAX_COST)
        self.revisits = check_count("steps", revisits, at_least=0)
        self.counting = counting
        self._growth = 1.0
        if half_life is not None:
            self._growth = 2.0 ** (1.0 / check_number("half_life", half_life, at_least=1))
        self._seed = 0 if seed is None else check_count("seed", seed, at_least=0)
        self._draws: tuple[int, Floats] = (-1, np.zeros(0))
        self.rarity = Rarity()
        self.window = Window()
        self.weights = np.zeros((1, 0), np.float32)
        self.counts = np.zeros((1, 0), np.float32)
        self.totals = np.zeros((1, 0), np.float32)  # The sum of each column of the counts.
        self.n_outputs = 0
        self.unit = 1.0
        self.seen = 0

    # Scoring.

    def scores(self, vector: Vector) -> Floats:
        scores = np.empty(self.weights.shape[1], np.float32)
        steps.score(self.weights, *vector, scores)
        return np.divide(scores[: self.n_outputs], self.unit, dtype=float)

    def contributions(self, vector: Vector) -> Floats:
        """What each feature adds to each score: a row for each feature."""
        rows = self.weights[vector.keys & (len(self.weights) - 1), : self.n_outputs]
        return rows * (_signs(vector.keys) * vector.values / self.unit)[:, np.newaxis]

    def weights_of(self, keys: NDArray[np.int32], output: int) -> Floats:
        return self.weights[keys & (len(self.weights) - 1), output] * _signs(keys) / self.unit

    def bayes_scores(self, vector: Vector) -> Floats:
        return bayes.scores(self.counts, self.n_outputs, self.totals, vector, self.unit)

    def bayes_contributions(self, vector: Vector) -> Floats:
        return bayes.contributions(self.counts, self.n_outputs, self.totals, vector, self.unit)

    # Learning.

    def grow(self, n_outputs: int) -> None:
        """Have at least so many outputs."""
        if n_outputs > self.weights.shape[1]:
            shape = shape_for(n_outputs)
            self.weights = folded(self.weights, shape)
            self.totals = folded(self.totals, (1, shape[1]))
            if self.counting:
                self.counts = folded(self.counts, shape)
            self.window.widen(shape[1])
        self.n_outputs = max(self.n_outputs, n_outputs)

    def learn(
        self, vector: Vector, entry: Entry, outputs: Sequence[int], weight: float, *, again: bool
    ) -> None:
        """Learn that these outputs apply and no others. `again` is for a later pass."""
        window = self.window
        slot = window.append(vector, entry, min(self.C * weight, _MAX_COST) * self.unit)
        for output in outputs:
            window.targets[slot, output] = 1
        if not again:
            self.rarity.add(vector)
            window.counted[slot] = min(weight, _MAX_COUNT) * self.unit
        if self.counting and not again:
            self.count(slot, 1.0)
            if self.seen % _HALVING == _HALVING - 1:
                for array in (self.counts, self.totals, window.counted):
                    array *= 0.5
                self.counts[self.counts < 1e-3 * self.unit] = 0.0
        slots = (self._fractions() * len(window)).astype(np.int64)
        slots += window.first
        slots %= SIZE
        slots[0] = slots[-1] = slot
        self.solve(slots)
        self.seen += 1
        self.unit *= self._growth
        if self.unit > _MAX_UNIT:
            self._rebase()

    def solve(self, slots: NDArray[np.int64]) -> None:
        """Solve for the dual variables of each of these examples in turn."""
        window = self.window
        steps.ascend(
            self.weights,
            window.keys,
            window.values,
            window.extents,
            window.duals,
            window.targets,
            window.costs,
            slots,
            self.n_outputs,
            self.unit,
            np.empty(self.weights.shape[1], np.float32),
        )

    def _fractions(self) -> Floats:
        """Random numbers that depend only on the seed and the step, so that none need be saved."""
        block, step = divmod(self.seen, _DRAWS)
        if self._draws[0] != block:
            generator = np.random.default_rng([self._seed, block])
            self._draws = block, generator.random((_DRAWS, self.revisits + 2))
        return self._draws[1][step]

    def _rebase(self) -> None:
        window = self.window
        for array in (self.weights, self.counts, self.totals, window.duals):
            array /= self.unit
            array[np.abs(array) < 1e-20] = 0.0  # Subnormal numbers are very slow.
        window.costs /= self.unit
        window.counted /= self.unit
        self.unit = 1.0

    # Changing what was learned.

    def remove(self, slot: int) -> None:
        """Take an example out of the window, and all that it added out of the table."""
        self.withdraw(slot)
        if self.window.counted[slot]:
            self.rarity.remove(self.window.vector(slot))
        self.window.remove(slot)

    def withdraw(self, slot: int) -> None:
        """Set an example's dual variables to 0, and take back its counts for naive Bayes."""
        vector = self.window.vector(slot)
        duals = self.window.duals[slot]
        outputs = np.flatnonzero(duals)
        cells = np.ix_(vector.keys & (len(self.weights) - 1), outputs)
        own = np.outer(_signs(vector.keys) * vector.values, duals[outputs])
        np.subtract.at(self.weights, cells, own.astype(np.float32))
        # Where it alone had weight, rounding must leave no trace of it.
        self.weights[cells] *= np.abs(self.weights[cells]) > 1e-6 * self.unit
        duals[:] = 0.0
        self.count(slot, -1.0)

    def count(self, slot: int, sign: float) -> None:
        """Add an example to the counts of naive Bayes, or take it from them."""
        window = self.window
        output = int(window.targets[slot].argmax())
        if self.counting and window.counted[slot] and window.targets[slot, output] > 0:
            amount = sign * window.counted.item(slot)
            bayes.add(self.counts, self.totals, window.vector(slot).keys, output, amount)

    def mix(self, mixing: Singles, offsets: Singles | float = 0.0) -> None:
        """Make output j the sum of mixing[i, j] times output i. The targets do not change.

        For the SVM alone, `offsets[j]` times the sum of all the outputs is added to that.
        """
        remixed(self.weights, mixing + offsets)
        remixed(self.window.duals, mixing + offsets)
        remixed(self.totals, mixing)
        if self.counting:
            remixed(self.counts, mixing)
        self.n_outputs = mixing.shape[1]

    def renumber(self, numbers: Sequence[int], *, one_class: bool) -> None:
        """Give each output a new number, or `NO_CLASS` to drop it. Equal numbers merge."""
        window = self.window
        n_outputs = max(numbers, default=NO_CLASS) + 1
        mixing = np.zeros((self.n_outputs, n_outputs), np.float32)
        for old, new in enumerate(numbers):
            if new != NO_CLASS:
                mixing[old, new] = 1.0
        positive = (window.targets[:, : self.n_outputs] > 0) @ mixing > 0
        free = (window.targets[:, : self.n_outputs] == 0) @ mixing > 0
        # The sum of p outputs that should each be ±1 is p − 1 too low. If each example has one of
        # k classes, all k outputs add up to about 2 − k, which gives the constant that is missing.
        is_offset = one_class and self.n_outputs > 2
        self.mix(mixing, (mixing.sum(axis=0) - 1) / (2 - self.n_outputs) if is_offset else 0.0)
        window.targets[:] = -1
        window.targets[:, :n_outputs] = np.where(positive, 1, np.where(free, 0, -1))
        if (mixing.sum(axis=0) > 1).any():
            self.solve(np.tile(window.slots(), 3))

    def prune(self, n_rows: int) -> None:
        """Keep only the heaviest rows of the weights, and no examples."""
        sizes = np.einsum("ij,ij->i", self.weights, self.weights)
        self.weights[np.argsort(-sizes, kind="stable")[n_rows:]] = 0.0
        self.window = Window(self.weights.shape[1])

    # The state.

    @property
    def nbytes(self) -> int:
        arrays = (self.weights, self.counts, self.rarity.counts)
        return self.window.nbytes + sum(array.nbytes for array in arrays)

    def state(self) -> dict[str, Any]:
        return {
            "room": self.weights.shape[1],
            "weights": sparse(self.weights),
            "counts": sparse(self.counts),
            "totals": self.totals[0].copy(),
            "rarity": self.rarity.state(),
            "window": self.window.state(),
            "unit": self.unit,
            "seen": self.seen,
        }

    def restore(self, state: dict[str, Any], n_outputs: int) -> None:
        """Raise ValueError, or another error of numpy's, if the state is impossible."""
        within(state["room"], n_outputs, 1024, "width of the table")
        rows, width = shape_for(int(state["room"]))
        within(state["unit"], 1, _MAX_UNIT, "unit of weight")
        within(state["seen"], 0, MANY, "seen")
        within(state["weights"]["values"], -LARGEST, LARGEST, "weight")
        within(state["counts"]["values"], 0, LARGEST, "count of a feature")
        within(state["totals"], 0, LARGEST, "count of a feature")
        expect(np.shape(state["totals"]) == (width,), "count of a feature")
        self.window = Window.restored(state["window"], width)
        self.weights = dense(state["weights"], rows * width, np.float32).reshape(rows, width)
        if self.counting:
            self.counts = dense(state["counts"], rows * width, np.float32).reshape(rows, width)
        self.totals = np.array([state["totals"]], np.float32)
        self.rarity.restore(state["rarity"])
        self.n_outputs = n_outputs
        self.unit = float(state["unit"])
        self.seen = int(state["seen"])


def _signs(keys: NDArray[np.int32]) -> Floats:
    return np.where(keys & steps.SIGN_BIT, 1.0, -1.0)
