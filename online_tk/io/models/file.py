"""Model files: one versioned, checksummed file that holds no code.

    magic (8 bytes) | version (4) | checkpoint's length (8) | SHA-256 (32) | checkpoint | journal

The checkpoint is JSON, a NUL and array data. Numbers are little-endian. The checksum covers the
version and the checkpoint. The journal, which formats 1 and 2 lack, is described in journal.py.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from river.base import Estimator

from online_tk.io.models import journal
from online_tk.io.models.svmlight import is_svmlight_model, load_svmlight_model
from online_tk.io.models.values import Reader, Writer, is_ours
from online_tk.learners.base import Learner
from online_tk.utils.errors import InputError, brief

MAGIC = b"\x89OTK\r\n\x1a\n"
VERSION = 3
HEADER = struct.Struct("<8sIQ32s")

Pathlike = str | os.PathLike[str]


class Contents(NamedTuple):
    """A file as it is. `streaming.checkpoint.load_with` applies the journal to the model."""

    model: Any
    extra: dict[str, Any]  # Plain values that were saved with the model, such as a feed's position.
    journal: dict[int, bytes]  # Its records, by their places in the file.


def encode(model: Any, extra: Any = None) -> list[bytes]:
    """The bytes of a model file, in pieces."""
    return encoder(model)(extra)


def encoder(model: Any) -> Callable[[Any], list[bytes]]:
    """`encode` in two parts. The model may change again as soon as this first one is over."""
    if not (isinstance(model, Learner) or (is_ours(type(model)) and isinstance(model, Estimator))):
        raise InputError(
            f"only online_tk's own models can be saved, not {brief(type(model).__name__)}. "
            "Give transformers to the learner's `prepare`, or use pickle for a River pipeline"
        )
    writer = Writer()
    written = writer.write(model)

    def finish(extra: Any) -> list[bytes]:
        content = {"model": written, "extra": writer.write(extra)}
        return seal([json.dumps(content, separators=(",", ":")).encode(), b"\0", *writer.blocks])

    return finish


def seal(pieces: list[bytes]) -> list[bytes]:
    """Put the header before a file's contents."""
    length = sum(map(len, pieces))
    return [HEADER.pack(MAGIC, VERSION, length, _checksum(VERSION, pieces)), *pieces]


def read(path: Pathlike, parts: Mapping[str, Any]) -> Contents:
    if os.path.isfile(path) and is_svmlight_model(path):
        return Contents(load_svmlight_model(path, parts), {}, {})
    version, payload, rest = _sections(path)
    records = journal.records_in(rest, start=HEADER.size + len(payload))
    model, extra = _decode(payload, parts, version)
    return Contents(model, extra if isinstance(extra, dict) else {}, records)


def _checksum(version: int, pieces: list[bytes]) -> bytes:
    digest = hashlib.sha256(version.to_bytes(4, "little"))
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _sections(path: Pathlike) -> tuple[int, bytes, bytes]:
    """The format, the checkpoint, which is checked, and whatever follows it."""
    with open(path, "rb") as file:
        header = file.read(HEADER.size)
        if not MAGIC.startswith(header[: len(MAGIC)]):
            raise InputError("this is not an online_tk model file")
        if len(header) < HEADER.size:
            raise InputError(f"the model file is truncated: it has only {len(header)} bytes")
        _, version, length, checksum = HEADER.unpack(header)
        if version > VERSION:
            raise InputError(
                f"the model file has format {version}, which is newer than this version of "
                f"online_tk reads ({VERSION}): upgrade online_tk"
            )
        data = file.read()
    payload = data[:length]
    is_whole = _checksum(version, [payload]) == checksum
    if len(payload) < length and not is_whole:
        raise InputError(
            f"the model file is truncated, or its header is damaged: {length - len(payload):,} "
            "bytes are missing. Restore it from a backup"
        )
    if len(payload) < length or not is_whole or (version < 3 and len(data) > length):
        raise InputError(
            "the model file has been altered or damaged: its checksum does not match. "
            "Restore it from a backup"
        )
    return version, payload, data[length:]


def _decode(payload: bytes, parts: Mapping[str, Any], version: int) -> tuple[Any, Any]:
    end = payload.find(b"\0")
    reader = Reader(memoryview(payload)[end + 1 :], parts)
    try:
        content = json.loads(payload[:end])
        model = reader.read(content["model"])
        extra = reader.read(content["extra"])
        if not isinstance(model, Estimator):
            raise ValueError("it holds no model")
    except (InputError, ImportError, OSError):
        raise
    except Exception as error:  # The checksum is right, so another program wrote this.
        raise InputError(f"the model file's contents are not valid: {brief(error)}") from error
    if unknown := sorted(parts.keys() - set(reader.names)):
        takes = ", ".join(map(brief, reader.names)) or "none"
        raise InputError(f"the model has no part called {brief(unknown[0])}; it takes {takes}")
    return model, extra
