"""XML, through expat. No entity is expanded, and nothing is fetched."""

from __future__ import annotations

import json
import re
from typing import Any
from xml.parsers import expat

from online_tk.trees.sources.builder import (
    Builder,
    DocumentError,
    Nodes,
    check_source,
    decoded,
    web_encoding,
)
from online_tk.utils.errors import InputError, brief

MAX_ENTITY = 1_000_000
MAX_DECLARED_ATTRIBUTES = 1_000

_DECLARED = re.compile(rb"""\s*+<\?xml\s[^>]{0,200}?encoding\s*+=\s*+["']([-\w.]++)""")
_NOT_CP1252 = re.compile(rb"[\x81\x8d\x8f\x90\x9d]")
# Expat has no switch for the references in attributes. So before it sees them, those to any entity
# but the five of XML itself become plain text of the same length: `&name;` becomes `$name;`.
_REFERENCE = re.compile(r"&(?!(?:lt|gt|amp|quot|apos);|#)(?=[^\s&;<]++;)")
_DISARMED = re.compile(r"\$([^\s$;<]++);")


def parse(source: str | bytes, **options: Any) -> Nodes:
    check_source(source, "XML")
    return read_into(Builder(**options), _text_of(source))


def declared_label(data: bytes) -> str | None:
    """The encoding that the XML declaration names."""
    declared = _DECLARED.match(data)
    return declared[1].decode() if declared else None


def _text_of(source: str | bytes) -> str:
    if isinstance(source, str):
        return decoded(source)
    label = declared_label(source)
    if label is None:  # XML starts in ASCII as JSON does, so zeros show UTF-16 and UTF-32.
        return decoded(source, json.detect_encoding(source))
    encoding = web_encoding(label) or label
    if encoding == "cp1252" and _NOT_CP1252.search(source):
        encoding = "latin-1"
    return decoded(source, encoding)


def read_into(tree: Builder, document: str) -> Nodes:
    body = document.lstrip()
    reader = _Reader(tree)
    try:
        reader.parser.Parse(_REFERENCE.sub("$", body), True)
    except expat.ExpatError as error:
        cause = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
        skipped = document.count("\n", 0, len(document) - len(body))
        raise DocumentError(cause, error.lineno + skipped, error.offset + 1) from None
    except UnicodeEncodeError:
        raise InputError("the XML holds a lone surrogate: it was decoded wrongly") from None
    return tree.nodes()


class _Reader:
    """Turns expat's events into nodes. Names lose their prefixes, which each file may choose."""

    def __init__(self, tree: Builder) -> None:
        self._tree = tree
        self._pieces: list[str] = []
        self._entity_sizes: dict[str, int] = {}
        self._n_declared = 0
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.specified_attributes = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.EntityDeclHandler = self._declare
        self.parser.AttlistDeclHandler = self._declare_attribute
        self.parser.CharacterDataHandler = self._pieces.append

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._flush()
        own = {_local(k): v for k, v in attributes.items() if k.partition(":")[0] != "xmlns"}
        self._tree.start(_local(name), own)

    def _end(self, name: str) -> None:
        self._flush()
        self._tree.end()

    def _flush(self) -> None:
        if self._pieces:
            self._tree.add_text("".join(self._pieces))
            self._pieces.clear()

    def _declare(self, name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        """Refuse a bomb. It would be harmless here, but it is nobody's document."""
        inner = _DISARMED.findall(value or "")
        size = len(value or "") + sum(self._entity_sizes.get(other, 0) for other in inner)
        if size > MAX_ENTITY:
            raise DocumentError(
                f"the entity {brief(name)} stands for more than {MAX_ENTITY:,} characters, "
                "which is the limit: this looks like an entity bomb",
                self.parser.CurrentLineNumber,
                self.parser.CurrentColumnNumber + 1,
            )
        self._entity_sizes[name] = size

    def _declare_attribute(self, *_: object) -> None:
        """Expat goes through an element's declared attributes each time that it occurs."""
        self._n_declared += 1
        if self._n_declared > MAX_DECLARED_ATTRIBUTES:
            raise InputError(
                f"the DTD declares more than {MAX_DECLARED_ATTRIBUTES:,} attributes, the limit"
            )


def _local(name: str) -> str:
    return name.rpartition(":")[2] or name
