"""The SVM for corpora too large to solve exactly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.arrays import Floats
from online_tk.errors import check_count
from online_tk.kernels.base import Kernel
from online_tk.learners.assembly import Table
from online_tk.learners.cutting_plane_cuts import Cut, Plane, Planes, Sample
from online_tk.learners.cutting_plane_solver import solve
from online_tk.learners.decomposition import Problem
from online_tk.learners.svm import OnlineSVM


class CuttingPlaneSVM(OnlineSVM):
    """An SVM whose `fit` is the sampled cutting-plane algorithm of Yu and Joachims.

    Each round scores a sample of the corpus, and adds one constraint for each class, made of the
    examples that had a loss. The number of rounds hardly depends on the size of the corpus, so
    neither does the time. All the planes share one DAG, as in Severyn and Moschitti's SDAG+.

    `fit` stops when the duality gap, estimated from the samples, is within its `tolerance`, by
    default 0.25. Afterwards `learn_one` goes on by the rule of `OnlineSVM`.

    Parameters
    ----------
    kernel, C, bias, class_weight
        As for `OnlineSVM`: the problem is the same.
    sample_size
        How many examples a round draws. A corpus that is no larger is used whole.
    max_planes
        The most rounds that are made.
    budget
        By default every example of every plane is kept.
    steps, budget_unit, eviction, half_life, drift_detector, prepare
        As for `OnlineSVM`.
    seed
        For the samples, where None stands for 0, and for random eviction.

    Examples
    --------
    >>> import online_tk as tk
    >>> xs, ys = zip(*tk.datasets.Questions(noise=0).take(1100))
    >>> model = tk.CuttingPlaneSVM(tk.kernels.SST(), sample_size=100, max_planes=40)
    >>> said = model.fit(xs[100:], ys[100:]).predict_many(xs[:100])
    >>> sum(map(str.__eq__, said, ys)) > 90
    True
    """

    _TOLERANCE = 0.25

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        sample_size: int = 1000,
        max_planes: int = 200,
        steps: int = 10,
        bias: float = 0.0,
        class_weight: Any = None,
        budget: int | None = None,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        drift_detector: Any = None,
        prepare: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            kernel,
            C=C,
            steps=steps,
            bias=bias,
            class_weight=class_weight,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
        )
        self.sample_size = check_count("sample_size", sample_size)
        self.max_planes = check_count("max_planes", max_planes)

    def _solve(
        self, table: Table, problem: Problem, weights: Floats, tolerance: float, threads: int
    ) -> dict[str, float]:
        planes = Planes(self._kernel, self._supports.bias, len(self.classes))

        def score(so_far: Sequence[Plane], alphas: Floats, sample: Sample) -> Cut:
            planes.catch_up(so_far)
            views = [table.views[example] for example in sample.examples.tolist()]
            return planes.cut(alphas, sample, views, problem.offsets[:, sample.examples], threads)

        outcome = solve(self, table.columns["owner"], problem.costs, score, tolerance, threads)
        table.columns["duals"][:, outcome.examples] = outcome.weights
        widen_costs(table)
        return outcome.convergence


def widen_costs(table: Table) -> None:
    """A sampled example also stands for others, so its variables may exceed its own cost."""
    costs = table.columns["cost"]
    np.maximum(costs, np.abs(table.columns["duals"]).max(axis=0), out=costs)
