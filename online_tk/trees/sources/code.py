"""Source code in other languages, through tree-sitter and each grammar's own package."""

from __future__ import annotations

import functools
import importlib
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from online_tk.trees.sources.builder import (
    EDITION,
    Builder,
    Nodes,
    check_code,
    decoded,
)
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
# The languages whose grammars take a method only within a class, and what they make of one alone.
_WITH_CLASSES = ("c_sharp", "java", "javascript", "php", "tsx", "typescript")
_LONE_METHOD = {"global_statement", "statement_block"}
_ONLY_CPP = {
    "namespace_definition",
    "class_specifier",
    "template_declaration",
    "qualified_identifier",
    "reference_declarator",
    "using_declaration",
    "access_specifier",
}
_FOR_BOTH = re.compile(rb"(?:ifdef|defined)[ \t(]++__cplusplus")
_CHUNK = 1024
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


def load(source: str | bytes, language: str, edition: int = EDITION) -> Node:
    """The root of the syntax tree. What the grammar cannot parse is under nodes labelled ERROR."""
    check_code(source)
    language = check_language(language)
    data = re.sub(r"\r\n?", "\n", decoded(source)).encode(errors="replace")
    if b"\0" in data:
        raise InputError(
            "a NUL character: if this is code, give the encoding option, such as utf-16"
        )
    if edition == 1:
        return _parsed(data, language)
    is_untagged = language == "php" and not re.search(rb"\A\s*<|<\?(?:php|=)", data)
    root = _parsed(b"<?php " + data if is_untagged else data, language)
    if language == "c" and (root.has_error or re.search(rb"\b(?:class|namespace)\b", data)):
        return _as_cpp(data) or root  # The two languages share the ending .h.
    kinds = {node.type for node in root.children}
    if language in _WITH_CLASSES and (root.has_error or kinds & _LONE_METHOD):
        return _as_methods(data, language) or root
    return root


def _as_cpp(data: bytes) -> Node | None:
    """The tree as C++, if the code has something that C has not."""
    if _FOR_BOTH.search(data):
        return None
    root = _parsed(data, "cpp")
    waiting = [root]
    while waiting:
        node = waiting.pop()
        # What is under an error, or lacks a token, may be a guess at one of C's macros.
        is_sure = not any(child.is_missing or child.is_error for child in node.children)
        if node.type in _ONLY_CPP and is_sure:
            return root
        if not node.is_error and node.type != "compound_statement":
            waiting += node.named_children
    return None


def _as_methods(data: bytes, language: str) -> Node | None:
    """The body of a class around the code, if that parses and has a method. No line moves."""
    start = b"<?php class A {" if language == "php" else b"class A {"
    root = _parsed(start + data.removeprefix(b"<?php") + b"\n}", language)
    body = None if root.has_error else root.children[-1].child_by_field_name("body")
    is_whole = body is not None and body.start_byte == len(start) - 1
    return body if body and is_whole and any(functions(body)) else None


def _parsed(data: bytes, language: str) -> Node:
    """A grammar reads to the end from each comment or string that is never closed, so count."""
    allowed: float = _CHUNK * 4096 + 20 * len(data)

    def read(start: int, _: object) -> bytes:
        nonlocal allowed
        chunk = data[start : start + _CHUNK] if allowed > 0 else b""
        allowed -= len(chunk)
        return chunk

    tree = require("tree_sitter", "code").Parser(_grammar(language)).parse(read)
    if allowed <= 0:
        raise InputError("the code has too many comments or strings that are never closed")
    allowed = math.inf  # A node's text is read in the same way.
    return tree.root_node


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


def convert(root: Node, **options: Any) -> Nodes:
    tree = Builder(**options)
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
            if tree.text:
                tree.phrase("comment", _text(node))
        elif node.child_count or node == root:
            tree.open(kind)
            waiting.append(None)
            waiting += reversed(node.children)
        else:
            is_name = _IDENTIFIER.search(kind)
            is_kept = tree.identifiers if is_name else tree.values or not _LITERAL.search(kind)
            tree.phrase(kind, _text(node) if is_kept else "")
    return tree.nodes()


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
