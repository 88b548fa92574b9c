"""Recent examples by id: those that wait for a label, and those that may get a better one."""

from __future__ import annotations

import dataclasses
import json
import math
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from online_tk.features.identity import Identities, Identity, identity_of
from online_tk.io.models.values import Reader, Writer
from online_tk.trees.dependency import DependencyParse
from online_tk.utils.errors import InputError

WINDOW = 10_000
MAX_BYTES = 256 << 20
MAX_DEPTH = 50
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Entry(NamedTuple):
    """An example, and the answer that it got. A model file holds these fields in this order."""

    n: int  # The answer's number, or 0 if none has been given.
    guess: Any  # The model's prediction, even if the answer was unsure.
    packed: str = ""  # The example, if it is kept.
    confidence: float | None = None
    y: Any = None  # The label that was learned, if any.
    text: str = ""  # The two digests of its identity, in hexadecimal.
    rest: str = ""
    group: str = ""  # Of a ranker's candidate, as a digest.

    @classmethod
    def restored(cls, fields: Sequence[Any]) -> Entry:
        """Formats 1 and 2 have no digests."""
        entry = cls(*fields)
        return entry if entry.text or entry.rest else entry.known_as(identity_of(entry.x))

    @property
    def x(self) -> dict[str, Any]:
        plain, parses = from_json(self.packed) if self.packed else ({}, [])
        return {k: DependencyParse(**v) if k in parses else v for k, v in plain.items()}

    @property
    def identity(self) -> Identity:
        return Identity(None, bytes.fromhex(self.text) or None, bytes.fromhex(self.rest) or None)

    def known_as(self, identity: Identity) -> Entry:
        _, text, rest = identity
        return self._replace(text=(text or b"").hex(), rest=(rest or b"").hex())

    def is_copy_of(self, other: Entry) -> bool:
        return self.identity.is_copy_of(other.identity)


def to_json(value: Any) -> str:
    writer = Writer()
    text = _ENCODER.encode(writer.write(value))
    if writer.blocks:
        raise InputError("a record that is kept cannot hold an array: give a list")
    return text


def from_json(text: str | bytes) -> Any:
    return Reader(memoryview(b""), {}).read(json.loads(text))


def pack(x: dict[str, Any]) -> str:
    """An example as text: small, quick to save each time, and known now to be savable."""
    parses = [name for name, value in x.items() if isinstance(value, DependencyParse)]
    plain = {k: dataclasses.asdict(v) if k in parses else v for k, v in x.items()}
    if _depth(plain) > MAX_DEPTH:
        raise InputError(f"a record that is kept for a later label may nest only {MAX_DEPTH} deep")
    return to_json([plain, parses])


def _depth(value: Any) -> int:
    depth = 0
    level = [value]
    while level := [item for item in level if isinstance(item, (dict, list, tuple))]:
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


class Window:
    """At most `size` examples and `MAX_BYTES`, by id. The ids 7 and "7" are the same."""

    def __init__(self, size: int | None, state: list[Any]) -> None:
        self.size = math.inf if size is None else size
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self._identities: Identities[str] = Identities()
        self._bytes = 0
        for id, *fields in state:
            self.add(id, Entry.restored(fields))

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, id: Any) -> Entry | None:
        return None if id is None else self._entries.get(str(id))

    def items(self) -> list[tuple[str, Entry]]:
        return list(self._entries.items())

    def copies_of(self, identity: Identity) -> list[str]:
        """The ids of the examples that have this content."""
        return self._identities.copies_of(identity)

    def in_group(self, group: str) -> list[tuple[str, Entry]]:
        return [(id, self._entries[id]) for id in self._identities.with_id(group)]

    def add(self, id: Any, entry: Entry) -> int:
        """Give the number pushed out: an earlier example with this id, and the oldest."""
        pushed = int(self.discard(id))
        self._entries[str(id)] = entry
        self._identities.add(str(id), entry.identity._replace(id=entry.group or None))
        self._bytes += len(str(id)) + len(entry.packed)
        while len(self._entries) > self.size or self._bytes > MAX_BYTES:
            pushed += self.discard(next(iter(self._entries)))
        return pushed

    def change(self, id: str, **fields: Any) -> None:
        """Change an entry's labels. It keeps its age."""
        self._entries[id] = self._entries[id]._replace(**fields)

    def discard(self, id: Any) -> bool:
        if entry := self._entries.pop(str(id), None):
            self._identities.discard(str(id))
            self._bytes -= len(str(id)) + len(entry.packed)
        return entry is not None

    def take(self, ids: Iterable[Any], contents: Iterable[Identity]) -> set[str]:
        """Remove the examples with any of these ids or contents, and give their ids."""
        found = {str(id) for id in ids if self.get(id)}.union(*map(self.copies_of, contents))
        for id in found:
            self.discard(id)
        return found

    def state(self) -> list[Any]:
        return [[id, *entry] for id, entry in self._entries.items()]


def bare(state: list[Any]) -> list[Any]:
    """A window's state with only the digests of its examples."""
    return [[id, *Entry.restored(fields)._replace(packed="")] for id, *fields in state]
