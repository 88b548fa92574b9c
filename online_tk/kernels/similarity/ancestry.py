"""Compiled comparison of words by their common ancestors in a taxonomy.

Each measure is the largest value, over the ancestors c that two words share, of

    top[c] / (base[c] + cost of c for one word + cost of c for the other)

Stored words are kept as postings sorted by ancestor, so a query meets only its own relatives.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.arrays import Floats, Ints, with_room
from online_tk.compiled import compiled

# One ancestor of the word whose number (a column, or a row of the result) is `word`.
ENTRY = np.dtype([("node", np.int32), ("word", np.int32), ("cost", np.float64)], align=True)
Entries = NDArray[Any]


class Postings:
    """Entries in order of node."""

    def __init__(self) -> None:
        self.array = np.zeros(0, ENTRY)
        self.size = 0

    @property
    def entries(self) -> Entries:
        return self.array[: self.size]

    def insert(self, entries: Entries) -> None:
        """Merge in entries that are in order of node."""
        self.array = with_room(self.array, self.size + len(entries))
        _merge(self.array, self.size, entries)
        self.size += len(entries)

    def delete(self, word: int) -> None:
        self.size = _delete(self.entries, word)


@compiled
def _merge(array: Entries, size: int, new: Entries) -> None:
    old = size - 1
    for i in range(len(new) - 1, -1, -1):
        while old >= 0 and array[old]["node"] > new[i]["node"]:
            array[old + i + 1] = array[old]
            old -= 1
        array[old + i + 1] = new[i]


@compiled
def _delete(entries: Entries, word: int) -> int:
    size = 0
    for i in range(len(entries)):
        if entries[i]["word"] != word:
            entries[size] = entries[i]
            size += 1
    return size


@compiled
def raise_to_best(
    queries: Entries, stored: Entries, top: Floats, base: Floats, threshold: float, out: Floats
) -> None:
    """Raise out[query's word, stored word] to the value of each ancestor that the two share."""
    for query in queries:
        node = query["node"]
        at = 0
        stop = len(stored)
        while at < stop:
            middle = (at + stop) // 2
            if stored[middle]["node"] < node:
                at = middle + 1
            else:
                stop = middle
        row = out[query["word"]]
        while at < len(stored) and stored[at]["node"] == node:
            value = top[node] / (base[node] + (query["cost"] + stored[at]["cost"]))
            if value >= threshold:
                column = stored[at]["word"]
                row[column] = max(row[column], value)
            at += 1


@compiled
def separate(values: Floats, groups: Ints) -> None:
    """Put 0 between different groups, and 1 on the diagonal."""
    for i in range(len(groups)):
        for j in range(len(groups)):
            if groups[i] != groups[j]:
                values[i, j] = 0.0
        values[i, i] = 1.0
