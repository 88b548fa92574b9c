"""A labelled corpus, checked and held in memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.labels import ClassCoding
from online_tk.features.reader import Reading
from online_tk.kernels.indexes.base import View
from online_tk.learners.base import check_sample_weight
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, brief
from online_tk.utils.frames import column_of


class Corpus(NamedTuple):
    """Examples in order. Those with a weight of 0 are left out."""

    examples: list[Reading]
    labels: list[Any]
    weights: Floats

    def grouped(self) -> Corpus:
        """Equal examples of one class as the first of them, with the sum of their weights."""
        firsts: dict[tuple[View, Any], int] = {}
        pairs = enumerate(zip(self.examples, self.labels, strict=True))
        groups = [firsts.setdefault((example.view, y), i) for i, (example, y) in pairs]
        kept = list(firsts.values())
        weights = np.bincount(np.array(groups, np.int64), self.weights)[kept].astype(float)
        return Corpus([self.examples[i] for i in kept], [self.labels[i] for i in kept], weights)


def checked_corpus(examples: list[Reading], ys: Any, w: Any) -> Corpus:
    labels = _listed("labels", ys, len(examples))
    weights = [1.0] * len(examples) if w is None else _listed("weights", w, len(examples))
    classes = ClassCoding()
    for number in range(len(examples)):
        try:
            labels[number] = classes.check(labels[number])
            weights[number] = check_sample_weight(weights[number])
        except InputError as error:
            raise InputError(f"example {number}: {error}") from None
        classes.enrol(labels[number])
    kept = [number for number, weight in enumerate(weights) if weight]
    return Corpus([examples[i] for i in kept], [labels[i] for i in kept], np.array(weights)[kept])


def _listed(what: str, values: Any, count: int) -> list[Any]:
    is_frame = len(getattr(values, "shape", ())) > 1
    values = column_of(values)
    if isinstance(values, (str, Mapping)) or is_frame or not isinstance(values, Iterable):
        raise InputError(f"expected a list of {what}, found {brief(values)}")
    values = list(values)
    if len(values) != count:
        raise InputError(f"there are {count:,} examples but {len(values):,} {what}")
    return values


def enrol(classes: ClassCoding, labels: list[Any], weights: Floats) -> tuple[Ints, Floats]:
    """Count examples in their classes. Give their class numbers and their errors' weights."""
    owners = np.array([classes.enrol(classes.check(label)) for label in labels], np.int64)
    classes.counts = (np.bincount(owners, weights, len(classes.labels)) + classes.counts).tolist()
    return owners, np.array(list(map(classes.weigh, owners.tolist(), weights.tolist())))
