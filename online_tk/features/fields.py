"""Finding the part of an example that a kernel looks at."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from online_tk.trees.tree import Tree, is_nltk
from online_tk.utils.errors import InputError, brief

_RAW_TEXT = " (to parse raw text, give the learner prepare=trees.SpacyParser())"


def field(x: Any, on: Hashable) -> Any:
    """The field `on` of a dict. Anything else stands for the field itself."""
    if x is None:
        raise InputError("expected an example, found None")
    if not isinstance(x, (dict, Mapping)):
        return x
    if on not in x:
        raise InputError(f"the example has no field {brief(on)}; it has {names(x)}")
    return x[on]


def in_field(x: Any, on: Hashable, error: InputError) -> InputError:
    """The same error, saying which field it is about if `x` has fields."""
    return InputError(f"field {brief(on)}: {error}") if isinstance(x, Mapping) else error


def check_field_name(on: Any, name: str = "on") -> Hashable:
    """Return `on`, if it can be a key of a dict."""
    try:
        hash(on)
    except TypeError:
        raise InputError(f"`{name}` must be the name of one field, not {brief(on)}") from None
    return on


def names(fields: Any) -> str:
    listed = [brief(name) for name in fields]
    return ", ".join(listed[:12]) + (", ..." if len(listed) > 12 else "") or "none"


def is_tree(value: object) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith("(")
    return isinstance(value, Tree) or is_nltk(value)


def as_tree(value: Any) -> Tree:
    if isinstance(value, Tree):
        return value
    if isinstance(value, str):
        if not value.lstrip().startswith("("):
            raise InputError(f"expected a tree in brackets, found {brief(value)}{_RAW_TEXT}")
        return Tree.parse(value)
    if is_nltk(value):
        return Tree.from_nltk(value)
    raise InputError(f"expected a Tree or bracketed text, found {brief(value)}")


def tree_field(x: Any, on: Hashable) -> Tree | None:
    """The tree that a tree kernel sees in `x`, or None if the field is absent on purpose."""
    if type(x) is Tree:
        return x
    if type(x) is dict and (on is not None or len(x) == 1):  # The usual cases, quickly.
        value = next(iter(x.values())) if on is None else x.get(on)
        if type(value) is Tree:
            return value
    if not isinstance(x, (dict, Mapping)):
        return as_tree(x)
    if on is None:
        candidates = [name for name, value in x.items() if is_tree(value)]
        if isinstance(x.get("text"), str) and (len(candidates) > 1 or x.get("tree", "") is None):
            # Beside its tree, the sentence itself may well start with a bracket.
            candidates = [name for name in candidates if name != "text"]
        if len(candidates) > 1 and isinstance(x.get("id"), str):  # So may a file's path.
            candidates = [name for name in candidates if name != "id"]
        if len(candidates) > 1:
            raise InputError(
                f"several fields hold trees ({names(candidates)}): choose one with `on`"
            )
        if not candidates:
            if x.get("tree", "") is None or (x and all(value is None for value in x.values())):
                return None
            hint = _RAW_TEXT if isinstance(x.get("text"), str) else ""
            raise InputError(
                f"no field holds a Tree or bracketed text; the example has {names(x)}{hint}"
            )
        on = candidates[0]
    value = field(x, on)
    try:
        return None if value is None else as_tree(value)
    except InputError as error:
        raise in_field(x, on, error) from None
