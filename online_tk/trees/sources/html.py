"""HTML, through Lexbor, which builds the tree that the HTML Standard gives to browsers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from online_tk.trees.sources.builder import (
    Builder,
    Nodes,
    check_source,
    decoded,
    marked_encoding,
)
from online_tk.trees.sources.html_cost import check_cost
from online_tk.trees.sources.markup import add_attributes

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_NOT_PROSE = {"script", "style"}


def parse(source: str | bytes, *, attributes: bool, values: bool, text: bool) -> Nodes:
    check_source(source, "HTML")
    page = decoded(source) if isinstance(source, str) else _text_of(source)
    check_cost(page, _depth_at_end)
    tree = Builder()
    node = _parsed(page).root
    above: list[LexborNode] = []
    while node is not None or above:
        if node is None:
            tree.close()
            finished = above.pop()
            node = finished.next if above else None
        elif node.is_element_node:
            tag = node.tag or "?"
            tree.open(tag)
            if attributes:
                add_attributes(tree, node.attributes, values)
            above.append(node)
            node = None if tag in _NOT_PROSE else node.first_child
        else:
            if text and node.is_text_node:
                tree.words(node.text_content or "")
            node = node.next
    return tree.nodes()


def _text_of(data: bytes) -> str:
    """Decode as browsers do: by a mark, then by `<meta>`, then as UTF-8 or else Windows-1252."""
    from selectolax.lexbor import LexborHTMLParser

    if marked := marked_encoding(data):
        return data.decode(marked, "replace")
    if b"charset" in data[:1024].lower():
        # After this tag nothing is markup, so the parser only decodes.
        recoded = LexborHTMLParser(b"<plaintext>" + data, encoding=True).raw_html
        return recoded.removeprefix(b"<plaintext>").decode(errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _parsed(page: str) -> LexborHTMLParser:
    from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

    return LexborHTMLParser(page, options=LexborDocumentOptions.WO_EVENTS)


def _depth_at_end(page: str) -> int:
    node: LexborNode | None = _parsed(page).css("*")[-1]
    depth = 0
    while node is not None and node.is_element_node:
        node = node.parent
        depth += 1
    return depth
