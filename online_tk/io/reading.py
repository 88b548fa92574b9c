"""`read`: the examples of a file or a folder, one at a time."""

from __future__ import annotations

import contextlib
import io
import os
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import IO, Any, NamedTuple

from online_tk.io import folders, json_array, sources
from online_tk.io.documents import whole_records
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record
from online_tk.io.spool import shuffled
from online_tk.io.typed_tables import parquet_records, workbook_records
from online_tk.trees.sources.documents import DocumentParser
from online_tk.utils.compression import OLD_WORKBOOK, PARQUET, ZIP, decompressed
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import check_encoding

Pair = tuple[dict[str, Any], Any]

_MARKS = {PARQUET: "parquet", ZIP: "excel", OLD_WORKBOOK: "excel"}
_BINARY = {"parquet": parquet_records, "excel": workbook_records}


def read(
    source: sources.Source | list[sources.Source],
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: Callable[[Any], Any] | None = None,
    label_from: str | Sequence[str] | None = None,
    multilabel: bool = False,
    label_separator: str | None = None,
    text_from: str | Sequence[str] | None = None,
    fields: str | Sequence[str] | None = None,
    spans: str | None = None,
    columns: Sequence[str] | None = None,
    view: Any = "grct",
    on_error: Callable[[str, InputError], object] | None = None,
    documents: DocumentParser | str | None = None,
    shuffle: bool | None = None,
) -> Iterator[Pair]:
    """Read `(x, y)` pairs lazily, in constant memory. `x` is a dict; `y` is None if there is none.

    Parameters
    ----------
    source
        A path, an open file, or `"-"` for standard input; plain, gzip, bz2 or xz. Or a
        folder, a pattern such as `"pages/**/*.html"`, or a list of any of these.
    format
        `"brackets"`, `"kelp"`, `"svmlight"`, `"conllu"`, `"conllx"`, `"jsonl"`, `"csv"`, `"tsv"`,
        `"fasttext"`, `"labelled"` (a label, a space and text), `"text"`, `"parquet"` or
        `"excel"`. By default it is known by its mark, its header or its ending. A file in
        `"mail"`, `"xml"`, `"html"`, `"json"`, `"python"` or `"code"` is one example, whose id is
        its path; these are known by the file's ending.
    encoding
        Needed only for a file that has no byte-order mark and is not UTF-8.
    label
        A function from a label as written to the one you want, such as `float`.
    label_from
        The column, JSON key or CoNLL comment that holds the label; `"@document"` for the id of a
        CoNLL document, `"@document:NAME"` for a comment at its start; `"@file"` for the file name;
        `"@folder"` for its folder; `"@root"` for the label of the tree's root, which becomes ROOT.
        Several columns give several labels: their values, or their names if they hold 1 and 0.
    multilabel
        Give `y` as `{label: True, ...}`. Labels are a list, KeLP's, fastText's, or between commas.
    label_separator
        What stands between the labels of one record, such as `"#"`.
    text_from
        The column or JSON key to give as `x["text"]`. A name may be a path, such as `"data.body"`.
        With several, `x` has just these and the id, each under the name that is given here.
    fields
        Further columns: texts, categories, numbers or trees. `x` is then as for several texts. To
        learn from them, give the same names to `Classifier(fields=...)`.
    spans
        The column that holds offsets into the text, which is then left just as it is written.
    columns
        The names of the columns of a table that has no header.
    view
        For CoNLL, the tree to give as `x["tree"]`: a view's name or a `trees.View`. With None,
        `x["parse"]` is the parse itself.
    on_error
        By default a bad record stops the reading. Given this function, it is skipped after a call
        of `on_error(raw text, error)`.
    documents
        A `trees.DocumentParser`, which says how documents become trees. In a file of records it
        finds a document in each. A format's name stands for the parser with its defaults.
    shuffle
        Give the examples in a fixed random order. Unless each is a file, all are read first.
        By default this is done for files that are labelled by their folder, and so sorted by class.

    Examples
    --------
    >>> import io
    >>> for x, y in read(io.StringIO("HUM\\t(S (WP Who) (VBD sang))\\n")):
    ...     print(y, x)
    HUM {'tree': Tree.parse('(S (WP Who) (VBD sang))')}
    """
    if on_error is not None and not callable(on_error):
        raise InputError(f"on_error must be a function or None, not {brief(on_error)}")
    if isinstance(documents, str):
        documents = DocumentParser(documents)
    options = Options(label, label_from, multilabel, text_from, columns, view, documents)
    options = options.changed(label_separator=label_separator, fields=fields, spans=spans)
    check_encoding(encoding or "utf-8")
    files = folders.files_of(source if isinstance(source, list) else [source], format, options)
    one_each = all(folders.is_one_example(file) for file in files)
    shuffle = folders.is_by_class(files) if shuffle is None else shuffle
    if shuffle and one_each:
        random.Random(0).shuffle(files)
    pairs = (pair for file in files for pair in _pairs(file, encoding, on_error))
    return shuffled(pairs, 0) if shuffle and not one_each else pairs


def records(
    source: sources.Source,
    *,
    format: str | None = None,
    encoding: str | None = None,
    options: Options | None = None,
) -> Iterator[Record]:
    """Every record of a source, the bad ones and the labels that come alone included."""
    files = folders.files_of([source], format, options or Options())
    return chain.from_iterable(records_of(file, encoding) for file in files)


def records_of(file: folders.File, encoding: str | None) -> Iterator[Record]:
    return chain.from_iterable(part.records for part in parts_of(file, encoding))


class Part(NamedTuple):
    """Records that can be had with no wait for input. Take them all before the next part."""

    records: Iterator[Record]
    end: float = 0  # About the `offset` at which the file ends, or 0 if that is not known.


def parts_of(file: folders.File, encoding: str | None) -> Iterator[Part]:
    """The records of a file of any kind, as they arrive."""
    if file.whole:
        yield Part(whole_records(file, encoding))
        return
    name = sources.name_of(file.source)
    encoding = None if sources.is_decoded(file.source) else encoding
    size = os.path.getsize(name) if sources.is_path(file.source) and os.path.isfile(name) else 0
    with sources.opened(file.source) as opened:
        pieces = sources.pieces(opened, name)
        head = next(pieces, b"")
        marked = next((format for mark, format in _MARKS.items() if head.startswith(mark)), None)
        pieces = chain([head], pieces)
        if (format := file.format or marked) in _BINARY:
            with _from_the_start(opened if size else None, pieces) as whole:
                yield Part(*_BINARY[marked or format](whole, name, file.options))
            return
        is_array, chunks = json_array.look_into(decompressed(pieces, name))
        reader: Reader | json_array.ArrayReader
        if is_array and format in (None, "jsonl"):
            reader = json_array.ArrayReader(name, encoding, file.options)
        else:
            is_finished = bool(size) or isinstance(opened, io.StringIO | io.BytesIO)
            reader = Reader(
                name,
                format=format,
                encoding=encoding,
                options=file.options,
                is_finished=is_finished,
            )
        expanded = 0
        for chunk in chunks:
            expanded += len(chunk)
            yield Part(reader.feed(chunk), size and expanded * size / opened.tell())
        yield Part(reader.finish(), size and expanded)


@contextlib.contextmanager
def _from_the_start(file: IO[bytes] | None, pieces: Iterator[bytes]) -> Iterator[IO[bytes]]:
    """The file, or else a copy of what came through a pipe, since these are read out of order."""
    with tempfile.TemporaryFile() if file is None else contextlib.nullcontext(file) as whole:
        if file is None:
            whole.writelines(pieces)
        whole.seek(0)
        yield whole


def _pairs(
    file: folders.File, encoding: str | None, on_error: Callable[[str, InputError], object] | None
) -> Iterator[Pair]:
    name = sources.name_of(file.source)
    for record in records_of(file, encoding):
        if record.x is not None:
            yield record.x, record.y
            continue
        error = record.error or InputError(
            f"{name}, line {record.line}, column 1: the label of {brief(record.id)} comes without "
            "its example, and only a live feed joins the two"
        )
        if on_error is None:
            raise error
        on_error(record.raw, error)
