"""Clean-up of constituency trees."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import Any

from river import base

from online_tk.errors import InputError, brief, check_count
from online_tk.trees.options import check_options
from online_tk.trees.tree import Tree, fold, unfold

# NP-SBJ-1 and NP=2, but neither -LRB- nor a hyphenated word at an inner node.
_TAGGED = re.compile(r"([A-Z][A-Z0-9$|]*+)[-=].+")

_Node = tuple[str, list[Any]]


def clean(
    tree: Tree | str,
    *,
    traces: bool = True,
    function_tags: bool = True,
    lowercase: bool = False,
    max_depth: int | None = None,
) -> Tree:
    """Remove from a treebank's tree what a parser would not print.

    Parameters
    ----------
    tree
        A `Tree` or bracketed text.
    traces
        Remove the `-NONE-` nodes, and those that they leave empty. The root always stays.
    function_tags
        Remove function tags and indexes from inner nodes: `NP-SBJ-1` becomes `NP`.
    lowercase
        Put the leaves in lower case.
    max_depth
        Drop the nodes more than this many steps below the root.

    Examples
    --------
    >>> print(clean("(S (NP-SBJ (-NONE- *)) (VP (VB Go) (ADVP-DIR (RB home))))", lowercase=True))
    (S (VP (VB go) (ADVP (RB home))))
    """
    if max_depth is not None:
        check_count("max_depth", max_depth, at_least=0)
    tree = tree if isinstance(tree, Tree) else Tree.parse(tree)

    def combine(label: str, children: list[_Node | None]) -> _Node | None:
        if not children:
            return label.lower() if lowercase else label, []
        kept = [child for child in children if child is not None]
        if traces and (label == "-NONE-" or not kept):
            return None
        return plain(label), kept

    def plain(label: str) -> str:
        return match[1] if function_tags and (match := _TAGGED.fullmatch(label)) else label

    def split(item: tuple[_Node, int]) -> tuple[str, list[tuple[_Node, int]]]:
        (label, children), depth = item
        return label, [] if depth == max_depth else [(child, depth + 1) for child in children]

    return unfold((fold(tree, combine) or (plain(tree.label), []), 0), split)


class Clean(base.Transformer):
    """The function `clean` as a River transformer.

    Parameters
    ----------
    on
        The field to clean. By default: `tree`, and any other that holds a `Tree`.
    traces, function_tags, lowercase, max_depth
        As for `clean`.

    Examples
    --------
    >>> Clean(max_depth=1).transform_one({"tree": "(S (NP-SBJ (PRP It)) (VP (VBZ is)))", "n": 2})
    {'tree': Tree.parse('(S NP VP)'), 'n': 2}
    """

    def __init__(
        self,
        on: Hashable = None,
        *,
        traces: bool = True,
        function_tags: bool = True,
        lowercase: bool = False,
        max_depth: int | None = None,
    ) -> None:
        if max_depth is not None:
            check_count("max_depth", max_depth, at_least=0)
        check_options(on, traces=traces, function_tags=function_tags, lowercase=lowercase)
        self.on = on
        self.traces = traces
        self.function_tags = function_tags
        self.lowercase = lowercase
        self.max_depth = max_depth

    def transform_one(self, x: Any) -> dict[Any, Any]:
        x = dict(x) if isinstance(x, Mapping) else {"tree" if self.on is None else self.on: x}
        if self.on is None:
            names = [name for name, value in x.items() if name == "tree" or isinstance(value, Tree)]
        else:
            names = [self.on] if self.on in x else []
        if not names:
            raise InputError(f"found no tree to clean among the fields {brief(list(x))}")
        for name in names:
            if x[name] is not None:
                x[name] = clean(
                    x[name],
                    traces=self.traces,
                    function_tags=self.function_tags,
                    lowercase=self.lowercase,
                    max_depth=self.max_depth,
                )
        return x
