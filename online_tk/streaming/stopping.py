"""Turning SIGINT and SIGTERM into a request, which the loop grants between two records."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

# Supervisors often signal both a process and its group, which is not a person insisting.
_INSISTENCE = 1.0


class Stop:
    def __init__(self) -> None:
        self.is_asked = False
        self._signalled: float | None = None

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Catch the two signals, if this is the main thread. A later one raises at once."""
        numbers = signal.SIGINT, signal.SIGTERM
        is_main = threading.current_thread() is threading.main_thread()
        before = {n: signal.signal(n, self._handle) for n in numbers} if is_main else {}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, frame: Any) -> None:
        self.is_asked = True
        if self._signalled is None:
            self._signalled = time.monotonic()
        elif time.monotonic() - self._signalled > _INSISTENCE:
            raise KeyboardInterrupt
