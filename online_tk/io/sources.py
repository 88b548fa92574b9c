"""Bytes from a path, an open file or standard input, decompressed as their content demands."""

from __future__ import annotations

import bz2
import io
import itertools
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from online_tk.errors import InputError, brief

Source = str | os.PathLike[str] | IO[Any]

CHUNK = 1 << 16
# A compressed file may give this many bytes, and MAX_EXPANSION more for each byte of its own.
FREE_BYTES = 16 << 20
MAX_EXPANSION = 250

_BZ2 = [b"BZh%d%s" % (level, tag) for level in range(1, 10) for tag in (b"1AY&SY", b"\x17rE8P\x90")]
_CODECS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: zlib.decompressobj(wbits=31),
    b"\xfd7zXZ\x00": lambda: lzma.LZMADecompressor(memlimit=256 << 20),
    **dict.fromkeys(_BZ2, bz2.BZ2Decompressor),
}
_ARCHIVES = {b"PK\x03\x04": "a zip archive or a workbook", b"\x28\xb5\x2f\xfd": "a zstd file"}


def is_path(source: object) -> bool:
    return isinstance(source, (str, os.PathLike)) and source != "-"


def name_of(source: Source) -> str:
    """What messages call a source."""
    if source == "-":
        return "standard input"
    name = source if is_path(source) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, (str, bytes, os.PathLike)) else "the stream"


def split_name(name: str) -> tuple[str, str]:
    """A file's name without folder or endings, and the lower-case ending that tells its format."""
    stem, ending = os.path.splitext(re.sub(r"(?i)\.(gz|bz2|xz)$", "", os.path.basename(name)))
    return stem, ending.lower()


def check_source(source: Any) -> None:
    if is_path(source):
        os.stat(source)
    elif not isinstance(source, str) and not hasattr(source, "read"):
        raise InputError(f'expected a path, an open file or "-", found {brief(source)}')


def is_decoded(source: Source) -> bool:
    """Whether `source` gives text, which `chunks` passes on as UTF-8."""
    if source == "-":
        return not hasattr(sys.stdin, "buffer")
    return isinstance(source, io.TextIOBase) or hasattr(source, "encoding")


def chunks(source: Source) -> Iterator[bytes]:
    """The content of `source`, in pieces that are handed on as soon as they arrive."""
    name = name_of(source)
    if source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    if isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:
            yield from decompressed(_pieces(file, name), name)
    else:
        yield from decompressed(_pieces(source, name), name)


def _pieces(file: Any, name: str) -> Iterator[bytes]:
    # A buffered `read` would wait for a pipe to fill the whole chunk.
    read = getattr(file, "read1", None) or getattr(file, "readline", None) or file.read
    try:
        while piece := read(CHUNK):
            yield piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else piece
    except UnicodeError as error:
        raise InputError(f"{name}: {error}; open it with the right encoding") from None
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{name}: the compressed data is damaged ({error})") from None


def decompressed(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Undo gzip, bz2 or xz, if the first bytes show one of them."""
    rest, head = iter(pieces), b""
    for piece in rest:
        head += piece
        if not any(len(head) < len(magic) and magic.startswith(head) for magic in _CODECS):
            break
    for magic, kind in _ARCHIVES.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {kind}: unpack it, or save it as text")
    codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
    if codec is None:
        yield from itertools.chain([head], rest)
        return
    try:
        # A dry run of the first piece refuses a bomb before its millions of lines are looked at.
        for _ in _expand([head], codec, name):
            pass
    except (EOFError, OSError, zlib.error, lzma.LZMAError):
        pass
    try:
        yield from _expand(itertools.chain([head], rest), codec, name)
    except EOFError:
        raise InputError(f"{name}: the compressed data is cut short") from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{name}: the compressed data is damaged ({error})") from None


def _expand(pieces: Iterable[bytes], codec: Callable[[], Any], name: str) -> Iterator[bytes]:
    allowance, member = FREE_BYTES, None
    for data in pieces:
        allowance += MAX_EXPANSION * len(data)
        while member is not None or (data := data.lstrip(b"\0")):
            member = member or codec()
            output = member.decompress(data, CHUNK)
            allowance -= len(output)
            if allowance < 0:
                raise InputError(
                    f"{name} expands more than {MAX_EXPANSION} times, which is the limit: "
                    "if you trust it, decompress it first"
                )
            yield output
            if member.eof:
                data, member = member.unused_data, None
            elif not (data := getattr(member, "unconsumed_tail", b"")) and not output:
                break
    if member is not None:
        raise EOFError
