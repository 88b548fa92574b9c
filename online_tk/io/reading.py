"""`read`: the examples of a file, one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from online_tk.errors import InputError, brief
from online_tk.io import sources
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record


def read(
    source: sources.Source,
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: Callable[[Any], Any] | None = None,
    label_from: str | None = None,
    multilabel: bool = False,
    text_from: str | None = None,
    columns: Sequence[str] | None = None,
    view: Any = "grct",
    on_error: Callable[[str, InputError], object] | None = None,
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Read `(x, y)` pairs lazily, in constant memory. `x` is a dict; `y` is None if there is none.

    Parameters
    ----------
    source
        A path, an open file, or `"-"` for standard input; plain, gzip, bz2 or xz.
    format
        `"brackets"`, `"kelp"`, `"svmlight"`, `"conllu"`, `"conllx"`, `"jsonl"`, `"csv"`, `"tsv"`,
        `"labelled"` (a label, a space and text) or `"text"`. By default it is detected.
    encoding
        Needed only for a file that has no byte-order mark and is not UTF-8.
    label
        A function from a label as written to the one you want, such as `float`.
    label_from
        The column, JSON key or CoNLL comment that holds the label; `"@document"` for the id of a
        CoNLL document, `"@document:NAME"` for a comment at its start; `"@file"` for the file name.
    multilabel
        Give `y` as `{label: True, ...}`. Labels are a JSON list, KeLP's, or separated by commas.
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

    Examples
    --------
    >>> import io
    >>> for x, y in read(io.StringIO("HUM\\t(S (WP Who) (VBD sang))\\n")):
    ...     print(y, x)
    HUM {'tree': Tree.parse('(S (WP Who) (VBD sang))')}
    """
    if on_error is not None and not callable(on_error):
        raise InputError(f"on_error must be a function or None, not {brief(on_error)}")
    options = Options(label, label_from, multilabel, text_from, columns, view)
    found = records(source, format=format, encoding=encoding, options=options)
    return _pairs(found, sources.name_of(source), on_error)


def records(
    source: sources.Source,
    *,
    format: str | None = None,
    encoding: str | None = None,
    options: Options | None = None,
) -> Iterator[Record]:
    """Every record of a source, the bad ones and the labels that come alone included."""
    sources.check_source(source)
    encoding = None if sources.is_decoded(source) else encoding
    reader = Reader(sources.name_of(source), format=format, encoding=encoding, options=options)
    return reader.records(sources.chunks(source))


def _pairs(
    found: Iterator[Record], name: str, on_error: Callable[[str, InputError], object] | None
) -> Iterator[tuple[dict[str, Any], Any]]:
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
