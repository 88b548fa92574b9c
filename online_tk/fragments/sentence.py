"""An example's words, and how the shares of nodes and features are passed on to them."""

from __future__ import annotations

from collections import defaultdict, deque
from difflib import SequenceMatcher

import numpy as np

from online_tk.features.occurrences import in_text
from online_tk.features.records import Record
from online_tk.fragments.forest import flatten
from online_tk.kernels.similarity.words import lemma, part_of_speech
from online_tk.trees.tree import Tree, preorder
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.unicode import folded

_APOSTROPHES = ("'", "’")
_STEM = 3  # A lemma and a word that start with this many equal letters are taken for the same.
_NEARBY = (1, 2, -1, 3, -2, 4, -3)
_MAX_IN_ORDER = 500  # Pairing words in their order takes quadratic time.


class Sentence:
    """An example's text, with the share that each word has gathered so far.

    Without a text, it is made of the words that the model's parts show it.
    """

    def __init__(self, text: str | None, record: Record | None = None) -> None:
        self.text = text or ""
        self.spans = (
            _word_spans(self.text) if record is None else [*map(tuple, record.spans.tolist())]
        )
        self._zones = [] if record is None else record.zones
        self.shares = np.zeros(len(self.spans))
        self._is_given = bool(self.spans)

    def field_at(self, place: int) -> str | None:
        return next((zone.name for zone in self._zones if zone.start <= place < zone.stop), None)

    def add_to_characters(self, text: str, first: Ints, last: Ints, shares: Floats) -> None:
        """Divide each share equally among the words from one character of a text to another."""
        if not self.spans:
            Sentence.__init__(self, text)
        spans = self.spans if text == self.text else _word_spans(text)
        words = np.searchsorted([start for start, _ in spans], [first, last], side="right")
        shares = _spread(words[0] - 1, words[1], shares, len(spans))
        if spans is self.spans:
            self.shares += shares
        else:
            self._add([text[start:stop] for start, stop in spans], shares)

    def add_to_nodes(self, tree: Tree, shares: Floats) -> None:
        """Give a word its own node's share, and an equal part of that of each phrase above it."""
        nodes, words = _words_of(tree)
        forest = flatten([tree])
        starts = np.searchsorted(nodes, np.arange(len(tree)))
        stops = np.searchsorted(nodes, forest.stop)
        stops[nodes] = starts[nodes] + 1
        for node in np.flatnonzero(starts == stops).tolist():  # Such as a tag under its word.
            starts[node] = starts[forest.parent[node]]
            stops[node] = stops[forest.parent[node]]
        self._add(words, _spread(starts, stops, shares, len(nodes)))

    def _add(self, words: list[str], shares: Floats) -> None:
        """Words of another sentence are appended to this one, or dropped if its text was given."""
        places = self._places(words)
        if places is None and not self._is_given:
            places = self._append(words)
        if places:
            np.add.at(self.shares, places, shares)

    def _append(self, words: list[str]) -> list[int]:
        pieces = [self.text] if self.text else []
        start = len(self.text) + len(pieces)
        for word in words:
            self.spans.append((start, start + len(word)))
            start += len(word) + 1
        self.text = " ".join(pieces + words)
        self.shares = np.pad(self.shares, (0, len(words)))
        return list(range(len(self.spans) - len(words), len(self.spans)))

    def _places(self, words: list[str]) -> list[int] | None:
        """Which word of the sentence each of these is. None if under a third are found.

        A tree may hold lemmas, in another order, cut by another tokeniser. So equal words are
        paired in order, then those with one stem. The rest, such as "be" for "were", take an
        unpaired word near the one before them, or else join that one, as "not" joins "were".
        """
        own = [folded(self.text[start:stop]) for start, stop in self.spans]
        words = [folded(word) for word in words]
        if words == own:
            return list(range(len(own)))
        places = [-1] * len(words)
        if max(len(words), len(own)) <= _MAX_IN_ORDER:
            for i, j, size in SequenceMatcher(None, words, own).get_matching_blocks():
                places[i : i + size] = range(j, j + size)
        for length in (None, _STEM):
            unpaired: dict[str, deque[int]] = defaultdict(deque)
            for place in sorted(set(range(len(own))) - set(places)):
                unpaired[own[place][:length]].append(place)
            for i, word in enumerate(words):
                if places[i] < 0 and unpaired[word[:length]]:
                    places[i] = unpaired[word[:length]].popleft()
        if 3 * places.count(-1) > 2 * len(places):
            return None

        free = set(range(len(own))) - set(places)
        for i in range(len(places)):
            if places[i] >= 0:
                continue
            before = places[i - 1] if i else -1
            is_contracted = i > 0 and any(mark in own[before] for mark in _APOSTROPHES)
            nearby = [before + 1] if is_contracted else [before + step for step in _NEARBY]
            places[i] = next((place for place in nearby if place in free), max(before, 0))
            free.discard(places[i])
        return places


def _word_spans(text: str) -> list[tuple[int, int]]:
    """Where each word starts and stops. One with an apostrophe inside it stays whole."""
    spans: list[tuple[int, int]] = []
    for start, stop in in_text(text)[1].tolist():
        if spans and spans[-1][1] == start and (_joins(text, start) or _joins(text, start - 1)):
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans


def _joins(text: str, at: int) -> bool:
    return (
        text[at] in _APOSTROPHES and text[at - 1 : at].isalpha() and text[at + 1 : at + 2].isalpha()
    )


def _words_of(tree: Tree) -> tuple[Ints, list[str]]:
    """The nodes that are words, in preorder, and the words without their parts of speech."""
    labels, arities = preorder(tree)
    nodes = [node for node, label in enumerate(labels) if part_of_speech(label) is not None]
    if nodes:
        return np.array(nodes), [lemma(labels[node]) for node in nodes]
    nodes = [node for node, arity in enumerate(arities) if not arity]
    if labels[0] == "BOW" and all(labels[node] == "*" for node in nodes):
        nodes = [node - 1 for node in nodes]
    return np.array(nodes), [labels[node] for node in nodes]


def written(tree: Tree) -> str:
    """A tree's words as one line."""
    return " ".join(_words_of(tree)[1])


def _spread(starts: Ints, stops: Ints, shares: Floats, size: int) -> Floats:
    """Divide each share equally among the places from its start to its stop."""
    each = shares / (stops - starts)
    steps = np.bincount(starts, each, size + 1) - np.bincount(stops, each, size + 1)
    return np.cumsum(steps[:size])
