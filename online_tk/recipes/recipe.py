"""`Recipe`: what a command was asked for."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from online_tk.io.formats.base import Names, Options
from online_tk.streaming.labels import Labels
from online_tk.trees.sources.documents import KINDS, DocumentParser, changed
from online_tk.utils.errors import InputError

USUAL = ("text", "tree")  # What is read of a record if no text is named.
KERNEL = ("kernel", "on", "vectors", "wordnet", "center")
VIEW = ("view", "word", "tags", "no_punctuation")
LIMITS = ("max_depth", "max_nodes")
CLEANING = ("clean", "lowercase", "blank_inner", *LIMITS)
DOCUMENT = ("attributes", "text", "values", "identifiers", "language", "functions")
LABEL_MEANING = ("label_before", "positive", "literal_labels")


def _for_now() -> Any:
    """A field that is about one command's files or training, and is not saved with the model."""
    return field(default=None, metadata={"for_now": True})


@dataclass(frozen=True)
class Recipe:
    """Plain values, each named after its flag. None means that the flag was not given."""

    learner: str | None = None
    # The learner's own arguments. Only those given are here, since None is a value: no budget.
    arguments: Mapping[str, Any] = field(default_factory=dict)

    kernel: str | None = None
    on: str | None = None
    wordnet: str | None = None
    encoder_weights: str | None = None
    # A model's parts know where they are, and these say where to look if they have moved.
    vectors: str | None = _for_now()
    center: str | None = _for_now()
    encoder: str | None = _for_now()
    parser: str | None = _for_now()

    view: tuple[str, ...] | None = None
    word: str | None = None
    tags: str | None = None
    no_punctuation: bool | None = None
    clean: bool | None = None
    lowercase: bool | None = None
    blank_inner: bool | None = None
    max_depth: int | None = None
    max_nodes: int | None = None

    document: str | None = None
    document_from: str | None = None
    language: str | None = None
    functions: bool | None = None
    attributes: bool | None = None
    text: bool | None = None
    values: bool | None = None
    identifiers: bool | None = None

    label_before: str | None = None
    positive: tuple[str, ...] | None = None
    literal_labels: bool | None = None
    labels: tuple[str, ...] | None = None
    label_from: Names = None
    text_from: Names = None
    field_from: Names = None
    group: str | None = None

    format: str | None = _for_now()
    encoding: str | None = _for_now()
    columns: tuple[str, ...] | None = _for_now()
    label_separator: str | None = _for_now()

    shuffle: bool | None = _for_now()
    holdout: float | None = _for_now()
    epochs: int | None = _for_now()
    batch: bool | None = _for_now()
    tolerance: float | None = _for_now()
    scheduler: str | None = _for_now()
    threads: int | None = _for_now()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Recipe:
        """The recipe of those values that have a field's name."""
        own = {name: _frozen(value) for name, value in values.items() if name in _FIELDS}
        return cls(**own)

    def asked(self) -> dict[str, Any]:
        """The fields that were given."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def first_given(self, names: Iterable[str]) -> str | None:
        """The flag of the first of these fields that was given."""
        return next((flag(name) for name in names if getattr(self, name) is not None), None)

    def saved(self) -> dict[str, Any]:
        """What a model file keeps of it."""
        kept = {name: getattr(self, name) for name, f in _FIELDS.items() if not f.metadata}
        return kept | {"arguments": dict(self.arguments)}

    def over(self, saved: Mapping[str, Any]) -> Recipe:
        """This recipe, with what it leaves open taken from a saved one."""
        values = {**saved, **self.asked()}
        values["arguments"] = {**saved.get("arguments", {}), **self.arguments}
        if values.get("labels") == ("any",):
            del values["labels"]
        return Recipe.of(values)

    @property
    def seed(self) -> int:
        return self.arguments.get("seed") or 0

    @property
    def document_kind(self) -> str | None:
        return self.document or (self.format if self.format in KINDS else None)

    @property
    def record_format(self) -> str | None:
        """The format of a feed, where a kind of document can only mean what the records carry."""
        return None if self.format in KINDS else self.format

    def fields(self) -> Sequence[str] | None:
        """The learner's argument of that name, if more than one text is to be read."""
        texts, fields = self.text_from or (), self.field_from or ()
        if "spans" in self.arguments:
            return fields or None
        if "pair" in self.arguments or len(texts) > 1:
            return (*texts, *fields) or None
        return tuple(dict.fromkeys([*(texts or USUAL), *fields])) if fields else None

    def labelling(self) -> Labels:
        allowed = None if self.labels is None else list(self.labels)
        return Labels(self.label_before, self.positive, self.literal_labels, allowed)

    def documents(self, saved: DocumentParser | None = None) -> DocumentParser | None:
        """The parser of documents that is asked for, if any, on top of a model's own."""
        asked = {name: getattr(self, name) for name in DOCUMENT}
        asked |= {"format": self.document_kind, "on": self.document_from}
        asked = {name: value for name, value in asked.items() if value is not None}
        if saved is not None:
            return changed(saved, **asked)
        if "language" in asked:
            asked.setdefault("format", "code")
        if "on" in asked and "format" not in asked:
            raise InputError(f"--document-from needs --document, one of {', '.join(KINDS)}")
        return DocumentParser(**asked) if asked else None

    def options(self, **changes: Any) -> Options:
        """The reader's options. A dependency parse stays one, unless `changes` has a `view`."""
        chosen: dict[str, Any] = {
            "label": self.labelling() or None,
            "label_from": self.label_from,
            "label_separator": self.label_separator,
            "text_from": self.text_from,
            "fields": self.field_from,
            "group": self.group,
            "literal": bool(self.literal_labels),
            "columns": self.columns,
            "view": None,
        }
        if "documents" not in changes:
            chosen["documents"] = self.documents()
        return Options(**chosen | changes)


_FIELDS = {own.name: own for own in dataclasses.fields(Recipe)}


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return MappingProxyType({name: _frozen(item) for name, item in value.items()})
    return tuple(value) if isinstance(value, list) else value


def flag(name: str, value: object = None) -> str:
    """How a field, or a learner's argument, is spelled on the command line."""
    usual = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
    return {"C": "-C", "field_from": "--field"}.get(name, usual)
