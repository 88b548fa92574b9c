"""CoNLL-U and CoNLL-X: a word a line, and a blank line after each sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from online_tk.io.formats.base import (
    NO_LABEL,
    WORD,
    Example,
    Fault,
    Format,
    Options,
    label_texts,
    only_field,
)
from online_tk.io.formats.fields import lacking_label
from online_tk.trees.dependency import UNKNOWN, DependencyParse, WordError
from online_tk.trees.syntax import MAX_NODES
from online_tk.trees.views import as_view
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import MAX_LINE, Line

_NOT_A_WORD = re.compile(r"([0-9]{1,9})([-.])[0-9]+")  # A multiword token or an empty node.
_NUMBER = re.compile(r"[0-9]{1,9}")
_DECLARATION = "global.columns"
_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
# The columns of dialects that do not declare them. "-" is one that is left out.
_CORENLP = "ID FORM LEMMA XPOS - HEAD DEPREL"
_CONLL_2008 = "ID FORM LEMMA XPOS PXPOS - - - HEAD DEPREL"
# A parser's output may have only the predicted columns, whose names start with P.
_CONLL_2009 = "ID FORM LEMMA PLEMMA XPOS PXPOS FEATS PFEATS HEAD PHEAD DEPREL PDEPREL"


class Conllu(Format):
    """The label is a sentence's comment, or one that holds for its whole document."""

    can_name = ("label_from",)

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._view = as_view(options.view)
        name = self.label_name() or "label"
        name = "newdoc id" if name == "@document" else name
        self._comment = name.removeprefix("@document:")
        self._inherited = name.startswith(("@document:", "newdoc ", "meta::"))

    def frame(self, line: Line) -> Iterator[list[Line]]:
        if not line.text.strip() and not line.fault:
            self.state.pop("skipping", None)
            if self._open:
                self._open.append(line)
                yield from self.flush()
        elif "skipping" not in self.state:
            self._open.append(line)
            if len(self._open) > MAX_NODES or line.offset - self._open[0].offset > MAX_LINE:
                cause = f"the sentence is over the limit of {MAX_NODES:,} lines or 8 MiB"
                self._open[-1] = line._replace(fault=line.fault or cause)
            if self._open[-1].fault is not line.fault or line.cut:
                self.state["skipping"] = True
                yield from self.flush()

    def flush(self) -> Iterator[list[Line]]:
        lines = self._open
        self._open = []
        # Noted here, so that a document keeps its label even if its first sentence is bad.
        comments = _comments([line.text for line in lines])
        if self._inherited and comments.keys() & {self._comment, "newdoc", "newdoc id"}:
            self.state["document"] = comments.get(self._comment)
        if _DECLARATION in comments:
            self.state["declared"] = comments[_DECLARATION].upper().split()
        if lines:
            yield lines

    def parse(self, text: str) -> Example | None:
        lines = text.split("\n")
        comments = _comments(lines)
        try:
            parse = _sentence(lines, comments, self.state.get("declared"))
            if parse is None:
                return None
            x = {"parse": parse} if self._view is None else self._view.transform_one(parse)
        except InputError as error:
            words = (cells[1] for line in lines if line[:1] != "#" and (cells := _cells(line))[1:])
            name = comments.get("sent_id") or " ".join(words)
            raise Fault(f"sentence {name[:80]!r}: {error}", getattr(error, "offset", 0)) from None
        y = self.state.get("document") if self._inherited else comments.get(self._comment)
        if y is None and "label_from" in self.options.optional:
            y = comments.get("label")
        why = NO_LABEL if y else lacking_label((self._comment,), tuple(comments), "comment")
        return Example(x, y or None, comments.get("sent_id"), why)

    def write(self, example: Example) -> str:
        parse = only_field(example.x, "parse", DependencyParse, "dependency parse (see view=None)")
        if not parse.words:
            raise InputError("this format cannot hold a sentence with no words")
        comments = self._comments_of(parse, example.id)
        comments.pop("label", None)
        if example.y is not None:
            comments["label"] = ",".join(label_texts(example.y))
        lines = [
            f"# {name} = {value}" if value else f"# {name}" for name, value in comments.items()
        ]
        for cells in self._rows(parse):
            if any("\t" in cell for cell in cells):
                raise InputError(f"this format cannot hold the tab in word {cells[0]}")
            lines.append("\t".join(cells))
        if any("\n" in line or "\r" in line for line in lines):
            raise InputError("this format cannot hold a line break in a word or a comment")
        return "\n".join(lines) + "\n\n"

    def _comments_of(self, parse: DependencyParse, id: Any) -> dict[str, str]:
        return dict(parse.comments) | ({} if id is None else {"sent_id": str(id)})

    def _rows(self, parse: DependencyParse) -> list[list[str]]:
        rows = [*_word_rows(parse), *(list(map(str, row)) for row in parse.non_words)]
        return sorted(rows, key=_place)


class Conllx(Conllu):
    """Read as CoNLL-U. Written with ten columns, and with no comment but the label, if any."""

    def _comments_of(self, parse: DependencyParse, id: Any) -> dict[str, str]:
        return {}

    def _rows(self, parse: DependencyParse) -> list[list[str]]:
        return [[*row[:8], UNKNOWN, UNKNOWN] for row in _word_rows(parse)]


def _word_rows(parse: DependencyParse) -> Iterator[list[str]]:
    columns = [parse.words, parse.lemmas, parse.universal_tags, parse.tags, parse.features]
    for i, extras in enumerate(parse.extras):
        cells = [i + 1, *(column[i] for column in columns), parse.heads[i], parse.relations[i]]
        yield [str(cell) for cell in (*cells, *extras)]


def _place(row: list[str]) -> tuple[int, int]:
    """A multiword token comes before its first word, and an empty node after the word it names."""
    if row and _NUMBER.fullmatch(row[0]):
        return int(row[0]), 0
    match = _NOT_A_WORD.fullmatch(row[0]) if row else None
    if match is None:
        raise InputError(f"a multiword token or empty node has an id such as 1-2, not {brief(row)}")
    return int(match[1]), -1 if match[2] == "-" else 1


def _comments(lines: list[str]) -> dict[str, str]:
    pairs = (line[1:].partition("=") for line in lines if line.startswith("#"))
    return {name.strip(): value.strip() for name, _, value in pairs}


def _cells(line: str) -> list[str]:
    if "\t" not in line:
        return WORD.findall(line)
    return [cell.strip(" ") or UNKNOWN for cell in line.strip(" \t").split("\t")]


def _dialect(cells: list[str]) -> str:
    """The columns of a sentence that starts with this word, unless they are CoNLL-U's."""
    numbers = {i for i, cell in enumerate(cells[:10]) if _NUMBER.fullmatch(cell)}
    if len(cells) == 7 and 5 in numbers:
        return _CORENLP
    if len(cells) >= 12 and (9 in numbers or (8 in numbers and cells[9] == UNKNOWN)):
        return "" if 6 in numbers else _CONLL_2009
    if len(cells) >= 11 and 8 in numbers and (6 not in numbers or cells[6] in cells[1:3]):
        return _CONLL_2008
    return ""


def _reordered(cells: list[str], names: list[str], extra: list[str], number: int) -> list[str]:
    """The cells of a line with these columns, in CoNLL-U's order."""
    named = {"ID": str(number)} | dict(zip(names, cells, strict=False))
    for name in _COLUMNS:
        if named.get(name, UNKNOWN) == UNKNOWN:
            named[name] = named.get(f"P{name}", UNKNOWN)
    return [named.get(name, UNKNOWN) for name in (*_COLUMNS, *extra)]


def _lines_of_cells(
    lines: list[str], declared: list[str] | None
) -> Iterator[tuple[int, list[str]]]:
    """The offset of each line that is no comment, and its cells in CoNLL-U's order."""
    names = declared
    extra = _extra(declared or [])
    count = 0
    end = 0
    for line in lines:
        start = end
        end += len(line) + 1
        if line.startswith("#") or not line.strip():
            continue
        cells = _cells(line)
        count += 1
        if count == 1 and not declared:
            names = _dialect(cells).split()
        if names:
            if "HEAD" not in names or "FORM" not in names:
                raise Fault(f"{_DECLARATION} must name FORM and HEAD, to give a tree", start)
            if len(cells) < len(names):
                raise Fault(f"expected {len(names)} columns, found {len(cells)}", start)
            cells = _reordered(cells, names, extra, count)
        yield start, cells


def _extra(declared: list[str]) -> list[str]:
    return [name for name in declared if name not in _COLUMNS]


def _sentence(
    lines: list[str], comments: dict[str, str], declared: list[str] | None
) -> DependencyParse | None:
    rows: list[list[str]] = []
    non_words = []
    starts = []
    if declared and _DECLARATION in comments:  # It is written back, so it must stay true.
        comments = comments | {_DECLARATION: " ".join([*_COLUMNS, *_extra(declared)])}
    for start, cells in _lines_of_cells(lines, declared):
        if _NOT_A_WORD.fullmatch(cells[0]):
            non_words.append((*cells, *[UNKNOWN] * (10 - len(cells))))
            continue
        if len(cells) < 8:
            raise Fault(f"expected 10 columns between tabs, found {len(cells)}", start)
        if cells[0] != str(len(rows) + 1):
            hint = ": is a blank line missing before this sentence?" if cells[0] == "1" else ""
            raise Fault(f"expected word {len(rows) + 1}, found {brief(cells[0])}{hint}", start)
        if not _NUMBER.fullmatch(cells[6]):
            raise Fault(f"the head of word {cells[0]} is {brief(cells[6])}, not a number", start)
        rows.append(cells + [UNKNOWN] * (10 - len(cells)))
        starts.append(start)
    if not rows:
        if "sent_id" in comments or any(line.strip() and line[0] != "#" for line in lines):
            raise Fault("it has no words")
        return None
    _, words, lemmas, universal, tags, features, heads, relations, *_ = zip(*rows, strict=False)
    try:
        return DependencyParse(
            words,
            heads=[int(head) for head in heads],
            relations=relations,
            lemmas=lemmas,
            tags=tags,
            universal_tags=universal,
            features=features,
            extras=[tuple(row[8:]) for row in rows],
            comments=comments,
            non_words=tuple(non_words),
        )
    except WordError as error:
        raise Fault(str(error), starts[error.index]) from None
