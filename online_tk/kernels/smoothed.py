"""The tree kernels in which similar words match."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from online_tk.dag.layout import COMPARE, MEASURE, Words
from online_tk.kernels.indexes.base import CountingVocabulary
from online_tk.kernels.indexes.dag import DagIndex
from online_tk.kernels.similarity.base import Lexicon, Similarity
from online_tk.kernels.similarity.function import as_similarity
from online_tk.kernels.similarity.words import part_of_speech
from online_tk.kernels.tree import PartialTreeKernel, TreeKernel, subset_index
from online_tk.trees.tree import Tree, preorder
from online_tk.utils.arrays import Ints
from online_tk.utils.errors import check_choice

_WORDS = ("tagged", "leaves")
_NO_SIMILARITIES = np.zeros((0, 0))


class SSTK(TreeKernel):
    """The subset-tree kernel with similar words, of Bloehdorn and Moschitti.

    It is SST, except that two preterminals with the same label score `lam` times the similarity of
    their words.

    Parameters
    ----------
    similarity
        `WordVectors`, `LSA`, `Superconcepts`, `WordNet`, or a function of two words.
    lam
        The decay, above 0 and at most 1.
    words
        Which nodes are words: "tagged" for labels of the form `lemma::p`, or "leaves" for those
        and every leaf.
    normalize, on
        As for every `Kernel`.

    References
    ----------
    Bloehdorn and Moschitti (2007). Structure and semantics for expressive text kernels. CIKM.

    Examples
    --------
    >>> kernel = SSTK(lambda a, b: 0.5, lam=1, normalize=False)
    >>> kernel("(NP (D a) (N cat))", "(NP (D a) (N dog))")
    4.5
    """

    def __init__(
        self,
        similarity: Any,
        *,
        lam: float = 0.4,
        words: str = "leaves",
        normalize: bool = True,
        on: Hashable = None,
    ) -> None:
        super().__init__(lam, normalize, on)
        self.similarity = as_similarity(similarity)
        self.words = check_choice("words", words, _WORDS)

    def raw_index(self) -> DagIndex:
        encoder = WordEncoder(self.similarity, self.words == "leaves", by_production=True)
        return subset_index(self.lam, whole=False, words=encoder)


class SPTK(PartialTreeKernel):
    """The smoothed partial-tree kernel of Croce, Moschitti and Basili.

    It is PTK, except that two words with the same part of speech match as far as they are similar.
    It does best on the LCT view, where words are the inner nodes.

    Parameters
    ----------
    similarity, words
        As for `SSTK`.
    lam, mu, leaf_weight, max_length, normalize, on
        As for `PTK`.

    References
    ----------
    Croce, Moschitti and Basili (2011). Structured lexical similarity via convolution kernels on
    dependency trees. EMNLP.

    Examples
    --------
    >>> kernel = SPTK(lambda a, b: 0.5, lam=1, mu=1, normalize=False)
    >>> kernel("(see::v cat::n)", "(see::v dog::n)")
    2.0
    """

    def __init__(
        self,
        similarity: Any,
        *,
        lam: float = 0.4,
        mu: float = 0.4,
        leaf_weight: float = 1.0,
        max_length: int | None = None,
        words: str = "tagged",
        normalize: bool = True,
        on: Hashable = None,
    ) -> None:
        super().__init__(lam, normalize, on)
        self._set_shape(mu, leaf_weight, max_length)
        self.similarity = as_similarity(similarity)
        self.words = check_choice("words", words, _WORDS)

    def raw_index(self) -> DagIndex:
        encoder = WordEncoder(self.similarity, self.words == "leaves", by_production=False)
        return self._index(encoder)


class _Reading(NamedTuple):
    """A tree's distinct parts of speech and words, and each node's place among them, or -1."""

    tags: list[str]
    tag_of: list[int]
    words: list[str]
    word_of: list[int]

    def marks(self, tag_numbers: list[int], word_numbers: Iterable[int]) -> Ints:
        kinds = [*(-number for number in tag_numbers), 0]
        words = [*word_numbers, -1]
        rows = [kinds[i] for i in self.tag_of], [words[i] for i in self.word_of]
        return np.array(rows, np.int32)


class WordEncoder:
    """Marks a word so that it is matched by its part of speech, and finds σ in bulk."""

    def __init__(self, similarity: Similarity, leaves: bool, by_production: bool) -> None:
        self._lexicon = Lexicon(similarity)
        self._tags = CountingVocabulary()
        self._leaves = leaves
        self._by_production = by_production

    def read(self, tree: Tree) -> _Reading:
        tags: dict[str, int] = {}
        words: dict[str, int] = {}
        tag_of = []
        word_of = []
        for label, arity in zip(*preorder(tree), strict=True):
            tag = part_of_speech(label) if "::" in label else None
            # In a production a label must have one kind, whether or not its node is a leaf.
            if tag is None and self._leaves and (self._by_production or not arity):
                tag = ""
            tag_of.append(-1 if tag is None else tags.setdefault(tag, len(tags)))
            is_word = tag is not None and not (self._by_production and arity)
            word_of.append(words.setdefault(label, len(words)) if is_word else -1)
        return _Reading(list(tags), tag_of, list(words), word_of)

    def compare(self, reading: _Reading, tasks: int) -> Words:
        words = reading.words
        among = sigma = _NO_SIMILARITIES
        if words and tasks & MEASURE:
            among = sigma = self._lexicon.similarity.among(words)
        if words and tasks & COMPARE and self._lexicon:
            sigma = self._lexicon.compare(words)
        marks = reading.marks(self._tags.number(reading.tags)[0], range(len(words)))
        return Words(marks, among, sigma)

    def acquire(self, reading: _Reading) -> Words:
        """In a stored tree a word is its column in the lexicon."""
        columns = map(self._lexicon.add, reading.words)
        marks = reading.marks(self._tags.acquire(reading.tags), columns)
        return Words(marks, _NO_SIMILARITIES, _NO_SIMILARITIES)

    def release(self, tree: Tree) -> None:
        reading = self.read(tree)
        self._tags.release(reading.tags)
        for word in reading.words:
            self._lexicon.remove(word)

    @property
    def nbytes(self) -> int:
        return self._tags.nbytes + self._lexicon.nbytes
