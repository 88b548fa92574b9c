"""HTML, through Lexbor, which builds the tree that the HTML Standard gives to browsers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from online_tk.errors import InputError
from online_tk.trees import syntax
from online_tk.trees.sources.builder import (
    MAX_DEPTH,
    TOO_DEEP,
    Builder,
    Nodes,
    check_source,
    decoded,
    marked_encoding,
)
from online_tk.trees.sources.markup import add_attributes

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_ATTRIBUTES = 5_000
MAX_REOPENED = 1_000_000

_NOT_PROSE = {"script", "style"}
_TAG = re.compile(
    r"""(?is)<!--.*?(?:-->|\Z)|<(script|style)[\s>].*?(?:</\1|\Z)"""
    r"""|<(/?)([a-z][^\s/>]*+)((?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)"""
)
_ATTRIBUTE = re.compile(r"""[^\s/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")
_FORMATTING = set("a b big code em font i nobr s small strike strong tt u".split())  # noqa: SIM905
# These are empty, or end at the next of their kind, so leaving them open adds no depth.
_FLAT = set("area base br col embed hr img input link meta option p td th tr wbr".split())  # noqa: SIM905
_ELEMENT_BYTES = 400


def parse(source: str | bytes, *, attributes: bool, values: bool, text: bool) -> Nodes:
    check_source(source, "HTML")
    page = decoded(source) if isinstance(source, str) else _text_of(source)
    _check_cost(page)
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


def _check_cost(page: str) -> None:
    """Refuse a page that would cost quadratic time or memory, as the parser cannot be stopped.

    The standard has a parser search the open elements at each tag, compare a tag's attributes with
    each other, and copy every unclosed formatting element, such as `<b>`, into each later block.
    """
    if page.count("<") > 2 * syntax.MAX_TREE:
        raise InputError(syntax.TREE_TOO_LARGE)
    unclosed: Counter[str] = Counter()
    formatting: defaultdict[str, list[str]] = defaultdict(list)
    depth = 0  # At most this many elements have opened, and stayed open, since the last look.
    pending = 0  # The bytes that one copy of the unclosed formatting elements takes.
    copied = 0
    for match in _TAG.finditer(page):
        _, is_end, name, rest = match.groups()
        if name is None:
            continue
        name = name.lower()
        if len(rest) > 2 * MAX_ATTRIBUTES and len(_ATTRIBUTE.findall(rest)) > MAX_ATTRIBUTES:
            raise InputError(f"a tag has more than {MAX_ATTRIBUTES:,} attributes, the limit")

        if name in _FORMATTING:
            same = formatting[name]
            if same and (is_end or name == "a"):
                pending -= _ELEMENT_BYTES + len(same.pop())
            if not is_end and same.count(rest) < 3:  # The standard keeps three that are alike.
                same.append(rest)
                pending += _ELEMENT_BYTES + len(rest)
        else:
            copied += pending
        if copied > MAX_REOPENED * _ELEMENT_BYTES:
            raise InputError(
                "formatting tags such as <b> are left open, and could be copied more than "
                f"{MAX_REOPENED:,} times, which is the limit"
            )

        if is_end and unclosed[name]:
            unclosed[name] -= 1
            depth -= 1
        elif not is_end and name not in _FLAT:
            unclosed[name] += 1
            depth += 1
        if depth > 4 * MAX_DEPTH:
            _check_depth(page[: match.start()])
            unclosed.clear()
            depth = 0


def _check_depth(start: str) -> None:
    """Many tags are unclosed, but the parser may have closed them: see how deep it is by now."""
    elements = _parsed(start).css("*")
    node = elements[-1]
    for _ in range(MAX_DEPTH + 1):
        if (node := node.parent) is None:
            return
    raise InputError(TOO_DEEP)
