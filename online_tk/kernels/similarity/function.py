"""Any Python function as a word similarity."""

from __future__ import annotations

import functools
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np

from online_tk.kernels.similarity.base import Similarity, WordIndex
from online_tk.kernels.similarity.words import unprefixed
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError, brief, check_count

_ROUNDING = 1e-5  # A float32 cosine can pass 1 by about this much.
_VALUES_PER_PAIR = 16  # The floats of a kept row that take as much memory as one kept pair.


class FunctionSimilarity(Similarity):
    """A function of two words as a similarity, with its results cached.

    A kernel wraps a plain function in this class by itself; use it to set the parameters.

    Parameters
    ----------
    function
        Gives a number up to 1, always the same for the same words. It sees two different words
        with the same part of speech, as `lemma::p` or as plain text, and in sorted order, which
        makes σ symmetric. None counts as 0. Several threads may call it at once.
    threshold
        Smaller values count as 0.
    cache_size
        How many pairs to remember. A model also keeps its most recent rows of σ against all its
        words, in about as much memory again for each part of speech.

    Examples
    --------
    >>> similarity = FunctionSimilarity(lambda a, b: 0.5 if a[:4] == b[:4] else 0.0)
    >>> similarity("walked", "walks"), similarity("walked", "ran"), similarity("ran", "ran")
    (0.5, 0.0, 1.0)
    """

    def __init__(
        self,
        function: Callable[[str, str], float | None],
        *,
        threshold: float = 0.01,
        cache_size: int = 100_000,
    ) -> None:
        # A spaCy pipeline is callable too, but belongs inside `WordVectors`.
        if not callable(function) or isinstance(function, type) or hasattr(function, "vocab"):
            raise InputError(
                "similarity must be WordVectors(...), LSA(...), Superconcepts(...), WordNet(...) "
                f"or a function of two words, not {brief(function)}"
            )
        self.function = function
        self.threshold = threshold
        self.cache_size = check_count("cache_size", cache_size, at_least=0)
        self._cached = functools.lru_cache(self.cache_size)(
            functools.partial(_checked_call, function)
        )

    def _value(self, a: str, b: str) -> float:
        """σ of two words that have no prefix."""
        if a == b:
            return 1.0
        value = self._cached(a, b) if a < b else self._cached(b, a)
        return value if value >= self.threshold else 0.0

    def _among(self, labels: Sequence[str], groups: Ints) -> Floats:
        values = np.eye(len(labels))
        words = [unprefixed(label) for label in labels]
        tags = groups.tolist()
        for i, word in enumerate(words):
            for j in range(i):
                if tags[i] == tags[j]:
                    values[i, j] = values[j, i] = self._value(word, words[j])
        return values

    def word_index(self) -> WordIndex:
        return _FunctionIndex(self._value, self.cache_size * _VALUES_PER_PAIR)

    def identity(self) -> Hashable:
        return self.function

    @property
    def _name(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def __saved__(self) -> dict[str, Any]:
        return {"name": self._name, "threshold": self.threshold, "cache_size": self.cache_size}

    @classmethod
    def __loaded__(cls, state: dict[str, Any], given: Any) -> Self:
        if given is None:
            raise InputError(
                f"the model compares words with the function {brief(state['name'])}, and a file "
                "holds no code: hand it over again, as in load(path, similarity=function)"
            )
        function = given.function if isinstance(given, cls) else given
        return cls(function, threshold=state["threshold"], cache_size=state["cache_size"])

    def __repr__(self) -> str:
        return (
            f"FunctionSimilarity({self._name}, threshold={self.threshold}, "
            f"cache_size={self.cache_size})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        build = functools.partial(type(self), threshold=self.threshold, cache_size=self.cache_size)
        return build, (self.function,)


def as_similarity(value: Any) -> Similarity:
    """A kernel's `similarity` argument, checked, with a plain function wrapped."""
    return value if isinstance(value, Similarity) else FunctionSimilarity(value)


def _checked_call(function: Callable[[str, str], Any], a: str, b: str) -> float:
    try:
        result = function(a, b)
    except Exception as error:
        raise InputError(
            f"the similarity function failed on {brief(a)} and {brief(b)}: {brief(error)}"
        ) from error
    try:
        value = math.nan if isinstance(result, (str, bytes)) else float(result or 0.0)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not value <= 1.0 + _ROUNDING:
        raise InputError(
            f"the similarity function must give a number of at most 1, but gave {brief(result)} "
            f"for {brief(a)} and {brief(b)}"
        )
    return min(value, 1.0)


class _FunctionIndex(WordIndex):
    """Keeps recent rows, and asks the function only about the columns that are newer than a row.

    The rows do not count in `nbytes`: a prediction must not change the size of a model.
    """

    def __init__(self, value: Callable[[str, str], float], room: int) -> None:
        super().__init__()
        self._value = value
        self._room = room
        self._words: list[str] = []
        self._clock = 0
        self._filled_at = np.zeros(0, np.int64)  # 0 for a free column
        self._rows: OrderedDict[str, tuple[int, Floats]] = OrderedDict()
        self._lock = threading.RLock()

    def _put(self, column: int, label: str) -> None:
        self._clock += 1
        self._words[column : column + 1] = [unprefixed(label)]
        self._filled_at = with_room(self._filled_at, column + 1)
        self._filled_at[column] = self._clock

    def remove(self, label: str) -> None:
        self._filled_at[self.columns[label]] = 0
        super().remove(label)

    def compare(self, labels: Sequence[str], out: Floats, rows: Ints) -> None:
        for label, row in zip(labels, rows, strict=True):
            out[row, : self.size] = self._row(unprefixed(label))

    def _row(self, word: str) -> Floats:
        made_at, row = self._rows.get(word, (0, np.zeros(0)))
        if made_at < self._clock:
            row = np.concatenate([row, np.zeros(self.size - len(row))])
            stale = np.flatnonzero(self._filled_at > made_at)
            row[stale] = [self._value(word, self._words[column]) for column in stale.tolist()]
        with self._lock:
            self._rows[word] = self._clock, row
            self._rows.move_to_end(word)
            while len(self._rows) * (self.size + 2 * _VALUES_PER_PAIR) > self._room:
                self._rows.popitem(last=False)
        return row
