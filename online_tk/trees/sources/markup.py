"""From the elements and the text of XML and HTML to nodes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping

from online_tk.trees.sources.builder import LONGEST_WORD, Builder, words_in
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import nfc, plain

MAX_ATTRIBUTES = 5_000
# An attribute's longer values are data, such as a drawing's path or an image in a URL.
_VALUE_WORDS = 20


class Markup(Builder):
    """The shape that XML and HTML share: an element over its attributes, words and elements."""

    def __init__(self, attributes: bool, values: bool, text: bool, edition: int) -> None:
        super().__init__(edition)
        self._keeps_attributes = attributes
        self._keeps_values = values
        self._keeps_text = text

    def start(self, tag: str, attributes: Mapping[str, str | None]) -> None:
        """Open an element, with `(@name words of the value)` for each attribute, sorted by name."""
        self.open(tag)
        if not self._keeps_attributes:
            return
        check_attributes(len(attributes))
        for name, value in sorted(attributes.items()):
            self.open(f"@{name}")
            if self._keeps_values and value:
                self.words(value, _VALUE_WORDS)
            self.close()

    def end(self) -> None:
        self.close()

    def text(self, text: str) -> None:
        if self._keeps_text:
            self.words(text)


class Page(Markup):
    """HTML as it is seen: without scripts, and with each word whole where it starts.

    A word goes on through tags that only change its look, as in `un<i>til</i>`. But a capital
    after a small letter starts another, as does a link: menus are written with no spaces.
    """

    _UNSEEN = ("script", "style", "template")
    _INLINE = re.compile(
        "abbr|b|bdi|bdo|big|cite|code|dfn|em|font|i|ins|kbd|mark|nobr|s|samp|small|span|strike"
        "|strong|tt|u|var|wbr"
    )

    def __init__(self, attributes: bool, values: bool, text: bool, edition: int) -> None:
        super().__init__(attributes, values, text, edition)
        self._unfinished: int | None = None  # The leaf of the word that the last text ended in.
        self._hidden = 0  # How many of the open elements are, or are within, an unseen one.

    def start(self, tag: str, attributes: Mapping[str, str | None]) -> None:
        if not self._hidden:
            super().start(tag, attributes)
        if self._hidden or tag in self._UNSEEN:
            self._hidden += 1
        if not self._INLINE.fullmatch(tag):
            self._unfinished = None

    def end(self) -> None:
        self._hidden = max(self._hidden - 1, 0)
        if not self._hidden:
            tag = self._labels[self._open[-1]]
            if tag != "a" and not self._INLINE.fullmatch(tag):
                self._unfinished = None
            self.close()

    def text(self, text: str) -> None:
        if self._hidden or not self._keeps_text:
            return
        if self._edition == 1:
            self.words(text)
        elif text := plain(text):
            leaf = self._unfinished
            if leaf is not None and (rest := _rest_of_word(self._labels[leaf], text)):
                self._labels[leaf] = nfc(self._labels[leaf] + rest)[:LONGEST_WORD]
                text = text[len(rest) :]
            if text:
                self.words(text)
                self._unfinished = len(self._labels) - 1 if _is_letter(text[-1]) else None


def _rest_of_word(start: str, text: str) -> str:
    if not _is_letter(text[0]) or (start[-1].islower() and text[0].isupper()):
        return ""
    return next(words_in(text))[0]


def _is_letter(character: str) -> bool:
    """Whether it is a letter or a mark, in a script that puts spaces between words."""
    is_wide = unicodedata.east_asian_width(character) == "W"
    return unicodedata.category(character)[0] in "LM" and not is_wide


def check_attributes(count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise InputError(f"an element has more than {MAX_ATTRIBUTES:,} attributes, the limit")
