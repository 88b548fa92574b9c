"""Writing to a consumer that may have stopped reading."""

from __future__ import annotations

import os
import select
import sys
from collections.abc import Callable
from typing import Any

_POLL = 0.1
_GRACE_POLLS = 10  # A consumer that is only slow gets this long, once the run is to stop.


def has_room(file: Any, timeout: float = 0.0) -> bool:
    """Whether a short write would not block. Where that cannot be known, True."""
    try:
        return bool(select.select([], [file], [], timeout)[1])
    except (OSError, TypeError, ValueError):  # A file in memory, or any but a socket on Windows.
        return True


def write_line(line: str, while_blocked: Callable[[], bool]) -> bool:
    """Write a line of ASCII to standard output, in one piece if there is room for it.

    While there is none, `while_blocked` is called now and then, and says whether to go on
    waiting. Gives False if the line was given up.
    """
    rest = line + "\n"
    refusals = 0
    while rest:
        if has_room(sys.stdout, _POLL):
            rest = rest[_write_some(rest) :]
            refusals = 0
        elif not while_blocked():
            refusals += 1
            if refusals == _GRACE_POLLS:
                return False
    return True


def _write_some(text: str) -> int:
    """A pipe that has room takes PIPE_BUF bytes. More could block, unless that is turned off."""
    is_replaced = sys.stdout is not sys.__stdout__
    if is_replaced or len(text) <= getattr(select, "PIPE_BUF", len(text)):
        sys.stdout.write(text)
        sys.stdout.flush()
        return len(text)
    descriptor = sys.stdout.fileno()
    was_blocking = os.get_blocking(descriptor)
    os.set_blocking(descriptor, False)
    try:
        return os.write(descriptor, text.encode("ascii"))
    except BlockingIOError:
        return 0
    finally:
        os.set_blocking(descriptor, was_blocking)
