"""The SVM that is trained by sampled cutting planes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from online_tk.engines.machine.snapshot import Snapshot
from online_tk.learners.corpus import enrol
from online_tk.learners.parameters import estimator
from online_tk.learners.svm import OnlineSVM
from online_tk.training.cutting_plane import (
    Cut,
    Plane,
    Planes,
    Sample,
    Sampling,
    Scorer,
    solve,
    widen_costs,
)
from online_tk.training.exact import Problem, Setup
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count


@estimator
class CuttingPlaneSVM(OnlineSVM):
    """An SVM whose `fit` is the sampled cutting-plane algorithm of Yu and Joachims.

    Each round scores a sample of the corpus, and adds one constraint for each class, made of the
    examples that had a loss. All the planes share one DAG, as in Severyn and Moschitti's SDAG+.
    It keeps most of the examples that it draws, so on a large corpus `Classifier`, or
    `OnlineSVM.fit` with `epochs`, is far quicker.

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
    steps, budget_unit, eviction, half_life, drift_detector, prepare, keep_text
        As for `OnlineSVM`.
    seed
        For the samples, where None stands for 0, and for random eviction.

    References
    ----------
    Yu and Joachims, 2008. Training structural SVMs with kernels using sampled cuts.
    Severyn and Moschitti, 2011. Fast support vector machines for structural kernels.

    Examples
    --------
    >>> import online_tk as tk
    >>> xs, ys = zip(*tk.datasets.Questions(noise=0).take(1100))
    >>> model = tk.CuttingPlaneSVM(tk.kernels.SST(), sample_size=100, max_planes=40)
    >>> said = model.fit(xs[100:], ys[100:]).predict_many(xs[:100])
    >>> sum(map(str.__eq__, said, ys)) > 90
    True
    """

    sample_size: int = 1000
    max_planes: int = 200
    budget: int | None = None

    TOLERANCE = 0.25

    def __post_init__(self) -> None:
        check_count("sample_size", self.sample_size)
        check_count("max_planes", self.max_planes)
        super().__post_init__()

    def _solve(
        self, snapshot: Snapshot, problem: Problem, weights: Floats, setup: Setup
    ) -> Snapshot:
        planes = Planes(setup.kernel, setup.bias)

        def score(so_far: Sequence[Plane], alphas: Floats, sample: Sample) -> Cut:
            examples = [snapshot.examples[number] for number in sample.numbers.tolist()]
            offsets = problem.offsets[:, sample.numbers]
            return planes.cut(so_far, alphas, sample, examples, offsets, setup.threads)

        state = snapshot.state
        found = solve(state.owners, problem.costs, score, self._sampling(), setup)
        state.duals[:, found.numbers] = found.weights
        widen_costs(state)
        self.convergence = found.convergence
        return snapshot

    def _sampling(self) -> Sampling:
        return Sampling(len(self.classes), self.sample_size, self.max_planes)

    def fit_remotely(
        self, labels: list[Any], weights: Floats, score: Scorer, tolerance: float | None
    ) -> None:
        """Train a blank model on a corpus whose examples only `score` can reach."""
        setup = self.setup(tolerance, None)
        if not labels:
            raise InputError("there is no example to learn from")
        owners, costs = enrol(self.coding, labels, weights)
        found = solve(owners, self.C * costs, score, self._sampling(), setup)
        kept = found.numbers
        snapshot = self.hold(found.examples, owners[kept], weights[kept], costs[kept])
        snapshot.state.weights[...] = snapshot.state.duals[...] = found.weights
        widen_costs(snapshot.state)
        self.engine.replace(snapshot, round(weights.sum()))
        self.convergence = found.convergence
