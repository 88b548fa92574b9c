"""Letting Ctrl-C in only between two steps, where the model is whole."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator


class Stopped(BaseException):
    """The user asked to stop, and nothing is half done."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


class Guard:
    """Inside `with guard`, a request to stop waits for the end. A second one does not."""

    def __init__(self) -> None:
        self._busy = False
        self._waiting: int | None = None

    def __enter__(self) -> None:
        self._busy = True

    def __exit__(self, kind: object, *_: object) -> None:
        self._busy = False
        if self._waiting is not None and kind is not KeyboardInterrupt:
            number, self._waiting = self._waiting, None
            raise Stopped(number)

    def _handle(self, number: int, _: object) -> None:
        if not self._busy:
            raise Stopped(number)
        if self._waiting is not None:
            raise KeyboardInterrupt
        self._waiting = number


@contextlib.contextmanager
def guarded() -> Iterator[Guard]:
    """Meanwhile, SIGINT and SIGTERM raise `Stopped`."""
    guard = Guard()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    stack.callback(signal.signal, number, signal.signal(number, guard._handle))
        yield guard
