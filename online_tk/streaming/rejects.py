"""What becomes of a feed's bad records."""

from __future__ import annotations

import errno
import os
import time

from online_tk.errors import InputError, brief
from online_tk.streaming.feeds.source import log

_AT_ONCE = 10  # So many causes are logged as they come, and then one in each `_INTERVAL`.
_INTERVAL = 10.0


class Rejects:
    def __init__(
        self, policy: str | None, path: str | None, *, is_live: bool, checkpoint: str | None
    ) -> None:
        if policy not in (None, "stop", "skip"):
            raise InputError(f'bad_records must be "stop", "skip" or None, not {brief(policy)}')
        if policy == "stop" and path is not None:
            raise InputError("a rejects file keeps skipped records, but stopping skips none")
        self.skips = policy == "skip" or (policy is None and (is_live or path is not None))
        if path is None and self.skips and checkpoint is not None:
            path = f"{checkpoint}.rejects"
        self.path = path
        self._logged, self._last_logged = 0, 0.0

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

    def keep(self, raw: str, error: InputError) -> None:
        if self._logged < _AT_ONCE or time.monotonic() - self._last_logged > _INTERVAL:
            self._logged, self._last_logged = self._logged + 1, time.monotonic()
            log.warning(f"skipped {error}")
        if self.path is not None:
            # Opened each time, so that the file can be taken away while the run goes on.
            with open(self.path, "a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(raw + ("\n\n" if "\n" in raw else "\n"))
