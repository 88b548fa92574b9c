"""What becomes of a record that cannot be used."""

from __future__ import annotations

import errno
import json
import math
import os
import re
import time
from collections.abc import Callable, Collection

from online_tk.streaming.feeds.source import log
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError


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


def default_path(checkpoint: str) -> str:
    return f"{checkpoint}.rejects"


def purge(path: str, ids: Collection[str], texts: Collection[str]) -> bool:
    """Remove from a file of rejects the records with any of these ids or texts.

    They could not be read, so they are matched as text. Give True if there were any.
    """
    if not os.path.isfile(path) or not (ids or texts):
        return False
    with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
        content = file.read()
    pattern = _pattern(ids, texts)
    kept = []
    for block in re.split(r"(?<=\n\n)", content):
        if not pattern.search(block):
            kept.append(block)
        elif not block.endswith("\n\n"):  # Such a block ends in a record of several lines.
            kept += [line for line in re.split(r"(?<=\n)", block) if not pattern.search(line)]
    rest = "".join(kept)
    if rest == content:
        return False
    with replacing(path) as replacement:
        replacement.write(rest.encode(errors="surrogateescape"))
    return True


def _pattern(ids: Collection[str], texts: Collection[str]) -> re.Pattern[str]:
    """An id under its JSON key, in a first cell or in a CoNLL comment; or a text as a field."""
    choices = []
    for id in map(_spellings, ids):
        choices.append(rf'(?i:"id")\s*:\s*"?{id}(?:"|\s*[,}}]|$)')
        choices.append(rf'^"?{id}"?[,;\t]|^# sent_id = {id}$')
    choices += [rf'(?:^|[",;\t ]){text}(?:[",;\t\r]|$)' for text in map(_spellings, texts)]
    return re.compile("|".join(choices), re.MULTILINE)


def _spellings(text: str) -> str:
    """A pattern for the text as it is, and as JSON or CSV would write it."""
    written = {
        text,
        text.replace('"', '""'),
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
    }
    return f"(?:{'|'.join(map(re.escape, written))})"
