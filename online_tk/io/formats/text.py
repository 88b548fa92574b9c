"""Raw text, one example a line, with or without a label as its first word."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from online_tk.io.formats.base import (
    Example,
    Fault,
    Format,
    is_filler,
    label_texts,
    only_field,
    token,
)
from online_tk.io.formats.label_lists import FASTTEXT, FASTTEXT_LABEL
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import Line

_LEADING = re.compile(r"__label__([^ \t]+)[ \t]*")
_CODE = re.compile(r"__label__.+|[-+]?[0-9.]+|[A-Z]{2,}[0-9]*|[\w-]+[:_][\w:-]+")
_NO_LABEL = (
    "the record has no label, since the lines are read as plain text. If each starts with its "
    "label, give the format option as labelled; for a table with no header, give the columns "
    "option; or see the label_from option, such as @folder"
)
_OPENERS = re.compile(
    r"(?i)(?:a|an|the|this|that|these|there|i|you|he|she|it|we|they|my|our|your|wh(?:at|o|om|ose|en"
    r"|ere|y|ich)|how|is|are|was|were|do|does|did|can|could|will|would|in|on|if|please)(?:['’]\w+)?"
    r"|[-*•>]|<.*"
)


def first_words(texts: Sequence[str]) -> list[str]:
    return [words[0] for text in texts if len(words := text.split(None, 1)) == 2]


def are_labels(words: Sequence[str], times: int) -> bool:
    """Whether the first words of lines are codes, or else come so many times each, on average."""
    if not words or 10 * sum(bool(_OPENERS.fullmatch(word)) for word in words) > len(words):
        return False
    are_codes = all(len(word) < 200 and _CODE.fullmatch(word) for word in words)
    return are_codes or times * len(set(words)) <= len(words)


def is_fasttext(texts: Sequence[str]) -> bool:
    """Whether a line starts or ends with fastText's mark, or most lines have it."""
    marked = [text for text in texts if FASTTEXT in text and FASTTEXT_LABEL.search(text)]
    edges = (word for text in marked for word in (text.split(None, 1)[0], text.rsplit(None, 1)[-1]))
    if 2 * len(marked) <= len(texts) and not any(word.startswith(FASTTEXT) for word in edges):
        return False
    # The format `labelled` marks only the lines that have several labels.
    plain = first_words([text for text in texts if FASTTEXT not in text])
    labels = [FASTTEXT_LABEL.findall(text) for text in marked]
    return any(map(_is_needless, labels)) or set(plain).isdisjoint(chain.from_iterable(labels))


def _needs_marks(labels: Sequence[str]) -> bool:
    """Whether these labels cannot simply stand as a line's first word."""
    return len(labels) > 1 or is_filler(labels[0] + " ") or labels[0].startswith(FASTTEXT)


def _is_needless(marked: Sequence[str]) -> bool:
    return bool(marked) and not _needs_marks(marked)


def _leading_labels(text: str) -> tuple[list[str], str]:
    labels = []
    at = 0
    while match := _LEADING.match(text, at):
        labels.append(match[1])
        at = match.end()
    return labels, text[at:]


class Text(Format):
    """No labels: each line that is not blank is a text."""

    def frame(self, line: Line) -> Iterable[list[Line]]:
        return [[line]] if line.fault or line.text.strip() else []

    def parse(self, text: str) -> Example:
        return Example({"text": text.strip()}, no_label=_NO_LABEL)

    def write(self, example: Example) -> str:
        return _text_of(example) + "\n"


class FastText(Format):
    """Each word that starts with `__label__` is a label, wherever it stands. The rest is text."""

    def frame(self, line: Line) -> Iterable[list[Line]]:
        return [[line]] if FASTTEXT in line.text else super().frame(line)

    def parse(self, text: str) -> Example:
        labels = FASTTEXT_LABEL.findall(text)
        rest = FASTTEXT_LABEL.sub("", text).strip()
        if not rest:
            raise Fault(f"expected a label, a space and a text, but found {brief(text)}")
        y = tuple(labels) if labels[1:] else next(iter(labels), None)
        return Example({"text": rest}, y, no_label=f"the record has no label: no {FASTTEXT} in it")

    def write(self, example: Example) -> str:
        labels = [token(label, "label") for label in label_texts(example.y)]
        text = _text_of(example)
        line = " ".join([*(FASTTEXT + label for label in labels), text])
        if FASTTEXT_LABEL.findall(line) != labels or is_filler(line):
            raise InputError(f"{brief(line)} would be read with other labels: try JSON Lines")
        return line + "\n"


class Labelled(FastText):
    """A label, white space and a text, as in TREC. Several labels each have fastText's mark."""

    def preview(self, texts: Sequence[str]) -> None:
        self.state["fasttext"] = any(_is_needless(_leading_labels(text)[0]) for text in texts)

    def parse(self, text: str) -> Example:
        if self.state.get("fasttext"):
            return super().parse(text)
        text = text.strip()
        labels, after = _leading_labels(text)
        if labels and after:
            return Example({"text": after}, tuple(labels) if labels[1:] else labels[0])
        label, *rest = text.split(None, 1)
        if labels or not rest:
            raise Fault(f"expected a label, a space and a text, but found {brief(text)}")
        return Example({"text": rest[0]}, label)

    def write(self, example: Example) -> str:
        labels = [token(label, "label") for label in label_texts(example.y)]
        if not labels or labels != " ".join(labels).split():
            raise InputError("this format needs a label of one word: try text or JSON Lines")
        text = _text_of(example)
        if _needs_marks(labels):
            labels = [FASTTEXT + label for label in labels]
        if labels[0].startswith(FASTTEXT) and _LEADING.match(text):
            raise InputError(f"the text {brief(text)} would be read as a label: try JSON Lines")
        return f"{' '.join(labels)} {text}\n"


def _text_of(example: Example) -> str:
    fields = {name: value for name, value in (example.x or {}).items() if name != "id"}
    text = only_field(fields, "text", str, "text").strip()
    if not text or "\n" in text or "\r" in text:
        raise InputError(f"this format holds one line of text, not {brief(text)}: try JSON Lines")
    return str(text)
