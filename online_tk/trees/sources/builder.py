"""What the readers of documents share: a tree's nodes in the making, words, and the limits."""

from __future__ import annotations

import codecs
import json
import re
import sys
from itertools import islice

from online_tk.trees import syntax
from online_tk.utils.errors import InputError, brief

MAX_DEPTH = 2_000
MAX_BYTES = 64 << 20
MAX_CODE_BYTES = 8 << 20
TOO_DEEP = f"the document is nested more than {MAX_DEPTH:,} deep, which is the limit"

# A tree's labels and arities, in preorder.
Nodes = tuple[list[str], list[int]]

_LONGEST_WORD = 64
_HAN = "\u3400-\u9fff"
_BETWEEN = r"\s\x00-/:-@\[-^`{-\xbf\u2000-\u206f\u3000-\u3004\u3008-\u3020\ud800-\udfff\ufeff"
_WORD = re.compile(rf"[{_HAN}]|[^{_BETWEEN}{_HAN}]++")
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


class Builder:
    """Collects nodes in document order, and stops as soon as a limit is passed."""

    def __init__(self) -> None:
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

        White space and punctuation separate words, and each Chinese character is one.
        """
        count = 0
        for count, word in enumerate(_WORD.finditer(text), 1):
            self.leaf(word[0][:_LONGEST_WORD])
            if count == limit:
                break
        return count

    def nodes(self) -> Nodes:
        return self._labels, self._arities


def check_source(source: object, what: str, limit: int = MAX_BYTES) -> None:
    if not isinstance(source, (str, bytes)):
        raise InputError(f"expected {what} as text or bytes, found {brief(source)}")
    if len(source) > limit:
        raise InputError(f"the document is larger than {limit >> 20} MiB, the limit for {what}")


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
