"""Source code in other languages, through tree-sitter and each grammar's own package."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from online_tk.trees.sources.builder import Builder, Nodes, check_code, decoded
from online_tk.utils.errors import InputError, brief, require

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LANGUAGES = {
    ".c": "c",
    ".h": "c",
    **dict.fromkeys([".cc", ".cpp", ".cxx", ".hh", ".hpp"], "cpp"),
    ".cs": "c_sharp",
    ".go": "go",
    ".java": "java",
    **dict.fromkeys([".js", ".cjs", ".mjs", ".jsx"], "javascript"),
    ".php": "php",
    ".rb": "ruby",
    ".rs": "rust",
    **dict.fromkeys([".sh", ".bash"], "bash"),
    ".ts": "typescript",
    ".tsx": "tsx",
}
_OTHER_NAMES = {"c++": "cpp", "c#": "c_sharp", "csharp": "c_sharp"}
_FUNCTIONS = {
    "arrow_function",
    "constructor_declaration",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "generator_function_declaration",
    "method",
    "method_declaration",
    "method_definition",
    "singleton_method",
}
_IDENTIFIER = re.compile(r"identifier|name$|variable$|^(?:constant|word)$")
_LITERAL = re.compile(r"literal|string|number|integer|float|char|content|regex|heredoc|text|symbol")
_PUNCTUATION = set("()[]{},;.:\"'`")


def check_language(language: object) -> str:
    """The name of a language, as its grammar's package spells it."""
    name = language.lower().replace("-", "_") if isinstance(language, str) else ""
    name = _OTHER_NAMES.get(name, name)
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}", name):
        raise InputError(f"language must be a name such as java or c, not {brief(language)}")
    return name


@functools.cache
def _grammar(language: str) -> Language:
    tree_sitter = require("tree_sitter", "code")
    package = "tree_sitter_" + ("typescript" if language == "tsx" else language)
    try:
        module = importlib.import_module(package)
    except ImportError as error:
        raise ImportError(
            f"{language} needs its tree-sitter grammar: run pip install {package.replace('_', '-')}"
        ) from error
    # A package with several grammars has a function for each.
    return tree_sitter.Language(
        (getattr(module, f"language_{language}", None) or module.language)()
    )


def load(source: str | bytes, language: str) -> Node:
    """The root of the syntax tree. What the grammar cannot parse is under nodes labelled ERROR."""
    check_code(source)
    grammar = _grammar(check_language(language))
    data = re.sub(r"\r\n?", "\n", decoded(source)).encode(errors="replace")
    if b"\0" in data:
        raise InputError(
            "a NUL character: if this is code, give the encoding option, such as utf-16"
        )
    return require("tree_sitter", "code").Parser(grammar).parse(data).root_node


def functions(root: Node) -> Iterator[Node]:
    """The functions and methods in source order. One that is inside another stays a part of it."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _FUNCTIONS:
            yield node
        else:
            waiting += reversed(node.named_children)


def place_of(function: Node) -> tuple[str, int]:
    """A function's name (or its variable's, or nothing), and the line where it starts."""
    node = function.child_by_field_name("name")
    inner = function
    while node is None and (declarator := inner.child_by_field_name("declarator")) is not None:
        inner = declarator  # C's `*f(void)` wraps the name in a pointer and a parameter list.
    if inner != function:
        node = inner
    elif node is None and function.parent and function.parent.type == "variable_declarator":
        node = function.parent.child_by_field_name("name")
    name = "" if node is None else " ".join(_text(node).split())[:100]
    return name, function.start_point[0] + 1


def convert(root: Node, *, identifiers: bool, values: bool, text: bool) -> Nodes:
    tree = Builder()
    waiting: list[Node | None] = [root]  # None closes a node.
    while waiting:
        node = waiting.pop()
        if node is None:
            tree.close()
            continue
        kind = node.type
        if not node.is_named:
            if kind.strip() and kind not in _PUNCTUATION and not node.is_missing:
                tree.leaf(kind)  # A keyword or an operator.
        elif "comment" in kind:
            if text:
                tree.open("comment")
                tree.words(_text(node))
                tree.close()
        elif node.child_count or node == root:
            tree.open(kind)
            waiting.append(None)
            waiting += reversed(node.children)
        else:
            tree.open(kind)
            is_name = _IDENTIFIER.search(kind) is not None
            is_literal = not is_name and _LITERAL.search(kind) is not None
            if (identifiers or not is_name) and (values or not is_literal):
                tree.words(_text(node))
            tree.close()
    return tree.nodes()


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
