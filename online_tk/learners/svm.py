"""The online support vector machine."""

from __future__ import annotations

from typing import Any, Self, cast

import numpy as np

from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.snapshot import Snapshot, svm_snapshot
from online_tk.engines.machine.supports import Example
from online_tk.features.reader import Reading
from online_tk.learners.corpus import Corpus, enrol
from online_tk.learners.kernel_learner import KernelClassifier
from online_tk.learners.parameters import estimator
from online_tk.training import exact
from online_tk.training.exact import Problem, Setup, problem_of, with_earlier
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, check_count, check_flag, check_number
from online_tk.utils.threads import thread_count


@estimator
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
        "auto", or any River drift detector, of which a copy sees 1 for each mistake and else 0.
        When a class has changed its meaning, the model sheds the supports that are contradicted.
    prepare
        What turns raw input into an example: a transformer, a function, or a list of them. It is
        saved with the model, and is not itself trained.
    seed
        For random eviction.
    keep_text
        Whether a held example keeps its text, for `neighbors_one` and explanations.

    References
    ----------
    Bordes, Ertekin, Weston and Bottou, 2005. Fast kernel classifiers with online and active
    learning.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.OnlineSVM(tk.kernels.SST(), budget=500), metrics.Accuracy()
    >>> for x, y in tk.datasets.Questions().take(1000):
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.80  # It is about 82%.
    True
    """

    C: float = 4.0
    steps: int = 10

    #: After `fit` has run to a tolerance: the dual "objective", its "gap" and the "passes" made.
    convergence = cast("dict[str, float] | None", None)
    TOLERANCE = 1e-3

    def rule(self) -> SvmRule:
        return SvmRule(self.C, self.steps, one_class=True)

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
        epochs = None if epochs is None else check_count("epochs", epochs)
        trained = self.frozen() if check_flag("warm_start", warm_start) else self.blank()
        setup = trained.setup(tolerance, threads)
        corpus = self.corpus_of(xs, ys, w)
        if not corpus.examples:
            raise InputError("there is no example to learn from")
        trained.convergence = None
        if epochs is None:
            trained.converge(corpus, setup)
        for epoch in range(epochs or 0):
            trained.learn_pass(corpus, first=not epoch)
        self._become(trained)
        return self

    def setup(self, tolerance: float | None, threads: int | None) -> Setup:
        tolerance = self.TOLERANCE if tolerance is None else tolerance
        return Setup(
            self.engine.supports.kernel,
            self.engine.supports.bias,
            self.coding.calibration,
            np.random.default_rng(self.seed or 0),
            check_number("tolerance", tolerance, at_least=1e-9, at_most=1),
            thread_count(threads),
        )

    def hold(
        self, readings: list[Reading], owners: Ints, weights: Floats, costs: Floats
    ) -> Snapshot:
        """Number examples that are to be supports. They have no weight yet."""
        examples = []
        lessons = zip(owners.tolist(), weights.tolist(), costs.tolist(), strict=True)
        for reading, own in zip(readings, lessons, strict=True):
            lesson = self.held.add(self.reader.identity(reading), reading.text, *own)
            examples.append(Example(reading.view, lesson.number, lesson.beside))
        duals = np.zeros((len(self.classes), len(examples)))
        return svm_snapshot(examples, owners, self.C * costs, duals)

    def converge(self, corpus: Corpus, setup: Setup) -> None:
        """Solve for the corpus and the supports that are here already."""
        machine = self.engine
        readings, labels, weights = corpus.grouped()
        owners, costs = enrol(self.coding, labels, weights)
        snapshot = self.hold(readings, owners, weights, costs)
        snapshot.state.arrivals[...] += machine.steps
        snapshot = with_earlier(snapshot, machine.snapshot())
        snapshot = self._solve(snapshot, problem_of(snapshot, setup), weights, setup)
        snapshot.state.weights[...] += snapshot.state.duals
        machine.replace(snapshot, machine.steps + len(corpus.examples), setup.threads)

    def _solve(
        self, snapshot: Snapshot, problem: Problem, weights: Floats, setup: Setup
    ) -> Snapshot:
        """Find the dual variables. The snapshot starts with the corpus, of these `weights`."""
        snapshot, self.convergence = exact.solve(snapshot, problem, weights, setup)
        return snapshot
