"""The examples that were answered, and wait for their labels."""

from __future__ import annotations

import dataclasses
import json
from collections import OrderedDict
from typing import Any, NamedTuple

from online_tk.errors import InputError
from online_tk.io.models.values import Reader, Writer
from online_tk.trees.dependency import DependencyParse

WINDOW = 10_000
MAX_BYTES = 256 << 20
MAX_DEPTH = 50


class Waiting(NamedTuple):
    n: int
    label: Any  # The one that was given out.
    packed: str

    @property
    def x(self) -> dict[str, Any]:
        plain, parses = Reader(memoryview(b""), {}).read(json.loads(self.packed))
        return {k: DependencyParse(**v) if k in parses else v for k, v in plain.items()}


def pack(x: dict[str, Any]) -> str:
    """An example as text: small, quick to save each time, and known now to be savable."""
    parses = [name for name, value in x.items() if isinstance(value, DependencyParse)]
    plain = {k: dataclasses.asdict(v) if k in parses else v for k, v in x.items()}
    if _depth(plain) > MAX_DEPTH:
        raise InputError(f"a record that waits for its label may nest only {MAX_DEPTH} deep")
    return json.dumps(Writer().write([plain, parses]), separators=(",", ":"))


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, (dict, list, tuple))]:
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


class Window:
    """At most `size` examples and `MAX_BYTES`, by id. The ids 7 and "7" are the same."""

    def __init__(self, size: int, state: list[Any]) -> None:
        self.size = size
        self._waiting = OrderedDict((id, Waiting(*rest)) for id, *rest in state)
        self._bytes = sum(len(id) + len(item.packed) for id, item in self._waiting.items())

    def __len__(self) -> int:
        return len(self._waiting)

    def get(self, id: Any) -> Waiting | None:
        return self._waiting.get(str(id))

    def add(self, id: Any, item: Waiting) -> int:
        """Give the number pushed out: an earlier example with this id, and the oldest."""
        replaced = self.discard(id)
        self._waiting[str(id)] = item
        self._bytes += len(str(id)) + len(item.packed)
        return replaced + self.trim()

    def trim(self) -> int:
        before = len(self._waiting)
        while len(self._waiting) > self.size or self._bytes > MAX_BYTES:
            self.discard(next(iter(self._waiting)))
        return before - len(self._waiting)

    def discard(self, id: Any) -> bool:
        if item := self._waiting.pop(str(id), None):
            self._bytes -= len(str(id)) + len(item.packed)
        return item is not None

    def state(self) -> list[Any]:
        return [[id, *item] for id, item in self._waiting.items()]
