"""Word similarity from WordNet's hierarchy.

A stored word is an entry for each of its ancestors. Entries are kept in order of ancestor, so a
query meets only its own relatives.
"""

from __future__ import annotations

import functools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from online_tk.jit.compiled import compiled
from online_tk.kernels.similarity.base import Similarity, WordIndex
from online_tk.kernels.similarity.taxonomy import Taxonomy, read_taxonomy
from online_tk.kernels.similarity.words import corpus_words, word_counts
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import (
    InputError,
    brief,
    check_choice,
    check_count,
    check_flag,
)

_MEASURES = ("superconcepts", "path", "wup", "resnik", "lin")
_CACHED_WORDS = 4096
# One ancestor of the word whose number (a column, or a row of the result) is `word`. The value is
# a weight for a cosine, and a cost for the other measures.
ENTRY = np.dtype([("node", np.int32), ("word", np.int32), ("value", np.float64)], align=True)
Entries = NDArray[Any]


class WordNet(Similarity):
    """Words are as alike as their senses in WordNet's is-a hierarchy.

    Inflected words are reduced to their base forms. Adjectives and adverbs have no hierarchy, so
    only their synonyms are similar. A word with no tag is taken in every part of speech. A model
    file holds a fingerprint of the database, which loading checks.

    Parameters
    ----------
    measure
        "superconcepts" is the cosine that `Superconcepts()` gives, which is a valid kernel. The
        others are the best value over pairs of senses. That is no inner product, so learners refuse
        them. For senses a and b under a common ancestor c, with `links` the length of the way from
        a up to c and down to b, and IC the information content, -log p:

        - "path": 1 / (1 + links)
        - "wup" (Wu and Palmer): 2 depth(c) / (2 depth(c) + links)
        - "resnik": IC(c), divided by the largest IC possible so that it is at most 1
        - "lin": 2 IC(c) / (IC(a) + IC(b))
    path
        The folder with data.noun. By default it is the one named by ONLINE_TK_WORDNET or
        WNSEARCHDIR, or else where Debian, Princeton's installer or NLTK puts it.
    corpus
        Texts, trees or lists of words, or a dict of word counts, from which to estimate p. By
        default it comes from WordNet's own counts of tagged senses. "path" and "wup" take none.
    senses
        Consider only this many of a word's senses, the most frequent first.
    threshold
        Smaller values count as 0.
    allow_indefinite
        Let a learner take any measure.

    Examples
    --------
    >>> from online_tk.kernels import WordNet
    >>> similarity = WordNet("wup", senses=1)  # doctest: +SKIP
    >>> round(similarity("cats", "dog"), 3), similarity("car::n", "auto::n")  # doctest: +SKIP
    (0.857, 1.0)
    """

    def __init__(
        self,
        measure: str = "superconcepts",
        *,
        path: str | os.PathLike[str] | None = None,
        corpus: Iterable[Any] | Mapping[str, float] | None = None,
        senses: int | None = None,
        threshold: float = 0.0,
        allow_indefinite: bool = False,
    ) -> None:
        self.measure = check_choice("measure", measure, _MEASURES)
        if corpus is not None and measure in ("path", "wup"):
            raise InputError(f"a corpus is of no use to the measure {measure}")
        if path is not None and not isinstance(path, (str, os.PathLike)):
            raise InputError(f"path must name WordNet's folder, not {brief(path)}")
        self.path = path
        self.corpus = None if corpus is None else _counts(corpus)
        self.senses = None if senses is None else check_count("senses", senses)
        self.threshold = threshold
        self.allow_indefinite = check_flag("allow_indefinite", allow_indefinite)
        self.taxonomy = read_taxonomy(path)
        self._formula = "lin" if measure == "superconcepts" else measure
        self._top, self._base = _terms(self.taxonomy, self._formula, self.corpus)
        self._start_cache()

    @property
    def _is_cosine(self) -> bool:
        return self.measure == "superconcepts"

    def check_valid(self) -> None:
        if not (self._is_cosine or self.allow_indefinite):
            raise InputError(
                f"WordNet's measure {self.measure} is not a valid kernel, and ruins learning: "
                "use WordNet() or Superconcepts(measure)"
            )

    def _start_cache(self) -> None:
        self._cached_ancestors = functools.lru_cache(_CACHED_WORDS)(self._packed_ancestors)

    def _packed_ancestors(self, label: str) -> bytes:
        """A word's entries in order of node."""
        values = self._vector(label) if self._is_cosine else self._least_costs(label)
        entries = [(node, 0, value) for node, value in sorted(values.items())]
        return np.array(entries, ENTRY).tobytes()

    def _vector(self, label: str) -> dict[int, float]:
        """The word's unit vector over its superconcepts."""
        vector: dict[int, float] = defaultdict(float)
        for rank, sense in enumerate(self.taxonomy.senses(label, self.senses), 1):
            weights = {
                node: self._top.item(node) / (self._base.item(node) + cost)
                for node, cost in self._costs(sense).items()
            }
            for node, weight in _unit(weights).items():
                vector[node] += weight / rank
        return _unit(vector)

    def _least_costs(self, label: str) -> dict[int, float]:
        """The cost of each ancestor of a word, from the sense that is nearest to it."""
        costs: dict[int, float] = {}
        for sense in self.taxonomy.senses(label, self.senses):
            for node, cost in self._costs(sense).items():
                costs[node] = min(cost, costs.get(node, cost))
        return costs

    def _costs(self, sense: int) -> dict[int, float]:
        """What the way up to each ancestor adds to the denominator of the measure."""
        top = self._top
        links = self.taxonomy.ancestors(sense)
        nodes = [node for node in links if top.item(node) > 0.0]
        if self._formula == "lin":  # IC(sense) - IC(node)
            return {node: max(top.item(sense) - top.item(node), 0.0) / 2 for node in nodes}
        return {node: 0.0 if self.measure == "resnik" else links[node] for node in nodes}

    def entries(self, labels: Sequence[str], numbers: Ints | int) -> Entries:
        """The ancestors of the words, one word after another, each under the given number."""
        parts = [self._cached_ancestors(label) for label in labels]
        entries = np.frombuffer(bytearray().join(parts), ENTRY)
        entries["word"] = np.repeat(numbers, np.array(list(map(len, parts)), int) // ENTRY.itemsize)
        return entries

    def compare(self, labels: Sequence[str], stored: Entries, width: int) -> Floats:
        """The measure between each label and each of the `width` words that have these entries."""
        values = np.zeros((len(labels), width))
        queries = self.entries(labels, np.arange(len(labels)))
        _meet(queries, stored, self._is_cosine, self._top, self._base, values)
        values *= values >= self.threshold
        return np.minimum(values, 1.0, out=values)

    def _among(self, labels: Sequence[str], groups: Ints) -> Floats:
        entries = self.entries(labels, np.arange(len(labels)))
        values = self.compare(labels, entries.take(entries["node"].argsort()), len(labels))
        values *= groups == groups[:, np.newaxis]
        np.fill_diagonal(values, 1.0)
        return values

    def word_index(self) -> WordIndex:
        return _AncestorIndex(self)

    def identity(self) -> Hashable:
        counts = None if self.corpus is None else frozenset(self.corpus.items())
        return self.taxonomy.fingerprint, self.measure, self.senses, counts

    def __contains__(self, word: object) -> bool:
        """Whether WordNet knows the word."""
        return isinstance(word, str) and bool(self.taxonomy.senses(word))

    def __saved__(self) -> dict[str, Any]:
        path = None if self.path is None else os.path.abspath(os.path.expanduser(self.path))
        return {**self._get_params(), "path": path, "fingerprint": self.taxonomy.fingerprint}

    @classmethod
    def __loaded__(cls, state: dict[str, Any], given: Any) -> Self:
        params = dict(state)
        fingerprint = params.pop("fingerprint")
        if cls is WordNet:  # Formats 1 and 2 hold models that learned with any measure.
            params.setdefault("allow_indefinite", True)
        if given is not None:
            params["path"] = given.path if isinstance(given, WordNet) else given
        remedy = "name the folder of the same version, as in load(path, similarity=folder)"
        try:
            loaded = cls(**params)
        except InputError as error:
            raise InputError(f"the model needs WordNet ({error}): {remedy}") from None
        if loaded.taxonomy.fingerprint != fingerprint:
            raise InputError(f"this WordNet differs from the one the model learned with: {remedy}")
        return loaded

    def __repr__(self) -> str:
        corpus = "" if self.corpus is None else f", corpus=<{len(self.corpus)} words>"
        rest = f"senses={self.senses}, threshold={self.threshold}"
        return f"{type(self).__name__}({self.measure!r}{corpus}, {rest})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cached_ancestors"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_cache()


class Superconcepts(WordNet):
    """Words are as alike as the WordNet concepts that they fall under. This is a valid kernel.

    A sense is a unit vector over itself and all its ancestors, each weighted by `measure` between
    the sense and that ancestor. A word is the sum of its senses' vectors, the k-th in
    WordNet's order, which is by frequency, divided by k. σ is the cosine of two words' vectors.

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

    @property
    def _is_cosine(self) -> bool:
        return True


def _unit(vector: dict[int, float]) -> dict[int, float]:
    length = math.hypot(*vector.values())
    return {node: value / length for node, value in vector.items()}


def _counts(corpus: Any) -> dict[str, float]:
    if isinstance(corpus, Mapping):
        return word_counts(corpus)
    return dict(Counter(word for words in corpus_words(corpus) for word in words))


def _terms(
    taxonomy: Taxonomy, measure: str, counts: Mapping[str, float] | None
) -> tuple[Floats, Floats]:
    """Each synset's `top` and `base`, which put the measure in the form that `ancestry` uses."""
    ones = np.ones(len(taxonomy.parents))
    if measure == "path":
        return ones, ones
    if measure == "wup":
        return 2 * taxonomy.depths, 2 * taxonomy.depths
    information, largest = taxonomy.information(counts)
    return (information, largest) if measure == "resnik" else (2 * information, 2 * information)


class _AncestorIndex(WordIndex):
    def __init__(self, similarity: WordNet) -> None:
        super().__init__()
        self._similarity = similarity
        self._entries = np.zeros(0, ENTRY)
        self._end = 0

    def _put(self, column: int, label: str) -> None:
        new = self._similarity.entries([label], column)
        self._entries = with_room(self._entries, self._end + len(new))
        _merge(self._entries, self._end, new)
        self._end += len(new)

    def remove(self, label: str) -> None:
        self._end = _delete(self._entries[: self._end], self.columns[label])
        super().remove(label)

    def compare(self, labels: Sequence[str], out: Floats, rows: Ints) -> None:
        stored = self._entries[: self._end]
        out[rows, : self.size] = self._similarity.compare(labels, stored, self.size)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._entries.nbytes


@compiled
def _merge(array: Entries, size: int, new: Entries) -> None:
    old = size - 1
    for i in range(len(new) - 1, -1, -1):
        while old >= 0 and array[old]["node"] > new[i]["node"]:
            array[old + i + 1] = array[old]
            old -= 1
        array[old + i + 1] = new[i]


@compiled
def _delete(entries: Entries, word: int) -> int:
    size = 0
    for i in range(len(entries)):
        if entries[i]["word"] != word:
            entries[size] = entries[i]
            size += 1
    return size


@compiled
def _meet(
    queries: Entries, stored: Entries, is_cosine: bool, top: Floats, base: Floats, out: Floats
) -> None:
    """Fill out[query's word, stored word] from the ancestors c that the two share.

    A cosine adds the products of their weights. The other measures take the greatest
    top[c] / (base[c] + the cost of c for one word + its cost for the other).
    """
    for query in queries:
        node = query["node"]
        row = out[query["word"]]
        at = np.searchsorted(stored["node"], node)
        while at < len(stored) and stored[at]["node"] == node:
            column = stored[at]["word"]
            if is_cosine:
                row[column] += query["value"] * stored[at]["value"]
            else:
                value = top[node] / (base[node] + (query["value"] + stored[at]["value"]))
                row[column] = max(row[column], value)
            at += 1
