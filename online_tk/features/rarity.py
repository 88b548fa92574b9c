"""From the occurrences of features to a vector of unit length, in which rare features count most.

A feature found c times gets (1 + ln c) · (1 + ln((N + 2) / (df + 2))), where df of the N examples
so far had it. The features fall into parts, and each part is scaled to its share of the length.

References
----------
Spärck Jones (1972). A statistical interpretation of term specificity and its application in
retrieval.

Weinberger, Dasgupta, Langford, Smola and Attenberg (2009). Feature hashing for large scale
multitask learning.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from online_tk.features.occurrences import HASH_BITS, Found, encoded, find
from online_tk.jit.bare import bare, keep, prefetch
from online_tk.jit.compiled import compiled, lean_routine, routine
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, dense, sparse
from online_tk.utils.checks import expect, within

Keys = NDArray[np.int32]
Singles = NDArray[np.float32]

# Of a larger vector, the heaviest features are kept.
MAX_FEATURES = 16_384
# The part of each kind of feature, in the order of `occurrences`: words and their pairs; letters;
# shapes; labels; edges; productions; chains and siblings; heads.
PARTS = np.array([0, 0, 1, 2, 3, 4, 5, 6, 6, 7, 7])
_TEXT = np.array([0.42, 0.42, 0.16, 0, 0, 0, 0, 0])
_TREE = np.array([0, 0, 0, 1 / 6, 1 / 6, 1 / 6, 1 / 4, 1 / 4])
# A text and a tree count alike. A tree that comes alone has its leaves as a lesser text.
SHARES = [(_TEXT + _TREE).tolist(), (0.5 * _TEXT + _TREE).tolist()]

_CELLS = 1 << 21
_FULL = 60_000


class Vector(NamedTuple):
    """Distinct keys and their values. It has length 1, or no features."""

    keys: Keys
    values: Singles

    def packed(self) -> bytes:
        keys = self.keys.astype("<i4", copy=False)
        return keys.tobytes() + self.values.astype("<f4", copy=False).tobytes()

    def heaviest(self, n: int) -> Vector:
        """At most n features, scaled back to length 1. Among equals the hash chooses."""
        if len(self.keys) <= n:
            return self
        order = (np.abs(self.values).view(np.int32).astype(np.int64) << 32) | (self.keys & 0xFFFFFF)
        kept = np.sort(np.argpartition(order, -n)[-n:])
        return Vector(self.keys[kept], self.values[kept] / np.linalg.norm(self.values[kept]))


def unpacked(packed: bytes) -> Vector:
    both = np.frombuffer(packed, "<i4")
    half = len(both) // 2
    return Vector(both[:half], both[half:].view("<f4"))


class Rarity:
    """How many examples had each feature, in a fixed number of hashed counters.

    When 60,000 examples have been counted, all the counts are halved. So they cannot overflow, the
    words of long ago fade, and a counter that many words share is freed again.
    """

    def __init__(self, shares: Sequence[Sequence[float]] = SHARES) -> None:
        self.shares = np.array(shares, float)
        expect(self.shares.shape == np.shape(SHARES), "shares of the parts")
        within(self.shares, 1e-6, 1, "share of a part")
        self.counts = np.zeros(_CELLS + 1, np.uint16)  # The last is N.

    def weigh(self, found: Found) -> Vector:
        """The vector of some occurrences, by the counts as they are now."""
        return Vector(*_of_found(found, self.counts, self.shares)).heaviest(MAX_FEATURES)

    def weigh_text(self, text: str, tree: Tree | None, is_leaves: bool) -> Vector:
        """The same for all that `in_text` finds, in one call."""
        both = _of_text(*encoded(text, tree), self.counts, self.shares, is_leaves)
        return Vector(*both).heaviest(MAX_FEATURES)

    @property
    def counted(self) -> int:
        return self.counts.item(_CELLS)

    def having(self, keys: Keys) -> NDArray[np.uint16]:
        return np.minimum(self.counts[keys & (_CELLS - 1)], self.counts[_CELLS])

    def add(self, vector: Vector) -> None:
        """Count one more example."""
        if self.counts[-1] >= _FULL:
            self.counts >>= 1
        _count(self.counts, vector.keys, 1)

    def remove(self, vector: Vector) -> None:
        """Take back an example that was counted."""
        _count(self.counts, vector.keys, -1)

    def replace(self, counts: NDArray[np.integer]) -> None:
        """Take on counts of any size, such as the sum of several of these."""
        while counts[-1] > _FULL:
            counts = counts >> 1
        self.counts = np.minimum(counts, counts[-1]).astype(np.uint16)

    def state(self) -> dict[str, object]:
        return sparse(self.counts, np.int32)

    def restore(self, state: dict[str, Any]) -> None:
        within(state["values"], 0, np.iinfo(np.uint16).max, "count of a feature")
        self.counts = dense(state, _CELLS + 1, np.uint16)


@compiled
def _count(counts: NDArray[np.uint16], keys: Keys, step: int) -> None:
    counts = bare(counts)
    for i in range(len(keys) + 1):
        cell = bare(keys)[i] & (_CELLS - 1) if i < len(keys) else _CELLS
        counts[cell] = min(max(counts[cell] + step, 0), _FULL)


@compiled
def _of_found(found: Found, counts: NDArray[np.uint16], shares: Floats) -> tuple[Keys, Singles]:
    return _vector(found, counts, shares[0])


@compiled
def _of_text(
    codes: bytes,
    characters: Keys,
    tree: bytes,
    counts: NDArray[np.uint16],
    shares: Floats,
    is_leaves: bool,
) -> tuple[Keys, Singles]:
    return _vector(find(codes, characters, tree)[0], counts, shares[int(is_leaves)])


@routine
def _vector(found: Found, counts: NDArray[np.uint16], shares: Floats) -> tuple[Keys, Singles]:
    room = 2
    while room < 2 * len(found):
        room *= 2
    places = np.empty(room, np.int32)
    keys = np.empty(len(found), np.int32)
    values = np.empty(len(found), np.float32)
    squares = np.empty(len(shares))
    n = _weigh(
        bare(found),
        bare(counts),
        bare(shares),
        bare(places),
        bare(keys),
        bare(values),
        bare(squares),
    )
    keep(places)
    keep(squares)
    keep(found)
    return keys[:n], values[:n]


@lean_routine
def _weigh(
    found: Found,
    counts: NDArray[np.uint16],
    shares: Floats,
    places: Keys,
    keys: Keys,
    values: Singles,
    squares: Floats,
) -> int:
    """Fill `keys` and `values`, and give their length. `places` is room for a hash table."""
    parts = bare(PARTS)
    for at in range(len(places)):
        places[at] = 0
    for part in range(len(squares)):
        squares[part] = 0.0
    n = 0
    for i in range(len(found)):
        key = found[i, 0]
        at = key & (len(places) - 1)
        while places[at] and keys[places[at] - 1] != key:
            at = (at + 1) & (len(places) - 1)
        if not places[at]:
            prefetch(counts, key & (_CELLS - 1))
            keys[n] = key
            values[n] = 0.0
            n += 1
            places[at] = n
        values[places[at] - 1] += 1.0

    for i in range(n):
        having = min(counts[keys[i] & (_CELLS - 1)], counts[_CELLS])
        value = 1.0 + math.log((counts[_CELLS] + 2.0) / (having + 2.0))
        if values[i] > 1.0:
            value *= 1.0 + math.log(values[i])
        values[i] = value
        squares[parts[keys[i] >> HASH_BITS]] += value * value

    present = 0.0
    for part in range(len(shares)):
        if squares[part]:
            present += shares[part]
    scales = squares
    for part in range(len(shares)):
        scales[part] = math.sqrt(shares[part] / present / squares[part]) if squares[part] else 0.0
    for i in range(n):
        values[i] *= scales[parts[keys[i] >> HASH_BITS]]
    return n
