"""CoNLL-U and CoNLL-X: a word a line, and a blank line after each sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from online_tk.errors import InputError, brief
from online_tk.io.formats.base import WORD, Example, Fault, Format, Options, label_texts, only_field
from online_tk.lines import MAX_LINE, Line
from online_tk.trees.dependency import UNKNOWN, DependencyParse, WordError
from online_tk.trees.syntax import MAX_NODES
from online_tk.trees.transformer import as_view

_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # A multiword token or an empty node.
_NUMBER = re.compile(r"[0-9]{1,9}")


class Conllu(Format):
    """The label is a sentence's comment, or one that holds for its whole document."""

    has_names = True

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self._open: list[Line] = []
        self._view = as_view(options.view)
        name = options.label_from or "label"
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
        lines, self._open = self._open, []
        # Noted here, so that a document keeps its label even if its first sentence is bad.
        if self._inherited:
            comments = _comments([line.text for line in lines])
            if self._comment in comments or "newdoc" in comments or "newdoc id" in comments:
                self.state["document"] = comments.get(self._comment)
        if lines:
            yield lines

    def parse(self, text: str) -> Example | None:
        lines = text.split("\n")
        comments = _comments(lines)
        try:
            parse = _sentence(lines, comments)
            if parse is None:
                return None
            x = {"parse": parse} if self._view is None else self._view.transform_one(parse)
        except InputError as error:
            words = (cells[1] for line in lines if line[:1] != "#" and (cells := _cells(line))[1:])
            name = comments.get("sent_id") or " ".join(words)
            raise Fault(f"sentence {name[:80]!r}: {error}", getattr(error, "offset", 0)) from None
        y = self.state.get("document") if self._inherited else comments.get(self._comment)
        return Example(x, y or None, comments.get("sent_id"))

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
        columns = parse.words, parse.lemmas, parse.universal_tags, parse.tags, parse.features
        for i, extras in enumerate(parse.extras):
            cells = [i + 1, *(column[i] for column in columns), parse.heads[i], parse.relations[i]]
            cells += self._last_columns(extras)
            if any("\t" in str(cell) for cell in cells):
                raise InputError(f"this format cannot hold the tab in word {i + 1}")
            lines.append("\t".join(map(str, cells)))
        if any("\n" in line or "\r" in line for line in lines):
            raise InputError("this format cannot hold a line break in a word or a comment")
        return "\n".join(lines) + "\n\n"

    def _comments_of(self, parse: DependencyParse, id: Any) -> dict[str, str]:
        return dict(parse.comments) | ({} if id is None else {"sent_id": str(id)})

    def _last_columns(self, extras: Any) -> list[str]:
        return list(extras)


class Conllx(Conllu):
    """Read as CoNLL-U. Written with ten columns, and with no comment but the label, if any."""

    def _comments_of(self, parse: DependencyParse, id: Any) -> dict[str, str]:
        return {}

    def _last_columns(self, extras: Any) -> list[str]:
        return [UNKNOWN, UNKNOWN]


def _comments(lines: list[str]) -> dict[str, str]:
    pairs = (line[1:].partition("=") for line in lines if line.startswith("#"))
    return {name.strip(): value.strip() for name, _, value in pairs}


def _cells(line: str) -> list[str]:
    if "\t" not in line:
        return WORD.findall(line)
    return [cell.strip(" ") or UNKNOWN for cell in line.strip(" \t").split("\t")]


def _sentence(lines: list[str], comments: dict[str, str]) -> DependencyParse | None:
    rows: list[list[str]] = []
    starts: list[int] = []
    end = 0
    for line in lines:
        start, end = end, end + len(line) + 1
        if line.startswith("#") or not line.strip():
            continue
        cells = _cells(line)
        if _NOT_A_WORD.fullmatch(cells[0]):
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
        )
    except WordError as error:
        raise Fault(str(error), starts[error.index]) from None
