"""Mean average precision and mean reciprocal rank."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, ClassVar

import numpy as np

from online_tk.utils.arrays import Floats
from online_tk.utils.checks import MANY, Stateful
from online_tk.utils.errors import InputError, brief, check_number


class RankingMetrics(Stateful):
    """Running means over the groups that have both a relevant candidate and one that is not.

    A candidate is relevant if its relevance is above 0. Tied scores count as the mean over all
    their orders, so the order in which a file lists its candidates cannot flatter a model.
    """

    FIELDS: ClassVar = {"groups": (0, MANY), "precision": (0, MANY), "reciprocal": (0, MANY)}

    def __init__(self) -> None:
        self.groups = 0
        self.precision = 0.0
        self.reciprocal = 0.0

    def update(self, relevance: Iterable[Any], scores: Sequence[float]) -> None:
        relevant = (check_relevance(relevance, len(scores)) > 0).tolist()
        if all(relevant) or not any(relevant):
            return
        ranked = sorted(zip(scores, relevant, strict=True), reverse=True)
        above = found = 0
        precision = 0.0
        for _, tie in itertools.groupby(ranked, key=lambda item: item[0]):
            flags = [flag for _, flag in tie]
            size = len(flags)
            hits = sum(flags)
            if hits:
                precision += _precisions(above, found, size, hits)
                if not found:
                    self.reciprocal += _reciprocal_rank(above, size, hits)
            above += size
            found += hits
        self.precision += precision / found
        self.groups += 1

    def get(self) -> dict[str, float]:
        """The number of groups counted, and their MAP and MRR, which are 0 while there are none."""
        n = max(self.groups, 1)
        return {"groups": self.groups, "map": self.precision / n, "mrr": self.reciprocal / n}


def _precisions(above: int, found: int, size: int, hits: int) -> float:
    """The expected sum of the precisions at a tie's relevant candidates."""
    others = (hits - 1) / max(size - 1, 1)  # The chance that another place holds one too.
    return hits / size * sum((found + j * others + 1) / (above + j + 1) for j in range(size))


def _reciprocal_rank(above: int, size: int, hits: int) -> float:
    """The expected reciprocal rank of a tie's first relevant candidate."""
    expected = 0.0
    none_yet = 1.0
    for j in range(size - hits + 1):
        here = hits / (size - j)
        expected += none_yet * here / (above + j + 1)
        none_yet *= 1.0 - here
    return expected


def check_relevance(relevance: Any, size: int) -> Floats:
    """One finite number, or a boolean, for each of `size` candidates."""
    unordered = (str, bytes, Mapping, AbstractSet)
    if isinstance(relevance, unordered) or not isinstance(relevance, Iterable):
        raise InputError(f"relevance must be a list of numbers, not {brief(relevance)}")
    values = [bool(value) if isinstance(value, np.bool_) else value for value in relevance]
    if len(values) != size:
        raise InputError(f"there are {size} candidates, but relevance has {len(values)} entries")
    return np.array([check_number(f"relevance[{i}]", value) for i, value in enumerate(values)])
