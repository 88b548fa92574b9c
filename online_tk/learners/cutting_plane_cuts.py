"""All the cutting planes in one support set, and the scoring of a sample against them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import compiled
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.learners.corpus import targets_of
from online_tk.machine.store import Store
from online_tk.machine.working_set import add_outer, check_diagonal
from online_tk.threads import map_chunks


class Plane(NamedTuple):
    """For each class, g = Σ coefficient · φ(x) over the sampled examples that had a loss."""

    examples: Ints  # Their numbers in the corpus.
    views: list[View]
    coefficients: Floats


class Sample(NamedTuple):
    examples: Ints
    owners: Ints
    shares: Floats  # The part of the corpus's whole cost that each stands for.


class Cut(NamedTuple):
    """What scoring finds. The arrays have a row for each class."""

    margins: Floats  # f at each example of the sample.
    plane: Plane  # The sample's most violated constraint.
    overlaps: Floats  # Its inner product with each earlier plane.


class Planes:
    """The function f = Σ α · g over the planes g. An example in several planes is stored once."""

    def __init__(self, kernel: Kernel, bias: float, n_classes: int) -> None:
        self._store, self._bias = Store(kernel, n_classes), bias
        self._slot_of: dict[int, int] = {}
        self._count = 0
        # An entry for each member of each plane.
        self._slots, self._planes = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._coefficients = np.zeros((n_classes, 0))

    def catch_up(self, planes: Sequence[Plane]) -> None:
        """Take in those of the planes so far that are not here yet."""
        for plane in planes[self._count :]:
            examples = plane.examples.tolist()
            for example, view in zip(examples, plane.views, strict=True):
                if example not in self._slot_of:
                    self._slot_of[example] = self._store.append(view)
            slots = np.array([self._slot_of[example] for example in examples], np.int64)
            self._slots = np.concatenate([self._slots, slots])
            self._planes = np.concatenate([self._planes, np.full(len(slots), self._count)])
            self._coefficients = np.concatenate([self._coefficients, plane.coefficients], axis=1)
            self._count += 1

    def cut(
        self, alphas: Floats, sample: Sample, views: list[View], offsets: Floats, threads: int
    ) -> Cut:
        """Score a sample, adding `offsets`. The same pass gives the rows of those with a loss."""
        store, index = self._store, self._store.index
        weights = np.zeros((store.n_outputs, store.size))
        _combine(self._slots, self._planes, self._coefficients, alphas, weights)
        # Laid down afresh, so that the last bits do not depend on which samples were scored here.
        index.reset(store.n_outputs)
        index.reweight(np.arange(store.size), np.ascontiguousarray(weights.T))
        margins = offsets + self._bias * weights.sum(axis=1, keepdims=True)
        targets = targets_of(sample.owners, store.n_outputs)
        coefficients = np.zeros_like(margins)

        def score(chunk: Sequence[int]) -> list[Floats]:
            at_supports = np.zeros_like(weights)
            for i in chunk:
                probe, scores = index.evaluate(views[i])
                check_diagonal(probe.diagonal)
                margins[:, i] += scores
                own = sample.shares[i] * targets[:, i] * (targets[:, i] * margins[:, i] < 1.0)
                if own.any():
                    coefficients[:, i] = own
                    add_outer(at_supports, own, index.row(probe))
            at_supports += self._bias * coefficients[:, chunk].sum(axis=1, keepdims=True)
            overlaps = np.zeros((store.n_outputs, self._count))
            _overlap(self._slots, self._planes, self._coefficients, at_supports, overlaps)
            return [overlaps]

        overlaps = np.sum(map_chunks(score, range(len(views)), threads), axis=0)
        members = np.flatnonzero(coefficients.any(axis=0))
        plane = Plane(
            sample.examples[members], [views[i] for i in members], coefficients.take(members, 1)
        )
        return Cut(margins, plane, overlaps)


def joined(cuts: Sequence[Cut]) -> Cut:
    """The cut of a sample, from those of its consecutive parts."""
    plane = Plane(
        np.concatenate([cut.plane.examples for cut in cuts]),
        [view for cut in cuts for view in cut.plane.views],
        np.concatenate([cut.plane.coefficients for cut in cuts], axis=1),
    )
    margins = np.concatenate([cut.margins for cut in cuts], axis=1)
    return Cut(margins, plane, np.sum([cut.overlaps for cut in cuts], axis=0))


@compiled
def _combine(
    slots: Ints, planes: Ints, coefficients: Floats, alphas: Floats, weights: Floats
) -> None:
    for output in range(len(weights)):
        for entry in range(len(slots)):
            alpha = alphas[output, planes[entry]]
            weights[output, slots[entry]] += alpha * coefficients[output, entry]


@compiled
def _overlap(
    slots: Ints, planes: Ints, coefficients: Floats, at_supports: Floats, overlaps: Floats
) -> None:
    for output in range(len(overlaps)):
        for entry in range(len(slots)):
            value = at_supports[output, slots[entry]]
            overlaps[output, planes[entry]] += value * coefficients[output, entry]
