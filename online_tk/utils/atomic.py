"""Replacing a file all at once or not at all."""

from __future__ import annotations

import contextlib
import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Windows refuses to replace a file that is open, so a save waits this long for its readers.
PATIENCE = 5.0


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write that takes the place of `path` once it is whole and on the disk.

    After an error, an interrupt or a kill, the previous file is as it was.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():  # A device or a pipe cannot be replaced.
        with open(path, "wb") as file:
            yield file
        return
    draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_folder(target.parent)


def sync_folder(path: Path) -> None:
    """Make the names of a folder's files survive a power cut."""
    with contextlib.suppress(OSError):  # Not every system can open a folder.
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _replace(draft: Path, target: Path) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            os.replace(draft, target)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def remove_drafts(path: str | os.PathLike[str]) -> None:
    """Delete what killed writers left behind. The caller must be the file's only writer."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f"{glob.escape(_draft_prefix(target))}{'[0-9a-f]' * 8}.part"):
        draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    # A name may be as long as the system allows (255 bytes), and the draft's must fit too.
    return f".{os.fsencode(target.name)[:200].decode(errors='ignore')}."
