"""Bytes from a path, an open file or standard input, decompressed as their content demands."""

from __future__ import annotations

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

from online_tk.utils.compression import CHUNK, DAMAGE, decompressed
from online_tk.utils.errors import InputError, brief

Source = str | os.PathLike[str] | IO[Any]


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


@contextlib.contextmanager
def opened(source: Source) -> Iterator[IO[Any]]:
    """A path is opened, and then closed. Anything else is left open."""
    if source == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed")
        yield getattr(sys.stdin, "buffer", sys.stdin)
    elif isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:
            yield file
    else:
        yield source


def chunks(source: Source) -> Iterator[bytes]:
    """The content of `source`, in pieces that are handed on as soon as they arrive."""
    name = name_of(source)
    with opened(source) as file:
        yield from decompressed(pieces(file, name), name)


def pieces(file: Any, name: str) -> Iterator[bytes]:
    """The bytes of an open file as they are, and text as UTF-8."""
    # A buffered `read` would wait for a pipe to fill the whole chunk.
    read = getattr(file, "read1", None) or getattr(file, "readline", None) or file.read
    try:
        while piece := read(CHUNK):
            yield piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else piece
    except UnicodeError as error:
        raise InputError(f"{name}: {error}; open it with the right encoding") from None
    except DAMAGE as error:  # From a file that the caller opened with gzip.open or the like.
        raise InputError(f"{name}: the compressed data is damaged ({error})") from None
