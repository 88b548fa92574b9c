"""Fetch a file of known content, so that it is either whole and right or not there."""

from __future__ import annotations

import hashlib
import http.client
import urllib.request
from pathlib import Path
from typing import NamedTuple

from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

_TIMEOUT_SECONDS = 30


class KnownFile(NamedTuple):
    name: str
    size: int
    sha256: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


def fetch(file: KnownFile, url: str, folder: Path) -> Path:
    """The file's path in `folder`. If it is absent or damaged, it is downloaded from `url`."""
    path = folder / file.name
    try:
        if path.is_file() and file.matches(path.read_bytes()):
            return path
        folder.mkdir(parents=True, exist_ok=True)
        content = _download(file, f"{url.rstrip('/')}/{file.name}")
        with replacing(path) as stored:
            stored.write(content)
    except OSError as error:
        raise InputError(f"cannot store {printable(path)}: {error.strerror}") from error
    return path


def _download(file: KnownFile, url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            # One byte too many is enough to tell a wrong file, however long it goes on.
            content: bytes = response.read(file.size + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"cannot download {printable(url)}: {printable(error)}") from error
    if not file.matches(content):
        raise InputError(
            f"{printable(url)} sent a cut or different file: "
            f"expected {file.size:,} bytes with SHA-256 {file.sha256}"
        )
    return content
