"""A text with one or two marked stretches, such as two names and the relation between them.

References
----------
Bunescu and Mooney (2005). A shortest path dependency kernel for relation extraction.
"""

from __future__ import annotations

import json
import numbers
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from online_tk.features.content import MAX_CHARACTERS, Content
from online_tk.features.encoder import Encoded, unit
from online_tk.features.fields import check_field_name, names
from online_tk.features.layout import MISSING, Layout, at_path, joined
from online_tk.features.occurrences import LETTERS, SHAPES, WORD, WORD_PAIR
from online_tk.features.records import (
    Fields,
    Record,
    Zone,
    mixed,
    occurrences,
    of_kinds,
    salt,
    salted,
)
from online_tk.trees.dependency import DependencyParse
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc, plain

_REACH = 300  # The parser and the encoder read so many characters on each side of a span.
_MAX_PATH = 20

Span = tuple[int, int]


class Spans(Layout):
    """Its features are those of the spans, of what is between them and of what is around them.

    Its tree is the path between them in the parse, or for one span, its head's nearest words.
    """

    VECTORS = ("words",)

    def __init__(self, spans: Hashable, names: Sequence[Hashable] | None) -> None:
        super().__init__([] if names is None else names)
        self.own = "text", check_field_name(spans, "spans")

    def fields_of(self, x: Any) -> Fields:
        name = self.own[1]
        if not isinstance(x, Mapping):
            raise InputError(f"expected a dict with the fields {names(self.own)}, found {brief(x)}")
        text, given = x.get("text"), at_path(x, name)
        if not isinstance(text, str) or given is MISSING:
            lacking = "text" if not isinstance(text, str) else name
            raise InputError(f"the example has no field {brief(lacking)}; it has {names(x)}")
        try:
            spans = [(len(nfc(text[:a])), len(nfc(text[:b]))) for a, b in _offsets(given, text)]
        except InputError as error:
            raise InputError(f"field {brief(name)}: {error}") from None
        return {"text": nfc(text), name: tuple(spans)} | super().fields_of(x)

    def read_own(self, record: Record) -> None:
        spans: Sequence[Span] = record.fields[self.own[1]]
        content, found = record.read("text", named=False)
        record.zones[:0] = _zones(spans, len(content.words))
        record.texts = [_excerpt(content.words, spans)[0]]
        if not len(found):
            return
        record.unparsed.append(("text", record.texts[0]))

        starts, stops = content.spans.T
        inside = [(stops > start) & (starts < stop) for start, stop in spans]
        outside = ~np.logical_or.reduce(inside)
        between = outside & (starts >= min(spans)[1]) & (stops <= max(spans)[0])
        is_alone = len(spans) == 1
        is_reversed = spans[0] > spans[-1]

        def among(words: Any, first: int, last: int | None = None) -> Any:
            own = of_kinds(found, first, last)
            return own[words[own[:, 1]] & words[own[:, 2]]]

        keys = np.concatenate([[0], of_kinds(found, WORD)[:, 0], [0]])
        near = []
        for place, own in enumerate(inside):
            record.add(among(own, WORD, WORD_PAIR), 0.15 / len(spans), ("span", place))
            record.add(among(own, LETTERS), 0.22 / len(spans), ("span", place))
            if len(at := np.flatnonzero(own)):
                first, last = at[0], at[-1]
                shapes = of_kinds(found, SHAPES)
                shapes = shapes[(shapes[:, 2] >= first) & (shapes[:, 2] <= last + 1)]
                record.add(shapes, 0.15 if is_alone else 0.02, ("span", place))
                beside = np.array([first - 1, last + 1, first - 2, last + 2]).clip(-1, len(own))
                hashes = mixed(keys[beside + 1], 4 * place + np.arange(4))
                near.append(occurrences(hashes, *[beside.clip(0, len(own) - 1)] * 2))
        if near:
            record.add(np.concatenate(near), 0.3 if is_alone else 0.06, "beside")
        if not is_alone:
            at = np.flatnonzero(between)
            # The words between, with a mark for each end; then how many they are.
            row = np.concatenate([[1], keys[at + 1], [2]])
            hashes = np.append(mixed(row[:-1], row[1:]), mixed([3], min(len(at), 8)))
            ends = np.searchsorted(stops, [min(spans)[0], max(spans)[1] - 1], "right")
            pairs = occurrences(hashes, *np.sort(ends).clip(max=len(stops) - 1))
            pairs[1:-1, 1], pairs[:-2, 2] = at, at
            words = salted(among(between, WORD), "between")
            record.add(words, 0.14, is_reversed)
            record.add(pairs, 0.17, ("between", is_reversed))
            record.add(among(between, LETTERS), 0.15, ("between", is_reversed))
        record.add(among(outside & ~between, WORD), 0.12)

    def finish(self, record: Record, parses: Mapping[Hashable, DependencyParse]) -> Tree | None:
        others = super().finish(record, parses)
        parse = parses.get("text")
        if parse is None or not len(parse):
            return others
        text, spans = _excerpt(record.fields["text"], record.fields[self.own[1]])
        heads = [_head(parse, text, span) for span in spans]
        path = _path(parse, *heads) if len(heads) > 1 else _around(parse, heads[0])
        lemmas = [parse.lemmas[word].lower() for word in path]
        arcs = [parse.relations[word] for word in path]
        if len(heads) > 1:
            steps = ["1"]
            for (a, b), lemma in zip(pairwise(path), lemmas[1:], strict=True):
                is_up = parse.heads[a] == b + 1
                steps += [f"{parse.relations[a]}<" if is_up else f">{parse.relations[b]}", lemma]
            steps[-1] = "2"
            named = [*steps, *pairwise(steps), tuple(steps), tuple(steps[1::2])]
        else:
            named = [*arcs, *zip(arcs, lemmas, strict=True)]
        words = record.places["text"]
        found = occurrences(np.array(list(map(salt, named))), words[0], words[-1])
        record.add(found, 0.18, "path")
        return _tree(parse, path, heads)

    def vectors(self, record: Content, encoded: list[Encoded], encoder: Any) -> dict[str, Any]:
        """The tokens' vectors, pooled over each span and over all from one to the other."""
        ((sentence, tokens),) = encoded
        if tokens is None or not len(tokens):
            return {"words": np.tile(sentence, 3) / 3**0.5}
        assert isinstance(record, Record)
        text, spans = _excerpt(record.fields["text"], record.fields[self.own[1]])
        bounds = []
        for start, stop in spans:
            first = min(encoder.n_tokens(plain(text[:start]).rstrip()), len(tokens) - 1)
            bounds.append((first, max(encoder.n_tokens(plain(text[:stop])), first + 1)))
        pooled = [unit(tokens[first:last].mean(axis=0)) for first, last in (bounds[0], bounds[-1])]
        between = tokens[min(bounds)[1] : max(bounds)[0]]
        if len(spans) == 1:
            between = tokens
        around = unit(between.mean(axis=0)) if len(between) else 0.0 * sentence
        return {"words": joined([*pooled, 1.2 * around])}


def _offsets(given: Any, text: str) -> list[Span]:
    """From `[start, end]` or a dict with those keys, a list of them, or any of that as JSON."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            raise InputError(f"expected [start, end] or a list of them: {brief(given)}") from None
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, list | tuple) or (given and isinstance(given[0], numbers.Real)):
        given = [given]
    # Among the results of Label Studio are also the relations and the choices.
    given = [own for own in given if not _is_other_result(own)]
    if not 1 <= len(given) <= 2:
        raise InputError(f"expected one or two spans, found {len(given)}")
    return [_span(own, text) for own in given]


def _is_other_result(own: Any) -> bool:
    return isinstance(own, Mapping) and "type" in own and "start" not in (own.get("value") or own)


def _span(own: Any, text: str) -> Span:
    quoted = None
    if hasattr(own, "start_char"):  # A spaCy `Span`.
        ends = [own.start_char, own.end_char]
    elif isinstance(own, Mapping):
        inner = own["value"] if isinstance(own.get("value"), Mapping) else own
        ends, quoted = [inner.get("start"), inner.get("end")], inner.get("text")
    else:
        ends = list(own[:2]) if isinstance(own, list | tuple | np.ndarray) else []
    if len(ends) < 2 or not all(isinstance(n, numbers.Real) and n % 1 == 0 for n in ends):
        raise InputError(f"a span is a start and an end, in whole characters, not {brief(own)}")
    start, stop = map(int, ends)
    if not 0 <= start < stop <= min(len(text), MAX_CHARACTERS):
        raise InputError(
            f"[{start}, {stop}] is not a stretch of the text, which has {len(text):,} characters"
        )
    if isinstance(quoted, str) and quoted.replace("\\n", " ").split() != text[start:stop].split():
        raise InputError(f"[{start}, {stop}] is {brief(text[start:stop])}, not {brief(quoted)}")
    return start, stop


def _zones(spans: Sequence[Span], size: int) -> list[Zone]:
    if len(spans) == 1:
        zones = [Zone("span", *spans[0])]
    else:
        zones = [Zone("first span", *spans[0]), Zone("second span", *spans[1])]
        zones.append(Zone("between", min(spans)[1], max(spans)[0]))
    return [*zones, Zone("outside", 0, size)]


def _excerpt(text: str, spans: Sequence[Span]) -> tuple[str, list[Span]]:
    """What is within reach of the spans' ends, and where they are in that."""
    ends = sorted({end for span in spans for end in span})
    pieces = [text[: ends[0]][-_REACH:]]
    for start, stop in pairwise(ends):
        piece = text[start:stop]
        pieces.append(piece if len(piece) <= 2 * _REACH else f"{piece[:_REACH]} {piece[-_REACH:]}")
    moved = dict(zip(ends, accumulate(map(len, pieces)), strict=True))
    return "".join(pieces) + text[ends[-1] :][:_REACH], [(moved[a], moved[b]) for a, b in spans]


def _head(parse: DependencyParse, text: str, span: Span) -> int:
    """The span's last word whose head is outside it. Spaces are in no word, so do not count."""
    start, stop = (len("".join(plain(text[:end]).split())) for end in span)
    ends = np.cumsum([len(word) for word in parse.words])
    first, last = np.searchsorted(ends, [start + 1, max(stop, start + 1)]).clip(max=len(ends) - 1)
    words = range(first, last + 1)
    outward = [word for word in words if parse.heads[word] - 1 not in words]
    return max(outward, key=lambda word: (parse.relations[word] != "punct", word))


def _path(parse: DependencyParse, first: int, second: int) -> list[int]:
    """The words from one up to the other's branch and down it. Two sentences meet at the roots."""
    up, down = [first], [second]
    for words in (up, down):
        while parse.heads[words[-1]] and len(words) < _MAX_PATH:
            words.append(parse.heads[words[-1]] - 1)
    top = next((word for word in up if word in down), None)
    return up + down[::-1] if top is None else up[: up.index(top)] + down[down.index(top) :: -1]


def _around(parse: DependencyParse, head: int) -> list[int]:
    below = [word for word, own in enumerate(parse.heads) if own == head + 1][:_MAX_PATH]
    return [head, *below, *([parse.heads[head] - 1] if parse.heads[head] else [])]


def _tree(parse: DependencyParse, words: list[int], heads: list[int]) -> Tree:
    """Each relation over its tagged word and those of its dependents that are among the words."""

    def subtree(word: int, relation: str) -> Tree:
        mark = "".join(f"E{place}-" for place, head in enumerate(heads, 1) if head == word)
        own = Tree(mark + parse.tags[word][:2], [parse.lemmas[word].lower()])
        kept = [other for other in words if other == word or parse.heads[other] == word + 1]
        return Tree(relation, [own if n == word else subtree(n, parse.relations[n]) for n in kept])

    tops = [subtree(word, "top") for word in words if parse.heads[word] - 1 not in words]
    return tops[0] if len(tops) == 1 else Tree("ROOT", tops)
