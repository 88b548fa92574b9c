"""Two texts or trees as one example, which is read by how they differ.

References
----------
Severyn and Moschitti (2012). Structural relationships for large-scale learning of answer
re-ranking.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from online_tk.features.content import WORDS, Content
from online_tk.features.encoder import Encoded, unit
from online_tk.features.fields import as_tree, check_field_name, is_tree, names
from online_tk.features.layout import MISSING, Layout, at_path, joined
from online_tk.features.occurrences import LETTERS, WORD, Found
from online_tk.features.records import Fields, Record, mixed, occurrences, of_kinds
from online_tk.trees.dependency import DependencyParse
from online_tk.trees.sources.spacy_parser import MAX_TEXT
from online_tk.trees.structures import STOP_WORDS, relational_tags
from online_tk.trees.tree import Tree, unchecked_tree
from online_tk.trees.views import grct
from online_tk.utils.arrays import Ints
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import folded

_STEM = 4  # Words that start with so many equal letters are shared.
_CROSSED = 16  # So many unshared words of each side are paired with those of the other.
_IN_TREE = 50  # The words of each side that its flat tree has.
_GRIDS = np.array([2.5, 5.0, 10.0])  # A measure of overlap falls in one bin of each of these.


class Side(NamedTuple):
    words: list[str]
    stems: list[str]
    found: Found  # An occurrence for each word.
    letters: set[int]
    shapes: Ints  # Whether each word starts with a digit, a capital or neither.


class Pair(Layout):
    """Its features are the words that only one side has, alone, in their places and across the
    sides, and measures of the overlap. Its tree has both sides, with the shared words tagged."""

    VECTORS = "words", "alignment"

    def __init__(
        self, pair: Sequence[Hashable], names: Sequence[Hashable] | None, asks: bool = False
    ) -> None:
        """If the first side `asks`, how it opens is also paired with the other's kinds of word."""
        self._asks = asks
        super().__init__([] if names is None else names)
        if not isinstance(pair, list | tuple) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"pair must be the names of two fields, not {brief(pair)}")
        self.own = tuple(check_field_name(name, "pair") for name in pair)

    def fields_of(self, x: Any) -> Fields:
        if isinstance(x, list | tuple) and len(x) == 2:
            x = dict(zip(self.own, x, strict=True))
        if not isinstance(x, Mapping):
            raise InputError(f"expected a dict with the fields {names(self.own)}, found {brief(x)}")
        sides = {name: at_path(x, name) for name in self.own}
        for name, side in sides.items():
            if side is MISSING:
                raise InputError(f"the example has no field {brief(name)}; it has {names(x)}")
            if side is None or isinstance(side, int | float):  # As a table's cell may be.
                sides[name] = "" if side is None or side != side else str(side)
            elif not isinstance(side, str):
                if not is_tree(side):
                    raise InputError(
                        f"field {brief(name)}: expected a text or a tree, found {brief(side)}"
                    )
                sides[name] = as_tree(side)
        return sides | super().fields_of(x)

    def read_own(self, record: Record) -> None:
        sides = []
        for name in self.own:
            content, found = record.read(name)
            sides.append(_side(content, found))
            record.texts.append(content.words)
            if content.tree is None and len(found):
                record.unparsed.append((name, content.words[:MAX_TEXT]))
        shared = {*sides[0].stems} & {*sides[1].stems}
        flags = [np.array([stem in shared for stem in side.stems], bool) for side in sides]
        measures = _measures(sides, flags)
        record.extras |= {"measures": measures, "tree": _flat_tree(sides, flags)}
        if not (n_words := len(flags[0]) + len(flags[1])):
            return

        only = [side.found[~flag] for side, flag in zip(sides, flags, strict=True)]
        for place, (side, flag) in enumerate(zip(sides, flags, strict=True)):
            record.add(only[place], 0.1, ("only", place))
            keys = np.concatenate([[1], np.where(flag, 0, side.found[:, 0]), [1]])
            if len(at := side.found[:, 1]):
                first, last = np.append(at[0], at), np.append(at, at[-1])
                found = occurrences(mixed(keys[:-1], keys[1:]), first, last)
                record.add(found, 0.1, ("in place", place))
        record.add(np.concatenate(only), 0.05)
        left, right = (own[:_CROSSED] for own in only)
        hashes = mixed(left[:, :1], right[:, 0]).ravel()
        # Half of a pair's weight is put down to each of its words.
        at = np.concatenate([np.repeat(left[:, 1], len(right)), np.tile(right[:, 1], len(left))])
        record.add(occurrences(np.tile(hashes, 2), at, at), 0.15, "across")
        if self._asks and len(flags[0]) and len(only[1]):
            opening = sides[0].found[:2, :1]
            hashes = mixed(mixed(opening[0], opening), sides[1].shapes[~flags[1]]).ravel()
            at = np.tile(only[1][:, 1], len(opening))
            record.add(occurrences(hashes, at, at), 0.3, "asked")
        bins = (measures[:, np.newaxis] * _GRIDS + 0.3).astype(np.int64).ravel()
        record.add(occurrences(mixed(np.arange(len(bins)), bins), 0, n_words - 1), 0.3, "bin")

    def finish(self, record: Record, parses: Mapping[Hashable, DependencyParse]) -> Tree | None:
        super().finish(record, parses)
        trees = [grct(parses[n]) if n in parses else record.trees.get(n) for n in self.own]
        if trees[0] is None or trees[1] is None:
            return record.extras["tree"]
        first, second = relational_tags(trees[0], trees[1])
        return Tree("PAIR", [Tree("FIRST", [first]), Tree("SECOND", [second])])

    def vectors(self, record: Content, encoded: list[Encoded], encoder: Any) -> dict[str, Any]:
        """The difference of the two, and how well each one's tokens are matched in the other."""
        (u, left), (v, right) = encoded
        matches = [0.0] * 4
        if left is not None and right is not None and len(left) and len(right):
            cosines = unit(left) @ unit(right).T
            matches = [f(cosines.max(axis=axis)) for axis in (1, 0) for f in (np.mean, np.min)]
        return {
            "words": joined([u - v, np.abs(u - v)]),
            "alignment": np.array([u @ v, *matches], np.float32),
        }


def _side(content: Content, found: Found) -> Side:
    written = [content.words[start:stop] for start, stop in content.spans.tolist()]
    words = list(map(folded, written))
    stems = [word[:_STEM] if word.isalpha() else word for word in words]
    shapes = np.array([word[0].isdigit() + 2 * word[0].isupper() for word in written], np.int64)
    letters = set(of_kinds(found, LETTERS)[:, 0].tolist())
    return Side(words, stems, of_kinds(found, WORD), letters, shapes)


def _measures(sides: list[Side], flags: list[Any]) -> Any:
    """Each is between about 0 and 1. A longer word tends to be rarer, so it counts for more."""
    measures = []
    for side, other, flag in zip(sides, sides[::-1], flags, strict=True):
        sizes = np.array([0 if word in STOP_WORDS else min(len(word), 8) for word in side.words])
        pairs = [set(zip(own.stems, own.stems[1:], strict=False)) for own in (side, other)]
        measures += [
            flag.sum() / max(len(flag), 1),
            sizes[flag].sum() / max(sizes.sum(), 1),
            len(pairs[0] & pairs[1]) / max(len(pairs[0]), 1),
            len(side.letters & other.letters) / max(len(side.letters), 1),
            math.log1p(len(flag) - flag.sum()) / 3,
        ]
    return np.array(measures, np.float32)


def _flat_tree(sides: list[Side], flags: list[Any]) -> Tree | None:
    """Each side over its runs of shared words and of others."""
    labels, arities = [WORDS], [0]
    for name, side, flag in zip(("FIRST", "SECOND"), sides, flags, strict=True):
        words = zip(side.words[:_IN_TREE], flag.tolist(), strict=False)
        runs = [
            (shared, [word for word, _ in run]) for shared, run in groupby(words, itemgetter(1))
        ]
        if runs:
            arities[0] += 1
            labels.append(name)
            arities.append(len(runs))
        for is_shared, run in runs:
            labels += [f"{name}-{'REL' if is_shared else 'NEW'}", *run]
            arities += [len(run)] + [0] * len(run)
    return unchecked_tree(labels, arities) if arities[0] else None
