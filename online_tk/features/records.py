"""An example that is made of several fields, with its features in groups."""

from __future__ import annotations

import math
import zlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.features.content import Content, content_of, key_of_number
from online_tk.features.encoder import unit
from online_tk.features.fields import in_field
from online_tk.features.occurrences import (
    HASH_BITS,
    LABEL,
    NUMBER,
    SHAPES,
    Found,
    in_text,
)
from online_tk.features.rarity import MAX_FEATURES, Rarity, Vector
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Ints
from online_tk.utils.errors import InputError

# An example with more numbers is a vector, such as an embedding, and they keep their proportions.
_MAX_NUMBERS = 64
_MASK = (1 << HASH_BITS) - 1
# The widths of the bins that a number's logarithm falls in, and how far each grid is shifted.
_WIDTHS = np.append(1e4, 8.0 * 0.5 ** (np.arange(47) / 2))
_SHIFTS = (0.5 + 0.618 * np.arange(48)) % 1.0

Fields = dict[Hashable, Any]


class Zone(NamedTuple):
    """A field, a side or a span, as a stretch of a record's text."""

    name: str
    start: int
    stop: int
    field: Hashable = None  # If the stretch is the whole text of a field.


class Record(Content):
    """An example whose features come in groups, each with its share of the vector's length.

    Its text shows all of its fields, and each occurrence is at some words of that text.
    """

    def __init__(self, fields: Fields) -> None:
        nothing = np.zeros((0, 3), np.int32)
        super().__init__("", None, "", "")
        self.found, self.spans = nothing, nothing[:, :2]
        self.fields = fields
        self.zones: list[Zone] = []
        self.texts: list[str] = []  # For the encoder.
        self.unparsed: list[tuple[Hashable, str]] = []  # For the parser.
        self.trees: dict[Hashable, Tree] = {}
        self.places: dict[Hashable, range] = {}  # The words of each field.
        self._spans = [self.spans]
        self._n_words = 0
        self._groups: list[tuple[Found, float]] = []
        self._vectors: list[Vector] = []
        self._numbers: list[tuple[Hashable, float]] = []
        self._bins = nothing[:, :1]

    def show(self, name: Hashable, text: str, spans: Found, named: bool = True) -> int:
        """Append a field to the text, and give the number of its first word."""
        self.words += f"{' | ' if self.words else ''}{name}: " if named else ""
        start, first = len(self.words), self._n_words
        self.words += text
        self._spans.append(spans + start)
        self._n_words += len(spans)
        self.places[name] = range(first, self._n_words)
        is_text = isinstance(self.fields[name], str)
        self.zones.append(Zone(str(name), start, len(self.words), name if is_text else None))
        return first

    def read(self, name: Hashable, named: bool = True) -> tuple[Content, Found]:
        """Show a text or a tree. Give it, and the occurrences in its words."""
        try:
            content = content_of(self.fields[name] if named else {"text": self.fields[name]})
        except InputError as error:
            raise in_field(self.fields, name, error) from None
        first = self.show(name, content.words, content.spans, named)
        if content.tree is not None:
            self.trees[name] = content.tree
        found = content.found[content.found[:, 0] >> HASH_BITS < LABEL]
        found[:, 1:] += first
        return content, found

    def add(self, found: Found, share: float, zone: Hashable = None) -> None:
        """Add a group. The features of a `zone` are others than the same ones elsewhere."""
        if len(found):
            self._groups.append((found if zone is None else salted(found, zone), share))

    def add_tree(self, name: Hashable, tree: Tree) -> None:
        if words := self.places[name]:
            found = in_text("", tree)[0]
            found[:, 1:] = words[0], words[-1]
            self.add(found, 1.0, name)

    def add_numbers(self, values: Mapping[Hashable, float]) -> None:
        if len(values) > _MAX_NUMBERS:
            self.add_vector(None, values)
            return
        for name, value in values.items():
            shown = f"{value:.10g}"
            self.show(name, shown, np.array([[0, len(shown)]], np.int32))
            self._numbers.append((name, value))

    def add_vector(self, name: Hashable, values: Any) -> None:
        try:
            vector = content_of(values).numbers
        except InputError as error:
            raise in_field(self.fields, name, error) from None
        if vector is not None and len(vector.keys):
            keys = vector.keys if name is None else vector.keys ^ salt(name)
            self._vectors.append(Vector(keys, vector.values))

    def close(self) -> None:
        """Call this once everything has been added."""
        self.text = self.words
        self.spans = np.concatenate(self._spans)
        groups = [found for found, _ in self._groups]
        if self._numbers:
            self._bins = _bins(self._numbers)
            words = np.array([self.places[name][0] for name, _ in self._numbers])
            at = np.repeat(words, self._bins.shape[1])
            groups.append(np.column_stack([self._bins.ravel(), at, at]).astype(np.int32))
        self.found = np.concatenate([self.found, *groups])

    @property
    def size(self) -> int:
        return 2 * self.found.nbytes + sum(8 * len(vector.keys) for vector in self._vectors)

    def vector(self, rarity: Rarity) -> Vector:
        blocks = [(rarity.weigh(found), share) for found, share in self._groups]
        blocks += [(vector, 1.0) for vector in self._vectors]
        if self._numbers:
            blocks.append((_weighed(self._bins, rarity), 1.0))
        if not blocks:
            return Vector(np.zeros(0, np.int32), np.zeros(0, np.float32))
        values = np.concatenate([vector.values * math.sqrt(share) for vector, share in blocks])
        keys = np.concatenate([vector.keys for vector, _ in blocks])
        return Vector(keys, unit(values)).heaviest(MAX_FEATURES)

    def without_each_word(self) -> Iterator[Fields]:
        """The fields with spaces in place of each word in turn. A number or a tree stays."""
        for start, stop in self.spans.tolist():
            zone = [zone for zone in self.zones if zone.start <= start < zone.stop][-1]
            text = self.words[zone.start : start].ljust(stop - zone.start)
            changed = {zone.field: text + self.words[stop : zone.stop]}
            is_text = zone.field is not None and zone.field not in self.trees
            yield self.fields | changed if is_text else self.fields


def _bins(values: list[tuple[Hashable, float]]) -> Any:
    """A row of keys for each number: that it is there, then the bins that it is in."""
    sizes = np.array([math.log(abs(value)) if value else -1000.0 for _, value in values])
    kinds = np.array([salt(name) + (value < 0) for name, value in values])
    bins = np.floor(sizes[:, np.newaxis] / _WIDTHS + _SHIFTS).astype(np.int64)
    keys = mixed(mixed(kinds[:, np.newaxis], np.arange(len(_WIDTHS))), bins) | NUMBER << HASH_BITS
    return np.column_stack([[key_of_number(name) for name, _ in values], keys]).astype(np.int32)


def _weighed(bins: Any, rarity: Rarity) -> Vector:
    """A bin counts as much as it varies: one that holds all of a field's numbers, or just this one,
    says nothing. So every scale is served. A field that is seldom there counts by being there."""
    having = rarity.having(bins)
    present = having[:, :1]
    rate = (np.minimum(having, present) + 0.5) / (present + 1.0)
    values = np.sqrt(rate * (1.0 - rate))
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 0.5)
    usual = (present + 1.0) / (rarity.counted + 1.0)
    values *= np.sqrt(usual)
    values[:, :1] = np.sqrt(1.0 - usual)
    return Vector(bins.ravel(), values.ravel().astype(np.float32))


def salt(name: Hashable) -> int:
    return zlib.crc32(ascii(name).encode()) & _MASK


def salted(found: Found, zone: Hashable) -> Found:
    found = found.copy()
    found[:, 0] ^= salt(zone)
    return found


def mixed(first: Any, second: Any) -> Ints:
    """A hash of each pair of integers."""
    state = np.asarray(first, np.int64) * 0x2545F4914F6CDD1D + second
    return ((state ^ (state >> 29)) * 0x5851F42D4C957F2D >> 32) & _MASK


def occurrences(hashes: Any, first: Any, last: Any) -> Found:
    """Features that are neither words nor fragments, each found from one word to another."""
    found = np.empty((len(hashes), 3), np.int32)
    found[:, 0], found[:, 1], found[:, 2] = hashes & _MASK | SHAPES << HASH_BITS, first, last
    return found


def of_kinds(found: Found, first: int, last: int | None = None) -> Found:
    kinds = found[:, 0] >> HASH_BITS
    return found[(kinds >= first) & (kinds <= (first if last is None else last))]
