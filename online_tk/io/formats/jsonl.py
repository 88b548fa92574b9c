"""JSON Lines: an object a line, whose keys other than the label are the example's fields."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from online_tk.errors import InputError, brief
from online_tk.io.formats.base import IMPLIED, Example, Fault, Format, number
from online_tk.trees.sources.documents import DocumentParser
from online_tk.trees.tree import Tree

_ROLES = ("id", "label", "labels", "text", "tree")
_BRACKETED = re.compile(r"(?s)\((?![0-9.,]+\)$).*\)")  # Not a negative amount, such as (2.50).
_DECODER = json.JSONDecoder(parse_float=number, parse_constant=number)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonLines(Format):
    has_names = True

    def parse(self, text: str) -> Example:
        if text.lstrip().startswith("["):
            raise Fault("expected one object a line, not an array: jq -c '.[]' converts one")
        fields = loads(text)
        if not isinstance(fields, dict):
            raise Fault(f"expected one JSON object on each line, found {brief(text)}")
        options = self.options
        return example_of(fields, options.label_from, options.text_from, options.documents)

    def write(self, example: Example) -> str:
        x, y = example.x or {}, example.y
        if "label" in x:
            raise InputError("a field is called 'label', which is the name for the label itself")
        if isinstance(y, Mapping):
            y = [label for label, present in y.items() if present]
        fields = {} if example.id is None else {"id": example.id}
        return dumps(fields | {"label": y} | x) + "\n"


def loads(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
        if _SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = f"not one whole JSON value on a line: {error.msg.lower().removesuffix(' at')}"
        raise Fault(cause, error.pos) from None
    except UnicodeEncodeError:
        raise Fault("a \\u escape stands for half a character") from None
    except ValueError as error:
        raise Fault(f"a number is not finite, or too long: {brief(str(error))}") from None
    except RecursionError:
        raise Fault("the JSON is nested too deeply") from None
    return value


def dumps(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"this format cannot hold {brief(value)}: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Tree):
        return str(value)
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    raise TypeError(f"a {type(value).__name__} has no form in JSON")


def example_of(
    fields: dict[str, Any],
    label_from: str | None,
    text_from: str | None,
    documents: DocumentParser | None = None,
) -> Example:
    """Make an example of named values: a JSON object, a table's row or a stream's entry."""
    x = {
        role if (role := k.lower()) in _ROLES and role not in fields else k: v
        for k, v in fields.items()
    }
    named = None if label_from in IMPLIED else label_from
    y = label_of(x.pop(_key(x, named or ("label" if "label" in x else "labels")), None))
    if text_from is not None and (key := _key(x, text_from)) in x:
        x["text"] = x.pop(key)
    id = x.pop("id", None)
    if id is not None and (isinstance(id, bool) or not isinstance(id, (str, int, float))):
        raise InputError(f"an id must be text or a number, not {brief(id)}")
    if id is not None and y is not None and all(value is None for value in x.values()):
        return Example(None, y, id)
    if not x:
        raise InputError("the record has no fields: expected a tree, a text or features")
    if documents is not None:
        x = documents.transform_one(x)
    x = {name: _field(name, value) for name, value in x.items()}
    return Example(x if id is None else {"id": str(id)} | x, y, id)


def _key(x: dict[str, Any], name: str) -> str:
    return name if name in x else next((key for key in x if key.lower() == name.lower()), name)


def label_of(value: Any) -> Any:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    labels = []
    for label in value if isinstance(value, list) else [value]:
        if not isinstance(label, (str, int, float)):
            raise InputError(f"a label must be text, a number or a boolean, not {brief(label)}")
        labels.append(label if isinstance(label, bool) else str(label).strip())
    return tuple(labels) if isinstance(value, list) else labels[0]


def _field(name: str, value: Any) -> Any:
    if name == "text" and value is not None:
        if isinstance(value, (list, dict, bool)):
            raise InputError(f"field 'text' must be text, not {brief(value)}")
        return unicodedata.normalize("NFC", str(value))
    if name == "tree" and not isinstance(value, Tree | None):
        try:
            return Tree.from_tuple(value) if isinstance(value, list) else Tree.parse(value)
        except InputError as error:
            cause = getattr(error, "cause", error)
            place = f", character {error.offset + 1}" if hasattr(error, "offset") else ""
            raise InputError(f"field 'tree'{place}: {cause}") from None
    return [_maybe_tree(item) for item in value] if isinstance(value, list) else _maybe_tree(value)


def _maybe_tree(value: Any) -> Any:
    if isinstance(value, str) and _BRACKETED.fullmatch(value):
        try:
            return Tree.parse(value)
        except InputError:
            pass
    return value
