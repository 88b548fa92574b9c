"""What becomes of a record that cannot be used."""

from __future__ import annotations

import errno
import math
import os
import time
from collections.abc import Callable

from online_tk.errors import InputError
from online_tk.streaming.feeds.source import log


def _log(error: InputError) -> None:
    log.warning(f"skipped {error}")


class Rejects:
    """Call it with a bad record's text and error: it raises the error, or counts and copies.

    The `first` errors go to `report` as they come, and then one in every `interval` seconds.
    """

    def __init__(
        self,
        *,
        skips: bool,
        path: str | None = None,
        report: Callable[[InputError], None] = _log,
        first: int = 10,
        interval: float = 10.0,
    ) -> None:
        self.skips = skips
        self.path = path
        self.first = first
        self.count = 0
        self._report = report
        self._interval = interval
        self._reported_at = -math.inf

    def try_writing(self) -> None:
        """Fail now, and not at the first bad record. No file is left that was not there."""
        if self.path is None:
            return
        if os.path.isdir(self.path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.path)
        if not os.path.lexists(self.path):
            open(self.path, "ab").close()
            os.unlink(self.path)
        elif not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), self.path)

    def __call__(self, raw: str, error: InputError) -> None:
        if not self.skips:
            raise error
        self.keep(raw, error)

    def keep(self, raw: str, error: InputError) -> None:
        """Skip the record, whatever the policy."""
        self.count += 1
        if self.count <= self.first or time.monotonic() - self._reported_at > self._interval:
            self._reported_at = time.monotonic()
            self._report(error)
        if self.path is not None:
            # Opened each time, so that the file can be taken away while the run goes on.
            with open(self.path, "a", encoding="utf-8", errors="backslashreplace") as file:
                # A blank line ends a record of several lines, as CoNLL needs.
                file.write(raw + ("\n\n" if "\n" in raw else "\n"))
