"""Types for the values of flags."""

from __future__ import annotations

import argparse
import math

from online_tk.utils.errors import brief


def count(text: str) -> int:
    """A whole number from 1 up."""
    return _whole(text, 1)


def count_from_zero(text: str) -> int:
    return _whole(text, 0)


def _whole(text: str, least: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text) >= least):
        raise argparse.ArgumentTypeError(
            f"expected a whole number, at least {least}, not {brief(text)}"
        )
    return int(text)


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number, not {brief(text)}")


def share(text: str) -> float:
    """A number from 0 to 1, or a percentage."""
    value = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"expected a share such as 0.3 or 30%, not {brief(text)}")
    return value


def count_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else count(text)


def number_or_none(text: str) -> float | None:
    return None if text.lower() == "none" else number(text)


def names(text: str) -> list[str]:
    """Names separated by commas."""
    return [name.strip() for name in text.split(",")]
