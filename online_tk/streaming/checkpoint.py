"""Being the one writer of a model file."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

from online_tk.atomic import remove_drafts
from online_tk.errors import InputError
from online_tk.io.models.svmlight import is_svmlight_model
from online_tk.text import printable


def check_resumable(path: str) -> None:
    """Refuse a model that can be loaded, but not written back in the format that it has."""
    if os.path.isfile(path) and is_svmlight_model(path):
        raise InputError(
            f"{printable(path)} is another program's model, and resuming would replace it: "
            "convert it first, with tk.save(tk.load(path), new_path)"
        )


@contextlib.contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold the right to write `path`, or raise `InputError`. The system frees it after a kill.

    The lock is on a hidden file beside it, because each save replaces the model file itself.
    """
    import filelock

    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"{printable(os.fspath(path))} is in use: another run is writing to it"
        ) from None
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    try:
        remove_drafts(path)
        yield
    finally:
        lock.release()
