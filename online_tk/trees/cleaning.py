"""Clean-up of constituency trees."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from river import base

from online_tk.trees.edits import top_of
from online_tk.trees.tree import Tree, fold, is_nltk, unfold
from online_tk.trees.views import check_options
from online_tk.utils.errors import InputError, brief, check_count

# NP-SBJ-1 and NP=2, but neither -LRB- nor a hyphenated word at an inner node.
_TAGGED = re.compile(r"([A-Z][A-Z0-9$|]*+)[-=].+")

# The Penn historical corpora write a trace as a leaf, with no -NONE- above it.
_TRACE = re.compile(r"\*(?:(?:T|ICH|CL|pro|PRO|con|exp|arb)\*(?:-[0-9]+)?|-[0-9]+)")
_SILENT_PARENT = re.compile(r"(?:C|W[A-Z]*P|NP|TO)(?:[-=].*)?")

_Node = tuple[str, list[Any]]


def clean(
    tree: Tree | str,
    *,
    traces: bool = True,
    function_tags: bool = True,
    lowercase: bool = False,
    max_depth: int | None = None,
    max_nodes: int | None = None,
    blank_inner: bool = False,
) -> Tree:
    """Remove from a treebank's tree what a parser would not print.

    Parameters
    ----------
    tree
        A `Tree`, an `nltk.Tree` or bracketed text.
    traces
        Remove the `-NONE-` nodes, and those that they leave empty. The root always stays. Of
        the Penn historical corpora, remove traces such as `*pro*`, and `ID` and `CODE` nodes.
    function_tags
        Remove function tags and indexes from inner nodes: `NP-SBJ-1` becomes `NP`.
    lowercase
        Put the leaves in lower case.
    max_depth
        Drop the nodes more than this many steps below the root.
    max_nodes
        Keep this many nodes, level by level from the root, and at most 5,000 children of each.
    blank_inner
        Label every inner node `X`, for a treebank whose inner labels give the class away.

    Examples
    --------
    >>> print(clean("(S (NP-SBJ (-NONE- *)) (VP (VB Go) (ADVP-DIR (RB home))))", lowercase=True))
    (S (VP (VB go) (ADVP (RB home))))
    """
    _check_sizes(max_depth, max_nodes)
    if not isinstance(tree, Tree):
        tree = Tree.from_nltk(tree) if is_nltk(tree) else Tree.parse(tree)
    if traces:
        tree = _without_historical_marks(tree)

    def combine(label: str, children: list[_Node | None]) -> _Node | None:
        if not children:
            return label.lower() if lowercase else label, []
        kept = [child for child in children if child is not None]
        if traces and (label == "-NONE-" or not kept):
            return None
        return plain(label), kept

    def plain(label: str) -> str:
        if blank_inner:
            return "X"
        return match[1] if function_tags and (match := _TAGGED.fullmatch(label)) else label

    def split(item: tuple[_Node, int]) -> tuple[str, list[tuple[_Node, int]]]:
        (label, children), depth = item
        return label, [] if depth == max_depth else [(child, depth + 1) for child in children]

    cleaned = unfold((fold(tree, combine) or (plain(tree.label), []), 0), split)
    return cleaned if max_nodes is None else top_of(cleaned, max_nodes)


def _without_historical_marks(tree: Tree) -> Tree:
    """The tree without what those corpora add, if it has their `ID` or one of their traces."""
    has_id = tree.label == "ROOT" and any(
        c.label == "ID" and len(c) == 2 for c in tree.children[1:]
    )
    if not has_id and not any(leaf[0] == "*" and _TRACE.fullmatch(leaf) for leaf in tree.leaves()):
        return tree

    def combine(label: str, children: list[_Node | None]) -> _Node | None:
        if not children:
            return None if _TRACE.fullmatch(label) else (label, [])
        if has_id and label in ("ID", "CODE", "METADATA"):
            return None
        if has_id and children in ([("0", [])], [("*", [])]) and _SILENT_PARENT.fullmatch(label):
            return None
        kept = [child for child in children if child is not None]
        return (label, kept) if kept else None

    top = fold(tree, combine) or (tree.label, [])
    # The root was only there to hold the ID beside the sentence.
    return unfold(top[1][0] if has_id and len(top[1]) == 1 else top, lambda node: node)


def _check_sizes(max_depth: int | None, max_nodes: int | None) -> None:
    if max_depth is not None:
        check_count("max_depth", max_depth, at_least=0)
    if max_nodes is not None:
        check_count("max_nodes", max_nodes)


@dataclass(eq=False, repr=False)
class Clean(base.Transformer):
    """The function `clean` as a River transformer.

    Parameters
    ----------
    on
        The field to clean. By default: `tree`, and any other that holds a `Tree`.
    traces, function_tags, lowercase, max_depth, max_nodes, blank_inner
        As for `clean`.

    Examples
    --------
    >>> Clean(max_depth=1).transform_one({"tree": "(S (NP-SBJ (PRP It)) (VP (VBZ is)))", "n": 2})
    {'tree': Tree.parse('(S NP VP)'), 'n': 2}
    """

    on: Hashable = None
    _: KW_ONLY
    traces: bool = True
    function_tags: bool = True
    lowercase: bool = False
    max_depth: int | None = None
    max_nodes: int | None = None
    blank_inner: bool = False

    def __post_init__(self) -> None:
        check_options(self)
        _check_sizes(self.max_depth, self.max_nodes)

    def transform_one(self, x: Any) -> dict[Any, Any]:
        x = dict(x) if isinstance(x, Mapping) else {"tree" if self.on is None else self.on: x}
        if self.on is None:
            names = [k for k, v in x.items() if k == "tree" or isinstance(v, Tree) or is_nltk(v)]
        else:
            names = [self.on] if self.on in x else []
        if not names:
            raise InputError(f"found no tree to clean among the fields {brief(list(x))}")
        options = {name: value for name, value in vars(self).items() if name != "on"}
        return x | {name: clean(x[name], **options) for name in names if x[name] is not None}
