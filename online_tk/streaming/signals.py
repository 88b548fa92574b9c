"""Letting SIGINT and SIGTERM in only between two steps, where the model is whole."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

# Supervisors often signal both a process and its group. Only a signal that comes this many
# seconds after the first is taken for a person who does not want to wait.
_INSISTENCE = 1.0
_MOMENT = 0.5

_replaced: list[tuple[int, Any]] = []  # Each signal that is caught now, and its earlier handler.


class Stopped(BaseException):
    """The end was asked for, and nothing is half done."""


class Stop:
    """A request to stop, which a loop grants between two steps. A later signal raises at once.

    A loop can poll `is_asked`. One that may block uses `interrupts=True`: a signal then raises
    `Stopped`, at once or, inside `with stop`, at the end of that block.
    """

    def __init__(self, *, interrupts: bool = False) -> None:
        self.is_asked = False
        self.status = 0  # The exit status that stands for the signal.
        self._interrupts = interrupts
        self._is_in_step = False
        self._signalled: float | None = None
        self._alarms: list[threading.Timer] | None = None  # A list while it is `waiting`.

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Catch the two signals, if this is the main thread."""
        numbers = [signal.SIGINT, signal.SIGTERM]
        if threading.current_thread() is not threading.main_thread():
            numbers = []
        if self._interrupts:  # As Python's own Ctrl-C, it leaves a background job alone.
            numbers = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
        outer = len(_replaced)
        _replaced.extend((number, signal.signal(number, self._handle)) for number in numbers)
        try:
            yield
        finally:
            if numbers:
                _restore_handlers(outer)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """For a call that may block for ever. After a signal it has a moment, and then is ended.

        To end it at once could lose what it has just taken.
        """
        alarms: list[threading.Timer] = []
        self._alarms = alarms
        try:
            yield
        finally:
            self._alarms = None
            for alarm in alarms:
                alarm.cancel()

    def __enter__(self) -> None:
        self._is_in_step = True

    def __exit__(self, kind: object, *_: object) -> None:
        self._is_in_step = False
        if self._signalled is not None and kind is not KeyboardInterrupt:
            self._signalled = None
            raise Stopped

    def _handle(self, number: int, frame: object) -> None:
        self.is_asked = True
        self.status = 128 + number
        if self._interrupts and not self._is_in_step:
            raise Stopped
        if self._alarms is not None and hasattr(signal, "pthread_kill"):
            if self._signalled is not None and time.monotonic() - self._signalled > _MOMENT / 2:
                raise Stopped
            again = (threading.get_ident(), number)
            self._alarms.append(threading.Timer(_MOMENT, signal.pthread_kill, again))
            self._alarms[-1].start()
        if self._signalled is None:
            self._signalled = time.monotonic()
        elif time.monotonic() - self._signalled > _INSISTENCE:
            raise KeyboardInterrupt


def _restore_handlers(keep: int = 0) -> None:
    while len(_replaced) > keep:
        number, handler = _replaced.pop()
        signal.signal(number, signal.SIG_DFL if handler is None else handler)


if hasattr(os, "register_at_fork"):  # A child has no loop that would grant the request.
    os.register_at_fork(after_in_child=_restore_handlers)
