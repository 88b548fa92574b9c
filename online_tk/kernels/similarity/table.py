"""A table of word vectors: from a dict or an array, a text file, or a spaCy model."""

from __future__ import annotations

import array
import contextlib
import csv
import functools
import hashlib
import importlib.util
import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.kernels.similarity.words import checked_word, lemma, unprefixed
from online_tk.utils.compression import content_of
from online_tk.utils.errors import InputError, brief, check_list, require
from online_tk.utils.lines import TOO_LONG, Line, Splitter

Singles = NDArray[np.float32]


@dataclass(eq=False, repr=False)
class VectorTable:
    """Vectors as they were given, never changed. Several words may share a row.

    `rows` is keyed by the word, or by `key(word)` if there is a `key`. `name` is the file or the
    spaCy model from which the table can be read again.
    """

    rows: dict[Any, int]
    matrix: Singles
    name: str | None = None
    key: Callable[[str], int] | None = None

    def find(self, label: str) -> int:
        """The row of `lemma::p`, or else of the lemma as written, in lower case or capitalised."""
        rows = self.rows
        if self.key is None and (row := rows.get(unprefixed(label))) is not None:
            return row
        word = lemma(label)
        for form in (word, word.lower(), word.capitalize()):
            if (row := rows.get(form if self.key is None else self.key(form))) is not None:
                return row
        return -1

    @functools.cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the words and the numbers, which a file's layout does not affect."""
        digest = hashlib.sha256(ascii(self.matrix.shape).encode())
        if self.key is None:
            digest.update(json.dumps(sorted(self.rows.items())).encode())
        else:
            keys = np.fromiter(self.rows, "<u8")
            rows = np.fromiter(self.rows.values(), "<i8")
            order = keys.argsort()
            digest.update(keys[order].tobytes() + rows[order].tobytes())
        digest.update(self.matrix.astype("<f4", copy=False).data)
        return digest.hexdigest()


def table_of(words: Iterable[Any], vectors: Any) -> VectorTable:
    """Check and copy words with their vectors. The first vector of a repeated word counts."""
    words = [unprefixed(checked_word(word)) for word in check_list("words", words, "words")]
    if not words:
        raise InputError("the table of word vectors is empty")
    try:
        matrix = _singles(vectors)
    except (TypeError, ValueError, OverflowError):
        raise InputError(_first_fault(words, vectors)) from None
    if matrix.ndim != 2 or len(matrix) != len(words) or not matrix.shape[1]:
        raise InputError(
            f"expected a vector for each of {len(words)} words, found the shape {matrix.shape}"
        )
    finite = np.isfinite(matrix).all(axis=1)
    if not finite.all():
        word = words[int(finite.argmin())]
        raise InputError(f"the vector of {brief(word)} has a number that is not a finite float32")
    return VectorTable(first_rows(words), matrix)


def first_rows(words: Iterable[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        rows.setdefault(word, row)
    return rows


def _singles(values: Any) -> Singles:
    with np.errstate(over="ignore"):
        return np.array(values, np.float32, order="C")


def _first_fault(words: list[str], vectors: Any) -> str:
    shapes = []
    for word, vector in zip(words, vectors if isinstance(vectors, Iterable) else (), strict=False):
        try:
            shapes.append(_singles(vector).shape)
        except (TypeError, ValueError, OverflowError):
            return f"the vector of {brief(word)} must be a list of numbers, not {brief(vector)}"
        if shapes[-1] != shapes[0]:
            return (
                f"the vector of {brief(word)} has the shape {shapes[-1]}, "
                f"but that of {brief(words[0])} has {shapes[0]}"
            )
    return f"expected an array of numbers with a row for each word, found {brief(vectors)}"


_LONGEST_LINE = 1 << 20
_BLANKS = " \t\r\n"  # A word may hold any other white space.
_SIZES = re.compile(r"([0-9]{1,18})[ \t]+([0-9]{1,9})")
_UNDECODED = "\ufffd"
_ADVICE = "use a model that has a table of them, such as en_core_web_lg"

log = logging.getLogger("online_tk.files")


def read_vectors(path: Path, encoding: str | None) -> VectorTable:
    """Read lines of a word and its numbers, under an optional line `words dimensions`."""
    name = f"word vectors {str(path)!r}"
    try:
        with path.open("rb") as file:
            faulty, words, matrix = _parse(Splitter(encoding).lines(content_of(file, "the file")))
        odd = _undecoded(faulty, words)
    except (InputError, OSError) as error:
        raise InputError(f"{name}: {error}") from None
    if odd:
        log.warning(
            f"{name}: {len(odd):,} word(s) cannot be decoded and will match nothing, the first on "
            f"line {odd[0]}. If the file is in another encoding, name it"
        )
    return VectorTable(first_rows(words), matrix, str(path.resolve()))


def _parse(lines: Iterable[Line]) -> tuple[dict[int, int], list[str], Singles]:
    """The number of each line that did not decode, by its row; each row's word; and the rows."""
    faulty: dict[int, int] = {}
    words: list[str] = []
    places: list[int] = []
    numbers = array.array("f")
    promised = None
    size = n_numbered = 0
    separator = ""
    for line in lines:
        text = _text_of(line)
        if not text.strip(",;" + _BLANKS):
            continue
        if not size and (sizes := _SIZES.fullmatch(text)) and int(sizes[2]):
            promised = int(sizes[1])
            size = int(sizes[2])
            continue
        separator = separator or _separator(text)
        fields = _fields(text, separator)
        if not words and separator != " " and _is_header(fields):
            continue
        if len(fields) == size and line.text[0] in _BLANKS:  # The word is itself white space.
            fields = ["", *_fields(f"_{separator}{text}", separator)[1:]]
        size = size or _trailing_numbers(fields)
        # Only a stated length tells the end of a phrase, as in "area 51", from a number too many.
        if _trailing_numbers(fields[:-size]):
            n_numbered += 1
            if promised is None or separator != " " or 1 < n_numbered == promised:
                raise _not_a_vector(fields, size, line)
        numbers.extend(_vector(fields, size, line))
        if line.fault:
            faulty[len(words)] = line.number
        words.append(unprefixed(" ".join(fields[:-size])))
        places.append(line.number)
    if not words:
        raise InputError("the file holds no vectors")
    if promised is not None and promised != len(words):
        raise InputError(f"the first line promises {promised} words, but there are {len(words)}")
    matrix = np.frombuffer(numbers, np.float32).reshape(len(words), size)
    finite = np.isfinite(matrix).all(axis=1)
    if not finite.all():
        raise InputError(f"line {places[int(finite.argmin())]}: a number is not a finite float32")
    return faulty, words, matrix


def _text_of(line: Line) -> str:
    if len(line.text) >= _LONGEST_LINE or line.fault == TOO_LONG:
        raise InputError(f"line {line.number} is longer than {_LONGEST_LINE:,} characters")
    if "\0" in line.text:
        raise _not_text(line.number)
    return line.text.strip(_BLANKS)


def _vector(fields: list[str], size: int, line: Line) -> list[float]:
    if 0 < size < len(fields):
        with contextlib.suppress(ValueError):
            return list(map(float, fields[-size:]))
    raise _not_a_vector(fields, size, line)


def _not_a_vector(fields: list[str], size: int, line: Line) -> InputError:
    if line.fault:
        return _not_text(line.number)
    wanted = f"{size} numbers" if size else "its numbers"
    return InputError(
        f"line {line.number}: expected a word and {wanted}, "
        f"found {_trailing_numbers(fields)} numbers at the end of {brief(line.text)}"
    )


def _undecoded(faulty: dict[int, int], words: list[str]) -> list[int]:
    """The lines of the words that did not decode, unless they show that the encoding is wrong.

    word2vec cuts a long word at a number of bytes, which may be in the middle of a character.
    """
    lines = list(faulty.values())
    are_cut = all(0 < words[row].find(_UNDECODED) == len(words[row]) - 1 for row in faulty)
    if len(lines) > 1 and not are_cut and 2 * len(lines) > sum(not w.isascii() for w in words):
        raise _not_text(lines[0])
    return lines


def _not_text(number: int) -> InputError:
    return InputError(
        f"line {number} cannot be decoded: name the right `encoding`, or if this is word2vec's "
        "binary format, save the vectors as text"
    )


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


def spacy_key(word: str) -> int:
    """The number under which spaCy files a word."""
    from spacy.strings import get_string_id

    return int(get_string_id(word.encode(errors="replace").decode()))


def installed_model(name: str) -> Path | None:
    """The folder of an installed package, found without importing it."""
    try:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
    except ValueError:
        return None
    folders = list(spec.submodule_search_locations or ()) if spec else []
    return Path(folders[0]) if folders else None


def read_model(folder: Path, name: str) -> VectorTable:
    """Read a model's own folder, or that of the package around it.

    Only the files of the vocabulary are read. That is quicker than loading the pipeline, and it
    runs none of the model's code, which matters when the name comes from a model file.
    """
    found = sorted(folder.glob("vocab/key2row")) or sorted(folder.glob("*/vocab/key2row"))
    if len(found) != 1:
        raise InputError(f"{name!r} is not the folder of one spaCy model with word vectors")
    vocab = found[0].parent
    require("spacy", "spacy")
    try:
        settings = vocab / "vectors.cfg"
        mode = json.loads(settings.read_bytes()).get("mode") if settings.exists() else None
        rows = dict(require("srsly", "spacy").read_msgpack(vocab / "key2row"))
        matrix = np.load(vocab / "vectors", allow_pickle=False)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"cannot read the vectors of {name!r}: {brief(error)}") from error
    return _checked(rows, matrix, mode, name)


def from_pipeline(model: Any) -> VectorTable:
    """Take the vectors of a loaded pipeline or of its `vocab`, without copying them."""
    vectors = getattr(model, "vocab", model).vectors
    path = getattr(model, "path", None)
    name = None if path is None else str(Path(path).resolve())
    matrix = vectors.data.get() if hasattr(vectors.data, "get") else vectors.data  # From a GPU.
    return _checked(dict(vectors.key2row), matrix, vectors.mode, name)


def _checked(rows: dict[int, int], matrix: Any, mode: str | None, name: str | None) -> VectorTable:
    model = "the spaCy model" if name is None else f"the spaCy model {name!r}"
    if mode == "floret":
        raise InputError(f"{model} builds its vectors from parts of words: {_ADVICE}")
    if not rows or not matrix.size:
        raise InputError(f"{model} has no word vectors: {_ADVICE}")
    if matrix.ndim != 2 or max(rows.values()) >= len(matrix):
        raise InputError(f"the vectors of {model} are damaged: some words have no row")
    return VectorTable(rows, np.ascontiguousarray(matrix, np.float32), name, spacy_key)


def table_from(source: Any, encoding: str | None) -> VectorTable:
    if isinstance(source, VectorTable):
        return source
    if isinstance(getattr(source, "table", None), VectorTable):  # Another similarity.
        return source.table
    if isinstance(source, Mapping):
        return table_of(source.keys(), list(source.values()))
    if isinstance(source, (tuple, list)) and len(source) == 2:
        return table_of(*source)
    if isinstance(source, (str, os.PathLike)):
        return _named_table(os.fspath(source), encoding)
    if hasattr(getattr(getattr(source, "vocab", source), "vectors", None), "key2row"):
        return from_pipeline(source)
    raise InputError(
        "word vectors come from a dict, a pair (words, array), a text file or a spaCy model, "
        f"not from {brief(source)}"
    )


def _named_table(name: str, encoding: str | None) -> VectorTable:
    path = Path(os.path.expanduser(name))
    if name and os.path.isdir(path):
        return read_model(path, str(path.resolve()))
    if name and os.path.exists(path):
        return read_vectors(path, encoding)
    if (folder := installed_model(name)) is not None:
        return read_model(folder, name)
    raise InputError(f"word vectors {name!r}: there is no such file or installed spaCy model")
