"""Replacing a file all at once or not at all, and being its only writer."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

# Windows refuses to replace a file that is open, so a save waits this long for its readers.
PATIENCE = 5.0


def for_owner(path: str, flags: int) -> int:
    """An opener that makes a new file for its owner only."""
    return os.open(path, flags, 0o600)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """A file to write that takes the place of `path` once it is whole and on the disk.

    After an error, an interrupt or a kill, the previous file is as it was. A file that is replaced
    keeps its mode, and a new `private` one is for its owner only.
    """
    target = Path(os.path.realpath(path))
    if _is_special(path):
        with open(path, "wb") as file:
            yield file
        return
    draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb", opener=for_owner if private else None) as file:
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
    _sync_folder(target.parent)


def _sync_folder(path: Path) -> None:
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


@contextlib.contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold the right to write `path`, or raise `InputError`. The system frees it after a kill.

    The lock is on a hidden file beside it, because each save replaces the file itself.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    with contextlib.ExitStack() as held:
        if not _is_special(path):
            try:
                held.enter_context(_locked(target.with_name(f"{_draft_prefix(target)}lock")))
            except TimeoutError:
                cause = "is in use: another run is writing to it"
                raise InputError(f"{printable(os.fspath(path))} {cause}") from None
            except OSError as error:
                error.filename = os.fspath(path)
                raise
            drafts = f"{glob.escape(_draft_prefix(target))}{'[0-9a-f]' * 8}.part"
            for draft in target.parent.glob(drafts):  # Killed writers left them behind.
                draft.unlink(missing_ok=True)
        yield


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The holder removes the file at the end, so a lock counts only if its file is still there."""
    import filelock

    while True:
        lock = filelock.FileLock(path, timeout=0, thread_local=False)
        with open(path, "ab") as found, lock:
            if path.exists() and os.path.samestat(os.fstat(found.fileno()), path.stat()):
                try:
                    yield
                finally:
                    with contextlib.suppress(OSError):
                        path.unlink()
                return


def _is_special(path: str | os.PathLike[str]) -> bool:
    """Whether it is such as a device or a pipe, which cannot be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _draft_prefix(target: Path) -> str:
    # A name may be as long as the system allows (255 bytes), and the draft's must fit too.
    return f".{os.fsencode(target.name)[:200].decode(errors='ignore')}."
