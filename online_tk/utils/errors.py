"""The errors that the library raises on purpose, and the checks that many parts share."""

from __future__ import annotations

import contextlib
import importlib
import math
import numbers
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np


class InputError(ValueError):
    """An example, a parameter or a file cannot be used. The model is left as it was."""


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60


def brief(value: object) -> str:
    """Quote a user's value for a message: short, on one line, with no control characters."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in _BRIEF.repr(value))


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
) -> float:
    """Return `value` as a float, if it is a finite number within the bounds."""
    try:
        number = float(value) if isinstance(value, (float, int, numbers.Real)) else math.nan
    except OverflowError:
        number = math.inf
    if (
        math.isfinite(number)
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (at_most is None or number <= at_most)
    ):
        return number
    bounds = {"above": above, "at least": at_least, "at most": at_most}
    wanted = " and".join(
        f" {word} {bound:g}" for word, bound in bounds.items() if bound is not None
    )
    raise InputError(f"{name} must be a finite number{wanted}, not {brief(value)}")


def check_count(name: str, value: Any, *, at_least: int = 1, at_most: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number within the bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < at_least:
        raise InputError(f"{name} must be a whole number, at least {at_least}, not {brief(value)}")
    if int(value) > at_most:
        raise InputError(f"{name} must be at most {at_most:,}, not {brief(value)}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {brief(value)}")
    return value


def check_list(name: str, value: Any, items: str) -> list[Any]:
    """Return `value` as a list. Text and dicts can be iterated too, but are given by mistake."""
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list of {items}, not {brief(value)}")
    return list(value)


def check_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool, if it is true or false and not merely truthy."""
    if not isinstance(value, (bool, np.bool_)):
        raise InputError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place, such as "example 3", before any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, an optional extra: "
            f'run pip install ".[{extra}]" in your copy of online_tk'
        ) from error
