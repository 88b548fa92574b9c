"""What every file format provides, and the pieces of syntax that several share."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

from online_tk.io.formats.label_lists import Spellings
from online_tk.trees import syntax
from online_tk.trees.sources.documents import DocumentParser
from online_tk.trees.tree import Tree, fold
from online_tk.trees.views import as_view
from online_tk.utils.errors import InputError, brief, check_number
from online_tk.utils.lines import Line

SPACE = syntax.SPACE
COMMENT = re.compile(r"#(?: |$|#|[\w.:]+ ?=)")
WORD = re.compile(rf"[^{SPACE}]+")
# The values of `label_from` that name no field.
IMPLIED = ("@file", "@folder", "@root")
# The options that name columns.
NAMING = ("label_from", "text_from", "fields", "spans")
NO_LABEL = "the record has no label; the label_from option says where to find one, such as @folder"

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Options:
    """The choices of `tk.read` that say what a record means, and those of the commands."""

    label: Callable[[Any], Any] | None = None
    label_from: Names = None
    multilabel: bool = False
    text_from: Names = None
    columns: Sequence[str] | None = None
    view: Any = "grct"
    documents: DocumentParser | None = None
    folder: str | None = None  # For @folder, if it is not the one that holds the file.
    label_separator: str | None = None
    fields: Names = None
    spans: str | None = None
    group: str | None = None  # A column that is always kept, and is never the text.
    optional: Sequence[str] = ()  # Those of NAMING whose columns an input need not have.
    labelled: bool = True  # Whether labels are wanted. If not, none is guessed or warned of.
    needs_labels: bool = False  # Whether a record that has none will be refused.
    literal: bool = False  # Whether every label stays just as it is written.
    only_named: bool = False  # For a learner that would read any field that it is given.
    spellings: Spellings = field(default_factory=Spellings, compare=False)  # Shared by all files.

    def __post_init__(self) -> None:
        if self.label is not None and not callable(self.label):
            raise InputError(
                f"label must be a function, not {brief(self.label)}: "
                "to name a column or a comment, use label_from"
            )
        self._check_names()
        if self.columns is not None and not _are_names(self.columns):
            raise InputError(f"columns must be a list of names, not {brief(self.columns)}")
        separator = self.label_separator
        if separator is not None and not (separator and isinstance(separator, str)):
            raise InputError(f"label_separator must be text, such as |, not {brief(separator)}")
        as_view(self.view)
        if not isinstance(self.documents, DocumentParser | None):
            raise InputError(
                f"documents must be a format or a trees.DocumentParser, not {brief(self.documents)}"
            )

    def _check_names(self) -> None:
        for option in NAMING:
            given = getattr(self, option)
            if not isinstance(given, str | None) and not _are_names(given):
                raise InputError(f"{option} must be a name or a list of names, not {brief(given)}")
        labels, texts, fields, spans = (list(map(str.lower, self.names(own))) for own in NAMING)
        places = set(self.label_from) if _are_names(self.label_from) else ()
        if len(places) > 1 and any(name.startswith("@") for name in places):
            raise InputError(f"only columns can give labels together, not {brief(places)}")
        if both := [name for name in (*texts, *fields, *spans) if name in labels]:
            raise InputError(f"{brief(both[0])} holds the label, so it cannot also be learned from")
        if "id" in fields:
            raise InputError("the id only tells examples apart, and cannot be learned from")
        if spans and len(texts) > 1:
            raise InputError("spans are in one text: name any other with the fields option")
        if self.documents is not None and self.selects:
            raise InputError(
                "a document has no further texts or fields; a .json file is read as one unless it "
                "starts as an array of objects, or has an object on each line"
            )

    def names(self, option: str) -> tuple[str, ...]:
        """The columns that one of NAMING names."""
        return self._names[option]

    @cached_property
    def _names(self) -> dict[str, tuple[str, ...]]:
        given = {option: getattr(self, option) or () for option in NAMING}
        lists = {option: [own] if isinstance(own, str) else own for option, own in given.items()}
        return {
            option: tuple(name for name in dict.fromkeys(own) if name not in IMPLIED)
            for option, own in lists.items()
        }

    def required(self, option: str) -> tuple[str, ...]:
        return () if option in self.optional else self.names(option)

    @cached_property
    def implied(self) -> str | None:
        """The one of IMPLIED that gives the label, if any."""
        return next((name for name in IMPLIED if self.label_from in (name, [name], (name,))), None)

    @property
    def selects(self) -> bool:
        """Whether `x` is to have only the named columns."""
        return bool(self.names("fields") or self.spans) or len(self.names("text_from")) > 1

    @property
    def keeps_spelling(self) -> bool:
        return self.literal or self.label is str

    def changed(self, **changes: Any) -> Options:
        return replace(self, **changes)

    def folder_of(self, path: str) -> str:
        return self.folder or os.path.basename(os.path.dirname(os.path.abspath(path)))


def _are_names(value: object) -> TypeGuard[Sequence[str]]:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


class Example(NamedTuple):
    x: dict[str, Any] | None  # None for a label that arrives without its example.
    y: Any = None
    id: Any = None
    no_label: str | None = NO_LABEL  # What to say if `y` is missed. None: pass over the example.


class Header(NamedTuple):
    """What it takes to write a table's rows back."""

    delimiter: str
    titles: list[str]  # The columns' names as written.
    point: str | None  # The decimal mark, if that is known.


class Fault(InputError):
    """What is wrong with a record, and at which character of its text."""

    def __init__(self, cause: str, offset: int = 0) -> None:
        super().__init__(cause)
        self.offset = offset


class Format:
    """A file format. Unless a subclass frames them otherwise, a record is a line.

    `state` holds, as plain values, all that the format remembers of the records before. It changes
    only as a record is handed on, so that reading can resume after any of them.
    """

    can_name: Sequence[str] = ()  # Those of NAMING for which a record has anything to name.
    ends_itself = False  # Whether a record that parses is whole, even with no line ending.

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        self.options = options
        self.state = state
        self.warnings: list[str] = []  # For the reader to take, and to log with their place.

    def warn(self, message: str) -> None:
        """Say what was guessed. A reader logs each message once."""
        self.warnings.append(message)

    def warn_if_labelled(self, message: str) -> None:
        if self.options.labelled:
            self.warn(message)

    def label_name(self) -> str | None:
        """What `label_from` names, in a format that takes its label from one place."""
        names = self.options.names("label_from")
        if len(names) > 1 and self.options.required("label_from"):
            raise InputError("only a table or JSON can have its labels in several places")
        return names[0] if len(names) == 1 else None

    def header(self) -> Header | None:
        return None

    def preview(self, texts: Sequence[str]) -> None:
        """See the first lines, as many as have arrived, before any is framed."""

    def frame(self, line: Line) -> Iterable[list[Line]]:
        """Take the next line, and give the lines of each record that it completes."""
        return [[line]] if line.fault or not is_filler(line.text) else []

    def flush(self) -> Iterable[list[Line]]:
        """Give what is left at the end of the input."""
        return []

    def join(self, lines: list[Line]) -> str:
        return "\n".join([line.text for line in lines])

    def pieces(self, text: str) -> list[str]:
        """Cut a text that did not parse into records, in a format whose lines can hold several."""
        return [text]

    def parse(self, text: str) -> Example | None:
        """Read one record. None means that it holds no example, as a header does not."""
        raise NotImplementedError

    def convert_label(self, label: Any) -> Any:
        """What a label as written becomes."""
        return label if self.options.label is None else self.options.label(label)

    def write(self, example: Example) -> str:
        """One record, with its line ending."""
        raise NotImplementedError


def is_filler(text: str) -> bool:
    return not text or text.isspace() or COMMENT.match(text) is not None


def tree_at(text: str, start: int = 0, end: int | None = None) -> Tree:
    try:
        return Tree.parse(text[start:end])
    except syntax.BracketError as error:
        raise Fault(error.cause, start + error.offset) from None


def number(text: str) -> float:
    """A finite float, or a ValueError."""
    value = float(text)
    if not math.isfinite(value) or "_" in text:
        raise ValueError(text)
    return value


def sparse_at(text: str, start: int, end: int) -> dict[str, float]:
    """Read `name:value name:value`. A name may hold colons; a repeated name's values add up."""
    vector: dict[str, float] = {}
    for match in WORD.finditer(text, start, end):
        name, _, value = match[0].rpartition(":")
        try:
            total = vector[name] = vector.get(name, 0.0) + number(value)
        except ValueError:
            total = math.nan
        if not name or not math.isfinite(total):
            raise Fault(f"expected name:number, found {brief(match[0])}", match.start())
    return vector


def number_text(value: Any) -> str:
    return repr(check_number("a vector's value", value))


def sparse_text(vector: Mapping[Any, Any]) -> str:
    return " ".join(f"{token(str(k), 'feature')}:{number_text(v)}" for k, v in vector.items())


def token(text: str, what: str) -> str:
    """Return `text`, if it can stand between spaces in a line."""
    if not WORD.fullmatch(text):
        raise InputError(f"this format cannot hold the {what} {brief(text)}: try JSON Lines")
    return text


def enclosed(tree: Tree, gap: str) -> str:
    """Bracket syntax as other programs want it: leaves in brackets, `gap` after an inner label."""

    def bracket(label: str, children: list[str]) -> str:
        return f"({syntax.escape(label)}{gap if children else ''}{''.join(children)})"

    return fold(tree, bracket)


def label_texts(y: Any) -> list[str]:
    """The labels of an example as text: none, one or several."""
    if isinstance(y, Mapping):
        return [str(label) for label, present in y.items() if present]
    if isinstance(y, (set, frozenset)):
        return sorted(map(str, y))
    if isinstance(y, (tuple, list)):
        return [str(label) for label in y]
    return [] if y is None else [str(y)]


def only_field(x: Mapping[str, Any] | None, usual: str, kind: type, what: str) -> Any:
    """The field that a format with room for only one should write."""
    x = x or {}
    if isinstance(x.get(usual), kind):
        return x[usual]
    found = [value for value in x.values() if isinstance(value, kind)]
    if len(found) != 1:
        raise InputError(
            f"this format holds one {what} for each example, "
            f"but there are {len(found)} among the fields {brief(list(x))}"
        )
    return found[0]
