"""What the table and naive Bayes share: a column of hashed features for each output."""

from __future__ import annotations

import abc
from typing import Any, ClassVar, NamedTuple

import numpy as np

from online_tk.engines.base import GONE, Drift, Engine, Lesson, Part, Recall
from online_tk.engines.coding import NO_CLASS, Coding
from online_tk.engines.table.window import SIZE, Features, Window
from online_tk.features.rarity import Singles, Vector
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.hashed import explain_table
from online_tk.utils.arrays import Floats, dense, resized, sparse
from online_tk.utils.checks import MANY, within
from online_tk.utils.errors import check_number

MAX_CELLS = 1 << 23
MAX_ROWS = 1 << 19
# No weight, count or dual variable comes near this, and float32 has room for their sums.
LARGEST = 1e30
_MAX_UNIT = 2.0**20


class Scored(NamedTuple):
    vector: Vector
    scores: Floats


class Grid(Engine):
    """Its size is bounded, so more outputs mean fewer rows.

    `own` has a row for each slot of the window: how much of that example went into each column. An
    example that leaves the window leaves its weight. Under a half-life nothing is multiplied at
    each step: instead `unit`, which stands for 1, grows.
    """

    FIELDS: ClassVar = {"unit": (1, _MAX_UNIT), "seen": (0, MANY)}

    def __init__(self, window: Window, coding: Coding, half_life: float | None) -> None:
        if half_life is not None:
            check_number("half_life", half_life, at_least=1)
        self.window = window
        self.coding = coding
        self.half_life = half_life
        self.cells = np.zeros((1, 0), np.float32)
        self.own = np.zeros((SIZE, 0), np.float32)
        self.n_outputs = 0
        self.unit = 1.0
        self.seen = 0
        self._growth = 1.0 if half_life is None else 2.0 ** (1.0 / half_life)
        self._last: Scored | None = None  # A prediction leaves this for the step after it.
        self._grow(len(coding.labels))

    @abc.abstractmethod
    def scores(self, vector: Vector) -> Floats: ...

    @abc.abstractmethod
    def contributions(self, vector: Vector) -> Floats:
        """What each feature adds to each score: a row for each feature."""

    @abc.abstractmethod
    def _update(self, slot: int, lesson: Lesson) -> None:
        """Learn the example in this slot, whose row of `own` is 0."""

    @abc.abstractmethod
    def _subtract(self, slot: int) -> None:
        """Take out of the cells what an example's row of `own` put in."""

    def meet(self, view: Features) -> Scored:
        last = self._last
        if last is None or last.vector is not view.vector:
            last = self._last = Scored(view.vector, self.scores(view.vector))
        return last

    def learn(self, met: Scored, lesson: Lesson) -> None:
        self._last = None
        if self.n_outputs < len(self.coding.labels):
            self._grow(len(self.coding.labels))
        if (slot := self.window.slot_of.get(lesson.number)) is None:
            return
        self.own[slot] = 0.0
        self._update(slot, lesson)
        if lesson.is_new:
            self.seen += 1
            self.unit *= self._growth
            if self.unit > _MAX_UNIT:
                self._shrink(self.unit)
                self.unit = 1.0

    def explain(self, why: Explainer, query: Query) -> None:
        vector, scores = self.meet(query.view)
        added = self.contributions(vector)
        explain_table(
            why, query, query.view.content, vector.keys, added, scores, self.coding.labels
        )

    def _grow(self, n_outputs: int) -> None:
        if n_outputs > self.cells.shape[1]:
            shape = shape_for(n_outputs)
            self.cells = folded(self.cells, shape)
            self._widen(shape[1])
        self.n_outputs = n_outputs

    def _widen(self, width: int) -> None:
        self.own = resized(self.own, SIZE, width)

    def _shrink(self, factor: float) -> None:
        for array in (self.cells, self.own):
            array /= factor
            array[np.abs(array) < 1e-20] = 0.0  # Subnormal numbers are very slow.

    # Changing what was learned.

    def withdraw(self, number: int) -> None:
        if (slot := self.window.slot_of.get(number)) is not None:
            self._last = None
            self._subtract(slot)
            self.own[slot] = 0.0

    def rewind(self, older: list[Lesson], recent: list[Lesson]) -> None:
        for lesson in recent:
            self.withdraw(lesson.number)

    def adapt(self, drift: Drift, recall: Recall) -> None:
        """Hand what has been learned to the classes that it now stands for.

        The examples since the change are taken out. Those that are then given class i are of class
        j in some proportion, and that much of column i goes to column j; so the columns of two
        classes that swapped are swapped. Then the examples are learned again.
        """
        recalled = [(recall(lesson.number), lesson) for lesson in drift.lessons]
        recalled = [(view, lesson) for view, lesson in recalled if view is not GONE]
        self.rewind([], drift.lessons)
        confusions = np.eye(self.n_outputs)  # With no evidence, a class keeps its own column.
        for view, lesson in recalled:
            scores = self.scores(view.vector)
            given: Any = [scores.argmax()] if self.coding.competes else np.flatnonzero(scores > 0)
            confusions[np.ix_(given, self.coding.classes(lesson.truth))] += 1.0
        block = np.ix_(drift.outputs, drift.outputs)
        shares = confusions[block] ** 2  # Squaring discounts the ordinary mistakes.
        mixing = np.eye(self.n_outputs, dtype=np.float32)
        if self.coding.competes:
            mixing[block] = shares / shares.sum(axis=1, keepdims=True)
        else:  # Labels that come together cannot be told apart, so these start anew.
            mixing[block] = 0.0
        self._mix(mixing)
        self._outdate(drift)
        for view, lesson in recalled:
            self.teach(view, lesson)

    def _outdate(self, drift: Drift) -> None:
        """Take away the say of the older examples in the outputs in dispute."""
        return

    def renumber(self, outputs: list[int]) -> None:
        self._mix(mixing_of(outputs))

    def _mix(self, mixing: Singles) -> None:
        """Make output j the sum of mixing[i, j] times output i."""
        self._last = None
        remixed(self.cells, mixing)
        remixed(self.own, mixing)
        self.n_outputs = mixing.shape[1]

    def _sum(
        self, parts: list[Part], factors: list[float]
    ) -> list[tuple[Part, list[int], list[int]]]:
        """Add up others. For each, give the slots of its examples there and in this window."""
        self._grow(max(self.n_outputs, *(part.engine.cells.shape[1] for part in parts)))
        self.n_outputs = len(self.coding.labels)
        self.seen = sum(part.times * part.engine.seen for part in parts)
        moves = []
        for part, factor in zip(parts, factors, strict=True):
            other, outputs = part.engine, part.outputs
            numbers = [n for n in other.window.slot_of if part.number(n) in self.window.slot_of]
            old = [other.window.slot_of[number] for number in numbers]
            new = [self.window.slot_of[part.number(number)] for number in numbers]
            moves.append((part, old, new))
            if outputs and factor:
                scale = factor / other.unit
                self.cells[:, outputs] += scale * folded(
                    other.cells, (len(self.cells), len(outputs))
                )
                self.own[np.ix_(new, outputs)] = scale * other.own[old, : len(outputs)]
        return moves

    # Size and state.

    @property
    def steps(self) -> int:
        return self.seen

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.own.nbytes

    def worth_of_a_copy(self) -> int:
        return 5000

    def state(self) -> dict[str, Any]:
        own = sparse(self.own[self.window.slots()])
        return super().state() | {
            "room": self.own.shape[1],
            "cells": sparse(self.cells),
            "own": own,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        within(state["room"], len(self.coding.labels), 1024, "width of the table")
        for name in ("cells", "own"):
            within(state[name]["values"], -LARGEST, LARGEST, "weight")
        rows, width = shape_for(int(state["room"]))
        self.cells = dense(state["cells"], rows * width, np.float32).reshape(rows, width)
        self._widen(width)
        self.own[self.window.slots()] = self._by_slot(state["own"], np.float32)
        self.n_outputs = len(self.coding.labels)

    def _by_slot(self, saved: dict[str, Any], dtype: type) -> np.ndarray:
        shape = len(self.window), self.own.shape[1]
        return dense(saved, shape[0] * shape[1], dtype).reshape(shape)


def mixing_of(outputs: list[int]) -> Singles:
    """The matrix with a 1 from each output to its new number."""
    n_outputs = max(outputs, default=NO_CLASS) + 1
    return (np.array(outputs)[:, np.newaxis] == np.arange(n_outputs)).astype(np.float32)


def shape_for(n_outputs: int) -> tuple[int, int]:
    """A power of two of rows, and a width that leaves room for a few more outputs."""
    if not n_outputs:
        return 1, 0
    width = 1 << (n_outputs - 1).bit_length() if n_outputs <= 16 else -(-n_outputs // 16) * 16
    return min(MAX_ROWS, 1 << (MAX_CELLS // width).bit_length() - 1), width


def folded(table: Singles, shape: tuple[int, int]) -> Singles:
    """A table with no more rows, as if every key had been hashed into those from the start."""
    result = np.zeros(shape, np.float32)
    width = min(table.shape[1], shape[1])
    if width:
        for part in table.reshape(-1, shape[0], table.shape[1]):
            result[:, :width] += part[:, :width]
    return result


def remixed(table: Singles, mixing: Singles) -> None:
    """Make column j the sum of mixing[i, j] times column i, and the columns past those 0."""
    square = np.zeros((table.shape[1], table.shape[1]), np.float32)
    square[: mixing.shape[0], : mixing.shape[1]] = mixing
    changed = np.flatnonzero((square != np.eye(len(square))).any(axis=0))
    table[:, changed] = table @ square[:, changed]
