"""Naive Bayes over hashed features.

It needs fewer examples than an SVM to trust a rare word, and errs differently, so it is worth
blending with one. A feature's evidence is weighted by the square of its value, so that the many
letter groups of one word do not count as so many independent witnesses.

References
----------
Wang and Manning (2012). Baselines and bigrams: simple, good sentiment and topic classification.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from online_tk.engines.base import Lesson, Part
from online_tk.engines.coding import Coding
from online_tk.engines.table.grid import LARGEST, Grid, remixed
from online_tk.engines.table.steps import prefetch_ahead
from online_tk.engines.table.window import Window
from online_tk.features.rarity import Keys, Singles, Vector
from online_tk.jit.bare import bare, keep, piece
from online_tk.jit.compiled import compiled, lean_reduction, ordered, unordered
from online_tk.utils.arrays import Floats, resized
from online_tk.utils.checks import within

# Each feature is taken to have been seen this often more, in the classes' usual proportions.
_PRIOR = 2.0
_MAX_COUNT = 1e3
# The counts are halved this often, so that float32 never stops adding to them.
_HALVING = 50_000
_BATCH = 32
_ROOT_OF_HALF = ordered(math.sqrt(0.5))
_LOG_2 = math.log(2.0)


class Bayes(Grid):
    """The cells are counts. A class's score is Σ value² · log(P(feature | class) / P(feature))."""

    def __init__(self, window: Window, coding: Coding, *, half_life: float | None = None) -> None:
        self.totals = np.zeros((1, 0), np.float32)  # The sum of each column.
        super().__init__(window, coding, half_life)

    def scores(self, vector: Vector) -> Floats:
        found = np.empty(self.n_outputs)
        _score(self.cells, *vector, self.totals, self.unit, _PRIOR * self.unit, found)
        return found

    def contributions(self, vector: Vector) -> Floats:
        rows = self.cells[vector.keys & (len(self.cells) - 1), : self.n_outputs]
        seen = rows.astype(float) / self.unit
        sizes = self.totals[0, : self.n_outputs].astype(float) / self.unit + 1.0
        odds = (seen / (sizes / sizes.sum()) + _PRIOR) / (seen.sum(axis=1, keepdims=True) + _PRIOR)
        return vector.values.astype(float)[:, np.newaxis] ** 2 * np.log(odds)

    def _update(self, slot: int, lesson: Lesson) -> None:
        if not lesson.weight:
            return
        amount = min(lesson.cost, _MAX_COUNT) * self.unit * lesson.faded(self.half_life)
        for output in self.coding.classes(lesson.truth):
            self.own[slot, output] = amount
            _add(self.cells, self.totals, self.window.vector(slot).keys, output, amount)
        if lesson.is_new and self.seen % _HALVING == _HALVING - 1:
            self._shrink(2.0)
            self.cells[self.cells < 1e-3 * self.unit] = 0.0

    def _subtract(self, slot: int) -> None:
        keys = self.window.vector(slot).keys
        for output in np.flatnonzero(self.own[slot]).tolist():
            _add(self.cells, self.totals, keys, output, -self.own.item(slot, output))

    def _widen(self, width: int) -> None:
        super()._widen(width)
        self.totals = resized(self.totals, 1, width)

    def _shrink(self, factor: float) -> None:
        super()._shrink(factor)
        self.totals /= factor

    def _mix(self, mixing: Singles) -> None:
        super()._mix(mixing)
        remixed(self.totals, mixing)

    def merge(self, parts: list[Part]) -> None:
        """Counts are added as they are."""
        self._sum(parts, [part.times for part in parts])
        np.maximum(self.cells, 0.0, out=self.cells)
        self.totals[0] = self.cells.sum(axis=0, dtype=float)

    def state(self) -> dict[str, Any]:
        return super().state() | {"totals": self.totals[0].copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.totals[0] = state["totals"]
        for counts in (state["cells"]["values"], self.own, self.totals):
            within(counts, 0, LARGEST, "count of a feature")


@compiled
def _add(counts: Singles, totals: Singles, keys: Keys, output: int, amount: float) -> None:
    """Count an example's features for a class; or, with a negative amount, take them back."""
    counts = bare(counts)
    for i in range(len(keys)):
        row = bare(keys)[i] & (len(counts) - 1)
        count = counts[row, output] + amount
        counts[row, output] = count if count > -1e-4 * amount else 0.0  # Less is only rounding.
    bare(totals)[0, output] = max(bare(totals)[0, output] + amount * len(keys), 0.0)


@lean_reduction
def _take_logs(values: Floats) -> None:
    """The logarithms of positive numbers. Unlike calls of `math.log`, this runs in vector lanes.

    A number is m · 2ᵉ with m within a factor √2 of 1, and log m = 2 artanh((m − 1) / (m + 1)),
    whose series is cut off at an error of 1e-10.
    """
    for i in range(len(values)):
        bits = ordered(values[i])
        exponent = (bits - _ROOT_OF_HALF) >> 52
        m = unordered(bits - (exponent << 52))
        s = (m - 1.0) / (m + 1.0)
        series = 0.0
        for odd in range(11, 0, -2):
            series = series * (s * s) + 2.0 / odd
        values[i] = s * series + np.int32(exponent) * _LOG_2


@compiled
def _score(
    counts: Singles,
    keys: Keys,
    values: Singles,
    totals: Singles,
    unit: float,
    prior: float,
    scores: Floats,
) -> None:
    """The sums of `contributions`, a batch of features at a time."""
    counts = bare(counts)
    keys = bare(keys)
    scores = bare(scores)
    n_outputs = len(scores)
    width = n_outputs + 1  # The last place is for all the classes together.
    memory = np.empty((_BATCH + 2) * width, np.float64)
    scales = piece(bare(memory), 0, width)
    sums = piece(bare(memory), width, width)
    odds = piece(bare(memory), 2 * width, _BATCH * width)
    everything = 0.0
    for output in range(n_outputs):
        everything += bare(totals)[0, output] + unit
    for output in range(n_outputs):
        scales[output] = everything / (prior * (bare(totals)[0, output] + unit))
    for place in range(width):
        sums[place] = 0.0
    for first in range(0, len(keys), _BATCH):
        size = min(_BATCH, len(keys) - first)
        for i in range(size):
            prefetch_ahead(counts, keys, first + i)
            own = piece(odds, i * width, width)
            total = _find_odds(counts, keys[first + i] & (len(counts) - 1), scales, own)
            own[n_outputs] = 1.0 + total / prior
        _take_logs(piece(odds, 0, size * width))
        for i in range(size):
            weight = bare(values)[first + i] * bare(values)[first + i]
            for place in range(width):
                sums[place] += weight * odds[i * width + place]
    for output in range(n_outputs):
        scores[output] = sums[output] - sums[n_outputs]
    keep(memory)


@lean_reduction
def _find_odds(counts: Singles, row: int, scales: Floats, odds: Floats) -> float:
    total = 0.0
    for output in range(len(odds) - 1):
        total += counts[row, output]
        odds[output] = 1.0 + counts[row, output] * scales[output]
    return total
