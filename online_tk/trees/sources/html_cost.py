"""Refusing a page that would cost quadratic time or memory, since the parser cannot be stopped.

The HTML Standard has a parser search the open elements at each tag, compare an element's attributes
with each other, and copy every unclosed formatting element, such as `<b>`, into each later block.
This estimates those costs from the tags alone.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from online_tk.trees import syntax
from online_tk.trees.sources.builder import (
    MAX_ATTRIBUTES,
    MAX_DEPTH,
    TOO_DEEP,
    check_attributes,
)
from online_tk.utils.errors import InputError

MAX_COPIES = 1_000_000
MAX_NAMES = 10_000

_TAG = re.compile(
    r"(?is)<!--.*?(?:-->|\Z)|<(script|style|textarea|title)(?:\s[^<>]*+(?<!/))?>.*?(?:</\1|\Z)"
    r"""|<(/?)([a-z][^\s/>]*+)((?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)"""
)
_ATTRIBUTE = re.compile(r"""[^\s/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")
_FORMATTING = set("a b big code em font i nobr s small strike strong tt u".split())  # noqa: SIM905
# These are empty, or end at the next of their kind, so leaving them open adds no depth.
_FLAT = set("area base br col embed hr img input link meta option p td th tr wbr".split())  # noqa: SIM905
_CELLS = {"td", "th", "caption"}
_SECTIONS = {"tbody", "thead", "tfoot"}
_TABLE_PARTS = _CELLS | _SECTIONS | {"tr", "col", "colgroup"}
# An end tag within one of these does not close the formatting that was opened outside it.
_BARRIERS = {"table", "applet", "marquee", "object", "select", "template", "foreignobject", "desc"}
_ELEMENT_BYTES = 400


def check_cost(page: str, depth_at_end: Callable[[str], int]) -> None:
    """`depth_at_end` parses the start of a page, and says how many elements are open after it."""
    if page.count("<") - page.count("</") > syntax.MAX_TREE:
        raise InputError(syntax.TREE_TOO_LARGE)
    names = set()
    merged = 0  # A repeated <html> or <body> gives its attributes to the first.
    nesting = _Nesting()
    formatting = _Formatting()
    for match in _TAG.finditer(page):
        _, slash, name, rest = match.groups()
        if name is None:
            continue
        name = name.lower()
        names.add(name)
        if len(names) > MAX_NAMES:
            raise InputError(f"the page has more than {MAX_NAMES:,} kinds of tag, the limit")
        if name in ("html", "body"):
            merged += len(_ATTRIBUTE.findall(rest))
            check_attributes(merged)
        elif len(rest) > MAX_ATTRIBUTES:
            check_attributes(len(_ATTRIBUTE.findall(rest)))
        is_foreign = bool(nesting.unclosed["svg"] or nesting.unclosed["math"])
        formatting.see(name, bool(slash), rest, is_foreign)
        nesting.see(name, bool(slash))
        if nesting.depth > 4 * MAX_DEPTH:
            # The parser may have closed them itself. A template's content cannot be seen.
            if nesting.unclosed["template"] or depth_at_end(page[: match.start()]) > MAX_DEPTH:
                raise InputError(TOO_DEEP)
            nesting = _Nesting()


class _Nesting:
    """The elements that have a start tag and no end tag."""

    def __init__(self) -> None:
        self.unclosed: Counter[str] = Counter()
        self.depth = 0

    def see(self, name: str, is_end: bool) -> None:
        unclosed = self.unclosed
        if is_end:
            if unclosed[name]:
                unclosed[name] -= 1
                self.depth -= 1
        elif name not in _FLAT or unclosed["svg"] or unclosed["math"]:
            unclosed[name] += 1
            self.depth += 1


class _Scope:
    """The page, a table cell or a barrier, with the formatting tags that are unclosed in it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.unclosed: defaultdict[str, list[str]] = defaultdict(list)
        self.bytes = 0


class _Formatting:
    """The memory that a copy of the unclosed formatting tags at every other tag takes."""

    def __init__(self) -> None:
        self._scopes = [_Scope("")]
        self._bytes = 0
        self._copied = 0

    def see(self, name: str, is_end: bool, attributes: str, is_foreign: bool) -> None:
        if name in _FORMATTING:
            if is_end or name == "a":
                self._remove(name)
        elif not is_foreign or name in ("foreignobject", "desc"):
            self._change_scope(name, is_end)
        if name not in _FORMATTING or is_end or name in ("a", "nobr"):  # It may close others.
            self._copied += self._bytes
            if self._copied > MAX_COPIES * _ELEMENT_BYTES:
                raise InputError(
                    "formatting tags such as <b> are left open, and could be copied more than "
                    f"{MAX_COPIES:,} times, which is the limit"
                )
        if name in _FORMATTING and not is_end:
            self._add(name, attributes)

    def _add(self, name: str, attributes: str) -> None:
        same = self._scopes[-1].unclosed[name]
        if same.count(attributes) < 3:  # The standard keeps three that are alike.
            same.append(attributes)
            self._count(_ELEMENT_BYTES + len(attributes))

    def _remove(self, name: str) -> None:
        if same := self._scopes[-1].unclosed[name]:
            self._count(-_ELEMENT_BYTES - len(same.pop()))

    def _count(self, change: int) -> None:
        self._scopes[-1].bytes += change
        self._bytes += change

    def _change_scope(self, name: str, is_end: bool) -> None:
        scopes = self._scopes
        inner = scopes[-1].name
        closers = (inner, "table", "tr") if is_end else _TABLE_PARTS
        if inner in _CELLS and name in closers:
            self._bytes -= scopes.pop().bytes  # Only a cell takes its formatting with it.
        if is_end:
            if name == scopes[-1].name or (inner in _CELLS and name in _SECTIONS):
                self._leave_barrier()
        elif name in _BARRIERS or (name in _CELLS and scopes[-1].name == "table"):
            scopes.append(_Scope(name))

    def _leave_barrier(self) -> None:
        inner = self._scopes.pop()
        self._bytes -= inner.bytes
        for name, tags in inner.unclosed.items():
            for attributes in tags:
                self._add(name, attributes)
