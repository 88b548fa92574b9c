"""A weight for each of a fixed list of fragments, learned by diagonal AROW."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from online_tk.engines.base import Engine, Lesson
from online_tk.engines.coding import Coding
from online_tk.engines.machine.supports import MAX_DIAGONAL
from online_tk.fragments.attribution import explain_linear
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.space import FragmentSpace, Sparse
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints, resized
from online_tk.utils.checks import LARGE, MANY, expect
from online_tk.utils.errors import InputError, check_number


class Row(NamedTuple):
    columns: Ints
    values: Floats
    scores: Floats


class Linear(Engine):
    """It keeps no examples. `weights` has a row for each fragment, and a last one for the bias."""

    FIELDS: ClassVar = {"weights": (-LARGE, LARGE), "evidence": (0, LARGE), "seen": (0, MANY)}

    def __init__(self, space: FragmentSpace, coding: Coding, C: float, bias: float) -> None:
        self.space = space
        self.coding = coding
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.bias = check_number("bias", bias, at_least=0, at_most=1e12)
        self.weights = np.zeros((space.size + 1, 0))
        self.evidence = np.zeros(space.size + 1)  # Σ value² over the examples that taught.
        self.seen = 0

    def row(self, view: View) -> Sparse:
        columns, values = self.space.coordinates(view)
        if not self.bias:
            return columns, values
        return np.append(columns, self.space.size), np.append(values, math.sqrt(self.bias))

    def score(self, view: View) -> Floats:
        columns, values = self.row(view)
        return values.dot(self.weights.take(columns, axis=0))

    def meet(self, view: View) -> Row:
        columns, values = self.row(view)
        if values @ values > MAX_DIAGONAL:
            raise InputError(
                f"the example's squared length is {values @ values:.3g}, and learning needs it "
                f"under {MAX_DIAGONAL:g}: normalise the kernel, or lower `lam`"
            )
        return Row(columns, values, values @ self.weights[columns])

    def learn(self, met: Row, lesson: Lesson) -> None:
        columns, values, _ = met
        targets, _, cost = self.coding.target(lesson.truth, lesson.cost)
        self.seen += 1
        if len(targets) > self.weights.shape[1]:
            self.weights = resized(self.weights, len(self.weights), len(targets))
        losses = np.maximum(1.0 - targets * (values @ self.weights[columns]), 0.0)
        if cost and losses.any():
            direction = values / (1.0 + 2.0 * self.C * self.evidence[columns])
            steps = targets * losses / (direction @ values + 0.5 / self.C / cost)
            self.weights[columns] += direction[:, np.newaxis] * steps
            self.evidence[columns] += cost * values**2

    def inherit(self, views: Sequence[View], weights: Floats, seen: int) -> None:
        """Start as the function of some supports, each with a row of weights."""
        self.weights = np.zeros((len(self.weights), weights.shape[1]))
        self.seen = seen
        for view, coefficients in zip(views, weights, strict=True):
            columns, values = self.row(view)
            self.weights[columns] += values[:, np.newaxis] * coefficients
            self.evidence[columns] += values**2

    def explain(self, why: Explainer, query: Query) -> None:
        bias = self.weights[-1] * math.sqrt(self.bias)
        explain_linear(why, query, self.space, self.weights[:-1], bias, self.coding.labels)

    def renumber(self, outputs: list[int]) -> None:
        """A merged class's score should be the sum of its parts' scores, plus 1 for each merge.

        There are no examples to refit on, and no constant to add. But the scores of all k classes
        add up to about 2 - k, so their sum stands in for one.
        """
        mixing = 1.0 * (np.array(outputs)[:, np.newaxis] == np.arange(len(self.coding.labels)))
        if len(outputs) > 2:
            mixing -= (mixing.sum(axis=0) - 1.0) / (len(outputs) - 2)
        self.weights = self.weights @ mixing

    @property
    def steps(self) -> int:
        return self.seen

    @property
    def nbytes(self) -> int:
        return self.space.nbytes + self.weights.nbytes + self.evidence.nbytes

    def restore(self, state: dict[str, object]) -> None:
        super().restore(state)
        expect(self.weights.shape[1] == len(self.coding.labels), "shape of the weights")
