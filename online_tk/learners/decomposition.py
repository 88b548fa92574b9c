"""Solving the SVM's dual problem for a whole corpus, a block of examples at a time.

For each class, with targets tᵢ = ±1, signed dual variables aᵢ and f = f₀ + Σ aᵢ φ(xᵢ):

    maximise  Σ aᵢ (tᵢ − f₀(xᵢ)) − ½ ‖f − f₀‖²,    with 0 ≤ tᵢ aᵢ ≤ costᵢ.

f₀ is a part of the function that stays fixed, usually none. A block's Gram matrix comes from one
DAG and serves every class. What the other examples add to its margins comes from another.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import compiled, reduction
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.machine.row_cache import Singles
from online_tk.machine.store import Store
from online_tk.machine.working_set import check_diagonal
from online_tk.threads import map_chunks

BLOCK = 8000  # Its Gram matrix takes 256 MB.
MAX_SWEEPS = 5000  # Over one block.
MAX_PASSES = 300
# While several blocks pull against each other, each is made smaller and is solved roughly.
_SHARED_BLOCK, _SHARED_SWEEPS = 2000, 10
_STRIPE = 256


class Problem(NamedTuple):
    """Arrays with two axes have a row for each class and a column for each example."""

    targets: Floats
    costs: Floats
    offsets: Floats  # f₀ at each example.


class Solution(NamedTuple):
    duals: Floats
    margins: Floats
    objective: float  # The dual's, summed over the classes.
    gap: float  # The primal objective less the dual, as a part of the dual.
    passes: int


class Decomposition:
    """A solver for problems over one list of examples."""

    def __init__(
        self,
        kernel: Kernel,
        bias: float,
        views: list[View],
        rng: np.random.Generator,
        threads: int | None,
    ) -> None:
        self._kernel, self._bias, self._views = kernel, bias, views
        self._rng, self._threads = rng, threads
        self._whole = self._gram(views) if len(views) <= BLOCK else None

    def solve(self, problem: Problem, tolerance: float, start: Solution | None = None) -> Solution:
        """Raise the objective until the gap is within the tolerance. `start` must be feasible."""
        duals = np.zeros_like(problem.targets) if start is None else start.duals.copy()
        margins = (problem.offsets if start is None else start.margins).copy()
        if self._whole is None:
            passes = self._solve_in_blocks(problem, duals, margins, tolerance)
        else:
            passes = self._ascend(self._whole, problem, duals, margins, tolerance, 0.0, MAX_SWEEPS)
        objective, gap = _measure(problem, duals, margins)
        return Solution(duals, margins, objective, gap / objective if objective else 0.0, passes)

    def _solve_in_blocks(
        self, problem: Problem, duals: Floats, margins: Floats, tolerance: float
    ) -> int:
        function = _Function(self._kernel, self._bias, self._views, len(duals))
        function.put(np.arange(len(self._views)), duals)
        for passes in range(MAX_PASSES):
            objective, gap = _measure(problem, duals, margins)
            if gap <= tolerance * objective:
                return passes
            unsettled = ((problem.targets * margins < 1.0) | (duals != 0.0)).any(axis=0)
            chosen = self._rng.permutation(np.flatnonzero(unsettled & (problem.costs > 0.0)))
            alone = len(chosen) <= BLOCK
            count = 1 if alone else -(-len(chosen) // _SHARED_BLOCK)
            allowed = 0.5 * tolerance * objective / count
            for block in np.array_split(chosen, count):
                part = Problem(*(np.ascontiguousarray(values[..., block]) for values in problem))
                own = np.ascontiguousarray(duals[:, block])
                scores = np.ascontiguousarray(part.offsets + function.at(block, self._threads))
                gram = self._gram([self._views[i] for i in block])
                sweeps = MAX_SWEEPS if alone else _SHARED_SWEEPS
                self._ascend(gram, part, own, scores, 0.5 * tolerance * alone, allowed, sweeps)
                duals[:, block] = own
                function.put(block, own)
            margins[...] = problem.offsets + function.at(np.arange(len(self._views)), self._threads)
        return MAX_PASSES

    def _ascend(
        self,
        gram: Singles,
        problem: Problem,
        duals: Floats,
        margins: Floats,
        tolerance: float,
        allowed: float,
        sweeps: int,
    ) -> int:
        """Sweep until the gap is within the tolerance or is at most `allowed`. Give how often."""
        for done in range(sweeps):
            objective, gap = _measure(problem, duals, margins)
            if gap <= max(tolerance * objective, allowed):
                return done
            # A step whose own part in the gap is far below the mean is not worth its row.
            least = 0.3 * gap / (int(np.count_nonzero(duals)) or duals.size)
            _sweep(gram, problem, duals, margins, self._rng.permutation(len(gram)), least)
        return sweeps

    def _gram(self, views: list[View]) -> Singles:
        """Each row is found against the examples up to its own stripe, which is half the work."""
        index, gram = self._kernel._index(), np.empty((len(views), len(views)), np.float32)

        def fill(rows: Sequence[int]) -> list[None]:
            for i in rows:
                row = index.row(index.probe(views[i]))
                np.add(row, self._bias, out=gram[i, : len(row)], casting="same_kind")
            return []

        for start in range(0, len(views), _STRIPE):
            stop = min(start + _STRIPE, len(views))
            for view in views[start:stop]:
                probe = index.probe(view)
                check_diagonal(probe.diagonal)
                index.append(probe)
            map_chunks(fill, range(start, stop), self._threads)
            _mirror(gram, start, stop)
        return gram


class _Function:
    """Σ aᵢ (K(x, xᵢ) + bias), over the examples that have had a dual variable other than 0."""

    def __init__(self, kernel: Kernel, bias: float, views: list[View], n_outputs: int) -> None:
        self._store, self._bias, self._views = Store(kernel, n_outputs), bias, views
        self._slots = np.full(len(views), -1)

    def put(self, examples: Ints, duals: Floats) -> None:
        for i in examples[duals.any(axis=0) & (self._slots[examples] < 0)].tolist():
            self._slots[i] = self._store.append(self._views[i])
        slots = self._slots[examples]
        self._store["weights"][:, slots[slots >= 0]] = duals[:, slots >= 0]
        self._store.touch()

    def at(self, examples: Ints, threads: int | None) -> Floats:
        scores = self._store.score_many([self._views[i] for i in examples.tolist()], threads)
        return (scores + self._bias * self._store["weights"].sum(axis=1)).T


@reduction
def _measure(problem: Problem, duals: Floats, margins: Floats) -> tuple[float, float]:
    """The dual objective, and the primal's lead over it. The optimum lies between the two."""
    objective = gap = 0.0
    for output in range(len(duals)):
        for i in range(len(problem.costs)):
            target, dual, margin = problem.targets[output, i], duals[output, i], margins[output, i]
            slack = 1.0 - target * margin
            objective += dual * (target - 0.5 * (margin + problem.offsets[output, i]))
            gap += problem.costs[i] * max(slack, 0.0) - target * dual * slack
    return objective, gap


@reduction
def _sweep(
    gram: Singles, problem: Problem, duals: Floats, margins: Floats, order: Ints, least: float
) -> None:
    """Solve for each dual variable in turn, if its part in the gap is above `least`."""
    for i in order:
        row, cost = gram[i], problem.costs[i]
        for output in range(len(duals)):
            target, scores = problem.targets[output, i], margins[output]
            old, slack = target * duals[output, i], 1.0 - target * scores[i]
            if cost * max(slack, 0.0) - old * slack <= least:
                continue
            step = slack / row[i] if row[i] > 0.0 else slack * np.inf
            new = min(max(old + step, 0.0), cost)
            duals[output, i] = target * new
            change = target * (new - old)
            for j in range(len(row)):
                scores[j] += change * row[j]


@compiled
def _mirror(gram: Singles, start: int, stop: int) -> None:
    """Copy the rows from `start` to `stop` into their columns."""
    for j in range(stop):
        for i in range(max(start, j + 1), stop):
            gram[j, i] = gram[i, j]
