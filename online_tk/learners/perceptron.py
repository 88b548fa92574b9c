"""The kernel perceptron, and its passive-aggressive kin."""

from __future__ import annotations

from online_tk.engines.machine.rules.perceptron import PassiveAggressiveRule, PerceptronRule
from online_tk.learners.kernel_learner import KernelClassifier
from online_tk.learners.parameters import estimator


@estimator
class KernelPerceptron(KernelClassifier):
    """The multiclass perceptron in the dual: each mistake becomes a support.

    On a mistake the example counts for its class and against the class that beat it. The averaged
    form (Freund and Schapire) learns in the same way, but predicts with the mean of all the
    perceptrons so far, which is much steadier.

    Parameters
    ----------
    kernel
        Any kernel. By default, that of `OnlineSVM`.
    average
        Whether to predict with the averaged weights.
    bias
        A constant added to the kernel, which gives each class an intercept. 0 for none.
    class_weight
        A dict from labels to the cost of an error on them, or "balanced" to weight each class by
        the inverse of its running frequency.
    budget, budget_unit, eviction, half_life, drift_detector, prepare, seed, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Freund and Schapire, 1999. Large margin classification using the perceptron algorithm.
    Aiolli, Da San Martino, Sperduti and Moschitti, 2006. Fast on-line kernel learning for trees.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.KernelPerceptron(tk.kernels.SST()), metrics.Accuracy()
    >>> for x, y in tk.datasets.Questions().take(1000):
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.62  # It is about 64%.
    True
    """

    average: bool = True

    def rule(self) -> PerceptronRule:
        return PerceptronRule(self.average, self.half_life)


@estimator
class PassiveAggressive(KernelClassifier):
    """The multiclass PA-I learner of Crammer and others.

    It makes the smallest change that puts the true class 1 ahead of its best rival, with no weight
    larger than `C`. It never returns to an old support.

    Parameters
    ----------
    kernel
        Any kernel. By default, that of `OnlineSVM`.
    C
        The most weight that one example may get. Lower it for noisy labels.
    bias
        A constant added to the kernel, which gives each class an intercept. 0 for none.
    class_weight
        A dict from labels to the cost of an error on them, or "balanced" to weight each class by
        the inverse of its running frequency.
    budget, budget_unit, eviction, half_life, drift_detector, prepare, seed, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006. Online passive-aggressive algorithms.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.PassiveAggressive(tk.kernels.SST()), metrics.Accuracy()
    >>> for x, y in tk.datasets.Questions().take(1000):
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.61  # It is about 63%.
    True
    """

    C: float = 1.0

    def rule(self) -> PassiveAggressiveRule:
        return PassiveAggressiveRule(self.C)
