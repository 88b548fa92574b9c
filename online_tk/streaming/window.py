"""Recent examples by id: those that wait for a label, and those that may get a better one."""

from __future__ import annotations

import dataclasses
import json
import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from online_tk.io.models.values import Reader, Writer
from online_tk.trees.dependency import DependencyParse
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError

WINDOW = 10_000
MAX_BYTES = 256 << 20
MAX_DEPTH = 50


class Entry(NamedTuple):
    """An example, and the answer that it got. A checkpoint holds these fields in this order."""

    n: int
    guess: Any  # The model's prediction, even if the answer was unsure.
    packed: str
    confidence: float | None = None
    y: Any = None  # The label that was learned, if any.

    @property
    def x(self) -> dict[str, Any]:
        plain, parses = Reader(memoryview(b""), {}).read(json.loads(self.packed))
        return {k: DependencyParse(**v) if k in parses else v for k, v in plain.items()}

    def has_example(self, x: Mapping[str, Any]) -> bool:
        """Whether `x` has the same text, or else the same trees, whatever its other fields."""
        contents = contents_of(x)
        return bool(contents) and contents == contents_of(self.x)

    def has_example_of(self, other: Entry) -> bool:
        return self.packed == other.packed or self.has_example(other.x)


def contents_of(x: Mapping[str, Any]) -> list[str]:
    """What an example is known by: its text, or else its trees."""
    text = x.get("text")
    if isinstance(text, str) and text.strip():
        return [text]
    return [str(value) for value in x.values() if isinstance(value, Tree)]


def pack(x: dict[str, Any]) -> str:
    """An example as text: small, quick to save each time, and known now to be savable."""
    parses = [name for name, value in x.items() if isinstance(value, DependencyParse)]
    plain = {k: dataclasses.asdict(v) if k in parses else v for k, v in x.items()}
    if _depth(plain) > MAX_DEPTH:
        raise InputError(f"a record that is kept for a later label may nest only {MAX_DEPTH} deep")
    return json.dumps(Writer().write([plain, parses]), separators=(",", ":"))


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
        self._entries = OrderedDict((id, Entry(*fields)) for id, *fields in state)
        self._bytes = sum(len(id) + len(entry.packed) for id, entry in self._entries.items())

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, id: Any) -> Entry:
        return self._entries[str(id)]

    def __setitem__(self, id: Any, entry: Entry) -> None:
        """Change an entry's labels. It keeps its age."""
        self._entries[str(id)] = entry

    def get(self, id: Any) -> Entry | None:
        return None if id is None else self._entries.get(str(id))

    def items(self) -> list[tuple[str, Entry]]:
        return list(self._entries.items())

    def holding(self, x: Mapping[str, Any]) -> list[str]:
        """The ids of the examples that have the text of `x`, or else its trees."""
        quoted = [json.dumps(content) for content in contents_of(x)]
        if not quoted:
            return []
        # The packed text also spells the names of fields, so it only narrows the search.
        return [
            id
            for id, entry in self._entries.items()
            if all(text in entry.packed for text in quoted) and entry.has_example(x)
        ]

    def add(self, id: Any, entry: Entry) -> int:
        """Give the number pushed out: an earlier example with this id, and the oldest."""
        replaced = self.discard(id)
        self._entries[str(id)] = entry
        self._bytes += len(str(id)) + len(entry.packed)
        return replaced + self.trim()

    def trim(self) -> int:
        before = len(self._entries)
        while len(self._entries) > self.size or self._bytes > MAX_BYTES:
            self.discard(next(iter(self._entries)))
        return before - len(self._entries)

    def discard(self, id: Any) -> bool:
        if entry := self._entries.pop(str(id), None):
            self._bytes -= len(str(id)) + len(entry.packed)
        return entry is not None

    def state(self) -> list[Any]:
        return [[id, *entry] for id, entry in self._entries.items()]
