"""Solving the SVM's dual problem for a whole corpus, a block of examples at a time.

A block's Gram matrix comes from one DAG and serves every class. What the other examples add to its
margins comes from another.

References
----------
Joachims, 1999. Making large-scale SVM learning practical.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.engines.machine.dual import dual_step
from online_tk.engines.machine.row_cache import Singles
from online_tk.engines.machine.supports import Example, Supports, check_diagonal
from online_tk.jit.compiled import compiled, reduction
from online_tk.training.problem import Problem, Setup
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.threads import map_chunks

BLOCK = 8000  # Its Gram matrix takes 256 MB.
MAX_SWEEPS = 5000  # Over one block.
MAX_PASSES = 300
# While several blocks pull against each other, each is made smaller and is solved roughly.
_SHARED_BLOCK = 2000
_SHARED_SWEEPS = 10
_STRIPE = 256


class Solution(NamedTuple):
    duals: Floats
    margins: Floats
    objective: float  # The dual's, summed over the classes.
    gap: float  # The primal objective less the dual, as a part of the dual.
    passes: int


class Decomposition:
    """A solver for problems over one list of examples."""

    def __init__(self, examples: list[Example], setup: Setup) -> None:
        self._examples = examples
        self._setup = setup
        self._rng = setup.rng
        self._whole = self._gram(examples) if len(examples) <= BLOCK else None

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
        function = _Function(self._examples, len(duals), self._setup)
        function.put(np.arange(len(self._examples)), duals)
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
                scores = np.ascontiguousarray(part.offsets + function.at(block))
                gram = self._gram([self._examples[i] for i in block])
                sweeps = MAX_SWEEPS if alone else _SHARED_SWEEPS
                self._ascend(gram, part, own, scores, 0.5 * tolerance * alone, allowed, sweeps)
                duals[:, block] = own
                function.put(block, own)
            margins[...] = problem.offsets + function.at(np.arange(len(self._examples)))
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

    def _gram(self, examples: list[Example]) -> Singles:
        """Each row is found against the examples up to its own stripe, which is half the work."""
        supports = Supports(self._setup.kernel, bias=self._setup.bias)
        gram = np.empty((len(examples), len(examples)), np.float32)

        def fill(rows: Sequence[int]) -> list[None]:
            for i in rows:
                gram[i, : supports.size] = supports.row(examples[i].view)
            return []

        for start in range(0, len(examples), _STRIPE):
            stop = min(start + _STRIPE, len(examples))
            for example in examples[start:stop]:
                check_diagonal(supports.probe(example.view).diagonal)
                supports.append(example)
            map_chunks(fill, range(start, stop), self._setup.threads)
            _mirror(gram, start, stop)
        return gram


class _Function:
    """f − f₀, over the examples that have had a dual variable other than 0."""

    def __init__(self, examples: list[Example], n_outputs: int, setup: Setup) -> None:
        self._examples = examples
        self._threads = setup.threads
        self._supports = Supports(setup.kernel, n_outputs, setup.bias)
        self._slots = np.full(len(examples), -1)

    def put(self, numbers: Ints, duals: Floats) -> None:
        for i in numbers[duals.any(axis=0) & (self._slots[numbers] < 0)].tolist():
            self._slots[i] = self._supports.append(self._examples[i])
        slots = self._slots[numbers]
        weights = self._supports.weights
        weights[:, slots[slots >= 0]] = duals[:, slots >= 0]
        self._supports.set_weights(weights)

    def at(self, numbers: Ints) -> Floats:
        views = [self._examples[i].view for i in numbers.tolist()]
        return self._supports.score_many(views, self._threads).T


@reduction
def _measure(problem: Problem, duals: Floats, margins: Floats) -> tuple[float, float]:
    """The dual objective, and the primal's lead over it. The optimum lies between the two."""
    objective = gap = 0.0
    for output in range(len(duals)):
        for i in range(len(problem.costs)):
            target = problem.targets[output, i]
            dual = duals[output, i]
            margin = margins[output, i]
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
        row = gram[i]
        cost = problem.costs[i]
        for output in range(len(duals)):
            target = problem.targets[output, i]
            scores = margins[output]
            old = target * duals[output, i]
            slack = 1.0 - target * scores[i]
            if cost * max(slack, 0.0) - old * slack <= least:
                continue
            if row[i] > 0.0:
                new, _ = dual_step(old, slack, np.float64(row[i]), 0.0, cost)
            else:  # The objective is linear in this variable, so the gap closes only at a bound.
                new = cost if slack > 0.0 else 0.0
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
