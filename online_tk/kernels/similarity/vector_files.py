"""Word vectors in the text formats of GloVe, word2vec and fastText."""

from __future__ import annotations

import array
import codecs
import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from online_tk.errors import InputError, brief
from online_tk.kernels.similarity.table import VectorTable, first_rows
from online_tk.kernels.similarity.words import unprefixed

_LONGEST_LINE = 1 << 20
_BLANKS = " \t\r\n"  # A word may hold any other white space.
_SIZES = re.compile(r"([0-9]{1,18})[ \t]+([0-9]{1,9})")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_vectors(path: Path, encoding: str | None) -> VectorTable:
    """Read lines of a word and its numbers, under an optional line `words dimensions`."""
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            start = stream.peek(4)[:4]
            if start == b"PK\x03\x04":
                raise InputError("this is a zip archive: unpack it, and name one file")
            marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
            with io.TextIOWrapper(stream, encoding or marked or "utf-8", "surrogateescape") as text:
                table = _parse(_lines(text))
    except (InputError, OSError, EOFError, LookupError, UnicodeError, zlib.error) as error:
        raise InputError(f"word vectors {str(path)!r}: {error}") from None
    table.name = str(path.resolve())
    return table


def _lines(text: io.TextIOBase) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"line {number} is longer than {_LONGEST_LINE:,} characters")
        if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
            raise InputError(
                f"line {number} is not {text.encoding} text: name the right `encoding`, or if "
                "this is word2vec's binary format, save the vectors as text"
            )
        if (line := line.lstrip("\ufeff").strip(_BLANKS)).strip(",;" + _BLANKS):
            yield number, line


def _parse(lines: Iterable[tuple[int, str]]) -> VectorTable:
    words: list[str] = []
    places: list[int] = []
    numbers = array.array("f")
    promised, size, separator = None, 0, ""
    for place, line in lines:
        if not size and (sizes := _SIZES.fullmatch(line)) and int(sizes[2]):
            promised, size = int(sizes[1]), int(sizes[2])
            continue
        separator = separator or _separator(line)
        fields = _fields(line, separator)
        if not words and separator != " " and _is_header(fields):
            continue
        size = size or _trailing_numbers(fields)
        try:
            if not 0 < size < len(fields) or _trailing_numbers(fields[:-size]):
                raise ValueError
            numbers.extend(map(float, fields[-size:]))
        except ValueError:
            wanted = f"{size} numbers" if size else "its numbers"
            raise InputError(
                f"line {place}: expected a word and {wanted}, "
                f"found {_trailing_numbers(fields)} numbers at the end of {brief(line)}"
            ) from None
        words.append(unprefixed(unicodedata.normalize("NFC", " ".join(fields[:-size]))))
        places.append(place)
    if not words:
        raise InputError("the file holds no vectors")
    if promised is not None and promised != len(words):
        raise InputError(f"the first line promises {promised} words, but there are {len(words)}")
    matrix = np.frombuffer(numbers, np.float32).reshape(len(words), size)
    finite = np.isfinite(matrix).all(axis=1)
    if not finite.all():
        raise InputError(f"line {places[int(finite.argmin())]}: a number is not a finite float32")
    return VectorTable(first_rows(words), matrix)


def _separator(line: str) -> str:
    """The separator that gives the first line the most numbers. " " stands for any blanks."""
    choices = " \t;,"
    if "\t" in line or re.search(" [-+.0-9]+,", line.partition(",")[0] + ","):
        choices = choices[:-1]  # The numbers began before the first comma.
    return max(choices, key=lambda separator: _trailing_numbers(_fields(line, separator)))


def _fields(line: str, separator: str) -> list[str]:
    """The word, or its pieces, and then the numbers with their decimal commas made points."""
    if separator == " ":
        cells = list(filter(None, line.replace("\t", " ").split(" ")))
    else:
        try:
            cells = next(csv.reader([line.rstrip(separator)], delimiter=separator))
        except csv.Error:
            return [line]
    if "," in line:
        cells[1:] = [cell.replace(",", ".") if cell[-1:].isdigit() else cell for cell in cells[1:]]
    return [cells[0].strip(_BLANKS), *cells[1:]]


def _is_header(fields: list[str]) -> bool:
    """Whether these are column names as pandas writes them, which would pass for a vector."""
    numbering = [str(column) for column in range(len(fields) - 1)]
    return fields[0].lower() in ("", "word") and len(fields) > 2 and fields[1:] == numbering


def _trailing_numbers(fields: list[str]) -> int:
    """How many numbers end the line. The first field is the word, even if it is a number."""
    for count, field in enumerate(reversed(fields[1:])):
        try:
            float(field)
        except ValueError:
            return count
    return max(len(fields) - 1, 0)
