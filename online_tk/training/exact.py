"""The SVM's problem for a whole corpus, and its exact solution, a block of examples at a time.

For each class, with targets tᵢ = ±1, signed dual variables aᵢ and f = f₀ + Σ aᵢ φ(xᵢ):

    maximise  Σ aᵢ (tᵢ − f₀(xᵢ)) − ½ ‖f − f₀‖²,    with 0 ≤ tᵢ aᵢ ≤ costᵢ.

f₀ is a part of the function that stays fixed: what earlier supports have absorbed, usually nothing.

A block's Gram matrix comes from one DAG and serves every class. What the other examples add to its
margins comes from another.

References
----------
Joachims, 1999. Making large-scale SVM learning practical.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.engines.calibration import Calibration
from online_tk.engines.machine.dual import dual_step
from online_tk.engines.machine.row_cache import Singles
from online_tk.engines.machine.snapshot import Snapshot, svm_snapshot
from online_tk.engines.machine.state import NO_CLASS
from online_tk.engines.machine.supports import Example, Supports, check_diagonal, weighted_scores
from online_tk.jit.compiled import reduction
from online_tk.kernels.base import Kernel
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.threads import map_chunks

# The probabilities are fitted to about this many scores of examples that were not trained on.
HELD_OUT = 1000
BLOCK = 8000  # Its Gram matrix takes 256 MB.
MAX_SWEEPS = 5000  # Over one block.
MAX_PASSES = 300
# While several blocks pull against each other, each is made smaller and is solved roughly.
_SHARED_BLOCK = 2000
_SHARED_SWEEPS = 10
_STRIPE = 256
_FOLDS = 5
_FOLD_TOLERANCE = 0.1
_MAX_SHARE = 10.0  # No example counts for more than this many in the calibration.


class Problem(NamedTuple):
    """Arrays with two axes have a row for each class and a column for each example."""

    targets: Floats
    costs: Floats
    offsets: Floats  # f₀ at each example.


class Setup(NamedTuple):
    kernel: Kernel
    bias: float
    calibration: Calibration  # A solver fits it, unless it is fitted already.
    rng: np.random.Generator
    tolerance: float  # Of the duality gap.
    threads: int


def problem_of(snapshot: Snapshot, setup: Setup) -> Problem:
    """The snapshot's weights are those of f₀."""
    state = snapshot.state
    views = snapshot.views
    offsets = weighted_scores(setup.kernel, setup.bias, views, state.weights, views, setup.threads)
    return Problem(np.ascontiguousarray(state.targets), state.costs, offsets)


def with_earlier(new: Snapshot, old: Snapshot) -> Snapshot:
    """Add earlier supports to a corpus. Their weights keep only what they have absorbed.

    One that is also in the corpus counts once, with the greater of its two costs.
    """
    if not old.examples:
        return new
    owners = old.state.owners
    free = owners != NO_CLASS  # One that has lost its class to drift keeps its weights as they are.
    duals = np.zeros((len(new.state.weights), len(owners)))
    kept = svm_snapshot(old.examples, owners, free * old.state.costs, duals)
    absorbed = old.state.weights - free * old.state.duals
    kept.state.weights[: len(absorbed)] = absorbed
    kept.state.arrivals[...] = old.state.arrivals

    keys = zip(new.views, new.state.owners.tolist(), strict=True)
    place_of = {key: place for place, key in enumerate(keys)}
    places = np.array([place_of.get(k, -1) for k in zip(old.views, owners.tolist(), strict=True)])
    again = places >= 0
    np.maximum.at(new.state.costs, places[again], kept.state.costs[again])
    np.add.at(new.state.weights.T, places[again], kept.state.weights.T[again])
    return new.join(kept.take(np.flatnonzero(~again)))


class Solution(NamedTuple):
    duals: Floats
    margins: Floats
    objective: float  # The dual's, summed over the classes.
    gap: float  # The primal objective less the dual, as a part of the dual.
    passes: int


class _Decomposition:
    """A solver for problems over one list of examples."""

    def __init__(self, examples: list[Example], setup: Setup) -> None:
        self._examples = examples
        self._setup = setup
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
        # f − f₀, over the examples that have had a dual variable other than 0.
        function = Supports(self._setup.kernel, len(duals), self._setup.bias)
        stored: dict[int, None] = {}

        def margins_at(numbers: Ints) -> Floats:
            for i in np.flatnonzero(duals.any(axis=0)).tolist():
                if i not in stored:
                    function.append(self._examples[i])
                    stored[i] = None
            function.set_weights(duals[:, list(stored)])
            views = [self._examples[i].view for i in numbers.tolist()]
            scores = function.score_many(views, self._setup.threads).T
            return np.ascontiguousarray(problem.offsets[:, numbers] + scores)

        for passes in range(MAX_PASSES):
            objective, gap = _measure(problem, duals, margins)
            if gap <= tolerance * objective:
                return passes
            unsettled = ((problem.targets * margins < 1.0) | (duals != 0.0)).any(axis=0)
            chosen = self._setup.rng.permutation(np.flatnonzero(unsettled & (problem.costs > 0.0)))
            alone = len(chosen) <= BLOCK
            count = 1 if alone else -(-len(chosen) // _SHARED_BLOCK)
            allowed = 0.5 * tolerance * objective / count
            for block in np.array_split(chosen, count):
                part = Problem(*(np.ascontiguousarray(values[..., block]) for values in problem))
                own = np.ascontiguousarray(duals[:, block])
                scores = margins_at(block)
                gram = self._gram([self._examples[i] for i in block])
                sweeps = MAX_SWEEPS if alone else _SHARED_SWEEPS
                self._ascend(gram, part, own, scores, 0.5 * tolerance * alone, allowed, sweeps)
                duals[:, block] = own
            margins[...] = margins_at(np.arange(len(self._examples)))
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
            _sweep(gram, problem, duals, margins, self._setup.rng.permutation(len(gram)), least)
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
            gram[:start, start:stop] = gram[start:stop, :start].T
        return gram


def _measure(problem: Problem, duals: Floats, margins: Floats) -> tuple[float, float]:
    """The dual objective, and the primal's lead over it. The optimum lies between the two."""
    targets, costs, offsets = problem
    slacks = 1.0 - targets * margins
    objective = np.sum(duals * (targets - 0.5 * (margins + offsets)))
    return float(objective), float(
        np.sum(costs * np.maximum(slacks, 0.0) - targets * duals * slacks)
    )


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


def solve(
    snapshot: Snapshot, problem: Problem, weights: Floats, setup: Setup
) -> tuple[Snapshot, dict[str, float]]:
    """The snapshot with its dual variables and margins, and how far they converged.

    It starts with the corpus, whose examples have these `weights`.
    """
    state = snapshot.state
    solver = _Decomposition(snapshot.examples, setup)
    start = None
    if not setup.calibration.is_fitted:
        owners = state.owners[: len(weights)]
        start = _calibrate(solver, problem, owners, weights / weights.mean(), setup)
    solution = solver.solve(problem, setup.tolerance, start)
    state.duals[...] = solution.duals
    state.margins[...] = solution.margins
    _, _, objective, gap, passes = solution
    if not gap <= setup.tolerance:
        warnings.warn(
            f"fit stopped after {passes:,} passes with a duality gap of {gap:.2g}, above the "
            "tolerance: lower C, or normalise the kernel",
            RuntimeWarning,
            stacklevel=5,
        )
    convergence = {"objective": objective, "gap": gap, "passes": passes}
    return snapshot._replace(has_margins=True), convergence


def _calibrate(
    solver: _Decomposition, problem: Problem, owners: Ints, weights: Floats, setup: Setup
) -> Solution | None:
    """Fit the probabilities to scores of examples left out. Give the last solution without them."""
    size = min(-(-len(owners) // _FOLDS), HELD_OUT)
    order = setup.rng.permutation(len(owners))[:HELD_OUT]
    solution = None
    for first in range(0, len(order), size):
        fold = order[first : first + size]
        costs = problem.costs.copy()
        costs[fold] = 0.0
        solution = solver.solve(problem._replace(costs=costs), _FOLD_TOLERANCE)
        for i in fold.tolist():
            weight = min(weights.item(i), _MAX_SHARE)
            setup.calibration.learn(solution.margins[:, i].copy(), owners.item(i), weight)
    return solution
