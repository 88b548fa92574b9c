"""Examples that are made of fields: any number of texts, categories, numbers and trees."""

from __future__ import annotations

import datetime
import decimal
import math
import numbers
import re
import uuid
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.features.content import MAX_CHARACTERS, Content, content_of, key_of_number
from online_tk.features.encoder import Encoded, unit
from online_tk.features.fields import as_tree, check_field_name, in_field, is_tree, names
from online_tk.features.occurrences import (
    HASH_BITS,
    LABEL,
    NUMBER,
    SHAPES,
    WORD,
    Found,
    in_text,
)
from online_tk.features.rarity import MAX_FEATURES, Rarity, Singles, Vector
from online_tk.trees.dependency import DependencyParse
from online_tk.trees.sources.spacy_parser import MAX_TEXT
from online_tk.trees.tree import Tree
from online_tk.trees.views import grct
from online_tk.utils.arrays import Ints
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

MAX_FIELDS = 1000  # Of texts, categories and trees.
_MAX_DEPTH = 20
_NUMBERS: Any = numbers.Real, decimal.Decimal
_HUGE = 1e300
# An example with more numbers is a vector, such as an embedding, and they keep their proportions.
_MAX_NUMBERS = 64
_CATEGORY = 3  # A text of at most so many words is also a feature as a whole, and is not parsed.
# The shares of the length, where a text, a tree, a vector or all the numbers have 1.
_OF_CATEGORY = 0.5
_ACROSS_FIELDS = 0.3
_MASK = (1 << HASH_BITS) - 1
_NUMERAL = re.compile(r"\s*[-+]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?\s*")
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
        self._vectors: list[tuple[Vector, float]] = []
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
            self._vectors.append((Vector(keys, vector.values), 1.0))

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
        return 2 * self.found.nbytes + sum(8 * len(vector.keys) for vector, _ in self._vectors)

    def vector(self, rarity: Rarity) -> Vector:
        blocks = [(rarity.weigh(found), share) for found, share in self._groups] + self._vectors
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


class Layout:
    """Which fields a model reads, and how. With no `names` it reads all but `id`.

    A word counts in its own field and across the fields, and each field has a share of its own.
    """

    VECTORS: tuple[str, ...] = "sentence", "words"
    own: tuple[Hashable, ...] = ()  # The fields that a subclass reads in its own way.

    def __init__(self, names: Sequence[Hashable] | None) -> None:
        if names is not None and (isinstance(names, str) or not isinstance(names, Sequence)):
            raise InputError(f"fields must be a list of names, not {brief(names)}")
        self.names = None if names is None else [check_field_name(name, "fields") for name in names]

    def fields_of(self, x: Any) -> Fields:
        """The values that are read, under their paths. Those that are missing are left out."""
        x = x if isinstance(x, Mapping) else {"text": x}
        if self.names is None:
            given = {name: x[name] for name in sorted(x, key=str) if name != "id"}
        else:
            given = {name: at_path(x, name) for name in self.names if name not in self.own}
            if not self.own and all(value is MISSING for value in given.values()):
                raise InputError(
                    f"the example has none of the fields {names(given)}; it has {names(x)}"
                )
        return dict(pair for item in given.items() for pair in _flattened(*item, _MAX_DEPTH))

    def read(self, x: Any) -> Record:
        record = Record(self.fields_of(x))
        self.read_own(record)
        fields = {name: value for name, value in record.fields.items() if name not in self.own}
        texts = [name for name, value in fields.items() if isinstance(value, str | Tree)]
        if len(texts) > MAX_FIELDS:
            raise InputError(f"the example has more than {MAX_FIELDS:,} texts, which is the limit")
        words, read = [], []
        for name in texts:
            if len(record.words) < MAX_CHARACTERS:
                content, found = record.read(name)
                words.append(of_kinds(found, WORD))
                read.append(content.words)
                self._add_text(record, name, content, found, words[-1])
        if words:
            record.add(np.concatenate(words), _ACROSS_FIELDS)
        if not self.own:
            record.texts = ["\n".join(read)]
        record.add_numbers({name: value for name, value in fields.items() if type(value) is float})
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                record.add_vector(name, value)
        return record

    def _add_text(
        self, record: Record, name: Hashable, content: Content, found: Found, words: Found
    ) -> None:
        if content.tree is not None:
            record.add(found, 1 / 3, name)
            record.add_tree(name, content.tree)
        elif len(words) > _CATEGORY:
            record.add(found, 1.0, name)
            record.unparsed.append((name, content.words[:MAX_TEXT]))
        elif len(words):
            whole = np.array([zlib.crc32(words[:, 0].astype("<i4").tobytes())])
            record.add(occurrences(whole, words[0, 1], words[-1, 1]), _OF_CATEGORY / 2, (name,))
            record.add(found, _OF_CATEGORY / 2, name)

    def read_own(self, record: Record) -> None:
        return

    def finish(self, record: Record, parses: Mapping[Hashable, DependencyParse]) -> Tree | None:
        """Add the parses of the `unparsed` texts, if there is a parser. Give the kernel's tree."""
        trees = dict(record.trees)
        for name, parse in parses.items():
            if name not in self.own:
                trees[name] = grct(parse)
                record.add_tree(name, trees[name])
        return Tree("ROOT", [Tree(str(n), [tree]) for n, tree in trees.items()]) if trees else None

    def vectors(self, record: Content, encoded: list[Encoded], encoder: Any) -> dict[str, Any]:
        """What the kernels read of the encoder's output for the `texts`.

        Pooling loses how a text opens, so the `words` have its first two tokens beside the mean.
        """
        ((sentence, tokens),) = encoded
        if tokens is None or not len(tokens):
            return {"sentence": sentence, "words": None}
        opening = [1.5 * sentence, unit(tokens[0]), unit(tokens[min(1, len(tokens) - 1)])]
        return {"sentence": sentence, "words": joined(opening)}


def joined(vectors: list[Singles]) -> Singles:
    return unit(np.concatenate(vectors))


MISSING: Any = object()


def at_path(x: Any, path: Hashable) -> Any:
    """The value under a key, or else under the keys or positions that dots separate in it."""
    if path in x or not isinstance(path, str):
        return x.get(path, MISSING)
    for key in path.split("."):
        if isinstance(x, list | tuple) and key.isdecimal() and int(key) < len(x):
            x = x[int(key)]
        elif isinstance(x, Mapping) and key in x:
            x = x[key]
        else:
            return MISSING
    return x


def _flattened(name: Hashable, value: Any, depth: int) -> Iterator[tuple[Hashable, Any]]:
    """Each value as a text, a tree, a float or an array."""
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if value is None or value is MISSING:
        return
    if isinstance(value, str):
        if value.strip():
            yield name, float(value) if _NUMERAL.fullmatch(value) else nfc(value)
    elif isinstance(value, bool | uuid.UUID):
        yield name, str(value)
    elif isinstance(value, _NUMBERS):
        if value == value:  # NaN is missing.
            yield name, float(value) if abs(value) < _HUGE else "inf"
    elif isinstance(value, datetime.date | datetime.time):
        if value == value:
            yield name, value.isoformat()
    elif is_tree(value):
        yield name, as_tree(value)
    elif not depth:
        raise InputError(f"field {brief(name)} is nested more than {_MAX_DEPTH} deep")
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _flattened(f"{name}.{key}", value[key], depth - 1)
    elif isinstance(value, list | tuple | set | frozenset | np.ndarray):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else list(value)
        if items and all(isinstance(n, _NUMBERS) and not abs(n) >= _HUGE for n in items):
            yield name, np.asarray(items, float)
            return
        gathered: dict[Hashable, list[str]] = {}
        for item in items:
            for path, own in _flattened(name, item, depth - 1):
                gathered.setdefault(path, []).append(f"{own:g}" if type(own) is float else str(own))
        yield from ((path, ", ".join(texts)) for path, texts in gathered.items())
    else:
        raise InputError(
            f"field {brief(name)}: expected a text, a number or a tree, found {brief(value)}"
        )
