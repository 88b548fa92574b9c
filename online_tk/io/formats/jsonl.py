"""JSON Lines: an object a line, whose keys other than the label are the example's fields."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from online_tk.io.formats.base import Example, Fault, number
from online_tk.io.formats.fields import Fields
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief

# Python writes a missing number as NaN, which JSON itself does not have.
DECODER = json.JSONDecoder(parse_float=number, parse_constant=lambda _: None)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonLines(Fields):
    ends_itself = True

    def preview(self, texts: Sequence[str]) -> None:
        for text in texts if len(self.named["label_from"]) > 1 else ():
            with contextlib.suppress(Fault):
                self.preview_labels(_object(text))

    def parse(self, text: str) -> Example:
        return self.example(_object(text))

    def write(self, example: Example) -> str:
        x = example.x or {}
        y = example.y
        if "label" in x:
            raise InputError("a field is called 'label', which is the name for the label itself")
        if isinstance(y, Mapping):
            y = [label for label, present in y.items() if present]
        fields = {} if example.id is None else {"id": example.id}
        return dumps(fields | {"label": y} | x) + "\n"


def _object(text: str) -> dict[str, Any]:
    if text.lstrip().startswith("["):
        raise Fault("expected one object a line, not an array, which online-tk convert can rewrite")
    fields = loads(text)
    if not isinstance(fields, dict):
        raise Fault(f"expected one JSON object on each line, found {brief(text)}")
    return fields


def loads(text: str) -> Any:
    try:
        return checked(DECODER.decode(text), text)
    except (ValueError, RecursionError) as error:
        raise fault_of(error, "not one whole JSON value on a line") from None


def checked(value: Any, text: str) -> Any:
    """The value that was decoded from this text, if all its strings are valid Unicode."""
    if _SURROGATE.search(text):
        json.dumps(value, ensure_ascii=False).encode()
    return value


def fault_of(error: Exception, if_malformed: str) -> Fault:
    """What to say of an error in decoding."""
    if isinstance(error, json.JSONDecodeError):
        return Fault(f"{if_malformed}: {error.msg.lower().removesuffix(' at')}", error.pos)
    if isinstance(error, UnicodeEncodeError):
        return Fault("a \\u escape stands for half a character")
    if isinstance(error, RecursionError):
        return Fault("the JSON is nested too deeply")
    return Fault(f"a number is not finite, or too long: {brief(str(error))}")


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
