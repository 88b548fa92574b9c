"""Declaring a flag as its help spells it, and the types of flags' values."""

from __future__ import annotations

import argparse
import math
from typing import Any

from online_tk.utils.errors import brief


class Flags:
    """Adds flags to a parser, under a title if there is one.

    A flag is `--json`, `--[no-]shuffle`, `--model FILE`, or `--test FILE...` if it may be repeated.
    The name of its value gives the type, by `_TYPES`. Other settings are argparse's.
    """

    def __init__(self, parser: Any, title: str | None = None) -> None:
        self._group = parser if title is None else parser.add_argument_group(title)

    def __call__(self, usage: str, help: str, **settings: Any) -> None:
        spellings, _, value = usage.partition(" ")
        metavar = value.removesuffix("...")
        own: dict[str, Any] = {"metavar": metavar, "type": _TYPES.get(metavar)}
        if not value:
            own = {"action": argparse.BooleanOptionalAction if "[no-]" in usage else "store_true"}
        elif value != metavar:
            own["action"] = "append"
            help += "; may be repeated"
        if isinstance(settings.get("default"), int | float):
            help += f" (default: {settings['default']:g})"
        names = spellings.replace("[no-]", "").split("/")
        self._group.add_argument(*names, help=help, **own | settings)

    def files(self, help: str, *, needed: bool = False) -> None:
        self._group.add_argument("files", nargs="+" if needed else "*", metavar="FILE", help=help)

    def one_of(self) -> Flags:
        """For flags that exclude each other."""
        return Flags(self._group.add_mutually_exclusive_group())


def count(text: str, least: int = 1) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text) >= least):
        raise _expected(f"a whole number, at least {least}", text)
    return int(text)


def count_from_zero(text: str) -> int:
    return count(text, 0)


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise _expected("a number", text)


def share(text: str) -> float:
    """A number from 0 to 1, or a percentage."""
    value = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    if not 0 <= value <= 1:
        raise _expected("a share such as 0.3 or 30%", text)
    return value


def count_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else count(text)


def number_or_none(text: str) -> float | None:
    return None if text.lower() == "none" else number(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _expected(what: str, text: str) -> argparse.ArgumentTypeError:
    return argparse.ArgumentTypeError(f"expected {what}, not {brief(text)}")


_TYPES = {"N": count, "K": count, "X": number, "SHARE": share, "P": share, "A,B": names}
