"""Model files: one versioned, checksummed file that holds no code.

    magic (8 bytes) | version (4) | length of the rest (8) | SHA-256 (32) | JSON | NUL | array data

Numbers are little-endian. The checksum covers the version and everything after itself.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
from collections.abc import Mapping
from typing import Any

from river.base import Estimator

from online_tk.io.models.svmlight import is_svmlight_model, load_svmlight_model
from online_tk.io.models.values import Reader, Writer, is_ours
from online_tk.learners.base import Learner
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

MAGIC = b"\x89OTK\r\n\x1a\n"
VERSION = 3
_HEADER = struct.Struct("<8sIQ32s")

Pathlike = str | os.PathLike[str]


def save(model: Any, path: Pathlike) -> None:
    """Write a model to a file, from which `load` gives one that goes on learning just as it would.

    The file is replaced all at once, so an error, a kill or a full disk leaves the previous one
    whole. What cannot be saved raises `InputError` before the file is touched.
    """
    save_with(model, path, None)


def load(path: Pathlike, /, **parts: Any) -> Any:
    """Open a saved model, or one of SVM-light-TK's. No code from the file is run.

    A part that is code, such as a similarity function or an encoder, is not in the file. Hand it
    over again under the name of the argument that held it, as in `load(path, encoder=encode)`; a
    second one is `encoder_2`. Word vectors that have moved can be given as `similarity`.
    """
    return load_with(path, parts)[0]


def save_with(model: Any, path: Pathlike, extra: Any) -> None:
    """Save a model, and in the same file some plain values, such as a feed's position."""
    pieces = encode(model, extra)
    with replacing(path) as file:
        file.writelines(pieces)


def encode(model: Any, extra: Any = None) -> list[bytes]:
    """The bytes of a model file, in pieces."""
    if not (isinstance(model, Learner) or (is_ours(type(model)) and isinstance(model, Estimator))):
        raise InputError(
            f"only online_tk's own models can be saved, not {brief(type(model).__name__)}. "
            "Give transformers to the learner's `prepare`, or use pickle for a River pipeline"
        )
    writer = Writer()
    content = {"model": writer.write(model), "extra": writer.write(extra)}
    return seal([json.dumps(content, separators=(",", ":")).encode(), b"\0", *writer.blocks])


def seal(pieces: list[bytes]) -> list[bytes]:
    """Put the header before a file's contents."""
    length = sum(map(len, pieces))
    return [_HEADER.pack(MAGIC, VERSION, length, _checksum(VERSION, pieces)), *pieces]


def load_with(path: Pathlike, parts: Mapping[str, Any]) -> tuple[Any, Any]:
    """The model, and the extra values that were saved with it."""
    try:
        if os.path.isfile(path) and is_svmlight_model(path):
            return load_svmlight_model(path, parts), None
        return _decode(_payload(path), parts)
    except InputError as error:
        raise InputError(f"{printable(os.fspath(path))}: {error}") from None


def _checksum(version: int, pieces: list[bytes]) -> bytes:
    digest = hashlib.sha256(version.to_bytes(4, "little"))
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _payload(path: Pathlike) -> bytes:
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        if not MAGIC.startswith(header[: len(MAGIC)]):
            raise InputError("this is not an online_tk model file")
        if len(header) < _HEADER.size:
            raise InputError(f"the model file is truncated: it has only {len(header)} bytes")
        _, version, length, checksum = _HEADER.unpack(header)
        if version > VERSION:
            raise InputError(
                f"the model file has format {version}, which is newer than this version of "
                f"online_tk reads ({VERSION}): upgrade online_tk"
            )
        payload = file.read()
    whole = _checksum(version, [payload]) == checksum
    if len(payload) < length and not whole:
        raise InputError(
            f"the model file is truncated: {length - len(payload):,} bytes are missing"
        )
    if len(payload) != length or not whole:
        raise InputError("the model file has been altered or damaged: its checksum does not match")
    return payload


def _decode(payload: bytes, parts: Mapping[str, Any]) -> tuple[Any, Any]:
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
