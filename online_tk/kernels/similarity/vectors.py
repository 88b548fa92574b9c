"""Word similarity as the cosine of word vectors."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from online_tk.kernels.similarity import cosines, vector_files
from online_tk.kernels.similarity.base import Similarity, WordIndex
from online_tk.kernels.similarity.table import VectorTable, table_of
from online_tk.kernels.similarity.words import documents
from online_tk.utils.arrays import Floats, Ints, resized
from online_tk.utils.errors import InputError, brief, check_number

MAX_SAVED_BYTES = 16 << 20  # A model file holds a table up to this size, and names a larger one.


class Cosine(Similarity):
    """The cosine of two rows of a table, after subtracting a fixed mean."""

    table: VectorTable
    mean: Floats

    def units(self, labels: Sequence[str]) -> Floats:
        rows = np.array([self.table.find(label) for label in labels], np.int64)
        return cosines.unit_vectors(self.table.matrix, rows, self.mean)

    def among(self, labels: Sequence[str], groups: Ints) -> Floats:
        return cosines.among(self.units(labels), groups, self.threshold)

    def word_index(self, tag: str) -> WordIndex:
        return _CosineIndex(self)

    def identity(self) -> Hashable:
        return self.table.fingerprint, self.mean.tobytes()

    def __contains__(self, word: object) -> bool:
        """Whether the table has a vector for the word."""
        return isinstance(word, str) and self.table.find(word) >= 0


class _CosineIndex(WordIndex):
    def __init__(self, similarity: Cosine) -> None:
        super().__init__()
        self._similarity = similarity
        size = cosines.padded(len(similarity.mean), cosines.LANES)
        self._units = np.zeros((0, size), np.float32)

    def _put(self, column: int, label: str) -> None:
        if column >= len(self._units):
            self._units = resized(self._units, cosines.padded(column * 3 // 2 + 1, cosines.TILE))
        self._units[column] = self._similarity.units([label])[0]

    def compare(self, labels: Sequence[str], out: Floats, rows: Ints) -> None:
        queries = self._similarity.units(labels)
        cosines.sweep(queries, self._units, self.size, self._similarity.threshold, out, rows)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._units.nbytes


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
        self.center = _checked_center(center)
        self.threshold = check_number("threshold", threshold, at_least=0, at_most=1)
        self.encoding = encoding
        self.table = _table(source, encoding)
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
        name = state["name"]
        what = "a table of word vectors" if name is None else f"the word vectors {name!r}"
        remedy = "hand over the same vectors, as in load(path, similarity=WordVectors(...))"
        if "matrix" in state and given is None:
            table = _embedded_table(state)
        else:
            table = _external_table(state, given, f"the model needs {what}", remedy)
        mean = np.array(state["mean"], np.float64)
        fits = mean.shape == table.matrix.shape[1:] and (np.abs(mean) < 1e39).all()
        if not fits or table.fingerprint != state["fingerprint"]:
            raise InputError("the word vectors in the model file are damaged")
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


def _table(source: Any, encoding: str | None) -> VectorTable:
    if isinstance(source, VectorTable):
        return source
    if isinstance(source, Cosine):
        return source.table
    if isinstance(source, Mapping):
        return table_of(source.keys(), list(source.values()))
    if isinstance(source, (tuple, list)) and len(source) == 2:
        return table_of(*source)
    if isinstance(source, (str, os.PathLike)):
        return _named_table(os.fspath(source), encoding)
    if hasattr(getattr(getattr(source, "vocab", source), "vectors", None), "key2row"):
        return vector_files.from_pipeline(source)
    raise InputError(
        "word vectors come from a dict, a pair (words, array), a text file or a spaCy model, "
        f"not from {brief(source)}"
    )


def _named_table(name: str, encoding: str | None) -> VectorTable:
    path = Path(os.path.expanduser(name))
    if name and os.path.isdir(path):
        return vector_files.read_model(path, str(path.resolve()))
    if name and os.path.exists(path):
        return vector_files.read_vectors(path, encoding)
    if (folder := vector_files.installed_model(name)) is not None:
        return vector_files.read_model(folder, name)
    raise InputError(f"word vectors {name!r}: there is no such file or installed spaCy model")


def _embedded_table(state: dict[str, Any]) -> VectorTable:
    words = state["words"]
    rows = state["rows"].tolist()
    matrix = np.array(state["matrix"], np.float32, order="C")
    fits = matrix.ndim == 2 and matrix.size and len(words) == len(rows)
    placed = all(type(row) is int and 0 <= row < len(matrix) for row in rows)
    if not (fits and placed and np.isfinite(matrix).all()):
        raise InputError("the word vectors in the model file are damaged")
    if state["spacy"]:
        keyed = dict(zip(map(int, words), rows, strict=True))
        return VectorTable(keyed, matrix, state["name"], vector_files.spacy_key)
    return VectorTable(dict(zip(words, rows, strict=True)), matrix, state["name"])


def _external_table(state: dict[str, Any], given: Any, need: str, remedy: str) -> VectorTable:
    """The table with the saved fingerprint: the one given, or else the one named."""
    if given is not None:
        table = _table(given, state["encoding"])
        if table.fingerprint != state["fingerprint"]:
            raise InputError(f"{need}, and the vectors given differ from those it learned with")
        return table
    if state["name"] is None:
        raise InputError(f"{need} that was too large to save with it: {remedy}")
    try:
        path = os.path.expanduser(state["name"])
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            raise InputError("it is a pipe or a device")  # Reading it might never end.
        table = _named_table(state["name"], state["encoding"])
    except InputError as error:
        raise InputError(f"{need}, which cannot be read ({error}): {remedy}") from None
    if table.fingerprint != state["fingerprint"]:
        raise InputError(f"{need}, which have changed since it was saved: {remedy}")
    return table


def _checked_center(center: Any) -> bool | list[str]:
    if isinstance(center, (bool, np.bool_)):
        return bool(center)
    return sorted({word for words in documents("center", center) for word in words})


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


def fingerprint_of(vectors: WordVectors) -> str:
    """What identifies the table of vectors, wherever its file is."""
    return vectors.table.fingerprint
