"""All the cutting planes in one index, and the scoring of a sample against them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from online_tk.engines.machine.snapshot import targets_of
from online_tk.engines.machine.supports import Example, check_diagonal
from online_tk.jit.compiled import compiled, reduction
from online_tk.kernels.base import Kernel
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.threads import map_chunks


class Plane(NamedTuple):
    """For each class, g = Σ coefficient · φ(x) over the sampled examples that had a loss."""

    numbers: Ints  # In the corpus.
    examples: list[Example]
    coefficients: Floats


class Sample(NamedTuple):
    numbers: Ints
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
        self.index = kernel.new_index()
        self._bias = bias
        self._slot_of: dict[int, int] = {}
        self._count = 0
        # An entry for each member of each plane.
        self._slots = np.zeros(0, np.int64)
        self._planes = np.zeros(0, np.int64)
        self._coefficients = np.zeros((n_classes, 0))

    def catch_up(self, planes: Sequence[Plane]) -> None:
        """Take in those of the planes so far that are not here yet."""
        for plane in planes[self._count :]:
            numbers = plane.numbers.tolist()
            for number, example in zip(numbers, plane.examples, strict=True):
                if number not in self._slot_of:
                    self.index.append(self.index.probe(example.view))
                    self._slot_of[number] = len(self._slot_of)
            slots = np.array([self._slot_of[number] for number in numbers], np.int64)
            self._slots = np.concatenate([self._slots, slots])
            self._planes = np.concatenate([self._planes, np.full(len(slots), self._count)])
            self._coefficients = np.concatenate([self._coefficients, plane.coefficients], axis=1)
            self._count += 1

    def cut(
        self, alphas: Floats, sample: Sample, examples: list[Example], offsets: Floats, threads: int
    ) -> Cut:
        """Score a sample, adding `offsets`.

        Most examples have a loss for some class, and so need their kernel rows. The scores come
        from those rows too, which spares the DAG a weight for every node and class.
        """
        n_classes = len(alphas)
        weights = np.zeros((n_classes, len(self._slot_of)))
        _combine(self._slots, self._planes, self._coefficients, alphas, weights)
        margins = offsets.copy()
        targets = targets_of(sample.owners, n_classes)
        coefficients = np.zeros_like(margins)

        def score(chunk: Sequence[int]) -> list[Floats]:
            at_supports = np.zeros_like(weights)
            for i in chunk:
                probe, row = self.index.compare(examples[i].view)
                check_diagonal(probe.diagonal)
                row += self._bias
                margins[:, i] += weights @ row
                own = sample.shares[i] * targets[:, i] * (targets[:, i] * margins[:, i] < 1.0)
                coefficients[:, i] = own
                _add_outer(at_supports, own, row)
            overlaps = np.zeros((n_classes, self._count))
            _overlap(self._slots, self._planes, self._coefficients, at_supports, overlaps)
            return [overlaps]

        overlaps = np.sum(map_chunks(score, range(len(examples)), threads), axis=0)
        members = np.flatnonzero(coefficients.any(axis=0))
        plane = Plane(
            sample.numbers[members], [examples[i] for i in members], coefficients.take(members, 1)
        )
        return Cut(margins, plane, overlaps)


def joined(cuts: Sequence[Cut]) -> Cut:
    """The cut of a sample, from those of its consecutive parts."""
    plane = Plane(
        np.concatenate([cut.plane.numbers for cut in cuts]),
        [example for cut in cuts for example in cut.plane.examples],
        np.concatenate([cut.plane.coefficients for cut in cuts], axis=1),
    )
    margins = np.concatenate([cut.margins for cut in cuts], axis=1)
    return Cut(margins, plane, np.sum([cut.overlaps for cut in cuts], axis=0))


@reduction
def _add_outer(matrix: Floats, factors: Floats, row: Floats) -> None:
    for output in range(len(factors)):
        factor = factors[output]
        if factor:
            for slot in range(len(row)):
                matrix[output, slot] += factor * row[slot]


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
