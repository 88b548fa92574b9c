"""The kernel of similar words, whatever their order."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from online_tk.jit.compiled import compiled
from online_tk.kernels.base import Kernel, read_field
from online_tk.kernels.indexes.base import Index, PackedIndex, Probe
from online_tk.kernels.similarity.base import Lexicon, Similarity
from online_tk.kernels.similarity.function import as_similarity
from online_tk.kernels.similarity.words import part_of_speech, word_counts, words_of
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError

Bag = tuple[tuple[str, float], ...]  # Words in sorted order, each with its count.

MAX_WORDS = 20_000  # Distinct words in one bag: K(x, x) compares every pair.
_LARGE = 1e120  # The product of two such counts is far from overflow.
_ITEM = np.dtype([("tag", np.int32), ("column", np.int32), ("count", np.float64)])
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
        is_bare = self.on is None and isinstance(x, Mapping)
        if is_bare and all(isinstance(value, numbers.Real) for value in x.values()):
            return _bag(x)
        return read_field(x, self.on, _bag, _holds_words, "words")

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
    counts = word_counts(value) if isinstance(value, Mapping) else Counter(words_of(value))
    if len(counts) > MAX_WORDS:
        raise InputError(f"a bag may have {MAX_WORDS:,} distinct words, not {len(counts):,}")
    return tuple((word, float(count)) for word, count in sorted(counts.items()) if count)


class LexicalIndex(PackedIndex):
    """A support's items are its words, each as its part of speech and its column in a lexicon.

    One pass finds s(u) = Σ count(v) · σ(v, u) for each distinct stored word u, and a support's
    kernel value is s times its counts.
    """

    def __init__(self, similarity: Similarity) -> None:
        super().__init__(np.zeros(0, _ITEM))
        self._similarity = similarity
        self._lexicon = Lexicon(similarity)
        self._bags: list[Bag] = []

    def probe(self, view: Bag | None) -> Probe:
        bag = view or ()
        if len(bag) <= _BLOCK:
            counts = np.array([count for _, count in bag])
            sigma = self._similarity.among([word for word, _ in bag])
            return Probe(float(counts @ sigma @ counts), bag)
        alone = LexicalIndex(self._similarity)
        alone.append(Probe(0.0, bag))
        return Probe(alone.row(Probe(0.0, bag)).item(0), bag)

    def against(self, x: Bag, items: Any, starts: Ints) -> Floats:
        tags = [part_of_speech(word) or "" for word, _ in x]
        widths = {tag: self._lexicon.width(tag) for tag in tags}
        firsts = dict(zip(widths, accumulate(widths.values(), initial=0), strict=False))
        sums = np.zeros(sum(widths.values()))  # s for each part of speech in turn.
        for start in range(0, len(x), _BLOCK):
            rows = self._lexicon.compare([word for word, _ in x[start : start + _BLOCK]])
            for i, row in enumerate(rows, start):
                first, width = firsts[tags[i]], widths[tags[i]]
                sums[first : first + width] += x[i][1] * row[:width]
        offsets = np.full(self.vocabulary.limit + len(firsts), -1)
        offsets[self.vocabulary.number(list(firsts))[0]] = list(firsts.values())
        return _gather(sums, offsets, items, starts)

    def append(self, probe: Probe) -> None:
        super().append(probe)
        tags = [part_of_speech(word) or "" for word, _ in probe.data]
        words = zip(self.vocabulary.acquire(tags), probe.data, strict=True)
        items = [(tag, self._lexicon.add(word), count) for tag, (word, count) in words]
        self.store(tags, np.array(items, _ITEM))
        self._bags.append(probe.data)

    def remove(self, slot: int) -> None:
        super().remove(slot)
        for word, _ in self._bags[slot]:
            self._lexicon.remove(word)
        self._bags[slot] = self._bags[-1]
        self._bags.pop()

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._lexicon.nbytes


@compiled
def _gather(sums: Floats, offsets: Ints, items: Any, starts: Ints) -> Floats:
    row = np.zeros(len(starts) - 1)
    for slot in range(len(row)):
        for at in range(starts[slot], starts[slot + 1]):
            offset = offsets[items[at]["tag"]]
            if offset >= 0:
                row[slot] += items[at]["count"] * sums[offset + items[at]["column"]]
    return row
