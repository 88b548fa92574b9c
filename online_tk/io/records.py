"""Records from bytes that arrive bit by bit, with a position from which reading can resume."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from online_tk.errors import InputError, brief
from online_tk.io import detect
from online_tk.io.formats import cells, jsonl
from online_tk.io.formats.base import IMPLIED, Example, Format, Options, is_filler
from online_tk.io.implied import with_implied_label
from online_tk.io.sources import split_name
from online_tk.lines import MAX_LINE, Line, Splitter

_PREVIEW = 200
# On a pipe, a title or a bad record may be all there is to go by, and pass for raw text. Such a
# guess is open to revision for this many lines.
_DOUBT = 10


class Record(NamedTuple):
    """One record of a file or feed. If it is bad, `error` says why, and `x` and `y` are None."""

    x: dict[str, Any] | None  # None, with no error, for a label that arrives on its own.
    y: Any
    id: Any
    raw: str
    line: int  # Where the record starts.
    offset: int  # The byte just after it.
    error: InputError | None = None


class Reader:
    """Turns bytes into records, each as soon as its last line is in.

    A bad record is yielded with its `error`. Only a fault that leaves the whole input unreadable,
    such as a table whose columns cannot be told apart, is raised.

    To resume, keep `position` after a record, give it to a new reader with the same options, and
    feed that the bytes from `position["offset"]` on.

    >>> reader = Reader("feed")
    >>> [(record.y, record.offset) for record in reader.feed(b"a\\t(S x)\\nb\\t(S")]
    [('a', 8)]
    >>> resumed = Reader("feed", position=reader.position)
    >>> [(record.y, record.line) for record in resumed.records([b"b\\t(S y)"])]
    [('b', 2)]
    """

    def __init__(
        self,
        name: str,
        *,
        format: str | None = None,
        encoding: str | None = None,
        options: Options | None = None,
        position: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self.options = name, options or Options()
        self.format = None if format is None else detect.check_format(format)
        self._parser: Format | None = None
        self._held: list[Line] = []
        self._lines = Splitter(encoding)
        self._last = Line("", "", 0, 0)
        self._state: dict[str, Any] = {}
        self._sure_from = 0
        if position and position["offset"]:
            self._last = Line("", "", position["line"], position["offset"], cut=position["cut"])
            self._lines = Splitter(
                position["encoding"],
                newline=position["newline"],
                number=self._last.number,
                offset=self._last.offset,
                cut=self._last.cut,
            )
            self.format, self._state = position["format"], dict(position["state"])
            self._sure_from = position["sure_from"]
            self._parser = detect.FORMATS[position["format"]](self.options, dict(self._state))

    @property
    def position(self) -> dict[str, Any]:
        """Just after the last record yielded, in values that JSON can hold."""
        return {
            "offset": self._last.offset,
            "line": self._last.number,
            "cut": self._last.cut,
            "format": self.format,
            "encoding": self._lines.encoding,
            "newline": self._lines.newline,
            "sure_from": self._sure_from,
            "state": dict(self._state),
        }

    def records(self, chunks: Iterable[bytes]) -> Iterator[Record]:
        """Read lines, or pieces of any size, to the end. None is taken before it is needed."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def feed(self, data: bytes) -> Iterator[Record]:
        """The records that `data` completes. Take them all before feeding more."""
        return self._read(self._lines.feed(data), last=False)

    def finish(self) -> Iterator[Record]:
        """The input has ended: the record that was still open, if any."""
        return self._read(self._lines.feed(b"", last=True), last=True)

    def _read(self, lines: Iterator[Line], last: bool) -> Iterator[Record]:
        if self._parser is None:
            self._start(lines, last)
        parser = self._parser
        if parser is None:
            return
        held, self._held = self._held, []
        for line in itertools.chain(held, lines):
            if line.number < self._sure_from and detect.is_structured(line.text, self.options):
                self._parser = parser = self._choose([line], None)
            for block in parser.frame(line):
                yield from self._record(parser, block)
        for block in parser.flush() if last else ():
            yield from self._record(parser, block)

    def _start(self, lines: Iterator[Line], last: bool) -> None:
        """Choose the format from the lines at hand, unless they are only blanks and comments."""
        telling = 0
        for line in lines:
            if self._held or line.fault or line.text.strip():
                self._held.append(line)
                telling += bool(line.fault) or self.format == "text" or not is_filler(line.text)
                if telling == _PREVIEW or line.offset - self._held[0].offset > MAX_LINE // 8:
                    break
        else:
            if not (telling or (last and self._held)):
                return
        self._parser = self._choose(self._held, self.format)

    def _choose(self, lines: list[Line], format: str | None) -> Format:
        texts = [line.text for line in lines]
        self.format = format or detect.detect(texts, split_name(self.name)[1], self.options)
        guessed = format is None and self.format in ("text", "labelled") and len(lines) < 3
        self._sure_from = lines[-1].number + _DOUBT if guessed else 0
        parser = detect.FORMATS[self.format](self.options, {})
        if self.options.label_from not in (None, *IMPLIED) and not parser.has_names:
            raise InputError(
                f"{self.name}: its format, {self.format}, has no column or comment "
                f"{brief(self.options.label_from)} to take the label from"
            )
        try:
            parser.preview(texts)
        except InputError as error:
            raise self._placed(error, "\n".join(texts), lines) from None
        return parser

    def _record(self, parser: Format, block: list[Line]) -> Iterator[Record]:
        text = block[0].text if len(block) == 1 else parser.join(block)
        error = None
        try:
            example = self._example(parser, text, block)
        except InputError as fault:
            example, error = Example(None), self._placed(fault, text, block)
        if example is not None:
            self._last, self._state = block[-1], dict(parser.state)
            yield Record(*example, text.rstrip("\n"), block[0].number, block[-1].offset, error)

    def _example(self, parser: Format, text: str, block: list[Line]) -> Example | None:
        if any(line.fault for line in block):
            raise InputError("the text cannot be read")
        example = parser.parse(text)
        if example is None:
            return None
        x, y, id = with_implied_label(example, self.name, self.options)
        return Example(x, convert_label(y, parser), id)

    def _placed(self, error: InputError, text: str, block: list[Line]) -> InputError:
        if bad := next((line for line in block if line.fault), None):
            cause, line, column = bad.fault, bad.number, bad.column + 1
        else:
            offset = getattr(error, "offset", 0)
            cause, line = str(error), block[0].number + text.count("\n", 0, offset)
            column = offset - text.rfind("\n", 0, offset)
        name = self.name if self.name.isprintable() else repr(self.name)
        return InputError(f"{name}, line {line}, column {column}: {cause}")


def parse_entry(
    fields: Mapping[Any, Any], *, name: str = "entry", options: Options | None = None
) -> Record:
    """Read one record that comes alone, as names and values in bytes or text, typed like a row.

    >>> parse_entry({b"id": b"7", b"label": b"HUM"})[:3]
    (None, 'HUM', '7')
    """
    parser = jsonl.JsonLines(options or Options(), {})
    chosen = parser.options.label_from, parser.options.text_from
    untyped = {"id", "label", "labels", "text", "tree", *(key.lower() for key in chosen if key)}
    raw = jsonl.dumps({_text(k, "replace"): _text(v, "replace") for k, v in fields.items()})
    try:
        if len(raw) > MAX_LINE:
            raise InputError(f"the entry is larger than {MAX_LINE >> 20} MiB, the limit")
        texts = {_text(key): _text(value) for key, value in fields.items()}
        values = {
            k: (v or None) if k.lower() in untyped else cells.typed_value(v)
            for k, v in texts.items()
        }
        example = jsonl.example_of(values, *chosen, parser.options.documents)
        is_rooted = parser.options.label_from == "@root"
        x, y, id = with_implied_label(example, name, parser.options) if is_rooted else example
        return Record(x, convert_label(y, parser), id, raw, 0, 0)
    except (InputError, UnicodeDecodeError) as error:
        return Record(None, None, None, raw, 0, 0, InputError(f"{name}: {error}"))


def _text(value: Any, errors: str = "strict") -> str:
    return value.decode("utf-8-sig", errors) if isinstance(value, bytes) else str(value)


def convert_label(y: Any, parser: Format) -> Any:
    """Apply the options `label` and `multilabel` to a label, or to a tuple of them, as written."""
    if y is None:
        return None
    options = parser.options
    if options.multilabel and isinstance(y, str):
        y = tuple(part.strip() for part in y.split(",") if part.strip())
    convert = options.label or parser.default_label
    try:
        labels = [
            convert(unicodedata.normalize("NFC", label) if isinstance(label, str) else label)
            for label in (y if isinstance(y, tuple) else [y])
        ]
    except (ValueError, LookupError, OverflowError) as error:
        raise InputError(f"the label {brief(y)} cannot be converted: {brief(error)}") from None
    if options.multilabel:
        return dict.fromkeys(labels, True)
    return tuple(labels) if isinstance(y, tuple) else labels[0]
