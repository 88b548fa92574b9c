"""Word vectors from a corpus, by latent semantic analysis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from online_tk.kernels.similarity.table import table_of
from online_tk.kernels.similarity.vectors import Cosine
from online_tk.kernels.similarity.words import corpus_words
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count, check_number

_DENSE_SIDE = 500  # Up to this many words or documents, a full decomposition is quicker.
_NOISE = 1e-6  # A share of a length below which a direction is only rounding.


class LSA(Cosine):
    """Words are as alike as the documents that they occur in: latent semantic analysis.

    The matrix of words by documents holds log(1 + count) · log(1 + documents / documents with the
    word). A word's vector is its row of U·S in the truncated singular value decomposition. No
    labels are needed, so the corpus can be far larger than the stream. A model file holds the
    vectors, and not the corpus.

    Parameters
    ----------
    corpus
        Documents: texts, trees or lists of words. Words with no tag are put in lower case and
        lose the punctuation around them, and then also serve `lemma::p` with that lemma.
    dimensions
        How many to keep, at most. With fewer, more words that never meet become similar.
    min_count
        A word that occurs less often stays unknown.
    threshold
        Smaller cosines count as 0.

    Examples
    --------
    >>> corpus = ["Cats drink milk.", "Kittens drink milk.", "Banks raise rates.", "Rates fall."]
    >>> similarity = LSA(corpus, dimensions=2)
    >>> round(similarity("cats", "kittens"), 2), similarity("cats", "banks")
    (1.0, 0.0)

    References
    ----------
    Deerwester, Dumais, Furnas, Landauer and Harshman (1990). Indexing by latent semantic analysis.
    """

    def __init__(
        self,
        corpus: Iterable[Any],
        *,
        dimensions: int = 250,
        min_count: int = 1,
        threshold: float = 0.01,
    ) -> None:
        self.dimensions = check_count("dimensions", dimensions)
        self.min_count = check_count("min_count", min_count)
        self.threshold = check_number("threshold", threshold, at_least=0, at_most=1)
        self.corpus = list(corpus) if isinstance(corpus, Iterator) else corpus
        words, weights = _weights(self.corpus, self.min_count)
        self.table = table_of(words, _project(weights, self.dimensions))
        self.mean = np.zeros(self.table.matrix.shape[1])

    def _with(self, changes: dict[str, Any]) -> Self:
        if changes.keys() == {"threshold"}:
            threshold = check_number("threshold", changes["threshold"], at_least=0, at_most=1)
            return self.replaced(threshold=threshold)
        return super()._with(changes)

    def __saved__(self) -> dict[str, Any]:
        return {
            "words": list(self.table.rows),
            "matrix": self.table.matrix[list(self.table.rows.values())],
            "dimensions": self.dimensions,
            "min_count": self.min_count,
            "threshold": self.threshold,
        }

    @classmethod
    def __loaded__(cls, state: dict[str, Any], given: Any) -> Self:
        table = table_of(state["words"], state["matrix"])
        return object.__new__(cls).replaced(
            corpus=None,
            dimensions=check_count("dimensions", state["dimensions"]),
            min_count=check_count("min_count", state["min_count"]),
            threshold=check_number("threshold", state["threshold"], at_least=0, at_most=1),
            table=table,
            mean=np.zeros(table.matrix.shape[1]),
        )

    def __repr__(self) -> str:
        return (
            f"LSA(<{len(self.table.rows)} words>, dimensions={self.dimensions}, "
            f"min_count={self.min_count}, threshold={self.threshold})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "corpus": None}


def _weights(corpus: Any, min_count: int) -> tuple[list[str], Any]:
    """The words that are frequent enough, and their sparse matrix of weights by document."""
    from scipy import sparse

    numbers: dict[str, int] = {}
    rows: list[int] = []
    counts: list[int] = []
    starts = [0]
    for words in filter(None, corpus_words(corpus)):
        bag = Counter(words)
        rows += [numbers.setdefault(word, len(numbers)) for word in bag]
        counts += bag.values()
        starts.append(len(rows))
    kept = np.flatnonzero(np.bincount(np.array(rows, np.int64), counts) >= min_count)
    if not len(kept):
        often = f" that occurs {min_count} times" if numbers else ""
        raise InputError(f"the corpus has no word{often}")
    matrix = sparse.csc_array((np.log1p(counts), rows, starts)).tocsr()[kept]
    documents_with = np.diff(matrix.indptr)
    matrix.data *= np.repeat(np.log1p(matrix.shape[1] / documents_with), documents_with)
    vocabulary = list(numbers)
    return [vocabulary[row] for row in kept], matrix


def _project(weights: Any, dimensions: int) -> Floats:
    """U·S for the largest singular values."""
    from scipy.sparse.linalg import svds

    side = min(weights.shape)
    if side > max(_DENSE_SIDE, 2 * dimensions):
        left, values, _ = svds(weights, dimensions, v0=np.random.default_rng(0).normal(size=side))
        vectors = left * values
    else:
        few_words = weights.shape[0] == side
        gram = weights @ weights.T if few_words else weights.T @ weights
        squares, axes = np.linalg.eigh(gram.toarray())
        squares = squares[-dimensions:]
        axes = axes[:, -dimensions:]
        vectors = axes * np.sqrt(np.maximum(squares, 0.0)) if few_words else weights @ axes
    # A word outside the kept dimensions has only rounding left, which must not become a direction.
    lengths = np.sqrt(weights.power(2).sum(axis=1))
    vectors[np.linalg.norm(vectors, axis=1) < _NOISE * lengths] = 0.0
    return vectors
