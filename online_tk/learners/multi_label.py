"""The support vector machines for examples that have any number of labels."""

from __future__ import annotations

from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.multi_label import LabelCoding
from online_tk.learners.classifier import BaseMultiLabel
from online_tk.learners.kernel_learner import Watched
from online_tk.learners.parameters import estimator
from online_tk.learners.table_svm import TableLearner


@estimator
class MultiLabelSVM(Watched, BaseMultiLabel):
    """An SVM for examples that have any number of labels, all on one support set.

    Each label has its own output and hinge loss, and one pass scores them all. `y` is a dict from
    labels to booleans, or a list, tuple or set of the labels that apply, or one label alone. A
    label that is left out does not apply, so one that arrives late takes the earlier supports as
    negatives.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels. By default, that of `OnlineSVM`.
    C
        The cost of an error: a dual variable is at most `C * w`.
    steps
        How many steps on old supports follow each example.
    bias
        A constant added to the kernel, which gives each label an intercept. 0 for none.
    drift_detector
        As for `OnlineSVM`. It sees the share of wrong labels among those that are true or
        predicted; a binary detector sees whether that is a half or more.
    budget, budget_unit, eviction, half_life, prepare, seed, keep_text
        As for `OnlineSVM`. Under a budget, a support counts as one of its rarest label.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.MultiLabelSVM(tk.kernels.SST()), metrics.F1()
    >>> for x, kind in tk.datasets.Questions().take(1000):
    ...     y = [kind, "name"] if kind in ("person", "place") else [kind]
    ...     metric.update("name" in y, model.predict_one(x).get("name", False))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.81  # It is about 83%.
    True
    """

    C: float = 4.0
    steps: int = 10

    def new_coding(self) -> LabelCoding:
        return LabelCoding()

    def rule(self) -> SvmRule:
        return SvmRule(self.C, self.steps)


@estimator
class MultiLabelTableSVM(TableLearner, BaseMultiLabel):
    """A `TableSVM` that takes its labels, and answers, as `MultiLabelSVM` does.

    Parameters
    ----------
    C, steps, fields, pair, spans, half_life, prepare, seed, keep_text
        As for `TableSVM`.
    drift_detector
        As for `TableSVM`. A label that has changed its meaning is learned anew from the examples
        since the change.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.MultiLabelTableSVM(), metrics.F1()
    >>> for x, kind in tk.datasets.Questions().take(1000):
    ...     y = [kind, "name"] if kind in ("person", "place") else [kind]
    ...     metric.update("name" in y, model.predict_one(x).get("name", False))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.83  # It is about 85%.
    True
    """

    def new_coding(self) -> LabelCoding:
        return LabelCoding()
