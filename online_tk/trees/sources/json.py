"""JSON values."""

from __future__ import annotations

import json
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

from online_tk.trees import syntax
from online_tk.trees.sources.builder import (
    Builder,
    DocumentError,
    Nodes,
    check_source,
    decoded,
)
from online_tk.utils.errors import InputError, brief

# What is still to add under an open node: each value with its key, which in an array is None.
_Members = Iterator[tuple[str | None, Any]]


def load(source: str | bytes) -> Any:
    """The value that a JSON text stands for."""
    check_source(source, "JSON")
    text = decoded(source)
    if text.count("[") + text.count("{") > 2 * syntax.MAX_TREE:
        raise InputError(syntax.TREE_TOO_LARGE)
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        cause = error.msg.lower().removesuffix(" at")
        if cause == "extra data":
            cause = "more follows the first value; for a value on each line, the format is jsonl"
        raise DocumentError(f"this is not JSON: {cause}", error.lineno, error.colno) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply for Python's parser") from None
    except ValueError:
        raise InputError("a number in the JSON has too many digits") from None


def convert(value: Any, **options: Any) -> Nodes:
    tree = Builder(**options)
    waiting: list[_Members] = [iter([(None, value)])]
    while waiting:
        for key, member in waiting[-1]:
            kind = _kind(member)
            tree.open(kind if key is None else key or '""')
            if kind == "object" and member:
                waiting.append(_sorted(member))
                break
            if kind == "array" and member:
                waiting.append((None, item) for item in member)
                break
            shown = tree.values and _add_value(tree, kind, member)
            if not shown and key is not None:
                tree.leaf(kind)
            tree.close()
        else:
            waiting.pop()
            if waiting:
                tree.close()
    return tree.nodes()


def _kind(value: object) -> str:
    match value:
        case str():
            return "string"
        case dict() | Mapping():
            return "object"
        case list() | tuple():
            return "array"
        case bool():
            return "boolean"
        case None:
            return "null"
        case int() | float() | numbers.Real():
            return "number"
    raise InputError(f"{brief(value)} is not a JSON value")


def _sorted(members: Mapping[Any, Any]) -> _Members:
    """An object's members by key, since their order means nothing."""
    return iter(sorted(((str(key), value) for key, value in members.items()), key=lambda m: m[0]))


def _add_value(tree: Builder, kind: str, value: Any) -> bool:
    """Add the leaves of a scalar, and say whether it has any."""
    if kind == "string":
        return tree.words(value) > 0
    if kind == "boolean":
        tree.leaf("true" if value else "false")
    elif kind == "number":
        if isinstance(value, int) and value.bit_length() > 200:  # Python may refuse to write it.
            return False
        tree.leaf(str(value).removesuffix(".0"))
    return kind in ("boolean", "number")
