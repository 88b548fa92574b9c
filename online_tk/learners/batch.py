"""Training an SVM on a whole corpus."""

from __future__ import annotations

import copy
import warnings
from typing import Any, Self

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.errors import InputError, check_count, check_number
from online_tk.kernels.checks import check_flag
from online_tk.learners.assembly import Table, adopt, blank, fill, svm_table, table_of
from online_tk.learners.calibration import Calibration
from online_tk.learners.corpus import Corpus, corpus_of, enrol
from online_tk.learners.decomposition import Decomposition, Problem, Solution
from online_tk.learners.epochs import learn_pass
from online_tk.learners.reduction import weighted_scores
from online_tk.threads import thread_count

# The probabilities are fitted to about this many scores, from folds that were not trained on.
HELD_OUT = 1000
_FOLDS = 5
_FOLD_TOLERANCE = 0.1
_MAX_SHARE = 10.0  # No example counts for more than this many in that fit.


class BatchTraining:
    """`fit`, for a classifier with an SVM's dual variables."""

    #: After `fit` has run to a tolerance: the dual "objective", its "gap" and the "passes" made.
    convergence: dict[str, float] | None = None
    _TOLERANCE = 1e-3

    def fit(
        self,
        xs: Any,
        ys: Any,
        w: Any = None,
        *,
        tolerance: float | None = None,
        epochs: int | None = None,
        warm_start: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Train on a corpus until the SVM is exact. `learn_one` can go on from there.

        The problem is solved with no budget, and the solution is then brought into the budget.
        Under a `half_life` the whole corpus is equally recent, and fades from the next example on.
        An error or Ctrl-C leaves the model as it was.

        Parameters
        ----------
        xs, ys, w
            The examples, as a list or a DataFrame; their labels; and their weights, if any.
        tolerance
            Stop once the duality gap proves the objective to be within this part of its optimum.
            By default 0.001.
        epochs
            Instead, make this many passes of the online rule, always within the budget.
        warm_start
            Keep what the model has learned. By default it starts anew.
        threads
            By default, one for each core.

        Examples
        --------
        >>> import online_tk as tk
        >>> xs, ys = zip(*tk.datasets.Questions(noise=0).take(600))
        >>> model = tk.OnlineSVM(tk.kernels.SST()).fit(xs[:500], ys[:500])
        >>> model.convergence["gap"] < 1e-3
        True
        >>> sum(said == y for said, y in zip(model.predict_many(xs[500:]), ys[500:])) > 90
        True
        """
        model: Any = self
        tolerance = self._tolerance(tolerance)
        epochs = None if epochs is None else check_count("epochs", epochs)
        warm_start, threads = check_flag("warm_start", warm_start), thread_count(threads)
        corpus = check_not_empty(corpus_of(model, xs, ys, w))
        trained, convergence = blank(model), None
        if warm_start:
            with model._supports.lock:
                trained._restore(copy.deepcopy(model._state()))
        if epochs is None:
            trained, convergence = _converged(trained, corpus, tolerance, threads)
        for epoch in range(epochs or 0):
            learn_pass(trained, corpus, first=not epoch)
        adopt(model, trained)
        self.convergence = convergence
        return self

    def _tolerance(self, tolerance: float | None) -> float:
        if tolerance is None:
            return self._TOLERANCE
        return check_number("tolerance", tolerance, at_least=1e-9, at_most=1)

    def _solve(
        self, table: Table, problem: Problem, weights: Floats, tolerance: float, threads: int
    ) -> dict[str, float]:
        """Set the table's dual variables. It starts with the corpus, which has these `weights`."""
        model: Any = self
        rng, columns, partial = np.random.default_rng(model.seed or 0), table.columns, None
        solver = Decomposition(model._kernel, model._supports.bias, table.views, rng, threads)
        if not model._calibration.count:
            owners, shares = columns["owner"][: len(weights)], weights / weights.mean()
            partial = _calibrate(model._calibration, solver, problem, owners, shares, rng)
        duals, margins, objective, gap, passes = solver.solve(problem, tolerance, partial)
        if not gap <= tolerance:
            warnings.warn(
                f"fit stopped after {passes:,} passes with a duality gap of {gap:.2g}, above the "
                "tolerance: lower C, or normalise the kernel",
                RuntimeWarning,
                stacklevel=4,
            )
        columns["duals"], columns["margins"] = duals, margins
        return {"objective": objective, "gap": gap, "passes": passes}


def check_not_empty(corpus: Corpus) -> Corpus:
    if not corpus.views:
        raise InputError("there is no example to learn from")
    return corpus


def _converged(
    start: Any, corpus: Corpus, tolerance: float, threads: int
) -> tuple[Any, dict[str, float]]:
    """A new model, of the corpus and the supports of `start`, which is used up."""
    model, distinct = blank(start), corpus.grouped()
    model._classes, model._calibration = start._classes, start._calibration
    model._watch, model._seen = start._watch, start._seen + len(corpus.views)
    owners, weights = enrol(model, distinct.labels, distinct.weights)
    duals = np.zeros((len(model.classes), len(owners)))
    table = svm_table(distinct.views, owners, model.C * weights, duals)
    table.columns["arrived"] += start._seen
    table = _joined(table, table_of(start._supports))
    columns = table.columns

    kernel, bias, views = model._kernel, model._supports.bias, table.views
    offsets = weighted_scores(kernel, bias, views, columns["weights"], views, threads)
    problem = Problem(np.ascontiguousarray(columns["targets"]), columns["cost"], offsets)
    convergence = model._solve(table, problem, distinct.weights, tolerance, threads)
    columns["weights"] += columns["duals"]
    fill(model, table, threads)
    return model, convergence


def _joined(new: Table, old: Table) -> Table:
    """Add earlier supports to the problem. Their weights keep only what they have absorbed.

    One that is also in the corpus counts once, with the greater of its two costs.
    """
    owners, n_classes = old.columns["owner"], len(new.columns["weights"])
    free = owners >= 0  # One that has lost its class to drift keeps its weights as they are.
    costs, duals = free * old.columns["cost"], np.zeros((n_classes, len(owners)))
    kept = svm_table(old.views, owners, costs, duals)
    absorbed = old.columns["weights"] - free * old.columns["duals"]
    kept.columns["weights"][: len(absorbed)] = absorbed
    kept.columns["arrived"] = old.columns["arrived"]
    keys = zip(new.views, new.columns["owner"].tolist(), strict=True)
    place_of = {key: place for place, key in enumerate(keys)} if old.views else {}
    places = np.array([place_of.get(k, -1) for k in zip(old.views, owners.tolist(), strict=True)])
    again = np.flatnonzero(places >= 0)
    at = places[again].astype(np.int64)
    np.maximum.at(new.columns["cost"], at, kept.columns["cost"][again])
    np.add.at(new.columns["weights"].T, at, kept.columns["weights"].T[again])
    return new.then(kept.take(np.flatnonzero(places < 0)))


def _calibrate(
    calibration: Calibration,
    solver: Decomposition,
    problem: Problem,
    owners: Ints,
    weights: Floats,
    rng: np.random.Generator,
) -> Solution | None:
    """Fit the probabilities to scores of examples left out. Give the last solution without them."""
    size = min(-(-len(owners) // _FOLDS), HELD_OUT)
    order, solution = rng.permutation(len(owners))[:HELD_OUT], None
    for first in range(0, len(order), size):
        fold, costs = order[first : first + size], problem.costs.copy()
        costs[fold] = 0.0
        solution = solver.solve(problem._replace(costs=costs), _FOLD_TOLERANCE)
        for i in fold.tolist():
            scores, w = solution.margins[:, i].tolist(), min(weights.item(i), _MAX_SHARE)
            calibration.learn(scores, owners.item(i), w)
    return solution
