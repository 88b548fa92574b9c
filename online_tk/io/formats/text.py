"""Raw text, one example a line, with or without a label as its first word."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from online_tk.errors import InputError, brief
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
from online_tk.lines import Line

_FASTTEXT = re.compile(r"__label__([^ \t]+)[ \t]*")
_CODE = re.compile(r"__label__.+|[-+]?[0-9.]+|[A-Z]{2,}[0-9]*|[\w-]+[:_][\w:-]+")
_OPENERS = re.compile(
    r"(?i)(?:a|an|the|this|that|these|there|i|you|he|she|it|we|they|my|our|your|wh(?:at|o|om|ose|en"
    r"|ere|y|ich)|how|is|are|was|were|do|does|did|can|could|will|would|in|on|if|please)(?:['’]\w+)?"
)


def looks_labelled(texts: Sequence[str]) -> bool:
    """Whether the first words of these lines are labels: codes, or a few words that come again."""
    firsts = [words[0] for text in texts if len(words := text.split(None, 1)) == 2]
    if 2 * len(firsts) <= len(texts):
        return False
    if 10 * sum(_OPENERS.fullmatch(word) is not None for word in firsts) > len(firsts):
        return False
    if all(len(word) < 200 and _CODE.fullmatch(word) for word in firsts):
        return True
    if len(firsts) < 20 and all(word.islower() for word in firsts):
        return True
    return 2 * len(set(firsts)) <= len(firsts)


class Text(Format):
    """No labels: each line that is not blank is a text."""

    def frame(self, line: Line) -> Iterable[list[Line]]:
        return [[line]] if line.fault or line.text.strip() else []

    def parse(self, text: str) -> Example:
        return Example({"text": text.strip()})

    def write(self, example: Example) -> str:
        return _text_of(example) + "\n"


class Labelled(Format):
    """A label, white space and a text, as in TREC. FastText's `__label__` prefix is dropped."""

    def parse(self, text: str) -> Example:
        text, labels, at = text.strip(), [], 0
        while match := _FASTTEXT.match(text, at):
            labels.append(match[1])
            at = match.end()
        label, *rest = re.split(r"[ \t]+", text, maxsplit=1)
        if labels and text[at:]:
            return Example({"text": text[at:]}, tuple(labels) if labels[1:] else labels[0])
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
        if labels[1:] or is_filler(labels[0] + " ") or labels[0].startswith("__label__"):
            labels = [f"__label__{label}" for label in labels]
        if labels[0].startswith("__label__") and _FASTTEXT.match(text):
            raise InputError(f"the text {brief(text)} would be read as a label: try JSON Lines")
        return f"{' '.join(labels)} {text}\n"


def _text_of(example: Example) -> str:
    fields = {name: value for name, value in (example.x or {}).items() if name != "id"}
    text = only_field(fields, "text", str, "text").strip()
    if not text or "\n" in text or "\r" in text:
        raise InputError(f"this format holds one line of text, not {brief(text)}: try JSON Lines")
    return str(text)
