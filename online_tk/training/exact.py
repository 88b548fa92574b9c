"""Training an SVM on a whole corpus until it is exact."""

from __future__ import annotations

import warnings

from online_tk.engines.machine.snapshot import Snapshot
from online_tk.training.decomposition import Decomposition, Solution
from online_tk.training.problem import HELD_OUT, Problem, Setup
from online_tk.utils.arrays import Floats, Ints

_FOLDS = 5
_FOLD_TOLERANCE = 0.1
_MAX_SHARE = 10.0  # No example counts for more than this many in the calibration.


def solve(
    snapshot: Snapshot, problem: Problem, weights: Floats, setup: Setup
) -> tuple[Snapshot, dict[str, float]]:
    """The snapshot with its dual variables and margins, and how far they converged.

    It starts with the corpus, whose examples have these `weights`.
    """
    state = snapshot.state
    solver = Decomposition(snapshot.examples, setup)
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
    solver: Decomposition, problem: Problem, owners: Ints, weights: Floats, setup: Setup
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
