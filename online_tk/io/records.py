"""Records from bytes that arrive bit by bit, with a position from which reading can resume."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from online_tk.io import detect
from online_tk.io.formats import cells, jsonl, label_lists
from online_tk.io.formats.base import NAMING, NO_LABEL, Example, Format, Header, Options, is_filler
from online_tk.io.formats.fields import TEXTS
from online_tk.io.labels import Labels
from online_tk.io.sources import split_name
from online_tk.utils.errors import InputError, brief, check_choice
from online_tk.utils.lines import MAX_LINE, Line, Splitter

_PREVIEW = 200
# On a pipe, a title or a bad record may be all there is to go by, and pass for raw text. Such a
# guess is open to revision for this many lines.
_DOUBT = 10
_MAX_WARNINGS = 50

log = logging.getLogger("online_tk.files")


class Record(NamedTuple):
    """One record of a file or feed. If it is bad, `error` says why, and `x` and `y` are None."""

    x: dict[str, Any] | None  # None, with no error, for a label that arrives on its own.
    y: Any
    id: Any
    raw: str
    line: int  # Where the record starts.
    offset: int  # The byte just after it.
    error: InputError | None = None
    header: Header | None = None  # Of the table in which it is a row.
    no_label: str | None = NO_LABEL  # What to say if `y` is missed. None: pass over the record.


class Input:
    """What the readers of one input share: its name, and the places of its faults and warnings."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._warned: set[str] = set()

    def place(self, line: int) -> str:
        return f"{self.name if self.name.isprintable() else repr(self.name)}, line {line}"

    def warn(self, message: str, line: int) -> None:
        """Log a message, unless that has been done."""
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(message)
            log.warning(f"{self.place(line)}: {message}")

    def pass_on_warnings(self, parser: Format, line: int) -> None:
        while parser.warnings:
            self.warn(parser.warnings.pop(0), line)


class Reader(Input):
    """Turns bytes into records, each as soon as its last line is in.

    A bad record is yielded with its `error`. Only a fault that leaves the whole input unreadable,
    such as a table whose columns cannot be told apart, is raised. What had to be guessed is
    logged. If the input `is_finished`, as a file on disk is, the format waits for a full preview.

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
        is_finished: bool = False,
    ) -> None:
        super().__init__(name)
        self._is_finished = is_finished
        self.options = options or Options()
        self.format = None if format is None else check_choice("format", format, detect.FORMATS)
        self._parser: Format | None = None
        self._held: list[Line] = []  # Lines that wait for the format to be chosen.
        self._lines = Splitter(encoding, composes=not self.options.spans)
        self._last = Line("", "", 0, 0)
        self._state: dict[str, Any] = {}
        self._sure_from = 0
        # Among records that share a line, the position stays before that line and counts them.
        self._given = position.get("given", 0) if position else 0
        if position and position["offset"]:
            self._resume(position)

    def _resume(self, position: Mapping[str, Any]) -> None:
        self._last = Line("", "", position["line"], position["offset"], cut=position["cut"])
        self._lines = Splitter(
            position["encoding"],
            newline=position["newline"],
            number=self._last.number,
            offset=self._last.offset,
            cut=self._last.cut,
            composes=not self.options.spans,
        )
        self._state = dict(position["state"])
        self._sure_from = position["sure_from"]
        self.format = position["format"]
        if self._state or self.format not in ("csv", "tsv"):  # Or else its columns are not known.
            self._use(position["format"], dict(self._state))

    def _use(self, format: str, state: dict[str, Any]) -> Format:
        self.format = format
        self._parser = detect.FORMATS[format](self.options, state)
        self._labels = Labels(self._parser, self.name)
        return self._parser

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
            "given": self._given,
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
        held = self._held
        self._held = []
        for line in itertools.chain(held, lines):
            if line.number < self._sure_from and detect.is_structured(line.text, self.options):
                parser = self._choose([line], None)
            for block in parser.frame(line):
                yield from self._records_in(parser, block)
        for block in parser.flush() if last else ():
            yield from self._records_in(parser, block)

    def _start(self, lines: Iterator[Line], last: bool) -> None:
        """Choose the format from the lines at hand, unless they tell too little."""
        telling = 0
        for line in lines:
            if self._held or line.fault or line.text.strip():
                self._held.append(line)
                telling += bool(line.fault) or self.format == "text" or not is_filler(line.text)
                if telling == _PREVIEW or line.offset - self._held[0].offset > MAX_LINE // 8:
                    break
        else:
            if not self._held or not (last or (telling and not self._needs_more())):
                return
        self._choose(self._held, self.format)

    def _needs_more(self) -> bool:
        if len(self._held) > _PREVIEW:
            return False
        if self._is_finished:
            return True
        return detect.needs_more([line.text for line in self._held], self.format, self.options)

    def _choose(self, lines: list[Line], format: str | None) -> Format:
        texts = [line.text for line in lines]
        try:
            chosen = format or detect.detect(texts, split_name(self.name)[1], self.options)
            parser = self._use(chosen, {})
            parser.preview(texts)
        except InputError as error:
            raise self._fault_in(lines) or self._placed(
                error, "\n".join(texts), lines[0].number
            ) from None
        if (names := self.options.required("label_from")) and "label_from" not in parser.can_name:
            raise InputError(
                f"{self.name}: its format, {chosen}, has no column or comment "
                f"{brief(names[0])} to take the label from"
            )
        for option in [] if parser.can_name == NAMING else NAMING[1:]:
            for name in self.options.required(option)[:1]:
                parser.warn(f"it is read as {chosen}, which has no column {brief(name)} to choose")
        guessed = format is None and chosen in ("text", "labelled") and len(lines) < 3
        self._sure_from = lines[-1].number + _DOUBT if guessed else 0
        if format is None and (doubt := detect.doubt(texts, chosen)):
            parser.warn(doubt)
        return parser

    def _records_in(self, parser: Format, block: list[Line]) -> Iterator[Record]:
        text = block[0].text if len(block) == 1 else parser.join(block)
        line = block[0].number
        fault = self._fault_in(block)
        found = fault or self._parse(parser, text, line)
        if found is None:
            return
        pieces = parser.pieces(text) if fault is None and isinstance(found, InputError) else [text]
        indent = 0
        for count, piece in enumerate(pieces, 1):
            if count == len(pieces):
                self._last = block[-1]
                self._state = dict(parser.state)
                self._given = 0
            if count > self._given:
                self._given = count % len(pieces)
                if len(pieces) > 1:
                    found = self._parse(parser, piece, line, indent) or found
                raw = piece.rstrip("\n" if len(pieces) == 1 else None)
                yield record_from(found, raw, line, block[-1].offset, parser.header())
            line += piece.count("\n")
            indent = len(piece.rpartition("\n")[2]) + (0 if "\n" in piece else indent)

    def _parse(
        self, parser: Format, text: str, line: int, indent: int = 0
    ) -> Example | InputError | None:
        try:
            example = parser.parse(text)
            return example and self._labels.applied(example)
        except InputError as error:
            return self._placed(error, text, line, indent)
        finally:
            self.pass_on_warnings(parser, line)

    def _fault_in(self, lines: list[Line]) -> InputError | None:
        """The error for the first of these lines that could not be decoded."""
        for line in lines:
            if line.fault:
                return InputError(
                    f"{self.place(line.number)}, column {line.column + 1}: {line.fault}"
                )
        return None

    def _placed(self, error: InputError, text: str, line: int, indent: int = 0) -> InputError:
        """The error with its place, given the line and the indent at which its text starts."""
        offset = getattr(error, "offset", 0)
        breaks = text.count("\n", 0, offset)
        column = offset - text.rfind("\n", 0, offset) + (0 if breaks else indent)
        return InputError(f"{self.place(line + breaks)}, column {column}: {error}")


def record_from(
    found: Example | InputError, raw: str, line: int, offset: int, header: Header | None
) -> Record:
    if isinstance(found, InputError):
        return Record(None, None, None, raw, line, offset, found, header)
    return Record(found.x, found.y, found.id, raw, line, offset, None, header, found.no_label)


def record_of(values: Mapping[str, Any], options: Options) -> Record:
    """Read one JSON object that comes alone. If it is bad, the error names no place.

    >>> record_of({"id": 7, "body": "Who?"}, Options(text_from="body"))[:3]
    ({'id': '7', 'text': 'Who?'}, None, 7)
    """
    parser = jsonl.JsonLines(options, {})
    raw = ""
    try:
        raw = jsonl.dumps(values)
        if len(raw) > MAX_LINE:
            raise InputError(f"the record is larger than {MAX_LINE >> 20} MiB, the limit")
        return record_from(Labels(parser, "").applied(parser.parse(raw)), raw, 0, 0, None)
    except InputError as error:
        return record_from(error, raw, 0, 0, None)


def parse_entry(
    fields: Mapping[Any, Any], *, name: str = "entry", options: Options | None = None
) -> Record:
    """Read one record that comes alone, as names and values in bytes or text, typed like a row.

    >>> parse_entry({b"id": b"7", b"label": b"HUM"})[:3]
    (None, 'HUM', '7')
    """
    options = options or Options()
    labels = {"label", "labels", *map(str.lower, options.names("label_from"))}
    texts = {"id", "tree", *map(str.lower, options.names("text_from") or TEXTS)}
    raw = jsonl.dumps({_text(k, "replace"): _text(v, "replace") for k, v in fields.items()})
    values = {}
    try:
        if len(raw) > MAX_LINE:
            raise InputError(f"the entry is larger than {MAX_LINE >> 20} MiB, the limit")
        for key, value in zip(map(_text, fields), map(_text, fields.values()), strict=True):
            if key.lower() in labels:
                values[key] = label_lists.from_cell(value)
            else:
                values[key] = (value or None) if key.lower() in texts else cells.typed_value(value)
        parser = jsonl.JsonLines(options, {})
        return record_from(Labels(parser, name).applied(parser.example(values)), raw, 0, 0, None)
    except (InputError, UnicodeDecodeError) as error:
        return record_from(InputError(f"{name}: {error}"), raw, 0, 0, None)


def _text(value: Any, errors: str = "strict") -> str:
    return value.decode("utf-8-sig", errors) if isinstance(value, bytes) else str(value)
