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
from online_tk.trees.sources.builder import MAX_DEPTH, TOO_DEEP
from online_tk.trees.sources.markup import MAX_ATTRIBUTES, check_attributes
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
        formatting.see(name, bool(slash), rest)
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


class _Formatting:
    """The unclosed formatting tags, and the memory that a copy of them at every other tag takes."""

    def __init__(self) -> None:
        self._unclosed: defaultdict[str, list[str]] = defaultdict(list)
        self._bytes = 0
        self._copied = 0

    def see(self, name: str, is_end: bool, attributes: str) -> None:
        if name not in _FORMATTING:
            self._copied += self._bytes
            if self._copied > MAX_COPIES * _ELEMENT_BYTES:
                raise InputError(
                    "formatting tags such as <b> are left open, and could be copied more than "
                    f"{MAX_COPIES:,} times, which is the limit"
                )
            return
        same = self._unclosed[name]
        if same and (is_end or name == "a"):
            self._bytes -= _ELEMENT_BYTES + len(same.pop())
        if not is_end and same.count(attributes) < 3:  # The standard keeps three that are alike.
            same.append(attributes)
            self._bytes += _ELEMENT_BYTES + len(attributes)
