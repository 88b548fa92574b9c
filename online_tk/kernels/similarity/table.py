"""A table of word vectors, and how a dict or an array becomes one."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from online_tk.kernels.similarity.cosines import Singles
from online_tk.kernels.similarity.words import checked_word, lemma, unprefixed
from online_tk.utils.errors import InputError, brief


class VectorTable:
    """Vectors as they were given, never changed. Several words may share a row.

    `rows` is keyed by the word, or by `key(word)` if there is a `key`. `name` is the file or the
    spaCy model from which the table can be read again.
    """

    def __init__(
        self,
        rows: dict[Any, int],
        matrix: Singles,
        name: str | None = None,
        key: Callable[[str], int] | None = None,
    ) -> None:
        self.rows = rows
        self.matrix = matrix
        self.name = name
        self.key = key

    def find(self, label: str) -> int:
        """The row of `lemma::p`, or else of the lemma as written, in lower case or capitalised."""
        rows = self.rows
        if self.key is None and (row := rows.get(unprefixed(label))) is not None:
            return row
        word = lemma(label)
        for form in (word, word.lower(), word.capitalize()):
            if (row := rows.get(form if self.key is None else self.key(form))) is not None:
                return row
        return -1

    @functools.cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the words and the numbers, which a file's layout does not affect."""
        digest = hashlib.sha256(ascii(self.matrix.shape).encode())
        if self.key is None:
            digest.update(json.dumps(sorted(self.rows.items())).encode())
        else:
            keys = np.fromiter(self.rows, "<u8")
            rows = np.fromiter(self.rows.values(), "<i8")
            order = keys.argsort()
            digest.update(keys[order].tobytes() + rows[order].tobytes())
        digest.update(self.matrix.astype("<f4", copy=False).data)
        return digest.hexdigest()


def table_of(words: Iterable[Any], vectors: Any) -> VectorTable:
    """Check and copy words with their vectors. The first vector of a repeated word counts."""
    if isinstance(words, (str, bytes)) or not isinstance(words, Iterable):
        raise InputError(f"expected a list of words, found {brief(words)}")
    words = [unprefixed(checked_word(word)) for word in words]
    if not words:
        raise InputError("the table of word vectors is empty")
    try:
        matrix = _singles(vectors)
    except (TypeError, ValueError, OverflowError):
        raise InputError(_first_fault(words, vectors)) from None
    if matrix.ndim != 2 or len(matrix) != len(words) or not matrix.shape[1]:
        raise InputError(
            f"expected a vector for each of {len(words)} words, found the shape {matrix.shape}"
        )
    finite = np.isfinite(matrix).all(axis=1)
    if not finite.all():
        word = words[int(finite.argmin())]
        raise InputError(f"the vector of {brief(word)} has a number that is not a finite float32")
    return VectorTable(first_rows(words), matrix)


def first_rows(words: Iterable[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        rows.setdefault(word, row)
    return rows


def _singles(values: Any) -> Singles:
    with np.errstate(over="ignore"):
        return np.array(values, np.float32, order="C")


def _first_fault(words: list[str], vectors: Any) -> str:
    shapes = []
    for word, vector in zip(words, vectors if isinstance(vectors, Iterable) else (), strict=False):
        try:
            shapes.append(_singles(vector).shape)
        except (TypeError, ValueError, OverflowError):
            return f"the vector of {brief(word)} must be a list of numbers, not {brief(vector)}"
        if shapes[-1] != shapes[0]:
            return (
                f"the vector of {brief(word)} has the shape {shapes[-1]}, "
                f"but that of {brief(words[0])} has {shapes[0]}"
            )
    return f"expected an array of numbers with a row for each word, found {brief(vectors)}"
