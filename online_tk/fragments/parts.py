"""A support set taken apart along the terms of its kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from online_tk.fragments.growth import has_fragments
from online_tk.fragments.mining import MAX_FRAGMENTS, Miner, Weighted
from online_tk.fragments.search import LENGTH
from online_tk.kernels.base import Kernel, Sum
from online_tk.kernels.indexes.algebra import SumIndex
from online_tk.kernels.indexes.base import Index, NormalizedIndex, Probe
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count

# When a list runs on past the last positive weight, this many more negative ones are looked at.
_SPARE = 10_000


class Supports(Protocol):
    """What is read of a kernel machine's supports. A true weight is the index's over `unit`."""

    kernel: Kernel
    index: Index
    size: int
    unit: float
    state: Any

    @property
    def views(self) -> list[Any]: ...

    @property
    def weights(self) -> Floats: ...

    def intercepts(self) -> Floats: ...

    def probe(self, view: Any) -> Probe: ...


class Part(NamedTuple):
    """One term of the kernel, in the order of `Kernel.terms`.

    It adds `weight` · x's scale · Σ `scales` · the supports' weights · k(x, support) to a score,
    where k is `kernel` before normalisation. `raw` gives that sum, in the supports' stored units,
    until they change.
    """

    weight: float
    kernel: Kernel
    raw: Index
    views: list[Any]
    scales: Floats

    def weighted_trees(self, weights: Floats) -> tuple[list[Tree], Floats]:
        """The trees that count, each with a row of coefficients, given a row of weights each."""
        coefficients = weights * self.scales[:, np.newaxis]
        slots = np.flatnonzero(coefficients.any(axis=1)).tolist()
        slots = [slot for slot in slots if self.views[slot] is not None]
        return [self.views[slot] for slot in slots], coefficients[slots]


def parts_of(supports: Supports) -> list[Part]:
    whole = Part(1.0, supports.kernel, supports.index, supports.views, np.ones(supports.size))
    return list(summands(whole))


def summands(whole: Part) -> Iterator[Part]:
    """The terms of a kernel and its index, with every sum opened."""
    weight, kernel, index, views, scales = whole
    if isinstance(index, NormalizedIndex):
        scales, index = scales * index.scales, index.inner
    if not (isinstance(kernel, Sum) and isinstance(index, SumIndex)):
        yield Part(weight, kernel, index, views, scales)
        return
    for i, inner in enumerate(index.parts):
        seen = [view[i] for view in views]
        yield from summands(
            Part(weight * kernel.weights[i], kernel.kernels[i], inner, seen, scales)
        )


def check_size(name: str, n: Any, at_least: int = 0) -> int:
    """How many fragments to look for. No list is longer than `MAX_FRAGMENTS`."""
    return min(check_count(name, n, at_least=at_least), MAX_FRAGMENTS)


def chosen_terms(term: Any, n_terms: int) -> range:
    """The position of one term, or for None those of all."""
    if term is None:
        return range(n_terms)
    if check_count("term", term, at_least=0) >= n_terms:
        raise InputError(f"the kernel has no term {term}: the last is {n_terms - 1}")
    return range(term, term + 1)


def top_fragments(
    parts: list[Part], weights: Floats, n: int, sign: float, term: Any
) -> list[Weighted]:
    """The n fragments with the greatest weight times `sign`, from one term or from all."""
    weights = weights[:, np.newaxis]
    parts = [parts[position] for position in chosen_terms(term, len(parts))]
    if not any(has_fragments(part.kernel) for part in parts):
        raise InputError(
            f"only ST, SST and PTK have fragments that can be listed, and {parts[0].kernel!r} is "
            "none of them; explain_one works with every kernel"
        )
    if not weights.size:
        return []
    miners = [
        Miner(part.kernel, *part.weighted_trees(part.weight * weights))
        for part in parts
        if has_fragments(part.kernel)
    ]
    best = [pair for miner in miners for pair in miner.best(n, sign)]
    if len(best) < n:
        best += [pair for miner in miners for pair in miner.best(n + _SPARE, -sign)]
    return sorted(best, key=lambda pair: -sign * pair[1])[:n]


def heaviest_fragments(parts: list[Part], weights: Floats, n: int) -> list[list[Tree]]:
    """For each term, its share of the n fragments whose weights for all outputs are longest.

    Of all choices of n, these leave the weights nearest to the model's in the kernel's space.
    """
    found = [
        (length, position, fragment)
        for position, part in enumerate(parts)
        if has_fragments(part.kernel) and weights.size
        for fragment, length in Miner(
            part.kernel, *part.weighted_trees(math.sqrt(part.weight) * weights)
        ).best(n, measure=LENGTH)
    ]
    chosen: list[list[Tree]] = [[] for _ in parts]
    for _, position, fragment in sorted(found, key=lambda item: -item[0])[:n]:
        chosen[position].append(fragment)
    return chosen
