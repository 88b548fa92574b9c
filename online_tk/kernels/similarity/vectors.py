"""Word similarity as the cosine of word vectors, which are given or come from a corpus."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from online_tk.kernels.similarity.cosines import Cosine
from online_tk.kernels.similarity.table import VectorTable, spacy_key, table_from, table_of
from online_tk.kernels.similarity.words import corpus_words, documents
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import expect, within
from online_tk.utils.errors import InputError, check_count

MAX_SAVED_BYTES = 16 << 20  # A model file holds a table up to this size, and names a larger one.


class WordVectors(Cosine):
    """Words are as alike as the cosine of their vectors.

    A word is looked up as `lemma::p`, and then by its lemma: as written, in lower case, and
    capitalised. `word in vectors` says whether that finds it. A model file holds a table of up to
    16 MiB; of a larger one it holds the name and a fingerprint, which loading checks.

    Parameters
    ----------
    source
        A dict from word to vector; a pair `(words, array)` with a row for each word; the path of
        a GloVe, word2vec or fastText text file, gzipped or not; or a spaCy model, by name, by
        path or loaded.
    center
        True subtracts the table's mean from every vector. A list of words, texts or trees
        subtracts the mean over their distinct words. Trained vectors tend to share a direction,
        which makes unrelated words look alike until it is removed.
    threshold
        Smaller cosines count as 0.
    encoding
        That of a text file, if it is not UTF-8 and has no byte-order mark.

    Examples
    --------
    >>> table = {"cat": [4, 1, 0], "dog": [4, 1, 1], "tax": [4, -2, 0]}
    >>> plain, centred = WordVectors(table), WordVectors(table, center=True)
    >>> round(plain("cat", "dog"), 2), round(plain("cat", "tax"), 2)
    (0.97, 0.76)
    >>> round(centred("cat", "dog"), 2), round(centred("cat", "tax"), 2)
    (0.61, 0.0)
    """

    def __init__(
        self,
        source: Any,
        *,
        center: bool | Iterable[Any] = False,
        threshold: float = 0.01,
        encoding: str | None = None,
    ) -> None:
        self.source = source
        if isinstance(center, (bool, np.bool_)):
            self.center: bool | list[str] = bool(center)
        else:
            self.center = sorted({word for words in documents("center", center) for word in words})
        self.threshold = threshold
        self.encoding = encoding
        self.table = table_from(source, encoding)
        self.mean = _mean(self.table, self.center)

    def _with(self, changes: dict[str, Any]) -> Self:
        if changes.keys() & {"source", "encoding"}:
            return super()._with(changes)
        params = {**self._get_params(), **changes, "source": self.table}
        return type(self)(**params).replaced(source=self.source)

    def __saved__(self) -> dict[str, Any]:
        table = self.table
        state: dict[str, Any] = {
            "name": table.name,
            "fingerprint": table.fingerprint,
            "center": self.center,
            "mean": self.mean,
            "threshold": self.threshold,
            "encoding": self.encoding,
        }
        if table.matrix.nbytes + 16 * len(table.rows) <= MAX_SAVED_BYTES:
            state["words"] = [str(word) for word in table.rows]
            state["rows"] = np.array(list(table.rows.values()), np.int64)
            state["matrix"] = table.matrix
            state["spacy"] = table.key is not None
        return state

    @classmethod
    def __loaded__(cls, state: dict[str, Any], given: Any) -> Self:
        is_embedded = "matrix" in state and given is None
        table = _embedded_table(state) if is_embedded else _external_table(state, given)
        mean = np.array(state["mean"], np.float64)
        expect(mean.shape == table.matrix.shape[1:] and (np.abs(mean) < 1e39).all(), "mean vector")
        expect(table.fingerprint == state["fingerprint"], "word vectors")
        loaded = cls(table, threshold=state["threshold"], encoding=state["encoding"])
        center = state["center"] if isinstance(state["center"], bool) else list(state["center"])
        return loaded.replaced(source=table.name or table, center=center, mean=mean)

    def __repr__(self) -> str:
        rows = len(self.table.rows)
        size = self.table.matrix.shape[1]
        source = repr(self.table.name) if self.table.name else f"<{rows} words × {size}>"
        center = self.center if isinstance(self.center, bool) else f"<{len(self.center)} words>"
        return f"WordVectors({source}, center={center}, threshold={self.threshold})"

    def __getstate__(self) -> dict[str, Any]:
        # The table says all that the source did, and a whole spaCy pipeline is slow to pickle.
        named = isinstance(self.source, (str, os.PathLike))
        return {**vars(self), "source": self.source if named else self.table}


def _embedded_table(state: dict[str, Any]) -> VectorTable:
    matrix = np.array(state["matrix"], np.float32, order="C")
    expect(matrix.ndim == 2 and matrix.size and np.isfinite(matrix).all(), "word vectors")
    within(state["rows"], 0, len(matrix) - 1, "rows of the word vectors")
    words = map(int, state["words"]) if state["spacy"] else state["words"]
    rows = dict(zip(words, map(int, state["rows"]), strict=True))
    return VectorTable(rows, matrix, state["name"], spacy_key if state["spacy"] else None)


def _external_table(state: dict[str, Any], given: Any) -> VectorTable:
    """The table with the saved fingerprint: the one given, or else the one named."""
    name = state["name"]
    try:
        if given is None:
            if name is None:
                raise InputError("they were too large to save with it")
            path = Path(os.path.expanduser(name))
            if os.path.exists(path) and not (path.is_file() or path.is_dir()):
                raise InputError("that is a pipe or a device")  # Reading it might never end.
        table = table_from(name if given is None else given, state["encoding"])
        if table.fingerprint != state["fingerprint"]:
            raise InputError("they have changed" if given is None else "the vectors given differ")
    except InputError as error:
        raise InputError(
            f"the model needs the word vectors {repr(name) if name else 'it learned with'}, but "
            f"{error}: hand over the same ones, as in load(path, similarity=WordVectors(...))"
        ) from None
    return table


def _mean(table: VectorTable, center: bool | list[str]) -> Floats:
    if center is False:
        return np.zeros(table.matrix.shape[1])
    rows = set(table.rows.values()) if center is True else set(map(table.find, center)) - {-1}
    used = np.zeros(len(table.matrix), bool)
    used[list(rows)] = True
    used &= table.matrix.any(axis=1)
    if not used.any():
        raise InputError("center: none of the words has a vector")
    return table.matrix.mean(axis=0, dtype=np.float64, where=used[:, np.newaxis])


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
        self.threshold = threshold
        self.corpus = list(corpus) if isinstance(corpus, Iterator) else corpus
        words, weights = _weights(self.corpus, self.min_count)
        self.table = table_of(words, _project(weights, self.dimensions))
        self.mean = np.zeros(self.table.matrix.shape[1])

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
            threshold=state["threshold"],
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
