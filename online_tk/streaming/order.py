"""The order of examples: telling a sorted file, and holding out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from online_tk.features.identity import digest, digest_of, identity_of
from online_tk.utils.unicode import folded

_CHANCE = 0.01  # A block is less likely than this in a random order.
_PART = 0.03  # And it has this share of its class, or else `_LONG` examples.
_LONG = 75
_SWEEP = 0.9  # A sweep goes through the classes of this share of the examples.
# The share of the examples that must be sorted. Bursts of a few classes often make a sweep.
_SORTED = 0.08
_SORTED_OF_FEW = 0.4
_FEW = 4
_STRAYS = 0.04  # The share of a stretch that may have other labels, one at a time.
_STRETCHES = 100_000  # So many are judged together, which bounds the memory.


@dataclass(slots=True)
class _Stretch:
    label: Hashable
    length: int = 1
    strays: int = 0


class Order:
    """Is shown labels in turn, and tells whether they are sorted by class, wholly or in parts.

    A block is a stretch of one label that is too long for chance. A stream in time order has those
    too, as bursts and as classes that come and go. But in a sorted file one block ends where the
    next begins, and it either holds most of its class or is part of a sweep through the classes.

    >>> order = Order()
    >>> for label in "a" * 20 + "b" * 20:
    ...     order.add(label)
    >>> order.is_sorted
    True
    """

    def __init__(self) -> None:
        self._stretches: list[_Stretch] = []
        self._examples = 0
        self._evidence = 0.0  # From the stretches that are no longer held.

    def add(self, y: Any) -> None:
        label = frozenset(k for k in y if y[k]) if isinstance(y, Mapping) else repr(y)
        stretches = self._stretches
        self._examples += 1
        if stretches and stretches[-1].label == label:
            stretches[-1].length += 1
        elif len(stretches) > 1 and stretches[-1].length == 1 and _goes_on(stretches[-2], label):
            stretches.pop()
            stretches[-1].length += 1
            stretches[-1].strays += 1
        else:
            if len(stretches) == _STRETCHES:
                self._evidence += _evidence(stretches)
                stretches.clear()
            stretches.append(_Stretch(label))

    @property
    def is_sorted(self) -> bool:
        return self._evidence + _evidence(self._stretches) > self._examples


def _goes_on(stretch: _Stretch, label: Hashable) -> bool:
    """Whether the one example since this stretch was only a stray, as a mended label is."""
    return stretch.label == label and stretch.strays + 0.5 < _STRAYS * stretch.length


def _evidence(stretches: list[_Stretch]) -> float:
    """The examples that are sorted, each over the share of all that must be."""
    totals: Counter[Hashable] = Counter()
    for stretch in stretches:
        totals[stretch.label] += stretch.length
    evidence = 0.0
    for sweep in _without_returns(_touching_blocks(stretches, totals)):
        if sum(totals[label] for label in sweep) >= _SWEEP * totals.total():
            lengths = list(sweep.values())
        else:
            lengths = [length for label, length in sweep.items() if 2 * length > totals[label]]
        evidence += sum(lengths) / (_SORTED if len(lengths) > _FEW else _SORTED_OF_FEW)
    return evidence


def _touching_blocks(stretches: list[_Stretch], totals: Counter[Hashable]) -> list[_Stretch]:
    examples = totals.total()

    def is_block(stretch: _Stretch) -> bool:
        total = totals[stretch.label]
        # The chance that the draws after the first, without replacement, all give its class.
        more = stretch.length - 1
        chance = math.exp(_log_falling(total - 1, more) - _log_falling(examples - 1, more))
        return chance < _CHANCE and stretch.length >= min(_PART * total, _LONG)

    blocks = [False, *map(is_block, stretches), False]
    return [s for i, s in enumerate(stretches, 1) if blocks[i] and (blocks[i - 1] or blocks[i + 1])]


def _without_returns(blocks: list[_Stretch]) -> Iterator[Counter[Hashable]]:
    """The examples of each class, counted anew whenever a class comes back."""
    counts: Counter[Hashable] = Counter()
    last = None
    for block in blocks:
        if block.label != last and block.label in counts:
            yield counts
            counts = Counter()
        counts[block.label] += block.length
        last = block.label
    yield counts


def _log_falling(n: int, k: int) -> float:
    """The logarithm of n (n - 1) ... (n - k + 1)."""
    return math.lgamma(n + 1) - math.lgamma(n - k + 1)


def is_held_out(x: Any, share: float, seed: int) -> bool:
    """Whether an example, or a ranker's group, falls to a random `share` of all examples.

    Its content decides, so all copies of a text fall alike, whatever their ids, case and spaces.
    """
    contents = tuple(map(_content, x if isinstance(x, list) else [x]))
    return int.from_bytes(digest_of((seed, contents)), "little") < share * 2**64


def _content(x: Mapping[str, Any]) -> bytes:
    plain = {
        name: " ".join(folded(value).split()) if isinstance(value, str) else value
        for name, value in x.items()
    }
    identity = identity_of(plain)
    return identity.text or identity.rest or digest(b"")
