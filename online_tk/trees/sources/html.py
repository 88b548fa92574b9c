"""HTML, through Lexbor, which builds the tree that the HTML Standard gives to browsers."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections.abc import Mapping
from html.entities import html5
from typing import TYPE_CHECKING, Any

from online_tk.trees.sources import xml
from online_tk.trees.sources.builder import (
    LONGEST_WORD,
    Builder,
    DocumentError,
    Nodes,
    check_source,
    decoded,
    marked_encoding,
    web_encoding,
    words_in,
)
from online_tk.trees.sources.html_cost import check_cost
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import nfc, plain

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_HEAD = 1024  # Where the HTML Standard stops looking for an encoding.
_XHTML = re.compile(r"""<html\s[^<>]*?xmlns\s*=\s*["']http://www\.w3\.org/1999/xhtml["']""")
_ENTITY = re.compile(r"&(\w++;)")


class _Page(Builder):
    """HTML as it is seen: without scripts, and with each word whole where it starts.

    A word goes on through tags that only change its look, as in `un<i>til</i>`. But a capital
    after a small letter starts another, as does a link: menus are written with no spaces.
    """

    _UNSEEN = ("script", "style", "template")
    _INLINE = re.compile(
        "abbr|b|bdi|bdo|big|cite|code|dfn|em|font|i|ins|kbd|mark|nobr|s|samp|small|span|strike"
        "|strong|tt|u|var|wbr"
    )

    _unfinished: int | None = None  # The leaf of the word that the last text ended in.
    _hidden = 0  # How many of the open elements are, or are within, an unseen one.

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

    def add_text(self, text: str) -> None:
        if self._hidden or not self.text:
            return
        if self.edition == 1:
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


def parse(source: str | bytes, **options: Any) -> Nodes:
    check_source(source, "HTML")
    page = decoded(source) if isinstance(source, str) else _text_of(source)
    tree = _Page(**options)
    if tree.edition > 1 and _XHTML.search(page, 0, 4 * _HEAD):
        with contextlib.suppress(DocumentError):  # Many pages that claim to be XHTML are not.
            return xml.read_into(_Page(**options), _ENTITY.sub(_numbered, page))
    check_cost(page, _depth_at_end)
    node = _parsed(page).root
    above: list[LexborNode] = []
    while node is not None or above:
        if node is None:
            tree.end()
            finished = above.pop()
            node = finished.next if above else None
        elif node.is_element_node:
            tree.start(node.tag or "?", node.attributes)
            above.append(node)
            node = node.first_child
        else:
            if node.is_text_node:
                tree.add_text(node.text_content or "")
            node = node.next
    return tree.nodes()


def _numbered(entity: re.Match[str]) -> str:
    """One of HTML's entities, as XML knows it without a DTD."""
    return "".join(f"&#{ord(character)};" for character in html5.get(entity[1], "")) or entity[0]


def _text_of(data: bytes) -> str:
    """Decode as browsers do: by a mark, then as declared, then as UTF-8 or else Windows-1252."""
    if encoding := marked_encoding(data) or _declared_encoding(data[:_HEAD]):
        return data.decode(encoding, "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _declared_encoding(head: bytes) -> str | None:
    labels = []
    for meta in _parsed(head.decode("latin-1")).css("meta[charset], meta[http-equiv][content]"):
        content = re.search(
            r"""(?i)charset\s*=[\s"']*([^\s"';]+)""", meta.attrs.get("content") or ""
        )
        labels.append(meta.attrs.get("charset") or (content[1] if content else None))
    labels.append(xml.declared_label(head))
    return next(filter(None, map(web_encoding, filter(None, labels))), None)


def _parsed(page: str) -> LexborHTMLParser:
    from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, SelectolaxError

    try:
        return LexborHTMLParser(page, options=LexborDocumentOptions.WO_EVENTS)
    except (SelectolaxError, MemoryError):
        raise InputError("the page needs more memory than HTML's parser can have") from None


def _depth_at_end(page: str) -> int:
    node: LexborNode | None = _parsed(page).css("*")[-1]
    depth = 0
    while node is not None and node.is_element_node:
        node = node.parent
        depth += 1
    return depth
