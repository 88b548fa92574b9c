"""The examples that a model still holds. Everything else knows them only by their numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from online_tk.engines.base import RECENT, Lesson, Part
from online_tk.features.identity import Identities, Identity
from online_tk.utils.checks import LARGE, MANY, expect, within

MAX_TEXT = 2000  # The characters of an example's text that are kept.
_LEAST_SWEEP = 64
_Copies = dict[tuple[bytes | None, bytes | None], list[int]]


class Entry(NamedTuple):
    number: int
    id: str | int | None
    of_text: bytes | None  # The digests of its `Identity`.
    of_rest: bytes | None
    text: str | None
    truth: Any
    weight: float
    cost: float

    @property
    def identity(self) -> Identity:
        return Identity(self.id, self.of_text, self.of_rest)

    def lesson(self, age: int | None = None) -> Lesson:
        beside = 40 + len(self.text) if self.text else 0
        if self.id:
            beside += 40 + len(self.id) if isinstance(self.id, str) else 24
        return Lesson(self.number, self.truth, self.weight, self.cost, beside, age)


class Held:
    """An example is held for as long as the engine `holds` its number.

    Those that it has let go are swept out now and then, and are never seen meanwhile.
    """

    def __init__(self, holds: Callable[[int], bool], keep_text: bool) -> None:
        self.next = 0  # The number of the next example.
        # A count of the examples taken back of late, and the value of `next` at the last of them.
        self.unsettled = (0.0, 0)
        self._holds = holds
        self._keep_text = keep_text
        self._entries: dict[int, Entry] = {}
        self._sweep_at = _LEAST_SWEEP
        self._index: Identities[int] = Identities()
        self._indexed = 0  # Later examples are indexed by the next search, as most never meet one.
        # The numbers with each content, kept only once a model has asked.
        self._copies: _Copies | None = None

    def add(
        self, identity: Identity, text: str | None, truth: Any, weight: float, cost: float
    ) -> Lesson:
        """Number an example that the engine is about to learn."""
        text = text[:MAX_TEXT] if text is not None and self._keep_text else None
        entry = Entry(self.next, *identity, text, truth, weight, cost)
        self.put(entry)
        self.next += 1
        return entry.lesson()

    def put(self, entry: Entry) -> None:
        """Add an entry with the highest number, or change the label of one."""
        if self._copies is not None and entry.number not in self._entries:
            self._copies.setdefault((entry.of_text, entry.of_rest), []).append(entry.number)
        self._entries[entry.number] = entry

    def remove(self, number: int) -> None:
        entry = self._entries.pop(number)
        if self._copies is not None:
            copies = self._copies[entry.of_text, entry.of_rest]
            copies.remove(number)
            if not copies:
                del self._copies[entry.of_text, entry.of_rest]
        if number < self._indexed:
            self._index.discard(number)

    def tidy(self) -> None:
        """Call this between steps."""
        if len(self._entries) > self._sweep_at:
            self._sweep_at = _LEAST_SWEEP + len(self.entries()) * 3 // 2

    def entries(self) -> list[Entry]:
        """Oldest first."""
        for number in [number for number in self._entries if not self._holds(number)]:
            self.remove(number)
        return list(self._entries.values())

    def get(self, number: int) -> Entry | None:
        return self._entries.get(number)

    def lesson(self, entry: Entry) -> Lesson:
        """For learning an example again."""
        return entry.lesson(self.next - 1 - entry.number)

    def with_id(self, id: str | int | None) -> list[Entry]:
        return self._live(self._caught_up().with_id(id))

    def copies_of(self, identity: Identity) -> list[Entry]:
        return self._live(self._caught_up().copies_of(identity))

    @property
    def has_copies(self) -> bool:
        return len(self._copies or self._by_content()) < len(self._entries)

    def recent_copies(self, identity: Identity, since: int) -> Iterator[Entry]:
        """Those with just this content, newest first. It is quick enough for every prediction."""
        since = max(since, self.next - RECENT)
        for number in reversed((self._copies or self._by_content()).get(identity[1:], ())):
            if number < since:
                return
            if self._holds(number):
                yield self._entries[number]

    def _by_content(self) -> _Copies:
        copies: _Copies = {}
        for entry in self._entries.values():
            copies.setdefault((entry.of_text, entry.of_rest), []).append(entry.number)
        self._copies = copies
        return copies

    def _caught_up(self) -> Identities[int]:
        late = []
        for number in reversed(self._entries):
            if number < self._indexed:
                break
            late.append(number)
        for number in reversed(late):
            self._index.add(number, self._entries[number].identity)
        self._indexed = self.next
        return self._index

    def _live(self, numbers: list[int]) -> list[Entry]:
        return [self._entries[number] for number in numbers if self._holds(number)]

    def take_in(self, other: Held, part: Part, renumbered: Callable[[Any, list[int]], Any]) -> None:
        """Add another model's examples, after those here. Under a factor below 0 they are void."""
        for entry in other.entries():
            if (number := part.number(entry.number)) not in self._entries:
                share = float(part.factor > 0)
                text = entry.text if self._keep_text else None
                truth = renumbered(entry.truth, part.outputs)
                self.put(
                    Entry(number, *entry.identity, text, truth, entry.weight, share * entry.cost)
                )
        self._entries = dict(sorted(self._entries.items()))
        self.next = max(self.next, other.next + part.offset)

    def state(self) -> dict[str, Any]:
        entries = list(map(tuple, self.entries()))
        return {"next": self.next, "entries": entries, "unsettled": self.unsettled}

    def restore(self, state: dict[str, Any], check_truth: Callable[[Any], None]) -> None:
        for entry in map(Entry._make, state["entries"]):
            expect(type(entry.number) is int and entry.number >= self.next, "number of an example")
            expect(isinstance(entry.id, str | int | None), "id")
            expect(isinstance(entry.text, str | None), "text")
            expect(all(isinstance(d, bytes | None) for d in entry.identity[1:]), "digest")
            expect(0 <= entry.weight <= LARGE and 0 <= entry.cost <= LARGE, "weight of an example")
            check_truth(entry.truth)
            self.put(entry if self._keep_text else entry._replace(text=None))
            self.next = entry.number + 1
        within(state["next"], self.next, MANY, "number of an example")
        within(state["unsettled"], 0, MANY, "count of examples taken back")
        self.next = int(state["next"])
        level, since = state["unsettled"]
        self.unsettled = float(level), min(int(since), self.next)
