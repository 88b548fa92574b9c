"""The tree kernels in which similar words match."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.dag.graph import NO_WORDS
from online_tk.dag.layout import WORDS
from online_tk.kernels.indexes.dag import DagIndex
from online_tk.kernels.indexes.encoding import Encoder, TreeProbe, pack
from online_tk.kernels.similarity import Lexicon, Similarity, as_similarity, part_of_speech
from online_tk.kernels.tree import PartialTreeKernel, TreeKernel, subset_dag
from online_tk.trees.tree import Tree, preorder
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import check_choice

_WORDS = ("tagged", "leaves")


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
        return DagIndex(subset_dag(self.lam, whole=False, smooth=True), encoder)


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
        return DagIndex(self._dag(smooth=True), encoder)


class _Reading(NamedTuple):
    """A tree's nodes as the pass sees them."""

    names: list[Hashable]  # Each node's label, then what each is matched by.
    words: list[str]  # The distinct words.
    word_of: list[int]  # Each node's place among them, or -1.


class WordEncoder(Encoder):
    """Encodes a word so that it is matched by its part of speech, and finds σ in bulk."""

    def __init__(self, similarity: Similarity, leaves: bool, by_production: bool) -> None:
        super().__init__()
        self._lexicon = Lexicon(similarity)
        self._leaves = leaves
        self._by_production = by_production

    def _read(self, tree: Tree) -> _Reading:
        labels, arities = preorder(tree)
        names: list[Hashable] = list(labels)
        words: dict[str, int] = {}
        word_of = []
        for label, arity in zip(labels, arities, strict=True):
            tag = part_of_speech(label) if "::" in label else None
            # In a production a label must have one kind, whether or not its node is a leaf.
            if tag is None and self._leaves and (self._by_production or not arity):
                tag = ""
            names.append(label if tag is None else (tag,))
            is_word = tag is not None and not (self._by_production and arity)
            word_of.append(words.setdefault(label, len(words)) if is_word else -1)
        return _Reading(names, list(words), word_of)

    def encode(self, tree: Tree) -> TreeProbe:
        reading = self._read(tree)
        probe = TreeProbe(0.0, tree)
        numbers, probe.unknown = self.vocabulary.number(reading.names)
        probe.numbers = numbers[: len(tree)]
        kinds = numbers[len(tree) :]
        probe.array = pack([probe.numbers, preorder(tree)[1], kinds, reading.word_of])
        probe.version = self.vocabulary.version
        if reading.words:
            probe.words = reading.words
            probe.among = self._lexicon.similarity.among(reading.words)
        return probe

    def similarities(self, words: Sequence[str]) -> Floats:
        return self._lexicon.compare(words) if words and self._lexicon else NO_WORDS

    def acquire(self, probe: TreeProbe) -> Ints:
        """In a stored tree a word is its column in the lexicon."""
        array = super().acquire(probe)
        columns = list(map(self._lexicon.add, probe.words))
        return pack([*array[:WORDS], np.array([*columns, -1])[array[WORDS]]])

    def release(self, tree: Tree, freed: list[int]) -> None:
        super().release(tree, freed)
        for word in self._read(tree).words:
            self._lexicon.remove(word)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._lexicon.nbytes
