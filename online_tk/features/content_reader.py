"""The reader of the models that take texts, trees and records as they come."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from online_tk.features.content import Content, concealed, content_of, flat_tree
from online_tk.features.encoder import Encoded, SentenceEncoder, unit
from online_tk.features.fields import is_tree
from online_tk.features.identity import Identity, digest_of, id_of, identity_of
from online_tk.features.layout import Layout
from online_tk.features.pairs import Pair
from online_tk.features.rarity import SHARES
from online_tk.features.reader import Reader, Reading, digest_of_words
from online_tk.features.records import Fields, Record
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.features.spans import Spans
from online_tk.trees.sources.spacy_parser import SpacyParser
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, check_count
from online_tk.utils.unicode import plain

# The encoder's vectors are remembered for as many examples as a feed keeps waiting for labels.
_REMEMBERED = 10_000
_BATCH = 256
_ALL_FIELDS = Layout(None)


def content_recipe() -> dict[str, Any]:
    """Today's way to read a `Content` and to weigh its features."""
    ways = {"fold": True, "records": True, "conceals": False}
    return ways | {"shares": SHARES, "max_nodes": 500, "flat_words": 0}


def layout_of(fields: Any, pair: Any, spans: Any) -> Layout | None:
    if pair is not None and spans is not None:
        raise InputError("give a pair or spans, not both")
    if pair is not None:
        return Pair(pair, fields)
    if spans is not None:
        return Spans(spans, fields)
    if fields is not None and not len(Layout(fields).names or ()):
        raise InputError("fields must name at least one field")
    return None if fields is None else Layout(fields)


class ContentReader(Reader):
    """Reads a `Content` by a recipe, or a `Record` by a layout.

    Its extras are a "tree" of at most `max_nodes`, or for a text with no parse the flat tree of its
    first `flat_words`; and the vectors that the layout makes of an encoder's output. With a layout,
    a `SpacyParser` in `prepare` parses the texts that the layout chooses.
    """

    reads_content = True

    def __init__(
        self,
        prepare: Any,
        recipe: Mapping[str, Any],
        encoder: Any = None,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(prepare, self._content)
        self._fold = bool(recipe["fold"])
        self._reads_records = bool(recipe.get("records"))
        self._max_nodes = check_count("max_nodes", recipe["max_nodes"])
        self._flat_words = check_count("flat_words", recipe["flat_words"], at_least=0)
        self._conceals = bool(recipe["conceals"])
        self._layout = layout
        self._parser = None
        parsers = [step for step in self.steps if isinstance(step, SpacyParser)]
        if layout is not None and parsers:
            self._parser = SpacyParser(parsers[0].model, view=None, fold=parsers[0].fold)
            self.steps = [step for step in self.steps if step not in parsers]
        self._encoder = encoder
        if encoder is not None:
            SentenceVectors(encoder)  # It refuses what is no encoder.
        self._vectors: OrderedDict[bytes, dict[str, Any]] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def has_encoder(self) -> bool:
        return self._encoder is not None or super().has_encoder

    def _layout_for(self, x: Any) -> Layout | None:
        """A dict gives all its fields, unless it has `text` or `tree`, or nothing but trees."""
        if self._layout is not None or type(x) is str or not isinstance(x, (dict, Mapping)):
            return self._layout
        if "text" in x or "tree" in x or not self._reads_records:
            return None
        values = [value for name, value in x.items() if name != "id" and value is not None]
        return None if all(map(_is_whole_tree, values)) else _ALL_FIELDS

    def _content(self, x: Any) -> Content:
        if (layout := self._layout_for(x)) is not None:
            return layout.read(x)
        content = content_of(x, self._fold)
        tree = content.tree
        if tree is None and self._flat_words:
            tree = flat_tree(content, self._flat_words)
        content.extras["tree"] = tree and self._for_kernel(tree)
        return content

    def _for_kernel(self, tree: Tree) -> Tree | None:
        if len(tree) > self._max_nodes:
            return None
        return concealed(tree) if self._conceals else tree

    def _complete(self, readings: list[Reading]) -> list[Reading]:
        if records := [own.view for own in readings if type(own.view) is Record]:
            self._finish(records)
            readings = [
                Reading(own.view, own.id, own.view.text, own.view)
                if type(own.view) is Record
                else own
                for own in readings
            ]
        if self._encoder is not None:
            for start in range(0, len(readings), _BATCH):
                self._add_vectors([own.view for own in readings[start : start + _BATCH]])
        return readings

    def _finish(self, records: list[Record]) -> None:
        parses = {}
        if self._parser is not None:
            texts = list({text: None for record in records for _, text in record.unparsed})
            parsed = self._parser.transform_many([{"text": text} for text in texts])
            parses = {text: x["parse"] for text, x in zip(texts, parsed, strict=True)}
        for record in records:
            own = {name: parses[text] for name, text in record.unparsed if text in parses}
            tree = (self._layout or _ALL_FIELDS).finish(record, own)
            record.extras["tree"] = tree and self._for_kernel(tree)
            record.close()

    def _add_vectors(self, contents: list[Content]) -> None:
        layout = self._layout or _ALL_FIELDS
        texts = [own.texts if isinstance(own, Record) else [own.words] for own in contents]
        texts = [list(map(plain, own)) for own in texts] if self._fold else texts
        keys = [
            _digest(own.fields) if isinstance(own, Record) else digest_of(own.words)
            for own in contents
        ]
        with self._lock:
            found = {key: self._vectors[key] for key in keys if key in self._vectors}
        missing = {
            key: (content, own)
            for key, content, own in zip(keys, contents, texts, strict=True)
            if key not in found and len(content.spans) and any(own)
        }
        distinct = list({text: None for _, own in missing.values() for text in own})
        encoded = dict(zip(distinct, self._encoded(distinct), strict=True))
        for key, (content, own) in missing.items():
            found[key] = layout.vectors(content, [encoded[text] for text in own], self._encoder)
        with self._lock:
            self._vectors.update(found)
            while len(self._vectors) > _REMEMBERED:
                self._vectors.popitem(last=False)
        for content, key in zip(contents, keys, strict=True):
            content.extras |= found.get(key) or dict.fromkeys(layout.VECTORS)

    def _encoded(self, texts: list[str]) -> list[Encoded]:
        if not texts:
            return []
        if isinstance(self._encoder, SentenceEncoder):
            return [Encoded(unit(own), tokens) for own, tokens in self._encoder.read(texts)]
        vectors = SentenceVectors(self._encoder, on="text", batch_size=32).transform_many(texts)
        return [Encoded(x["vector"].astype(np.float32), None) for x in vectors]

    def size(self, reading: Reading) -> int:
        return (reading.record or reading.view).size

    def identify(self, x: Any) -> Identity:
        layout = self._layout_for(x)
        try:
            return identity_of(x) if layout is None else _identity(id_of(x), layout.fields_of(x))
        except InputError:
            return identity_of(x)

    def identity(self, reading: Reading) -> Identity:
        if reading.record is not None:
            return _identity(reading.id, reading.record.fields)
        content: Content = reading.view
        rest = content.tree if content.numbers is None else content.numbers.packed()
        text = digest_of_words(reading.text or content.text)
        return Identity(reading.id, text, None if rest is None else digest_of(rest))

    def identities(self, reading: Reading) -> list[Identity]:
        if reading.record is not None:
            return [self.identity(reading)]
        return [self.identity(reading), Identity(rest=reading.view.fingerprint())]


def _is_whole_tree(value: Any) -> bool:
    return is_tree(value) and not (isinstance(value, str) and value.count("(") < 2)


def _identity(id: str | int | None, fields: Fields) -> Identity:
    text = fields.get("text")
    return Identity(id, digest_of_words(text) if isinstance(text, str) else None, _digest(fields))


def _digest(fields: Fields) -> bytes:
    return digest_of(
        tuple((name, v.tobytes() if isinstance(v, np.ndarray) else v) for name, v in fields.items())
    )
