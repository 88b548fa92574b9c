"""Undoing gzip, bz2 and xz, piece by piece as the bytes arrive.

This uses the standard library's decompressors and not its file classes: `BZ2File` and `LZMAFile`
take a damaged second member for the end of the file, and the latter has no limit on memory.
"""

from __future__ import annotations

import bz2
import contextlib
import functools
import itertools
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Protocol

from online_tk.utils.errors import InputError

CHUNK = 1 << 16
# A compressed file may give this many bytes, and MAX_EXPANSION more for each byte of its own.
FREE_BYTES = 16 << 20
MAX_EXPANSION = 250
ENDINGS = (".gz", ".bz2", ".xz")


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


# "BZh" could start a line of text, so the tag of the first block is part of the signature.
_BZ2 = [b"BZh%d%s" % (level, tag) for level in range(1, 10) for tag in (b"1AY&SY", b"\x17rE8P\x90")]
_CODECS: dict[bytes, Callable[[], _Decompressor]] = {
    b"\x1f\x8b": functools.partial(zlib.decompressobj, wbits=31),
    b"\xfd7zXZ\x00": functools.partial(lzma.LZMADecompressor, memlimit=256 << 20),
    **dict.fromkeys(_BZ2, bz2.BZ2Decompressor),
}
ZIP = b"PK\x03\x04"
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
PARQUET = b"PAR1\x15"  # The last byte starts the first page, and tells it from a line of text.
_CONVERT = "which is not lines of text: online-tk convert can rewrite it"
_ARCHIVES = {
    ZIP: f"a zip archive or a workbook, {_CONVERT}",
    OLD_WORKBOOK: f"a workbook, {_CONVERT}",
    PARQUET: f"Parquet, {_CONVERT}",
    b"\x28\xb5\x2f\xfd": "a zstd file: unpack it",
    b"ARROW1\0": "an Arrow or Feather file: save it as Parquet",
    b"SQLite format 3\0": "a SQLite database: export a table as CSV",
}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError)


def is_compressed(start: bytes) -> bool:
    """Whether a file that starts with these 16 bytes is compressed, or an archive."""
    return start.startswith((*_CODECS, *_ARCHIVES))


def content_of(file: IO[bytes], name: str) -> Iterator[bytes]:
    """The rest of an open file, decompressed if need be."""
    return decompressed(iter(functools.partial(file.read, CHUNK), b""), name)


def decompressed(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Undo gzip, bz2 or xz, if the first bytes show one of them."""
    rest = iter(pieces)
    head = b""
    for piece in rest:
        head += piece
        if not any(len(head) < len(magic) and magic.startswith(head) for magic in _CODECS):
            break
    for magic, kind in _ARCHIVES.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {kind}")
    codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
    if codec is None:
        yield from itertools.chain([head], rest)
        return
    # A dry run of the first piece refuses a bomb before its millions of lines are looked at.
    with contextlib.suppress(OSError, *DAMAGE):
        for _ in _expand([head], codec, name):
            pass
    try:
        yield from _expand(itertools.chain([head], rest), codec, name)
    except EOFError:
        raise InputError(f"{name}: the compressed data is cut short") from None
    except (OSError, *DAMAGE) as error:
        if getattr(error, "errno", None):  # The disk failed. bz2's own OSError has no number.
            raise
        raise InputError(f"{name}: the compressed data is damaged ({error})") from None


def check_expansion(name: str, stored: int, expanded: int) -> None:
    if expanded > FREE_BYTES + MAX_EXPANSION * stored:
        raise InputError(
            f"{name} expands more than {MAX_EXPANSION} times, which is the limit: "
            "if you trust it, save it uncompressed"
        )


def _expand(
    pieces: Iterable[bytes], codec: Callable[[], _Decompressor], name: str
) -> Iterator[bytes]:
    """Decompress one member after another. Zeros between them are padding."""
    stored = expanded = 0
    member = None
    for data in pieces:
        stored += len(data)
        while member is not None or (data := data.lstrip(b"\0")):
            member = member or codec()
            output = member.decompress(data, CHUNK)
            expanded += len(output)
            check_expansion(name, stored, expanded)
            yield output
            if member.eof:
                data = member.unused_data
                member = None
                continue
            data = getattr(member, "unconsumed_tail", b"")  # Only zlib hands its input back.
            if not data and not output:
                break
    if member is not None:
        raise EOFError
