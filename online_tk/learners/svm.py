"""The online support vector machine."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.snapshot import Snapshot, svm_snapshot
from online_tk.kernels.base import Kernel
from online_tk.learners.base import blank, restored, state_of
from online_tk.learners.classes import ClassWeight
from online_tk.learners.classifier import corpus_of, learn_pass
from online_tk.learners.corpus import Corpus, enrol
from online_tk.learners.kernel_classifier import KernelClassifier
from online_tk.learners.kernel_learner import DEFAULT_BUDGET
from online_tk.training import exact
from online_tk.training.problem import Problem, Setup, problem_of, with_earlier
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count, check_flag, check_number
from online_tk.utils.threads import thread_count


class OnlineSVM(KernelClassifier):
    """A soft-margin SVM, each class against the rest, trained in one pass within a budget.

    Each example gets an exact step on its own dual variables. Then the supports that now violate
    their margins most get steps too, which is what brings one pass level with batch training. When
    the budget is full, the support that will be missed least hands its weight to those most like
    it, and goes.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels. By default `PTK(leaf_weight=5)`.
    C
        The cost of an error: a dual variable is at most `C * w * class weight`.
    steps
        How many steps on old supports follow each example.
    bias
        A constant added to the kernel, which gives each class an intercept. 0 for none.
    class_weight
        A dict from labels to the cost of an error on them, or "balanced" to weight each class by
        the inverse of its running frequency.
    budget
        The most that is kept, over all classes together. None keeps every support.
    budget_unit
        What the budget counts: "examples", "nodes" of the DAG, or "bytes".
    eviction
        What happens when the budget is full: "projection", or dropping the "weakest", the "oldest"
        or a "random" support, or "stop" learning.
    half_life
        After this many examples, what an example taught counts half. None never forgets.
    drift_detector
        Any River drift detector. A copy of it sees each prediction as 1 for a mistake or else 0.
        On an alarm the model sheds the supports that recent examples contradict.
    prepare
        What turns raw input into an example: a transformer, a function, or a list of them. It is
        saved with the model, and is not itself trained.
    seed
        For random eviction.
    keep_text
        Whether a support keeps its example's text, for `neighbors_one` and explanations.

    References
    ----------
    Bordes, Ertekin, Weston and Bottou, 2005. Fast kernel classifiers with online and active
    learning.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.OnlineSVM()
    >>> model.learn_one("(S (WH who) (V wrote))", "person")
    >>> model.learn_one("(S (WH where) (V lies))", "place")
    >>> model.predict_one("(S (WH who) (V won))")
    'person'
    """

    #: After `fit` has run to a tolerance: the dual "objective", its "gap" and the "passes" made.
    convergence: dict[str, float] | None = None
    _TOLERANCE = 1e-3

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        steps: int = 10,
        bias: float = 0.0,
        class_weight: ClassWeight = None,
        budget: int | None = DEFAULT_BUDGET,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        rule = SvmRule(C, steps, one_class=True)
        self.C = rule.C
        self.steps = rule.steps
        super().__init__(
            kernel,
            rule,
            bias=bias,
            class_weight=class_weight,
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
            keep_text=keep_text,
        )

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
        tolerance = self._tolerance(tolerance)
        epochs = None if epochs is None else check_count("epochs", epochs)
        warm_start = check_flag("warm_start", warm_start)
        threads = thread_count(threads)
        corpus = corpus_of(self, xs, ys, w)
        if not corpus.examples:
            raise InputError("there is no example to learn from")
        trained = restored(blank(self), state_of(self)) if warm_start else blank(self)
        trained.convergence = None
        if epochs is None:
            trained._converge(corpus, trained._setup(tolerance, threads))
        for epoch in range(epochs or 0):
            learn_pass(trained, corpus, first=not epoch)
        self._adopt(trained)
        return self

    def _tolerance(self, tolerance: float | None) -> float:
        if tolerance is None:
            return self._TOLERANCE
        return check_number("tolerance", tolerance, at_least=1e-9, at_most=1)

    def _setup(self, tolerance: float, threads: int) -> Setup:
        supports = self._machine.supports
        rng = np.random.default_rng(self.seed or 0)
        return Setup(supports.kernel, supports.bias, self._calibration, rng, tolerance, threads)

    def _converge(self, corpus: Corpus, setup: Setup) -> None:
        """Solve for the corpus and the supports that are here already."""
        machine = self._machine
        distinct = corpus.grouped()
        owners, weights = enrol(self._classes, distinct.labels, distinct.weights)
        duals = np.zeros((len(self._classes.labels), len(owners)))
        snapshot = svm_snapshot(distinct.examples, owners, self.C * weights, duals)
        snapshot.state.arrivals[...] += machine.supports.seen
        snapshot = with_earlier(snapshot, machine.snapshot())
        snapshot = self._solve(snapshot, problem_of(snapshot, setup), distinct.weights, setup)
        snapshot.state.weights[...] += snapshot.state.duals
        machine.replace(snapshot, machine.supports.seen + len(corpus.examples), setup.threads)

    def _solve(
        self, snapshot: Snapshot, problem: Problem, weights: Floats, setup: Setup
    ) -> Snapshot:
        """Find the dual variables. The snapshot starts with the corpus, of these `weights`."""
        snapshot, self.convergence = exact.solve(snapshot, problem, weights, setup)
        return snapshot


def import_supports(
    model: OnlineSVM, counts: dict[Any, float], snapshot: Snapshot, seen: int
) -> None:
    """Give a blank model the classes and supports that another program found."""
    model._classes.restore({"labels": list(counts), "counts": list(counts.values())})
    model._machine.replace(snapshot, seen)
