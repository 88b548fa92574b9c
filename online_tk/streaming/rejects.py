"""What becomes of a record that cannot be used, and how it is found again to be erased."""

from __future__ import annotations

import contextlib
import csv
import errno
import json
import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from online_tk.features.identity import Identities, Identity, digest, identity_of
from online_tk.io.formats.base import Header
from online_tk.io.records import Record
from online_tk.streaming.feeds.source import log
from online_tk.trees.tree import Tree
from online_tk.utils.atomic import for_owner, replacing
from online_tk.utils.errors import InputError

_JSON_KEY = re.compile(r'\s*[{,]\s*"((?:[^"\\]|\\.)*)"\s*:\s*')
_CONLL_COMMENT = re.compile(r"^# (?:sent_)?(id|text) = (.*)$", re.MULTILINE)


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
        identify: Callable[[Any], Identity] = identity_of,
    ) -> None:
        self.skips = skips
        self.path = path
        self.first = first
        self.count = 0
        self._identify = identify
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

    def __call__(self, raw: str, error: InputError, record: Record | None = None) -> None:
        if not self.skips:
            raise error
        self.keep(raw, error, record)

    def keep(self, raw: str, error: InputError, record: Record | None = None) -> None:
        """Skip the record, whatever the policy. `record` lets `Rows` find it again."""
        self.count += 1
        if self.count <= self.first or time.monotonic() - self._reported_at > self._interval:
            self._reported_at = time.monotonic()
            self._report(error)
        if self.path is None:
            return
        # A blank line ends a record of several lines, as CoNLL needs.
        row = (raw + ("\n\n" if "\n" in raw else "\n")).encode(errors="backslashreplace")
        if not os.path.exists(self.path):
            _index_of(self.path).unlink(missing_ok=True)
        if record is not None and os.path.isfile(self.path) == os.path.exists(self.path):
            identity = _identity_of(record, self._identify)
            if "\n" in raw or identity != _identity_in(raw):
                _append(_index_of(self.path), _index_line(row, identity))
        _append(self.path, row)


def _append(path: str | Path, data: bytes) -> None:
    """The file is opened each time, so that it can be taken away while a run goes on."""
    with open(path, "ab", opener=for_owner) as file:
        file.write(data)


def default_path(checkpoint: str) -> str:
    return f"{checkpoint}.rejects"


class Rows:
    """The rows in a file of rejects, found by their identity.

    The file has them as they came, and a table's row says nothing without its header. So a hidden
    index beside it has the id and the digests of each row that does not speak for itself.
    """

    def __init__(self, path: str | None) -> None:
        self._path = path or ""
        self._status: tuple[int, ...] | None = None
        self._rows: list[tuple[bytes, Identity, bool]] = []  # And whether it is in the index.
        self._identities: Identities[int] = Identities()

    def with_id(self, id: str | int | None) -> list[Identity]:
        """The contents that rows have under this id."""
        self._read()
        found = [self._rows[row][1] for row in self._identities.with_id(id)]
        return [own._replace(id=None) for own in found if own.text or own.rest]

    def purge(
        self,
        id: str | int | None,
        contents: Sequence[Identity],
        ids: Collection[str],
        examples: Sequence[dict[str, Any]],
    ) -> bool:
        """Remove the rows with this id or these contents, and say whether there were any.

        Labels that came alone go too, if they are for those rows or for any of the `ids`. So do
        rows that could not be read, if they seem to be of one of the `examples`.
        """
        self._read()
        unread = (_identity_in(json.dumps(x, default=str)) for x in examples if "text" not in x)
        contents = [*contents, *unread]
        gone = {row for own in contents for row in self._identities.copies_of(own)}
        for other in [*ids, *(self._rows[row][1].id for row in gone)]:
            gone.update(r for r in self._identities.with_id(other) if not any(self._rows[r][1][1:]))
        gone.update(self._identities.with_id(id))
        if not gone:
            return False
        kept = [row for number, row in enumerate(self._rows) if number not in gone]
        with replacing(self._path) as file:
            file.writelines(row for row, _, _ in kept)
        if _index_of(self._path).exists():
            with replacing(_index_of(self._path)) as file:
                file.writelines(_index_line(row, own) for row, own, is_in in kept if is_in)
        return True

    def _read(self) -> None:
        status = None
        if os.path.isfile(self._path):
            found = os.stat(self._path)
            status = found.st_ino, found.st_size, found.st_mtime_ns
        if status != self._status:
            self._rows = list(_rows_in(self._path)) if status else []
            self._identities = Identities()
            for number, (_, identity, _) in enumerate(self._rows):
                self._identities.add(number, identity)
            self._status = status


def _index_of(path: str) -> Path:
    return Path(path).with_name(f".{Path(path).name}.index")


def _index_line(row: bytes, identity: Identity) -> bytes:
    digests = [digest(row.partition(b"\n")[0]), digest(row), identity.text, identity.rest]
    fields = [row.count(b"\n"), identity.id, *((own or b"").hex() for own in digests)]
    return json.dumps(fields).encode() + b"\n"


def _rows_in(path: str) -> Iterator[tuple[bytes, Identity, bool]]:
    lengths: dict[bytes, set[int]] = {}  # In lines, by the digest of the first.
    indexed = {}
    with contextlib.suppress(FileNotFoundError):
        for line in _index_of(path).read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # A kill may have cut it short.
                length, id, *digests = json.loads(line)
                first, whole, text, rest = map(bytes.fromhex, digests)
                lengths.setdefault(first, set()).add(length)
                indexed[whole] = Identity(id, text or None, rest or None)
    with open(path, "rb") as file:
        lines = file.readlines()
    start = 0
    while start < len(lines):
        for length in lengths.get(digest(lines[start].removesuffix(b"\n")), ()):
            row = b"".join(lines[start : start + length])
            if digest(row) in indexed:
                yield row, indexed[digest(row)], True
                break
        else:
            is_conll = lines[start].startswith(b"# ") and b"\n" in lines[start:]
            length = lines.index(b"\n", start) + 1 - start if is_conll else 1
            row = b"".join(lines[start : start + length])
            yield row, _identity_in(row.decode(errors="replace").rstrip("\r\n")), False
        start += length


def _identity_of(record: Record, identify: Callable[[Any], Identity]) -> Identity:
    if record.x is None and record.id is None:
        return _identity_in(record.raw, record.header)
    return identify(record.x or {})._replace(id=None if record.id is None else str(record.id))


def _identity_in(raw: str, header: Header | None = None) -> Identity:
    """That of a row which could not be read, from the whole fields that can still be made out.

    If none is called the text, the longest is taken for it. A row with no header may start with its
    id, if there is room for that beside a text and a label, or if it is a number.
    """
    fields: dict[Any, Any]
    if raw.lstrip().startswith("{"):
        fields = dict(_json_fields(raw))
    elif raw.startswith("# "):
        fields = dict(_CONLL_COMMENT.findall(raw))
    else:
        delimiter = (
            header.delimiter if header else "\t" if "\t" in raw else max(",;", key=raw.count)
        )
        cells = [raw]
        with contextlib.suppress(csv.Error):
            cells = next(csv.reader([raw], delimiter=delimiter), [])
        has_id = len(cells) > 2 or (len(cells) == 2 and cells[0].isdecimal())
        titles = [title.strip().lower() for title in header.titles] if header else ["id"] * has_id
        fields = dict(zip([*titles, *range(len(cells))], cells, strict=False))
    id = fields.pop("id", None)
    x = {}
    with contextlib.suppress(InputError):
        if isinstance(tree := fields.pop("tree", None), str):
            x["tree"] = Tree.parse(tree)
    others = [v for k, v in fields.items() if isinstance(v, str) and k not in ("label", "labels")]
    if text := fields.get("text", None if tree else max(others, key=len, default=None)):
        x["text"] = text
    return identity_of(x)._replace(id=None if id in (None, "") else str(id))


def _json_fields(raw: str) -> Iterator[tuple[str, Any]]:
    """The members of an object, up to the first that is broken."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    with contextlib.suppress(ValueError, RecursionError):
        while key := _JSON_KEY.match(raw, end):
            value, end = decoder.raw_decode(raw, key.end())
            yield key[1].lower(), value
