"""Reading any number of texts, categories, numbers and trees into a record."""

from __future__ import annotations

import datetime
import decimal
import numbers
import re
import uuid
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from online_tk.features.content import MAX_CHARACTERS, Content
from online_tk.features.encoder import Encoded, unit
from online_tk.features.fields import as_tree, check_field_name, is_tree, names
from online_tk.features.occurrences import (
    WORD,
    Found,
)
from online_tk.features.rarity import Singles
from online_tk.features.records import Fields, Record, occurrences, of_kinds
from online_tk.trees.dependency import DependencyParse
from online_tk.trees.sources.spacy_parser import MAX_TEXT
from online_tk.trees.tree import Tree
from online_tk.trees.views import grct
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

MAX_FIELDS = 1000  # Of texts, categories and trees.
_MAX_DEPTH = 20
_NUMBERS: Any = numbers.Real, decimal.Decimal
_HUGE = 1e300
_CATEGORY = 3  # A text of at most so many words is also a feature as a whole, and is not parsed.
# The shares of the length, where a text, a tree, a vector or all the numbers have 1.
_OF_CATEGORY = 0.5
_ACROSS_FIELDS = 0.3
_NUMERAL = re.compile(r"\s*[-+]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?\s*")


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
