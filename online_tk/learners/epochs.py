"""Streaming over the same examples more than once."""

from __future__ import annotations

from typing import Any

from online_tk.kernels.indexes.base import View
from online_tk.learners.classifier import KernelClassifier
from online_tk.learners.corpus import Corpus


def learn_pass(model: KernelClassifier, corpus: Corpus, *, first: bool) -> None:
    """One pass of the model's online rule over a corpus."""
    learn = KernelClassifier._learn_view if first else learn_again
    views, labels, weights = corpus if first else corpus.grouped()
    for view, label, w in zip(views, labels, weights.tolist(), strict=True):
        learn(model, view, label, w)


def learn_again(model: Any, view: View, y: Any, w: float = 1.0) -> None:
    """A classifier's step on an example that it has learned before.

    The example is not counted again, and adds nothing to its support's cost. Its score is now a
    training score, so neither the calibration nor the drift detector sees it.
    """
    supports, classes = model._supports, model._classes
    with supports.lock:
        truth = classes.numbers.get(classes.check(y))
        if truth is None or not classes.counts[truth]:
            model._learn_view(view, y, w)
            return
        arrival = supports.meet(view)
        if not w or model._budget.is_closed(supports):
            return
        weight = w * classes.weight(truth)
        slot = model._equal_support(arrival, truth)
        if slot is not None and "cost" in supports.columns:  # The update adds this back.
            costs = supports["cost"]
            costs[slot] = max(costs[slot] - model.C * weight * supports.unit, 0.0)
        model._update(arrival, truth, weight)
        model._finish_step()
