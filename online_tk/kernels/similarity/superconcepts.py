"""Word similarity from WordNet that is an inner product."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from online_tk.kernels.similarity import ancestry
from online_tk.kernels.similarity.ancestry import Entries
from online_tk.kernels.similarity.wordnet import WordNet
from online_tk.utils.arrays import Floats


class Superconcepts(WordNet):
    """Words are as alike as the WordNet concepts that they fall under. This is a valid kernel.

    A sense is a unit vector over itself and all its ancestors, each weighted by `measure` between
    the sense and that ancestor. A word is the sum of its senses' vectors, the k-th in
    WordNet's order, which is by frequency, divided by k. σ is the cosine of two words' vectors.

    Prefer it to `WordNet` in a kernel. That takes the best value over pairs of senses, which is
    no inner product, and can leave a learner with nothing to converge to.

    Parameters
    ----------
    measure
        "lin", "wup", "resnik" or "path", as `WordNet` defines them.
    path, corpus, senses
        As for `WordNet`.
    threshold
        Smaller values count as 0. Any threshold above 0 gives up the guarantee of a valid kernel.

    Examples
    --------
    >>> from online_tk.kernels import Superconcepts
    >>> similarity = Superconcepts()  # doctest: +SKIP
    >>> similarity("city", "town") > similarity("city", "poet")  # doctest: +SKIP
    True

    References
    ----------
    Bloehdorn, Basili, Cammisa and Moschitti (2006). Semantic kernels for text classification
    based on topological measures of feature similarity. The expansion into superconcepts is
    theirs; the scaling to unit length and the sum over senses are this library's.
    """

    def __init__(
        self,
        measure: str = "lin",
        *,
        path: str | os.PathLike[str] | None = None,
        corpus: Iterable[Any] | Mapping[str, float] | None = None,
        senses: int | None = None,
        threshold: float = 0.0,
    ) -> None:
        super().__init__(measure, path=path, corpus=corpus, senses=senses, threshold=threshold)

    def _ancestors(self, label: str) -> dict[int, float]:
        """The word's unit vector."""
        vector: dict[int, float] = defaultdict(float)
        for rank, sense in enumerate(self._taxonomy.senses(label, self.senses), 1):
            weights = {
                node: self._top.item(node) / (self._base.item(node) + cost)
                for node, cost in self._costs(sense).items()
            }
            for node, weight in _unit(weights).items():
                vector[node] += weight / rank
        return _unit(vector)

    def _compare(self, queries: Entries, stored: Entries, out: Floats) -> None:
        ancestry.add_products(queries, stored, out)


def _unit(vector: dict[int, float]) -> dict[int, float]:
    length = math.hypot(*vector.values())
    return {node: value / length for node, value in vector.items()}
