"""JSON Lines: an object a line, whose keys other than the label are the example's fields."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from online_tk.io.formats import label_lists
from online_tk.io.formats.base import IMPLIED, Example, Fault, Format, Options, number
from online_tk.trees.sources.documents import DocumentParser
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

TEXTS = ("text", "sentence", "question", "headline", "message", "review", "tweet", "utterance")
_ROLES = ("id", "label", "labels", "text", "tree")
_BRACKETED = re.compile(r"(?s)\((?![0-9.,]+\)$).*\)")  # Not a negative amount, such as (2.50).
_DECODER = json.JSONDecoder(parse_float=number, parse_constant=number)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonLines(Format):
    has_names = True
    ends_itself = True

    def parse(self, text: str) -> Example:
        if text.lstrip().startswith("["):
            raise Fault("expected one object a line, not an array: jq -c '.[]' converts one")
        fields = loads(text)
        if not isinstance(fields, dict):
            raise Fault(f"expected one JSON object on each line, found {brief(text)}")
        return record_of(fields, self.options)

    def write(self, example: Example) -> str:
        x = example.x or {}
        y = example.y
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


def record_of(fields: dict[str, Any], options: Options) -> Example:
    """The example in a JSON object or a stream's entry. Text under another name keeps that too."""
    example = example_of(fields, options.label_from, options.text_from, options.documents)
    x = example.x
    if x and not any(isinstance(v, Tree) for v in x.values()) and (key := other_text_key(x)):
        x["text"] = _field("text", x[key])
    if x and example.y is None and x.get("answer") == "accept" and x.get("accept"):
        return example._replace(y=label_lists.from_value(x.pop("accept")))  # Prodigy's choices.
    return example


def other_text_key(x: dict[str, Any]) -> str | None:
    """The one field that has a usual name for a text, if there is no `text` or `tree`."""
    if "text" in x or "tree" in x:
        return None
    found = [key for key, value in x.items() if key.lower() in TEXTS and isinstance(value, str)]
    return found[0] if len(found) == 1 else None


def example_of(
    fields: dict[str, Any],
    label_from: str | None,
    text_from: str | None,
    documents: DocumentParser | None,
) -> Example:
    """Make an example of named values: a JSON object, a table's row or a stream's entry."""
    x = {
        role if (role := k.lower()) in _ROLES and role not in fields else k: v
        for k, v in fields.items()
    }
    usual = "label" if "label" in x else "labels"
    named = usual if not label_from or label_from in IMPLIED else label_from
    y = label_lists.from_value(x.pop(_key(x, named), None))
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


def _field(name: str, value: Any) -> Any:
    if name == "text" and value is not None:
        if isinstance(value, (list, dict, bool)):
            raise InputError(f"field 'text' must be text, not {brief(value)}")
        return nfc(str(value))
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
