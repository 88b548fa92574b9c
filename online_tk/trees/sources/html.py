"""HTML, through Lexbor, which builds the tree that the HTML Standard gives to browsers."""

from __future__ import annotations

import contextlib
import re
from html.entities import html5
from typing import TYPE_CHECKING

from online_tk.trees.sources import xml
from online_tk.trees.sources.builder import (
    EDITION,
    DocumentError,
    Nodes,
    check_source,
    decoded,
    marked_encoding,
    web_encoding,
)
from online_tk.trees.sources.html_cost import check_cost
from online_tk.trees.sources.markup import Page
from online_tk.utils.errors import InputError

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_HEAD = 1024  # Where the HTML Standard stops looking for an encoding.
_XHTML = re.compile(r"""<html\s[^<>]*?xmlns\s*=\s*["']http://www\.w3\.org/1999/xhtml["']""")
_ENTITY = re.compile(r"&(\w++;)")


def parse(
    source: str | bytes, *, attributes: bool, values: bool, text: bool, edition: int = EDITION
) -> Nodes:
    check_source(source, "HTML")
    page = decoded(source) if isinstance(source, str) else _text_of(source)
    if edition > 1 and _XHTML.search(page, 0, 4 * _HEAD):
        with contextlib.suppress(DocumentError):  # Many pages that claim to be XHTML are not.
            numbered = _ENTITY.sub(_numbered, page)
            return xml.read_into(Page(attributes, values, text, edition), numbered)
    check_cost(page, _depth_at_end)
    tree = Page(attributes, values, text, edition)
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
                tree.text(node.text_content or "")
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
