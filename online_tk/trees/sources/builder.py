"""What the readers of documents share: a tree's nodes in the making, words, and the limits."""

from __future__ import annotations

import codecs
import functools
import json
import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice

import webencodings

from online_tk.trees import syntax
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import plain

# Raised when a document starts to give another tree. A saved parser keeps the edition that it had.
EDITION = 2
MAX_DEPTH = 2_000
MAX_BYTES = 64 << 20
MAX_CODE_BYTES = 8 << 20
MAX_ATTRIBUTES = 5_000
# An attribute's longer values are data, such as a drawing's path or an image in a URL.
_VALUE_WORDS = 20
TOO_DEEP = f"the document is nested more than {MAX_DEPTH:,} deep, which is the limit"

# A tree's labels and arities, in preorder.
Nodes = tuple[list[str], list[int]]

LONGEST_WORD = 64
_HAN = "\u3400-\u9fff"
_BETWEEN = r"\s\x00-/:-@\[-^`{-\xbf\u2000-\u206f\u3000-\u3004\u3008-\u3020\ud800-\udfff\ufeff"
# Enough for ASCII. The first edition uses it for all text.
_SIMPLE_WORD = re.compile(rf"[{_HAN}]|[^{_BETWEEN}{_HAN}]++")
_TOKEN = re.compile(r"\w++|\S")


class DocumentError(InputError):
    """A fault at a known place in a document. Lines and columns count from 1."""

    def __init__(self, cause: str, line: int, column: int) -> None:
        super().__init__(f"line {line}, column {column}: {cause}")
        self.cause = cause
        self.line = line
        self.column = column

    def __reduce__(self) -> tuple[type, tuple[str, int, int]]:
        return DocumentError, (self.cause, self.line, self.column)


@dataclass(eq=False, repr=False)
class Builder:
    """Collects nodes in document order, and stops as soon as a limit is passed.

    Its options are those of `DocumentParser`.
    """

    attributes: bool = True
    values: bool = True
    text: bool = True
    identifiers: bool = True
    edition: int = EDITION

    def __post_init__(self) -> None:
        self._labels: list[str] = []
        self._arities: list[int] = []
        self._open: list[int] = []

    def open(self, label: str) -> None:
        """Add a node, which takes the nodes that follow as children until it is closed."""
        if len(self._open) == MAX_DEPTH:
            raise InputError(TOO_DEEP)
        self.leaf(label)
        self._open.append(len(self._labels) - 1)

    def close(self) -> None:
        self._open.pop()

    def leaf(self, label: str) -> None:
        if self._open:
            self._arities[self._open[-1]] += 1
        self._labels.append(sys.intern(syntax.normalize(label)))
        self._arities.append(0)
        if len(self._labels) > syntax.MAX_TREE:
            raise InputError(syntax.TREE_TOO_LARGE)

    def words(self, text: str, limit: int | None = None) -> int:
        """Add a leaf for each word of a text, or for the first few, and count them.

        White space and punctuation separate words. Each Chinese character is one, and so is each
        symbol beyond ASCII, such as an emoji.
        """
        words = _SIMPLE_WORD.finditer(text) if self.edition == 1 else words_in(plain(text))
        count = 0
        for count, word in enumerate(words, 1):
            self.leaf(word[0][:LONGEST_WORD])
            if count == limit:
                break
        return count

    def phrase(self, label: str, text: str, limit: int | None = None) -> None:
        """Add a node over the words of a text."""
        self.open(label)
        self.words(text, limit)
        self.close()

    def start(self, tag: str, attributes: Mapping[str, str | None]) -> None:
        """Open an element, with `(@name words of the value)` for each attribute, sorted by name."""
        self.open(tag)
        if self.attributes:
            check_attributes(len(attributes))
            for name, value in sorted(attributes.items()):
                self.phrase(f"@{name}", (self.values and value) or "", _VALUE_WORDS)

    def end(self) -> None:
        self.close()

    def add_text(self, text: str) -> None:
        if self.text:
            self.words(text)

    def nodes(self) -> Nodes:
        return self._labels, self._arities


def words_in(text: str) -> Iterator[re.Match[str]]:
    return (_SIMPLE_WORD if text.isascii() else _word_pattern()).finditer(text)


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    marks, between = "", r"\s\x00-\x9f\ud800-\udfff"
    for character in map(chr, chain(range(0xA0, 0xD800), range(0xF900, 0x1F400))):
        category = unicodedata.category(character)
        if category[0] == "M":
            marks += character
        elif category[0] == "P" or category in ("Sk", "Cf"):
            between += character
    han = f"{_HAN}\U00020000-\U0003ffff"
    flag = "[\U0001f1e6-\U0001f1ff]{2}"
    word = rf"(?:[^\W{han}]++|(?=[^\x00-\x7f])[{marks}])++"
    return re.compile(rf"{word}|{flag}|(?=[^\x00-\x7f])[^{between}]")


def check_source(source: object, what: str, limit: int = MAX_BYTES) -> None:
    if not isinstance(source, (str, bytes)):
        raise InputError(f"expected {what} as text or bytes, found {brief(source)}")
    if len(source) > limit:
        raise InputError(f"the document is larger than {limit >> 20} MiB, the limit for {what}")


def check_attributes(count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise InputError(f"an element has more than {MAX_ATTRIBUTES:,} attributes, the limit")


def check_code(source: object) -> None:
    """A parser takes hundreds of bytes for each token, before any limit on nodes applies."""
    check_source(source, "source code", MAX_CODE_BYTES)
    if isinstance(source, (str, bytes)) and len(source) > syntax.MAX_TREE:
        text = source if isinstance(source, str) else source.decode("latin-1")
        if next(islice(_TOKEN.finditer(text), syntax.MAX_TREE, None), None):
            raise InputError(f"the code has more than {syntax.MAX_TREE:,} tokens, the limit")


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte-order mark shows, if there is one."""
    marks = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
    return json.detect_encoding(data) if data.startswith(marks) else None


def web_encoding(label: str) -> str | None:
    """Python's name for what the Encoding Standard means by a label that a document declares."""
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name == "replacement":
        return None
    if encoding.name.startswith("utf-16"):  # The label was read in single bytes, so it is wrong.
        return "utf-8"
    wider = {"gbk": "gb18030", "x-user-defined": "cp1252"}
    return wider.get(encoding.name, encoding.codec_info.name)


def decoded(source: str | bytes, encoding: str | None = None) -> str:
    """The text of a document. A byte-order mark overrules `encoding`, whose default is UTF-8."""
    if isinstance(source, str):
        return source.removeprefix("\ufeff")
    encoding = marked_encoding(source) or encoding or "utf-8"
    try:
        return source.decode(encoding)
    except UnicodeDecodeError as error:
        raise DocumentError(
            f"byte 0x{source[error.start]:02X} is not valid {encoding}: "
            "give the encoding option, such as latin-1 or cp1252",
            source.count(b"\n", 0, error.start) + 1,
            error.start - source.rfind(b"\n", 0, error.start),
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"there is no text encoding called {brief(encoding)}") from None
