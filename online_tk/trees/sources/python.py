"""Python source, through the `ast` module of the running interpreter."""

from __future__ import annotations

import ast
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from typing import Any

from online_tk.trees.sources.builder import (
    Builder,
    DocumentError,
    Nodes,
    check_code,
    decoded,
    marked_encoding,
)
from online_tk.utils.errors import InputError

Function = ast.FunctionDef | ast.AsyncFunctionDef

_MAX_MARKS = 1_000
_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f])++")


def load(source: str | bytes) -> ast.Module:
    """The syntax tree of a module, or of an indented piece of one. None of it is run."""
    check_code(source)
    if isinstance(source, str) or marked_encoding(source):
        source = decoded(source)
    _check_marks(source if isinstance(source, str) else source.decode(errors="ignore"))
    try:
        with warnings.catch_warnings(action="ignore"):  # Of doubtful escapes in its strings.
            return _parsed(source)
    except SyntaxError as error:
        version = "{}.{}".format(*sys.version_info)
        hint = ": give the encoding option" if "can't decode" in error.msg else ""
        cause = f"this is not Python {version}: {error.msg}{hint}"
        raise DocumentError(cause, error.lineno or 1, max(error.offset or 1, 1)) from None
    except (RecursionError, MemoryError):
        raise InputError(
            "the code is nested too deeply, or too large, for Python's parser"
        ) from None
    except ValueError as error:
        raise InputError(f"this is not Python: {error}") from None


def _check_marks(text: str) -> None:
    """Python normalises each name, which takes time in the square of a run of marks."""
    for run in () if text.isascii() else _MARKS.finditer(text):
        if len(run[0]) > _MAX_MARKS and any(map(unicodedata.combining, run[0])):
            raise InputError(f"the code has more than {_MAX_MARKS:,} marks in a row, the limit")


def _parsed(source: str | bytes) -> ast.Module:
    first = next((line for line in source[:1000].splitlines() if line.strip()), "")
    if not (isinstance(source, str) and first[:1].isspace() and first.lstrip()[:1] != "#"):
        return ast.parse(source)
    # A method, as `inspect.getsource` gives it. Dedenting would fail on a string of many lines.
    try:
        block, *rest = ast.parse(f"if 1:\n{source}").body
    except SyntaxError as error:
        error.lineno = max((error.lineno or 1) - 1, 1)
        raise
    assert isinstance(block, ast.If)
    return ast.increment_lineno(ast.Module(block.body + rest, []), -1)


def functions(module: ast.Module) -> Iterator[Function]:
    """The functions and methods in source order. One that is inside another stays a part of it."""
    waiting: list[ast.AST] = [module]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Function):
            yield node
        elif not isinstance(node, ast.expr):
            waiting += reversed(list(ast.iter_child_nodes(node)))


def place_of(function: Function) -> tuple[str, int]:
    """A function's name, and the line where it starts."""
    return function.name, function.lineno


def convert(root: ast.AST, **options: Any) -> Nodes:
    tree = Builder(**options)
    waiting: list[ast.AST | str | None] = [root]  # None closes a node.
    while waiting:
        node = waiting.pop()
        if node is None:
            tree.close()
        elif isinstance(node, str):
            tree.leaf(node)
        elif isinstance(node, ast.Expr) and type(said := getattr(node.value, "value", 0)) is str:
            if tree.text:
                tree.phrase("Docstring", said)
        elif isinstance(node, ast.Constant):
            tree.open("Constant")
            if not (tree.values and _add_value(tree, node.value)):
                tree.leaf(type(node.value).__name__)
            tree.close()
        else:
            tree.open(type(node).__name__)
            waiting.append(None)
            waiting += reversed(_children(node, tree.identifiers))
    return tree.nodes()


def _children(node: ast.AST, identifiers: bool) -> list[ast.AST | str]:
    """A mark of loading or storing is left out, since its place implies it."""
    children: list[ast.AST | str] = []
    for _, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else (value,):
            if isinstance(child, str):
                if identifiers and child:
                    children.append(child)
            elif isinstance(child, ast.AST) and not isinstance(child, ast.expr_context):
                children.append(child)
    return children


def _add_value(tree: Builder, value: object) -> bool:
    """Add the leaves of a literal, and say whether it has any."""
    if isinstance(value, (str, bytes)):
        return tree.words(value if isinstance(value, str) else value.decode("latin-1")) > 0
    if isinstance(value, int) and value.bit_length() > 200:
        return False
    tree.leaf(repr(value))
    return True
