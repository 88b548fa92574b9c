"""`read`: the examples of a file or a folder, one at a time."""

from __future__ import annotations

import logging
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from online_tk.io import folders, sources
from online_tk.io.documents import whole_records
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record
from online_tk.trees.sources.documents import DocumentParser
from online_tk.utils.errors import InputError, brief

Pair = tuple[dict[str, Any], Any]

_LOG = logging.getLogger("online_tk.files")


def read(
    source: sources.Source | list[sources.Source],
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: Callable[[Any], Any] | None = None,
    label_from: str | None = None,
    multilabel: bool = False,
    label_separator: str | None = None,
    text_from: str | None = None,
    columns: Sequence[str] | None = None,
    view: Any = "grct",
    on_error: Callable[[str, InputError], object] | None = None,
    documents: DocumentParser | str | None = None,
    shuffle: bool = False,
) -> Iterator[Pair]:
    """Read `(x, y)` pairs lazily, in constant memory. `x` is a dict; `y` is None if there is none.

    Parameters
    ----------
    source
        A path, an open file, or `"-"` for standard input; plain, gzip, bz2 or xz. Or a
        folder, a pattern such as `"pages/**/*.html"`, or a list of any of these.
    format
        `"brackets"`, `"kelp"`, `"svmlight"`, `"conllu"`, `"conllx"`, `"jsonl"`, `"csv"`, `"tsv"`,
        `"fasttext"`, `"labelled"` (a label, a space and text) or `"text"`. By default it is
        detected. A file in `"xml"`, `"html"`, `"json"`, `"python"` or `"code"` is one example,
        whose id is its path; these are known by the file's ending.
    encoding
        Needed only for a file that has no byte-order mark and is not UTF-8.
    label
        A function from a label as written to the one you want, such as `float`.
    label_from
        The column, JSON key or CoNLL comment that holds the label; `"@document"` for the id of a
        CoNLL document, `"@document:NAME"` for a comment at its start; `"@file"` for the file name;
        `"@folder"` for its folder; `"@root"` for the label of the tree's root, which becomes ROOT.
    multilabel
        Give `y` as `{label: True, ...}`. Labels are a list, KeLP's, fastText's, or between commas.
    label_separator
        What stands between the labels of one record, such as `"#"`.
    text_from
        The column or JSON key to give as `x["text"]`.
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
    options = options.changed(label_separator=label_separator)
    files = folders.files_of(source if isinstance(source, list) else [source], format, options)
    if not shuffle and folders.is_by_class(files):
        _LOG.warning(
            "the files come folder by folder, so in order of class, which ruins a stream: "
            "to learn from them, give shuffle=True"
        )
    one_each = all(folders.is_one_example(file) for file in files)
    if shuffle and one_each:
        random.Random(0).shuffle(files)
    # A bad option of the first file is refused now, and not when its first example is due.
    opened = ((sources.name_of(file.source), records_of(file, encoding)) for file in files)
    found = chain(list(islice(opened, 1)), opened)
    pairs = chain.from_iterable(_pairs(records, name, on_error) for name, records in found)
    return _shuffled(pairs) if shuffle and not one_each else (pair for pair in pairs)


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
    if file.whole:
        return whole_records(file, encoding)
    encoding = None if sources.is_decoded(file.source) else encoding
    name = sources.name_of(file.source)
    reader = Reader(name, format=file.format, encoding=encoding, options=file.options)
    return reader.records(sources.chunks(file.source))


def _shuffled(pairs: Iterable[Pair]) -> Iterator[Pair]:
    held = list(pairs)
    random.Random(0).shuffle(held)
    yield from held


def _pairs(
    found: Iterator[Record], name: str, on_error: Callable[[str, InputError], object] | None
) -> Iterator[Pair]:
    for record in found:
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
