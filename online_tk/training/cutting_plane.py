"""The sampled cutting-plane algorithm, wherever its samples are scored.

With the costs' sum S, each class's SVM is a problem with a single slack variable:

    minimise  ½ ‖f‖² + S · ξ,    with ξ ≥ d − ⟨f, g⟩ for every plane (g, d).

A plane is the tangent of the mean hinge loss at some f, here estimated from a sample. Each round
adds a tangent, and solves the small dual problem over the planes so far. With samples the solutions
swing, so the tangent is taken between the latest and their average, which saves rounds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.machine.snapshot import targets_of
from online_tk.engines.machine.state import State
from online_tk.engines.machine.supports import check_diagonal, weighted_scores
from online_tk.jit.compiled import compiled
from online_tk.kernels.base import Kernel
from online_tk.training.exact import HELD_OUT, Setup
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.threads import map_chunks

_WINDOW = 5  # The rounds over which a sampled gap is averaged.
_LATEST_SHARE = 0.3  # The latest solution's part in the point of a sampled tangent.
_MAX_STEPS = 100_000


class Plane(NamedTuple):
    """For each class, g = Σ coefficient · φ(x) over the sampled examples that had a loss."""

    numbers: Ints  # In the corpus.
    examples: list[Any]  # As they were given: each has a `view`.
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

    def __init__(self, kernel: Kernel, bias: float) -> None:
        self.index = kernel.new_index()
        self._bias = bias
        self._slot_of: dict[int, int] = {}
        # Each plane's coefficients other than 0, with their classes and slots.
        self._entries: list[tuple[Ints, Ints, Floats]] = []

    def _add(self, plane: Plane) -> None:
        for number, example in zip(plane.numbers.tolist(), plane.examples, strict=True):
            if number not in self._slot_of:
                self.index.append(self.index.probe(example.view))
                self._slot_of[number] = len(self._slot_of)
        slots = np.array([self._slot_of[number] for number in plane.numbers.tolist()], np.int64)
        classes, members = plane.coefficients.nonzero()
        self._entries.append((classes, slots[members], plane.coefficients[classes, members]))

    def cut(
        self,
        planes: Sequence[Plane],
        alphas: Floats,
        sample: Sample,
        examples: list[Any],
        offsets: Floats,
        threads: int,
    ) -> Cut:
        """Score a sample against the planes so far, adding `offsets`.

        Most examples have a loss for some class, and so need their kernel rows. The scores come
        from those rows too, which spares the DAG a weight for every node and class.
        """
        for plane in planes[len(self._entries) :]:
            self._add(plane)
        n_classes = len(alphas)
        weights = np.zeros((n_classes, len(self._slot_of)))
        for alpha, (classes, slots, values) in zip(alphas.T, self._entries, strict=True):
            weights[classes, slots] += alpha[classes] * values
        margins = offsets.copy()
        targets = targets_of(sample.owners, n_classes)
        coefficients = np.zeros_like(margins)

        def score(chunk: Any) -> list[Floats]:
            probes, rows = zip(*(self.index.compare(examples[i].view) for i in chunk), strict=True)
            check_diagonal(max(probe.diagonal for probe in probes))
            gram = np.array(rows) + self._bias
            margins[:, chunk] += weights @ gram.T
            violated = targets[:, chunk] * margins[:, chunk] < 1.0
            coefficients[:, chunk] = own = sample.shares[chunk] * targets[:, chunk] * violated
            at = own @ gram
            sums = [np.bincount(c, at[c, slots] * v, n_classes) for c, slots, v in self._entries]
            return [np.array(sums, float).reshape(-1, n_classes).T]

        overlaps = np.sum(map_chunks(score, range(len(examples)), threads), axis=0)
        members = np.flatnonzero(coefficients.any(axis=0))
        kept = [examples[i] for i in members]
        plane = Plane(sample.numbers[members], kept, coefficients.take(members, 1))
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


# Scores a sample against the planes so far, under these α: one for each class and plane.
Scorer = Callable[[Sequence[Plane], Floats, Sample], Cut]


class Sampling(NamedTuple):
    n_classes: int
    sample_size: int
    max_planes: int


class Solution(NamedTuple):
    numbers: Ints  # Those of the examples that are in a plane.
    examples: list[Any]  # As they were given: each has a `view`.
    weights: Floats
    convergence: dict[str, float]


class _Bundle:
    """The dual problem over the planes. Column 0 is the plane g = 0, d = 0, which keeps ξ ≥ 0."""

    def __init__(self, n_classes: int, total: float) -> None:
        self.planes: list[Plane] = []
        self.total = total
        self.gram = np.zeros((n_classes, 1, 1))
        self.heights = np.zeros((n_classes, 1))
        self.alphas = np.full((n_classes, 1), total)
        self.average = self.alphas.copy()

    def objective(self, alphas: Floats) -> float:
        square = np.einsum("cs,cst,ct->", alphas, self.gram, alphas)
        return float(np.sum(alphas * self.heights) - 0.5 * square)

    def gap(self, point: Floats, losses: Floats) -> float:
        """The duality gap, if these are the classes' true mean losses at the point."""
        norms = np.einsum("cs,cst,ct->", point, self.gram, point)
        return float(0.5 * norms + self.total * losses.sum()) - self.objective(self.alphas)

    def add(self, cut: Cut, point: Floats, losses: Floats, norms: Floats, precision: float) -> None:
        """Add the tangent at a point, and solve again."""
        # Single precision hides the last bits, which depend on how the sample was split up.
        products = np.column_stack([cut.overlaps, norms]).astype(np.float32)
        heights = (losses + np.sum(point[:, 1:] * products[:, :-1], 1)).astype(np.float32)
        self.planes.append(cut.plane)
        self.heights = np.column_stack([self.heights, heights])
        self.gram = np.pad(self.gram, ((0, 0), (0, 1), (0, 1)))
        self.gram[:, -1, 1:] = self.gram[:, 1:, -1] = products
        self.alphas, self.average = (
            np.pad(a, ((0, 0), (0, 1))) for a in (self.alphas, self.average)
        )
        for gram, own, alphas in zip(self.gram, self.heights, self.alphas, strict=True):
            _solve(gram, own, alphas, precision)
        # The solutions swing with the samples. Their average, tilted to the latest, is steadier.
        self.average += (self.alphas - self.average) * 4 / (len(self.planes) + 3)


class _Sampler:
    """Draws examples by cost, class by class, with small classes drawn more and counted less."""

    def __init__(self, owners: Ints, shares: Floats, size: int, rng: np.random.Generator) -> None:
        self._owners = owners
        self._shares = shares
        self._size = size
        self._rng = rng
        order = rng.permutation(np.flatnonzero(shares))
        self._order = order[np.argsort(owners[order], kind="stable")]
        self.is_whole = len(order) <= size
        kinds = np.unique(owners[self._order], return_inverse=True)[1]
        odds = shares[self._order] / np.sqrt(np.bincount(kinds, shares[self._order]))[kinds]
        self._odds = np.zeros(len(owners))
        self._odds[self._order] = odds / odds.sum()
        self._bounds = np.cumsum(self._odds[self._order])[:-1]

    def draw(self) -> Sample:
        if self.is_whole:
            examples = np.sort(self._order)
            return Sample(examples, self._owners[examples], self._shares[examples])
        points = (np.arange(self._size) + self._rng.random(self._size)) / self._size
        drawn = self._order[np.searchsorted(self._bounds, points, side="right")]
        examples, times = np.unique(drawn, return_counts=True)
        shares = self._shares[examples] * times / (self._size * self._odds[examples])
        return Sample(examples, self._owners[examples], shares)


def solve(owners: Ints, costs: Floats, score: Scorer, sampling: Sampling, setup: Setup) -> Solution:
    """Find the weights of the examples that have these classes and costs."""
    rng = setup.rng
    n_classes = sampling.n_classes
    bundle = _Bundle(n_classes, float(costs.sum()))
    shares = costs / (bundle.total or 1.0)

    def advance(shares: Floats, tolerance: float, max_planes: int) -> tuple[Floats, float]:
        if not shares.any():
            return bundle.alphas, 0.0
        sampler = _Sampler(owners, shares, sampling.sample_size, rng)
        gaps = []
        window = 1 if sampler.is_whole else _WINDOW
        while True:
            sample = sampler.draw()
            point = bundle.alphas
            if not sampler.is_whole:
                point = _LATEST_SHARE * point + (1.0 - _LATEST_SHARE) * bundle.average
            cut = score(bundle.planes, point[:, 1:].copy(), sample)
            slacks = 1.0 - targets_of(sample.owners, n_classes) * cut.margins
            losses = np.maximum(slacks, 0.0) @ sample.shares
            gaps.append(bundle.gap(point, losses))
            objective = bundle.objective(bundle.alphas)
            gap = float(np.mean(gaps[-window:])) / objective if objective > 0.0 else np.inf
            if (gap <= tolerance and len(gaps) >= window) or len(bundle.planes) >= max_planes:
                return bundle.alphas if sampler.is_whole else bundle.average, gap
            norms = _norms(cut.plane, setup)
            bundle.add(cut, point, losses, norms, 0.05 * tolerance)

    if not setup.calibration.is_fitted and (count := min(len(owners) // 5, HELD_OUT)):
        # These examples stay out of the first planes, so that their scores are not training scores.
        held = np.sort(rng.choice(len(owners), count, replace=False))
        rest = shares.copy()
        rest[held] = 0.0
        alphas, _ = advance(rest, max(2.0 * setup.tolerance, 0.2), sampling.max_planes // 2)
        unweighted = Sample(held, owners[held], np.zeros(count))
        margins = score(bundle.planes, alphas[:, 1:].copy(), unweighted).margins
        for i in rng.permutation(count).tolist():
            if (truth := owners.item(held[i])) >= 0:
                setup.calibration.learn(margins[:, i].copy(), truth, 1.0)
    alphas, gap = advance(shares, setup.tolerance, sampling.max_planes)
    convergence = {"objective": bundle.objective(alphas), "gap": gap, "planes": len(bundle.planes)}
    return Solution(*_supports(bundle.planes, alphas[:, 1:]), convergence)


def widen_costs(state: State) -> None:
    """A sampled example also stands for others, so its variables may exceed its own cost."""
    np.maximum(state.costs, np.abs(state.duals).max(axis=0), out=state.costs)


def _norms(plane: Plane, setup: Setup) -> Floats:
    views = [example.view for example in plane.examples]
    weights = plane.coefficients
    scores = weighted_scores(setup.kernel, setup.bias, views, weights, views, setup.threads)
    return np.sum(scores * weights, axis=1)


def _supports(planes: list[Plane], alphas: Floats) -> tuple[Ints, list[Any], Floats]:
    examples: dict[int, Any] = {}
    for plane in planes:
        examples.update(zip(plane.numbers.tolist(), plane.examples, strict=True))
    numbers = np.array(sorted(examples), np.int64)
    weights = np.zeros((len(alphas), len(numbers)))
    for plane, alpha in zip(planes, alphas.T, strict=True):
        weights[:, numbers.searchsorted(plane.numbers)] += alpha[:, None] * plane.coefficients
    return numbers, [examples[number] for number in numbers.tolist()], weights


@compiled
def _solve(gram: Floats, heights: Floats, alphas: Floats, precision: float) -> None:
    """Maximise α·d − ½ α·Gα with α ≥ 0 and its sum fixed, by moving weight between two planes."""
    size = len(alphas)
    total = alphas.sum()
    slopes = heights.copy()
    for s in range(size):
        for t in range(size):
            slopes[s] -= gram[s, t] * alphas[t]
    for _ in range(_MAX_STEPS):
        up = int(np.argmax(slopes))
        down = -1
        best = step = mean = height = 0.0
        for s in range(size):
            mean += alphas[s] * slopes[s]
            height += alphas[s] * heights[s]
            if alphas[s] > 0.0 and slopes[up] > slopes[s]:
                lead = slopes[up] - slopes[s]
                curvature = gram[up, up] + gram[s, s] - 2.0 * gram[up, s]
                move = min(alphas[s], lead / curvature) if curvature > 0.0 else alphas[s]
                gain = move * (lead - 0.5 * curvature * move)
                if gain > best:
                    down = s
                    best = gain
                    step = move
        if down < 0 or total * slopes[up] - mean <= precision * 0.5 * (height + mean):
            return
        alphas[up] += step
        alphas[down] -= step
        for s in range(size):
            slopes[s] -= step * (gram[up, s] - gram[down, s])
