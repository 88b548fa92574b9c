"""The kernel of similar words, whatever their order."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from online_tk.features.fields import field, in_field, names
from online_tk.jit.compiled import compiled
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Index, Probe
from online_tk.kernels.similarity import Lexicon, Similarity, as_similarity, part_of_speech
from online_tk.kernels.similarity.words import checked_word, words_of
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError, brief, check_number

Bag = tuple[tuple[str, float], ...]  # Words in sorted order, each with its count.

MAX_WORDS = 20_000  # Distinct words in one bag: K(x, x) compares every pair.
_LARGE = 1e120  # The product of two such counts is far from overflow.
_BLOCK = 256  # The words compared at once, which bounds the scratch space.


class Lexical(Kernel):
    """Σ σ(v, w) over all pairs of a word from one bag and a word from the other.

    It sees meaning but no structure. A prediction costs one comparison with each distinct word of
    the supports, however many supports use it.

    Parameters
    ----------
    similarity
        `WordVectors`, `LSA`, `Superconcepts`, `WordNet`, or a function of two words.
    normalize
        Divide by √K(a, a) · √K(b, b).
    on
        The field with the bag: a list of words, a text (split at white space), a dict of counts,
        or a tree, which gives its `lemma::p` nodes, or its leaves if it has none. By default it is
        the one such field; an example whose values are all numbers is itself a dict of counts.

    References
    ----------
    Basili, Cammisa and Moschitti (2005). Effective use of WordNet semantics via kernel-based
    learning. CoNLL.

    Examples
    --------
    >>> from online_tk.kernels import WordVectors
    >>> vectors = WordVectors({"cat": [1, 0], "dog": [0.8, 0.6]})
    >>> kernel = Lexical(vectors, normalize=False)
    >>> round(kernel("the cat", "the dog"), 3), round(kernel({"cat": 2}, "(NP (N dog))"), 3)
    (1.8, 1.6)
    """

    def __init__(
        self,
        similarity: Similarity | Callable[[str, str], float],
        *,
        normalize: bool = True,
        on: Hashable = None,
    ) -> None:
        as_similarity(similarity)
        self.similarity = similarity
        self.normalize = normalize
        self.on = on

    def view(self, x: Any) -> Bag | None:
        if not isinstance(x, Mapping):
            return _bag(x)
        on = self.on
        if on is None:
            if all(isinstance(value, numbers.Real) for value in x.values()):
                return _bag(x)
            candidates = [name for name, value in x.items() if _holds_words(value)]
            if len(candidates) > 1:
                raise InputError(
                    f"several fields hold words ({names(candidates)}): choose one with `on`"
                )
            if not candidates:
                if all(value is None for value in x.values()):
                    return None
                raise InputError(f"no field holds words; the example has {names(x)}")
            on = candidates[0]
        value = field(x, on)
        try:
            return None if value is None else _bag(value)
        except InputError as error:
            raise in_field(x, on, error) from None

    def is_view(self, view: Any) -> bool:
        if type(view) is not tuple:
            return view is None
        if not len(dict(view)) == len(view) <= MAX_WORDS:
            return False
        return all(type(word) is str and word and 0.0 < count <= _LARGE for word, count in view)

    def raw_index(self) -> Index:
        return LexicalIndex(as_similarity(self.similarity))


def _holds_words(value: object) -> bool:
    if isinstance(value, (list, tuple, set, frozenset, Mapping)):
        return all(isinstance(word, str) for word in value)
    return isinstance(value, (str, Tree))


def _bag(value: Any) -> Bag:
    counts: dict[str, Any] = {}
    if isinstance(value, Mapping):
        for key, count in value.items():
            word = checked_word(key)
            count = check_number(f"the count of {brief(key)}", count, at_least=0, at_most=1e100)
            counts[word] = counts.get(word, 0.0) + count
    else:
        counts = Counter(words_of(value))
    if len(counts) > MAX_WORDS:
        raise InputError(f"a bag may have {MAX_WORDS:,} distinct words, not {len(counts):,}")
    return tuple((word, float(count)) for word, count in sorted(counts.items()) if count)


class LexicalIndex(Index):
    """Each distinct word once, with the weight Σ αᵢ · (its count in support i).

    One pass finds s(u) = Σ count(v) · σ(v, u) for each stored word u. The score is s times the
    words' weights, and a support's kernel value is s times its counts.
    """

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity
        self._lexicon = Lexicon(similarity)
        # Words are numbered from 1. Number 0 takes the values of free columns, and has no weight.
        self._numbers: dict[str, int] = {}
        self._words: list[tuple[str, int]] = [("", 0)]  # The label and its column.
        self._uses = [0]
        self._free: list[int] = []
        self._by_column: dict[str, Ints] = {}
        self._weights = np.zeros((1, 0))
        # A support is a span of the entries. Spans of removed supports stay until `_compact`.
        self._size = self._end = self._live = 0
        self._spans = np.zeros((0, 2), np.int64)
        self._entries = np.zeros(0, np.int64)
        self._counts = np.zeros(0)

    def probe(self, view: Bag | None) -> Probe:
        labels = [label for label, _ in view or ()]
        counts = np.array([count for _, count in view or ()], np.float64)
        if len(labels) <= _BLOCK:
            return Probe(float(counts @ self._lexicon.among(labels) @ counts), (labels, counts))
        alone, probe = LexicalIndex(self._similarity), Probe(0.0, (labels, counts))
        alone.append(probe)
        return Probe(float(alone.row(probe)[0]), probe.data)

    def _pass(self, probe: Probe) -> Floats:
        if probe.result is None:
            labels, counts = probe.data
            sums = np.zeros(len(self._words))
            for start in range(0, len(labels), _BLOCK):
                block = labels[start : start + _BLOCK]
                for i, row in enumerate(self._lexicon.compare(block)):
                    tag = part_of_speech(block[i]) or ""
                    if width := self._lexicon.width(tag):
                        _spread(row[:width], counts[start + i], self._by_column[tag], sums)
            probe.result = sums
        return probe.result

    def row(self, probe: Probe) -> Floats:
        return _gather(self._pass(probe), self._spans[: self._size], self._entries, self._counts)

    def score(self, probe: Probe) -> Floats:
        return self._pass(probe) @ self._weights[: len(self._words)]

    def append(self, probe: Probe) -> None:
        labels, counts = probe.data
        start, stop = self._end, self._end + len(labels)
        self._entries = with_room(self._entries, stop)
        self._counts = with_room(self._counts, stop)
        self._spans = with_room(self._spans, self._size + 1)
        self._entries[start:stop] = [self._acquire(label) for label in labels]
        self._counts[start:stop] = counts
        self._spans[self._size] = start, stop
        self._size, self._end, self._live = self._size + 1, stop, self._live + len(labels)

    def _acquire(self, label: str) -> int:
        number = self._numbers.get(label)
        if number is None:
            number = self._numbers[label] = self._free.pop() if self._free else len(self._words)
            tag, column = part_of_speech(label) or "", self._lexicon.add(label)
            self._words[number : number + 1] = [(label, column)]
            self._uses[number : number + 1] = [0]
            self._weights = with_room(self._weights, number + 1)
            by_column = with_room(self._by_column.get(tag, np.zeros(0, np.int64)), column + 1)
            by_column[column] = number
            self._by_column[tag] = by_column
        self._uses[number] += 1
        return number

    def _release(self, number: int) -> None:
        self._uses[number] -= 1
        if self._uses[number]:
            return
        label, column = self._words[number]
        tag = part_of_speech(label) or ""
        self._lexicon.remove(label)
        self._by_column[tag][column] = 0
        if not self._lexicon.width(tag):
            del self._by_column[tag]
        del self._numbers[label]
        self._words[number] = "", 0
        self._weights[number] = 0.0  # Whatever rounding left behind.
        self._free.append(number)

    def remove(self, slot: int) -> None:
        start, stop = self._spans[slot].tolist()
        for number in self._entries[start:stop].tolist():
            self._release(number)
        self._size -= 1
        self._spans[slot] = self._spans[self._size]
        self._live -= stop - start
        if self._end > 2 * self._live:
            self._compact()

    def _compact(self) -> None:
        spans = self._spans[: self._size]
        lengths = spans[:, 1] - spans[:, 0]
        stops = np.cumsum(lengths)
        kept = np.arange(self._live) + np.repeat(spans[:, 1] - stops, lengths)
        self._entries[: self._live] = self._entries[kept]
        self._counts[: self._live] = self._counts[kept]
        spans[:, 0], spans[:, 1] = stops - lengths, stops
        self._end = self._live

    def reset(self, n_outputs: int) -> None:
        self._weights = np.zeros((len(self._weights), n_outputs))

    def reweight(self, slots: Ints, changes: Floats) -> None:
        changes = np.ascontiguousarray(changes, np.float64)
        _scatter(changes, self._spans[slots], self._entries, self._counts, self._weights)

    @property
    def nbytes(self) -> int:
        arrays = self._weights, self._spans, self._entries, self._counts, *self._by_column.values()
        return self._lexicon.nbytes + sum(array.nbytes for array in arrays)


@compiled
def _spread(values: Floats, count: float, numbers: Ints, sums: Floats) -> None:
    for column in range(len(values)):
        sums[numbers[column]] += count * values[column]


@compiled
def _gather(sums: Floats, spans: Ints, entries: Ints, counts: Floats) -> Floats:
    row = np.zeros(len(spans))
    for slot in range(len(spans)):
        for at in range(spans[slot, 0], spans[slot, 1]):
            row[slot] += counts[at] * sums[entries[at]]
    return row


@compiled
def _scatter(changes: Floats, spans: Ints, entries: Ints, counts: Floats, weights: Floats) -> None:
    for i in range(len(spans)):
        for at in range(spans[i, 0], spans[i, 1]):
            for output in range(weights.shape[1]):
                weights[entries[at], output] += counts[at] * changes[i, output]
