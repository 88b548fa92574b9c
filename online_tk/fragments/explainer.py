"""Gathering an explanation from the parts of a model."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.features.content import MAX_CHARACTERS, Content
from online_tk.features.fields import is_tree
from online_tk.features.records import Record
from online_tk.fragments.explanation import Explanation, SimilarSupport, TermShare, Word
from online_tk.fragments.mining import Weighted
from online_tk.fragments.sentence import Sentence
from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import nfc

# Leaving out each word prepares the text once for each, so it is done only for a short one.
MAX_LEFT_OUT = 64


class Query(NamedTuple):
    """The example as one model sees it. In a blend, each member gets its own."""

    view: Any
    shortened: Callable[[], list[View]]  # The views of the text without each word in turn, or [].
    weight: float = 1.0  # What the model's scores are multiplied by.
    name: str = ""  # What to call the model in a blend.
    content: Content | None = None  # What the hashed features in its view were made from.


def sentence_of(x: Any, record: Record | None = None) -> Sentence:
    """The words of a record, of raw text, or of the field `text`."""
    if record is not None:
        return Sentence(record.words, record)
    text = x.get("text") if isinstance(x, Mapping) else x
    with contextlib.suppress(InputError):
        if isinstance(text, str) and is_tree(text) and Tree.parse(text):
            text = None
    return Sentence(nfc(text[:MAX_CHARACTERS]) if isinstance(text, str) else None)


def without_each_word(x: Any, record: Record | None = None) -> list[Any]:
    """For each word of an example's text, the example without it."""
    sentence = sentence_of(x, record)
    if not 1 < len(sentence.spans) <= MAX_LEFT_OUT:
        return []
    if record is not None:
        return list(record.without_each_word())
    texts = [sentence.text[:start] + sentence.text[stop:] for start, stop in sentence.spans]
    texts = [" ".join(text.split()) for text in texts]
    return [{**x, "text": text} for text in texts] if isinstance(x, Mapping) else texts


class Explainer:
    """Each part of a model adds its terms, its bias, and what its words and fragments give.

    A part has its own labels, in its own order. It adds 0 for those that it does not know.
    """

    def __init__(
        self, scores: dict[Any, float], label: Any, sentence: Sentence, n: int, *, compete: bool
    ) -> None:
        ranked = sorted(scores, key=lambda y: -scores[y])
        self.label = ranked[0] if label is None else next(y for y in scores if y == label)
        self.sentence = sentence
        self.n = n
        self.supports: list[SimilarSupport] = []
        self._scores = scores
        self._rival = next((y for y in ranked if compete and y is not self.label), None)
        self._bias = dict.fromkeys(scores, 0.0)
        self._terms: list[TermShare] = []
        self._parts: dict[str, float] = {}
        self._fragments: dict[Tree, float] = {}

    def own(self, labels: list[Any]) -> Floats:
        """The vector whose product with a part's scores is that of the label."""
        return np.array([label == self.label for label in labels], float)

    def contrast(self, labels: list[Any]) -> Floats:
        """The same for the label's lead over its rival."""
        if self._rival is None:
            return self.own(labels)
        return self.own(labels) - [label == self._rival for label in labels]

    def by_label(self, labels: list[Any], values: Floats) -> dict[Any, Any]:
        """A part's number, or list of numbers, for each label of the whole model."""
        known = dict(zip(labels, values.tolist(), strict=True))
        zero = np.zeros(values.shape[1:])
        return {y: known[y] if y in known else zero.tolist() for y in self._scores}

    def listed(
        self, term: TermShare, labels: list[Any], fragments: list[Tree], added: Floats
    ) -> TermShare:
        """A term with its strongest fragments, given a row of what each adds to the scores."""
        totals: dict[Tree, float] = defaultdict(float)
        for fragment, value in zip(fragments, (added @ self.own(labels)).tolist(), strict=True):
            totals[fragment] += value
        positive, negative = strongest(totals.items(), self.n)
        self.add_fragments(zip(fragments, (added @ self.contrast(labels)).tolist(), strict=True))
        return term._replace(fragments_for=positive, fragments_against=negative)

    def add_term(self, name: str, term: TermShare) -> None:
        self._terms.append(term)
        self._add_part(name, term.scores)

    def add_bias(self, labels: list[Any], values: Floats, name: str = "the bias") -> None:
        bias = self.by_label(labels, values)
        for label, value in bias.items():
            self._bias[label] += value
        if values.any():
            self._add_part(name, bias)

    def _add_part(self, name: str, scores: dict[Any, float]) -> None:
        lead = scores[self.label] - (0.0 if self._rival is None else scores[self._rival])
        self._parts[name] = self._parts.get(name, 0.0) + lead

    def add_fragments(self, pairs: Iterable[Weighted]) -> None:
        """A lone label is left out: a word is in the sentence, and a tag alone says nothing."""
        for fragment, share in pairs:
            if len(fragment) > 1:
                self._fragments[fragment] = self._fragments.get(fragment, 0.0) + share

    def explanation(self, probabilities: dict[Any, float], neighbors: list[Any]) -> Explanation:
        text = self.sentence.text
        words = [
            Word(text[start:stop], start, stop, share, self.sentence.field_at(start))
            for (start, stop), share in zip(
                self.sentence.spans, self.sentence.shares.tolist(), strict=True
            )
        ]
        positive, negative = strongest(self._fragments.items(), self.n)
        return Explanation(
            self.label,
            self._scores,
            self._bias,
            self._terms,
            self.supports,
            rival=self._rival,
            text=text,
            words=words,
            probabilities=probabilities,
            neighbors=neighbors,
            fragments=positive + negative,
            parts=self._parts,
        )


def strongest(pairs: Iterable[Weighted], n: int) -> tuple[list[Weighted], list[Weighted]]:
    """At most n positive pairs and n negative ones, the strongest of each first."""
    ranked = sorted(pairs, key=lambda pair: -abs(pair[1]))
    positive = [pair for pair in ranked if pair[1] > 0.0]
    negative = [pair for pair in ranked if pair[1] < 0.0]
    return positive[:n], negative[:n]
