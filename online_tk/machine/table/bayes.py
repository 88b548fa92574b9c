"""Naive Bayes over the features of a table.

It needs fewer examples than an SVM to trust a rare word, and errs differently, so it is worth
blending with one. A feature's evidence is weighted by the square of its value, so that the many
letter groups of one word do not count as so many independent witnesses.

References
----------
Wang and Manning (2012). Baselines and bigrams: simple, good sentiment and topic classification.
"""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats
from online_tk.kernels.hashed.rarity import Singles, Vector
from online_tk.machine.table import steps

# Each feature is taken to have been seen this often more, in the classes' usual proportions.
_PRIOR = 2.0


def scores(counts: Singles, n_outputs: int, totals: Singles, vector: Vector, unit: float) -> Floats:
    """For each class, Σ value² · log(P(feature | class) / P(feature))."""
    found = np.zeros(n_outputs)
    steps.bayes_score(counts, *vector, totals, unit, _PRIOR * unit, found)
    return found


def contributions(
    counts: Singles, n_outputs: int, totals: Singles, vector: Vector, unit: float
) -> Floats:
    """The terms of those sums: a row for each feature."""
    seen = counts[vector.keys & (len(counts) - 1), :n_outputs].astype(float) / unit
    sizes = totals[0, :n_outputs].astype(float) / unit + 1.0
    odds = (seen / (sizes / sizes.sum()) + _PRIOR) / (seen.sum(axis=1, keepdims=True) + _PRIOR)
    return vector.values.astype(float)[:, np.newaxis] ** 2 * np.log(odds)


def add(counts: Singles, totals: Singles, vector: Vector, output: int, amount: float) -> None:
    """Count an example's features for a class; or, with a negative amount, take them back."""
    rows = (vector.keys & (len(counts) - 1)).astype(np.intp)
    column = counts[:, output]
    np.add.at(column, rows, np.float32(amount))
    totals[0, output] = max(totals[0, output] + amount * len(rows), 0.0)
    if amount < 0.0:  # What is left may be only rounding.
        column[rows] *= column[rows] > -1e-4 * amount
