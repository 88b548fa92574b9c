"""Raw text, one example a line, with or without a label as its first word."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from online_tk.io.formats import columns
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
_OPENERS = re.compile(
    r"(?i)(?:a|an|the|this|that|these|there|i|you|he|she|it|we|they|my|our|your|wh(?:at|o|om|ose|en"
    r"|ere|y|ich)|how|is|are|was|were|do|does|did|can|could|will|would|in|on|if|please)(?:['’]\w+)?"
)


def looks_labelled(texts: Sequence[str]) -> bool:
    """Whether the first words of these lines are labels: codes, or a few words that come again."""
    firsts = _first_words(texts)
    if 2 * len(firsts) <= len(texts):
        return False
    if 10 * sum(_OPENERS.fullmatch(word) is not None for word in firsts) > len(firsts):
        return False
    if _are_codes(firsts) or (len(firsts) < 20 and all(word.islower() for word in firsts)):
        return True
    return 2 * len(set(firsts)) <= len(firsts)


def is_surely_labelled(texts: Sequence[str]) -> bool:
    """Whether the first words are codes, or come again more often than those of sentences do."""
    firsts = _first_words(texts)
    return _are_codes(firsts) or 1 < len(set(firsts)) <= len(firsts) / 5


def _first_words(texts: Sequence[str]) -> list[str]:
    return [words[0] for text in texts if len(words := text.split(None, 1)) == 2]


def _are_codes(words: list[str]) -> bool:
    return all(len(word) < 200 and _CODE.fullmatch(word) for word in words)


def is_fasttext(texts: Sequence[str]) -> bool:
    """Whether these lines have fastText's mark: most of them, or one at its start or end."""
    marked = [text for text in texts if FASTTEXT in text and FASTTEXT_LABEL.search(text)]
    edges = (word for text in marked for word in (text.split(None, 1)[0], text.rsplit(None, 1)[-1]))
    if 2 * len(marked) <= len(texts) and not any(word.startswith(FASTTEXT) for word in edges):
        return False
    if any(_needless_mark(text) for text in marked):
        return True
    # The format `labelled` marks only the lines that need it, and the others have labels too.
    plain = [text for text in texts if FASTTEXT not in text]
    labels = {label for text in marked for label in FASTTEXT_LABEL.findall(text)}
    return not plain or not (labels & set(_first_words(plain)) or looks_labelled(plain))


def _needs_marks(labels: Sequence[str]) -> bool:
    """Whether these labels cannot simply stand as a line's first word."""
    return len(labels) > 1 or is_filler(labels[0] + " ") or labels[0].startswith(FASTTEXT)


def _needless_mark(text: str) -> bool:
    labels, _ = _leading_labels(text.strip())
    return not labels or not _needs_marks(labels)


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
        return Example({"text": text.strip()})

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
        return Example({"text": rest}, tuple(labels) if labels[1:] else next(iter(labels), None))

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
        marked = [text for text in texts if FASTTEXT in text and _LEADING.match(text.strip())]
        self.state["fasttext"] = any(map(_needless_mark, marked))

    def parse(self, text: str) -> Example:
        if self.state.get("fasttext"):
            return super().parse(text)
        text = text.strip()
        labels, after = _leading_labels(text)
        if labels and after:
            return Example({"text": after}, tuple(labels) if labels[1:] else labels[0])
        label, *rest = re.split(r"[ \t]+", text, maxsplit=1)
        header = "label" in text.lower() and columns.find_header([text], "\t,;", self.options)
        if header and len(header.columns) > 1:
            raise Fault(f"{brief(text)} looks like a table's header: remove the lines above it")
        if labels or not rest:
            raise Fault(f"expected a label, a space and a text, but found {brief(text)}")
        return Example({"text": rest[0]}, label)

    def write(self, example: Example) -> str:
        labels = [token(label, "label") for label in label_texts(example.y)]
        if not labels:
            raise InputError("this format needs a label for every example: try text or JSON Lines")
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
