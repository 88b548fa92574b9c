"""A labelled corpus, checked and held in memory for batch training."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.errors import InputError, brief
from online_tk.kernels.indexes.base import View
from online_tk.learners.base import check_sample_weight, is_frame
from online_tk.learners.classes import Classes
from online_tk.learners.classifier import KernelClassifier


class Corpus(NamedTuple):
    """Examples as the kernel sees them, in order. Those with a weight of 0 are left out."""

    views: list[View]
    labels: list[Any]
    weights: Floats

    def grouped(self) -> Corpus:
        """Equal examples of one class as one, with the sum of their weights."""
        totals: dict[tuple[View, Any], float] = {}
        for view, label, w in zip(self.views, self.labels, self.weights.tolist(), strict=True):
            totals[view, label] = totals.get((view, label), 0.0) + w
        views, labels = [view for view, _ in totals], [label for _, label in totals]
        return Corpus(views, labels, np.array(list(totals.values())))


def corpus_of(model: KernelClassifier, xs: Any, ys: Any, w: Any = None) -> Corpus:
    """Check and prepare examples, their labels and their weights. The model is not changed."""
    views = model._views(xs)
    labels = _listed("labels", ys, len(views))
    weights = [1.0] * len(views) if w is None else _listed("weights", w, len(views))
    classes = Classes()
    for number, (label, weight) in enumerate(zip(labels, weights, strict=True)):
        try:
            labels[number], weights[number] = classes.check(label), check_sample_weight(weight)
        except InputError as error:
            raise InputError(f"example {number}: {error}") from None
        classes.enrol(labels[number])
    kept = [number for number, weight in enumerate(weights) if weight]
    return Corpus([views[i] for i in kept], [labels[i] for i in kept], np.array(weights)[kept])


def _listed(what: str, values: Any, count: int) -> list[Any]:
    if isinstance(values, (str, Mapping)) or is_frame(values) or not isinstance(values, Iterable):
        raise InputError(f"expected a list of {what}, found {brief(values)}")
    values = list(values)
    if len(values) != count:
        raise InputError(f"there are {count:,} examples but {len(values):,} {what}")
    return values


def enrol(model: KernelClassifier, labels: list[Any], weights: Floats) -> tuple[Ints, Floats]:
    """Count examples in the model's classes. Give their class numbers and their errors' weights."""
    classes = model._classes
    owners = np.array([classes.enrol(classes.check(label)) for label in labels], np.int64)
    totals = np.bincount(owners, weights, len(classes.labels))
    classes.counts = (totals + classes.counts).tolist()
    by_class = np.array([classes.weight(i) if total else 0.0 for i, total in enumerate(totals)])
    return owners, weights * by_class[owners]


def targets_of(owners: Ints, n_classes: int) -> Floats:
    """+1 where the row is the example's class, and -1 elsewhere."""
    return np.where(np.arange(n_classes)[:, np.newaxis] == owners, 1.0, -1.0)
