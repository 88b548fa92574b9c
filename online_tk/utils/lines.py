"""Cutting bytes into decoded lines, each with its number and the offset just after it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

MAX_LINE = 8 << 20
TOO_LONG = f"the line is longer than {MAX_LINE >> 20} MiB, the limit"

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_UNMARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_LONE_RETURN = re.compile(rb"[^\\]\r[^\r\0]")


class Line(NamedTuple):
    text: str
    ending: str
    number: int
    offset: int
    fault: str | None = None
    column: int = 0  # Of the fault, from 0.
    cut: bool = False  # The line is too long, and `offset` is in the middle of it.


def check_encoding(encoding: str) -> str:
    try:
        "\n".encode(encoding)
        b"\n\0\0\0".decode(encoding, "replace")
        name = codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise InputError(f"there is no text encoding called {brief(encoding)}") from None
    return _UNMARKED.get(name, name)


class Splitter:
    """Takes bytes in pieces of any size, and gives each line as soon as it is whole.

    Lines are cut before they are decoded, because a feed resumes at the offset of a byte, which
    `io.TextIOWrapper` does not tell.
    """

    def __init__(
        self,
        encoding: str | None = None,
        *,
        newline: str = "\n",
        number: int = 0,
        offset: int = 0,
        cut: bool = False,
        composes: bool = True,
    ) -> None:
        self._composes = composes  # Whether the text is put in form NFC.
        self.encoding = check_encoding(encoding or "utf-8")
        self.newline = newline
        self.number = number
        self.offset = offset
        self.cut = cut
        self._buffer = bytearray()
        self._searched = 0  # No line ends before this place in the buffer.

    def lines(self, pieces: Iterable[bytes]) -> Iterator[Line]:
        """All the lines of an input."""
        for piece in pieces:
            yield from self.feed(piece)
        yield from self.feed(b"", last=True)

    def feed(self, data: bytes, *, last: bool = False) -> Iterator[Line]:
        buffer = self._buffer
        buffer += data
        if not self.offset and not self._settle(last):
            return
        newline = self.newline.encode(self.encoding)
        width = len(newline)
        while buffer:
            end = buffer.find(newline, self._searched)
            if end > 0 and end % width:  # Halves of two wide characters.
                self._searched = end + 1
                continue
            size = end + width if end >= 0 else len(buffer)
            if end < 0 and not last:
                size -= size % width
                if size <= MAX_LINE and not self.cut:
                    self._searched = size
                    return
            raw = buffer[:size]
            del buffer[:size]
            self._searched = 0
            self.offset += size
            was_cut = self.cut
            self.cut = end < 0 and not last
            if not was_cut:
                self.number += 1
                yield self._decode(raw)
            if self.cut:
                return

    def _settle(self, last: bool) -> bool:
        """Let the first bytes decide the encoding and the line ending, if there are enough."""
        head = bytes(self._buffer[:4])
        if not last and any(len(head) < len(mark) and mark.startswith(head) for mark in _MARKS):
            return False
        self.encoding = next((e for m, e in _MARKS.items() if head.startswith(m)), self.encoding)
        start = self._buffer[: 1 << 16]
        if b"\n" not in start and b"\0" not in start and _LONE_RETURN.search(start):
            self.newline = "\r"
            self._searched = 0
        return True

    def _decode(self, raw: bytearray) -> Line:
        fault = None
        column = 0
        if len(raw) > MAX_LINE:
            fault = TOO_LONG
            raw = raw[:1000]
        try:
            text = raw.decode(self.encoding)
        except UnicodeDecodeError as error:
            text = raw.decode(self.encoding, "replace")
            column = len(raw[: error.start].decode(self.encoding, "replace"))
            fault = fault or (
                f"byte 0x{raw[error.start]:02X} is not valid {self.encoding}: "
                "give the encoding option, such as latin-1 or cp1252"
            )
        if not fault and "\0" in text:
            column = text.index("\0")
            fault = "a NUL character: if this is text, give the encoding option, such as utf-16"
        body = text.rstrip("\r\n")
        ending = text[len(body) :]
        if not body.isascii():
            body = (nfc if self._composes else str)(body.lstrip("\ufeff"))
        if not ending:
            body = body.removesuffix("\x1a")  # DOS marks the end of a file.
        return Line(body, ending, self.number, self.offset, fault, column, self.cut)
