"""What becomes of a record that cannot be used."""

from __future__ import annotations

import argparse
import os

from online_tk.cli.display import terminal
from online_tk.errors import InputError

_REPORTED = 5


class BadRecords:
    """Call it with a bad record's text and error: it raises the error, or counts and copies."""

    def __init__(self, args: argparse.Namespace, *, default: str = "stop") -> None:
        if args.rejects is not None and args.bad_records == "stop":
            raise InputError("--rejects keeps skipped records, but --bad-records stop skips none")
        self.path: str | None = args.rejects
        self.skips = self.path is not None or (args.bad_records or default) == "skip"
        self.count = 0
        if self.path is not None:  # It is made only if needed, which may be hours from now.
            place = self.path if os.path.exists(self.path) else os.path.dirname(self.path) or "."
            if os.path.isdir(self.path) or not os.access(place, os.W_OK):
                raise InputError(f"--rejects {self.path} cannot be written")

    def __call__(self, raw: str, error: InputError) -> None:
        if not self.skips:
            raise error
        self.count += 1
        if self.count <= _REPORTED:
            terminal.say(f"skipped {terminal.explain(error)}")
        if self.path is not None:
            with open(self.path, "a", encoding="utf-8", errors="backslashreplace") as file:
                # A blank line ends a record of several lines, as CoNLL needs.
                file.write(raw + ("\n\n" if "\n" in raw else "\n"))

    def report(self) -> None:
        """Give the total, unless the lines about each have said it all."""
        if self.count > _REPORTED or (self.count and self.path):
            where = f", copied to {self.path}" if self.path else ""
            terminal.say(f"skipped {terminal.counted(self.count, 'bad record')}{where}")
