"""Compiled comparison of words by their common ancestors in a taxonomy.

Stored words are kept as postings sorted by ancestor, so a query meets only its own relatives.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_tk.jit.compiled import compiled, helper
from online_tk.utils.arrays import Floats, Ints, with_room

# One ancestor of the word whose number (a column, or a row of the result) is `word`. The value is
# a cost for `raise_to_best`, and a weight for `add_products`.
ENTRY = np.dtype([("node", np.int32), ("word", np.int32), ("value", np.float64)], align=True)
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


@helper
def _first_at(entries: Entries, node: int) -> int:
    """Where the entries of a node begin."""
    start = 0
    stop = len(entries)
    while start < stop:
        middle = (start + stop) // 2
        if entries[middle]["node"] < node:
            start = middle + 1
        else:
            stop = middle
    return start


@compiled
def raise_to_best(
    queries: Entries, stored: Entries, top: Floats, base: Floats, out: Floats
) -> None:
    """Raise out[query's word, stored word] to the value of each ancestor c that the two share.

    That value is top[c] / (base[c] + the cost of c for one word + its cost for the other).
    """
    for query in queries:
        node = query["node"]
        row = out[query["word"]]
        at = _first_at(stored, node)
        while at < len(stored) and stored[at]["node"] == node:
            value = top[node] / (base[node] + (query["value"] + stored[at]["value"]))
            column = stored[at]["word"]
            row[column] = max(row[column], value)
            at += 1


@compiled
def add_products(queries: Entries, stored: Entries, out: Floats) -> None:
    """Add to out[query's word, stored word] the product of their weights at each ancestor."""
    for query in queries:
        node = query["node"]
        row = out[query["word"]]
        at = _first_at(stored, node)
        while at < len(stored) and stored[at]["node"] == node:
            row[stored[at]["word"]] += query["value"] * stored[at]["value"]
            at += 1


@compiled
def clip(values: Floats, rows: Ints, width: int, threshold: float) -> None:
    """In the first columns of these rows, put 0 below the threshold and 1 above 1."""
    for row in rows:
        for column in range(width):
            value = values[row, column]
            values[row, column] = min(value, 1.0) if value >= threshold else 0.0


@compiled
def separate(values: Floats, groups: Ints) -> None:
    """Put 0 between different groups, and 1 on the diagonal."""
    for i in range(len(groups)):
        for j in range(len(groups)):
            if groups[i] != groups[j]:
                values[i, j] = 0.0
        values[i, i] = 1.0
